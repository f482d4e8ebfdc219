use std::cell::RefCell;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use netty_loop::engine::MioSelector;
use netty_loop::{Builder, Handle, SelectStrategy, State, WaitError};

use crate::support::{WATCHDOG, assert_goes_idle, eventually, on_loop};

#[test]
fn the_thread_starts_with_the_first_submission_and_states_only_advance() {
    let event_loop = Builder::new().thread_name("lazy").build().unwrap();
    event_loop.rebuild_selector();
    assert_eq!(
        (event_loop.state(), event_loop.metrics().turns),
        (State::NotStarted, 0)
    );
    let name = on_loop(&event_loop, |_| thread::current().name().map(str::to_owned));
    assert_eq!(
        (name.as_deref(), event_loop.state()),
        (Some("lazy"), State::Started)
    );
    event_loop.shutdown(Duration::ZERO, WATCHDOG).unwrap();
    assert!(event_loop.state() >= State::ShuttingDown);
    assert_eq!(
        event_loop.await_termination(WATCHDOG).unwrap().unrun_tasks,
        0
    );
    assert_eq!(event_loop.state(), State::Terminated);
}

#[test]
fn a_loop_that_never_started_terminates_without_a_thread() {
    let event_loop = Builder::new().build().unwrap();
    event_loop.shutdown_gracefully();
    assert_eq!(event_loop.state(), State::Terminated);
    assert!(event_loop.execute(|_| {}).is_err());
    assert_eq!(event_loop.metrics().turns, 0);
}

#[test]
fn no_wake_is_lost_with_no_idle_wait_and_an_idle_loop_takes_no_turns() {
    for strategy in [SelectStrategy::Default, SelectStrategy::Busy] {
        let event_loop = Builder::new().select_strategy(strategy).build().unwrap();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    (0..300).for_each(|id| assert_eq!(on_loop(&event_loop, move |_| id), id))
                });
            }
        });
        assert_goes_idle(&event_loop);
    }
}

#[test]
fn each_task_that_races_the_start_and_the_shutdown_runs_or_is_refused() {
    for _ in 0..50 {
        let (event_loop, ran) = (
            Builder::new().build().unwrap(),
            Arc::new(AtomicUsize::new(0)),
        );
        let submit = || {
            let ran = ran.clone();
            event_loop
                .execute(move |_| _ = ran.fetch_add(1, SeqCst))
                .is_ok()
        };
        let accepted = thread::scope(|scope| {
            scope.spawn(|| event_loop.shutdown(Duration::ZERO, WATCHDOG).unwrap());
            scope
                .spawn(|| (0..200).filter(|_| submit()).count())
                .join()
                .unwrap()
        });
        event_loop.await_termination(WATCHDOG).unwrap();
        assert_eq!(ran.load(SeqCst), accepted);
    }
}

#[test]
fn real_timers_are_never_early() {
    let (event_loop, (sender, fired)) = (Builder::new().build().unwrap(), mpsc::channel());
    for delay in (0..40).map(|step| Duration::from_micros(step * 77)) {
        let (sender, start) = (sender.clone(), Instant::now());
        event_loop
            .schedule(delay, move |_| {
                sender.send(start.elapsed() >= delay).unwrap()
            })
            .unwrap();
    }
    assert!((0..40).all(|_| fired.recv_timeout(WATCHDOG).unwrap()));
}

#[test]
fn a_loop_can_be_dropped_by_its_own_task() {
    let event_loop = Builder::new().build().unwrap();
    let handle = event_loop.handle().clone();
    on_loop(&handle, move |_| drop(event_loop));
    handle.await_termination(WATCHDOG).unwrap();
}

#[test]
fn submitting_from_a_thread_locals_destructor_is_harmless() {
    struct Submits(Handle, mpsc::Sender<bool>);
    impl Drop for Submits {
        fn drop(&mut self) {
            self.1.send(self.0.execute(|_| {}).is_ok()).unwrap();
        }
    }
    thread_local!(static LAST: RefCell<Option<Submits>> = const { RefCell::new(None) });

    let (event_loop, (sender, accepted)) = (Builder::new().build().unwrap(), mpsc::channel());
    let (handle, from_the_loop) = (event_loop.handle().clone(), sender.clone());
    let submitter = thread::spawn(move || {
        // Made before the library's own thread-local, and so dropped after it.
        LAST.set(Some(Submits(handle.clone(), sender)));
        on_loop(&handle, |cx| {
            LAST.set(Some(Submits(cx.handle().clone(), from_the_loop)))
        });
    });
    submitter.join().unwrap();
    drop(event_loop);
    assert_eq!(Vec::from_iter(accepted.try_iter()), [true, false]);
}

#[test]
fn a_group_hands_out_its_loops_in_rotation_and_acts_as_one() {
    let group = Arc::new(Builder::new().thread_name("io").build_group(3).unwrap());
    let name = |_| {
        on_loop(group.next(), |_| {
            thread::current().name().unwrap().to_owned()
        })
    };
    assert_eq!(
        Vec::from_iter((0..4).map(name)),
        ["io-0", "io-1", "io-2", "io-0"]
    );

    group.set_io_ratio(80).unwrap();
    group.rebuild_selectors();
    eventually(|| {
        group
            .handles()
            .all(|one| one.metrics().rebuilds == 1 && one.io_ratio() == 80)
    });

    let inside = group.clone();
    let waited = on_loop(group.next(), move |_| inside.await_termination(WATCHDOG));
    assert_eq!(waited, Err(WaitError::OwnThread));
    assert_eq!(
        group.await_termination(Duration::ZERO),
        Err(WaitError::TimedOut)
    );
    group.shutdown(Duration::ZERO, WATCHDOG).unwrap();
    group.await_termination(WATCHDOG).unwrap();
    assert!(group.handles().all(|one| one.state() == State::Terminated));
}

#[test]
fn a_group_that_cannot_build_one_loop_stops_the_others() {
    let (opened, held) = (AtomicUsize::new(0), Arc::new(()));
    let in_each_loop = held.clone();
    let builder = Builder::new()
        .on_unrun_task(move |_, _| _ = Arc::strong_count(&in_each_loop))
        .selector(move || match opened.fetch_add(1, SeqCst) {
            2 => Err(io::Error::other("no third")),
            _ => MioSelector::new(),
        });
    assert_eq!(builder.build_group(3).unwrap_err().to_string(), "no third");
    drop(builder);
    assert_eq!(Arc::strong_count(&held), 1);
}
