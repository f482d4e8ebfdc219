//! One loop's timers, as wakers. Deadlines are on real tokio's clock, which tests can pause.

use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::Instant;

use netty_loop::engine::{TimerKey, Timers};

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
    timers: Timers<Waker>,
    /// The loop will look at its timers by this time, even if the timer that asked is cancelled.
    promised: Option<Instant>,
    closed: bool,
}

impl TimerQueue {
    /// `now` must be on the timers' clock: a paused one is behind the real time.
    pub(crate) fn new(now: Instant) -> Self {
        let state = State {
            timers: Timers::new(now),
            promised: None,
            closed: false,
        };
        Self {
            state: ShortLock::new(state),
            in_use: AtomicBool::new(false),
        }
    }

    /// Adds a timer, unless the loop has shut down.
    #[inline]
    pub(crate) fn insert(&self, deadline: Instant, waker: &Waker) -> Option<TimerKey> {
        let waker = waker.clone();
        let mut state = self.state.lock();
        if state.closed {
            return None;
        }
        self.mark_in_use();
        Some(state.timers.insert(deadline, waker))
    }

    /// The lock must be held.
    #[inline]
    fn mark_in_use(&self) {
        if !self.in_use.load(Ordering::Relaxed) {
            self.in_use.store(true, Ordering::SeqCst);
        }
    }

    /// Has the loop look at its timers by `deadline`. Returns whether it must be woken to learn so.
    ///
    /// This spares another thread that arms one timeout after another a signal for each.
    pub(crate) fn promise(&self, deadline: Instant) -> bool {
        let mut state = self.state.lock();
        let is_news = state.promised.is_none_or(|promised| deadline < promised);
        if is_news {
            state.promised = Some(deadline);
            self.mark_in_use();
        }
        is_news
    }

    /// Whether the timer has yet to fire. If so, it will wake `waker`, where one is given.
    #[inline]
    pub(crate) fn is_pending(&self, key: TimerKey, waker: Option<&Waker>) -> bool {
        let mut state = self.state.lock();
        let replaced = state.timers.get_mut(key).map(|slot| refresh(slot, waker?));
        drop(state);
        replaced.is_some()
    }

    #[inline]
    pub(crate) fn remove(&self, key: TimerKey) -> Option<Waker> {
        self.state.lock().timers.remove(key)
    }

    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        if !self.in_use.load(Ordering::SeqCst) {
            return None;
        }
        let state = self.state.lock();
        state
            .timers
            .next_deadline()
            .into_iter()
            .chain(state.promised)
            .min()
    }

    /// Moves the wakers of up to `limit` due timers to `woken`, in order.
    #[inline]
    pub(crate) fn take_due(
        &self,
        now: impl FnOnce() -> Instant,
        limit: usize,
        woken: &mut Vec<Waker>,
    ) {
        if !self.in_use.load(Ordering::SeqCst) {
            return;
        }
        let now = now();
        let mut state = self.state.lock();
        woken.extend(std::iter::from_fn(|| state.timers.pop_due(now)).take(limit));
        state.promised.take_if(|promised| *promised <= now);
        self.in_use.store(
            !state.timers.is_empty() || state.promised.is_some(),
            Ordering::Release,
        );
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
        wake_all(pending);
    }
}
