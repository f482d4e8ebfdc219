use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::script::{Bomb, Rig, World, elsewhere, logged, millis, source};
use crate::{Builder, Context, Interest, Next, Reason, State, WaitError};

#[test]
fn shutdown_closes_registrations_cancels_timers_runs_tasks_and_then_hooks() {
    let mut rig = Rig::new();
    let (handle, notes) = (rig.handle().clone(), rig.notes.clone());
    rig.watch("a", |_| Ok(Next::Wait));
    let timer = rig.cx().schedule(millis(1), notes.task("timer")).unwrap();
    let nested = notes.task("nested hook");
    rig.cx().add_shutdown_hook(notes.task("hook")).unwrap();
    rig.add_shutdown_hook(|_| panic!("broken")).unwrap();
    rig.cx()
        .add_shutdown_hook(|cx| cx.add_shutdown_hook(nested).unwrap())
        .unwrap();
    let later = notes.task("task");
    rig.cx()
        .execute_after_turn(|cx| cx.execute(later).unwrap())
        .unwrap();

    elsewhere(|| handle.shutdown_gracefully());
    assert_eq!(rig.turn(), State::ShuttingDown);
    assert!(!timer.is_pending());
    rig.run();
    assert_eq!(notes.take(), ["a Shutdown", "task", "hook", "nested hook"]);
    let began = &logged("is shutting down")[0];
    let fields = ["quiet_period_ms", "tasks", "timers", "registrations"].map(|name| &began[name]);
    assert_eq!(fields, ["2000", "1", "1", "1"]);
    assert_eq!(logged("has terminated")[0]["unrun_tasks"], "0");
}

#[test]
fn each_task_restarts_the_quiet_period_and_the_first_call_wins() {
    let mut rig = Rig::new();
    rig.shutdown_gracefully();
    rig.shutdown(Duration::ZERO, Duration::ZERO).unwrap();
    rig.turn();
    assert_eq!(rig.turn_for(millis(1500)), State::ShuttingDown);
    rig.execute_noting("late");
    rig.run();
    assert_eq!(rig.notes.take(), ["late"]);
    assert_eq!(rig.world.elapsed(), millis(3500));
}

#[test]
fn the_timeout_holds_against_a_task_that_requeues_itself() {
    fn requeue(cx: &Context, world: World) {
        let _ = cx.execute(move |cx| {
            world.advance(millis(100));
            requeue(cx, world);
        });
    }
    let mut rig = Rig::new();
    requeue(rig.cx(), rig.world.clone());
    rig.shutdown_gracefully();
    rig.run();
    assert_eq!(rig.world.elapsed(), millis(15_000));
}

#[test]
fn the_timeout_holds_against_a_backlog_and_what_is_left_is_handed_back() {
    for ratio in [50, 100] {
        let handed_back = Arc::new(AtomicUsize::new(0));
        let count = handed_back.clone();
        let mut rig = Rig::with(
            Builder::new()
                .io_ratio(ratio)
                .on_unrun_task(move |task, _| {
                    assert_eq!(task.origin().file(), file!());
                    count.fetch_add(1, Relaxed);
                }),
        );
        let slow_task = |_| {
            let world = rig.world.clone();
            rig.submit(move |_| world.advance(millis(10))).unwrap()
        };
        let mut outcomes: Vec<_> = (0..10).map(slow_task).collect();
        rig.cx().add_shutdown_hook(rig.notes.task("hook")).unwrap();
        rig.shutdown(Duration::ZERO, millis(30)).unwrap();
        rig.run();

        assert_eq!(rig.world.elapsed(), millis(30));
        assert_eq!(rig.notes.take(), ["hook"]);
        assert!(
            outcomes[..3]
                .iter_mut()
                .all(|outcome| outcome.wait().is_ok())
        );
        let never_ran = Err(WaitError::NeverRan);
        assert!(
            outcomes[3..]
                .iter_mut()
                .all(|outcome| outcome.wait() == never_ran)
        );
        assert_eq!(handed_back.load(Relaxed), 7);
        assert_eq!(
            rig.await_termination(Duration::ZERO).unwrap().unrun_tasks,
            7
        );
        assert_eq!(logged("left tasks unrun")[0]["unrun_tasks"], "7");
    }
}

#[test]
fn each_state_refuses_what_it_can_no_longer_honour() {
    let mut rig = Rig::new();
    rig.shutdown(Duration::ZERO, millis(1)).unwrap();
    let probe = rig.notes.probe("a", |_| Ok(Next::Wait));
    let registration = rig.cx().register(source(), Interest::READABLE, probe);
    assert!(matches!(registration.unwrap_err().reason, Reason::Shutdown));
    assert!(rig.schedule(millis(1), |_| {}).is_err());

    let notes = rig.notes.clone();
    let last = move |cx: &Context| {
        let accepted = [
            cx.execute(|_| {}).is_ok(),
            cx.add_shutdown_hook(|_| {}).is_ok(),
        ];
        notes.add(format_args!("{:?} {accepted:?}", cx.handle().state()));
    };
    rig.cx()
        .execute_after_turn(|cx| cx.execute(last).unwrap())
        .unwrap();
    assert_eq!(rig.turn(), State::Terminated);
    assert_eq!(rig.notes.take(), ["Shutdown [false, false]"]);

    assert!(matches!(
        rig.execute(|_| {}).unwrap_err().reason,
        Reason::Shutdown
    ));
    assert!(rig.add_shutdown_hook(|_| {}).is_err());
    rig.rebuild_selector();
    rig.shutdown_gracefully();
    assert_eq!(rig.turn(), State::Terminated);
}

#[test]
fn a_timer_and_a_hook_that_are_on_their_way_are_settled_too() {
    let mut rig = Rig::new();
    let (handle, (sender, hook_ran)) = (rig.handle(), std::sync::mpsc::channel());
    let timer = elsewhere(|| {
        handle
            .add_shutdown_hook(move |_| sender.send(()).unwrap())
            .unwrap();
        let timer = handle.schedule(millis(1), |_| {}).unwrap();
        handle.shutdown(Duration::ZERO, Duration::ZERO).unwrap();
        timer
    });
    rig.run();
    assert!(!timer.is_pending() && hook_ran.try_recv().is_ok());
}

#[test]
fn destructors_that_panic_do_not_stop_the_shutdown() {
    let mut rig = Rig::new();
    let (in_task, in_timer) = (Bomb, Bomb);
    rig.execute(|_| drop(in_task)).unwrap();
    rig.schedule(millis(1), |_| drop(in_timer)).unwrap();
    rig.shutdown(Duration::ZERO, Duration::ZERO).unwrap();
    assert_eq!(rig.turn(), State::Terminated);
    assert_eq!(logged("panicked").len(), 2);
}

#[test]
fn dropping_the_loop_runs_its_tasks_and_frees_everything() {
    let rig = Rig::new();
    let (notes, handle) = (rig.notes.clone(), rig.handle().clone());
    let shared = Arc::downgrade(&handle.0);
    rig.execute_noting("task");
    rig.watch("a", |_| Ok(Next::Wait));
    elsewhere(|| {
        handle
            .clone()
            .schedule(millis(1), move |_| drop(handle))
            .unwrap()
    });
    drop(rig);
    assert_eq!(notes.take(), ["task", "a Shutdown"]);
    assert!(shared.upgrade().is_none());
}
