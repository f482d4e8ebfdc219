//! Who runs next, on which loop and on which thread.
//!
//! It is pure: times and events come in as arguments, and decisions go out. It has no clock, lock or
//! thread-local, so the runtime and the simulator run the same code.
//!
//! 1. Every runnable task has a place in one arrival order, and the task phase runs the oldest.
//! 2. The I/O phase lets light work overtake, for at most `io_ratio` of a busy loop's time.
//! 3. Tasks are judged by kind. Of the kinds that may overtake, the one that has lately used the
//!    least time goes first.
//! 4. A task that is getting ahead of the work that it makes does not overtake.
//! 5. A poll that has run for a while stops at its next socket or timer, and keeps its place.
//! 6. A long poll runs beside the loop, on a thread of its own.

mod account;
mod closures;
mod family;
mod kind;
pub(crate) mod numbers;
mod preemption;
mod profile;
mod rules;
mod run_queue;
#[cfg(all(test, not(netty_loom)))]
mod simulator;
mod threads;
mod timers;

pub(crate) use closures::ClosureTurns;
pub(crate) use preemption::Preemption;
pub(crate) use profile::{Ending, Profile, SiteId};
pub(crate) use run_queue::{Departed, Mode, Phase, Pick, Queued, RunQueue, Timing};
pub(crate) use threads::{
    Activity, CpuReading, OwnUsage, Quota, ThreadLimits, ThreadUsage, alert_for, judge_activity,
    look_period, shortest_look,
};
pub(crate) use timers::{TimerPace, slack_for};

/// A length of time, or a time on a clock that never goes back.
pub(crate) type Nanos = u64;
