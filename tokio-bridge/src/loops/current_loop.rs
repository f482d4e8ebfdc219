//! The loop that this thread is working for.
//!
//! Thread identity would not do: real tokio's tasks run on the same thread while a hosted loop waits.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::event_loop::{EventLoop, Lease, LoopState};
use super::group::Group;
use super::pool::Worker;
use crate::primitives::{ShortGuard, per_thread};
use crate::raw_task::Runnable;

per_thread! {
    /// Null, or the value whose [`CurrentLoop::enter`] is further up this thread's stack. Every spawn,
    /// wake and timer reads it, and a scoped thread-local from a library took a tenth of their time.
    static CURRENT: Cell<*const CurrentLoop> = const { Cell::new(std::ptr::null()) };
}

pub(crate) struct CurrentLoop {
    pub(crate) group: Arc<Group>,
    pub(crate) index: usize,
    lease: Lease,
    /// This thread, unless real tokio hosts the loop.
    pub(crate) worker: Option<Arc<Worker>>,
    /// The future of `block_on` has finished, so nothing more may run until the next call.
    /// This and the next two are atomic only because a hosted driver must be `Send`.
    pub(crate) halted: AtomicBool,
    /// A poll has ended beside the loop, which must be woken when this thread's job is over.
    pub(crate) owes_wake: AtomicBool,
    /// See [`GroupRef`](super::GroupRef).
    pub(super) spare_refs: AtomicUsize,
}

impl CurrentLoop {
    pub(crate) fn new(
        group: Arc<Group>,
        index: usize,
        lease: Lease,
        worker: Option<Arc<Worker>>,
    ) -> Self {
        Self {
            group,
            index,
            lease,
            worker,
            halted: AtomicBool::new(false),
            owes_wake: AtomicBool::new(false),
            spare_refs: AtomicUsize::new(0),
        }
    }

    /// Runs `body` with this as the thread's loop.
    #[inline]
    pub(crate) fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        replace_during(self, body)
    }

    #[inline]
    pub(crate) fn event_loop(&self) -> &EventLoop {
        &self.group.loops[self.index]
    }

    /// Returns the loop's index if it is owed a wake.
    #[must_use]
    pub(crate) fn end_job(self) -> Option<usize> {
        self.owes_wake.load(Relaxed).then_some(self.index)
    }

    /// Whether this thread holds the loop's lease.
    #[inline]
    pub(crate) fn is_driver(&self) -> bool {
        self.event_loop().is_held_by(self.lease)
    }

    /// The loop's state, if this thread holds the lease.
    #[inline]
    pub(crate) fn state(&self) -> Option<ShortGuard<'_, LoopState>> {
        self.event_loop().state_for(self.lease)
    }

    /// Queues a woken task of this runtime here, where it needs no signal to run.
    #[inline]
    pub(super) fn enqueue(&self, task: Runnable) {
        let Some(mut state) = self.state() else {
            return self.group.submit(task);
        };
        if state.queue.is_polling() {
            state.queue.push(task);
            self.ask_for_help_if_wanted(state);
        } else {
            state.queue.push_event(task);
        }
    }

    #[inline]
    pub(crate) fn ask_for_help_if_wanted(&self, state: ShortGuard<'_, LoopState>) {
        let is_wanted = self.group.may_ask_for_help(self.index) && state.queue.wants_help();
        drop(state);
        if is_wanted {
            self.group.ask_for_help(self.index);
        }
    }
}

#[inline]
fn replace_during<R>(current: *const CurrentLoop, body: impl FnOnce() -> R) -> R {
    struct Restore(*const CurrentLoop);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(current));
    body()
}

/// Runs `body` as a thread that works for no loop.
pub(crate) fn leave<R>(body: impl FnOnce() -> R) -> R {
    replace_during(std::ptr::null(), body)
}

/// Calls `body` with the loop that this thread works for, if any.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn with<R>(body: impl FnOnce(Option<&CurrentLoop>) -> R) -> R {
    // SAFETY: `enter` borrows the value for as long as the pointer is set, which outlasts this call.
    body(unsafe { CURRENT.get().as_ref() })
}

/// Calls `body` with the loop that this thread works for, if it is one of `group`'s.
#[inline]
pub(crate) fn within<R>(group: &Group, body: impl FnOnce(Option<&CurrentLoop>) -> R) -> R {
    with(|current| body(current.filter(|current| std::ptr::eq(&*current.group, group))))
}
