//! One task: its allocation, its poll, its result, and the lane that each wake earns it.
//!
//! async-task supplies the allocation and the state machine. It aborts the process when a
//! destructor or a join waker panics, so no user code reaches it unwrapped, and a [`Runnable`] is
//! never dropped: it is run, or cancelled and then run.

mod error;
mod header;
mod id;
mod join;
pub(crate) mod polling;
mod raw;
mod roster;
pub(crate) mod routing;
mod supervise;

pub use error::JoinError;
pub(crate) use header::{Header, Kind, Owner, Runnable, Ticket};
pub use id::Id;
pub(crate) use id::Serial;
pub use join::{AbortHandle, JoinHandle};
pub(crate) use raw::{
    Sequel, boxed_if_large, cancel, create, is_large, refuse, return_to_owner, run, run_alone,
};
pub(crate) use roster::Roster;
