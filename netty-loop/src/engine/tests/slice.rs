//! When a slice reads the clock, and the stall warning.

use std::time::Duration;

use super::{queue_tasks, task_phase};
use crate::engine::budget::FLOOR;
use crate::engine::slice::{CHEAP, OVERRUN, STRIDE, TRUST, TRUST_AFTER_OVERRUN};
use crate::script::{READ, Rig, logged, micros, millis};
use crate::{Builder, Next};

/// Takes a turn, and returns how often it read the clock beyond what an empty turn does.
fn clock_reads(rig: &mut Rig) -> usize {
    let before = rig.world.facts().clock_reads;
    rig.turn();
    rig.world.facts().clock_reads - before - 1
}

#[test]
fn cheap_tasks_earn_one_clock_read_a_stride() {
    let trust = TRUST as usize;
    for (tasks, reads) in [
        (trust, trust),
        (trust + STRIDE, trust + 1),
        (trust + STRIDE + 1, trust + 2),
    ] {
        let mut rig = Rig::new();
        queue_tasks(&rig, tasks, Duration::ZERO);
        assert_eq!(clock_reads(&mut rig), reads);
    }
}

#[test]
fn other_tasks_are_timed_one_by_one() {
    let mut rig = Rig::with(Builder::new().io_ratio(100));
    queue_tasks(&rig, 100, CHEAP);
    assert_eq!(clock_reads(&mut rig), 100);
}

#[test]
fn a_slice_of_slow_tasks_ends_within_one_task_of_its_deadline() {
    let floor = Duration::from_nanos(FLOOR as u64);
    for cost in [micros(3), micros(7), millis(1)] {
        let mut rig = Rig::new();
        // Cheap tasks in an earlier slice earn these no trust.
        queue_tasks(&rig, 100, Duration::ZERO);
        rig.turn();
        queue_tasks(&rig, 100, cost);
        assert!((floor..floor + cost).contains(&task_phase(&mut rig)));
    }
}

#[test]
fn a_slow_task_that_hid_in_a_stride_ends_the_thinning_for_long() {
    let mut rig = Rig::with(Builder::new().io_ratio(100));
    queue_tasks(&rig, TRUST as usize, Duration::ZERO);
    queue_tasks(&rig, 1, OVERRUN);
    rig.turn();
    let probation = TRUST_AFTER_OVERRUN as usize;
    queue_tasks(&rig, probation + STRIDE, Duration::ZERO);
    assert_eq!(clock_reads(&mut rig), probation + 1);
}

#[test]
fn the_stall_warning_names_where_each_kind_of_callback_came_from() {
    for kind in 0..6 {
        let mut rig = Rig::new();
        let world = rig.world.clone();
        let stall = move || world.advance(millis(70));
        let (cx, handle) = (rig.cx(), rig.handle());
        #[rustfmt::skip]
        let line = match kind {
            0 => (cx.execute(move |_| stall()).is_ok(), line!()).1,
            1 => (handle.execute(move |_| stall()).is_ok(), line!()).1,
            2 => (handle.submit(move |_| stall()).is_ok(), line!()).1,
            3 => (handle.execute_after_turn(move |_| stall()).is_ok(), line!()).1,
            4 => (handle.schedule(millis(1), move |_| stall()).is_ok(), line!()).1,
            _ => (rig.world.fire(rig.watch("a", move |_| { stall(); Ok(Next::Wait) }).0, READ), line!()).1,
        };
        rig.turn();
        let warning = &logged("stalled")[0];
        assert!(warning["spawned_at"].starts_with(&format!("{}:{line}:", file!())));
        assert_eq!((&*warning["level"], &*warning["held_ms"]), ("WARN", "70"));
    }
}

#[test]
fn every_stall_is_counted_and_the_warning_is_rate_limited() {
    let mut rig = Rig::with(Builder::new().io_ratio(100));
    queue_tasks(&rig, 1, millis(50) - micros(1));
    rig.turn();
    assert_eq!(rig.metrics().stalls, 0);
    // The first warns, and the next warning is due a second later.
    for (tasks, stalls, warnings) in [(20, 20, 1), (1, 21, 2)] {
        queue_tasks(&rig, tasks, millis(50));
        rig.turn();
        assert_eq!(
            (rig.metrics().stalls, logged("stalled").len()),
            (stalls, warnings)
        );
    }
}
