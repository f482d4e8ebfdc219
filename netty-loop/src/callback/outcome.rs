//! Tasks that have a result.

use std::panic::Location;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::contain::contain;
use super::error::{Rejected, WaitError};
use super::state::{Context, Handle, Queue};
use super::tasks::Wakeup;

/// The result of a submitted task, once it has run. Dropping this does not cancel the task.
#[derive(Debug)]
pub struct Outcome<T> {
    handle: Handle,
    result: Option<Receiver<Result<T, String>>>,
}

impl Handle {
    /// As [`execute`](Self::execute), for a task whose result is wanted.
    #[track_caller]
    pub fn submit<T, F>(&self, task: F) -> Result<Outcome<T>, Rejected<F>>
    where
        T: Send + 'static,
        F: FnOnce(&Context) -> T + Send + 'static,
    {
        let origin = Location::caller();
        let (sender, result) = mpsc::sync_channel(1);
        self.send(Queue::Plain, Wakeup::Now, task, |task| {
            Box::new(move |cx| drop(sender.send(contain("task", origin, || task(cx)))))
        })?;
        Ok(Outcome {
            handle: self.clone(),
            result: Some(result),
        })
    }
}

impl<T> Outcome<T> {
    /// Blocks until the task has run. On the loop's own thread, a result that is not ready is an
    /// error.
    pub fn wait(&mut self) -> Result<T, WaitError> {
        self.wait_timeout(Duration::MAX)
    }

    /// As [`wait`](Self::wait), for at most `timeout`.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T, WaitError> {
        let (timeout, not_ready) = match self.handle.in_event_loop() {
            true => (Duration::ZERO, WaitError::OwnThread),
            false => (timeout, WaitError::TimedOut),
        };
        let receiver = self.result.as_ref().ok_or(WaitError::Taken)?;
        match receiver.recv_timeout(timeout) {
            Ok(result) => {
                self.result = None;
                result.map_err(WaitError::Panicked)
            }
            Err(RecvTimeoutError::Timeout) => Err(not_ready),
            Err(RecvTimeoutError::Disconnected) => Err(WaitError::NeverRan),
        }
    }
}
