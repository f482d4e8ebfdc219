//! tokio's API on Netty-style event loops.
