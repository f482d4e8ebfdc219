//! One loop as netty-loop's turn sees it.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{Duration, Instant};

use netty_loop::engine::{Driver, Lane, Polled};

use super::away;
use super::stall::{self, Stall};
use crate::loops::{CurrentLoop, EventLoop, LoopState};
use crate::policy::numbers::{LONG, STRIDE, WORTH_A_WAKE};
use crate::policy::{Nanos, Phase, Pick, Timing};
use crate::primitives::{self, ShortGuard};
use crate::raw_task::{self, Runnable, budget};
use crate::util::{prefetch_task, wake_all};

type Locked<'a> = ShortGuard<'a, LoopState>;

pub(super) const SIGNALLED: Polled = Polled {
    live: 0,
    unknown: 0,
    signalled: true,
    interrupted: false,
    full: false,
};

/// What differs between a loop on its own thread and one inside real tokio.
pub(super) trait Host {
    /// Waits for the selector, a wake or `deadline`, and moves the wakers of ready sources to `woken`.
    fn wait(
        &mut self,
        deadline: Option<Instant>,
        woken: &mut Vec<Waker>,
    ) -> impl Future<Output = io::Result<Polled>>;

    /// The time on the timers' clock, when the real one shows `now`.
    fn timer_time(&self, now: Instant) -> Instant;

    /// A turn begins, which found so many tasks from other threads.
    fn begin_turn(&mut self, now: Nanos, submitted: usize);

    /// The loop has work, and is about to look at its selector without waiting.
    fn before_look(&mut self, _now: Nanos) {}

    fn note_rebuild(&mut self) {}

    /// Starts the poll that was just picked on another thread, or hands its task back.
    fn send_away(&mut self, task: Runnable) -> Result<(), Runnable> {
        Err(task)
    }

    /// A poll that began on the loop's thread ended at `now`, after `length`.
    fn note_long_poll(&mut self, _length: Nanos, _now: Nanos) {}
}

pub(super) struct LoopDriver<'a, H> {
    current: &'a CurrentLoop,
    event_loop: &'a EventLoop,
    pub(super) host: H,
    woken: Vec<Waker>,
    /// A poll this long is a long poll or a stall.
    notable: Nanos,
    /// What such polls have left to do once the lock is free.
    long_poll: Option<Nanos>,
    stalls: Vec<Stall>,
    /// As of the end of the last phase.
    held_up_until: Option<Nanos>,
    pub(super) queued: usize,
    pub(super) polls: u64,
    pub(super) now: Nanos,
}

impl<'a, H: Host> LoopDriver<'a, H> {
    pub(super) fn new(current: &'a CurrentLoop, host: H) -> Self {
        Self {
            current,
            event_loop: current.event_loop(),
            host,
            woken: Vec::new(),
            notable: LONG.min(stall::threshold(&current.group)),
            long_poll: None,
            stalls: Vec::new(),
            held_up_until: current
                .state()
                .and_then(|state| state.queue.held_up_until()),
            queued: 0,
            polls: 0,
            now: 0,
        }
    }

    #[inline]
    fn lock(&self) -> ControlFlow<(), Locked<'a>> {
        self.current.state().map_or(Break(()), Continue)
    }

    #[inline]
    fn wake(&mut self) {
        if !self.woken.is_empty() {
            self.woken.iter().for_each(prefetch_task);
            wake_all(self.woken.drain(..));
        }
    }

    /// Runs one phase. Returns whether it ran anything, or `Break` if the loop has gone.
    #[inline]
    fn serve(&mut self, phase: Phase) -> ControlFlow<(), bool> {
        let mut state = self.lock()?;
        if phase == Phase::Io {
            state.queue.advance(self.now);
        }
        state.queue.begin_phase(phase);
        let (polls_before, mut budget) = (state.polls, budget::save());
        while !self.current.halted.load(Relaxed)
            && let Some(pick) = state.queue.next(phase)
        {
            state = self.poll(state, pick, &mut budget)?;
        }
        self.end_phase(state, phase);
        Continue(self.polls != polls_before)
    }

    /// Polls a task with the lock released, here or on a spare thread.
    #[inline(always)]
    fn poll(
        &mut self,
        mut state: Locked<'a>,
        pick: Pick<Runnable>,
        budget: &mut budget::Saved,
    ) -> ControlFlow<(), Locked<'a>> {
        let (current, event_loop, mut task) = (self.current, self.event_loop, pick.task);
        if pick.timing == Timing::Alone && state.queue.has_unbilled() {
            self.bill(&mut state, primitives::nanos());
        }
        state.polls += 1;
        let terms = raw_task::terms_for(&state.queue, pick.timing);
        self.share_and_unlock(state, &task);
        if pick.is_long {
            let Err(refused) = self.host.send_away(task) else {
                return self.lock();
            };
            task = refused;
        }

        let outcome = raw_task::run(task, terms, budget);
        event_loop.written.end_poll();
        let ended = (pick.timing != Timing::Never).then(|| outcome.end_time());

        let Continue(mut state) = self.lock() else {
            if let Some((length, ended)) = away::end(current, outcome) {
                self.host.note_long_poll(length, ended);
            }
            return Break(());
        };
        let again = event_loop.settle(current.index, &mut state, outcome.after);
        state.queue.end_poll(again);
        if let Some(ended) = ended {
            state.queue.judge_by(outcome.timed.map(|timed| timed.cost));
            self.bill(&mut state, ended);
        }
        Continue(state)
    }

    #[inline]
    fn end_phase(&mut self, mut state: Locked<'_>, phase: Phase) {
        let (group, index) = (&*self.current.group, self.current.index);
        if state.queue.has_unbilled() {
            self.bill(&mut state, primitives::nanos());
        }
        (self.now, self.polls, self.queued) = (state.queue.now(), state.polls, state.queue.len());
        self.held_up_until = state.queue.held_up_until();
        let wants_help = group.may_ask_for_help(index)
            && (self.held_up_until.is_some() && state.queue.wants_help()
                || phase == Phase::Tasks && state.queue.stays_crowded());
        drop(state);
        if wants_help {
            group.ask_for_help(index);
        }
        if let Some(length) = self.long_poll.take() {
            self.report_long_poll(length);
        }
    }

    /// Tells the other loops how this one stands, as `task` is about to be polled.
    #[inline(always)]
    fn share_and_unlock(&self, state: Locked<'_>, task: &Runnable) {
        let (group, index) = (&*self.current.group, self.current.index);
        if group.loops.len() == 1 {
            return;
        }
        task.metadata().set_home(index);
        let load = state.queue.load();
        self.event_loop.publish_load(load);
        let wants_help = load >= WORTH_A_WAKE
            && group.may_ask_for_help(index)
            && (state.queue.wants_help() || !self.event_loop.inbox().is_empty());
        drop(state);
        if wants_help {
            group.ask_for_help(index);
        }
    }

    #[inline(always)]
    fn bill(&mut self, state: &mut LoopState, now: Nanos) {
        let held = now.saturating_sub(state.queue.now());
        if held >= self.notable {
            self.keep_long_poll(state, held);
        }
        state.queue.advance(now);
    }

    #[cold]
    fn keep_long_poll(&mut self, state: &mut LoopState, held: Nanos) {
        self.long_poll = self.long_poll.max(Some(held));
        let is_known = state.stalled_poll > Some(state.polls.saturating_sub(STRIDE as u64));
        if held >= stall::threshold(&self.current.group) && !is_known {
            let suspects = state.queue.unbilled_sites().collect();
            self.stalls.extend(Stall::count(state, suspects, held));
        }
    }

    #[cold]
    fn report_long_poll(&mut self, length: Nanos) {
        self.stalls.drain(..).for_each(Stall::warn);
        if length >= LONG {
            self.host.note_long_poll(length, self.now);
        }
    }
}

impl<H: Host> Driver for LoopDriver<'_, H> {
    #[inline]
    fn now(&self) -> Instant {
        primitives::now()
    }

    #[inline]
    fn until_next_timer(&mut self) -> Option<Duration> {
        let timer_time = || self.host.timer_time(self.now());
        let timer = self.event_loop.timers.until_due(timer_time);
        let left = |end: Nanos| Duration::from_nanos(end.saturating_sub(primitives::nanos()));
        timer.into_iter().chain(self.held_up_until.map(left)).min()
    }

    #[inline]
    fn has_tasks(&mut self) -> bool {
        if !self.event_loop.inbox().is_empty() {
            return true;
        }
        // A driver that has lost its loop must not wait: running is how it comes to stop.
        let Some(state) = self.current.state() else {
            return true;
        };
        // Another thread may have queued a task that has to wait, which changes the deadline.
        state.queue.has_runnable() || state.queue.held_up_until() != self.held_up_until
    }

    #[inline]
    fn poll_now(&mut self) -> io::Result<Polled> {
        self.host.before_look(self.now);
        let polled = self.event_loop.poller.poll_now(&mut self.woken);
        self.wake();
        polled
    }

    async fn wait(&mut self, deadline: Option<Instant>) -> io::Result<Polled> {
        let polled = self.host.wait(deadline, &mut self.woken).await;
        self.wake();
        polled
    }

    fn rebuild(&mut self) -> io::Result<usize> {
        let moved = self.event_loop.poller.rebuild(&mut self.woken);
        self.host.note_rebuild();
        self.wake();
        moved
    }

    #[inline]
    fn admit(&mut self, now: Instant) {
        let (group, event_loop) = (&self.current.group, self.event_loop);
        let Some(mut state) = self.current.state() else {
            return;
        };
        let io_ratio = event_loop.control.io_ratio().get();
        state.queue.begin_turn(group.mode(), io_ratio);
        let submitted = event_loop.admit_inbox(&mut state);
        drop(state);
        let timer_time = || self.host.timer_time(now);
        if event_loop.timers.take_due(timer_time, &mut self.woken) && group.loops.len() > 1 {
            self.current.keep_time_for_others(now, &mut self.woken);
        }
        let admitted = submitted + self.woken.len();
        self.wake();
        // Taking in a crowd must not be charged to the first task that runs.
        self.now = match admitted > STRIDE {
            true => primitives::nanos(),
            false => primitives::nanos_at(now),
        };
        self.host.begin_turn(self.now, submitted);
    }

    #[inline]
    fn run_phase(&mut self, lane: Lane, start: Instant) -> Option<ControlFlow<(), Instant>> {
        let phase = match lane {
            Lane::Io | Lane::Due => Phase::Io,
            Lane::Task if self.queued == 0 => return Some(Continue(start)),
            Lane::Task => Phase::Tasks,
        };
        Some(self.serve(phase).map_continue(|has_run| match has_run {
            true => primitives::instant_at(self.now),
            false => start,
        }))
    }
}
