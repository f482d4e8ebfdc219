//! The loops of one runtime: their queues, who may drive each, and which loop each task goes to.
//!
//! # Ownership
//!
//! 1. A loop's queue, account and poll in progress are in its [`LoopState`], behind one lock that is
//!    never held while a task is polled or a waker is called.
//! 2. One thread drives the loop: the holder of its [`Lease`]. Only that thread waits on the
//!    selector, fires timers and picks tasks, and it checks the lease each time it takes the lock.
//!    While it is in a poll that cannot be taken over, the watcher may, under the lock, poll the
//!    selector and the timers for it. The first loop may fire those of an idle one.
//! 3. The lease changes hands only under the lock, and only while the holder is in a poll, or at
//!    shutdown. So the old holder is doing nothing that step 2 reserves, and learns of the change
//!    before it next does. Its poll is from then on *away*, and it ends it under the same lock. The
//!    wake that step 4 asks of it comes once its thread is idle.
//! 4. The holder queues tasks directly. Everyone else publishes a task, in the inbox or under the
//!    lock, and then wakes the loop through netty-loop's flag. A new holder looks before it waits.
//! 5. Any loop may take queued tasks from another under that one's lock. No thread holds two.
//! 6. A loop that wants help says so and then looks for an idle loop to wake. A loop that goes idle
//!    says so and then looks for one that wants help. So one of them finds the other.
//! 7. A loop stops being parked and then checks whether the watcher sleeps. The watcher says that it
//!    sleeps and then checks that every loop is parked. So no poll goes unwatched.
//!
//! # Shutdown
//!
//! 8. [`Group::close`] refuses new tasks, ends every lease and wakes every thread. A spawn counts its
//!    task and then checks for this, so either it cancels the task, or shutdown waits for it.
//! 9. Every task that waits is woken, which brings it to a queue, and what is queued is cancelled. A
//!    wake itself never drops a future, since its caller may hold a lock that the destructor needs.
//!    A poll that has been picked goes on, and if it ends pending, its thread cancels the task.
//! 10. When every thread has ended or is in `block_in_place`, selectors and timers are closed. Sooner
//!     would fail a poll that is just finishing; later would leave one that waits for them hanging.
//! 11. Tasks that are on their way to a queue, in a wake on another thread, are awaited and cancelled.

mod blocking;
mod closure_lines;
pub(crate) mod current_loop;
mod event_loop;
mod group;
mod group_ref;
mod help;
mod loop_set;
pub(crate) mod observer;
mod placement;
mod pool;
mod settings;
pub(crate) mod spawn;
mod timekeeping;
mod watch;

pub(crate) use blocking::{prepare_pool_thread, spawn_blocking};
pub(crate) use current_loop::CurrentLoop;
pub(crate) use event_loop::{AwayPoll, EventLoop, Lease, LoopState};
pub(crate) use group::Group;
pub(crate) use group_ref::GroupRef;
pub(crate) use pool::{Hired, Job, Worker};
pub use settings::Schedule;
pub(crate) use settings::{Hook, Overrides, Settings, ThreadSetup};
