//! A kind of task on one loop: its part of the queue, and what it has cost.

use std::collections::VecDeque;

use super::Nanos;
use super::numbers::{
    COSTLY_LONG_STREAK, LIGHT_USAGE, LONG_PROBATION, LONG_STREAK, PROBATION, TASK_SLICE, TINY,
    WORTH_A_WAKE,
};
use super::profile::{Ending, Profile, SiteId};
use super::rules::{Rule, Rules};

/// With a spawn site, this makes a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    NewIo,
    CheapIo,
    /// Cheap, and woken by a task: a request that is under way, apart from those that are not.
    ResumedIo,
    CostlyIo,
    /// Of a costly family. First polls are apart, so that a kind whose first polls are long shows it.
    NewCostlyIo,
    New,
    Cheap,
    Costly,
    // The rest never overtake.
    Background,
    Yielded,
    Interrupted,
    /// Out of budget, or ahead of the work that it makes.
    Held,
    Long,
}

const CLASSES: usize = Class::Long as usize + 1;

impl Class {
    /// `outruns` says that a task that it feeds cannot keep up with it.
    #[inline]
    pub(super) fn of(task: Profile, outruns: bool, has_costly_family: bool, rules: Rules) -> Self {
        let by_family = has_costly_family && rules.has(Rule::Families);
        let is_costly = (task.is_costly() || by_family) && rules.has(Rule::CostClasses);
        match task.ending {
            _ if task.is_long() => Self::Long,
            _ if outruns => Self::Held,
            Ending::AheadOfSpawns if rules.has(Rule::SpawnBackpressure) => Self::Held,
            Ending::OutOfBudget => Self::Held,
            Ending::Yielded => Self::Yielded,
            Ending::Interrupted => Self::Interrupted,
            _ if task.is_background => Self::Background,
            Ending::Unpolled if is_costly => Self::NewCostlyIo,
            Ending::Unpolled if task.serves_io() => Self::NewIo,
            Ending::Unpolled => Self::New,
            Ending::Waiting | Ending::AheadOfSpawns => match (task.serves_io(), is_costly) {
                (true, false) if task.is_fed && rules.has(Rule::UnderWay) => Self::ResumedIo,
                (true, false) => Self::CheapIo,
                (true, true) => Self::CostlyIo,
                (false, false) => Self::Cheap,
                (false, true) => Self::Costly,
            },
        }
    }
}

/// Two words, which stay in registers. A third is copied through memory, for a tenth of a tiny poll.
#[derive(Debug)]
pub(super) struct Entry<T> {
    pub(super) task: T,
    place_and_origin: u64,
}

impl<T> Entry<T> {
    #[inline]
    pub(super) fn new(task: T, place: u64, is_from_other_thread: bool) -> Self {
        Self {
            task,
            place_and_origin: place << 1 | u64::from(is_from_other_thread),
        }
    }

    /// Its place in the loop's arrival order.
    #[inline]
    pub(super) fn place(&self) -> u64 {
        self.place_and_origin >> 1
    }

    #[inline]
    pub(super) fn is_from_other_thread(&self) -> bool {
        self.place_and_origin & 1 == 1
    }
}

#[derive(Debug)]
pub(super) struct Kind<T> {
    pub(super) site: SiteId,
    pub(super) class: Class,
    /// In order of place.
    pub(super) queue: VecDeque<Entry<T>>,
    /// Time used lately.
    pub(super) usage: Nanos,
    /// Its long polls have left the loop too little of its core, so it may have only one.
    pub(super) crowds_loop: bool,
    /// It starts no poll for now, because of that.
    pub(super) is_paused: bool,
    /// What the last such poll cost, and when it ended.
    pub(super) rival_cost: Nanos,
    pub(super) rival_ended: Nanos,
    /// Of recent polls. Zero before the first.
    mean_cost: Nanos,
    /// Tiny polls still to be timed one by one.
    probation: u16,
    long_streak: u8,
    streak_of_long_kind: u8,
}

impl<T> Kind<T> {
    #[inline]
    pub(super) fn may_overtake(&self, rules: Rules) -> bool {
        let is_light = self.is_light() && rules.has(Rule::LightOvertakes);
        match self.class {
            _ if self.is_long() || self.is_paused => false,
            Class::NewIo | Class::CheapIo | Class::ResumedIo => {
                rules.has(Rule::IoOvertakes) || is_light
            }
            Class::CostlyIo | Class::NewCostlyIo | Class::New | Class::Cheap | Class::Costly => {
                is_light
            }
            _ => false,
        }
    }

    #[inline]
    pub(super) fn is_light(&self) -> bool {
        self.usage < LIGHT_USAGE
    }

    /// Whether it takes much of the loop, and is in no hurry.
    #[inline]
    pub(super) fn is_bulk(&self) -> bool {
        !self.is_light()
            && matches!(
                self.class,
                Class::Interrupted | Class::Yielded | Class::Background
            )
    }

    #[inline]
    pub(super) fn is_long(&self) -> bool {
        self.long_streak >= self.streak_of_long_kind
    }

    #[inline]
    pub(super) fn is_tiny(&self) -> bool {
        self.probation == 0
    }

    /// A kind that has never run may be anything, so it is worth another loop's while.
    #[inline]
    pub(super) fn expected_cost(&self) -> Nanos {
        match self.mean_cost {
            0 => WORTH_A_WAKE,
            mean => mean,
        }
    }

    #[inline]
    pub(super) fn queued_work(&self) -> Nanos {
        self.expected_cost() * self.queue.len() as Nanos
    }

    /// Learns from polls that took `each`, in a stretch of `stretch` between readings of the clock.
    #[inline]
    pub(super) fn learn(&mut self, each: Nanos, stretch: Nanos) {
        self.mean_cost = match self.mean_cost {
            0 => each,
            mean => (mean * 3 + each) / 4,
        }
        .max(1);
        self.probation = if stretch >= TASK_SLICE && !(1..=PROBATION).contains(&self.probation) {
            LONG_PROBATION
        } else if each >= TINY {
            self.probation.max(PROBATION)
        } else {
            self.probation.saturating_sub(1)
        };
    }

    /// Notes whether a poll was long, as soon as that is known.
    #[inline]
    pub(super) fn note_length(&mut self, is_long: bool) {
        self.long_streak = match is_long {
            true => self.long_streak.saturating_add(1),
            false => 0,
        };
    }
}

/// The kinds that a loop has met. An index into it is good for ever.
#[derive(Debug)]
pub(super) struct Kinds<T> {
    pub(super) all: Vec<Kind<T>>,
    /// For each site and class, the index of its kind.
    index: Vec<[u16; CLASSES]>,
    last_found: Option<((SiteId, Class), usize)>,
}

const UNMET: u16 = u16::MAX;

impl<T> Kinds<T> {
    pub(super) fn new() -> Self {
        Self {
            all: Vec::new(),
            index: Vec::new(),
            last_found: None,
        }
    }

    #[inline]
    pub(super) fn find(&mut self, site: SiteId, class: Class) -> usize {
        // Tasks come in runs of a kind, and the processor can guess a branch but not a lookup.
        if let Some((last, index)) = self.last_found
            && last == (site, class)
        {
            return index;
        }
        let known = self.index.get(usize::from(site.0));
        let index = match known.map(|classes| classes[class as usize]) {
            Some(index) if index != UNMET => usize::from(index),
            _ => self.add(site, class),
        };
        self.last_found = Some(((site, class), index));
        index
    }

    #[cold]
    fn add(&mut self, site: SiteId, class: Class) -> usize {
        let sites = self.index.len().max(usize::from(site.0) + 1);
        self.index.resize(sites, [UNMET; CLASSES]);
        self.index[usize::from(site.0)][class as usize] = self.all.len() as u16;
        self.all.push(Kind {
            site,
            class,
            queue: VecDeque::new(),
            usage: 0,
            crowds_loop: false,
            is_paused: false,
            rival_cost: 0,
            rival_ended: 0,
            mean_cost: 0,
            probation: PROBATION,
            long_streak: 0,
            streak_of_long_kind: match class {
                Class::Long => 0,
                Class::CostlyIo | Class::NewCostlyIo | Class::Costly | Class::Held => {
                    COSTLY_LONG_STREAK
                }
                _ => LONG_STREAK,
            },
        });
        self.all.len() - 1
    }
}
