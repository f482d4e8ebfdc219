//! Pausing the clock, which is real tokio's, in tests.

use std::time::Duration;

use crate::context;

/// Stops the clock. Whenever the runtime has nothing to do, it then jumps to the next timer.
///
/// Tasks run in one queue meanwhile, so that their order is the same in every run.
///
/// # Panics
///
/// If the clock is paused already, or outside a current-thread runtime.
#[track_caller]
pub fn pause() {
    tokio::time::pause();
    context::with(|group| group.set_paused(true));
}

/// Lets the clock run on from where it was paused.
///
/// # Panics
///
/// If the clock is not paused, or outside a runtime.
#[track_caller]
pub fn resume() {
    tokio::time::resume();
    context::with(|group| group.set_paused(false));
}

/// Moves the paused clock forward by `duration`, and yields so that due timers fire.
///
/// # Panics
///
/// If the clock is not paused, or outside a runtime.
pub async fn advance(duration: Duration) {
    tokio::time::advance(duration).await;
}
