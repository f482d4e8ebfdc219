//! Checks each wait on one loop against the guarantee, from a record that the policy has no part in.

use std::collections::HashMap;

use crate::policy::family::FamilyId;
use crate::policy::kind::Class;
use crate::policy::numbers::{POLLS_PER_TICK, SAVINGS};
use crate::policy::rules::Rules;
use crate::policy::{Ending, Nanos, Profile};

/// One task's stay in the queue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stay {
    pub(super) arrival: u64,
    /// It is behind every arrival before this.
    behind: u64,
    since: Nanos,
    first_poll: usize,
    /// What was left, as it arrived, of the polls beside the loop.
    in_progress: Nanos,
}

#[derive(Default)]
pub(super) struct Audit {
    arrivals: u64,
    /// For each poll, the arrival of its task, and how long it could hold others up.
    polls: Vec<(u64, Nanos)>,
    /// The longest that the loop has gone without reading the clock.
    pub(super) longest_slice: Nanos,
    /// Until then, a poll that has left the loop may have the order's turn.
    away_until: Nanos,
    /// Time spent on the selector and on changing threads, which is nobody's work.
    pub(super) overhead: Nanos,
    last_started: HashMap<(u16, usize, Option<FamilyId>), u64>,
    /// The greatest wait, as a share of its bound.
    pub(super) worst: f64,
    pub(super) out_of_order: usize,
}

impl Audit {
    /// `last` is the stay that led to the poll which has just ended, if the task is queued at once.
    pub(super) fn arrive(&mut self, task: Profile, last: Option<Stay>, now: Nanos) -> Stay {
        self.arrivals += 1;
        let resumed = last.filter(|_| task.ending == Ending::Interrupted);
        let lets_pass = if task.ending == Ending::Yielded {
            POLLS_PER_TICK
        } else {
            0
        };
        Stay {
            arrival: resumed.map_or(self.arrivals, |last| last.arrival),
            behind: self.arrivals + lets_pass as u64,
            since: now - self.overhead,
            first_poll: self.polls.len().saturating_sub(1),
            in_progress: self.away_until.saturating_sub(now),
        }
    }

    /// A poll that `ends` then leaves the loop, and may be waited for.
    pub(super) fn note_away(&mut self, ends: Nanos) {
        self.away_until = self.away_until.max(ends);
    }

    pub(super) fn note_poll(&mut self, stay: Stay, holds_up: Nanos) {
        self.polls.push((stay.arrival, holds_up));
    }

    /// The task starts, or goes to another loop.
    pub(super) fn leave(&mut self, stay: Stay, now: Nanos, io_ratio: u8) {
        let polls = self.polls[stay.first_poll..].iter();
        let before_it = polls.filter(|poll| poll.0 < stay.behind).map(|poll| poll.1);
        let work = before_it.sum::<Nanos>() + self.longest_slice + stay.in_progress;
        let bound = work * 100 / Nanos::from(100 - io_ratio) + SAVINGS;
        let waited = now.saturating_sub(self.overhead + stay.since);
        self.worst = self.worst.max(waited as f64 / bound as f64);
    }

    /// For a task that neither spawns nor wakes others, and so is never held.
    pub(super) fn check_order(&mut self, task: Profile, stay: Stay) {
        // Siblings start in order, whatever their family is taken for.
        let family = task.family().filter(|_| task.ending == Ending::Unpolled);
        let class = Class::of(task, false, false, Rules::default());
        let last = self
            .last_started
            .insert((task.site.0, class as usize, family), stay.arrival);
        self.out_of_order +=
            usize::from(last > Some(stay.arrival) && task.ending != Ending::Interrupted);
    }
}
