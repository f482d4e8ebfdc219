//! Making a task and running it.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use async_task::{Builder, ScheduleInfo, WithInfo};

use super::header::{Header, Kind, Owner, Runnable};
use super::join::{AbortHandle, JoinHandle};
use super::polling::{self, Cause, Polling};
use super::routing;
use super::supervise::Supervised;
use crate::primitives::per_thread;

/// Whether an `F` should be boxed before it is passed down, each frame holding a copy.
pub(crate) const fn is_large<F>() -> bool {
    size_of::<F>() > if cfg!(debug_assertions) { 1024 } else { 8192 }
}

/// Evaluates `$call` with `$future` boxed if it [`is_large`]. A function could not: passing the
/// future to it would make one more copy on the stack. The future's type must be called `F`.
macro_rules! boxed_if_large {
    ($future:ident => $call:expr) => {
        if const { $crate::cell::is_large::<F>() } {
            let $future = Box::pin($future);
            $call
        } else {
            $call
        }
    };
}
pub(crate) use boxed_if_large;

per_thread! {
    /// Carries a task that was woken during its poll from async-task back out to [`run`].
    static AGAIN: Cell<Option<ManuallyDrop<Runnable>>> = const { Cell::new(None) };
}

/// What the caller of [`run`] has to do next. It can do so under a lock that it takes anyway.
#[must_use]
#[derive(Default)]
pub(crate) enum Sequel {
    #[default]
    Nothing,
    /// Queue the task, which was woken during its poll.
    Requeue(Runnable),
    /// Count the task out of its home's roster.
    CountOut,
}

/// Makes a task, for the caller to queue. A wake between polls sets its ticket and calls `enqueue`.
///
/// # Safety
///
/// Unless the future and its output are `Send`, the task must only ever be passed to [`run`] or
/// [`cancel`] on this thread.
#[inline]
#[allow(unsafe_code)]
pub(crate) unsafe fn create<F: Future + 'static>(
    future: F,
    header: Header,
    enqueue: impl Fn(Runnable) + Send + Sync + 'static,
) -> (Runnable, JoinHandle<F::Output>) {
    let schedule = WithInfo(move |task: Runnable, info: ScheduleInfo| {
        routing::for_wake(task.metadata(), info.woken_while_running);
        if info.woken_while_running {
            AGAIN.set(Some(ManuallyDrop::new(task)));
        } else {
            enqueue(task);
        }
    });
    let builder = Builder::new().metadata(header);
    // SAFETY: The caller answers for threads. The future borrows only the header, which async-task
    // keeps in the same allocation and drops last. `schedule` is `Send + Sync + 'static`.
    let (runnable, task) =
        unsafe { builder.spawn_unchecked(|header| Supervised::new(header, future), schedule) };
    let handle = JoinHandle::new(task, AbortHandle::new(&runnable));
    (runnable, handle)
}

/// Polls a task once, with a budget of its own.
#[inline]
pub(crate) fn run(task: Runnable) -> Sequel {
    let header = task.metadata();
    let (serial, kind) = (header.serial, header.kind);
    let cause = if header.owner.is_some() {
        Cause::Poll(header.packed_ticket())
    } else {
        Cause::Outside
    };
    let set_up = |polling: &mut Polling| {
        *polling = Polling::NONE;
        polling.task = (kind != Kind::Root).then_some(serial);
        (polling.kind, polling.cause) = (kind, cause);
    };
    polling::with_own_budget(|| {
        polling::scope(set_up, || {
            if task.run() {
                AGAIN.take().map_or(Sequel::Nothing, |task| {
                    Sequel::Requeue(ManuallyDrop::into_inner(task))
                })
            } else if polling::get().retired {
                Sequel::CountOut
            } else {
                Sequel::Nothing
            }
        })
    })
}

/// Polls a task once, for a caller that has no queue or roster at hand.
pub(crate) fn run_alone(task: Runnable) {
    let (owner, home) = (task.metadata().owner.clone(), task.metadata().home());
    let sequel = run(task);
    if let Some(owner) = owner {
        sequel.settle(&*owner, home);
    }
}

impl Sequel {
    /// Does it from any thread.
    pub(crate) fn settle(self, owner: &dyn Owner, home: usize) {
        match self {
            Self::Nothing => {}
            Self::Requeue(task) => owner.enqueue(task),
            Self::CountOut => owner.roster(home).count(-1),
        }
    }
}

/// Drops a task's future and resolves its join handle.
pub(crate) fn cancel(task: Runnable) {
    task.metadata().abort();
    run_alone(task);
}

/// Queues a woken task with its owner, from any thread.
pub(crate) fn return_to_owner(task: Runnable) {
    // Once queued, the task may finish and drop its own reference while `enqueue` is still running.
    match task.metadata().owner.clone() {
        Some(owner) => owner.enqueue(task),
        None => cancel(task),
    }
}

/// As [`cancel`], for a new task that is not counted on any roster.
pub(crate) fn refuse(task: Runnable) {
    task.metadata().abort();
    let _nothing_to_count_out = run(task);
}
