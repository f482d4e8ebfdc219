//! Which long polls get a thread, and how closely the loops are watched for them.

use super::Nanos;
use super::numbers::{
    ALERT_FACTOR, BACKLOGGED_LOOK, CALM_LOOK, EXTRA_COMPUTING, LONG, LONGEST_ALERT,
    QUOTA_OVERDRAFT, QUOTA_RESERVE_DIVISOR, SHORTEST_LOOK, SPARE_THREADS, TAKE_OVER_AFTER,
    TURNS_PER_READING, WORTH_WATCHING,
};

/// What a thread in a long poll is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Computing,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadLimits {
    /// Threads beyond one for each loop.
    pub(crate) spare: usize,
    /// Those of them that may be computing.
    pub(crate) computing: usize,
}

impl ThreadLimits {
    pub(crate) fn default_for(loops: usize) -> Self {
        Self {
            spare: SPARE_THREADS,
            computing: 2 * loops + EXTRA_COMPUTING,
        }
    }

    /// Whether one more poll may leave its loop, while `computing` others that have left compute.
    pub(crate) fn admits(self, activity: Activity, computing: usize) -> bool {
        activity == Activity::Blocked || computing < self.computing
    }
}

/// How far a process has got ahead of its CPU quota.
///
/// Threads that compute side by side spend a quota early, and the kernel then stops them all, the
/// loops too. So they are allowed in bursts, but not while the process needs all that it has.
#[derive(Debug)]
pub(crate) struct Quota {
    cores: Nanos,
    ahead: Nanos,
    /// The time of the last reading, and the CPU time that the process had used.
    last: Option<(Nanos, Nanos)>,
}

impl Quota {
    pub(crate) fn new(cores: usize) -> Self {
        Self {
            cores: cores as Nanos,
            ahead: 0,
            last: None,
        }
    }

    /// Whether one more thread may compute, now that the process has `used` so much CPU time.
    pub(crate) fn has_room(&mut self, now: Nanos, used: Nanos) -> bool {
        let (then, used_then) = self.last.replace((now, used)).unwrap_or((now, used));
        let granted = now.saturating_sub(then) * self.cores;
        let allowed = granted - granted / QUOTA_RESERVE_DIVISOR;
        let overdraft = QUOTA_OVERDRAFT * self.cores;
        let ahead = (self.ahead + used.saturating_sub(used_then)).saturating_sub(allowed);
        self.ahead = ahead.min(2 * overdraft);
        self.ahead < overdraft
    }
}

/// How long the loops are watched closely after a poll of this `length`, if at all.
pub(crate) fn alert_for(length: Nanos) -> Option<Nanos> {
    (length >= WORTH_WATCHING).then(|| length.saturating_mul(ALERT_FACTOR).min(LONGEST_ALERT))
}

/// The time between looks while no poll is due. `has_backlog` says that long work waits for its turn.
pub(crate) fn look_period(is_alert: bool, has_backlog: bool) -> Nanos {
    match (is_alert, has_backlog) {
        (false, _) => CALM_LOOK,
        (true, false) => TAKE_OVER_AFTER,
        (true, true) => BACKLOGGED_LOOK,
    }
}

/// The least time between two looks at so many loops. Some loop's poll is always about to be due
/// when there are many, and each look visits them all.
pub(crate) fn shortest_look(loops: usize) -> Nanos {
    (SHORTEST_LOOK * loops as Nanos).min(TAKE_OVER_AFTER)
}

/// The CPU time that a thread had `used` `at` some moment, if the system says.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuReading {
    pub(crate) at: Nanos,
    pub(crate) used: Option<Nanos>,
}

impl CpuReading {
    pub(super) fn used_since(self, earlier: Self) -> Option<Nanos> {
        Some(self.used? - earlier.used?)
    }

    /// The most that it can have been `at` a moment between this reading and a `later` one.
    pub(crate) fn at_most(self, at: Nanos, later: Self) -> Self {
        let both = self.used.zip(later.used);
        let used = both.map(|(before, after)| after.min(before + (at - self.at)));
        Self { at, used }
    }
}

/// What a thread is doing that has been in one poll `from` one reading `to` another, or `None` if
/// it is only waiting for a core, which another thread would have to as well.
pub(crate) fn judge_activity(
    from: CpuReading,
    to: CpuReading,
    is_blocked: impl FnOnce() -> Option<bool>,
) -> Option<Activity> {
    let elapsed = to.at - from.at;
    match to.used_since(from) {
        None => Some(Activity::Computing),
        Some(used) if used >= elapsed / 2 => Some(Activity::Computing),
        // If the system will not say, a needless takeover is the lesser harm.
        Some(_) if is_blocked() != Some(false) => Some(Activity::Blocked),
        Some(used) => (used >= TAKE_OVER_AFTER / 2).then_some(Activity::Computing),
    }
}

/// What a thread has done since it started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreadUsage {
    pub(crate) cpu_time: Nanos,
    /// How often it gave up its core of its own accord.
    pub(crate) sleeps: u64,
}

/// A recent reading of a loop's own thread, to tell a long poll from a thread that was descheduled.
#[derive(Debug, Default)]
pub(crate) struct OwnUsage {
    reading: Option<ThreadUsage>,
    read_at: Nanos,
    turns: u32,
    waits: u64,
}

impl OwnUsage {
    /// Call once a turn.
    #[inline]
    pub(crate) fn wants_reading(&mut self, now: Nanos) -> bool {
        self.turns = self.turns.saturating_add(1);
        self.read_at == 0 || self.turns >= TURNS_PER_READING && now >= self.read_at + LONG / 2
    }

    pub(crate) fn take_reading(&mut self, reading: Option<ThreadUsage>, now: Nanos) {
        *self = Self {
            reading,
            read_at: now.max(1),
            turns: 0,
            waits: 0,
        };
    }

    #[inline]
    pub(crate) fn note_wait(&mut self) {
        self.waits += 1;
    }

    /// For how long a poll of this `length`, which `ended` just before `reading`, computed or blocked,
    /// if that makes it long. For the rest of the time its thread was only waiting for a core.
    pub(crate) fn own_part(
        &self,
        length: Nanos,
        ended: Nanos,
        reading: Option<ThreadUsage>,
    ) -> Option<Nanos> {
        let Some((before, after)) = self.reading.zip(reading) else {
            return Some(length);
        };
        if after.sleeps - before.sleeps > self.waits {
            return Some(length);
        }
        let used = after.cpu_time - before.cpu_time;
        // The turns since the last reading took some. If the loop waited too, nobody knows how much.
        let (used, proof) = match self.waits {
            0 => {
                let turns = ended.saturating_sub(self.read_at + length);
                (used.saturating_sub(turns), LONG)
            }
            _ => (used, length.min(2 * LONG)),
        };
        (used >= proof).then_some(used.min(length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict at the first look at a poll that began at 1 ms, by a thread that is not blocked.
    fn first_verdict(used_since_the_last_look: Nanos) -> Option<Activity> {
        let reading = |at, used| CpuReading {
            at,
            used: Some(used),
        };
        let last_look = reading(LONG - SHORTEST_LOOK, 0);
        let now = reading(LONG + TAKE_OVER_AFTER, used_since_the_last_look);
        judge_activity(last_look.at_most(LONG, now), now, || Some(false))
    }

    #[test]
    fn a_poll_is_blamed_only_for_time_that_cannot_have_been_used_before_it() {
        let enough = SHORTEST_LOOK + TAKE_OVER_AFTER / 2;
        assert_eq!(first_verdict(enough), Some(Activity::Computing));
        assert_eq!(first_verdict(enough - 1), None);
        assert_eq!(first_verdict(0), None);
    }

    #[test]
    fn only_a_poll_that_a_takeover_would_have_halved_puts_the_watcher_on_alert() {
        let latest_takeover = TAKE_OVER_AFTER + look_period(true, false);
        assert_eq!(alert_for(2 * latest_takeover - 1), None);
        assert_eq!(alert_for(2 * latest_takeover), Some(2000 * LONG));
        assert_eq!(alert_for(Nanos::MAX), Some(LONGEST_ALERT));
    }

    /// A poll lasts ten times `LONG`, and begins three times `LONG` after the last reading.
    fn own_part(waits: u64, cpu_time: Nanos, sleeps: u64) -> Option<Nanos> {
        let reading = |cpu_time, sleeps| Some(ThreadUsage { cpu_time, sleeps });
        let mut usage = OwnUsage::default();
        usage.take_reading(reading(0, 0), LONG);
        (0..waits).for_each(|_| usage.note_wait());
        usage.own_part(10 * LONG, 14 * LONG, reading(cpu_time, sleeps))
    }

    #[test]
    fn waiting_for_a_core_does_not_make_a_poll_long() {
        assert_eq!(own_part(0, 3 * LONG + LONG / 4, 0), None, "on a busy loop");
        assert_eq!(own_part(2, LONG, 2), None, "on one that had waited");
        assert_eq!(own_part(0, 8 * LONG, 0), Some(5 * LONG), "half computed");
        assert_eq!(own_part(2, 11 * LONG, 2), Some(10 * LONG), "all computed");
        assert_eq!(own_part(2, LONG, 3), Some(10 * LONG), "it blocked");
    }
}
