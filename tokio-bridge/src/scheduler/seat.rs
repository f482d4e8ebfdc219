//! The loop that this thread is driving, for as long as its driver is being polled.
//!
//! Thread identity would not do: real tokio tasks run on the same threads while the loop waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use scoped_tls_hkt::scoped_thread_local;

use super::baton::Epoch;
use super::event_loop::EventLoop;
use super::group::Group;
use super::lanes::Lanes;
use crate::cell::Runnable;

scoped_thread_local!(static SEAT: Seat);

/// One driver's claim on one loop. The flags are atomic only because the driver must be `Send`.
pub(crate) struct Seat {
    pub(crate) group: Arc<Group>,
    pub(crate) index: usize,
    pub(crate) epoch: Epoch,
    /// The polled task has handed the loop to another driver.
    pub(crate) vacated: AtomicBool,
    /// The future of `block_on` has finished, so nothing more may run until the next call.
    pub(crate) halted: AtomicBool,
    /// Another loop's driver was woken from here, and real tokio holds it for this worker alone.
    holds_peer: AtomicBool,
}

impl Seat {
    pub(crate) fn new(group: Arc<Group>, index: usize, epoch: Epoch) -> Self {
        let (vacated, halted, holds_peer) = Default::default();
        Self {
            group,
            index,
            epoch,
            vacated,
            halted,
            holds_peer,
        }
    }

    #[inline]
    pub(crate) fn occupy<R>(&self, body: impl FnOnce() -> R) -> R {
        self.holds_peer.store(false, Relaxed);
        SEAT.set(self, body)
    }

    #[inline]
    pub(crate) fn event_loop(&self) -> &EventLoop {
        &self.group.loops[self.index]
    }

    /// Queues a task of this seat's runtime on the task's home loop.
    #[inline]
    pub(super) fn enqueue(&self, task: Runnable) {
        let sent_away = match task.metadata().home() == self.index {
            true => self
                .event_loop()
                .lanes
                .visit(self.epoch, task, Lanes::push)
                .err(),
            false => Some(task),
        };
        if let Some(task) = sent_away
            && self.group.submit(task)
        {
            self.holds_peer.store(true, Relaxed);
        }
    }

    /// Lets another worker run a driver that was woken from here, since this one has more to do.
    ///
    /// Until now that driver was best left where it is: if this loop parks, the same thread runs it,
    /// with no signal between cores. A newer real task displaces it to where it can be stolen.
    #[inline]
    pub(crate) fn release_peer(&self) {
        if self.holds_peer.load(Relaxed) {
            self.holds_peer.store(false, Relaxed);
            drop(self.group.real.spawn(async {}));
        }
    }
}

/// Calls `body` with the seat that this thread occupies, if any.
#[inline]
pub(crate) fn with<R>(body: impl FnOnce(Option<&Seat>) -> R) -> R {
    if SEAT.is_set() {
        SEAT.with(|seat| body((!seat.vacated.load(Relaxed)).then_some(seat)))
    } else {
        body(None)
    }
}

/// Calls `body` with the seat that this thread occupies, if it is one of `group`'s.
#[inline]
pub(crate) fn within<R>(group: &Group, body: impl FnOnce(Option<&Seat>) -> R) -> R {
    with(|seat| body(seat.filter(|seat| std::ptr::eq(&*seat.group, group))))
}
