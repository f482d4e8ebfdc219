//! A loop that its owner drives turn by turn. A loop with its own thread is one of these inside.

use std::panic::Location;
use std::pin::pin;
use std::rc::Rc;
use std::task::{self, Waker};
use std::time::Duration;
use std::{fmt, ops::Deref};

use super::any_selector::AnySelector;
use super::contain::contain;
use super::driver::Blocking;
use super::lifecycle::State;
use super::shutdown::{Closing, TakeUnrun, drain};
use super::state::{Context, Handle};
use crate::Config;
use crate::engine::Turn;

/// The pause after a panic that no callback owns, such as one in a select strategy.
const PAUSE_AFTER_PANIC: Duration = Duration::from_millis(100);

/// Everything that a loop is made from, ready to go to its thread.
pub(super) struct Parts {
    pub(super) handle: Handle,
    pub(super) selector: AnySelector,
    pub(super) config: Config,
    pub(super) idle_wait: Option<Duration>,
    pub(super) take_unrun: Option<TakeUnrun>,
}

/// A loop on the caller's thread, which runs only inside [`turn`](Self::turn) and
/// [`run`](Self::run).
///
/// It dereferences to its [`Handle`]. Dropping it shuts it down with no quiet period.
///
/// ```
/// use std::time::Duration;
///
/// let mut event_loop = netty_loop::Builder::new().build_manual()?;
/// event_loop.schedule(Duration::from_millis(1), |cx| {
///     cx.handle().shutdown(Duration::ZERO, Duration::from_secs(1)).unwrap();
/// })?;
/// event_loop.run();
/// assert_eq!(event_loop.state(), netty_loop::State::Terminated);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct ManualLoop {
    handle: Handle,
    /// Absent once the loop has terminated.
    cx: Option<Rc<Context>>,
    turn: Turn,
    closing: Option<Closing>,
    idle_wait: Option<Duration>,
    take_unrun: Option<TakeUnrun>,
}

impl ManualLoop {
    pub(super) fn new(parts: Parts) -> Self {
        Self {
            turn: Turn::new(&parts.config, parts.handle.0.control.clone()),
            cx: Some(Context::enter(parts.handle.clone(), parts.selector)),
            handle: parts.handle,
            closing: None,
            idle_wait: parts.idle_wait,
            take_unrun: parts.take_unrun,
        }
    }

    /// The loop's handle, to clone for other threads.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// The loop's context, for use between turns. A terminated loop has none.
    pub fn context(&self) -> Option<&Context> {
        self.cx.as_deref()
    }

    /// Takes turns until the loop has terminated.
    pub fn run(&mut self) {
        while self.turn(None) != State::Terminated {}
    }

    /// Takes one turn, and returns the state that it leaves the loop in.
    ///
    /// With nothing to do, it waits for work, for at most `max_wait` if that is given.
    pub fn turn(&mut self, max_wait: Option<Duration>) -> State {
        let Some(cx) = self.cx.as_deref() else {
            return State::Terminated;
        };
        let until_closed = self.closing.as_ref().map(|closing| closing.remaining(cx));
        let waits = [max_wait, self.idle_wait, until_closed];
        let wait = waits.into_iter().flatten().min();

        // Steps 1 to 5.
        let mut driver = Blocking::new(cx, self.closing.is_some());
        let turned = contain("turn", Location::caller(), || {
            let mut no_waker = task::Context::from_waker(Waker::noop());
            let turn = pin!(self.turn.run(&mut driver, wait));
            assert!(turn.poll(&mut no_waker).is_ready(), "this driver blocks");
        });
        if turned.is_err() {
            let pause = until_closed.unwrap_or(Duration::MAX).min(PAUSE_AFTER_PANIC);
            cx.shared().clock.sleep(pause);
        }

        // 6. If shutting down, close the registrations and see whether that is complete.
        if self.closing.is_none() {
            self.closing = Closing::begin(cx);
        }
        if self
            .closing
            .as_mut()
            .is_some_and(|closing| closing.confirm(cx))
        {
            self.terminate();
        }
        self.handle.state()
    }

    fn terminate(&mut self) {
        if let Some(cx) = self.cx.take() {
            let termination = drain(&cx, self.take_unrun.as_ref());
            cx.leave();
            drop(cx);
            self.handle.0.terminate(termination);
        }
    }
}

impl Deref for ManualLoop {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for ManualLoop {
    fn drop(&mut self) {
        if self.cx.is_some() {
            self.handle.shutdown_promptly();
            self.run();
        }
    }
}

impl fmt::Debug for ManualLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ManualLoop").field(&self.handle).finish()
    }
}
