//! The time for which this thread, if it drives a busy loop, has lately waited for a core.

use std::cell::Cell;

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

#[inline]
pub(crate) fn stop_counting() {
    update(|thread| thread.set_mark(None));
}

/// What has been counted since the last call.
pub(super) fn take() -> Nanos {
    update(|thread| thread.take_lost_time(read, || Some(os::own_usage()?.sleeps)))
}
