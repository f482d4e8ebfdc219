//! The parts of the API that tokio's own tests do not reach, or where the bridge promises more.

mod attributes;
mod join_set;
mod lifecycle;
mod net;
mod time;
