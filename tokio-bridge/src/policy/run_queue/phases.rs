//! The two phases of a turn: which task each runs next, and when it is over.

use super::{End, Mode, Queued, RunQueue, Running};
use crate::policy::Nanos;
use crate::policy::kind::{Class, Kind};
use crate::policy::numbers::{
    BACKLOG, FEW_TASKS, IO_SLICE, PLAIN_SLICE, POLLS_PER_TICK, STRIDE, TASK_SLICE, USAGE_AT_BACKLOG,
};
use crate::policy::rules::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Light work goes first.
    Io,
    /// The oldest goes first.
    Tasks,
}

/// The phase is over at this time, or after so many more polls.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Limit {
    began: Nanos,
    until: Nanos,
    polls: usize,
    /// Of its last poll, which is the best guess at the next.
    pub(super) last_cost: Nanos,
}

/// When the caller must read the clock and [`advance`](RunQueue::advance).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timing {
    /// After the poll, and also before it if others are unbilled, so that it is timed by itself.
    Alone,
    /// After the poll, which ends a stride.
    After,
    Never,
}

#[derive(Debug)]
pub(crate) struct Pick<T> {
    pub(crate) task: T,
    pub(crate) timing: Timing,
    /// It should start on another thread.
    pub(crate) is_long: bool,
}

impl<T: Queued> RunQueue<T> {
    /// Starts a turn, once the selector has been polled.
    #[inline]
    pub(crate) fn begin_turn(&mut self, mode: Mode, io_ratio: u8) {
        (self.mode, self.interrupted_now) = (mode, false);
        self.yielded_now_from = self.next_place + POLLS_PER_TICK as u64;
        self.account.set_ratio(io_ratio);
    }

    #[inline]
    pub(crate) fn mode(&self) -> Mode {
        self.mode
    }

    #[inline]
    pub(crate) fn begin_phase(&mut self, phase: Phase) {
        let for_time = |time| (self.now + time, usize::MAX);
        let for_count = |polls| (Nanos::MAX, polls);
        let (until, polls) = match (phase, self.mode) {
            (Phase::Io, Mode::Fifo | Mode::Counted) => for_count(0),
            (Phase::Tasks, Mode::Counted) => for_count(POLLS_PER_TICK),
            (Phase::Io, _) if self.account.is_unlimited() => for_count(self.len + POLLS_PER_TICK),
            (Phase::Tasks, _) if self.account.is_unlimited() => for_count(self.len),
            (Phase::Io, Mode::Fair) if self.has_only_cheap_requests() => for_time(PLAIN_SLICE),
            (Phase::Io, Mode::Fair) => for_time(IO_SLICE),
            // The I/O phase stopped only for a look at the selector.
            (Phase::Tasks, Mode::Fair) if self.can_pay() && self.lightest().is_some() => {
                for_count(0)
            }
            // Light work that came during the I/O phase waits no longer for a look than any other.
            (Phase::Tasks, Mode::Fair) if self.can_pay() => {
                (self.phase.began + TASK_SLICE, usize::MAX)
            }
            (Phase::Tasks, _) => for_time(TASK_SLICE),
        };
        self.phase = Limit {
            began: self.now,
            until,
            polls,
            last_cost: 0,
        };
        if phase == Phase::Tasks {
            self.move_mark();
        }
    }

    /// The next task of the phase, if that is not over. The last poll must have ended.
    #[inline(always)]
    pub(crate) fn next(&mut self, phase: Phase) -> Option<Pick<T>> {
        if self.len <= FEW_TASKS {
            self.crowded_since = None;
            if self.len == 0 {
                self.account.clear();
                self.mark = None;
                return None;
            }
        }
        // It ends at the poll nearest to its time. One just short of it would otherwise double it.
        if self.now + self.phase.last_cost / 2 >= self.phase.until || self.phase.polls == 0 {
            return None;
        }
        let (position, overtook) = match phase {
            Phase::Io => self.choose_overtaker()?,
            Phase::Tasks => (self.choose_oldest()?, false),
        };
        self.phase.polls -= 1;
        let index = self.active[position];
        let entry = self.pop(position, End::Oldest);
        self.running = Some(Running {
            kind: index,
            place: entry.place(),
            overtook,
            lags_behind: entry.task.profile().lags_behind(),
            family: entry.task.profile().family(),
        });
        let kind = &self.kinds.all[index];
        let timing = match kind.is_tiny() {
            false => Timing::Alone,
            true if self.unbilled.polls() + 1 >= STRIDE => Timing::After,
            true => Timing::Never,
        };
        Some(Pick {
            task: entry.task,
            timing,
            is_long: kind.is_long() && self.mode == Mode::Fair && self.rules.has(Rule::StartAway),
        })
    }

    /// Also says whether it passes a task that could have run.
    #[inline(always)]
    fn choose_overtaker(&self) -> Option<(usize, bool)> {
        if let [only] = self.active[..] {
            let may_run = self.kinds.all[only].may_overtake(self.rules);
            return may_run.then_some((0, false));
        }
        let (lightest, (oldest, _)) = (self.lightest()?, self.oldest()?);
        let overtakes = lightest != oldest && !self.waits_for_long_poll(self.kind_at(oldest));
        (!overtakes || self.can_pay()).then_some((lightest, overtakes))
    }

    #[inline(always)]
    fn choose_oldest(&mut self) -> Option<usize> {
        let (position, first) = self.oldest()?;
        let kind = self.kind_at(position);
        // Either stopped so that the selector would be polled.
        match kind.class {
            Class::Yielded if first.place() >= self.yielded_now_from => {
                self.stop_passing_yielded();
                return None;
            }
            Class::Interrupted if self.interrupted_now => return None,
            _ => {}
        }
        (!self.waits_for_long_poll(kind)).then_some(position)
    }

    /// Where in `active` the kind is that has used the least, of those that may overtake.
    #[inline]
    fn lightest(&self) -> Option<usize> {
        let rank = |kind: &Kind<T>| match self.rules.has(Rule::LeastUsedFirst) {
            true => kind.usage,
            false => kind.queue[0].place(),
        };
        (0..self.active.len())
            .filter(|&position| self.kind_at(position).may_overtake(self.rules))
            .min_by_key(|&position| rank(self.kind_at(position)))
            .filter(|&position| self.may_pass_consumers(self.kind_at(position)))
    }

    /// What feeds a backlog of consumers does not wait, so if heavy kinds took their share of the
    /// loop, channels would overflow. As in a plain queue, the share shrinks as the backlog grows.
    #[inline]
    fn may_pass_consumers(&self, kind: &Kind<T>) -> bool {
        let is_too_far_behind = |consumers: &Kind<T>| {
            let backlog = consumers.queued_work();
            backlog >= BACKLOG
                && consumers.queue[0].task.profile().is_fed
                && kind.usage.saturating_mul(backlog) >= USAGE_AT_BACKLOG * BACKLOG
        };
        kind.is_light()
            || !self.active_kinds().any(is_too_far_behind)
            || self.is_held_up()
            || !self.rules.has(Rule::Backlog)
    }

    #[inline]
    pub(super) fn active_kinds(&self) -> impl Iterator<Item = &Kind<T>> {
        self.active.iter().map(|&kind| &self.kinds.all[kind])
    }

    #[inline]
    fn has_only_cheap_requests(&self) -> bool {
        self.active_kinds().all(|kind| {
            matches!(
                kind.class,
                Class::CheapIo | Class::Yielded | Class::Background
            )
        })
    }

    #[inline]
    fn can_pay(&self) -> bool {
        self.account.has_credit() || !self.rules.has(Rule::Account)
    }

    #[inline]
    pub(super) fn kind_at(&self, position: usize) -> &Kind<T> {
        &self.kinds.all[self.active[position]]
    }

    /// On tokio a long poll would have the worker. Other long polls wait for it as they would
    /// there, and so do tasks that are held, or they would outrun it. So does bulk work, which
    /// would use up the loop's share of a core that the two have in common.
    #[inline]
    fn waits_for_long_poll(&self, kind: &Kind<T>) -> bool {
        let follows_turn = || kind.is_long() || kind.class == Class::Held || kind.is_bulk();
        kind.is_paused || self.long_poll.is_some() && follows_turn()
    }

    /// Whether the oldest task has to wait for a long poll, and with it all that may not overtake.
    #[inline]
    pub(crate) fn is_held_up(&self) -> bool {
        (self.long_poll.is_some() || self.pause.is_some())
            && self
                .oldest()
                .is_some_and(|(oldest, _)| self.waits_for_long_poll(self.kind_at(oldest)))
    }

    /// Whether another turn would run anything.
    #[inline]
    pub(crate) fn has_runnable(&self) -> bool {
        self.len > 0 && (!self.is_held_up() || self.lightest().is_some())
    }

    /// Whether the turn stopped for time, and not because all that is left has just yielded.
    pub(crate) fn tick_goes_on(&self) -> bool {
        self.oldest().is_some_and(|(position, first)| {
            self.kind_at(position).class != Class::Yielded || first.place() < self.yielded_now_from
        })
    }

    /// When the queue stops waiting for a long poll, if it is.
    #[inline]
    pub(crate) fn held_up_until(&self) -> Option<Nanos> {
        let turn_ends = self.long_poll.map(|turn| turn.turn_ends);
        let ends = turn_ends
            .into_iter()
            .chain(self.pause.map(|pause| pause.ends));
        ends.min().filter(|_| self.len > 0)
    }
}
