//! One loop as netty-loop's turn sees it, and giving way to real tokio between turns.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{Duration, Instant};

use netty_loop::engine::{Driver, Lane, Polled, Step, Turn};

use super::sharing::Sharing;
use super::wait::Waiter;
use crate::cell::polling::{self, Cause};
use crate::cell::{self, Runnable, Sequel};
use crate::primitives;
use crate::scheduler::{EventLoop, Lanes, POLLS_PER_YIELD, Seat, Then};
use crate::util::wake_all;

/// How long a busy loop keeps its worker from real tokio's tasks, sockets and timers.
const GIVE_WAY_AFTER: Duration = Duration::from_micros(100);
/// A wait shorter than this does not end a busy spell.
const REAL_BREAK: Duration = Duration::from_micros(10);
/// Timers fired in one turn, so that a great many due at once do not hold up the selector.
const TIMERS_PER_TURN: usize = 1024;

pub(super) struct LoopDriver<'a> {
    seat: &'a Seat,
    event_loop: &'a EventLoop,
    waiter: Waiter<'a>,
    /// Passes the loop to a new driver.
    step_aside: fn(&Seat),
    woken: Vec<Waker>,
    submitted: VecDeque<Runnable>,
    /// `None` for a runtime's only loop.
    sharing: Option<Sharing>,
    sequel: Sequel,
    /// Polls since real tokio last had the worker, and when that was.
    polls: usize,
    resumed_at: Instant,
    last_turn_end: Instant,
}

impl<'a> LoopDriver<'a> {
    pub(super) fn new(seat: &'a Seat, step_aside: fn(&Seat)) -> Self {
        let now = primitives::now();
        Self {
            seat,
            event_loop: seat.event_loop(),
            waiter: Waiter::new(seat),
            step_aside,
            woken: Vec::new(),
            submitted: VecDeque::new(),
            sharing: (seat.group.loops.len() > 1).then(|| Sharing::new(now)),
            sequel: Sequel::Nothing,
            polls: 0,
            resumed_at: now,
            last_turn_end: now,
        }
    }

    /// Takes turns until the loop passes to another driver or shuts down.
    pub(super) async fn run(mut self) {
        let (group, event_loop) = (&self.seat.group, self.event_loop);
        let mut turn = Turn::new(&group.settings.config, self.event_loop.control.clone());
        self.event_loop.set_waiting(false);
        group.rouse_watcher();
        let mut overdue = false;
        while let ControlFlow::Continue(end) = turn.run(&mut self, None).await {
            self.last_turn_end = end;
            if let Some(sharing) = &mut self.sharing {
                sharing.end_turn(end);
            }
            let Some(queued) = self.lanes(|lanes| {
                event_loop.publish_depths(lanes);
                (lanes.len(), Then::Stay)
            }) else {
                return;
            };
            let was_overdue = overdue;
            overdue = match group.is_paused() {
                true => self.polls >= POLLS_PER_YIELD,
                false => end.saturating_duration_since(self.resumed_at) >= GIVE_WAY_AFTER,
            };
            // With nothing queued, the coming wait will probably give way by itself.
            if self.seat.halted.load(Relaxed) || overdue && (queued > 0 || was_overdue) {
                overdue = false;
                self.seat.halted.store(false, Relaxed);
                if !self.waiter.give_way().await {
                    return;
                }
            }
        }
    }

    /// Finishes with the last poll and uses the lanes, unless the loop has passed to another driver.
    #[inline(always)]
    fn lanes<R>(&mut self, work: impl FnOnce(&mut Lanes) -> (R, Then)) -> Option<R> {
        let result = self.seat.lanes(|lanes| {
            match std::mem::take(&mut self.sequel) {
                Sequel::Nothing => {}
                Sequel::Requeue(task) => lanes.push(task),
                Sequel::CountOut => self.event_loop.roster.count_as_driver(-1),
            }
            work(lanes)
        });
        if result.is_none() {
            self.settle_as_outsider();
        }
        result
    }

    #[cold]
    fn settle_as_outsider(&mut self) {
        std::mem::take(&mut self.sequel).settle(&*self.seat.group, self.seat.index);
    }

    #[inline]
    fn wake(&mut self, cause: Cause) {
        if !self.woken.is_empty() {
            polling::with_cause(cause, || wake_all(self.woken.drain(..)));
        }
    }
}

impl Driver for LoopDriver<'_> {
    #[inline]
    fn now(&self) -> Instant {
        primitives::now()
    }

    #[inline]
    fn until_next_timer(&mut self) -> Option<Duration> {
        let deadline = self.event_loop.timers.next_deadline()?;
        Some(deadline.saturating_duration_since(tokio::time::Instant::now().into_std()))
    }

    #[inline]
    fn has_tasks(&mut self) -> bool {
        // A driver that has lost its loop must not wait: running is how it comes to stop.
        !self.event_loop.inbox().is_empty()
            || self
                .lanes(|lanes| (lanes.len() > 0, Then::Stay))
                .unwrap_or(true)
    }

    #[inline]
    fn poll_now(&mut self) -> io::Result<Polled> {
        let polled = self.event_loop.poller.poll_now(&mut self.woken);
        self.wake(Cause::Socket);
        polled
    }

    async fn wait(&mut self, deadline: Option<Instant>) -> io::Result<Polled> {
        let polled = self.waiter.wait(deadline, &mut self.woken).await;
        self.wake(Cause::Socket);
        polled
    }

    fn rebuild(&mut self) -> io::Result<usize> {
        let moved = self.event_loop.poller.rebuild(&mut self.woken);
        self.wake(Cause::Socket);
        moved
    }

    #[inline]
    fn admit(&mut self, now: Instant) {
        let mut had_a_break = false;
        if self.waiter.take_resumed() {
            (self.polls, self.resumed_at) = (0, now);
            had_a_break = now.saturating_duration_since(self.last_turn_end) >= REAL_BREAK;
            self.waiter.expects_events = !had_a_break;
        }
        let (group, event_loop) = (&self.seat.group, self.event_loop);
        let submitted = &mut self.submitted;
        self.seat.lanes(|lanes| {
            lanes.begin_turn(group.is_paused());
            event_loop.inbox().take_all(submitted);
            self.waiter.expects_tasks = submitted.len() > 1;
            submitted.drain(..).for_each(|task| lanes.push(task));
            ((), Then::Stay)
        });
        let timer_now = || {
            if group.multi_thread {
                now
            } else {
                tokio::time::Instant::now().into_std()
            }
        };
        event_loop
            .timers
            .take_due(timer_now, TIMERS_PER_TURN, &mut self.woken);
        self.wake(Cause::Outside);
        if let Some(sharing) = &mut self.sharing {
            sharing.begin_turn(self.seat, now, had_a_break);
        }
    }

    #[inline]
    fn queued_tasks(&mut self) -> usize {
        self.lanes(|lanes| (lanes.task_depth(), Then::Stay))
            .unwrap_or(0)
    }

    #[inline]
    fn ignores_time(&self) -> bool {
        self.seat.group.is_paused()
    }

    #[inline]
    fn run_next(&mut self, lane: Lane) -> Step {
        if self.seat.halted.load(Relaxed) {
            return Step::Empty;
        }
        if let Some(sharing) = &self.sharing {
            sharing.before_poll(self.seat);
        }
        let next = self.lanes(|lanes| match lanes.pop(lane) {
            Some(task) => (Some(task), Then::Depart),
            None => (None, Then::Stay),
        });
        let task = match next {
            Some(Some(task)) => task,
            Some(None) => return Step::Empty,
            None => return Step::Stop,
        };
        self.seat.release_peer();
        if let Some(sharing) = &mut self.sharing {
            sharing.note_poll(task.metadata().serial());
            if task.metadata().tends_to_block() {
                (self.step_aside)(self.seat);
            }
        }
        self.polls = self.polls.saturating_add(1);
        let origin = task.metadata().origin;
        self.sequel = cell::run(task);
        self.event_loop.written.end_poll();
        if self.seat.is_vacated() {
            self.settle_as_outsider();
            return Step::HandedOver;
        }
        Step::Ran(origin)
    }
}
