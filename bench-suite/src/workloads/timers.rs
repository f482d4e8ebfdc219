//! How late a short sleep wakes.

use std::time::{Duration, Instant};

use super::rt;
use crate::plan::Timing;
use crate::probe;
use crate::sample::Sample;

const SLEEP: Duration = Duration::from_millis(1);

pub async fn lateness(tasks: usize, timing: Timing) -> Sample {
    sleep_for(tasks, timing.warm_up).await;
    let before = probe::clocks();
    let slept = sleep_for(tasks, timing.duration).await;
    let mut sample = Sample::default().between(before, probe::clocks());
    for slept in slept {
        match slept.checked_sub(SLEEP) {
            Some(late) => sample.latency.record(late),
            None => sample.early += 1,
        }
    }
    sample
}

/// Returns how long each sleep really took.
async fn sleep_for(tasks: usize, duration: Duration) -> Vec<Duration> {
    let end = Instant::now() + duration;
    let sleeper = move || async move {
        let mut slept = Vec::new();
        while slept.is_empty() || Instant::now() < end {
            let start = Instant::now();
            rt::time::sleep(SLEEP).await;
            slept.push(start.elapsed());
        }
        slept
    };
    let sleepers: Vec<_> = (0..tasks).map(|_| rt::spawn(sleeper())).collect();
    let mut slept = Vec::new();
    for sleeper in sleepers {
        slept.extend(sleeper.await.expect("a sleeper does not panic"));
    }
    slept
}
