//! Compares tokio-bridge with stock tokio.

fn main() {}
