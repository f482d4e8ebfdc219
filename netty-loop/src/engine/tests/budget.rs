//! `ioRatio`, with its floor, caps and carry.

use std::time::Duration;

use super::{endless_task, queue_tasks, ready_source, task_phase};
use crate::engine::budget::{CAP, DUE_TIME, FLOOR, MAX_CARRY, MAX_IO};
use crate::script::{Rig, elsewhere, micros, millis};
use crate::{Builder, Next};

const fn time(nanos: i64) -> Duration {
    Duration::from_nanos(nanos as u64)
}

fn busy_rig(ratio: u8) -> Rig {
    let rig = Rig::with(Builder::new().io_ratio(ratio));
    endless_task(&rig, micros(1));
    rig
}

#[test]
fn task_time_follows_io_time_at_ratios_1_50_and_99() {
    for (ratio, io_time, task_time) in [(1, 2, 198), (50, 150, 150), (99, 14_850, 150)] {
        let mut rig = busy_rig(ratio);
        ready_source(&rig, micros(io_time), Next::Wait);
        assert_eq!(task_phase(&mut rig), micros(task_time), "ratio {ratio}");
    }
}

#[test]
fn ratio_100_runs_what_was_queued_with_no_time_limit_and_nothing_more() {
    let mut rig = busy_rig(100);
    queue_tasks(&rig, 100, millis(10));
    assert_eq!(task_phase(&mut rig), millis(1000) + micros(1));
    assert_eq!(task_phase(&mut rig), micros(1));
}

#[test]
fn the_ratio_changes_from_another_thread_and_is_read_once_a_turn() {
    let mut rig = busy_rig(50);
    let (handle, world) = (rig.handle().clone(), rig.world.clone());
    let (fd, _) = rig.watch("a", move |_| {
        elsewhere(|| handle.set_io_ratio(25).unwrap());
        world.advance(micros(60));
        Ok(Next::Again)
    });
    rig.world.fire(fd, crate::script::READ);
    assert_eq!(task_phase(&mut rig), micros(60));
    assert_eq!(task_phase(&mut rig), micros(180));
    assert_eq!(rig.io_ratio(), 25);
}

#[test]
fn with_no_io_tasks_get_the_floor_every_turn() {
    let mut rig = busy_rig(99);
    for _ in 0..3 {
        assert_eq!(task_phase(&mut rig), time(FLOOR));
    }
}

#[test]
fn one_long_io_phase_earns_the_cap_and_the_remainder_is_carried() {
    let mut rig = busy_rig(50);
    ready_source(&rig, time(CAP + 2 * FLOOR), Next::Wait);
    let phases = [(); 3].map(|()| task_phase(&mut rig));
    assert_eq!(phases, [CAP, 2 * FLOOR, FLOOR].map(time));
}

#[test]
fn credit_is_carried_only_up_to_its_cap() {
    let mut rig = busy_rig(50);
    ready_source(&rig, time(CAP + MAX_CARRY + 2 * FLOOR), Next::Wait);
    let phases = std::iter::repeat_with(|| task_phase(&mut rig));
    let earned: Duration = phases.take_while(|&phase| phase > time(FLOOR)).sum();
    assert_eq!(earned, time(CAP + MAX_CARRY));
}

#[test]
fn credit_lapses_when_no_task_wants_it() {
    let mut rig = Rig::new();
    ready_source(&rig, time(CAP), Next::Wait);
    rig.turn();
    endless_task(&rig, micros(1));
    assert_eq!(task_phase(&mut rig), time(FLOOR));
}

#[test]
fn one_overrun_is_repaid_only_up_to_its_cap() {
    for (overrun, repaid) in [(MAX_CARRY / 2, MAX_CARRY / 2), (MAX_CARRY * 50, MAX_CARRY)] {
        let mut rig = Rig::new();
        queue_tasks(&rig, 1, time(overrun));
        rig.turn();
        ready_source(&rig, time(MAX_CARRY / 100), Next::Again);
        endless_task(&rig, micros(1));
        while task_phase(&mut rig).is_zero() {}
        assert_eq!(rig.metrics().io_time, time(repaid));
    }
}

#[test]
fn the_io_phase_ends_at_its_cap_and_loses_no_event() {
    let mut rig = Rig::with(Builder::new().io_ratio(100));
    (0..11).for_each(|_| ready_source(&rig, time(MAX_IO / 10), Next::Wait));
    for served in [10, 1] {
        rig.turn();
        assert_eq!(rig.notes.take().len(), served);
    }
}

#[test]
fn due_timers_give_way_to_the_selector_at_their_cap() {
    let mut rig = Rig::new();
    for _ in 0..11 {
        let world = rig.world.clone();
        rig.cx()
            .schedule(Duration::ZERO, move |_| world.advance(DUE_TIME / 10))
            .unwrap();
    }
    for left in [1, 0] {
        rig.turn();
        assert_eq!(rig.metrics().timers, left);
    }
}

#[test]
fn with_both_sides_saturated_the_split_is_within_five_points_of_the_ratio() {
    let lengths = [2, 20, 300, 5000].map(micros);
    for ratio in [1, 10, 50, 90, 99] {
        for (io_poll, task_poll) in lengths
            .into_iter()
            .flat_map(|io| lengths.map(|task| (io, task)))
        {
            // Longer runs would only repeat the pattern, at a cost in test time.
            let (longest, shortest) = (io_poll.max(task_poll), io_poll.min(task_poll));
            if longest > shortest * 300 {
                continue;
            }
            let mut rig = Rig::with(Builder::new().io_ratio(ratio));
            (0..8).for_each(|_| ready_source(&rig, io_poll, Next::Again));
            let task_time = endless_task(&rig, task_poll);
            while rig.world.elapsed() < millis(15).max(longest * 60) {
                rig.turn();
            }
            let io_share = 100.0 * (1.0 - task_time.get().div_duration_f64(rig.world.elapsed()));
            assert!(
                (io_share - f64::from(ratio)).abs() <= 5.0,
                "{io_share:.1}% at ratio {ratio}, I/O polls of {io_poll:?}, tasks of {task_poll:?}"
            );
        }
    }
}
