//! Timers that could fire early, never, or stay in memory.

use std::future::pending;
use std::pin::pin;
use std::thread;
use std::time::Duration;

use bridge_tests::for_each_flavor;
use futures::FutureExt;

use super::harness::{from_outside, in_task, nap, run_task, runtime};
use super::subject::time::{Instant, interval, sleep, sleep_until, timeout};
use super::subject::{select, spawn};
use crate::probes::{HOUR, MILLISECOND, begin, eventually};
use crate::process::{heap_bytes, interrupt_other_threads, isolated};

#[test]
fn a_wait_that_signals_interrupt_keeps_its_deadline() {
    isolated(|| {
        from_outside(|handle| {
            let sleeper = handle.spawn(async {
                let deadline = Instant::now() + 50 * MILLISECOND;
                sleep_until(deadline).await;
                assert!(Instant::now() >= deadline);
            });
            // A wait that began afresh after each signal would never end.
            eventually(|| {
                interrupt_other_threads();
                sleeper.is_finished()
            });
            handle.block_on(sleeper).unwrap();
        })
    });
}

#[test]
fn huge_durations_neither_panic_nor_fire() {
    let huge = [
        Duration::MAX,
        Duration::from_secs(i64::MAX as u64 / 2),
        Duration::from_millis(u64::MAX),
        Duration::from_nanos(u64::MAX),
        Duration::from_millis(1 << 32),
        Duration::from_millis(1 << 31),
    ];
    for_each_flavor(move |flavor| {
        let runtime = runtime(flavor);
        for duration in huge {
            let waiter = runtime.spawn(async move {
                let mut ticks = interval(duration);
                ticks.tick().await;
                select! {
                    () = sleep(duration) => {}
                    _ = timeout(duration, pending::<()>()) => {}
                    _ = ticks.tick() => {}
                }
            });
            // The loop waits with no nearer timer, too.
            runtime
                .block_on(runtime.spawn_blocking(|| thread::sleep(2 * MILLISECOND)))
                .unwrap();
            run_task(&runtime, nap());
            assert!(!waiter.is_finished(), "{duration:?}");
        }
        runtime.shutdown_timeout(Duration::MAX);
    });
}

#[test]
fn zero_durations_and_past_deadlines_fire() {
    in_task(|| async {
        sleep(Duration::ZERO).await;
        assert_eq!(timeout(Duration::ZERO, async { 7 }).await, Ok(7));
        timeout(Duration::ZERO, pending::<()>()).await.unwrap_err();
        let mut timer = pin!(sleep(Duration::MAX));
        begin(&mut timer).await;
        timer.as_mut().reset(Instant::now() - HOUR);
        timer.await;
    });
}

#[test]
fn cancelled_timers_free_their_memory_wherever_they_are_dropped() {
    async fn arm_and_cancel() {
        let armed = || {
            let mut timers = Vec::from_iter((0..200).map(|_| Box::pin(sleep(HOUR))));
            assert!(
                timers
                    .iter_mut()
                    .all(|timer| timer.now_or_never().is_none())
            );
            timers
        };
        let (here, in_a_task, on_a_thread) = (armed(), armed(), armed());
        drop(here);
        spawn(async { drop(in_a_task) }).await.unwrap();
        thread::spawn(|| drop(on_a_thread)).join().unwrap();
    }
    isolated(|| {
        in_task(|| async {
            // An earlier timer keeps the cancelled ones from the head of the queue.
            let mut earlier = pin!(sleep(HOUR / 2));
            begin(&mut earlier).await;
            arm_and_cancel().await;
            let before = heap_bytes();
            for _ in 0..100 {
                arm_and_cancel().await;
            }
            // This leaves room for a second loop's queue, and not for 8 bytes a timer of one kind.
            let growth = heap_bytes().saturating_sub(before);
            assert!(growth < 100 * 200 * 8, "{growth} bytes");
        })
    });
}
