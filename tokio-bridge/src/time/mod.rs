//! Sleeps, timeouts and intervals on the loops' own timers.
//!
//! Deadlines are not rounded to milliseconds: a timer fires within microseconds, and never early.

#[cfg(feature = "test-util")]
mod clock;
mod interval;
mod sleep;
mod timeout;

#[cfg(feature = "test-util")]
pub use clock::{advance, pause, resume};
pub use interval::{Interval, interval, interval_at};
pub(crate) use sleep::after;
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Timeout, timeout, timeout_at};
pub use tokio::time::{Duration, Instant, MissedTickBehavior, error};
