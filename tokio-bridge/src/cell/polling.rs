//! What this thread is doing at the moment, as far as wakes and spawns care.

use std::cell::RefCell;
use std::task::{Context, Poll, Waker};

use tokio::task::coop;

use super::header::{Kind, PackedTicket};
use super::id::Serial;
use crate::primitives::per_thread;

/// What a wake on this thread comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A timer, a real tokio task, or any thread that is not polling one of our tasks.
    Outside,
    /// The selector.
    Socket,
    /// The poll of a task that held this ticket.
    Poll(PackedTicket),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Polling {
    pub(crate) task: Option<Serial>,
    pub(crate) kind: Kind,
    /// The address in the polled task's waker.
    pub(super) waker: usize,
    pub(crate) cause: Cause,
    /// Wakes and spawns that have inherited a lane from this poll.
    pub(super) heirs: u8,
    /// Spawns so far in this poll, saturating.
    pub(crate) spawns: u8,
    pub(super) yielded: bool,
    /// The future of `LocalSet::run_until` is being polled.
    pub(super) hosts_set: bool,
    pub(super) used_socket: bool,
    /// The polled task was on a roster, and has ended.
    pub(super) retired: bool,
    /// A connection was accepted, and no task has been spawned since.
    pub(crate) accepted: bool,
}

impl Polling {
    pub(super) const NONE: Self = Self {
        task: None,
        kind: Kind::Ordinary,
        waker: 0,
        cause: Cause::Outside,
        heirs: 0,
        spawns: 0,
        yielded: false,
        hosts_set: false,
        used_socket: false,
        retired: false,
        accepted: false,
    };
}

per_thread! {
    // No destructor, so it is usable from other thread-locals' destructors.
    static POLLING: RefCell<Polling> = const { RefCell::new(Polling::NONE) };
}

#[inline(always)]
pub(crate) fn get() -> Polling {
    update(|polling| *polling)
}

/// `change` must not call user code, or anything else that comes back here.
#[inline(always)]
pub(crate) fn update<R>(change: impl FnOnce(&mut Polling) -> R) -> R {
    POLLING.with_borrow_mut(change)
}

/// Runs `body` with the state that `set_up` leaves, and then restores what was there.
#[inline(always)]
pub(super) fn scope<R>(set_up: impl FnOnce(&mut Polling), body: impl FnOnce() -> R) -> R {
    struct Restore(Polling);
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            update(|polling| *polling = self.0);
        }
    }
    let _restore = Restore(get());
    update(set_up);
    body()
}

/// Runs `body` so that its wakes come from `cause`.
#[inline]
pub(crate) fn with_cause<R>(cause: Cause, body: impl FnOnce() -> R) -> R {
    scope(|polling| polling.cause = cause, body)
}

/// Runs `body`, and then gives real tokio's cooperative budget back as it was.
#[inline]
pub(crate) fn with_own_budget<R>(body: impl FnOnce() -> R) -> R {
    let _restores_on_drop: Poll<_> = coop::poll_proceed(&mut Context::from_waker(Waker::noop()));
    body()
}

/// Notes that the polled task gives up its turn. Returns false if real tokio is to resume it.
#[inline]
pub(crate) fn note_yield() -> bool {
    update(|polling| {
        polling.yielded = true;
        matches!(polling.cause, Cause::Poll(_)) && !polling.hosts_set
    })
}

/// Polls the future of `LocalSet::run_until`, and says whether it yielded.
///
/// Real tokio resumes the set's tasks after a yield, so it resumes this future too, in step with them.
pub(crate) fn as_host<R>(poll: impl FnOnce() -> R) -> (R, bool) {
    let (was_host, had_yielded) = update(|polling| {
        (
            std::mem::replace(&mut polling.hosts_set, true),
            std::mem::take(&mut polling.yielded),
        )
    });
    let result = poll();
    update(|polling| {
        let yielded = polling.yielded;
        (polling.hosts_set, polling.yielded) = (was_host, had_yielded || yielded);
        (result, yielded)
    })
}
