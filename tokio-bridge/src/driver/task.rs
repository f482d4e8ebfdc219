//! The real tokio task that drives a loop.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::teardown;
use super::turns::LoopDriver;
use crate::primitives::{spawn_driver, spawn_thread};
use crate::scheduler::{Epoch, Group, Seat};

/// Starts the first driver of each loop.
pub(crate) fn start(group: &Arc<Group>) {
    for index in 0..group.loops.len() {
        spawn(group, index, Epoch::default());
    }
}

/// Starts a driver that holds the baton of loop `index` as `epoch`.
pub(super) fn spawn(group: &Arc<Group>, index: usize, epoch: Epoch) {
    let tenure = Tenure::begin(group, index, epoch);
    spawn_driver(&group.real, async move {
        let seat = tenure.seat();
        let mut turns = pin!(LoopDriver::new(seat, step_aside).run());
        poll_fn(|cx| seat.occupy(|| turns.as_mut().poll(cx))).await;
    });
}

/// Passes this thread's loop to a new driver. The old one ends when the current poll returns.
pub(crate) fn hand_over(seat: &Seat) {
    if let Some(epoch) = seat.vacate() {
        spawn(&seat.group, seat.index, epoch);
    }
    if teardown::unseat(&seat.group) {
        // Shutdown has begun. The caller may hold a lock that a task's destructor needs.
        let group = seat.group.clone();
        spawn_thread(move || {
            let _context = group.real.enter();
            teardown::finish(&group);
        });
    }
}

/// A takeover without the wait for it, before a poll that is expected to block.
fn step_aside(seat: &Seat) {
    if let Some(epoch) = seat.resign() {
        spawn(&seat.group, seat.index, epoch);
        seat.displace_peer();
    }
}

/// Notices the end of a driver, which is the only sign that a stock runtime has shut down.
pub(super) struct Tenure(Seat);

impl Tenure {
    pub(super) fn begin(group: &Arc<Group>, index: usize, epoch: Epoch) -> Self {
        group.drivers.fetch_add(1, SeqCst);
        group.seated_drivers.fetch_add(1, SeqCst);
        // The poll that lost the loop may not end for a long time.
        group.loops[index].written.push_all();
        Self(Seat::new(group.clone(), index, epoch))
    }

    pub(super) fn seat(&self) -> &Seat {
        &self.0
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        let group = &self.0.group;
        let was_dropped_in_office = self.0.drives_loop();
        if was_dropped_in_office || group.is_closing() {
            teardown::sweep(group);
        }
        if !self.0.is_vacated() {
            teardown::unseat(group);
        }
        group.drivers.fetch_sub(1, SeqCst);
        if group.seated_drivers.load(SeqCst) == 0 {
            teardown::finish(group);
        }
    }
}
