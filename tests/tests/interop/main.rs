//! Code on the loops works together with libraries on real tokio, and with the futures crate.

mod futures_traits;
mod libraries;
mod real_tokio;
