//! A loop's callbacks as the engine sees them. Waiting blocks, so its future is always ready.

use std::io;
use std::time::{Duration, Instant};

use super::lifecycle::State;
use super::state::{Context, Queue};
use crate::engine::{Driver, Lane, Polled, Step, Wait};

/// The driver of one turn.
pub(super) struct Blocking<'a> {
    cx: &'a Context,
    knows_of_shutdown: bool,
    /// Timers due by this time run in this turn, so that one which keeps rearming cannot prolong
    /// it.
    admitted_at: Option<Instant>,
}

impl<'a> Blocking<'a> {
    pub(super) fn new(cx: &'a Context, knows_of_shutdown: bool) -> Self {
        Self {
            cx,
            knows_of_shutdown,
            admitted_at: None,
        }
    }
}

impl Driver for Blocking<'_> {
    #[inline]
    fn now(&self) -> Instant {
        self.cx.now()
    }

    fn until_next_timer(&mut self) -> Option<Duration> {
        let deadline = self.cx.timers.borrow().next_deadline()?;
        Some(deadline.saturating_duration_since(self.now()))
    }

    fn has_tasks(&mut self) -> bool {
        let cx = self.cx;
        cx.has_tasks()
            || cx.sources.borrow().waiting() > 0
            || !cx.shared().errands.is_empty()
            // Whoever asks for a shutdown may find the wake flag set, as a submitter may.
            || !self.knows_of_shutdown && cx.handle.state() >= State::ShuttingDown
    }

    fn poll_now(&mut self) -> io::Result<Polled> {
        self.cx.poll(Wait::No)
    }

    async fn wait(&mut self, deadline: Option<Instant>) -> io::Result<Polled> {
        self.cx.poll(deadline.map_or(Wait::Forever, Wait::Until))
    }

    fn rebuild(&mut self) -> io::Result<usize> {
        self.cx.rebuild()
    }

    fn rest(&mut self, duration: Duration) {
        self.cx.shared().clock.sleep(duration);
    }

    fn admit(&mut self, now: Instant) {
        self.admitted_at = Some(now);
        self.cx.run_errands();
        self.cx.admit_tasks();
        self.cx.admit_keys();
    }

    fn queued_tasks(&mut self) -> usize {
        self.cx.queued(Queue::Plain)
    }

    #[inline]
    fn run_next(&mut self, lane: Lane) -> Step {
        match (lane, self.admitted_at) {
            (Lane::Io, _) => self.cx.run_key(),
            (Lane::Due, Some(now)) => self.cx.run_timer(now),
            (Lane::Due, None) => Step::Empty,
            (Lane::Task, _) => self.cx.run_task_in_time(Queue::Plain),
        }
    }

    fn queued_tail_tasks(&mut self) -> usize {
        self.cx.queued(Queue::Tail)
    }

    fn run_next_tail_task(&mut self) -> Step {
        self.cx.run_task_in_time(Queue::Tail)
    }
}
