//! Several loops that share the work and shut down as one.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::error::WaitError;
use super::event_loop::EventLoop;
use super::lifecycle::Termination;
use super::state::Handle;
use crate::ConfigError;

/// Owns several loops, and hands them out in rotation. Dropping it drops them all.
#[derive(Debug)]
#[must_use = "dropping a group shuts its loops down"]
pub struct Group {
    loops: Vec<EventLoop>,
    next: AtomicUsize,
}

impl Group {
    pub(super) fn new(loops: Vec<EventLoop>) -> Self {
        let next = AtomicUsize::new(0);
        Self { loops, next }
    }

    /// The loop whose turn it is to get work.
    pub fn next(&self) -> &Handle {
        &self.loops[self.next.fetch_add(1, Relaxed) % self.loops.len()]
    }

    /// Every loop.
    pub fn handles(&self) -> impl ExactSizeIterator<Item = &Handle> + Clone {
        self.loops.iter().map(EventLoop::handle)
    }

    /// [`Handle::set_io_ratio`] on every loop.
    pub fn set_io_ratio(&self, percent: u8) -> Result<(), ConfigError> {
        self.handles().try_for_each(|one| one.set_io_ratio(percent))
    }

    /// [`Handle::rebuild_selector`] on every loop.
    pub fn rebuild_selectors(&self) {
        self.handles().for_each(Handle::rebuild_selector);
    }

    /// [`Handle::shutdown_gracefully`] on every loop.
    pub fn shutdown_gracefully(&self) {
        self.handles().for_each(Handle::shutdown_gracefully);
    }

    /// [`Handle::shutdown`] on every loop.
    pub fn shutdown(&self, quiet_period: Duration, timeout: Duration) -> Result<(), ConfigError> {
        self.handles()
            .try_for_each(|one| one.shutdown(quiet_period, timeout))
    }

    /// Blocks until every loop has terminated, for at most `timeout` in all.
    pub fn await_termination(&self, timeout: Duration) -> Result<Termination, WaitError> {
        if self.handles().any(Handle::in_event_loop) {
            return Err(WaitError::OwnThread);
        }
        let (start, mut total) = (Instant::now(), Termination::default());
        for one in self.handles() {
            let left = timeout.saturating_sub(start.elapsed());
            total.unrun_tasks += one.await_termination(left)?.unrun_tasks;
        }
        Ok(total)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // All begin before any is waited for, so that their timeouts run side by side.
        self.handles().for_each(Handle::shutdown_promptly);
    }
}
