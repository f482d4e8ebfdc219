//! Spawning on the current runtime.

use std::panic::Location;

use crate::cell::{self, JoinHandle, Kind};
use crate::context;
use crate::scheduler::spawn::spawn as spawn_on;

/// Starts `future` as a task on one of the current runtime's loops.
///
/// ```
/// tokio_bridge::runtime::Runtime::new()?.block_on(async {
///     let task = tokio_bridge::spawn(async { 6 * 7 });
///     assert_eq!(task.await.unwrap(), 42);
/// });
/// # std::io::Result::Ok(())
/// ```
///
/// # Panics
///
/// Outside a runtime.
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    cell::boxed_if_large!(future => spawn_as(Kind::Ordinary, future))
}

/// Starts `future` as a task that always runs in the task lane, whatever wakes it.
///
/// The runtime recognises most background work by itself. This is for the rest, such as a bulk
/// transfer, which its socket would otherwise put ahead of the busy tasks and level with requests.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn spawn_background<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    cell::boxed_if_large!(future => spawn_as(Kind::Background, future))
}

#[inline]
#[track_caller]
fn spawn_as<F>(kind: Kind, future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    let origin = Location::caller();
    context::with(|group| spawn_on(group, future, kind, origin))
}
