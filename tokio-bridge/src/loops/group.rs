//! The loops of one runtime, and what they share.

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use tokio::runtime::RuntimeFlavor;

use super::closure_lines::ClosureLines;
use super::event_loop::EventLoop;
use super::help::Help;
use super::loop_set::LoopSet;
use super::observer::Counts;
use super::pool::Pool;
use super::settings::{Schedule, Settings};
use super::watch::Watch;
use crate::policy::Mode;
use crate::policy::numbers::WORTH_A_WAKE;
use crate::primitives::AtomicBool;
use crate::raw_task::{LiveTasks, Owner, Runnable};

// tokio's own text, which it does not promise. `hazards::assumptions` checks it.
const IO_DISABLED: &str = "A Tokio 1.x context was found, but IO is disabled. Call `enable_io` on the runtime builder to enable IO.";

/// Aligned so that the reference count is apart from what is only read.
#[repr(align(128))]
pub(crate) struct Group {
    pub(crate) real: tokio::runtime::Handle,
    pub(crate) loops: Box<[EventLoop]>,
    pub(crate) settings: Settings,
    /// The loops have threads of their own. If not, there is one, and real tokio hosts it.
    pub(crate) multi_thread: bool,
    /// The selectors and timers are closed, or about to be.
    pub(crate) shut_down: AtomicBool,
    closing: AtomicBool,
    paused: AtomicBool,
    timers_checked: AtomicBool,
    pub(super) help: Help,
    /// The idle loops that have left their timers to the first.
    pub(super) leaves_timers: LoopSet,
    pub(crate) watch: Watch,
    pub(crate) pool: Pool,
    pub(super) closure_lines: ClosureLines,
    #[cfg_attr(not(tokio_unstable), allow(dead_code))]
    pub(crate) counts: Counts,
}

impl Group {
    /// The loops have no driver and no selector yet.
    pub(crate) fn new(real: tokio::runtime::Handle, settings: Settings) -> Self {
        let now = {
            let _context = real.enter();
            tokio::time::Instant::now().into_std()
        };
        Self {
            loops: (0..settings.loops)
                .map(|_| EventLoop::new(&settings, now))
                .collect(),
            multi_thread: real.runtime_flavor() != RuntimeFlavor::CurrentThread,
            counts: Counts::new(&real, &settings),
            real,
            shut_down: AtomicBool::new(false),
            closing: AtomicBool::new(false),
            paused: AtomicBool::new(false),
            timers_checked: AtomicBool::new(false),
            help: Help::new(settings.loops),
            leaves_timers: LoopSet::new(settings.loops),
            watch: Watch::default(),
            pool: Pool::default(),
            closure_lines: ClosureLines::default(),
            settings,
        }
    }

    /// Opens the selector of loop `index`, if it has none.
    ///
    /// A hosted one needs real tokio's I/O driver, and panics as tokio does if there is none.
    #[inline]
    #[track_caller]
    pub(crate) fn open_selector(&self, index: usize) -> io::Result<()> {
        let event_loop = &self.loops[index];
        let host = (!self.multi_thread).then_some(&self.real);
        if event_loop.poller.open(host)? {
            event_loop.control.wake();
        }
        Ok(())
    }

    /// Panics as tokio does if the runtime was built without I/O.
    #[inline]
    #[track_caller]
    pub(crate) fn require_io(&self) {
        assert!(self.settings.io_enabled, "{IO_DISABLED}");
    }

    /// Panics as tokio does if the runtime, which must be the current one, has no timers.
    /// This relies on `sleep` panicking when it is made, and not when it is polled.
    /// `hazards::assumptions` checks it.
    #[inline]
    #[track_caller]
    pub(crate) fn require_timers(&self) {
        if !self.timers_checked.load(Relaxed) {
            drop(tokio::time::sleep(Duration::ZERO));
            self.timers_checked.store(true, Relaxed);
        }
    }

    /// Queues a task on its home loop from anywhere.
    #[inline]
    pub(crate) fn submit(&self, task: Runnable) {
        let home = task.metadata().home();
        let event_loop = &self.loops[home];
        let refused = event_loop.inbox().push(task).is_err();
        debug_assert!(!refused, "a loop's inbox is never closed");
        let was_waiting = event_loop.control.wake();
        if !was_waiting && self.may_ask_for_help(home) && event_loop.load() >= WORTH_A_WAKE {
            self.ask_for_help(home);
        }
    }

    pub(crate) fn alive(&self) -> usize {
        self.loops
            .iter()
            .map(|event_loop| event_loop.live_tasks.alive())
            .sum()
    }

    /// Refuses new tasks, and stops each thread after its current poll.
    pub(crate) fn close(&self) {
        if !self.closing.swap(true, SeqCst) {
            tracing::debug!(
                loops = self.loops.len(),
                live_tasks = self.alive(),
                "shutting down"
            );
        }
        for event_loop in &self.loops {
            let mut state = event_loop.state();
            event_loop.pass_lease(&mut state, None);
            state.spare_owners = Vec::new();
            drop(state);
            event_loop.control.wake();
        }
        self.pool.close();
        self.watch.wake();
    }

    #[inline]
    pub(crate) fn is_closing(&self) -> bool {
        self.closing.load(SeqCst)
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.paused.load(Relaxed)
    }

    /// Whether long polls or closures are computing, which compete with the loops for the cores.
    #[inline]
    pub(crate) fn has_rivals(&self) -> bool {
        self.pool.computing.load(Relaxed) > 0 || self.watch.closures.load(Relaxed) > 0
    }

    #[inline]
    pub(crate) fn mode(&self) -> Mode {
        match self.settings.schedule {
            _ if self.is_paused() => Mode::Counted,
            Schedule::Fair => Mode::Fair,
            Schedule::Fifo => Mode::Fifo,
        }
    }

    #[cfg(feature = "test-util")]
    pub(crate) fn set_paused(&self, paused: bool) {
        self.paused.store(paused, Relaxed);
        // A test that has paused the clock expects exact times, and may resume it ahead of them.
        self.loops[0].timers.make_exact();
        self.loops[0].control.wake();
    }
}

impl Owner for Group {
    fn enqueue(&self, task: Runnable) {
        self.submit(task);
    }

    #[inline]
    fn live_tasks(&self, index: usize) -> &LiveTasks {
        &self.loops[index].live_tasks
    }
}
