//! Spacing out something that may repeat without end.

use std::time::{Duration, Instant};

/// Allows an action at intervals that double up to a limit, and start over after a quiet spell.
#[derive(Debug)]
pub(super) struct Backoff {
    shortest: Duration,
    longest: Duration,
    interval: Duration,
    last: Option<Instant>,
}

impl Backoff {
    pub(super) fn new(shortest: Duration, longest: Duration) -> Self {
        Self {
            shortest,
            longest,
            interval: shortest,
            last: None,
        }
    }

    /// Whether the action may happen now. If so, it counts as done.
    pub(super) fn allow(&mut self, now: Instant) -> bool {
        self.interval = match self.last.map(|last| now.saturating_duration_since(last)) {
            Some(quiet) if quiet < self.interval => return false,
            Some(quiet) if quiet < self.longest * 2 => self.longest.min(self.interval * 2),
            _ => self.shortest,
        };
        self.last = Some(now);
        true
    }
}
