//! Which closures on the blocking pool take turns.
//!
//! The kernel shares a core evenly among threads, so beside eight that compute a loop gets a ninth.
//! Closures that only compute, and cost the same, finish no later for running one to a core.

use super::Nanos;
use super::numbers::{
    ALIKE_WITHIN, DOUBT_PER_SHORT_CLOSURE, HARMLESS_DOUBT, LONG, LONG_STREAK, MOST_DOUBT,
};
use super::threads::ThreadUsage;

/// The long closures from one site.
#[derive(Debug)]
pub(crate) struct ClosureTurns {
    /// The CPU time of recent ones. Zero before the first.
    usual_cost: Nanos,
    /// Each that is unlike the rest adds to it, and each that is alike takes one off.
    doubt: u16,
    /// When each turn in progress is over, so that a closure which never ends holds up nobody.
    turn_ends: Vec<Nanos>,
}

impl Default for ClosureTurns {
    fn default() -> Self {
        Self {
            usual_cost: 0,
            doubt: HARMLESS_DOUBT + u16::from(LONG_STREAK),
            turn_ends: Vec::new(),
        }
    }
}

impl ClosureTurns {
    pub(crate) fn are_taken(&self) -> bool {
        self.doubt <= HARMLESS_DOUBT
    }

    /// Learns from what a closure's thread had done `before` it and `after`.
    pub(crate) fn learn(&mut self, before: ThreadUsage, after: ThreadUsage) {
        let cost = after.cpu_time - before.cpu_time;
        let usual = match self.usual_cost {
            0 => cost,
            usual => usual,
        };
        self.doubt = if cost < LONG || cost * ALIKE_WITHIN < usual {
            self.doubt + DOUBT_PER_SHORT_CLOSURE
        } else if cost > usual * ALIKE_WITHIN || after.sleeps != before.sleeps {
            self.doubt + HARMLESS_DOUBT
        } else {
            self.doubt.saturating_sub(1)
        }
        .min(MOST_DOUBT);
        self.usual_cost = (usual * 3 + cost.min(usual * ALIKE_WITHIN)) / 4;
    }

    /// Begins a turn and returns its end, or else says when to ask again.
    pub(crate) fn begin(&mut self, now: Nanos, cores: usize) -> Result<Nanos, Nanos> {
        self.turn_ends.retain(|&end| end > now);
        let is_full = self.are_taken() && self.turn_ends.len() >= cores;
        if let Some(&first_end) = self.turn_ends.iter().min().filter(|_| is_full) {
            return Err(first_end);
        }
        let end = now + self.usual_cost * ALIKE_WITHIN;
        self.turn_ends.push(end);
        Ok(end)
    }

    /// The closure whose turn was to last until `end` has finished.
    pub(crate) fn finish(&mut self, end: Nanos) {
        if let Some(position) = self.turn_ends.iter().position(|&other| other == end) {
            self.turn_ends.swap_remove(position);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COST: Nanos = 8 * LONG;

    fn learn(turns: &mut ClosureTurns, cpu_time: Nanos, sleeps: u64) {
        let usage = |cpu_time, sleeps| ThreadUsage { cpu_time, sleeps };
        turns.learn(usage(0, 0), usage(cpu_time, sleeps));
    }

    fn after_a_streak() -> ClosureTurns {
        let mut turns = ClosureTurns::default();
        for _ in 0..LONG_STREAK {
            assert!(!turns.are_taken());
            learn(&mut turns, COST, 0);
        }
        turns
    }

    #[test]
    fn one_runs_on_each_core_until_it_finishes_or_overruns() {
        let mut turns = after_a_streak();
        assert_eq!(turns.begin(0, 2), Ok(2 * COST));
        assert_eq!(turns.begin(1, 2), Ok(2 * COST + 1));
        assert_eq!(turns.begin(2, 2), Err(2 * COST));
        turns.finish(2 * COST);
        assert_eq!(turns.begin(COST, 2), Ok(3 * COST));
        assert_eq!(turns.begin(COST, 2), Err(2 * COST + 1));
        assert!(turns.begin(2 * COST + 1, 2).is_ok());
    }

    #[test]
    fn all_start_after_one_that_is_short_or_two_that_overrun_or_sleep() {
        for (cost, sleeps, tolerated) in [(COST / 3, 0, 0), (COST * 100, 0, 1), (COST, 1, 1)] {
            let mut turns = after_a_streak();
            (0..HARMLESS_DOUBT).for_each(|_| learn(&mut turns, COST, 0));
            assert!(turns.begin(0, 1).is_ok());
            for _ in 0..=tolerated {
                assert!(turns.begin(0, 1).is_err(), "{cost} ns, {sleeps} sleeps");
                learn(&mut turns, cost, sleeps);
            }
            assert!(turns.begin(0, 1).is_ok(), "{cost} ns, {sleeps} sleeps");
        }
    }

    #[test]
    fn where_one_in_a_hundred_is_short_only_the_first_waits() {
        let mut turns = after_a_streak();
        for round in 0..50 {
            assert_eq!(turns.are_taken(), round == 0);
            learn(&mut turns, LONG / 10, 0);
            (0..99).for_each(|_| learn(&mut turns, COST, 0));
        }
        (0..MOST_DOUBT).for_each(|_| learn(&mut turns, COST, 0));
        assert!(turns.are_taken(), "the short ones have stopped");
    }
}
