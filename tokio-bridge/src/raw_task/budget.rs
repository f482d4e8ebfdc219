//! Real tokio's cooperative budget, which its channels spend inside our tasks.
//!
//! tokio has no call that sets it. This relies on more than its docs say: that the guard from
//! `poll_proceed` holds the whole budget as it was, and puts that back. `hazards::assumptions` checks it.

use std::task::{Context, Poll, Waker};

use tokio::task::coop::{self, RestoreOnPending};

use crate::policy::numbers::BUDGET;

#[inline]
fn take_unit() -> Poll<RestoreOnPending> {
    coop::poll_proceed(&mut Context::from_waker(Waker::noop()))
}

/// The budget as it was. Dropping this gives it back.
pub(crate) struct Saved(Poll<RestoreOnPending>);

#[inline(always)]
pub(crate) fn save() -> Saved {
    let mut saved = Saved(take_unit());
    // That returns the unit which the guard took.
    saved.restore();
    saved
}

impl Saved {
    /// Gives the budget back now, and again later.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(super) fn restore(&mut self) {
        if const { size_of::<RestoreOnPending>() <= 2 } {
            // SAFETY: Two bytes own no memory and no descriptor, so nothing can be freed twice.
            drop(unsafe { std::ptr::read(&raw const self.0) });
        } else {
            self.0 = Poll::Pending;
            self.0 = take_unit();
        }
    }
}

/// Runs `body`, and then gives the budget back as it was.
#[inline(always)]
pub(crate) fn lend<R>(body: impl FnOnce() -> R) -> R {
    let _restored_on_drop = save();
    body()
}

/// How much is left, or `None` inside `unconstrained`.
pub(super) fn remaining() -> Option<usize> {
    lend(|| {
        (0..=BUDGET).find(|_| {
            let has_more = coop::has_budget_remaining();
            if has_more && let Poll::Ready(unit) = take_unit() {
                // This keeps the unit, as `made_progress` would, for half of the calls.
                std::mem::forget(unit);
            }
            !has_more
        })
    })
}
