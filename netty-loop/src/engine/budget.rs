//! The arithmetic of `ioRatio`: I/O time earns task time, and what is not spent is carried over.

use std::time::Duration;

use crate::config::IoRatio;

/// The shortest phase worth a poll of the selector.
pub(super) const FLOOR: i64 = 20_000;
/// The longest task phase, unless I/O earns more than this turn after turn.
pub(super) const CAP: i64 = 500_000;
/// The most time that either side can be owed, unless tasks overrun by more slice after slice.
pub(super) const MAX_CARRY: i64 = 2_000_000;
/// The longest I/O phase. What it leaves stays queued, and timers get their turn.
pub(super) const MAX_IO: i64 = 200_000;

/// The longest that due timers hold up the selector.
pub(super) const DUE_TIME: Duration = Duration::from_micros(50);

/// The account between the two phases, in nanoseconds.
#[derive(Debug, Default)]
pub(super) struct Budget {
    /// Task time earned and not yet spent; negative after tasks overran.
    credit: i64,
    last_earned: i64,
    last_spent: i64,
}

impl Budget {
    /// How long the I/O phase may run: about as long as the next task phase can repay.
    #[inline]
    pub(super) fn io_time(&self, ratio: IoRatio) -> Duration {
        let ratio = i64::from(ratio.get());
        match ((CAP - self.credit) * ratio).checked_div(100 - ratio) {
            Some(repayable) => duration(repayable.clamp(FLOOR, MAX_IO)),
            None => self.against_untimed_tasks(MAX_IO),
        }
    }

    /// How long due timers may run.
    #[inline]
    pub(super) fn due_time(&self, ratio: IoRatio) -> Duration {
        if ratio.get() == 100 {
            self.against_untimed_tasks(nanos(DUE_TIME))
        } else {
            DUE_TIME
        }
    }

    /// At ratio 100 tasks take what time they like, so a fixed limit would starve the other lanes.
    fn against_untimed_tasks(&self, limit: i64) -> Duration {
        duration(limit.max(self.last_spent.saturating_mul(100)))
    }

    /// How long tasks may run after `io_time` of I/O, or `None` while they repay an overrun.
    #[inline]
    pub(super) fn task_time(&mut self, io_time: Duration, ratio: IoRatio) -> Option<Duration> {
        let ratio = i64::from(ratio.get());
        let earned = nanos(io_time) * (100 - ratio) / ratio;
        let cap = CAP.max(earned.min(self.last_earned));
        self.last_earned = earned;
        if io_time.is_zero() {
            // The time that tasks took was not wanted for I/O.
            self.credit = self.credit.max(0);
        }
        self.credit = (self.credit + earned).min(cap + MAX_CARRY);
        (self.credit >= 0).then(|| duration(self.credit.clamp(FLOOR, cap)))
    }

    /// Records how long the task phase really ran.
    #[inline]
    pub(super) fn spend(&mut self, task_time: Duration) {
        let spent = nanos(task_time);
        if spent > 0 {
            let max_debt = MAX_CARRY.max(spent.min(self.last_spent));
            self.last_spent = spent;
            self.credit = (self.credit - spent).clamp(-max_debt, MAX_CARRY);
        }
    }

    /// Drops the credit, because no task is waiting to use it.
    #[inline]
    pub(super) fn lapse(&mut self) {
        self.credit = self.credit.min(0);
    }
}

/// Saturates low enough that multiplying by a ratio cannot overflow.
#[inline]
fn nanos(time: Duration) -> i64 {
    time.as_nanos().min(1 << 55) as i64
}

#[inline]
fn duration(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.unsigned_abs())
}
