//! The poll that this thread is in, and what the task does in it that the policy wants to know.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::budget;
use super::header::{Owner, Role, Runnable};
use super::id::Serial;
use super::lost_time;
use crate::accounts;
use crate::policy::numbers::{BUDGET, COSTLY, INTERRUPT_AFTER, USES_AFTER_SPENT_TURN};
use crate::policy::{Ending, Nanos, Profile, SiteId};
use crate::primitives::{self, per_thread};

/// What the scheduler tells a poll.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Terms {
    pub(crate) started: Nanos,
    /// No other poll has run since `started`, so the task's own cost can be told.
    pub(crate) is_timed: bool,
    pub(crate) may_interrupt: bool,
}

/// The end of a poll that was timed by itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timed {
    pub(crate) ended: Nanos,
    /// Its length, less the time for which other threads are known to have had the core.
    pub(crate) cost: Nanos,
}

/// What a poll can be interrupted at.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    Read,
    Write,
    Timer,
}

pub(super) struct RunningPoll {
    pub(super) serial: Serial,
    pub(super) role: Role,
    pub(super) terms: Terms,
    /// A copy, since the task may be freed before the poll has returned.
    pub(super) profile: Cell<Profile>,
    /// The address in the task's waker.
    pub(super) waker: Cell<usize>,
    /// For each [`Operation`], the address of what it was last done on.
    last_used: [Cell<usize>; 3],
    free_uses: Cell<u8>,
    /// The part of it that other threads are known to have had the core for.
    lost: Cell<Nanos>,
    /// It called `block_in_place`, so its length says nothing about the task.
    pub(super) blocked_in_place: Cell<bool>,
    pub(super) timed: Cell<Option<Timed>>,
    /// The parts of the [`AfterPoll`](super::AfterPoll).
    pub(super) again: Cell<Option<Runnable>>,
    pub(super) owner_left: Cell<Option<Arc<dyn Owner>>>,
}

per_thread! {
    /// Null, or the poll whose [`RunningPoll::enter`] is further up this thread's stack.
    /// No destructor, so it is usable from other thread-locals' destructors.
    static POLL: Cell<*const RunningPoll> = const { Cell::new(std::ptr::null()) };
    /// A connection was accepted, and no task has been spawned since.
    static ACCEPTED: Cell<bool> = const { Cell::new(false) };
    /// `yield_now` was called, by a task or not, inside [`yields`].
    static YIELDED: Cell<bool> = const { Cell::new(false) };
}

impl RunningPoll {
    #[inline(always)]
    pub(super) fn new(serial: Serial, role: Role, mut profile: Profile, terms: Terms) -> Self {
        let spent_last_turn = profile.ending == Ending::OutOfBudget;
        profile.begin_poll();
        Self {
            serial,
            role,
            terms,
            profile: Cell::new(profile),
            waker: Cell::new(0),
            last_used: Default::default(),
            free_uses: Cell::new(u8::from(spent_last_turn) * USES_AFTER_SPENT_TURN),
            lost: Cell::new(0),
            blocked_in_place: Cell::new(false),
            timed: Cell::new(None),
            again: Cell::new(None),
            owner_left: Cell::new(None),
        }
    }

    /// Runs `body` with this as the thread's poll.
    #[inline(always)]
    pub(super) fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore(*const RunningPoll);
        impl Drop for Restore {
            #[inline(always)]
            fn drop(&mut self) {
                POLL.set(self.0);
            }
        }
        let _restore = Restore(POLL.replace(self));
        body()
    }

    #[inline(always)]
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut Profile) -> R) -> R {
        let mut profile = self.profile.get();
        let result = change(&mut profile);
        self.profile.set(profile);
        result
    }

    /// Returns the task's profile after this poll.
    #[inline(always)]
    pub(super) fn end_pending(&self, has_budget: bool) -> Profile {
        let timed = self.end().filter(|_| !self.blocked_in_place.get());
        let mut profile = self.profile.get();
        profile.end_poll(timed.map_or(0, |timed| timed.cost), has_budget);
        profile
    }

    /// If it is to be timed, it ends at the first call.
    #[inline(always)]
    pub(super) fn end(&self) -> Option<Timed> {
        if self.terms.is_timed && self.timed.get().is_none() {
            let ended = primitives::nanos();
            let cost = self.cost_at(ended);
            self.timed.set(Some(Timed { ended, cost }));
        }
        self.timed.get()
    }

    /// What it has cost by `now`. The kernel is asked only if it seems costly.
    #[inline(always)]
    fn cost_at(&self, now: Nanos) -> Nanos {
        let length = now.saturating_sub(self.terms.started);
        if length.saturating_sub(self.lost.get()) >= COSTLY {
            self.lost
                .update(|lost| lost + lost_time::take(self.terms.started..now));
        }
        length.saturating_sub(self.lost.get())
    }

    #[cold]
    fn interrupt_if_long(&self, cx: &Context<'_>) -> Poll<()> {
        if let Some(left) = self.free_uses.get().checked_sub(1) {
            self.free_uses.set(left);
            return Poll::Ready(());
        }
        // Whoever polls with another waker may not expect `Pending` from what is ready.
        if cx.waker().data().addr() != self.waker.get() {
            return Poll::Ready(());
        }
        // A cheap poll that was only preempted must not lose its right to overtake.
        let now = primitives::nanos();
        if now.saturating_sub(self.terms.started) < INTERRUPT_AFTER || self.cost_at(now) < COSTLY {
            return Poll::Ready(());
        }
        let Some(left) = budget::remaining() else {
            return Poll::Ready(());
        };
        self.update(|profile| profile.interrupt(BUDGET - left));
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn with<R>(body: impl FnOnce(&RunningPoll) -> R) -> Option<R> {
    // SAFETY: `enter` borrows the poll for as long as the pointer is set, which outlasts this call.
    unsafe { POLL.get().as_ref() }.map(body)
}

/// Changes the profile of the task that is being polled, if there is one.
#[inline(always)]
pub(crate) fn update<R>(change: impl FnOnce(&mut Profile) -> R) -> Option<R> {
    let change = |poll: &RunningPoll| {
        matches!(poll.role, Role::Task | Role::Root).then(|| poll.update(change))
    };
    with(change).flatten()
}

/// Whether the future of a current-thread runtime's `block_on` is being polled.
#[inline]
pub(crate) fn is_root() -> bool {
    with(|poll| matches!(poll.role, Role::Root | Role::DirectRoot)) == Some(true)
}

/// The id of the running task.
#[inline]
pub(crate) fn task() -> Option<Serial> {
    with(|poll| poll.serial).filter(|_| !is_root())
}

/// Whether `waker` is that of the task which is being polled.
#[inline]
pub(crate) fn is_own(waker: &Waker) -> bool {
    with(|poll| poll.waker.get()).is_some_and(|own| own != 0 && own == waker.data().addr())
}

/// Runs `body` under the id of `task`, but outside any poll.
pub(super) fn as_task<R>(task: Serial, body: impl FnOnce() -> R) -> R {
    outside_order(task, Role::Blocking, body)
}

#[inline]
pub(crate) fn as_direct_root<R>(body: impl FnOnce() -> R) -> R {
    outside_order(Serial::UNSEEN, Role::DirectRoot, body)
}

#[inline]
fn outside_order<R>(serial: Serial, role: Role, body: impl FnOnce() -> R) -> R {
    let profile = Profile::new(SiteId(0), false, false);
    RunningPoll::new(serial, role, profile, Terms::default()).enter(body)
}

/// Runs `body`, which blocks, outside the poll that calls it.
pub(crate) fn blocking<R>(body: impl FnOnce() -> R) -> R {
    with(|poll| poll.blocked_in_place.set(true));
    accounts::excuse_poll();
    match task() {
        Some(task) => as_task(task, body),
        None => body(),
    }
}

/// For just before an `operation` on `subject`, which is ready. It is pending if the poll has run
/// for a while. The first is never refused, so each poll gets on, and an answer is not held back.
#[inline]
pub(crate) fn poll_time_left<T>(cx: &Context<'_>, operation: Operation, subject: &T) -> Poll<()> {
    let address = std::ptr::from_ref(subject).addr();
    let check = |poll: &RunningPoll| {
        let is_repeat = poll.last_used[operation as usize].replace(address) == address;
        match is_repeat && poll.terms.may_interrupt {
            true => poll.interrupt_if_long(cx),
            false => Poll::Ready(()),
        }
    };
    with(check).unwrap_or(Poll::Ready(()))
}

#[inline]
pub(crate) fn note_socket_use() {
    update(Profile::note_socket_use);
}

/// Notes that this thread accepted a connection, whose task is presumably its next spawn.
pub(crate) fn note_accept() {
    ACCEPTED.set(true);
}

/// The profile of a task that this thread is about to spawn, and whether it is a connection's.
#[inline]
pub(crate) fn for_spawn(site: SiteId, is_background: bool) -> (Profile, bool) {
    let accepted = ACCEPTED.take();
    let mut profile = Profile::new(site, accepted, is_background);
    // Connections have nothing in common but their listener.
    with(|parent| {
        if parent.profile.get().serves_io() && !accepted {
            parent.update(|own| profile.set_parent(own, parent.serial.get()));
        }
    });
    (profile, accepted)
}

/// Notes that the caller gives up its turn. Returns whether it is one of our tasks.
#[inline]
pub(crate) fn note_yield() -> bool {
    YIELDED.set(true);
    update(|profile| profile.ending = Ending::Yielded).is_some()
}

/// Calls `poll`, and says whether it yielded.
pub(crate) fn yields<R>(poll: impl FnOnce() -> R) -> (R, bool) {
    let had_yielded = YIELDED.take();
    let result = poll();
    (result, YIELDED.replace(had_yielded || YIELDED.get()))
}
