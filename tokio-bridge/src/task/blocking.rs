//! Running code that blocks its thread.

use crate::cell::JoinHandle;
use crate::cell::polling::{self, Cause};
use crate::driver;
use crate::scheduler::{seat, spawn};

/// Runs `f` on the blocking pool, which is real tokio's.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn spawn_blocking<F, R>(f: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    spawn::blocking(&tokio::runtime::Handle::current(), f)
}

/// Runs `f` on this thread, while the loop goes on with its other tasks on another.
///
/// `f` may wait for tasks of the same loop, and may call `block_on`.
///
/// # Panics
///
/// On a current-thread runtime, and inside a [`LocalSet`](super::LocalSet).
#[track_caller]
pub fn block_in_place<F, R>(f: F) -> R
where
    F: FnOnce() -> R,
{
    seat::with(|seat| {
        seat.filter(|seat| seat.group.multi_thread)
            .map(driver::hand_over)
    });
    tokio::task::block_in_place(|| polling::with_cause(Cause::Outside, f))
}
