//! Replacing the selector, and backing off when that cures nothing.

use std::time::Duration;

use crate::engine::select::REST;
use crate::script::{Call, READ, Reply, Rig, elsewhere, logged, millis};
use crate::{Builder, Interest, Next};

#[test]
fn a_rebuild_moves_each_registration_with_its_interest_and_leaves_the_rest_alone() {
    let mut rig = Rig::new();
    let (fd, token) = rig.watch("a", |_| Ok(Next::Wait));
    rig.watch("b", |_| Ok(Next::Wait));
    rig.cx().set_interest(token, Interest::READABLE).unwrap();
    rig.cx()
        .schedule(millis(1), rig.notes.task("timer"))
        .unwrap();
    rig.execute_noting("task");
    let before = rig.world.facts().registered.clone();

    let handle = rig.handle();
    elsewhere(|| handle.rebuild_selector());
    rig.turn();
    assert_eq!(rig.world.take_calls(), [Call::Reopen, Call::Poll]);
    assert_eq!(rig.world.facts().registered, before);
    assert_eq!(logged("rebuilt")[0]["moved"], "2");
    rig.world.fire(fd, READ);
    rig.turn();
    rig.turn();
    assert_eq!(rig.notes.take(), ["task", "a read", "timer"]);
}

#[test]
fn a_handler_that_cannot_move_is_told_and_the_others_go_on() {
    let mut rig = Rig::new();
    let [lost, kept] = ["lost", "kept"].map(|name| rig.watch(name, |_| Ok(Next::Wait)).0);
    rig.world.facts().refused_fd = Some(lost);
    rig.rebuild_selector();
    rig.turn();
    rig.world.fire(kept, READ);
    rig.turn();
    assert_eq!(rig.notes.take(), ["lost NotMoved(refused)", "kept read"]);
    assert_eq!(rig.metrics().registrations, 1);
}

#[test]
fn the_old_selector_stays_if_no_new_one_opens() {
    let mut rig = Rig::new();
    let (fd, _) = rig.watch("a", |_| Ok(Next::Wait));
    rig.world.facts().opens_fail = true;
    rig.rebuild_selector();
    rig.world.fire(fd, READ);
    rig.turn();
    assert_eq!(rig.notes.take(), ["a read"]);
    assert_eq!(rig.metrics().rebuilds, 0);
    assert_eq!(logged("keeping the old one")[0]["error"], "cannot open");
}

#[test]
fn rebuilds_that_cure_nothing_come_at_doubling_intervals_up_to_a_cap() {
    let mut rig = Rig::with(Builder::new().rebuild_threshold(3));
    let mut spin_after = |quiet: Duration| {
        rig.world.advance(quiet);
        rig.world.reply(3, || Reply::Early);
        rig.turn();
        rig.world.take_calls()[3]
    };
    assert_eq!(spin_after(Duration::ZERO), Call::Reopen);
    let mut interval = millis(10);
    for _ in 0..13 {
        assert_eq!(spin_after(interval - REST), Call::Sleep(REST));
        assert_eq!(spin_after(Duration::ZERO), Call::Reopen);
        interval = millis(10_000).min(interval * 2);
    }
    // A quiet spell starts it over.
    assert_eq!(spin_after(millis(20_000)), Call::Reopen);
    assert_eq!(spin_after(millis(10)), Call::Reopen);
}

#[test]
fn a_selector_error_rebuilds_and_then_rests_but_never_while_tasks_wait() {
    let mut rig = Rig::new();
    rig.world.facts().polls_fail = true;
    rig.turn();
    rig.turn();
    rig.execute_noting("task");
    rig.turn();
    let wait = Call::Wait(None);
    let expected = [wait, Call::Reopen, wait, Call::Sleep(REST), Call::Poll];
    assert_eq!(rig.world.take_calls(), expected);
    assert_eq!(rig.notes.take(), ["task"]);
    assert_eq!(logged("the selector failed").len(), 1);
}
