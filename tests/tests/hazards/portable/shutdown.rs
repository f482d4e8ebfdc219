//! Work that meets the end of its runtime.

use std::cell::RefCell;
use std::future::pending;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Waker;
use std::thread;

use bridge_tests::{Flavor, for_each_flavor, watchdog};
use futures::executor::block_on;

use super::harness::{beside, connection, nap, run_task, runtime, until};
use super::subject::io::AsyncReadExt;
use super::subject::runtime::Runtime;
use super::subject::sync::oneshot;
use super::subject::task::{block_in_place, yield_now};
use super::subject::time::sleep;
use super::subject::{select, spawn};
use crate::probes::{Count, HOUR, MILLISECOND, OnDrop, begin, eventually, own_waker};
use crate::process::{descriptors, heap_bytes, isolated, threads};

#[test]
fn a_spawn_that_races_shutdown_runs_or_is_cancelled() {
    for_each_flavor(|flavor| {
        for _ in 0..20 {
            let (ran, dropped) = (Count::default(), Count::default());
            let spawner = beside(runtime(flavor), |handle| {
                let (handle, ran, dropped) = (handle.clone(), ran.clone(), dropped.clone());
                let (begun, has_begun) = mpsc::channel();
                let spawner = thread::spawn(move || {
                    Vec::from_iter((0..500).map(|index| {
                        if index == 50 {
                            begun.send(()).unwrap();
                        }
                        let (ran, guard) = (ran.clone(), dropped.on_drop());
                        handle.spawn(async move {
                            let _guard = guard;
                            yield_now().await;
                            ran.add();
                        })
                    }))
                });
                has_begun.recv().unwrap();
                spawner
            });
            let results = spawner.join().unwrap().into_iter().map(block_on);
            let refusals = Vec::from_iter(results.filter_map(Result::err));
            assert!(refusals.iter().all(|error| error.is_cancelled()));
            assert_eq!((ran.get() + refusals.len(), dropped.get()), (500, 500));
        }
    });
}

#[test]
fn a_destructor_that_spawns_during_shutdown_is_refused() {
    for_each_flavor(|flavor| {
        let (runtime, (report, late)) = (runtime(flavor), mpsc::channel());
        let handle = runtime.handle().clone();
        let guard = OnDrop(move || report.send(handle.spawn(pending::<()>())).unwrap());
        runtime.spawn(async move {
            let _guard = guard;
            pending::<()>().await
        });
        run_task(&runtime, nap());
        drop(runtime);
        assert!(
            block_on(late.try_recv().unwrap())
                .unwrap_err()
                .is_cancelled()
        );
    });
}

#[test]
fn the_shutdown_deadline_holds_while_a_task_blocks() {
    let ways: [fn(&dyn Fn()); 2] = [|wait| wait(), |wait| block_in_place(wait)];
    for block in ways {
        watchdog("shutdown", move || {
            let (runtime, entered) = (runtime(Flavor::MultiThread), Count::default());
            let ((release, released), inside) = (mpsc::channel(), entered.clone());
            let blocker = runtime.spawn(async move {
                block(&|| {
                    inside.add();
                    released.recv().unwrap()
                });
                pending::<()>().await
            });
            eventually(|| entered.get() == 1);
            runtime.shutdown_timeout(5 * MILLISECOND);
            release.send(()).unwrap();
            assert!(block_on(blocker).unwrap_err().is_cancelled());
        });
    }
}

#[test]
fn shutdown_cancels_the_task_that_a_blocking_thread_waits_for() {
    for_each_flavor(|flavor| {
        let (runtime, entered) = (runtime(flavor), Count::default());
        let (endless, inside) = (runtime.spawn(pending::<()>()), entered.clone());
        let waiter = runtime.spawn_blocking(move || {
            inside.add();
            block_on(endless)
        });
        runtime.block_on(until(|| entered.get() == 1));
        drop(runtime);
        assert!(block_on(waiter).unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn shutdown_cancels_the_task_that_block_in_place_waits_for() {
    watchdog("shutdown", || {
        let (runtime, (report, reports)) = (runtime(Flavor::MultiThread), mpsc::channel());
        runtime.spawn(async move {
            let endless = spawn(sleep(HOUR));
            block_in_place(|| {
                report.send(None).unwrap();
                report.send(block_on(endless).err()).unwrap();
            });
        });
        reports.recv().unwrap();
        drop(runtime);
        assert!(reports.try_recv().unwrap().unwrap().is_cancelled());
    });
}

#[test]
fn a_socket_that_outlives_its_runtime_reports_an_error() {
    for_each_flavor(|flavor| {
        let runtime = runtime(flavor);
        let (mut socket, _peer) = runtime.block_on(async { connection() });
        let reader = thread::spawn(move || block_on(socket.read_u8()));
        run_task(&runtime, nap());
        drop(runtime);
        let error = reader.join().unwrap().unwrap_err();
        assert!(error.to_string().contains("shutdown"), "{error}");
    });
}

/// Drops a runtime whose tasks are waiting, busy, in a cycle and not yet begun.
fn drop_a_runtime_in_use(flavor: Flavor) {
    let (runtime, dropped) = (runtime(flavor), Count::default());
    for index in 0..12 {
        let guard = dropped.on_drop();
        runtime.spawn(async move {
            let (_guard, (mut socket, _peer)) = (guard, connection());
            let _own_waker = own_waker().await;
            if index % 4 == 0 {
                loop {
                    yield_now().await;
                }
            }
            select! {
                _ = socket.read_u8() => {}
                () = sleep(HOUR) => {}
            }
        });
        if index == 8 {
            runtime.block_on(runtime.spawn_blocking(|| ())).unwrap();
            run_task(&runtime, nap());
        }
    }
    drop(runtime);
    assert_eq!(dropped.get(), 12);
}

#[test]
fn a_dropped_runtime_leaks_no_future_descriptor_thread_or_memory() {
    isolated(|| {
        for_each_flavor(|flavor| {
            let threads_before = threads().len();
            // The first runtime of a process sets up what all of them share.
            drop_a_runtime_in_use(flavor);
            let (descriptors_before, heap_before) = (descriptors(), heap_bytes());
            for _ in 0..30 {
                drop_a_runtime_in_use(flavor);
                assert_eq!(descriptors(), descriptors_before);
            }
            eventually(|| threads().len() <= threads_before);
            let growth = heap_bytes().saturating_sub(heap_before);
            assert!(growth < 2048, "{growth} bytes");
        })
    });
}

/// Spawns tasks that never end, and each of which wakes them all as it is dropped.
fn wakers_of_endless_tasks(runtime: &Runtime, dropped: &Count) -> Vec<Waker> {
    let wakers = Arc::new(Mutex::new(Vec::<Waker>::new()));
    for _ in 0..8 {
        let (wakers, counted) = (wakers.clone(), dropped.on_drop());
        runtime.spawn(async move {
            // The lock is held across the wakes, so a wake that dropped a future would deadlock.
            let wake_all = || wakers.lock().unwrap().iter().for_each(Waker::wake_by_ref);
            let _guards = (counted, OnDrop(wake_all));
            let waker = own_waker().await;
            wakers.lock().unwrap().push(waker);
            pending::<()>().await
        });
    }
    runtime.block_on(until(|| wakers.lock().unwrap().len() == 8));
    wakers.lock().unwrap().clone()
}

#[test]
fn a_wake_during_or_after_teardown_is_harmless() {
    for_each_flavor(|flavor| {
        for _ in 0..20 {
            let (runtime, dropped) = (runtime(flavor), Count::default());
            let wakers = wakers_of_endless_tasks(&runtime, &dropped);
            thread::scope(|scope| {
                scope.spawn(|| {
                    wakers
                        .iter()
                        .cycle()
                        .take(5000)
                        .for_each(Waker::wake_by_ref)
                });
                drop(runtime);
                assert_eq!(dropped.get(), 8);
            });
            wakers.into_iter().for_each(Waker::wake);
            assert_eq!(dropped.get(), 8);
        }
    });
}

#[test]
fn a_wake_from_a_thread_local_s_destructor_is_harmless() {
    thread_local!(static KEPT: RefCell<Vec<Box<dyn Send>>> = RefCell::default());
    isolated(|| {
        for_each_flavor(|flavor| {
            // Destructors run in reverse order of first use: after the runtime's own, then before.
            for is_used_first in [true, false] {
                let (runtime, dropped) = (runtime(flavor), Count::default());
                let wakers = wakers_of_endless_tasks(&runtime, &dropped);
                let (sender, receiver) = oneshot::channel::<()>();
                let waiter = runtime.spawn(receiver);
                let thread = thread::spawn(move || {
                    if is_used_first {
                        KEPT.with_borrow(|_| ());
                    }
                    let armed = runtime.block_on(async {
                        let mut timer = Box::pin(sleep(HOUR));
                        begin(&mut timer).await;
                        nap().await;
                        (timer, connection())
                    });
                    let wake = OnDrop(move || wakers.iter().for_each(Waker::wake_by_ref));
                    KEPT.with_borrow_mut(|kept| kept.push(Box::new((wake, sender, armed))));
                    runtime
                });
                let runtime = thread.join().unwrap();
                runtime.block_on(waiter).unwrap().unwrap_err();
                assert_eq!(dropped.get(), 0);
                thread::spawn(|| KEPT.with_borrow_mut(|kept| kept.push(Box::new(runtime))))
                    .join()
                    .unwrap();
                assert_eq!(dropped.get(), 8);
            }
        })
    });
}
