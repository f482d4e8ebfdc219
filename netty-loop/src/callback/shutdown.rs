//! Graceful shutdown: asking for it, and step 6 of the turn, which carries it out.

use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::contain::{contain, discard};
use super::error::{Reason, Rejected, WaitError};
use super::lifecycle::{Grace, State, Termination};
use super::state::{Context, Handle, Queue, Shared, Task};
use crate::ConfigError;
use crate::engine::{Step, deadline_after};

const QUIET_PERIOD: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(15);

/// Takes the tasks that the shutdown timeout left unrun.
pub(super) type TakeUnrun = Arc<dyn Fn(Task, &Context) + Send + Sync>;

impl Handle {
    /// Begins a [`shutdown`](Self::shutdown) with a quiet period of 2 s and a timeout of 15 s.
    pub fn shutdown_gracefully(&self) {
        self.request_shutdown(QUIET_PERIOD, TIMEOUT);
    }

    /// Begins to shut down, and returns at once. Only the first call counts.
    ///
    /// Timers are cancelled and registrations closed. Tasks are accepted until none has run for
    /// `quiet_period`. No task starts after `timeout`: those left go to
    /// [`on_unrun_task`](crate::Builder::on_unrun_task).
    pub fn shutdown(&self, quiet_period: Duration, timeout: Duration) -> Result<(), ConfigError> {
        if timeout < quiet_period {
            let range = "at least as long as the quiet period";
            return Err(ConfigError::new("timeout", format!("{timeout:?}"), range));
        }
        self.request_shutdown(quiet_period, timeout);
        Ok(())
    }

    /// The shutdown of a loop whose owner is dropped.
    pub(super) fn shutdown_promptly(&self) {
        self.request_shutdown(Duration::ZERO, TIMEOUT);
    }

    fn request_shutdown(&self, quiet_period: Duration, timeout: Duration) {
        let shared = &self.0;
        let grace = Grace {
            quiet_period,
            deadline: deadline_after(shared.clock.now(), timeout),
        };
        match shared.lifecycle.request_shutdown(grace, || shared.close()) {
            Some(never_started) => {
                drop(never_started);
                shared.terminate(Termination::default());
            }
            None => drop(shared.control.wake()),
        }
    }

    /// Blocks until the loop has terminated, for at most `timeout`.
    pub fn await_termination(&self, timeout: Duration) -> Result<Termination, WaitError> {
        if self.in_event_loop() {
            return Err(WaitError::OwnThread);
        }
        let termination = self.0.lifecycle.await_termination(timeout);
        termination.ok_or(WaitError::TimedOut)
    }

    /// Runs `hook` during shutdown, once the queued tasks have run or the time is up.
    #[track_caller]
    pub fn add_shutdown_hook<F>(&self, hook: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce(&Context) + Send + 'static,
    {
        if let Some(cx) = self.own_context() {
            return cx.add_shutdown_hook(hook);
        }
        let origin = Location::caller();
        self.on_loop(hook, move |cx, hook| {
            let hook = Task::new(origin, Box::new(hook));
            cx.hooks.borrow_mut().push(hook);
        })
    }
}

impl Context {
    /// As [`Handle::add_shutdown_hook`].
    #[track_caller]
    pub fn add_shutdown_hook<F>(&self, hook: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce(&Context) + 'static,
    {
        if self.handle.state() >= State::Shutdown {
            return Err(Rejected::new(Reason::Shutdown, hook));
        }
        let hook = Task::new(Location::caller(), Box::new(hook));
        self.hooks.borrow_mut().push(hook);
        Ok(())
    }

    /// Runs the hooks that are there now, and returns whether there were any.
    fn run_hooks(&self) -> bool {
        let hooks = self.hooks.take();
        let any = !hooks.is_empty();
        hooks.into_iter().for_each(|hook| hook.run(self));
        any
    }

    /// As `run_task`, unless the shutdown timeout has passed.
    #[inline]
    pub(super) fn run_task_in_time(&self, queue: Queue) -> Step {
        match self.shared().lifecycle.grace() {
            Some(grace) if self.now() >= grace.deadline => Step::Empty,
            _ => self.run_task(queue),
        }
    }
}

impl Shared {
    fn close(&self) {
        self.tasks.close();
        self.errands.close();
        self.lifecycle.advance(State::Shutdown);
    }

    pub(super) fn terminate(&self, termination: Termination) {
        // The signal holds a descriptor, and handles may outlive the loop.
        self.control.set_signal(None);
        let unrun_tasks = termination.unrun_tasks;
        tracing::debug!(unrun_tasks, "the event loop has terminated");
        self.lifecycle.terminate(termination);
    }
}

/// A shutdown that the loop has noticed.
pub(super) struct Closing {
    grace: Grace,
    quiet_since: Instant,
}

impl Closing {
    /// Cancels the timers and closes the registrations, if a shutdown has been requested.
    #[inline]
    pub(super) fn begin(cx: &Context) -> Option<Self> {
        let grace = cx.shared().lifecycle.grace()?;
        let metrics = cx.handle.metrics();
        tracing::debug!(
            quiet_period_ms = grace.quiet_period.as_millis() as u64,
            tasks = metrics.live_tasks,
            timers = metrics.timers,
            registrations = metrics.registrations,
            "the event loop is shutting down"
        );
        cx.cancel_timers();
        cx.close_registrations();
        let quiet_since = cx.now();
        Some(Self { grace, quiet_since })
    }

    /// How long until the shutdown is complete, if no more tasks come.
    pub(super) fn remaining(&self, cx: &Context) -> Duration {
        let quiet_until = deadline_after(self.quiet_since, self.grace.quiet_period);
        let end = quiet_until.min(self.grace.deadline);
        end.saturating_duration_since(cx.now())
    }

    /// Netty's `confirmShutdown`: whether the quiet period or the timeout has passed.
    pub(super) fn confirm(&mut self, cx: &Context) -> bool {
        let ran_hooks = !cx.has_tasks() && cx.run_hooks();
        if cx.ran_task.take() || ran_hooks {
            self.quiet_since = cx.now();
        }
        self.remaining(cx).is_zero()
    }
}

/// Closes the queues, and then runs or hands back everything in them.
pub(super) fn drain(cx: &Context, take_unrun: Option<&TakeUnrun>) -> Termination {
    cx.shared().close();
    cx.run_errands();
    cx.admit_tasks();
    for queue in [Queue::Plain, Queue::Tail] {
        while let Step::Ran(_) = cx.run_task_in_time(queue) {}
    }
    cx.run_hooks();
    let unrun = cx.take_tasks();
    let unrun_tasks = unrun.len();
    if unrun_tasks > 0 {
        tracing::warn!(unrun_tasks, "the shutdown timeout left tasks unrun");
    }
    for task in unrun {
        match take_unrun {
            Some(take) => drop(contain("task", task.origin, || take(task, cx))),
            None => discard(task.origin, task),
        }
    }
    Termination { unrun_tasks }
}
