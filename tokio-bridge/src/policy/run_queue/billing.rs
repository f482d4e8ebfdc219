//! Charging kinds and the account for polls, from as few readings of the clock as will do.

use super::{Queued, RunQueue, Running};
use crate::policy::family::FamilyId;
use crate::policy::kind::{Class, Entry};
use crate::policy::numbers::{ALIKE_WITHIN, HALF_LIFE, LONG, LONG_POLL_TURN, STRIDE};
use crate::policy::profile::SiteId;
use crate::policy::{Activity, Nanos};

/// Polls of one kind, one after another.
#[derive(Clone, Copy, Debug, Default)]
struct Item {
    kind: u16,
    overtook: bool,
    polls: u8,
}

/// The polls that have ended since the clock was last read.
#[derive(Debug, Default)]
pub(super) struct Unbilled {
    items: [Item; STRIDE],
    len: usize,
    polls: usize,
    /// That of the last poll, which is the only one unless all were tiny.
    family: Option<FamilyId>,
    /// That of the last poll, if it was timed by itself.
    cost: Option<Nanos>,
}

impl Unbilled {
    #[inline]
    pub(super) fn polls(&self) -> usize {
        self.polls
    }

    #[inline(always)]
    fn add(&mut self, poll: Running) {
        let (kind, overtook) = (poll.kind as u16, poll.overtook);
        (self.polls, self.family) = (self.polls + 1, poll.family);
        match self.items[..self.len].last_mut() {
            Some(last) if (last.kind, last.overtook) == (kind, overtook) => last.polls += 1,
            _ => {
                self.items[self.len] = Item {
                    kind,
                    overtook,
                    polls: 1,
                };
                self.len += 1;
            }
        }
    }
}

/// A poll that goes on beside the loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Departed {
    pub(super) poll: Running,
    pub(crate) site: SiteId,
    pub(crate) started: Nanos,
    /// Its kind has been told so already.
    is_taken_for_long: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TurnAway {
    place: u64,
    pub(super) kind: usize,
    pub(super) turn_ends: Nanos,
}

impl<T: Queued> RunQueue<T> {
    /// The last reading of the clock. A poll in progress began at most a stride of tiny polls later.
    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        self.now
    }

    /// The site of the task that is being polled on the loop.
    #[inline]
    pub(crate) fn running(&self) -> Option<SiteId> {
        self.running.map(|poll| self.kinds.all[poll.kind].site)
    }

    #[inline]
    pub(crate) fn is_polling(&self) -> bool {
        self.running.is_some()
    }

    #[inline]
    pub(crate) fn has_unbilled(&self) -> bool {
        self.unbilled.polls > 0
    }

    /// The sites of the polls that the next reading will be shared among.
    pub(crate) fn unbilled_sites(&self) -> impl Iterator<Item = SiteId> {
        let items = self.unbilled.items[..self.unbilled.len].iter();
        items.map(|item| self.kinds.all[usize::from(item.kind)].site)
    }

    /// Ends the poll in progress. `again` is its task, if that was woken meanwhile.
    #[inline(always)]
    pub(crate) fn end_poll(&mut self, again: Option<T>) {
        let poll = self.running.take().expect("a poll is in progress");
        self.unbilled.add(poll);
        self.count_lagging(poll.lags_behind, poll.kind, -1);
        if let Some(task) = again {
            self.insert(task, Some(poll.place), false);
        }
    }

    /// The poll that has just ended pays for all the time that it held the loop, since others waited.
    /// But its kind and its family are judged by its own `cost`, where that is known.
    #[inline]
    pub(crate) fn judge_by(&mut self, cost: Option<Nanos>) {
        self.unbilled.cost = cost;
    }

    /// Takes a reading of the clock, and shares the time since the last among the polls between.
    #[inline]
    pub(crate) fn advance(&mut self, now: Nanos) {
        let stretch = now.saturating_sub(self.now);
        self.now += stretch;
        let each = match std::mem::take(&mut self.unbilled.polls) {
            0 | 1 => stretch,
            STRIDE => stretch / STRIDE as Nanos,
            polls => stretch / polls as Nanos,
        };
        let own = self.unbilled.cost.take().unwrap_or(each);
        for index in 0..std::mem::take(&mut self.unbilled.len) {
            let item = self.unbilled.items[index];
            let kind = usize::from(item.kind);
            self.kinds.all[kind].learn(own, stretch);
            self.kinds.all[kind].note_length(own >= LONG);
            self.charge(kind, item.overtook, each * Nanos::from(item.polls));
        }
        self.phase.last_cost = each;
        if let Some(family) = self.unbilled.family.take() {
            self.families.learn(family, own);
        }
        if self.now >= self.next_halving {
            self.halve_usage();
        }
        self.long_poll.take_if(|poll| now >= poll.turn_ends);
        self.end_overdue_pause(now);
    }

    #[inline]
    fn charge(&mut self, kind: usize, overtook: bool, time: Nanos) {
        self.kinds.all[kind].usage += time;
        match overtook {
            true => self.account.spend(time),
            // It was free because the oldest task could not run, which earns nothing either.
            false if self.is_held_up() => {}
            false => self.account.earn(time),
        }
    }

    #[cold]
    fn halve_usage(&mut self) {
        let halvings = (self.now - self.next_halving) / HALF_LIFE + 1;
        self.next_halving += halvings * HALF_LIFE;
        for kind in &mut self.kinds.all {
            if kind.usage == 0 && kind.queue.is_empty() {
                // A burst of long ago gives its memory back.
                kind.queue.shrink_to(STRIDE);
            }
            kind.usage >>= halvings.min(63);
        }
    }

    /// The poll in progress has lost the loop at `now`. If it computes and passed nobody, it has
    /// the order's turn as if it had been expected, or else each like it would add a rival for the core.
    pub(crate) fn take_over(&mut self, now: Nanos, activity: Activity) -> Option<Departed> {
        let mut departed = self.depart(now)?;
        if activity == Activity::Blocked {
            return Some(departed);
        }
        // By its end, all of its kind that are queued would have started beside it.
        departed.is_taken_for_long = true;
        self.kinds.all[departed.poll.kind].note_length(true);
        self.add_rival(departed.poll);
        let is_later = |(_, first): (usize, &Entry<T>)| first.place() > departed.poll.place;
        if self.long_poll.is_none() && self.oldest().is_none_or(is_later) {
            self.give_turn(departed);
        }
        Some(departed)
    }

    /// The poll that was just picked starts on another thread, and has the order's turn there.
    pub(crate) fn send_away(&mut self, now: Nanos) -> Option<Departed> {
        self.depart(now)
            .inspect(|&departed| self.give_turn(departed))
    }

    /// The poll is charged for the time that it held the loop.
    fn depart(&mut self, now: Nanos) -> Option<Departed> {
        let (poll, started) = (self.running.take()?, self.now);
        self.advance(started);
        self.charge(poll.kind, poll.overtook, now.saturating_sub(started));
        self.advance(now);
        Some(Departed {
            poll,
            site: self.kinds.all[poll.kind].site,
            started,
            is_taken_for_long: false,
        })
    }

    fn give_turn(&mut self, departed: Departed) {
        let usual = self.kinds.all[departed.poll.kind].expected_cost();
        self.long_poll = Some(TurnAway {
            place: departed.poll.place,
            kind: departed.poll.kind,
            turn_ends: self.now + LONG_POLL_TURN.max(usual * ALIKE_WITHIN),
        });
    }

    /// The order no longer waits for this poll.
    pub(crate) fn stop_waiting_for(&mut self, departed: Departed) {
        self.remove_rival(departed);
        self.long_poll
            .take_if(|long_poll| long_poll.place == departed.poll.place);
    }

    /// A poll beside the loop has ended. `again` is its task, if that was woken meanwhile.
    pub(crate) fn end_departed(&mut self, departed: Departed, cost: Nanos, again: Option<T>) {
        let kind = departed.poll.kind;
        if self.remove_rival(departed) {
            let kind = &mut self.kinds.all[kind];
            (kind.rival_cost, kind.rival_ended) = (cost, self.now);
        }
        self.stop_waiting_for(departed);
        self.kinds.all[kind].learn(cost, cost);
        if cost < LONG || !departed.is_taken_for_long {
            self.kinds.all[kind].note_length(cost >= LONG);
        }
        let is_costly = |family| self.families.learn(family, cost);
        let has_costly_family = departed.poll.family.is_some_and(is_costly);
        if has_costly_family && cost >= LONG && self.kinds.all[kind].class == Class::NewIo {
            // The task's next sibling starts in this kind, which would otherwise learn it all again.
            let next = self.kinds.find(departed.site, Class::NewCostlyIo);
            self.kinds.all[next].learn(cost, cost);
            self.kinds.all[next].note_length(true);
        }
        self.count_lagging(departed.poll.lags_behind, kind, -1);
        if let Some(task) = again {
            self.stop_passing_yielded();
            self.insert(task, Some(departed.poll.place), false);
        }
    }
}
