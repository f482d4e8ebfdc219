//! Dropping every task of a runtime that has shut down.
//!
//! A wake never drops a future itself, since its caller may hold a lock that the destructor needs.
//! It queues the task as ever, and the drivers cancel what is queued as they end.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

use crate::cell;
use crate::primitives::yield_now;
use crate::scheduler::Group;

/// Cancels every task that is not being polled.
pub(super) fn sweep(group: &Group) {
    group.close();
    for event_loop in &group.loops {
        event_loop.roster.close();
    }
    cancel_queued(group);
}

/// Notes that a driver has ended or entered `block_in_place`. The last closes selectors and timers.
///
/// Closing them sooner would fail a poll that another worker is just finishing. Closing them later
/// would leave a task that waits for them inside `block_in_place` waiting for ever.
/// Returns whether this was the last.
pub(super) fn unseat(group: &Group) -> bool {
    if group.seated_drivers.fetch_sub(1, SeqCst) > 1 {
        return false;
    }
    group.shut_down.store(true, SeqCst);
    for event_loop in &group.loops {
        event_loop.poller.close();
        event_loop.timers.close();
    }
    true
}

/// The sweep for when no driver is seated. Each that is left is inside `block_in_place` with one
/// task, which may be waiting for any other. Those are on their way to a queue, in a wake or a spawn
/// on another thread.
pub(super) fn finish(group: &Group) {
    sweep(group);
    while group.alive() > group.drivers.load(SeqCst) {
        yield_now();
        cancel_queued(group);
    }
    for event_loop in &group.loops {
        event_loop.control.set_signal(None);
    }
}

fn cancel_queued(group: &Group) {
    loop {
        let mut queued = VecDeque::new();
        for event_loop in &group.loops {
            event_loop.lanes.inspect(|lanes| {
                queued.extend(lanes.iter_mut().flat_map(|lanes| lanes.take_all()))
            });
            event_loop.inbox().take_all(&mut queued);
        }
        if queued.is_empty() {
            return;
        }
        queued.into_iter().for_each(cell::cancel);
    }
}
