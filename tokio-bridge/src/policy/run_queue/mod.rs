//! One loop's runnable tasks, in one arrival order.
//!
//! Each kind keeps its tasks in order, so the oldest of all is the first of some kind. This file
//! queues them, `phases` picks them, `billing` charges for them, `crowding` pauses those that
//! would crowd the loop off its core, `sharing` parts with them, and `delay` times their wait.

mod billing;
mod crowding;
mod delay;
mod phases;
mod sharing;
#[cfg(test)]
mod tests;

pub(crate) use billing::Departed;
pub(crate) use phases::{Phase, Pick, Timing};

use std::collections::VecDeque;

use super::Nanos;
use super::account::Account;
use super::family::{Families, FamilyId};
use super::kind::{Class, Entry, Kinds};
use super::numbers::{LOCAL_BACKLOG, POLLS_PER_TICK};
use super::profile::{Ending, Profile, SiteId};
use super::rules::{Rule, Rules};

/// A task, as far as the policy cares.
pub(crate) trait Queued {
    fn profile(&self) -> Profile;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Fair,
    /// Nothing overtakes, is interrupted, or leaves the loop's thread.
    Fifo,
    /// As `Fifo`, with turns bounded by count, so that the order does not depend on timing.
    Counted,
}

#[derive(Clone, Copy, Debug)]
enum End {
    Oldest,
    Newest,
}

/// The poll in progress.
#[derive(Clone, Copy, Debug)]
struct Running {
    kind: usize,
    place: u64,
    /// It went ahead of a task that could have run.
    overtook: bool,
    lags_behind: Option<SiteId>,
    family: Option<FamilyId>,
}

#[derive(Debug)]
pub(crate) struct RunQueue<T> {
    kinds: Kinds<T>,
    families: Families,
    /// The kinds that have tasks queued.
    active: Vec<usize>,
    len: usize,
    from_other_threads: usize,
    next_place: u64,
    /// The place after the last task that yielded.
    after_yielded: u64,
    /// The sites of producers and of consumers that lag behind them, and how many of those
    /// consumers are queued or being polled.
    lagging: Vec<([SiteId; 2], u32)>,

    mode: Mode,
    /// The place of the first task that could have yielded in this turn.
    yielded_now_from: u64,
    interrupted_now: bool,
    phase: phases::Limit,
    running: Option<Running>,
    /// The long poll that is running beside the loop, and has the order's turn.
    long_poll: Option<billing::TurnAway>,
    /// The polls that were taken over while they computed, and still do.
    rivals: Vec<Running>,
    pause: Option<crowding::Pause>,

    /// The last reading of the clock.
    now: Nanos,
    next_halving: Nanos,
    unbilled: billing::Unbilled,
    account: Account,
    mark: Option<delay::Mark>,
    /// The end of the first turn since it last had too few tasks to share, or shared them.
    crowded_since: Option<Nanos>,
    pub(super) rules: Rules,
}

impl<T: Queued> RunQueue<T> {
    pub(crate) fn new() -> Self {
        Self {
            kinds: Kinds::new(),
            families: Families::default(),
            active: Vec::new(),
            len: 0,
            from_other_threads: 0,
            next_place: 0,
            after_yielded: 0,
            lagging: Vec::new(),
            mode: Mode::Fair,
            yielded_now_from: 0,
            interrupted_now: false,
            phase: phases::Limit::default(),
            running: None,
            long_poll: None,
            rivals: Vec::new(),
            pause: None,
            now: 0,
            next_halving: 0,
            unbilled: billing::Unbilled::default(),
            account: Account::new(),
            mark: None,
            crowded_since: None,
            rules: Rules::default(),
        }
    }

    /// Queues a task that a poll on this loop woke or spawned. Returns how many of its kind wait.
    #[inline(always)]
    pub(crate) fn push(&mut self, task: T) -> usize {
        self.insert(task, None, false)
    }

    /// Queues a task that a socket or a timer woke.
    #[inline]
    pub(crate) fn push_event(&mut self, task: T) {
        self.stop_passing_yielded();
        self.insert(task, None, false);
    }

    #[inline]
    pub(crate) fn push_from_other_thread(&mut self, task: T) {
        self.stop_passing_yielded();
        self.from_other_threads += 1;
        self.insert(task, None, true);
    }

    /// A yield lets the tasks that are running finish what they began, but not newcomers go first.
    #[inline]
    fn stop_passing_yielded(&mut self) {
        self.next_place = self.next_place.max(self.after_yielded);
    }

    /// `last_place` is that of the task's poll, if it has only just ended.
    #[inline(always)]
    fn insert(&mut self, task: T, last_place: Option<u64>, from_other_thread: bool) -> usize {
        let profile = task.profile();
        let is_unstarted = profile.ending == Ending::Unpolled;
        let enter = |family| self.families.enter(family, is_unstarted, profile.is_eldest);
        let has_costly_family = profile.family().is_some_and(enter);
        let class = Class::of(
            profile,
            self.outruns(profile),
            has_costly_family,
            self.rules,
        );
        let index = self.kinds.find(profile.site, class);
        self.count_lagging(profile.lags_behind(), index, 1);
        if class != Class::Yielded
            && matches!(profile.ending, Ending::Yielded | Ending::OutOfBudget)
        {
            // It has given up its turn too, and later.
            self.stop_passing_yielded();
        }
        let mut place = self.next_place;
        self.next_place += 1;
        self.len += 1;
        let queue = &mut self.kinds.all[index].queue;
        if queue.is_empty() {
            self.active.push(index);
        }
        if class == Class::Yielded {
            place += POLLS_PER_TICK as u64;
            self.after_yielded = place + 1;
        }
        let keeps_place = profile.ending == Ending::Interrupted
            && class != Class::Held
            && self.rules.has(Rule::KeepPlace);
        match last_place.filter(|_| keeps_place) {
            Some(place) => {
                self.interrupted_now = true;
                Self::insert_in_place(queue, Entry::new(task, place, false));
            }
            None => queue.push_back(Entry::new(task, place, from_other_thread)),
        }
        queue.len()
    }

    #[cold]
    fn insert_in_place(queue: &mut VecDeque<Entry<T>>, entry: Entry<T>) {
        let position = queue.partition_point(|other| other.place() < entry.place());
        queue.insert(position, entry);
    }

    /// Whether a task that this one feeds cannot keep up with it.
    #[inline]
    fn outruns(&self, task: Profile) -> bool {
        let lags = |consumer| {
            self.lagging
                .iter()
                .any(|pair| pair.0 == [task.site, consumer])
        };
        !self.lagging.is_empty()
            && self.rules.has(Rule::WakeBackpressure)
            && task.consumers().any(lags)
    }

    /// Counts a task of `kind` in or out, if it lags behind a `producer`.
    #[inline]
    fn count_lagging(&mut self, producer: Option<SiteId>, kind: usize, change: i32) {
        if let Some(producer) = producer {
            self.count_lagging_pair(producer, kind, change);
        }
    }

    #[cold]
    fn count_lagging_pair(&mut self, producer: SiteId, kind: usize, change: i32) {
        let sites = [producer, self.kinds.all[kind].site];
        match self.lagging.iter_mut().find(|pair| pair.0 == sites) {
            Some((_, count)) => *count = count.wrapping_add_signed(change),
            None => self.lagging.push((sites, 1)),
        }
        self.lagging.retain(|&(_, count)| count > 0);
    }

    /// Where in `active` the kind of the oldest task is, and that task.
    #[inline(always)]
    fn oldest(&self) -> Option<(usize, &Entry<T>)> {
        if let [only] = self.active[..] {
            return Some((0, &self.kinds.all[only].queue[0]));
        }
        let firsts = self.active.iter().enumerate();
        firsts
            .map(|(position, &kind)| (position, &self.kinds.all[kind].queue[0]))
            .min_by_key(|(_, first)| first.place())
    }

    /// Removes the first or the last task of the kind at `position` in `active`.
    #[inline(always)]
    fn pop(&mut self, position: usize, end: End) -> Entry<T> {
        let queue = &mut self.kinds.all[self.active[position]].queue;
        let entry = match end {
            End::Oldest => queue.pop_front(),
            End::Newest => queue.pop_back(),
        };
        let entry = entry.expect("an active kind has a task");
        if queue.is_empty() {
            self.active.swap_remove(position);
        }
        let profile = entry.task.profile();
        if let (Some(family), Ending::Unpolled) = (profile.family(), profile.ending) {
            self.families.leave(family);
        }
        self.len -= 1;
        if entry.is_from_other_thread() {
            self.from_other_threads -= 1;
        }
        entry
    }

    /// As [`pop`](Self::pop), for a task that will not run here.
    fn remove(&mut self, position: usize, end: End) -> T {
        let kind = self.active[position];
        let entry = self.pop(position, end);
        self.count_lagging(entry.task.profile().lags_behind(), kind, -1);
        entry.task
    }

    pub(crate) fn remove_oldest(&mut self) -> Option<T> {
        let (position, _) = self.oldest()?;
        Some(self.remove(position, End::Oldest))
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// How many of the queued tasks may overtake.
    pub(crate) fn overtakers(&self) -> usize {
        self.active_kinds()
            .filter(|kind| self.mode == Mode::Fair && kind.may_overtake(self.rules))
            .map(|kind| kind.queue.len())
            .sum()
    }

    /// How many of the queued tasks tokio would have in its global queue: those from other threads,
    /// and those that a worker, if it `overflows`, has no room for.
    pub(crate) fn backlog(&self, overflows: bool) -> usize {
        let own = self.len - self.from_other_threads;
        let overflow = own.saturating_sub(LOCAL_BACKLOG);
        self.from_other_threads + if overflows { overflow } else { 0 }
    }
}
