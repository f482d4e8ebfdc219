//! Moves a cargo project onto tokio-bridge.

fn main() {}
