//! The resident memory that idle tasks and armed timers take.

use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::operations::poll_once;
use super::rt;
use crate::probe;
use crate::sample::Sample;

pub async fn tasks(count: usize) -> Sample {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    let before = probe::memory();
    for _ in 0..count {
        rt::spawn(async {
            STARTED.fetch_add(1, Ordering::Relaxed);
            pending::<()>().await;
        });
    }
    while STARTED.load(Ordering::Relaxed) < count {
        rt::task::yield_now().await;
    }
    growth(before, count)
}

pub async fn timers(count: usize) -> Sample {
    let before = probe::memory();
    let mut timers = Vec::with_capacity(count);
    for index in 0..count {
        let mut timer = Box::pin(rt::time::sleep(Duration::from_millis(
            3_600_000 + index as u64,
        )));
        assert!(
            poll_once(&mut timer).await.is_pending(),
            "a timer fired an hour early"
        );
        timers.push(timer);
    }
    // A runtime may finish arming timers only between polls.
    rt::task::yield_now().await;
    growth(before, count)
}

fn growth(before: u64, count: usize) -> Sample {
    Sample {
        bytes: probe::memory().saturating_sub(before) as f64 / count as f64,
        ..Sample::default()
    }
}
