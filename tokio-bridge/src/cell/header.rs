//! What the scheduler knows about a task.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::time::Duration;

use netty_loop::engine::{Lane, Origin};

use super::id::Serial;
use super::roster::Roster;

/// The right to poll a task once.
pub(crate) type Runnable = async_task::Runnable<Header>;

/// A runtime's loops, or a `LocalSet`.
pub(crate) trait Owner: Send + Sync {
    /// Queues a task whose ticket is set, from any thread.
    fn enqueue(&self, task: Runnable);

    fn roster(&self, home: usize) -> &Roster;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Ordinary,
    /// Always runs in the task lane.
    Background,
    /// Stands for the future of `block_on`. It has no id and is on no roster.
    Root,
}

/// Where a queued task waits, and what its next poll may pass on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) lane: Lane,
    /// How many more wakes in a chain may stay out of the task lane.
    pub(crate) hops: u8,
    /// The chain began at a socket.
    pub(crate) from_socket: bool,
    /// The task gave up its turn, and waits until the selector has been polled.
    pub(crate) yielded: bool,
    /// The cost of the poll will decide the lane of later wakes.
    pub(crate) timed: bool,
}

impl Ticket {
    pub(crate) const TASK: Self = Self {
        lane: Lane::Task,
        hops: 0,
        from_socket: false,
        yielded: false,
        timed: false,
    };

    #[inline]
    pub(super) const fn pack(self) -> PackedTicket {
        let flags = self.from_socket as u32 | (self.timed as u32) << 1 | (self.yielded as u32) << 2;
        PackedTicket(self.lane as u32 | (self.hops as u32) << 8 | flags << 16)
    }
}

/// A [`Ticket`] in one word, so that passing it on costs one move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PackedTicket(u32);

impl PackedTicket {
    #[inline]
    pub(super) fn unpack(self) -> Ticket {
        let [lane, hops, flags, _] = self.0.to_le_bytes();
        let lane = match lane {
            0 => Lane::Io,
            1 => Lane::Due,
            _ => Lane::Task,
        };
        Ticket {
            lane,
            hops,
            from_socket: flags & 1 != 0,
            timed: flags & 2 != 0,
            yielded: flags & 4 != 0,
        }
    }
}

/// Whether recent polls took longer than a threshold. One slow poll may be a preemption, so it takes
/// two; and a slow poll weighs more than a quick one, so alternating between them hides nothing.
#[derive(Debug, Default)]
pub(super) struct Habit(AtomicU8);

impl Habit {
    pub(super) fn record(&self, cost: Duration, threshold: Duration) {
        let score = self.0.load(Relaxed);
        let score = if cost >= threshold {
            (score + 2).min(6)
        } else {
            score.saturating_sub(1)
        };
        self.0.store(score, Relaxed);
    }

    #[inline]
    pub(super) fn holds(&self) -> bool {
        self.0.load(Relaxed) >= 3
    }
}

/// Apart from `aborted` and `finished`, only the holder of the [`Runnable`] touches the atomics.
pub(crate) struct Header {
    pub(super) serial: Serial,
    pub(crate) origin: Origin,
    /// `None` for a closure on the blocking pool, which never waits.
    pub(crate) owner: Option<Arc<dyn Owner>>,
    pub(super) kind: Kind,
    home: AtomicU32,
    ticket: AtomicU32,
    aborted: AtomicBool,
    finished: AtomicBool,
    /// The last poll called `yield_now` or ran out of budget.
    pub(super) yielded: AtomicBool,
    /// The last poll used a socket, or waited for one.
    pub(super) uses_socket: AtomicBool,
    pub(super) costly: Habit,
    pub(super) heavy: Habit,
    pub(super) blocking: Habit,
}

impl Header {
    /// The caller counts the task in on the roster of `home`.
    #[inline]
    pub(crate) fn new(
        owner: Option<Arc<dyn Owner>>,
        home: usize,
        kind: Kind,
        ticket: Ticket,
        origin: Origin,
    ) -> Self {
        Self {
            serial: Serial::next(),
            origin,
            owner,
            kind,
            home: AtomicU32::new(home as u32),
            ticket: AtomicU32::new(ticket.pack().0),
            aborted: AtomicBool::new(false),
            finished: AtomicBool::new(false),
            yielded: AtomicBool::new(false),
            uses_socket: AtomicBool::new(false),
            costly: Habit::default(),
            heavy: Habit::default(),
            blocking: Habit::default(),
        }
    }

    #[inline]
    pub(crate) fn serial(&self) -> Serial {
        self.serial
    }

    #[inline]
    pub(crate) fn belongs_to(&self, owner: &Arc<impl Owner>) -> bool {
        self.owner
            .as_ref()
            .is_some_and(|own| std::ptr::addr_eq(Arc::as_ptr(own), Arc::as_ptr(owner)))
    }

    /// The loop that the task runs on.
    #[inline]
    pub(crate) fn home(&self) -> usize {
        self.home.load(Relaxed) as usize
    }

    pub(crate) fn move_to(&self, home: usize) {
        if let (Some(from), Some(to)) = (self.roster(self.home()), self.roster(home)) {
            to.count(1);
            from.count(-1);
        }
        self.home.store(home as u32, Relaxed);
    }

    /// Whether its next poll will probably last until a takeover.
    #[inline]
    pub(crate) fn tends_to_block(&self) -> bool {
        self.blocking.holds()
    }

    /// Whether the task is as well off on its waker's loop, where it needs no signal to run.
    #[inline]
    pub(crate) fn follows_waker(&self) -> bool {
        !self.uses_socket.load(Relaxed) && !self.costly.holds()
    }

    #[inline]
    pub(super) fn roster(&self, home: usize) -> Option<&Roster> {
        let owner = self.owner.as_ref().filter(|_| self.kind != Kind::Root)?;
        Some(owner.roster(home))
    }

    #[inline]
    pub(crate) fn ticket(&self) -> Ticket {
        self.packed_ticket().unpack()
    }

    #[inline]
    pub(super) fn packed_ticket(&self) -> PackedTicket {
        PackedTicket(self.ticket.load(Relaxed))
    }

    #[inline]
    pub(super) fn set_ticket(&self, ticket: PackedTicket) {
        self.ticket.store(ticket.0, Relaxed);
    }

    pub(super) fn abort(&self) {
        self.aborted.store(true, Release);
    }

    #[inline]
    pub(super) fn is_aborted(&self) -> bool {
        self.aborted.load(Acquire)
    }

    #[inline]
    pub(super) fn finish(&self) {
        self.finished.store(true, Release);
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finished.load(Acquire)
    }
}
