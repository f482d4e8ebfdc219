//! Keeping new connections from crowding the loop off its core.
//!
//! Nothing tells a new connection's request from a cheap one, so each long one is taken over and
//! becomes a rival, and the kernel gives the loop no more than any of those. If that proves too
//! little for the older connections, new ones wait for each other, as all would on tokio.

use super::{Departed, Queued, RunQueue, Running};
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
    /// `poll` has been taken over while it computed.
    pub(super) fn add_rival(&mut self, poll: Running) {
        let has_others = self.rivals_of(poll.kind) > 0;
        let kind = &mut self.kinds.all[poll.kind];
        // The overload is over after a gap in which more than one could have run.
        let gap = self.now - kind.rival_ended;
        kind.crowds_loop &= has_others || gap < kind.rival_cost * ALIKE_WITHIN;
        self.rivals.push(poll);
        self.pause_if_crowded(poll.kind);
    }

    /// A poll beside the loop has ended, or blocks. Returns whether it was a rival until now.
    pub(crate) fn remove_rival(&mut self, Departed { poll, .. }: Departed) -> bool {
        let is_it = |rival: &Running| rival.place == poll.place;
        let Some(position) = self.rivals.iter().position(is_it) else {
            return false;
        };
        self.rivals.swap_remove(position);
        self.end_pause_if(|pause| pause.kind == poll.kind);
        self.pause_if_crowded(poll.kind);
        true
    }

    fn rivals_of(&self, kind: usize) -> Nanos {
        self.rivals
            .iter()
            .filter(|rival| rival.kind == kind)
            .count() as Nanos
    }

    fn pause_if_crowded(&mut self, index: usize) {
        let (kind, rivals) = (&self.kinds.all[index], self.rivals_of(index));
        if kind.class != Class::NewIo || rivals == 0 || self.pause.is_some() {
            return;
        }
        // Other sites' tasks may be parts of the same requests, and would gain nothing.
        let is_older = |other: &&Kind<T>| {
            other.site == kind.site && matches!(other.class, Class::CheapIo | Class::ResumedIo)
        };
        let older = self.active_kinds().filter(is_older);
        let threads = rivals + 1;
        let their_wait = older.map(Kind::queued_work).sum::<Nanos>() * threads;
        if kind.crowds_loop || rivals > 1 && their_wait >= CROWDED_WAIT {
            let until_one_ends = kind.rival_cost.max(LONG_POLL_TURN) * threads;
            self.pause = Some(Pause {
                kind: index,
                ends: self.now + until_one_ends * ALIKE_WITHIN,
            });
            let kind = &mut self.kinds.all[index];
            (kind.crowds_loop, kind.is_paused) = (true, true);
        }
    }

    /// A rival that outlasts the pause may never end, so the evidence lapses too.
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
