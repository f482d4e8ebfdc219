//! What a task's own polls have shown about it.

use super::Nanos;
use super::family::{FamilyId, Youth};
use super::numbers::{BUDGET, COSTLY, LAG_MEMORY, LONG};

/// Names a place where one type of future is spawned. Ids are small and dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SiteId(pub(crate) u16);

/// How a task's last poll ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// It has had none.
    Unpolled,
    /// It waits for something.
    Waiting,
    /// It had run for a while, and stopped for lighter work. Its turn is not over.
    Interrupted,
    /// It spawned behind a backlog of tasks that have not started.
    AheadOfSpawns,
    Yielded,
    OutOfBudget,
}

/// Whether recent polls were slow. One slow poll is not enough, since a pooled connection carries
/// any request. It weighs as much as `WEIGHT` quick ones, so quick polls in between hide nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Habit<const WEIGHT: u8>(u8);

pub(super) type CostlyHabit = Habit<3>;

impl<const WEIGHT: u8> Habit<WEIGHT> {
    #[inline]
    pub(super) fn record(&mut self, was_slow: bool) {
        self.0 = match was_slow {
            true => (self.0 + WEIGHT).min(3 * WEIGHT),
            false => self.0.saturating_sub(1),
        };
    }

    #[inline]
    pub(super) fn holds(self) -> bool {
        self.0 > WEIGHT
    }
}

/// Whose sockets a task works for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sockets {
    Nobody,
    Parent,
    Own,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Profile {
    pub(crate) site: SiteId,
    /// The sites of the tasks that it last woke. Its own stands for none.
    feeds: [SiteId; 2],
    pub(crate) ending: Ending,
    sockets: Sockets,
    pub(super) is_background: bool,
    /// Its last wake came from another task, so it is a consumer of that task's work.
    pub(super) is_fed: bool,
    /// The site of the last task that woke it.
    fed_by: SiteId,
    /// Operations in the interrupted polls of its present turn.
    budget_used: u8,
    /// For so many more polls it counts as lagging behind the tasks that feed it.
    lags_for: u8,
    youth: Youth,
    has_children: bool,
    /// It is the first child of a task that serves I/O.
    pub(super) is_eldest: bool,
    costly: CostlyHabit,
    /// Lighter, because a cheap request that is taken for a long one waits for the others.
    long: Habit<2>,
}

impl Profile {
    #[inline]
    pub(crate) fn new(site: SiteId, serves_io: bool, is_background: bool) -> Self {
        Self {
            site,
            feeds: [site; 2],
            ending: Ending::Unpolled,
            sockets: if serves_io {
                Sockets::Own
            } else {
                Sockets::Nobody
            },
            is_background,
            is_fed: false,
            fed_by: site,
            budget_used: 0,
            lags_for: 0,
            youth: Youth::default(),
            has_children: false,
            is_eldest: false,
            costly: Habit::default(),
            long: Habit::default(),
        }
    }

    /// For a new task whose `parent` serves I/O, and has this `id`.
    #[inline]
    pub(crate) fn set_parent(&mut self, parent: &mut Self, id: u64) {
        (self.sockets, self.youth) = (Sockets::Parent, Youth::new(id, self.site));
        self.is_eldest = !std::mem::replace(&mut parent.has_children, true);
    }

    #[inline]
    pub(crate) fn serves_io(self) -> bool {
        self.sockets != Sockets::Nobody
    }

    #[inline]
    pub(crate) fn note_socket_use(&mut self) {
        self.sockets = Sockets::Own;
    }

    /// A task that sleeps sets its own pace, so it is no longer part of the request that started it.
    #[inline]
    pub(crate) fn note_slept(&mut self) {
        if self.sockets == Sockets::Parent {
            self.sockets = Sockets::Nobody;
        }
    }

    #[inline]
    pub(super) fn family(self) -> Option<FamilyId> {
        self.youth.family()
    }

    #[inline]
    pub(crate) fn begin_poll(&mut self) {
        if self.ending != Ending::Interrupted {
            self.budget_used = 0;
        }
        self.ending = Ending::Waiting;
    }

    #[inline]
    pub(crate) fn end_poll(&mut self, cost: Nanos, has_budget: bool) {
        self.youth.count_poll();
        self.costly.record(cost >= COSTLY);
        self.long.record(cost >= LONG);
        if !has_budget {
            self.ending = Ending::OutOfBudget;
        }
        self.lags_for = match self.ending {
            Ending::OutOfBudget if self.is_fed => LAG_MEMORY,
            Ending::Interrupted => self.lags_for,
            _ => self.lags_for.saturating_sub(1),
        };
    }

    /// Stops the poll after `operations`. The turn ends where tokio's budget would have ended it.
    pub(crate) fn interrupt(&mut self, operations: usize) {
        let used = usize::from(self.budget_used) + operations.max(1);
        self.budget_used = used.min(BUDGET) as u8;
        self.ending = match self.ending {
            Ending::Waiting | Ending::Interrupted if used < BUDGET => Ending::Interrupted,
            Ending::Yielded | Ending::AheadOfSpawns => self.ending,
            _ => Ending::OutOfBudget,
        };
    }

    /// Ends the poll as the tasks that it runs ask, unless it has given up its turn itself.
    pub(crate) fn pause(&mut self, ending: Ending) {
        if self.ending == Ending::Waiting {
            self.ending = ending;
        }
    }

    /// Notes a spawn that found `unstarted` tasks of its kind before it.
    #[inline]
    pub(crate) fn note_spawn(&mut self, unstarted: usize) {
        if unstarted > BUDGET {
            self.ending = Ending::AheadOfSpawns;
        }
    }

    /// Notes that this task woke one from `site`.
    #[inline]
    pub(crate) fn note_feeds(&mut self, site: SiteId) {
        if self.feeds[0] != site {
            self.feeds = [site, self.feeds[0]];
        }
    }

    /// Notes a wake, which came from a task if its site is given.
    #[inline]
    pub(crate) fn note_woken(&mut self, by: Option<SiteId>) {
        self.is_fed = by.is_some();
        if let Some(site) = by.filter(|&site| site != self.fed_by) {
            (self.fed_by, self.lags_for) = (site, 0);
        }
    }

    /// The other sites whose tasks it has woken.
    #[inline]
    pub(super) fn consumers(self) -> impl Iterator<Item = SiteId> {
        self.feeds.into_iter().filter(move |&fed| fed != self.site)
    }

    /// The site of the tasks that feed it, if it cannot keep up with them.
    #[inline]
    pub(super) fn lags_behind(self) -> Option<SiteId> {
        (self.lags_for > 0).then_some(self.fed_by)
    }

    #[inline]
    pub(super) fn is_costly(self) -> bool {
        self.costly.holds()
    }

    #[inline]
    pub(super) fn is_long(self) -> bool {
        self.long.holds()
    }
}
