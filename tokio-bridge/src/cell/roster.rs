//! The live tasks of one loop or `LocalSet`, so that shutdown can reach them all.
//!
//! A task is counted from its spawn, but listed only once a poll leaves it pending. Until then it is
//! in a queue or being polled, where shutdown finds it anyway, and a task that finishes in its first
//! poll never takes the lock.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Waker;

use slab::Slab;

use crate::util::{lock, wake_all};

#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Roster {
    alive: AtomicUsize,
    /// `None` once closed.
    listed: Mutex<Option<Slab<Waker>>>,
}

impl Roster {
    pub(crate) fn new() -> Self {
        Self {
            alive: AtomicUsize::new(0),
            listed: Mutex::new(Some(Slab::new())),
        }
    }

    #[inline]
    pub(crate) fn alive(&self) -> usize {
        self.alive.load(SeqCst)
    }

    #[inline]
    pub(crate) fn count_in(&self) {
        self.alive.fetch_add(1, SeqCst);
    }

    #[inline]
    pub(crate) fn count_out(&self) {
        self.alive.fetch_sub(1, SeqCst);
    }

    /// Lists a task, unless shutdown has begun.
    pub(super) fn list(&self, waker: &Waker) -> Option<usize> {
        Some(lock(&self.listed).as_mut()?.insert(waker.clone()))
    }

    pub(super) fn unlist(&self, key: usize) {
        let _dropped_unlocked = lock(&self.listed).as_mut().map(|listed| listed.remove(key));
    }

    /// Refuses further listings and wakes every listed task, which brings it to a queue.
    pub(crate) fn close(&self) {
        let listed = lock(&self.listed).take();
        wake_all(listed.into_iter().flatten().map(|(_, waker)| waker));
    }
}
