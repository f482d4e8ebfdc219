//! Keeping new connections from crowding the loop off its core.
//!
//! Nothing tells a new connection's request from a cheap one, so each long one is taken over and
//! becomes a rival, and the kernel gives the loop no more than any of those. If that proves too
//! little for the older connections, new ones wait for each other, as all would on tokio.

use super::{Queued, RunQueue};
use crate::policy::Nanos;
use crate::policy::kind::{Class, Kind};
use crate::policy::numbers::{ALIKE_WITHIN, CROWDED_WAIT, LONG_POLL_TURN};

#[derive(Clone, Copy, Debug)]
pub(super) struct Pause {
    kind: usize,
    /// So that rivals which never end hold up nobody.
    pub(super) ends: Nanos,
}

impl<T: Queued> RunQueue<T> {
    /// A poll of kind `index` has been taken over while it computed.
    pub(super) fn add_rival(&mut self, index: usize) {
        let kind = &mut self.kinds.all[index];
        // With nobody behind it and none beside it, the overload is over.
        kind.crowds_loop &= kind.rivals > 0 || !kind.queue.is_empty();
        kind.rivals += 1;
        self.pause_if_crowded(index);
    }

    /// Such a poll has ended.
    pub(super) fn remove_rival(&mut self, index: usize, cost: Nanos) {
        let kind = &mut self.kinds.all[index];
        (kind.rivals, kind.rival_cost) = (kind.rivals - 1, cost);
        self.end_pause_if(|pause| pause.kind == index);
        self.pause_if_crowded(index);
    }

    fn pause_if_crowded(&mut self, index: usize) {
        let kind = &self.kinds.all[index];
        if kind.class != Class::NewIo || kind.rivals == 0 || self.pause.is_some() {
            return;
        }
        // Other sites' tasks may be parts of the same requests, and would gain nothing.
        let is_older = |other: &&Kind<T>| {
            other.site == kind.site && matches!(other.class, Class::CheapIo | Class::ResumedIo)
        };
        let older = self.active_kinds().filter(is_older);
        let threads = Nanos::from(kind.rivals) + 1;
        let their_wait = older.map(Kind::queued_work).sum::<Nanos>() * threads;
        if kind.crowds_loop || kind.rivals > 1 && their_wait >= CROWDED_WAIT {
            let until_one_ends = kind.rival_cost.max(LONG_POLL_TURN) * threads;
            self.pause = Some(Pause {
                kind: index,
                ends: self.now + until_one_ends * ALIKE_WITHIN,
            });
            let kind = &mut self.kinds.all[index];
            (kind.crowds_loop, kind.is_paused) = (true, true);
        }
    }

    /// A rival that outlasts the pause may not be computing at all, so the evidence lapses with it.
    #[inline]
    pub(super) fn end_overdue_pause(&mut self, now: Nanos) {
        if let Some(kind) = self.end_pause_if(|pause| now >= pause.ends) {
            kind.crowds_loop = false;
        }
    }

    #[inline]
    fn end_pause_if(&mut self, is_over: impl FnOnce(&mut Pause) -> bool) -> Option<&mut Kind<T>> {
        let kind = &mut self.kinds.all[self.pause.take_if(is_over)?.kind];
        kind.is_paused = false;
        Some(kind)
    }
}
