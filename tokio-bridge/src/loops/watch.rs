//! How the loops and their watcher reach each other.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use crate::os::OsThread;
use crate::policy::{Nanos, alert_for};
use crate::primitives::{AtomicBool, AtomicU64, Mutex, Parker, lock};

#[derive(Default)]
pub(crate) struct Watch {
    alert_until: AtomicU64,
    /// Closures on the blocking pool that are taken to be computing for long, or wait for their turn to.
    pub(crate) closures: AtomicU64,
    /// The threads of those that have begun.
    closure_threads: Mutex<Vec<Arc<OsThread>>>,
    asleep: AtomicBool,
    parker: Parker,
}

impl Watch {
    /// Whether long polls have been seen lately, so that the loops are watched closely.
    #[inline]
    pub(crate) fn is_alert(&self, now: Nanos) -> bool {
        now < self.alert_until.load(Relaxed)
    }

    pub(crate) fn note_long_poll(&self, length: Nanos, now: Nanos) {
        if let Some(time) = alert_for(length)
            && self.alert_until.fetch_max(now + time, Relaxed) <= now
        {
            self.wake();
        }
    }

    /// Runs a closure that is expected to compute on `thread`. It must not unwind.
    pub(super) fn as_rival(&self, thread: &Arc<OsThread>, work: impl FnOnce()) {
        lock(&self.closure_threads).push(thread.clone());
        work();
        lock(&self.closure_threads).retain(|other| !Arc::ptr_eq(other, thread));
    }

    /// Reads the clocks of at `most` so many such threads, which bounds the cost of a look.
    pub(crate) fn nudge_closures(&self, most: usize) {
        if self.closures.load(Relaxed) > 0 {
            for thread in lock(&self.closure_threads).iter().take(most) {
                thread.cpu_time();
            }
        }
    }

    /// For a loop that has just stopped being parked.
    #[inline]
    pub(crate) fn rouse(&self) {
        if self.asleep.load(SeqCst) && self.asleep.swap(false, SeqCst) {
            self.wake();
        }
    }

    pub(crate) fn wake(&self) {
        self.parker.unpark();
    }

    /// For the watcher, between looks.
    pub(crate) fn rest(&self, time: Nanos) {
        self.parker.park(Some(Duration::from_nanos(time)));
    }

    /// For the watcher: if `all_are_parked`, sleeps until a loop is not, or for `limit`.
    pub(crate) fn sleep_if(&self, all_are_parked: impl FnOnce() -> bool, limit: Option<Nanos>) {
        self.asleep.store(true, SeqCst);
        if all_are_parked() {
            self.parker.park(limit.map(Duration::from_nanos));
        }
        self.asleep.store(false, SeqCst);
    }
}
