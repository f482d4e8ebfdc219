//! What the bridge promises and stock tokio does not, or has no API for.

mod rebuilds;
mod sources;
mod stock_runtime;
mod takeover;
