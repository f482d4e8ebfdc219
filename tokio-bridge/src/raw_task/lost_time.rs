//! The time for which this thread has lately waited for a core, while that is worth counting.

use std::cell::Cell;
use std::ops::Range;

use crate::os;
use crate::policy::{CpuReading, Nanos, Preemption};
use crate::primitives::{self, per_thread};

per_thread! {
    static THREAD: Cell<Preemption> = const { Cell::new(Preemption::UNMARKED) };
}

#[inline]
fn update<R>(change: impl FnOnce(&mut Preemption) -> R) -> R {
    let mut thread = THREAD.get();
    let result = change(&mut thread);
    THREAD.set(thread);
    result
}

/// The kernel may switch threads on its way back from the first clock, so that is read first.
fn read() -> CpuReading {
    CpuReading {
        used: os::own_cpu_time(),
        at: primitives::nanos(),
    }
}

/// Counts from now. This also has the kernel choose a thread again: see [`os::own_cpu_time`].
pub(crate) fn start_counting() {
    update(|thread| thread.set_mark(Some(read())));
}

/// As [`start_counting`], for a thread that has just woken.
pub(crate) fn start_afresh() {
    update(|thread| thread.set_sleeps(os::own_sleeps()));
    start_counting();
}

#[inline]
pub(crate) fn stop_counting() {
    update(|thread| thread.set_mark(None));
}

/// What has been counted since the last call, within the `poll` so far.
pub(super) fn take(poll: Range<Nanos>) -> Nanos {
    update(|thread| thread.take_lost_time(poll, read, os::own_sleeps))
}
