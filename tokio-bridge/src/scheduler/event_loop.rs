//! The state of one loop. It belongs to no thread, and none of it is borrowed during a poll.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use netty_loop::engine::{Control, Inbox};
use netty_loop::{Config, LoopMetrics};

use super::baton::Baton;
use super::lanes::Lanes;
use crate::cell::{Roster, Runnable};
use crate::poller::{Poller, TimerQueue};

/// Keeps what other threads write off the cache lines that the driver works on.
#[repr(align(128))]
pub(crate) struct Apart<T>(pub(crate) T);

pub(crate) struct EventLoop {
    pub(crate) control: Arc<Control>,
    pub(crate) lanes: Baton<Lanes>,
    pub(crate) poller: Poller,
    pub(crate) timers: TimerQueue,
    pub(crate) roster: Roster,
    inbox: Apart<Inbox<Runnable>>,
    waiting: Apart<AtomicBool>,
}

impl EventLoop {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            control: Arc::new(Control::new(config)),
            lanes: Baton::new(Lanes::default()),
            poller: Poller::new(),
            timers: TimerQueue::new(),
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

    pub(crate) fn metrics(&self) -> LoopMetrics {
        let mut metrics = self.control.metrics();
        (metrics.io_lane_depth, metrics.task_lane_depth) = self
            .lanes
            .inspect(|lanes| (lanes.io_depth(), lanes.task_depth()));
        metrics.task_lane_depth += self.inbox().len();
        metrics.live_tasks = self.roster.alive();
        metrics.registrations = self.poller.registrations();
        metrics.timers = self.timers.len();
        metrics
    }
}
