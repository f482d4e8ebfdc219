//! The right to drive a loop, which can change hands while its holder is away.
//!
//! A driver is *away* while it polls a task or is suspended. Only then can the baton be seized, and
//! the driver learns of it when it comes back, before it touches anything that only one driver may.

use std::sync::atomic::Ordering::SeqCst;

use crate::primitives::{AtomicU64, ShortLock};

/// Names one driver's tenure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epoch(u64);

/// What a driver does when it next lets go of the baton's lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Then {
    /// It goes on with its turn, and cannot be replaced.
    Stay,
    /// It polls a task or suspends.
    Depart,
    /// It was away, and goes back to what it was doing.
    Resume,
}

/// Names one absence of a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Progress {
    returns: u64,
    away: bool,
}

#[derive(Debug)]
pub(crate) struct Baton<T> {
    state: ShortLock<State<T>>,
    /// Changed only while `state` is locked.
    epoch: AtomicU64,
}

#[derive(Debug)]
struct State<T> {
    progress: Progress,
    value: T,
}

impl<T> Baton<T> {
    /// A baton held by `Epoch::default()`.
    pub(crate) fn new(value: T) -> Self {
        let progress = Progress {
            returns: 0,
            away: false,
        };
        Self {
            state: ShortLock::new(State { progress, value }),
            epoch: AtomicU64::new(0),
        }
    }

    /// Whether `epoch` holds the baton. If so, a later holder will see what the caller has already
    /// published with `SeqCst`.
    #[inline]
    pub(crate) fn is_held_by(&self, epoch: Epoch) -> bool {
        self.epoch.load(SeqCst) == epoch.0
    }

    /// Uses the value, if `epoch` still holds the baton.
    #[inline]
    pub(crate) fn hold<R>(
        &self,
        epoch: Epoch,
        work: impl FnOnce(&mut T) -> (R, Then),
    ) -> Option<R> {
        let mut state = self.state.lock();
        if !self.is_held_by(epoch) {
            return None;
        }
        let (result, then) = work(&mut state.value);
        if then != Then::Resume {
            state.progress = Progress {
                returns: state.progress.returns + 1,
                away: then == Then::Depart,
            };
        }
        Some(result)
    }

    /// Uses the value whoever holds the baton.
    pub(crate) fn inspect<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.state.lock().value)
    }

    pub(crate) fn progress(&self) -> Progress {
        self.state.lock().progress
    }

    /// Takes the baton for a new driver, if the holder is still on the absence `seen`.
    pub(crate) fn seize(&self, seen: Progress) -> Option<Epoch> {
        let mut state = self.state.lock();
        (seen.away && state.progress == seen).then(|| self.pass(&mut state))
    }

    /// Gives the baton up for a new driver, if `epoch` still holds it.
    pub(crate) fn release(&self, epoch: Epoch) -> Option<Epoch> {
        let mut state = self.state.lock();
        self.is_held_by(epoch).then(|| self.pass(&mut state))
    }

    /// Takes the baton from everyone, for good.
    pub(crate) fn revoke(&self) {
        self.pass(&mut self.state.lock());
    }

    fn pass(&self, state: &mut State<T>) -> Epoch {
        state.progress.away = false;
        Epoch(self.epoch.fetch_add(1, SeqCst) + 1)
    }
}
