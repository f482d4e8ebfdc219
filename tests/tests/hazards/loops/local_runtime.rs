//! A runtime whose own loop holds futures that must never leave their thread.

use std::future::pending;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use bridge_tests::watchdog;
use tokio_bridge::runtime::LocalRuntime;

use crate::bridge::harness::until;
use crate::probes::{Count, OnDrop, own_waker};

#[test]
fn a_future_that_is_not_send_stays_on_its_thread_when_wakes_and_aborts_race_shutdown() {
    watchdog("local runtime", || {
        for _ in 0..20 {
            let (runtime, waiting) = (LocalRuntime::new().unwrap(), Count::default());
            let ((report, droppers), (export, wakers)) = (mpsc::channel(), mpsc::channel());
            let tasks = [(); 32].map(|()| {
                let (report, export, waiting) = (report.clone(), export.clone(), waiting.clone());
                let bound = Rc::new(OnDrop(move || report.send(thread::current().id()).unwrap()));
                runtime.spawn_local(async move {
                    let _bound = bound;
                    export.send(own_waker().await).unwrap();
                    waiting.add();
                    pending::<()>().await
                })
            });
            runtime.block_on(until(|| waiting.get() == 32));
            let (begun, has_begun) = mpsc::channel();
            let meddler = thread::spawn(move || {
                begun.send(()).unwrap();
                wakers.try_iter().step_by(2).for_each(|waker| waker.wake());
                tasks.into_iter().step_by(3).for_each(|task| task.abort());
            });
            has_begun.recv().unwrap();
            drop(runtime);
            assert_eq!(
                Vec::from_iter(droppers.try_iter()),
                [thread::current().id(); 32]
            );
            meddler.join().unwrap();
        }
    });
}
