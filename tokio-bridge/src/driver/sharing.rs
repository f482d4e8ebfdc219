//! When a loop offers its backlog to an idle one.
//!
//! Moving a task costs a signal between cores, far more than a cheap poll. So a loop shares at once
//! only if its polls have lately been slow, and otherwise after it has been busy for a while.

use std::time::{Duration, Instant};

use crate::cell::Serial;
use crate::scheduler::{Seat, share_backlog};

/// How long a loop is busy before it looks for an idle one, and then between looks.
const SHARE_AFTER: Duration = Duration::from_micros(50);
/// A loop that has been busy this long has more than it can do, even if its tasks take turns.
const SATURATED: Duration = Duration::from_micros(500);
/// A poll that is worth a signal.
const SLOW_POLL: Duration = Duration::from_micros(50);
/// How many turns of cheap polls make up for one of slow ones.
const MEMORY: u8 = 8;

pub(super) struct Sharing {
    busy_since: Instant,
    next_look: Instant,
    turn_start: Instant,
    polls_in_turn: u32,
    last_polled: Option<Serial>,
    /// Counts down from [`MEMORY`]. It starts there, since a takeover follows a slow poll.
    slow_lately: u8,
}

impl Sharing {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            busy_since: now,
            next_look: now,
            turn_start: now,
            polls_in_turn: 0,
            last_polled: None,
            slow_lately: MEMORY,
        }
    }

    pub(super) fn begin_turn(&mut self, seat: &Seat, now: Instant, after_break: bool) {
        (self.turn_start, self.polls_in_turn) = (now, 0);
        if after_break {
            self.busy_since = now;
        }
        let busy_for = now.saturating_duration_since(self.busy_since);
        if busy_for >= SHARE_AFTER && now >= self.next_look {
            self.next_look = now + SHARE_AFTER;
            let is_saturated = busy_for >= SATURATED && self.slow_lately > 0;
            share_backlog(seat, self.last_polled.filter(|_| is_saturated));
        }
    }

    #[inline]
    pub(super) fn before_poll(&self, seat: &Seat) {
        if self.slow_lately > 0 {
            share_backlog(seat, None);
        }
    }

    #[inline]
    pub(super) fn note_poll(&mut self, task: Serial) {
        self.last_polled = Some(task);
        self.polls_in_turn = self.polls_in_turn.saturating_add(1);
    }

    pub(super) fn end_turn(&mut self, end: Instant) {
        if self.polls_in_turn > 0 {
            let was_slow =
                end.saturating_duration_since(self.turn_start) >= SLOW_POLL * self.polls_in_turn;
            self.slow_lately = if was_slow {
                MEMORY
            } else {
                self.slow_lately.saturating_sub(1)
            };
        }
    }
}
