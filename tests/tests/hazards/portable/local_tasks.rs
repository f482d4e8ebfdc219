//! Futures that must never leave their thread.

use std::future::pending;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use bridge_tests::for_each_flavor;
use futures::executor::block_on;

use super::harness::{nap, runtime};
use super::subject::sync::mpsc::unbounded_channel;
use super::subject::task::{LocalSet, spawn_local};
use crate::probes::{Count, OnDrop, own_waker};

#[test]
fn a_future_that_is_not_send_is_dropped_only_by_its_own_thread() {
    for_each_flavor(|flavor| {
        let (runtime, local) = (runtime(flavor), LocalSet::new());
        let ((report, droppers), (export, mut wakers)) = (mpsc::channel(), unbounded_channel());
        let [aborted, detached, outliving] = [(); 3].map(|()| {
            let (report, export) = (report.clone(), export.clone());
            local.spawn_local(async move {
                let _bound = Rc::new(OnDrop(|| report.send(thread::current().id()).unwrap()));
                export.send(own_waker().await).unwrap();
                pending::<()>().await
            })
        });
        let [first, second, third] =
            [(); 3].map(|()| local.block_on(&runtime, wakers.recv()).unwrap());
        // The other thread lets go of the last handle and the last waker of two tasks.
        let meddler = thread::spawn(move || {
            aborted.abort();
            drop((aborted, first, detached, second));
        });
        meddler.join().unwrap();
        local.block_on(&runtime, nap());
        drop(runtime);
        let racer = thread::spawn(move || {
            third.wake();
            block_on(outliving)
        });
        drop(local);
        let here = thread::current().id();
        assert_eq!(Vec::from_iter(droppers.try_iter()), [here; 3]);
        assert!(racer.join().unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn a_dropped_local_set_cancels_its_tasks_and_leaves_the_runtime_running() {
    for_each_flavor(|flavor| {
        let (runtime, dropped) = (runtime(flavor), Count::default());
        let endless = || {
            let guard = dropped.on_drop();
            async move {
                let _guard = guard;
                loop {
                    nap().await;
                }
            }
        };
        runtime.block_on(async {
            let (outer, inner) = (LocalSet::new(), LocalSet::new());
            let mut tasks = vec![outer.spawn_local(endless()), inner.spawn_local(endless())];
            let nested = async {
                inner.run_until(nap()).await;
                tasks.push(inner.spawn_local(endless()));
                drop(inner);
                assert_eq!(dropped.get(), 2);
                tasks.push(spawn_local(endless()));
            };
            outer.run_until(nested).await;
            drop(outer);
            assert_eq!(dropped.get(), 4);
            for task in tasks {
                assert!(task.await.unwrap_err().is_cancelled());
            }
            nap().await;
        });
    });
}
