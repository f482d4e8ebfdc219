//! The steps of `run`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{queue_tasks, ready_source};
use crate::engine::select::SPIN;
use crate::script::{Call, READ, Rig, elsewhere, logged, micros, millis};
use crate::{Builder, Next, SelectAction, SelectStrategy};

fn rig_with(strategy: impl Fn(bool) -> SelectAction + Send + Sync + 'static) -> Rig {
    Rig::with(Builder::new().select_strategy(SelectStrategy::Custom(Arc::new(strategy))))
}

#[test]
fn the_default_strategy_polls_if_there_are_tasks_and_otherwise_blocks() {
    let mut rig = Rig::new();
    rig.execute_noting("task");
    rig.turn();
    rig.turn_for(millis(1));
    assert_eq!(
        rig.world.take_calls(),
        [Call::Poll, Call::Wait(Some(millis(1)))]
    );
    assert_eq!(rig.notes.take(), ["task"]);
}

#[test]
fn continue_restarts_the_turn_and_the_strategy_is_told_of_tasks() {
    let told = Arc::new(Mutex::new(Vec::new()));
    let record = told.clone();
    let mut rig = rig_with(move |has_tasks| {
        record.lock().unwrap().push(has_tasks);
        SelectAction::Continue
    });
    rig.turn();
    rig.execute_noting("task");
    rig.turn();
    assert_eq!(*told.lock().unwrap(), [false, true]);
    assert_eq!(rig.world.take_calls(), []);
    assert!(rig.notes.take().is_empty());
}

#[test]
fn a_busy_wait_spins_up_to_its_cap_and_stops_spinning_when_idle() {
    let mut rig = Rig::with(Builder::new().select_strategy(SelectStrategy::Busy));
    rig.world.facts().poll_cost = SPIN / 10;
    rig.turn_for(millis(5));
    let mut expected = vec![Call::Poll; 10];
    expected.push(Call::Wait(Some(millis(5))));
    assert_eq!(rig.world.take_calls(), expected);

    rig.turn_for(millis(5));
    assert_eq!(rig.world.take_calls(), [Call::Wait(Some(millis(10)))]);

    // Work that comes quickly makes spinning pay again.
    for expected in [Call::Wait(None), Call::Poll] {
        ready_source(&rig, Duration::ZERO, Next::Wait);
        rig.turn();
        assert_eq!(rig.world.take_calls(), [expected]);
    }
}

#[test]
fn only_the_first_of_several_wakes_signals_and_none_follows_the_select() {
    let mut rig = Rig::new();
    let handle = rig.handle().clone();
    rig.world
        .during_wait(move || (0..3).for_each(|_| handle.execute(|_| {}).unwrap()));
    rig.turn();
    assert_eq!(rig.metrics().live_tasks, 0);
    assert_eq!(rig.world.facts().signals, 1);

    // The next select clears the flag, so the next producer signals again.
    rig.turn_now();
    let handle = rig.handle();
    elsewhere(|| handle.execute(|_| {}).unwrap());
    assert_eq!(rig.world.facts().signals, 2);
}

#[test]
fn the_order_is_keys_timers_tasks_tail_tasks() {
    let mut rig = Rig::new();
    rig.cx().execute_after_turn(rig.notes.task("tail")).unwrap();
    rig.execute_noting("task");
    rig.cx()
        .schedule(Duration::ZERO, rig.notes.task("timer"))
        .unwrap();
    ready_source(&rig, Duration::ZERO, Next::Wait);
    rig.turn();
    assert_eq!(rig.notes.take(), ["source read", "timer", "task", "tail"]);
}

#[test]
fn tasks_run_even_if_the_selector_or_a_handler_failed() {
    let mut rig = Rig::new();
    let (fd, _) = rig.watch("a", |_| panic!("broken"));
    rig.world.fire(fd, READ);
    rig.execute_noting("after the handler");
    rig.turn();
    rig.world.facts().polls_fail = true;
    rig.execute_noting("after the selector");
    rig.turn();
    assert_eq!(
        rig.notes.take()[2..],
        ["after the handler", "after the selector"]
    );
}

#[test]
fn a_panic_that_escapes_the_turn_is_logged_and_the_loop_pauses_and_carries_on() {
    let first = AtomicBool::new(true);
    let mut rig = rig_with(move |_| match first.swap(false, Relaxed) {
        true => panic!("in the strategy"),
        false => SelectAction::Poll,
    });
    rig.execute_noting("task");
    rig.turn();
    rig.turn();
    assert!(matches!(
        rig.world.take_calls()[..],
        [Call::Sleep(_), Call::Poll]
    ));
    assert_eq!(logged("panicked")[0]["panic"], "in the strategy");
    assert_eq!(rig.notes.take(), ["task"]);
}

#[test]
fn the_snapshot_shows_times_counts_and_depths_to_another_thread() {
    let mut rig = Rig::new();
    rig.turn_for(millis(3));
    ready_source(&rig, micros(100), Next::Again);
    rig.cx().schedule(millis(50), |_| {}).unwrap();
    queue_tasks(&rig, 3, millis(1));
    rig.turn();
    let handle = rig.handle();
    let metrics = elsewhere(|| {
        handle.execute(|_| {}).unwrap();
        handle.metrics()
    });
    let expected = crate::LoopMetrics {
        sleep_time: millis(3),
        io_time: micros(100),
        task_time: millis(1),
        turns: 2,
        io_lane_depth: 1,
        task_lane_depth: 3,
        live_tasks: 3,
        registrations: 1,
        timers: 1,
        ..Default::default()
    };
    assert_eq!(metrics, expected);
}
