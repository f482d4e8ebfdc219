//! The states of a loop, which only advance, and the thread that starts on demand.

use std::io;
use std::sync::{Condvar, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::sync::atomic::{AtomicU8, Ordering::SeqCst};
use crate::sync::{Mutex, lock};

/// How far along its life a loop is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Nothing has been submitted, so there is no thread yet.
    NotStarted,
    /// The loop is running.
    Started,
    /// Tasks are still accepted; timers and registrations are not.
    ShuttingDown,
    /// Nothing is accepted, and the last tasks are running.
    Shutdown,
    /// Every callback has been dropped and the selector is closed.
    Terminated,
}

/// How a shutdown ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Termination {
    /// Tasks that were accepted, but whose turn had not come by the shutdown timeout.
    pub unrun_tasks: usize,
}

/// The terms of a shutdown.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grace {
    pub(super) quiet_period: Duration,
    pub(super) deadline: Instant,
}

/// Starts the loop's thread. After a failure it can be called again.
pub(super) type Launcher = Box<dyn FnMut() -> io::Result<JoinHandle<()>> + Send>;

#[derive(Default)]
struct Guarded {
    launcher: Option<Launcher>,
    thread: Option<JoinHandle<()>>,
    grace: Option<Grace>,
}

pub(super) struct Lifecycle {
    /// Changes under the lock up to `ShuttingDown`, and from there on only the loop changes it.
    state: AtomicU8,
    guarded: Mutex<Guarded>,
    termination: std::sync::Mutex<Option<Termination>>,
    terminated: Condvar,
}

impl Lifecycle {
    pub(super) fn new(state: State) -> Self {
        Self {
            state: AtomicU8::new(state as u8),
            guarded: Mutex::new(Guarded::default()),
            termination: std::sync::Mutex::new(None),
            terminated: Condvar::new(),
        }
    }

    #[inline]
    pub(super) fn state(&self) -> State {
        match self.state.load(SeqCst) {
            0 => State::NotStarted,
            1 => State::Started,
            2 => State::ShuttingDown,
            3 => State::Shutdown,
            _ => State::Terminated,
        }
    }

    pub(super) fn advance(&self, state: State) {
        self.state.fetch_max(state as u8, SeqCst);
    }

    pub(super) fn start_with(&self, launcher: Launcher) {
        lock(&self.guarded).launcher = Some(launcher);
    }

    /// Makes sure that the loop has a thread, unless it is past needing one.
    #[inline]
    pub(super) fn start(&self) -> io::Result<()> {
        if self.state() == State::NotStarted {
            let mut guarded = lock(&self.guarded);
            if let Some(launch) = &mut guarded.launcher {
                guarded.thread = Some(launch()?);
                guarded.launcher = None;
                self.advance(State::Started);
            }
        }
        Ok(())
    }

    /// Records the first request to shut down. If the loop never started, returns its launcher.
    ///
    /// Submitters start the loop before they queue anything, so such a loop holds no work.
    /// `refuse_work` keeps it that way.
    pub(super) fn request_shutdown(
        &self,
        grace: Grace,
        refuse_work: impl FnOnce(),
    ) -> Option<Launcher> {
        let mut guarded = lock(&self.guarded);
        guarded.grace.get_or_insert(grace);
        let launcher = guarded.launcher.take();
        if launcher.is_some() {
            refuse_work();
        }
        self.advance(State::ShuttingDown);
        launcher
    }

    /// The terms of the shutdown, once one has been requested.
    #[inline]
    pub(super) fn grace(&self) -> Option<Grace> {
        (self.state() >= State::ShuttingDown).then(|| lock(&self.guarded).grace)?
    }

    pub(super) fn terminate(&self, termination: Termination) {
        self.advance(State::Terminated);
        let slot = self.termination.lock();
        *slot.unwrap_or_else(PoisonError::into_inner) = Some(termination);
        self.terminated.notify_all();
    }

    pub(super) fn await_termination(&self, timeout: Duration) -> Option<Termination> {
        let slot = self.termination.lock();
        let slot = slot.unwrap_or_else(PoisonError::into_inner);
        let waited = self
            .terminated
            .wait_timeout_while(slot, timeout, |slot| slot.is_none());
        *waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(super) fn take_thread(&self) -> Option<JoinHandle<()>> {
        lock(&self.guarded).thread.take()
    }
}
