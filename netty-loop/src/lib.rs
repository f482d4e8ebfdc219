//! Netty's event loop on mio.

mod config;
pub mod engine;
mod metrics;
mod sync;

pub use config::{Config, ConfigError, IoRatio, SelectAction, SelectStrategy};
pub use metrics::LoopMetrics;
pub use mio::Interest;
