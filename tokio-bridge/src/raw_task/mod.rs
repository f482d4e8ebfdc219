//! One task: its allocation, its poll and its result.
//!
//! async-task supplies the allocation and the state machine. It aborts the process when a
//! destructor or a join waker panics, so no user code reaches it unwrapped, and a [`Runnable`] is
//! never dropped: it is run, or cancelled and then run.

pub(crate) mod budget;
mod create;
pub(crate) mod current;
mod error;
mod header;
mod id;
mod join;
mod live_tasks;
pub(crate) mod lost_time;
pub(crate) mod probe;
mod run;
mod site;
mod supervise;

pub(crate) use create::{boxed_if_large, create, is_large};
pub(crate) use current::Terms;
pub use error::JoinError;
pub(crate) use header::{AfterPoll, Header, Owner, Role, Runnable};
pub use id::Id;
pub use join::{AbortHandle, JoinHandle};
pub(crate) use live_tasks::LiveTasks;
pub(crate) use run::{PollOutcome, cancel, return_to_owner, run, run_alone, terms_for};
pub(crate) use site::{MOST_SITES, Site};
pub(crate) use supervise::poll_or_drop;
