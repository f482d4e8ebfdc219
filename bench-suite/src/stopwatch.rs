//! Times batches of an operation, for the suite and for criterion alike.

use std::time::{Duration, Instant};

use crate::plan::Timing;
use crate::probe;
use crate::sample::Sample;

/// When to stop repeating.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Time(Timing),
    Batches(u64),
}

/// Runs `batch`, which returns the number of operations that it did, up to the limit.
pub async fn repeat<F: Future<Output = usize>>(
    limit: Limit,
    mut batch: impl FnMut() -> F,
) -> Sample {
    let (warm_up, duration, batches) = match limit {
        Limit::Time(timing) => (timing.warm_up, timing.duration, 1),
        Limit::Batches(batches) => (Duration::ZERO, Duration::ZERO, batches),
    };
    let start = Instant::now();
    while start.elapsed() < warm_up {
        batch().await;
    }
    let (before, start) = (probe::clocks(), Instant::now());
    let (mut done, mut operations) = (0, 0);
    while done < batches || start.elapsed() < duration {
        operations += batch().await;
        done += 1;
    }
    let rate = operations as f64 / start.elapsed().as_secs_f64();
    Sample {
        rate,
        ..Sample::default()
    }
    .between(before, probe::clocks())
}
