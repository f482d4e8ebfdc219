//! The callback library: a blocking driver for the engine, and the API around it.
//!
//! `state` holds the data. `tasks`, `timers`, `handler` and `shutdown` each add one feature to it,
//! `driver` shows them to the engine, and `manual` takes the turns.
//!
//! Two rules hold throughout. No borrow of the loop's state, and no lock, is held while user code
//! runs, destructors included. User code that the loop calls runs inside `contain`.

mod any_selector;
mod builder;
mod contain;
mod dispatch;
mod driver;
mod error;
mod event_loop;
mod group;
mod handle;
mod handler;
mod lifecycle;
mod manual;
mod outcome;
mod shutdown;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod timers;

pub use builder::Builder;
pub use error::{Cause, Reason, Rejected, WaitError};
pub use event_loop::EventLoop;
pub use group::Group;
pub use handler::{Handler, Io};
pub use lifecycle::{State, Termination};
pub use manual::ManualLoop;
pub use outcome::Outcome;
pub use state::{Context, Handle, Next, Task, Timer};
