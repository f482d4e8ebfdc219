//! The part of a loop that other threads touch: the wake flag, and settings that change live.
//!
//! A producer publishes its work and then swaps `woken_up` to true. The loop swaps it to false and
//! then looks for work. Swaps of one flag are totally ordered, so either the loop's swap comes
//! second and it sees the work, or the producer's does and it sends a signal. That is why no second
//! signal follows a select, as one does in Netty.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed, Ordering::SeqCst};
use std::task::Waker;

use crate::config::{Config, IoRatio};
use crate::metrics::{Counters, LoopMetrics};
use crate::sync::{Mutex, atomic::AtomicBool, lock};

/// The wake flag, live settings and counters of one loop.
#[derive(Debug)]
pub struct Control {
    woken_up: AtomicBool,
    signal: Mutex<Option<Waker>>,
    rebuild_requested: AtomicBool,
    io_ratio: AtomicU8,
    pub(crate) counters: Counters,
}

impl Control {
    /// The control of a loop that has no signal yet.
    pub fn new(config: &Config) -> Self {
        Self {
            woken_up: AtomicBool::new(false),
            signal: Mutex::new(None),
            rebuild_requested: AtomicBool::new(false),
            io_ratio: AtomicU8::new(config.io_ratio.get()),
            counters: Counters::default(),
        }
    }

    /// Makes the loop look at what the caller has just published. Returns whether a signal went
    /// out.
    #[inline]
    pub fn wake(&self) -> bool {
        self.mark_woken() && self.signal()
    }

    fn signal(&self) -> bool {
        let signal = lock(&self.signal).clone();
        signal.map(Waker::wake).is_some()
    }

    /// Sets what [`wake`](Self::wake) signals.
    ///
    /// An earlier wake went to the earlier signal, so before the loop next blocks it must check
    /// [`is_woken`](Self::is_woken) or start a new select.
    pub fn set_signal(&self, signal: Option<Waker>) {
        let _dropped_unlocked = std::mem::replace(&mut *lock(&self.signal), signal);
    }

    /// Whether the loop has been woken since its last select began.
    #[inline]
    pub fn is_woken(&self) -> bool {
        self.woken_up.load(SeqCst)
    }

    /// Returns whether this call moved the flag from false to true.
    #[inline]
    pub(crate) fn mark_woken(&self) -> bool {
        !self.woken_up.swap(true, SeqCst)
    }

    /// Clears the flag, and returns what it was.
    #[inline]
    pub(crate) fn take_woken(&self) -> bool {
        self.woken_up.swap(false, SeqCst)
    }

    /// Asks the loop to replace its selector at its next turn.
    pub fn request_rebuild(&self) {
        self.rebuild_requested.store(true, SeqCst);
        self.wake();
    }

    #[inline]
    pub(crate) fn rebuild_requested(&self) -> bool {
        self.rebuild_requested.load(SeqCst)
    }

    #[inline]
    pub(crate) fn take_rebuild_request(&self) -> bool {
        self.rebuild_requested() && self.rebuild_requested.swap(false, SeqCst)
    }

    /// The ratio that the next turn will use.
    #[inline]
    pub fn io_ratio(&self) -> IoRatio {
        IoRatio(self.io_ratio.load(Relaxed))
    }

    /// Changes the ratio from the next turn on.
    pub fn set_io_ratio(&self, ratio: IoRatio) {
        self.io_ratio.store(ratio.get(), Relaxed);
    }

    /// The loop's totals. The depths are zero, for the driver to fill in.
    pub fn metrics(&self) -> LoopMetrics {
        self.counters.snapshot()
    }
}
