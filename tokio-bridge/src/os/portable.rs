//! Other systems tell nothing of a thread, so every long poll is taken to be computing.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Debug)]
pub(crate) struct OsThread(u64);

impl OsThread {
    pub(crate) fn current() -> Self {
        static IDS: AtomicU64 = AtomicU64::new(1);
        thread_local!(static ID: u64 = IDS.fetch_add(1, Relaxed));
        Self(ID.with(|id| *id))
    }

    pub(crate) fn id(&self) -> u64 {
        self.0
    }

    pub(crate) fn cpu_time(&self) -> Option<u64> {
        None
    }

    pub(crate) fn is_blocked(&self) -> Option<bool> {
        None
    }

    pub(crate) fn request_slice(&self, _: u64, _: Option<bool>) {}
}

pub(crate) fn own_sleeps() -> Option<u64> {
    None
}

pub(crate) fn precisely<R>(wait: impl FnOnce() -> R) -> R {
    wait()
}

pub(crate) fn has_children() -> bool {
    false
}

pub(crate) fn cpu_quota() -> Option<usize> {
    None
}

pub(crate) fn process_cpu_time() -> Option<u64> {
    None
}

pub(crate) fn make_room_for_descriptors(_: u64) {}

pub(crate) const HOLD: i32 = 0;

pub(crate) fn can_hold(_: BorrowedFd<'_>) -> bool {
    false
}

pub(crate) fn push(_: BorrowedFd<'_>) {}

pub(crate) fn own_cpu_time() -> Option<u64> {
    None
}

pub(crate) fn cores() -> usize {
    usize::MAX
}
