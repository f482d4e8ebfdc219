//! A poll that goes on beside its loop: how it leaves, and how it ends.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::stall::{self, Stall};
use crate::accounts;
use crate::loops::{AwayPoll, CurrentLoop, Group, Lease, LoopState, Worker};
use crate::policy::numbers::{LONG, LONG_POLL_SLICE};
use crate::policy::{Activity, Departed, Nanos};
use crate::raw_task::PollOutcome;

/// Takes loop `index` from its driver for `successor`, if the driver is in a poll.
pub(super) fn take_over(
    group: &Group,
    index: usize,
    state: &mut LoopState,
    successor: &Arc<Worker>,
    activity: Activity,
    now: Nanos,
) -> Option<Lease> {
    let stuck = state.driver.clone()?;
    let departed = state.queue.take_over(now, activity)?;
    if let Some(thread) = stuck.os.get() {
        accounts::note_takeover(thread.id(), departed.site, index, now);
    }
    record(group, state, stuck, departed, activity, now);
    Some(group.loops[index].pass_lease(state, Some(successor.clone())))
}

/// Notes that `worker` has the poll that has just left the queue.
pub(super) fn record(
    group: &Group,
    state: &mut LoopState,
    worker: Arc<Worker>,
    departed: Departed,
    activity: Activity,
    now: Nanos,
) {
    if activity == Activity::Computing {
        group.pool.count_computing(1);
    }
    // Under the lock, the thread cannot yet have gone on to a job that wants another slice.
    worker.request_slice(LONG_POLL_SLICE, &group.settings);
    state.away.push(AwayPoll {
        worker,
        departed,
        activity,
        checked_at: now,
        cpu_time: None,
        has_stalled: state.stalled_poll == Some(state.polls),
    });
}

pub(super) fn set_activity(group: &Group, poll: &mut AwayPoll, activity: Activity) {
    match (std::mem::replace(&mut poll.activity, activity), activity) {
        (Activity::Blocked, Activity::Computing) => group.pool.count_computing(1),
        (Activity::Computing, Activity::Blocked) => group.pool.count_computing(-1),
        _ => {}
    }
}

/// Where among the loop's away polls that of `worker` is.
pub(super) fn position(state: &LoopState, worker: &Arc<Worker>) -> Option<usize> {
    let mut polls = state.away.iter();
    polls.position(|poll| Arc::ptr_eq(&poll.worker, worker))
}

/// Ends a poll whose thread does not hold the lease. Returns the length and the end of a long one
/// that was taken to compute, which may only have been waiting for a core.
#[cold]
pub(super) fn end(current: &CurrentLoop, polled: PollOutcome) -> Option<(Nanos, Nanos)> {
    let (group, event_loop, now) = (&*current.group, current.event_loop(), polled.end_time());
    let mut state = event_loop.state();
    let own = current.worker.as_ref();
    let Some(position) = own.and_then(|worker| position(&state, worker)) else {
        // It lost the lease to shutdown.
        drop(state);
        polled.after.settle();
        return None;
    };
    let mut poll = state.away.swap_remove(position);
    let was_blocked = poll.activity == Activity::Blocked;
    set_activity(group, &mut poll, Activity::Blocked);
    let cost = match polled.blocked_in_place {
        true => 0,
        false => now.saturating_sub(poll.departed.started),
    };
    let own_cost = polled.timed.map_or(cost, |timed| timed.cost.min(cost));
    let mut rest = polled.after;
    let again = rest.again.take();
    let uncounted_from = poll.departed.started.max(state.away_time_until);
    state.away_time += now.saturating_sub(uncounted_from).min(cost);
    state.away_time_until = now;
    let could_help = state.queue.can_help();
    state.queue.end_departed(poll.departed, own_cost, again);
    let has_news = state.queue.len() > 0 || !could_help && group.loops.len() > 1;
    let stall = (cost >= stall::threshold(group) && !poll.has_stalled)
        .then(|| Stall::count(&mut state, vec![poll.departed.site], cost));
    current.ask_for_help_if_wanted(state);
    rest.settle();
    current.owes_wake.store(has_news, Relaxed);
    if own_cost >= LONG && was_blocked {
        group.watch.note_long_poll(own_cost, now);
    }
    if let Some(stall) = stall.flatten() {
        // A subscriber may take any time.
        event_loop.control.wake();
        stall.warn();
    }
    (own_cost >= LONG && !was_blocked).then_some((cost, now))
}
