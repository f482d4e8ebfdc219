//! The loop that this thread is driving, for as long as its driver is being polled.
//!
//! Thread identity would not do: real tokio tasks run on the same threads while the loop waits.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::baton::{Epoch, Then};
use super::event_loop::EventLoop;
use super::group::Group;
use super::lanes::Lanes;
use crate::cell::Runnable;
use crate::primitives::per_thread;

per_thread! {
    /// Null, or the seat whose [`Seat::occupy`] is further up this thread's stack. Every spawn, wake
    /// and timer reads it, and a scoped thread-local from a library took a tenth of their time.
    static SEAT: Cell<*const Seat> = const { Cell::new(std::ptr::null()) };
    /// Nobody can take over a runtime's only loop, so its driver keeps the lanes here, with no lock.
    /// It is empty whenever no seat is occupied, and so needs no destructor.
    static BORROWED: RefCell<ManuallyDrop<Option<Box<Lanes>>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// One driver's claim on one loop. The flags are atomic only because the driver must be `Send`.
pub(crate) struct Seat {
    pub(crate) group: Arc<Group>,
    pub(crate) index: usize,
    epoch: Epoch,
    is_alone: bool,
    /// The polled task has handed the loop to another driver.
    vacated: AtomicBool,
    /// The future of `block_on` has finished, so nothing more may run until the next call.
    pub(crate) halted: AtomicBool,
    /// Another loop's driver was woken from here, and real tokio holds it for this worker alone.
    holds_peer: AtomicBool,
}

impl Seat {
    pub(crate) fn new(group: Arc<Group>, index: usize, epoch: Epoch) -> Self {
        let (vacated, halted, holds_peer) = Default::default();
        Self {
            is_alone: group.loops.len() == 1,
            group,
            index,
            epoch,
            vacated,
            halted,
            holds_peer,
        }
    }

    /// Runs `body` with this as the thread's seat.
    #[inline]
    pub(crate) fn occupy<R>(&self, body: impl FnOnce() -> R) -> R {
        /// Also holds an outer seat and its lanes, if this runtime runs inside one of its polls.
        struct Occupied<'a>(&'a Seat, Option<Box<Lanes>>, *const Seat);
        impl Drop for Occupied<'_> {
            fn drop(&mut self) {
                SEAT.set(self.2);
                self.0.return_lanes();
                BORROWED.with_borrow_mut(|borrowed| **borrowed = self.1.take());
            }
        }

        self.holds_peer.store(false, Relaxed);
        let take = |lanes: &mut Option<_>| (lanes.take(), Then::Stay);
        let lanes = self
            .is_alone
            .then(|| self.event_loop().lanes.hold(self.epoch, take))
            .flatten();
        let outer = BORROWED
            .with_borrow_mut(|borrowed| std::mem::replace(&mut **borrowed, lanes.flatten()));
        let _occupied = Occupied(self, outer, SEAT.replace(self));
        body()
    }

    fn return_lanes(&self) {
        if let Some(borrowed) = BORROWED.with_borrow_mut(|borrowed| borrowed.take()) {
            self.event_loop()
                .lanes
                .inspect(|lanes| *lanes = Some(borrowed));
        }
    }

    /// Gives up the loop in the middle of a poll. Returns the next driver's epoch, if it was ours.
    pub(crate) fn vacate(&self) -> Option<Epoch> {
        self.vacated.store(true, Relaxed);
        self.resign()
    }

    #[inline]
    pub(crate) fn is_vacated(&self) -> bool {
        self.vacated.load(Relaxed)
    }

    #[inline]
    pub(crate) fn event_loop(&self) -> &EventLoop {
        &self.group.loops[self.index]
    }

    /// Whether the loop has not passed to another driver.
    #[inline]
    pub(crate) fn drives_loop(&self) -> bool {
        self.event_loop().lanes.is_held_by(self.epoch)
    }

    /// Uses the lanes, unless the loop has passed to another driver. The seat must be occupied.
    #[inline(always)]
    pub(crate) fn lanes<R>(&self, work: impl FnOnce(&mut Lanes) -> (R, Then)) -> Option<R> {
        if !self.is_alone {
            return self
                .event_loop()
                .lanes
                .hold(self.epoch, |lanes| work(lanes.get_or_insert_default()));
        }
        if !self.drives_loop() {
            return None;
        }
        BORROWED.with(|borrowed| Some(work(borrowed.borrow_mut().as_mut()?).0))
    }

    /// Tells the watcher what the driver does next. Returns whether the loop is still its own.
    #[inline]
    pub(crate) fn report(&self, then: Then) -> bool {
        self.lanes(|_| ((), then)).is_some()
    }

    /// Queues a task here, and adds `newcomers` to the roster. Hands it back if the loop has gone.
    #[inline]
    pub(super) fn push(&self, task: Runnable, newcomers: isize) -> Result<(), Runnable> {
        let mut task = Some(task);
        self.lanes(|lanes| {
            task.take().into_iter().for_each(|task| lanes.push(task));
            self.event_loop().roster.count_as_driver(newcomers);
            ((), Then::Resume)
        });
        task.map_or(Ok(()), Err)
    }

    /// Queues a live task of this seat's runtime on the task's home loop.
    #[inline]
    pub(super) fn enqueue(&self, task: Runnable) {
        let sent_away = match task.metadata().home() == self.index {
            true => self.push(task, 0).err(),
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
            self.displace_peer();
        }
    }

    pub(crate) fn displace_peer(&self) {
        drop(self.group.real.spawn(async {}));
    }

    /// Gives up the loop between polls. Returns the next driver's epoch, if it was ours.
    pub(crate) fn resign(&self) -> Option<Epoch> {
        self.return_lanes();
        self.event_loop().lanes.release(self.epoch)
    }
}

/// Calls `body` with the seat that this thread occupies, if any.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn with<R>(body: impl FnOnce(Option<&Seat>) -> R) -> R {
    // SAFETY: `occupy` borrows the seat for as long as the pointer is set, which outlasts this call.
    let seat = unsafe { SEAT.get().as_ref() };
    body(seat.filter(|seat| !seat.is_vacated()))
}

/// Calls `body` with the seat that this thread occupies, if it is one of `group`'s.
#[inline]
pub(crate) fn within<R>(group: &Group, body: impl FnOnce(Option<&Seat>) -> R) -> R {
    with(|seat| body(seat.filter(|seat| std::ptr::eq(&*seat.group, group))))
}
