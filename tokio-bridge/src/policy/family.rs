//! What the tasks that one parent spawns from one site have cost.
//!
//! An HTTP/2 connection starts a task for each request, which is over before it has a history of
//! its own. Its elder siblings stand in for one.

use super::Nanos;
use super::numbers::{COSTLY, FAMILIES, LONG, YOUNG_POLLS};
use super::profile::{CostlyHabit, SiteId};

/// Families are told apart by a hash. Two that share it are judged together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct FamilyId(u16);

/// A task's family, for as long as it is young.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Youth(u16);

impl Youth {
    #[inline]
    pub(super) fn new(parent: u64, site: SiteId) -> Self {
        let hash = (parent ^ u64::from(site.0) << 48).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
        Self(YOUNG_POLLS * FAMILIES + hash as u16 / (u16::MAX / FAMILIES + 1))
    }

    #[inline]
    pub(super) fn family(self) -> Option<FamilyId> {
        (self.0 >= FAMILIES).then_some(FamilyId(self.0 % FAMILIES))
    }

    #[inline]
    pub(super) fn count_poll(&mut self) {
        self.0 = self.0.saturating_sub(FAMILIES);
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Family {
    habit: CostlyHabit,
    /// What its unstarted tasks were queued as. Later ones follow them, so that all start in order.
    queued_as_costly: bool,
    unstarted: u32,
    /// Its parent's first child has yet to end a poll.
    is_untried: bool,
}

/// Empty until a task that serves I/O spawns another.
#[derive(Debug, Default)]
pub(super) struct Families(Vec<Family>);

impl Families {
    #[inline]
    fn get(&mut self, id: FamilyId) -> &mut Family {
        if self.0.is_empty() {
            self.0 = vec![Family::default(); FAMILIES.into()];
        }
        &mut self.0[usize::from(id.0)]
    }

    /// Notes that a member is queued, and says whether it is to count as costly.
    pub(super) fn enter(&mut self, id: FamilyId, is_unstarted: bool, is_eldest: bool) -> bool {
        let family = self.get(id);
        if !is_unstarted {
            return family.habit.holds();
        }
        if family.unstarted == 0 {
            family.queued_as_costly = family.habit.holds();
        }
        family.unstarted += 1;
        family.is_untried |= is_eldest;
        family.queued_as_costly
    }

    /// An unstarted member has left the queue.
    pub(super) fn leave(&mut self, id: FamilyId) {
        self.get(id).unstarted -= 1;
    }

    /// Says whether the family now counts as costly. One long poll is enough if it is all that is
    /// known: each that is not expected is one more rival for the core. A merely costly one is not,
    /// since a connection's first request meets cold caches.
    pub(super) fn learn(&mut self, id: FamilyId, cost: Nanos) -> bool {
        let family = self.get(id);
        family.habit.record(cost >= COSTLY);
        if std::mem::take(&mut family.is_untried) && cost >= LONG {
            family.habit.record(true);
        }
        family.habit.holds()
    }
}
