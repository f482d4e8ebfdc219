//! One deadline, in the timers of the loop that polls it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Poll, Waker};

use netty_loop::engine::TimerKey;
use tokio::time::Instant;

use crate::context;
use crate::scheduler::{Group, Seat, seat};
use crate::util::SHUTTING_DOWN;

#[derive(Clone, Copy)]
enum State {
    /// Not polled yet, and the deadline may have passed.
    Unchecked,
    /// Not polled yet, and made from a delay just now, so reading the clock again would be a waste.
    Fresh,
    Armed {
        home: u32,
        key: TimerKey,
    },
    Fired,
}

pub(crate) struct Timer {
    group: Arc<Group>,
    deadline: Instant,
    state: State,
}

impl Timer {
    /// Panics as tokio does if there is no runtime, or it has no timers.
    #[inline]
    #[track_caller]
    pub(crate) fn new(deadline: Instant, is_from_now: bool) -> Self {
        let group = context::current();
        group.require_timers();
        Self {
            group,
            deadline,
            state: if is_from_now {
                State::Fresh
            } else {
                State::Unchecked
            },
        }
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(crate) fn is_elapsed(&self) -> bool {
        match self.state {
            State::Armed { home, key } => {
                !self.group.loops[home as usize].timers.is_pending(key, None)
            }
            State::Fired => true,
            State::Unchecked | State::Fresh => false,
        }
    }

    /// Moves the deadline. A task that is waiting is woken at the new one.
    pub(crate) fn reset(&mut self, deadline: Instant) {
        let waiting = self.disarm();
        (self.deadline, self.state) = (deadline, State::Unchecked);
        if let Some(waker) = waiting {
            self.arm(&waker);
        }
    }

    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let is_pending = match self.state {
            State::Fired => false,
            State::Armed { home, key } => {
                self.group.loops[home as usize]
                    .timers
                    .is_pending(key, Some(waker))
                    && !self.has_passed_if_paused()
            }
            State::Fresh => !self.has_passed_if_paused() && self.arm(waker),
            State::Unchecked => !self.has_passed() && self.arm(waker),
        };
        if is_pending {
            return Poll::Pending;
        }
        assert!(!self.group.shut_down.load(SeqCst), "{SHUTTING_DOWN}");
        if self.group.is_paused() {
            self.disarm();
        }
        self.state = State::Fired;
        Poll::Ready(())
    }

    fn has_passed(&self) -> bool {
        // A paused clock belongs to its runtime, which need not be the current one.
        let _context = self.group.is_paused().then(|| self.group.real.enter());
        self.deadline <= Instant::now()
    }

    #[inline]
    fn has_passed_if_paused(&self) -> bool {
        self.group.is_paused() && self.has_passed()
    }

    /// Returns false if the runtime has shut down.
    #[inline]
    fn arm(&mut self, waker: &Waker) -> bool {
        let (group, deadline) = (&self.group, self.deadline.into_std());
        let home = seat::within(group, |seat| seat.map_or(0, |seat| seat.index));
        let event_loop = &group.loops[home];
        let Some(key) = event_loop.timers.insert(deadline, waker) else {
            return false;
        };
        self.state = State::Armed {
            home: home as u32,
            key,
        };
        // A driver reads its timers before it waits, but after a takeover this is not the driver.
        let is_driver = seat::within(group, |seat| seat.is_some_and(Seat::drives_loop));
        if !is_driver && (!group.multi_thread || event_loop.timers.promise(deadline)) {
            group.wake(home);
        }
        true
    }

    #[inline]
    fn disarm(&mut self) -> Option<Waker> {
        let State::Armed { home, key } = self.state else {
            return None;
        };
        let waiting = self.group.loops[home as usize].timers.remove(key)?;
        if self.group.is_paused() {
            // The clock must not advance to a deadline that nobody waits for.
            self.group.wake(home as usize);
        }
        Some(waiting)
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        self.disarm();
    }
}
