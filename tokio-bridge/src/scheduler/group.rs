//! The loops of one runtime, and what they share.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::thread::Thread;

use tokio::runtime::RuntimeFlavor;

use super::event_loop::EventLoop;
use super::settings::Settings;
use crate::cell::{Owner, Roster, Runnable};
use crate::primitives::{AtomicBool, AtomicUsize};
use crate::util::SHUTTING_DOWN;

const IO_DISABLED: &str = "A Tokio 1.x context was found, but IO is disabled. Call `enable_io` on the runtime builder to enable IO.";

/// Aligned so that the reference count, which each task changes, is apart from what is only read.
#[repr(align(128))]
pub(crate) struct Group {
    pub(crate) real: tokio::runtime::Handle,
    pub(crate) loops: Box<[EventLoop]>,
    pub(crate) settings: Settings,
    pub(crate) multi_thread: bool,
    /// Driver tasks that have not been dropped, those that have lost their loop included.
    pub(crate) drivers: AtomicUsize,
    /// Those of them that are not inside `block_in_place`.
    pub(crate) seated_drivers: AtomicUsize,
    /// The selectors and timers are closed, or about to be.
    pub(crate) shut_down: AtomicBool,
    pub(crate) watcher: OnceLock<Thread>,
    pub(crate) watcher_asleep: AtomicBool,
    closing: AtomicBool,
    paused: AtomicBool,
    selectors_open: AtomicBool,
    timers_checked: AtomicBool,
}

impl Group {
    /// One loop for each worker of `real`. They have no driver and no selector yet.
    pub(crate) fn new(real: tokio::runtime::Handle, settings: Settings) -> Self {
        let now = {
            let _context = real.enter();
            tokio::time::Instant::now().into_std()
        };
        Self {
            loops: (0..real.metrics().num_workers())
                .map(|_| EventLoop::new(&settings.config, now))
                .collect(),
            multi_thread: real.runtime_flavor() != RuntimeFlavor::CurrentThread,
            real,
            settings,
            drivers: AtomicUsize::new(0),
            seated_drivers: AtomicUsize::new(0),
            shut_down: AtomicBool::new(false),
            watcher: OnceLock::new(),
            watcher_asleep: AtomicBool::new(false),
            closing: AtomicBool::new(false),
            paused: AtomicBool::new(false),
            selectors_open: AtomicBool::new(false),
            timers_checked: AtomicBool::new(false),
        }
    }

    /// Opens the selectors. A stock runtime may have no I/O driver, so there the first socket does.
    #[track_caller]
    pub(crate) fn open_selectors(&self) -> io::Result<()> {
        if self.selectors_open.load(Acquire) {
            return Ok(());
        }
        let _context = self.real.enter();
        for (index, event_loop) in self.loops.iter().enumerate() {
            event_loop.poller.open()?;
            if self.shut_down.load(SeqCst) {
                event_loop.poller.close();
                return Err(io::Error::other(SHUTTING_DOWN));
            }
            self.wake(index);
        }
        self.selectors_open.store(true, Release);
        Ok(())
    }

    /// Panics as tokio does if the runtime was built without I/O.
    #[track_caller]
    pub(crate) fn require_io(&self) -> io::Result<()> {
        assert!(self.settings.io_enabled, "{IO_DISABLED}");
        self.open_selectors()
    }

    /// Panics as tokio does if the runtime, which must be the current one, has no timers.
    #[inline]
    #[track_caller]
    pub(crate) fn require_timers(&self) {
        if !self.timers_checked.load(Relaxed) {
            drop(tokio::time::sleep(std::time::Duration::ZERO));
            self.timers_checked.store(true, Relaxed);
        }
    }

    /// Makes a loop look at what the caller has just published. Returns whether it was waiting.
    #[inline]
    pub(crate) fn wake(&self, index: usize) -> bool {
        let signalled = self.loops[index].control.wake();
        if signalled {
            self.rouse_watcher();
        }
        signalled
    }

    /// Queues a task on its home loop from anywhere. Returns whether that loop was waiting.
    #[inline]
    pub(super) fn submit(&self, task: Runnable) -> bool {
        let home = task.metadata().home();
        let refused = self.loops[home].inbox().push(task).is_err();
        debug_assert!(!refused, "a loop's inbox is unbounded and never closed");
        self.wake(home)
    }

    /// Call after a loop stops being parked.
    #[inline]
    pub(crate) fn rouse_watcher(&self) {
        if self.watcher_asleep.load(SeqCst) && self.watcher_asleep.swap(false, SeqCst) {
            self.watcher.get().inspect(|watcher| watcher.unpark());
        }
    }

    pub(crate) fn alive(&self) -> usize {
        self.loops
            .iter()
            .map(|event_loop| event_loop.roster.alive())
            .sum()
    }

    /// Refuses new tasks, and stops each driver after its current poll.
    pub(crate) fn close(&self) {
        if !self.closing.swap(true, SeqCst) {
            tracing::debug!(
                loops = self.loops.len(),
                live_tasks = self.alive(),
                "shutting down"
            );
        }
        for event_loop in &self.loops {
            event_loop.lanes.revoke();
            event_loop.control.wake();
        }
        self.watcher.get().inspect(|watcher| watcher.unpark());
    }

    #[inline]
    pub(crate) fn is_closing(&self) -> bool {
        self.closing.load(SeqCst)
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.paused.load(Relaxed)
    }

    #[cfg(feature = "test-util")]
    pub(crate) fn set_paused(&self, paused: bool) {
        self.paused.store(paused, Relaxed);
        self.wake(0);
    }
}

impl Owner for Group {
    fn enqueue(&self, task: Runnable) {
        self.submit(task);
    }

    #[inline]
    fn roster(&self, home: usize) -> &Roster {
        &self.loops[home].roster
    }
}
