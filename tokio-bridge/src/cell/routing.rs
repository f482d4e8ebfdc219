//! The lane rules: which wakes and spawns may go ahead of the busy tasks.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use netty_loop::engine::Lane;

use super::header::{Header, Kind, Ticket};
use super::polling::{self, Cause, Polling};

/// The longest chain of wakes that inherits a lane. Each use of a socket starts a new chain.
const HOPS: u8 = 8;
/// How many wakes and spawns of one poll inherit its lane.
const HEIRS: u8 = 4;
/// How many, in a chain from a socket, may still go to the time-capped lane: one read of an HTTP/2
/// connection can start dozens of requests.
const LESSER_HEIRS: u8 = 64;
const LESSER_HOPS: u8 = 2;

/// Polls this long are background work, unless a request is waiting for them.
const COSTLY: Duration = Duration::from_micros(10);
/// Polls this long are background work whoever is waiting.
const HEAVY: Duration = Duration::from_micros(100);
/// Polls this long are worth a thread of their own.
const BLOCKING: Duration = Duration::from_millis(1);

impl Ticket {
    /// Whether the task is one of a burst too large for the I/O lane.
    #[inline]
    pub(crate) fn is_lesser_heir(self) -> bool {
        self.from_socket && self.lane == Lane::Due
    }

    /// Whether the task has its lane from another task, and not from the selector.
    #[inline]
    pub(crate) fn is_heir(self) -> bool {
        self.lane == Lane::Io && self.hops < HOPS
    }
}

const SOCKET: Ticket = Ticket {
    lane: Lane::Io,
    hops: HOPS,
    from_socket: true,
    ..Ticket::TASK
};
const DUE: Ticket = Ticket {
    lane: Lane::Due,
    hops: HOPS,
    ..Ticket::TASK
};

/// The ticket of a task that this thread is about to spawn.
#[inline]
pub(crate) fn for_spawn(kind: Kind) -> Ticket {
    polling::update(|polling| {
        polling.spawns = polling.spawns.saturating_add(1);
        match (kind, std::mem::take(&mut polling.accepted)) {
            (Kind::Background, _) => Ticket::TASK,
            (_, true) => SOCKET,
            (_, false) => bequeath(polling).unwrap_or(Ticket::TASK),
        }
    })
}

/// Sets the ticket of a task that this thread has woken.
#[inline]
pub(crate) fn for_wake(task: &Header, during_own_poll: bool) {
    task.set_ticket(if task.yielded.load(Relaxed) {
        const {
            Ticket {
                yielded: true,
                ..Ticket::TASK
            }
            .pack()
        }
    } else if task.kind == Kind::Background {
        Ticket::TASK.pack()
    } else {
        polling::update(|polling| earn(task, during_own_poll, polling).pack())
    });
}

#[inline]
fn earn(task: &Header, during_own_poll: bool, polling: &mut Polling) -> Ticket {
    let offered = match polling.cause {
        Cause::Socket => return SOCKET,
        Cause::Outside => Some(DUE),
        Cause::Poll(own) if during_own_poll => next_hop(own.unpack()),
        Cause::Poll(_) => bequeath(polling),
    };
    // A connection's cost is system calls, and once it is in the task lane its requests are too.
    if task.uses_socket.load(Relaxed) {
        let fallback = if during_own_poll {
            Ticket::TASK
        } else {
            Ticket { hops: 0, ..DUE }
        };
        return offered.unwrap_or(fallback);
    }
    let Some(offered) = offered else {
        return Ticket::TASK;
    };
    let too_slow = if offered.from_socket {
        &task.heavy
    } else {
        &task.costly
    };
    Ticket {
        timed: true,
        ..if too_slow.holds() {
            Ticket::TASK
        } else {
            offered
        }
    }
}

#[inline]
fn next_hop(ticket: Ticket) -> Option<Ticket> {
    Some(Ticket {
        hops: ticket.hops.checked_sub(1)?,
        timed: false,
        ..ticket
    })
}

#[inline]
fn bequeath(polling: &mut Polling) -> Option<Ticket> {
    let Cause::Poll(ticket) = polling.cause else {
        return None;
    };
    let heir = next_hop(ticket.unpack())?;
    polling.heirs = polling.heirs.saturating_add(1);
    if polling.heirs <= HEIRS {
        return Some(heir);
    }
    let lesser = Ticket {
        lane: Lane::Due,
        hops: heir.hops.min(LESSER_HOPS),
        ..heir
    };
    (heir.from_socket && polling.heirs <= LESSER_HEIRS).then_some(lesser)
}

pub(super) fn record_cost(task: &Header, cost: Duration) {
    task.costly.record(cost, COSTLY);
    task.heavy.record(cost, HEAVY);
    task.blocking.record(cost, BLOCKING);
}

/// Notes that the polled task has to wait for a socket.
#[inline]
pub(crate) fn note_socket_wait() {
    polling::update(|polling| polling.used_socket = true);
}

/// Notes that the polled task found a socket ready, so what it wakes next is part of a request.
#[inline]
pub(crate) fn note_socket_ready() {
    polling::update(|polling| {
        polling.used_socket = true;
        if matches!(polling.cause, Cause::Poll(_)) && polling.kind != Kind::Background {
            polling.cause = Cause::Poll(SOCKET.pack());
        }
    });
}

/// Notes that this thread accepted a connection, whose task is presumably its next spawn.
pub(crate) fn note_accept() {
    polling::update(|polling| polling.accepted = true);
}
