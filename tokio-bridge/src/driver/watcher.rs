//! Takeover: a thread that gives a stalled loop a new driver, on another worker.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::task;
use crate::scheduler::{EventLoop, Group, Progress};

/// A driver that is on the same absence at two looks in a row has stalled.
const TICK: Duration = Duration::from_millis(1);
/// Looks at an idle runtime before the watcher sleeps. Waking it costs a loop a system call.
const IDLE_TICKS: u32 = 3;

/// Starts the watcher, unless there is no second worker to move a loop to. It ends with the runtime.
pub(crate) fn watch(group: &Arc<Group>) -> io::Result<Option<JoinHandle<()>>> {
    if group.loops.len() == 1 {
        return Ok(None);
    }
    let group = group.clone();
    let thread = thread::Builder::new().name("loop-watcher".into());
    thread.spawn(move || run(&group)).map(Some)
}

fn run(group: &Arc<Group>) {
    group.watcher.get_or_init(thread::current);
    // Either `close` finds the thread to unpark, or the check below finds the group closing.
    std::sync::atomic::fence(SeqCst);
    let progress = |event_loop: &EventLoop| event_loop.lanes.progress();
    let mut seen: Vec<Progress> = group.loops.iter().map(progress).collect();
    let mut idle_ticks = 0;
    while !group.is_closing() {
        thread::park_timeout(TICK);
        idle_ticks += 1;
        for (index, event_loop) in group.loops.iter().enumerate() {
            let earlier = std::mem::replace(&mut seen[index], progress(event_loop));
            let is_parked = event_loop.is_parked();
            if !is_parked || earlier != seen[index] {
                idle_ticks = 0;
            }
            // A driver that was woken or gave way can be stuck too, behind a task that blocks.
            if !is_parked {
                take_over(group, index, earlier);
            }
        }
        if idle_ticks >= IDLE_TICKS {
            idle_ticks = 0;
            sleep_while_idle(group);
        }
    }
}

/// Gives a loop a new driver, if the present one is still on the absence `seen`.
pub(super) fn take_over(group: &Arc<Group>, index: usize, seen: Progress) {
    let event_loop = &group.loops[index];
    if let Some(epoch) = event_loop.lanes.seize(seen) {
        tracing::debug!(event_loop = index, "took over a stalled loop");
        // If the old driver is in a wait, this is its last chance to hear of anything.
        event_loop.control.wake();
        task::spawn(group, index, epoch);
    }
}

/// A loop leaves its parked state and then reads the flag; this sets the flag and then reads theirs.
fn sleep_while_idle(group: &Group) {
    group.watcher_asleep.store(true, SeqCst);
    if group.loops.iter().all(EventLoop::is_parked) {
        while group.watcher_asleep.load(SeqCst) && !group.is_closing() {
            thread::park();
        }
    }
    group.watcher_asleep.store(false, SeqCst);
}
