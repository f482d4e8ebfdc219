//! Why work was refused, a wait failed or a registration ended.

use std::{error, fmt, io};

/// Work that the loop refused, handed back with the reason.
#[non_exhaustive]
pub struct Rejected<T> {
    /// Why it was refused.
    pub reason: Reason,
    /// What was submitted, untouched.
    pub work: T,
}

impl<T> Rejected<T> {
    pub(super) fn new(reason: Reason, work: T) -> Self {
        Self { reason, work }
    }

    pub(super) fn map<U>(self, change: impl FnOnce(T) -> U) -> Rejected<U> {
        Rejected::new(self.reason, change(self.work))
    }
}

/// Why a loop refused work.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reason {
    /// The loop holds as many tasks as [`max_pending_tasks`](crate::Builder::max_pending_tasks).
    Full,
    /// The loop's shutdown has gone too far for this kind of work.
    Shutdown,
    /// A periodic timer was given a period of zero.
    ZeroPeriod,
    /// The system would not start the loop's thread, or watch the descriptor.
    System(io::Error),
}

impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rejected").field(&self.reason).finish()
    }
}

impl<T> fmt::Display for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reason {
            Reason::Full => f.write_str("the event loop's task queue is full"),
            Reason::Shutdown => f.write_str("the event loop is shutting down or has shut down"),
            Reason::ZeroPeriod => f.write_str("a timer's period must be longer than zero"),
            Reason::System(error) => write!(f, "the system refused the event loop: {error}"),
        }
    }
}

impl<T> error::Error for Rejected<T> {}

/// Drops the work, and keeps the reason.
impl<T> From<Rejected<T>> for io::Error {
    fn from(rejected: Rejected<T>) -> Self {
        match rejected.reason {
            Reason::System(error) => error,
            _ => Self::other(rejected.map(drop)),
        }
    }
}

/// Why a wait for a task's result, or for a loop to terminate, came back without it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitError {
    /// This is the loop's own thread, so the wait could never end.
    OwnThread,
    /// The time ran out. Waiting again is allowed.
    TimedOut,
    /// The task panicked with this message.
    Panicked(String),
    /// The shutdown timeout came before the task's turn.
    NeverRan,
    /// An earlier wait took the result.
    Taken,
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OwnThread => f.write_str("cannot wait for an event loop on its own thread"),
            Self::TimedOut => f.write_str("timed out waiting for the event loop"),
            Self::Panicked(message) => write!(f, "the task panicked: {message}"),
            Self::NeverRan => f.write_str("the event loop shut down before the task ran"),
            Self::Taken => f.write_str("the task's result was already taken"),
        }
    }
}

impl error::Error for WaitError {}

impl From<WaitError> for io::Error {
    fn from(error: WaitError) -> Self {
        Self::other(error)
    }
}

/// Why a registration ended.
#[derive(Debug)]
#[non_exhaustive]
pub enum Cause {
    /// The handler returned [`Next::Close`](crate::Next::Close), or someone deregistered it.
    Requested,
    /// The handler returned this error, or the connect failed with it.
    Failed(io::Error),
    /// The handler panicked with this message.
    Panicked(String),
    /// A rebuild could not move the descriptor to the new selector.
    NotMoved(io::Error),
    /// The loop is shutting down.
    Shutdown,
}
