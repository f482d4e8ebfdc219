//! The state of one loop. It belongs to no thread, and none of it is borrowed during a poll.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::time::Instant;

use netty_loop::engine::{Control, Inbox};
use netty_loop::{Config, LoopMetrics};

use super::baton::Baton;
use super::lanes::Lanes;
use crate::cell::{Roster, Runnable};
use crate::poller::{Poller, TimerQueue, Written};
use crate::util::Apart;

pub(crate) struct EventLoop {
    pub(crate) control: Arc<Control>,
    /// `None` while the driver of a runtime's only loop has borrowed them.
    pub(crate) lanes: Baton<Option<Box<Lanes>>>,
    pub(crate) written: Written,
    /// The depths of the I/O lane and the task lane, as the driver last saw them.
    depths: [AtomicUsize; 2],
    pub(crate) poller: Poller,
    pub(crate) timers: TimerQueue,
    pub(crate) roster: Roster,
    inbox: Apart<Inbox<Runnable>>,
    waiting: Apart<AtomicBool>,
}

impl EventLoop {
    pub(super) fn new(config: &Config, now: Instant) -> Self {
        Self {
            control: Arc::new(Control::new(config)),
            lanes: Baton::new(Some(Box::default())),
            written: Written::default(),
            depths: Default::default(),
            poller: Poller::new(),
            timers: TimerQueue::new(now),
            roster: Roster::new(),
            inbox: Apart(Inbox::new(usize::MAX)),
            waiting: Apart(AtomicBool::new(false)),
        }
    }

    /// It is unbounded and never closed: shutdown empties it until no task is left alive.
    #[inline]
    pub(crate) fn inbox(&self) -> &Inbox<Runnable> {
        &self.inbox.0
    }

    #[inline]
    pub(crate) fn set_waiting(&self, waiting: bool) {
        self.waiting.0.store(waiting, SeqCst);
    }

    /// Whether the loop is waiting, and has been given no reason to stop.
    #[inline]
    pub(crate) fn is_parked(&self) -> bool {
        self.waiting.0.load(SeqCst) && !self.control.is_woken()
    }

    #[inline]
    pub(crate) fn publish_depths(&self, lanes: &Lanes) {
        self.depths[0].store(lanes.io_depth(), Relaxed);
        self.depths[1].store(lanes.task_depth(), Relaxed);
    }

    pub(crate) fn metrics(&self) -> LoopMetrics {
        let mut metrics = self.control.metrics();
        metrics.io_lane_depth = self.depths[0].load(Relaxed);
        metrics.task_lane_depth = self.depths[1].load(Relaxed) + self.inbox().len();
        metrics.live_tasks = self.roster.alive();
        metrics.registrations = self.poller.registrations();
        metrics.timers = self.timers.len();
        metrics
    }
}
