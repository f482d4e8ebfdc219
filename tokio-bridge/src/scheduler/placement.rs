//! Which loop gets a new task, and moving a backlog to a loop that has nothing to do.

use std::cell::Cell;

use netty_loop::engine::Lane;

use super::baton::Then;
use super::group::Group;
use super::lanes::Lanes;
use super::seat::Seat;
use crate::cell::polling::Polling;
use crate::cell::{Runnable, Serial};
use crate::primitives::per_thread;

/// Later spawns of one poll stay local, unexamined; a backlog is cheaper to move as a whole.
const EXAMINED_SPAWNS: u8 = 8;
/// How many loops are compared, so that a spawn costs the same on any number of cores.
const SAMPLE: usize = 4;

/// The loop for a task that this thread is about to spawn.
#[inline]
pub(super) fn for_spawn(group: &Group, seat: Option<&Seat>, polling: &Polling) -> usize {
    match seat {
        _ if group.loops.len() == 1 => 0,
        Some(seat) if !polling.accepted => from_loop(seat, polling.spawns),
        _ => least_loaded(group),
    }
}

#[inline]
fn from_loop(seat: &Seat, earlier_spawns: u8) -> usize {
    if earlier_spawns >= EXAMINED_SPAWNS {
        return seat.index;
    }
    let emptiest = least_loaded(&seat.group);
    let clearly_more = |other: usize| 2 * other + 8;
    let is_crowded =
        seat.event_loop().roster.alive() > clearly_more(seat.group.loops[emptiest].roster.alive());
    if is_crowded { emptiest } else { seat.index }
}

/// The emptiest of a few loops. They rotate, so ties go round and every loop gets its look.
fn least_loaded(group: &Group) -> usize {
    let loops = &group.loops;
    let first = rotate(loops.len());
    let sample = (first..first + loops.len().min(SAMPLE)).map(|index| index % loops.len());
    sample
        .min_by_key(|&index| loops[index].roster.alive())
        .unwrap_or(0)
}

/// Each of `0..count` in turn, on this thread.
fn rotate(count: usize) -> usize {
    per_thread!(static NEXT: Cell<usize> = const { Cell::new(0) });
    NEXT.replace(NEXT.get().wrapping_add(1)) % count
}

fn parked_peer(seat: &Seat) -> Option<usize> {
    let loops = &seat.group.loops;
    let mut peers = (1..loops.len()).map(|offset| (seat.index + offset) % loops.len());
    peers.find(|&index| loops[index].is_parked())
}

/// Sends half of what is queued to a parked loop, if there is one. Sockets follow their tasks.
///
/// A lone task that a socket woke goes too, if it has been competing with `rival`.
pub(crate) fn share_backlog(seat: &Seat, rival: Option<Serial>) {
    let Some(peer) = parked_peer(seat) else {
        return;
    };
    let surplus = |lanes: &mut Lanes| -> Vec<Runnable> {
        let is_another =
            |task: &Runnable| rival.is_some_and(|rival| rival != task.metadata().serial());
        if lanes.len() == 1 && lanes.first_for_io().is_some_and(is_another) {
            return lanes.pop(Lane::Io).into_iter().collect();
        }
        lanes.split()
    };
    for task in seat
        .lanes(|lanes| (surplus(lanes), Then::Stay))
        .into_iter()
        .flatten()
    {
        task.metadata().move_to(peer);
        seat.enqueue(task);
    }
    seat.release_peer();
}
