use std::sync::mpsc;

use crate::script::{Bomb, Call, Notes, Rig, elsewhere, logged, millis};
use crate::{Builder, Context, Reason, WaitError};

#[test]
fn tasks_from_the_loops_own_thread_run_in_order_never_inline_and_bypass_the_inbox() {
    let mut rig = Rig::new();
    let (sender, ran) = mpsc::channel();
    for id in 0..4 {
        let sender = sender.clone();
        let task = move |_: &Context| sender.send(id).unwrap();
        match id % 2 {
            0 => rig.execute(task).unwrap(),
            _ => rig.cx().execute(task).unwrap(),
        }
    }
    rig.schedule(millis(1), |_| {}).unwrap().cancel();
    assert!(ran.try_recv().is_err());
    let shared = rig.cx().shared();
    assert!(shared.tasks.is_empty() && shared.errands.is_empty());
    assert_eq!(rig.world.facts().signals, 0);
    rig.turn();
    assert_eq!(Vec::from_iter(ran.try_iter()), [0, 1, 2, 3]);
}

#[test]
fn a_lazy_task_keeps_its_place_and_sends_no_signal() {
    let mut rig = Rig::new();
    let (handle, (first, ran)) = (rig.handle(), mpsc::channel());
    let second = first.clone();
    elsewhere(|| {
        handle
            .execute_lazy(move |_| first.send("lazy").unwrap())
            .unwrap()
    });
    assert_eq!(rig.world.facts().signals, 0);
    elsewhere(|| {
        handle
            .execute(move |_| second.send("plain").unwrap())
            .unwrap()
    });
    assert_eq!(rig.world.facts().signals, 1);
    rig.turn();
    assert_eq!(Vec::from_iter(ran.try_iter()), ["lazy", "plain"]);
}

#[test]
fn a_tail_task_that_requeues_itself_runs_once_a_turn() {
    fn requeue(cx: &Context, notes: Notes) {
        let _ = cx.execute_after_turn(move |cx| {
            notes.add("tail");
            requeue(cx, notes);
        });
    }
    let mut rig = Rig::new();
    requeue(rig.cx(), rig.notes.clone());
    for _ in 0..3 {
        rig.turn();
        assert_eq!(rig.notes.take(), ["tail"]);
        assert_eq!(rig.world.take_calls(), [Call::Poll]);
    }
}

#[test]
fn a_full_queue_refuses_at_once_and_hands_the_task_back() {
    let mut rig = Rig::with(Builder::new().max_pending_tasks(3));
    let handle = rig.handle().clone();
    rig.execute_noting("own");
    rig.execute_after_turn(|_| {}).unwrap();
    elsewhere(|| handle.execute(|_| {}).unwrap());

    // The loop is not running, so a refusal that waited for room would never return.
    let from_elsewhere = elsewhere(|| handle.submit(|_| 42).unwrap_err());
    let from_here = rig.cx().execute(rig.notes.task("second try")).unwrap_err();
    assert!(matches!(from_elsewhere.reason, Reason::Full));
    assert_eq!(from_here.to_string(), "the event loop's task queue is full");
    assert_eq!((from_elsewhere.work)(rig.cx()), 42);

    rig.turn();
    rig.cx().execute(from_here.work).unwrap();
    let accepted = (0..5).filter(|_| handle.execute(|_| {}).is_ok()).count();
    assert_eq!(accepted, 2);
    rig.turn();
    assert_eq!(rig.notes.take(), ["own", "second try"]);
}

#[test]
fn a_panic_in_a_task_its_payload_or_its_result_is_logged_and_the_rest_go_on() {
    let mut rig = Rig::new();
    let line = line!() + 1;
    rig.execute(|_| panic!("number {}", 1 + 1)).unwrap();
    rig.execute(|_| std::panic::panic_any(Bomb)).unwrap();
    drop(rig.submit(|_| Bomb).unwrap());
    rig.execute_noting("after");
    rig.turn();
    assert_eq!(rig.notes.take(), ["after"]);
    let events = logged("panicked");
    assert_eq!(events.len(), 3);
    let fields = ["level", "kind", "panic"].map(|name| &events[0][name]);
    assert_eq!(fields, ["ERROR", "task", "number 2"]);
    assert!(events[0]["spawned_at"].starts_with(&format!("{}:{line}:", file!())));
}

#[test]
fn waiting_on_the_loops_own_thread_is_an_error_not_a_hang() {
    let mut rig = Rig::new();
    let mut outcome = rig.submit(|cx| cx.handle().metrics().live_tasks).unwrap();
    assert_eq!(outcome.wait(), Err(WaitError::OwnThread));
    assert_eq!(
        rig.await_termination(millis(60_000)),
        Err(WaitError::OwnThread)
    );
    let no_time = elsewhere(|| outcome.wait_timeout(millis(0)));
    assert_eq!(no_time, Err(WaitError::TimedOut));
    rig.turn();
    assert_eq!(outcome.wait(), Ok(1));
    assert_eq!(outcome.wait(), Err(WaitError::Taken));
}

#[test]
fn a_panic_reaches_whoever_waits_for_the_result() {
    let mut rig = Rig::new();
    let mut outcome = rig.submit::<(), _>(|_| panic!("broken")).unwrap();
    rig.turn();
    assert_eq!(outcome.wait(), Err(WaitError::Panicked("broken".into())));
}

#[test]
fn two_loops_on_one_thread_keep_their_tasks_apart() {
    let (mut first, mut second) = (Rig::new(), Rig::new());
    let mut outcome = second.submit(|cx| cx.handle().clone()).unwrap();
    first.turn_now();
    assert_eq!(outcome.wait(), Err(WaitError::OwnThread));
    second.turn();
    assert_eq!(&outcome.wait().unwrap(), second.handle());
}
