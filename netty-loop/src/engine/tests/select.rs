//! The steps of `select`, a to g.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::ready_source;
use crate::engine::select::ORDINARY_EARLY_RETURNS;
use crate::script::{Call, Reply, Rig, elsewhere, logged, micros, millis};
use crate::{Builder, Handle, Next, SelectAction, SelectStrategy};

/// Takes a turn, and checks that its one wait ended as a wake-up.
#[track_caller]
fn assert_leaves_after_one_wait(mut rig: Rig) {
    rig.world.take_calls();
    rig.turn();
    assert!(matches!(rig.world.take_calls()[..], [Call::Wait(_)]));
    assert_eq!((rig.metrics().wakeups, rig.metrics().early_returns), (1, 0));
}

#[test]
fn a_a_deadline_that_has_come_gets_one_poll_without_blocking() {
    let mut rig = Rig::new();
    rig.cx()
        .schedule(Duration::ZERO, rig.notes.task("timer"))
        .unwrap();
    rig.turn();
    assert_eq!(rig.world.take_calls(), [Call::Poll]);
    assert_eq!(rig.notes.take(), ["timer"]);
}

#[test]
fn b_a_task_whose_producer_saw_the_flag_set_is_caught() {
    let handle = Arc::new(OnceLock::<Handle>::new());
    let producer = handle.clone();
    // The strategy runs just after the loop has found no tasks, and before it clears the flag.
    let strategy = SelectStrategy::Custom(Arc::new(move |has_tasks| {
        if has_tasks {
            return SelectAction::Poll;
        }
        let _ = elsewhere(|| producer.get().unwrap().execute(|_| {}).is_ok());
        SelectAction::Select
    }));
    let mut rig = Rig::with(Builder::new().select_strategy(strategy));
    let handle = handle.get_or_init(|| rig.handle().clone());
    elsewhere(|| handle.execute(|_| {}).unwrap());
    rig.turn();
    rig.turn();
    assert_eq!(rig.world.facts().signals, 1);
    assert_eq!(rig.world.take_calls(), [Call::Poll, Call::Poll]);
    assert_eq!(rig.metrics().live_tasks, 0);
}

#[test]
fn c_the_wait_ends_exactly_at_the_earlier_of_timer_and_idle_wait() {
    let mut rig = Rig::with(Builder::new().idle_wait(millis(1)));
    rig.cx()
        .schedule(micros(1300), rig.notes.task("timer"))
        .unwrap();
    rig.turn();
    assert!(rig.notes.take().is_empty());
    rig.turn();
    assert_eq!(rig.notes.take(), ["timer"]);
    let deadlines = [millis(1), micros(1300)];
    assert_eq!(
        rig.world.take_calls(),
        deadlines.map(|at| Call::Wait(Some(at)))
    );
}

#[test]
fn c_by_default_there_is_no_idle_wait() {
    let mut rig = Rig::new();
    rig.world.reply(1, || Reply::Interrupted);
    rig.turn();
    assert_eq!(rig.world.take_calls(), [Call::Wait(None)]);
}

#[test]
fn d_ready_keys_end_the_select() {
    let rig = Rig::new();
    ready_source(&rig, Duration::ZERO, Next::Wait);
    assert_leaves_after_one_wait(rig);
}

#[test]
fn d_the_old_wake_flag_ends_the_select() {
    let mut rig = Rig::new();
    let handle = rig.handle();
    elsewhere(|| handle.execute(|_| {}).unwrap());
    rig.turn();
    rig.world.reply(1, || Reply::Early);
    assert_leaves_after_one_wait(rig);
}

#[test]
fn d_the_wake_flag_ends_the_select() {
    let rig = Rig::new();
    let handle = rig.handle().clone();
    rig.world.during_wait(move || handle.rebuild_selector());
    assert_leaves_after_one_wait(rig);
}

#[test]
fn d_a_task_that_sent_no_wake_ends_the_select() {
    let rig = Rig::new();
    let handle = rig.handle().clone();
    rig.world
        .during_wait(move || handle.execute_lazy(|_| {}).unwrap());
    assert_leaves_after_one_wait(rig);
}

#[test]
fn d_a_due_timer_ends_the_select() {
    let rig = Rig::new();
    rig.cx().schedule(millis(1), |_| {}).unwrap();
    assert_leaves_after_one_wait(rig);
}

#[test]
fn e_an_interrupt_resets_the_count_and_the_wait_resumes_toward_the_same_deadline() {
    let mut rig = Rig::new();
    rig.cx()
        .schedule(millis(7), rig.notes.task("timer"))
        .unwrap();
    for _ in 0..2 {
        rig.world.reply(511, || Reply::Early);
        rig.world.reply(1, || Reply::Interrupted);
        rig.turn();
        rig.world.advance(millis(1));
    }
    assert!(rig.notes.take().is_empty());
    rig.turn();
    assert_eq!(rig.world.take_calls(), [Call::Wait(Some(millis(7))); 1025]);
    assert_eq!(rig.notes.take(), ["timer"]);
    assert_eq!(logged("interrupted").len(), 2);
    assert!(logged("returned early").is_empty());
}

#[test]
fn f_an_honest_timeout_after_511_early_returns_rebuilds_nothing() {
    let mut rig = Rig::new();
    rig.world.reply(511, || Reply::Early);
    rig.turn_for(millis(1));
    assert_eq!(rig.world.take_calls(), [Call::Wait(Some(millis(1))); 512]);
    let metrics = rig.metrics();
    assert_eq!(
        (metrics.early_returns, metrics.rebuilds, metrics.wakeups),
        (511, 0, 0)
    );
    assert!(logged("returned early").is_empty());
}

#[test]
fn g_the_512th_early_return_rebuilds_and_polls_the_new_selector() {
    for reply in [|| Reply::Early, || Reply::UnknownToken] {
        let mut rig = Rig::new();
        rig.world.reply(512, reply);
        rig.turn();
        let calls = rig.world.take_calls();
        assert_eq!(calls[..512], [Call::Wait(None); 512]);
        assert_eq!(calls[512..], [Call::Reopen, Call::Poll]);
        assert_eq!(rig.metrics().rebuilds, 1);
        let warning = &logged("keeps returning early")[0];
        assert_eq!(
            (&*warning["level"], &*warning["early_returns"]),
            ("WARN", "512")
        );
    }
}

#[test]
fn g_a_threshold_below_three_turns_rebuilding_off() {
    for (threshold, rebuilds) in [(0, 0), (2, 0), (3, 1)] {
        let mut rig = Rig::with(Builder::new().rebuild_threshold(threshold));
        rig.world.reply(600, || Reply::Early);
        rig.turn_for(millis(1));
        assert_eq!(rig.metrics().rebuilds, rebuilds);
    }
}

#[test]
fn a_count_above_three_is_logged_on_leaving() {
    // The wait that ends the select counts too.
    for (count, logs) in [(ORDINARY_EARLY_RETURNS, 0), (ORDINARY_EARLY_RETURNS + 1, 1)] {
        let mut rig = Rig::new();
        rig.world.reply(count - 1, || Reply::Early);
        ready_source(&rig, Duration::ZERO, Next::Wait);
        rig.turn();
        assert_eq!(logged("returned early").len(), logs);
    }
    assert_eq!(logged("returned early")[0]["early_returns"], "3");
}
