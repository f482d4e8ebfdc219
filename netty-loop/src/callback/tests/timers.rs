use std::sync::Arc;
use std::time::Duration;

use crate::script::{Bomb, READ, Rig, elsewhere, logged, micros, millis};
use crate::{Context, Next, Reason, Timer};

/// A periodic callback that notes when it starts, takes each of `costs` in turn, and then cancels
/// itself.
fn ticks(rig: &Rig, costs: &'static [u64]) -> impl FnMut(&Context, &Timer) + use<> {
    let (world, notes, mut costs) = (rig.world.clone(), rig.notes.clone(), costs.iter());
    move |_, timer| {
        notes.add(world.elapsed().as_millis());
        match costs.next() {
            Some(&cost) => world.advance(millis(cost)),
            None => assert!(timer.cancel()),
        }
    }
}

fn run_timers(rig: &mut Rig) -> Vec<String> {
    while rig.metrics().timers > 0 {
        rig.turn();
    }
    rig.notes.take()
}

#[test]
fn timers_run_in_deadline_then_insertion_order_and_never_early() {
    let mut rig = Rig::new();
    for (delay, name) in [(2, "c"), (1, "a"), (2, "d"), (1, "b")] {
        rig.cx()
            .schedule(millis(delay), rig.notes.task(name))
            .unwrap();
    }
    rig.turn_for(millis(1) - Duration::from_nanos(1));
    assert!(rig.notes.take().is_empty());
    rig.world.advance(millis(5));
    rig.turn();
    assert_eq!(rig.notes.take(), ["a", "b", "c", "d"]);
}

#[test]
fn a_fixed_rate_counts_from_the_last_deadline_and_makes_up_missed_ticks() {
    let mut rig = Rig::new();
    let task = ticks(&rig, &[3, 25, 0, 0]);
    rig.cx()
        .schedule_at_fixed_rate(millis(5), millis(10), task)
        .unwrap();
    assert_eq!(run_timers(&mut rig), ["5", "15", "40", "40", "45"]);
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_the_run() {
    let mut rig = Rig::new();
    let task = ticks(&rig, &[3, 25]);
    rig.cx()
        .schedule_with_fixed_delay(millis(5), millis(10), task)
        .unwrap();
    assert_eq!(run_timers(&mut rig), ["5", "18", "53"]);
}

#[test]
fn a_timer_from_another_thread_counts_from_its_call_and_wakes_the_loop() {
    let mut rig = Rig::new();
    let (handle, world) = (rig.handle().clone(), rig.world.clone());
    rig.world.during_wait(move || {
        handle.schedule(millis(10), |_| {}).unwrap();
        world.advance(millis(4));
    });
    rig.turn();
    assert_eq!(rig.world.facts().signals, 1);
    run_timers(&mut rig);
    assert_eq!(rig.world.elapsed(), millis(10));
}

#[test]
fn a_periodic_timer_that_panics_stops() {
    let mut rig = Rig::new();
    let timer = rig.schedule_at_fixed_rate(millis(1), millis(1), |_, _| panic!("broken"));
    rig.turn();
    assert!(!timer.unwrap().is_pending());
    assert_eq!(rig.metrics().timers, 0);
    assert_eq!(logged("panicked")[0]["kind"], "timer");
}

#[test]
fn a_due_timer_that_an_earlier_one_cancels_does_not_run() {
    let mut rig = Rig::new();
    let later = rig
        .cx()
        .schedule(millis(2), rig.notes.task("later"))
        .unwrap();
    let notes = rig.notes.clone();
    let cancel = move |_: &Context| notes.add(elsewhere(|| later.cancel()));
    let earlier = rig.cx().schedule(millis(1), cancel).unwrap();
    rig.world.advance(millis(2));
    assert_eq!(run_timers(&mut rig), ["true"]);
    assert!(!earlier.cancel());
}

#[test]
fn memory_follows_live_timers_wherever_they_are_made_and_cancelled() {
    for case in 0..8 {
        let [made_here, armed, cancelled_here] = [1, 2, 4].map(|bit| case & bit != 0);
        let mut rig = Rig::new();
        let (handle, held) = (rig.handle().clone(), Arc::new(()));
        let make = || {
            let held = held.clone();
            handle.schedule(Duration::MAX, |_| drop(held)).unwrap()
        };
        let timer = if made_here { make() } else { elsewhere(make) };
        if armed {
            rig.turn_now();
        }
        let cancel = || timer.cancel();
        assert!(if cancelled_here {
            cancel()
        } else {
            elsewhere(cancel)
        });
        rig.turn_now();
        assert_eq!(
            (rig.metrics().timers, Arc::strong_count(&held)),
            (0, 1),
            "case {case}"
        );
    }
}

#[test]
fn a_cancelled_timers_destructor_may_panic() {
    let rig = Rig::new();
    let bomb = Bomb;
    assert!(rig.schedule(millis(1), |_| drop(bomb)).unwrap().cancel());
    assert_eq!(logged("panicked")[0]["kind"], "destructor");
}

#[test]
fn huge_durations_neither_panic_nor_fire_and_a_zero_period_is_refused() {
    let mut rig = Rig::new();
    let (cx, huge, zero) = (rig.cx(), Duration::MAX, Duration::ZERO);
    cx.schedule(huge, rig.notes.task("never")).unwrap();
    cx.schedule_at_fixed_rate(zero, huge, ticks(&rig, &[0]))
        .unwrap();
    cx.schedule_with_fixed_delay(zero, huge, ticks(&rig, &[0]))
        .unwrap();
    let rate = rig
        .schedule_at_fixed_rate(zero, zero, |_, _| {})
        .unwrap_err();
    let delay = rig
        .schedule_with_fixed_delay(zero, zero, |_, _| {})
        .unwrap_err();
    assert!(matches!(
        [rate.reason, delay.reason],
        [Reason::ZeroPeriod, Reason::ZeroPeriod]
    ));
    rig.turn_for(huge);
    rig.turn_for(Duration::from_secs(365 * 86_400));
    assert_eq!(rig.notes.take(), ["0", "0"]);
    rig.shutdown(huge, huge).unwrap();
    rig.run();
}

#[test]
fn an_always_ready_source_starves_neither_timers_nor_tasks() {
    let mut rig = Rig::new();
    let world = rig.world.clone();
    let (fd, _) = rig.watch("a", move |_| {
        world.advance(micros(100));
        Ok(Next::Again)
    });
    rig.world.fire(fd, READ);
    rig.execute_noting("task");
    rig.cx()
        .schedule(micros(200), rig.notes.task("timer"))
        .unwrap();
    let expected = ["a read", "task", "a read", "a read", "timer"];
    assert_eq!(run_timers(&mut rig), expected);
}
