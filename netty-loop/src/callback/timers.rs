//! One-shot, fixed-rate and fixed-delay timers.
//!
//! Whoever clears a timer's `pending` flag decides its fate, so a cancel that returns true has
//! prevented every run that had not begun.

use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::{Duration, Instant};

use super::contain::{contain, discard};
use super::error::{Reason, Rejected};
use super::lifecycle::State;
use super::state::{Context, Handle, Repeat, Timer, TimerEntry, TimerState, TimerWork};
use crate::engine::{Origin, Step, TimerKey, Timers, deadline_after};

impl Handle {
    /// Runs `task` once, no sooner than `delay` from now.
    #[track_caller]
    pub fn schedule<F>(&self, delay: Duration, task: F) -> Result<Timer, Rejected<F>>
    where
        F: FnOnce(&Context) + Send + 'static,
    {
        self.add_timer(delay, Repeat::Never, task, once)
    }

    /// Runs `task` after `delay`, then every `period` from that deadline. Missed ticks are made up.
    ///
    /// It stops when it panics or is cancelled, which it can do itself through its second argument.
    #[track_caller]
    pub fn schedule_at_fixed_rate<F>(
        &self,
        delay: Duration,
        period: Duration,
        task: F,
    ) -> Result<Timer, Rejected<F>>
    where
        F: FnMut(&Context, &Timer) + Send + 'static,
    {
        self.add_timer(delay, Repeat::FixedRate(period), task, repeatedly)
    }

    /// As [`Self::schedule_at_fixed_rate`], but `pause` counts from the end of each run.
    #[track_caller]
    pub fn schedule_with_fixed_delay<F>(
        &self,
        delay: Duration,
        pause: Duration,
        task: F,
    ) -> Result<Timer, Rejected<F>>
    where
        F: FnMut(&Context, &Timer) + Send + 'static,
    {
        self.add_timer(delay, Repeat::FixedDelay(pause), task, repeatedly)
    }

    #[track_caller]
    fn add_timer<F: Send + 'static>(
        &self,
        delay: Duration,
        repeat: Repeat,
        task: F,
        wrap: fn(F) -> TimerWork,
    ) -> Result<Timer, Rejected<F>> {
        let (plan, task) = Plan::new(self, delay, repeat, task)?;
        let timer = plan.timer.clone();
        self.on_loop(task, move |cx, task| cx.arm(plan.with(wrap(task))))?;
        Ok(timer)
    }
}

impl Context {
    /// As [`Handle::schedule`].
    #[track_caller]
    pub fn schedule<F>(&self, delay: Duration, task: F) -> Result<Timer, Rejected<F>>
    where
        F: FnOnce(&Context) + 'static,
    {
        self.add_timer(delay, Repeat::Never, task, once)
    }

    /// As [`Handle::schedule_at_fixed_rate`].
    #[track_caller]
    pub fn schedule_at_fixed_rate<F>(
        &self,
        delay: Duration,
        period: Duration,
        task: F,
    ) -> Result<Timer, Rejected<F>>
    where
        F: FnMut(&Context, &Timer) + 'static,
    {
        self.add_timer(delay, Repeat::FixedRate(period), task, repeatedly)
    }

    /// As [`Handle::schedule_with_fixed_delay`].
    #[track_caller]
    pub fn schedule_with_fixed_delay<F>(
        &self,
        delay: Duration,
        pause: Duration,
        task: F,
    ) -> Result<Timer, Rejected<F>>
    where
        F: FnMut(&Context, &Timer) + 'static,
    {
        self.add_timer(delay, Repeat::FixedDelay(pause), task, repeatedly)
    }

    #[track_caller]
    fn add_timer<F>(
        &self,
        delay: Duration,
        repeat: Repeat,
        task: F,
        wrap: fn(F) -> TimerWork,
    ) -> Result<Timer, Rejected<F>> {
        let (plan, task) = Plan::new(&self.handle, delay, repeat, task)?;
        let timer = plan.timer.clone();
        self.arm(plan.with(wrap(task)));
        Ok(timer)
    }

    /// Puts a timer in the heap, unless it was cancelled or shutdown began while it was on its way.
    fn arm(&self, entry: TimerEntry) {
        if !entry.timer.is_pending() || self.handle.state() >= State::ShuttingDown {
            return entry.end();
        }
        let timer = entry.timer.clone();
        let key = self.change_timers(|timers| timers.insert(entry.deadline, entry));
        timer.0.slot.store(key.slot, Relaxed);
        timer.0.sequence.store(key.sequence.get(), Relaxed);
    }

    fn disarm(&self, timer: Timer) {
        let Some(sequence) = NonZeroU64::new(timer.0.sequence.load(Relaxed)) else {
            return;
        };
        let slot = timer.0.slot.load(Relaxed);
        if let Some(entry) = self.change_timers(|timers| timers.remove(TimerKey { slot, sequence }))
        {
            entry.end();
        }
    }

    /// Runs the earliest timer if it was due at `now`.
    #[inline]
    pub(super) fn run_timer(&self, now: Instant) -> Step {
        let Some(mut entry) = self.change_timers(|timers| timers.pop_due(now)) else {
            return Step::Empty;
        };
        let origin = entry.origin;
        let may_run = match entry.repeat {
            Repeat::Never => entry.timer.settle(),
            _ => entry.timer.is_pending(),
        };
        let ran = may_run && contain("timer", origin, || (entry.work)(self, &entry.timer)).is_ok();
        let next = match entry.repeat {
            Repeat::FixedRate(period) if ran => Some(deadline_after(entry.deadline, period)),
            Repeat::FixedDelay(pause) if ran => Some(deadline_after(self.now(), pause)),
            _ => None,
        };
        match next {
            Some(deadline) => self.arm(TimerEntry { deadline, ..entry }),
            None => entry.end(),
        }
        Step::Ran(origin)
    }

    pub(super) fn cancel_timers(&self) {
        self.change_timers(Timers::drain).for_each(TimerEntry::end);
    }

    #[inline]
    fn change_timers<T>(&self, change: impl FnOnce(&mut Timers<TimerEntry>) -> T) -> T {
        let mut timers = self.timers.borrow_mut();
        let result = change(&mut timers);
        self.shared().depths.timers.set(timers.len());
        result
    }
}

impl Timer {
    /// Prevents every run that has not begun, and has the loop drop the callback.
    ///
    /// Returns false if there was no such run.
    pub fn cancel(&self) -> bool {
        let cancelled = self.settle();
        if cancelled {
            // A loop that refuses this has dropped its timers already.
            let _ = self.0.handle.on_loop(self.clone(), Context::disarm);
        }
        cancelled
    }

    /// Whether a run is still to come.
    pub fn is_pending(&self) -> bool {
        self.0.pending.load(Acquire)
    }

    fn settle(&self) -> bool {
        self.0.pending.swap(false, AcqRel)
    }
}

impl TimerEntry {
    fn end(self) {
        self.timer.settle();
        discard(self.origin, self.work);
    }
}

/// A timer without its callback, which may not be `Send` once it is boxed.
struct Plan {
    timer: Timer,
    deadline: Instant,
    repeat: Repeat,
    origin: Origin,
}

impl Plan {
    #[track_caller]
    fn new<F>(
        handle: &Handle,
        delay: Duration,
        repeat: Repeat,
        task: F,
    ) -> Result<(Self, F), Rejected<F>> {
        if let Repeat::FixedRate(Duration::ZERO) | Repeat::FixedDelay(Duration::ZERO) = repeat {
            return Err(Rejected::new(Reason::ZeroPeriod, task));
        }
        if handle.state() >= State::ShuttingDown {
            return Err(Rejected::new(Reason::Shutdown, task));
        }
        let state = TimerState {
            handle: handle.clone(),
            pending: true.into(),
            slot: 0.into(),
            sequence: 0.into(),
        };
        let plan = Self {
            timer: Timer(Arc::new(state)),
            deadline: deadline_after(handle.0.clock.now(), delay),
            repeat,
            origin: Location::caller(),
        };
        Ok((plan, task))
    }

    fn with(self, work: TimerWork) -> TimerEntry {
        TimerEntry {
            timer: self.timer,
            deadline: self.deadline,
            repeat: self.repeat,
            origin: self.origin,
            work,
        }
    }
}

fn once(task: impl FnOnce(&Context) + 'static) -> TimerWork {
    let mut task = Some(task);
    Box::new(move |cx, _| {
        if let Some(task) = task.take() {
            task(cx);
        }
    })
}

fn repeatedly(task: impl FnMut(&Context, &Timer) + 'static) -> TimerWork {
    Box::new(task)
}
