//! Polling a task once, and cancelling it.

use std::sync::Arc;

use super::budget;
use super::current::{RunningPoll, Terms, Timed};
use super::header::{AfterPoll, Role, Runnable};
use crate::accounts;
use crate::policy::{Mode, Nanos, RunQueue, Timing};
use crate::primitives;

/// What came of a poll.
#[must_use]
pub(crate) struct PollOutcome {
    pub(crate) after: AfterPoll,
    pub(crate) timed: Option<Timed>,
    pub(crate) blocked_in_place: bool,
}

impl PollOutcome {
    #[inline]
    pub(crate) fn end_time(&self) -> Nanos {
        self.timed
            .map_or_else(primitives::nanos, |timed| timed.ended)
    }
}

/// The terms of the poll that `queue` has just picked, once it has the reading that `timing` asks for.
#[inline]
pub(crate) fn terms_for(queue: &RunQueue<Runnable>, timing: Timing) -> Terms {
    Terms {
        started: queue.now(),
        is_timed: timing == Timing::Alone,
        may_interrupt: queue.mode() == Mode::Fair,
    }
}

/// Polls a task once, and then gives back the `budget` that it has spent.
#[inline(always)]
pub(crate) fn run(task: Runnable, terms: Terms, budget: &mut budget::Saved) -> PollOutcome {
    let header = task.metadata();
    let counted_on = header.counted_on;
    let poll = RunningPoll::new(header.serial, header.role, header.profile.get(), terms);
    poll.enter(|| match accounts::are_kept() {
        true => run_on_account(task, &poll),
        false => _ = task.run(),
    });
    budget.restore();
    PollOutcome {
        timed: poll.end(),
        blocked_in_place: poll.blocked_in_place.get(),
        after: AfterPoll {
            again: poll.again.into_inner(),
            count_out: (poll.owner_left.into_inner()).map(|owner| (owner, counted_on)),
        },
    }
}

#[cold]
fn run_on_account(task: Runnable, running: &RunningPoll) {
    let header = task.metadata();
    let poll = accounts::MeteredPoll {
        site: header.profile.get().site,
        task: header.serial.get(),
        woken_at: header.woken_at.get(),
        on_blocking_pool: header.role == Role::Blocking,
    };
    poll.measure(|| {
        task.run();
        running.blocked_in_place.get()
    });
}

/// Polls a task once, for a caller that has no queue at hand.
pub(crate) fn run_alone(task: Runnable) {
    run(task, Terms::default(), &mut budget::save())
        .after
        .settle();
}

impl AfterPoll {
    /// Does it from any thread.
    pub(crate) fn settle(self) {
        self.again.into_iter().for_each(return_to_owner);
        if let Some((owner, index)) = self.count_out {
            owner.live_tasks(index.into()).count(-1);
        }
    }
}

/// Drops a task's future and resolves its join handle.
pub(crate) fn cancel(task: Runnable) {
    task.metadata().abort();
    run_alone(task);
}

/// Queues a woken task with its owner, from any thread.
pub(crate) fn return_to_owner(task: Runnable) {
    // Once queued, the task may finish and drop its own reference while `enqueue` is still running.
    match task.metadata().with_owner(Arc::clone) {
        Some(owner) => owner.enqueue(task),
        None => cancel(task),
    }
}
