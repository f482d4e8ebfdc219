//! The right to drive a loop, which can change hands while its holder is away.
//!
//! A driver is *away* while it polls a task or is suspended. Only then can the baton be seized, and
//! the driver learns of it when it comes back, before it touches anything that only one driver may.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::util::lock;

/// Names one driver's tenure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epoch(u64);

/// Names one absence of a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Progress {
    departures: u64,
    away: bool,
}

#[derive(Debug)]
pub(crate) struct Baton<T> {
    state: Mutex<State<T>>,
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
            departures: 0,
            away: false,
        };
        Self {
            state: Mutex::new(State { progress, value }),
            epoch: AtomicU64::new(0),
        }
    }

    /// Whether `epoch` holds the baton. If so, a later holder will see what the caller has already
    /// published with `SeqCst`.
    #[inline]
    pub(crate) fn is_held_by(&self, epoch: Epoch) -> bool {
        self.epoch.load(SeqCst) == epoch.0
    }

    fn pass(&self, state: &mut State<T>) -> Epoch {
        state.progress.away = false;
        Epoch(self.epoch.fetch_add(1, SeqCst) + 1)
    }

    /// Comes back, if `epoch` still holds the baton. If `work` gives `Some`, goes away again.
    #[inline]
    pub(crate) fn depart_with<R>(
        &self,
        epoch: Epoch,
        work: impl FnOnce(&mut T) -> Option<R>,
    ) -> Option<Option<R>> {
        let mut state = lock(&self.state);
        if !self.is_held_by(epoch) {
            return None;
        }
        let errand = work(&mut state.value);
        state.progress = Progress {
            departures: state.progress.departures + 1,
            away: errand.is_some(),
        };
        Some(errand)
    }

    /// Comes back and stays, if `epoch` still holds the baton.
    #[inline]
    pub(crate) fn attend<R>(&self, epoch: Epoch, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut result = None;
        self.depart_with(epoch, |value| result.replace(work(value)));
        result
    }

    /// Passes `item` to `work` from within an absence, or hands it back if the baton has gone.
    #[inline]
    pub(crate) fn visit<I>(
        &self,
        epoch: Epoch,
        item: I,
        work: impl FnOnce(&mut T, I),
    ) -> Result<(), I> {
        let mut state = lock(&self.state);
        if !self.is_held_by(epoch) {
            return Err(item);
        }
        work(&mut state.value, item);
        Ok(())
    }

    /// Uses the value whoever holds the baton.
    pub(crate) fn inspect<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut lock(&self.state).value)
    }

    pub(crate) fn progress(&self) -> Progress {
        lock(&self.state).progress
    }

    /// Takes the baton for a new driver, if the holder is still on the absence `seen`.
    pub(crate) fn seize(&self, seen: Progress) -> Option<Epoch> {
        let mut state = lock(&self.state);
        (seen.away && state.progress == seen).then(|| self.pass(&mut state))
    }

    /// Gives the baton up for a new driver, if `epoch` still holds it.
    pub(crate) fn release(&self, epoch: Epoch) -> Option<Epoch> {
        let mut state = lock(&self.state);
        self.is_held_by(epoch).then(|| self.pass(&mut state))
    }

    /// Takes the baton from everyone, for good.
    pub(crate) fn revoke(&self) {
        self.pass(&mut lock(&self.state));
    }
}
