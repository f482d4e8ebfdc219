//! Running one lane until its time is up, with few clock reads, and naming work that stalls it.

use std::ops::ControlFlow;
use std::panic::Location;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::control::Control;
use super::driver::{Driver, Lane, Origin, Step};

/// While tasks are cheap, the clock is read once for this many.
pub(super) const STRIDE: usize = 8;
/// A task is cheap if reading the clock after it would be a noticeable part of its cost.
pub(super) const CHEAP: Duration = Duration::from_nanos(500);
/// A stride that took this long hid a slow task.
pub(super) const OVERRUN: Duration = Duration::from_micros(20);
/// How many cheap tasks in a row earn a stride, at the start of a slice and after an overrun.
pub(super) const TRUST: u32 = 4;
pub(super) const TRUST_AFTER_OVERRUN: u32 = 1024;

/// What ends a slice, if its lane does not run dry first. At least one entry runs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Limit {
    Time(Duration),
    Count(usize),
}

#[derive(Debug)]
pub(super) struct Slicer {
    /// Cheap tasks still to be timed one by one.
    probation: u32,
    stall_threshold: Duration,
    stall_warnings: Backoff,
}

impl Slicer {
    pub(super) fn new(stall_threshold: Duration) -> Self {
        let stall_warnings = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
        Self {
            probation: TRUST,
            stall_threshold,
            stall_warnings,
        }
    }

    /// Runs `lane` from `start`, and returns when that ended: `start` itself if it was empty.
    #[inline]
    pub(super) fn run<D: Driver>(
        &mut self,
        driver: &mut D,
        control: &Control,
        lane: Lane,
        start: Instant,
        limit: Limit,
    ) -> ControlFlow<(), Instant> {
        self.run_each(
            driver,
            control,
            |driver| driver.run_next(lane),
            start,
            limit,
        )
    }

    /// As [`run`](Self::run), for the work that `run_next` finds.
    #[inline]
    pub(super) fn run_each<D: Driver>(
        &mut self,
        driver: &mut D,
        control: &Control,
        run_next: impl Fn(&mut D) -> Step,
        start: Instant,
        limit: Limit,
    ) -> ControlFlow<(), Instant> {
        self.probation = self.probation.max(TRUST);
        let mut untimed = [Location::caller(); STRIDE];
        let (mut last_read, mut ran) = (start, 0);
        loop {
            let mut stride = if self.probation == 0 { STRIDE } else { 1 };
            if let Limit::Count(count) = limit {
                stride = stride.min(count - ran);
            }
            let (mut batch, mut step) = (0, Step::Empty);
            while batch < stride {
                step = run_next(driver);
                let Step::Ran(origin) = step else { break };
                untimed[batch] = origin;
                batch += 1;
            }
            if batch > 0 && !matches!(step, Step::HandedOver) {
                let now = driver.now();
                self.judge(
                    control,
                    &untimed[..batch],
                    now.saturating_duration_since(last_read),
                    now,
                );
                last_read = now;
            }
            ran += batch;
            let has_room = match (step, limit) {
                (Step::Stop | Step::HandedOver, _) => return ControlFlow::Break(()),
                (Step::Empty, _) => false,
                (Step::Ran(_), Limit::Time(time)) => {
                    last_read.saturating_duration_since(start) < time
                }
                (Step::Ran(_), Limit::Count(count)) => ran < count,
            };
            if !has_room {
                return ControlFlow::Continue(last_read);
            }
        }
    }

    #[inline]
    fn judge(&mut self, control: &Control, batch: &[Origin], held: Duration, now: Instant) {
        self.probation = if held < CHEAP * batch.len() as u32 {
            self.probation.saturating_sub(1)
        } else if held >= OVERRUN && !(1..=TRUST).contains(&self.probation) {
            // Slow tasks hide among cheap ones here, or still do.
            TRUST_AFTER_OVERRUN
        } else {
            self.probation.max(TRUST)
        };
        if held >= self.stall_threshold {
            self.report_stall(control, batch, held, now);
        }
    }

    #[cold]
    fn report_stall(&mut self, control: &Control, batch: &[Origin], held: Duration, now: Instant) {
        control.counters.stalls.add(1);
        if self.stall_warnings.allow(now) {
            let mut suspects: Vec<String> = batch.iter().map(ToString::to_string).collect();
            suspects.sort();
            suspects.dedup();
            let spawned_at = suspects.join(" or ");
            let held_ms = held.as_millis() as u64;
            tracing::warn!(spawned_at, held_ms, "a task stalled its event loop");
        }
    }
}
