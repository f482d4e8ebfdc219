//! Telling what a poll cost from the time for which other threads had its core.
//!
//! A poll that starts a file read is preempted by the thread that does it. By the wall clock it
//! would look costly, and its task would then wait behind those that are.

use std::ops::Range;

use super::Nanos;
use super::numbers::{PLAIN_SLICE, TASK_SLICE};
use super::threads::CpuReading;

/// A recent reading of the thread of a busy loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Preemption {
    mark: Option<CpuReading>,
    /// How often the thread had slept when it was last asked.
    sleeps: Option<u64>,
}

impl Preemption {
    pub(crate) const UNMARKED: Self = Self {
        mark: None,
        sleeps: None,
    };

    /// With `None`, polls are taken at face value until the next mark.
    #[inline]
    pub(crate) fn set_mark(&mut self, mark: Option<CpuReading>) {
        self.mark = mark;
    }

    /// For a thread that has just slept, so that this is not held against its next poll.
    pub(crate) fn set_sleeps(&mut self, sleeps: Option<u64>) {
        self.sleeps = sleeps;
    }

    /// For how long `poll` has so far waited for a core since the mark, which then moves up.
    /// If it has slept, none is counted, since a poll that blocks holds its loop.
    pub(crate) fn take_lost_time(
        &mut self,
        poll: Range<Nanos>,
        read: impl FnOnce() -> CpuReading,
        count_sleeps: impl FnOnce() -> Option<u64>,
    ) -> Nanos {
        let Some(from) = self.mark else {
            return 0;
        };
        let to = *self.mark.insert(read());
        // A thread that runs renews its mark within this long, so any more before the poll was a wait.
        let used_before = poll.start.saturating_sub(from.at).min(PLAIN_SLICE);
        let lost = to.used_since(from).map_or(0, |used| {
            // The reading may be much later than the end, since the kernel switches threads at it.
            let elapsed = poll.end.saturating_sub(from.at.max(poll.start));
            elapsed.saturating_sub(used.saturating_sub(used_before))
        });
        // So little changes no verdict, and is not worth a second system call.
        if lost < TASK_SLICE {
            return 0;
        }
        let sleeps = count_sleeps();
        match std::mem::replace(&mut self.sleeps, sleeps) == sleeps {
            true => lost,
            false => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::numbers::COSTLY;

    #[test]
    fn only_a_wait_for_a_core_is_lost_time_and_it_counts_once() {
        let reading = |at, used| CpuReading {
            at: at * COSTLY,
            used: Some(used * COSTLY),
        };
        let mut thread = Preemption::UNMARKED;
        assert_eq!(
            thread.take_lost_time(0..9 * COSTLY, || reading(9, 0), || Some(0)),
            0
        );
        thread.set_mark(Some(reading(10, 0)));
        let mut lost = |at, used, sleeps| {
            thread.take_lost_time(0..at * COSTLY, || reading(at, used), || sleeps)
        };
        assert_eq!(lost(12, 1, Some(7)), 0, "it may have slept");
        assert_eq!(lost(16, 2, Some(7)), 3 * COSTLY, "it was preempted");
        assert_eq!(lost(18, 4, Some(7)), 0, "it computed");
        assert_eq!(lost(22, 5, Some(8)), 0, "it blocked");
        let lost =
            thread.take_lost_time(200 * COSTLY..280 * COSTLY, || reading(400, 85), || Some(8));
        assert!(lost <= PLAIN_SLICE, "it waited before and after the poll");
    }
}
