//! Tests of tokio-bridge as its users call it.
