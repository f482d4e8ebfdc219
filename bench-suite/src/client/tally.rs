//! One flow's schedule and figures, during one stretch of load.

use std::time::{Duration, Instant};

use crate::plan::Pacing;
use crate::sample::{Latencies, Sample};

pub struct Tally {
    pacing: Pacing,
    start: Instant,
    end: Instant,
    /// Seeded alike for every subject, so that all meet the same arrivals.
    random: fastrand::Rng,
    scheduled: u64,
    next_due: Option<Instant>,
    /// How long after their due times the client came to its requests.
    delays: Latencies,
    answered_by_end: u64,
    last_answer: Instant,
    sample: Sample,
}

impl Tally {
    pub fn new(pacing: Pacing, seed: u64) -> Self {
        let now = Instant::now();
        Self {
            pacing,
            start: now,
            end: now,
            random: fastrand::Rng::with_seed(seed),
            scheduled: 0,
            next_due: None,
            delays: Latencies::default(),
            answered_by_end: 0,
            last_answer: now,
            sample: Sample::default(),
        }
    }

    pub fn begin(&mut self, start: Instant, end: Instant) {
        (self.start, self.end, self.last_answer) = (start, end, end);
        self.schedule_next();
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.next_due
    }

    /// The due time of a request that has fallen due.
    pub fn take_due(&mut self, now: Instant) -> Option<Instant> {
        let due = self.next_due.filter(|&due| due <= now)?;
        self.delays.record(now - due);
        self.schedule_next();
        Some(due)
    }

    /// Whether an answer at this time is followed by a new request.
    pub fn resends(&self, now: Instant) -> bool {
        self.pacing == Pacing::Closed && now < self.end
    }

    pub fn answer(&mut self, due: Instant, now: Instant) {
        self.sample.latency.record(now - due);
        self.answered_by_end += u64::from(now <= self.end);
        self.last_answer = self.last_answer.max(now);
    }

    /// An unanswered request stays in the histogram, with the time that it has waited so far.
    pub fn give_up_on(&mut self, due: Instant) {
        self.sample.unanswered += 1;
        self.sample.latency.record(due.elapsed());
    }

    /// Few or long requests are counted up to the last answer. Cut off at the end, the rate would
    /// leave out work in progress, and more of it where the server shares its time among them.
    pub fn finish(self, bulky: bool) -> Sample {
        let answers = self.sample.latency.count() - self.sample.unanswered;
        let most_came_late = self.answered_by_end * 2 < answers;
        let (answers, end) = if bulky || most_came_late || self.pacing != Pacing::Closed {
            (answers, self.last_answer)
        } else {
            (self.answered_by_end, self.end)
        };
        Sample {
            rate: answers as f64 / (end - self.start).as_secs_f64(),
            client_delay: self.delays.micros_at(0.99),
            ..self.sample
        }
    }

    fn schedule_next(&mut self) {
        let (rate, offset) = match self.pacing {
            Pacing::Open(rate) => (rate, 0.0),
            Pacing::Scattered(rate) => (rate, self.random.f64()),
            Pacing::Closed | Pacing::Idle => return,
        };
        let seconds = (self.scheduled as f64 + offset) / rate as f64;
        self.scheduled += 1;
        let due = self.start + Duration::from_secs_f64(seconds);
        self.next_due = (due < self.end).then_some(due);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_shorter_than_a_round_trip_still_has_a_rate() {
        let (mut tally, start) = (Tally::new(Pacing::Closed, 1), Instant::now());
        tally.begin(start, start + Duration::from_secs(1));
        (0..10).for_each(|_| tally.answer(start, start + Duration::from_secs(2)));
        assert_eq!(tally.finish(false).rate, 5.0);
    }
}
