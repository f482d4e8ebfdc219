//! The task that is running: its id, and giving up its turn.

use std::future::poll_fn;
use std::task::Poll;

use crate::cell::{Id, Kind, polling};

/// The id of the running task.
///
/// # Panics
///
/// Outside a task. The future of `block_on` is not a task.
#[track_caller]
pub fn id() -> Id {
    try_id().expect("Can't get a task id when not inside a task")
}

/// The id of the running task, or `None` outside one.
pub fn try_id() -> Option<Id> {
    let polling = polling::get();
    match polling.task {
        Some(serial) => Some(Id::of(serial)),
        None if polling.kind == Kind::Root => None,
        None => tokio::task::try_id().map(Id::of_real),
    }
}

/// Lets other work run. The task goes on in the task lane, after sockets and timers have been polled.
pub async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        if polling::note_yield() {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        // This is not one of our tasks, so real tokio decides when it goes on.
        std::pin::pin!(tokio::task::yield_now()).poll(cx)
    })
    .await;
}
