//! When a loop wants help, and what it gives to a loop that comes for work.

use super::{End, Queued, RunQueue};
use crate::policy::Nanos;
use crate::policy::numbers::{CROWD, FEW_TASKS, MOST_TAKEN, MOVING_A_TASK, WORTH_A_WAKE};

impl<T: Queued> RunQueue<T> {
    /// How long the loop will probably need for what it has, the polls in progress included.
    #[inline]
    pub(crate) fn load(&self) -> Nanos {
        self.in_progress() + self.queued_work()
    }

    #[inline]
    fn in_progress(&self) -> Nanos {
        let cost = |kind: usize| self.kinds.all[kind].expected_cost();
        self.running.map_or(0, |poll| cost(poll.kind))
            + self.long_poll.map_or(0, |poll| cost(poll.kind))
    }

    #[inline]
    fn queued_work(&self) -> Nanos {
        self.active_kinds().map(|kind| kind.queued_work()).sum()
    }

    /// Whether the last task in the queue would start sooner if an idle loop were woken for it.
    #[inline]
    pub(crate) fn wants_help(&self) -> bool {
        let Some(others) = (self.len as Nanos).checked_sub(1) else {
            return false;
        };
        let running = self.running.map(|poll| &self.kinds.all[poll.kind]);
        let worth = WORTH_A_WAKE + others.min(CROWD) * MOVING_A_TASK;
        let spare = worth.saturating_sub(running.map_or(0, |kind| kind.expected_cost()));
        // The others cost `others / len` of what is queued.
        self.queued_work().saturating_mul(others) >= spare * (others + 1) || self.is_held_up()
    }

    /// Whether tasks that are too short to be worth moving have kept the loop busy for as long as
    /// moving them would take. They will probably go on as long again. Call it as each turn ends.
    #[inline]
    pub(crate) fn stays_crowded(&mut self) -> bool {
        let cost = WORTH_A_WAKE + (self.len as Nanos).min(CROWD) * MOVING_A_TASK;
        self.len > FEW_TASKS && self.now - *self.crowded_since.get_or_insert(self.now) >= cost
    }

    /// Whether a loop with nothing runnable could start another loop's task, of whatever kind.
    #[inline]
    pub(crate) fn can_help(&self) -> bool {
        self.long_poll.is_none() && self.pause.is_none()
    }

    /// Gives up tasks, in their order, for as long as each would end sooner on a loop with `other_load`.
    ///
    /// An idle loop gets the oldest. A busy one would put those behind its own, so it gets the newest.
    pub(crate) fn give_up_work(&mut self, mut other_load: Nanos) -> Vec<T> {
        let (mut load, mut taken) = (self.load(), Vec::new());
        let end = if other_load == 0 {
            End::Oldest
        } else {
            End::Newest
        };
        while let Some(position) = self.at_end(end).filter(|_| taken.len() < MOST_TAKEN) {
            let cost = self.kind_at(position).expected_cost();
            if other_load + cost >= load {
                break;
            }
            (load, other_load) = (load - cost, other_load + cost);
            taken.push(self.remove(position, end));
        }
        self.crowded_since = None;
        if let End::Newest = end {
            taken.reverse();
        }
        taken
    }

    /// Where in `active` the kind of the task at that end of the order is.
    fn at_end(&self, end: End) -> Option<usize> {
        let last_place =
            |&position: &usize| self.kind_at(position).queue.back().map(|last| last.place());
        match end {
            End::Oldest => Some(self.oldest()?.0),
            End::Newest => (0..self.active.len()).max_by_key(last_place),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{Ending, Mode, Phase, Profile, SiteId};

    impl Queued for Profile {
        fn profile(&self) -> Profile {
            *self
        }
    }

    /// When so many tasks of 100 ns, which wake each other, are first worth another loop's while.
    fn first_shared(tasks: usize) -> Option<Nanos> {
        let (mut queue, mut task) = (RunQueue::new(), Profile::new(SiteId(1), false, false));
        task.ending = Ending::Waiting;
        (0..tasks).for_each(|_| _ = queue.push(task));
        (0..1000).find_map(|_| {
            queue.begin_turn(Mode::Fair, 50);
            for phase in [Phase::Io, Phase::Tasks] {
                queue.begin_phase(phase);
                while let Some(pick) = queue.next(phase) {
                    queue.end_poll(Some(pick.task));
                    queue.advance(queue.now() + 100);
                }
            }
            assert!(!queue.wants_help());
            queue.stays_crowded().then_some(queue.now())
        })
    }

    #[test]
    fn tiny_tasks_are_shared_once_they_have_cost_as_much_as_moving_them() {
        assert_eq!(first_shared(FEW_TASKS), None);
        let cost = WORTH_A_WAKE + 100 * MOVING_A_TASK;
        assert!((cost..2 * cost).contains(&first_shared(100).unwrap()));
    }
}
