//! One loop's timers, as wakers. Deadlines are on real tokio's clock, which tests can pause.

use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::{Duration, Instant};

use netty_loop::engine::{TimerKey, Timers};

use crate::policy::TimerPace;
use crate::policy::numbers::TIMERS_PER_TURN;
use crate::primitives::{AtomicBool, ShortLock};
use crate::util::{refresh, wake_all};

#[derive(Debug)]
pub(crate) struct TimerQueue {
    state: ShortLock<State>,
    /// False only when there is no deadline, so that a loop without timers skips the lock.
    in_use: AtomicBool,
}

#[derive(Debug)]
struct State {
    /// Each with its slack.
    timers: Timers<(Waker, u8)>,
    pace: TimerPace,
    /// The loop will look at its timers by this time, even if the timer that asked is cancelled.
    promised: Option<Instant>,
    closed: bool,
}

impl State {
    #[inline]
    fn next_deadline(&self) -> Option<Instant> {
        let first = self.timers.peek();
        let firing = first.map(|(deadline, &(_, slack))| self.pace.firing_time(deadline, slack));
        firing.into_iter().chain(self.promised).min()
    }

    #[inline]
    fn has_due(&self, now: Instant) -> bool {
        let first = self.timers.peek();
        first.is_some_and(|(deadline, &(_, slack))| self.pace.is_due(deadline, slack, now))
    }
}

impl TimerQueue {
    /// `now` must be on the timers' clock: a paused one is behind the real time.
    pub(crate) fn new(resolution: Duration, now: Instant) -> Self {
        let state = State {
            timers: Timers::new(now),
            pace: TimerPace::new(resolution, now),
            promised: None,
            closed: false,
        };
        Self {
            state: ShortLock::new(state),
            in_use: AtomicBool::new(false),
        }
    }

    /// Fires each timer at its very deadline from now on.
    pub(crate) fn make_exact(&self) {
        self.state.lock().pace.set_resolution(Duration::ZERO);
    }

    /// Whether a deadline that has passed needs no timer.
    pub(crate) fn is_over(&self, deadline: Instant, now: Instant) -> bool {
        self.state.lock().pace.is_over(deadline, now)
    }

    /// Adds a timer, unless the loop has shut down.
    #[inline]
    pub(crate) fn insert(&self, deadline: Instant, slack: u8, waker: &Waker) -> Option<TimerKey> {
        let waker = waker.clone();
        let mut state = self.state.lock();
        if state.closed {
            return None;
        }
        self.mark_in_use();
        Some(state.timers.insert(deadline, (waker, slack)))
    }

    /// The lock must be held.
    #[inline]
    fn mark_in_use(&self) {
        if !self.in_use.load(Ordering::Relaxed) {
            self.in_use.store(true, Ordering::SeqCst);
        }
    }

    /// Has the loop look at its timers in time for this one. Returns whether it must be woken to
    /// learn so. This spares another thread that arms one timeout after another a signal for each.
    pub(crate) fn promise(&self, deadline: Instant, slack: u8) -> bool {
        let mut state = self.state.lock();
        let firing = state.pace.firing_time(deadline, slack);
        let is_news = state.promised.is_none_or(|promised| firing < promised);
        if is_news {
            state.promised = Some(firing);
            self.mark_in_use();
        }
        is_news
    }

    /// Whether the timer has yet to fire. If so, it will wake `waker`, where one is given.
    #[inline]
    pub(crate) fn is_pending(&self, key: TimerKey, waker: Option<&Waker>) -> bool {
        let mut state = self.state.lock();
        let slot = state.timers.get_mut(key);
        let replaced = slot.map(|(slot, _)| refresh(slot, waker?));
        drop(state);
        replaced.is_some()
    }

    #[inline]
    pub(crate) fn remove(&self, key: TimerKey) -> Option<Waker> {
        Some(self.state.lock().timers.remove(key)?.0)
    }

    /// Whether it has lately fired more often than once in `interval`.
    pub(crate) fn fires_more_often_than(&self, interval: Duration) -> bool {
        self.in_use.load(Ordering::Relaxed) && self.state.lock().pace.mean_gap() < interval
    }

    /// How long a loop that is still awake may wait before it calls [`take_due`](Self::take_due).
    #[inline]
    pub(crate) fn until_due(&self, now: impl FnOnce() -> Instant) -> Option<Duration> {
        let now = self.in_use.load(Ordering::SeqCst).then(now)?;
        let state = self.state.lock();
        match state.has_due(now) {
            true => Some(Duration::ZERO),
            false => Some(state.next_deadline()?.saturating_duration_since(now)),
        }
    }

    /// When the loop must next call [`take_due`](Self::take_due).
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        if !self.in_use.load(Ordering::SeqCst) {
            return None;
        }
        self.state.lock().next_deadline()
    }

    /// If it is time to fire, moves the wakers of a turn's worth of due timers to `woken`, in order.
    /// Returns whether it was.
    #[inline]
    pub(crate) fn take_due(&self, now: impl FnOnce() -> Instant, woken: &mut Vec<Waker>) -> bool {
        if !self.in_use.load(Ordering::SeqCst) {
            return false;
        }
        let now = now();
        let state = &mut *self.state.lock();
        let was_promised = state.promised.take_if(|promised| *promised <= now);
        let is_time = was_promised.is_some() || state.has_due(now);
        if is_time {
            let before = woken.len();
            let due = std::iter::from_fn(|| state.timers.pop_due(now));
            woken.extend(due.take(TIMERS_PER_TURN).map(|(waker, _)| waker));
            if (1..TIMERS_PER_TURN).contains(&(woken.len() - before)) {
                state.pace.fired(now);
            }
        }
        self.in_use.store(
            !state.timers.is_empty() || state.promised.is_some(),
            Ordering::Release,
        );
        is_time
    }

    pub(crate) fn len(&self) -> usize {
        self.state.lock().timers.len()
    }

    /// Refuses new timers and wakes the pending ones.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        let pending = state.timers.drain();
        drop(state);
        wake_all(pending.map(|(waker, _)| waker));
    }
}
