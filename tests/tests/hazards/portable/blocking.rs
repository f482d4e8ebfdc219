//! Tasks that block, or need much stack.

use std::future::pending;
use std::hint::black_box;
use std::panic::catch_unwind;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use bridge_tests::{Flavor, for_each_flavor, watchdog};

use super::harness::{builder, connection, in_task, in_task_on_one_worker, nap, runtime, until};
use super::subject::io::AsyncReadExt;
use super::subject::runtime::Handle;
use super::subject::spawn;
use super::subject::task::{JoinSet, LocalSet, block_in_place};
use crate::probes::{Count, OnDrop};
use crate::process::isolated;

#[test]
fn block_on_inside_a_task_is_a_clear_panic() {
    in_task(|| async {
        let nested = spawn(async { Handle::current().block_on(async {}) });
        let message = nested.await.unwrap_err().to_string();
        assert!(
            message.contains("Cannot start a runtime from within a runtime"),
            "{message}"
        );
        spawn(nap()).await.unwrap();
    });
}

#[test]
fn block_on_inside_block_in_place_finishes() {
    in_task_on_one_worker(async {
        for round in 0..20 {
            let (mut socket, mut peer) = connection();
            let inner = async {
                nap().await;
                spawn(async move { std::io::Write::write_all(&mut peer, &[round]) });
                socket.read_u8().await
            };
            let read = block_in_place(|| Handle::current().block_on(inner));
            assert_eq!(read.unwrap(), round);
        }
    });
}

#[test]
fn block_in_place_can_wait_on_a_std_channel_for_a_task_of_its_own_loop() {
    in_task_on_one_worker(async {
        for round in 0..20 {
            let (sender, receiver) = mpsc::channel();
            spawn(async move {
                nap().await;
                sender.send(round).unwrap();
            });
            assert_eq!(block_in_place(|| receiver.recv()), Ok(round));
            // The next round begins in the same poll, or in a new one.
            if round % 3 == 0 {
                nap().await;
            }
        }
    });
}

#[test]
fn block_in_place_can_nest_and_panic() {
    in_task_on_one_worker(async {
        let wait_for_a_task = || Handle::current().block_on(spawn(nap())).unwrap();
        block_in_place(|| Handle::current().block_on(async { block_in_place(wait_for_a_task) }));
        nap().await;
        catch_unwind(|| block_in_place(|| panic!("in place"))).unwrap_err();
        block_in_place(wait_for_a_task);
        spawn(nap()).await.unwrap();
    });
}

#[test]
fn more_tasks_than_workers_can_be_inside_block_in_place_at_once() {
    in_task_on_one_worker(async {
        let all_inside = Arc::new(Barrier::new(16));
        let tasks = JoinSet::from_iter((0..16).map(|_| {
            let all_inside = all_inside.clone();
            async move { block_in_place(|| all_inside.wait().is_leader()) }
        }));
        let leaders = tasks.join_all().await.into_iter().filter(|led| *led);
        assert_eq!(leaders.count(), 1);
    });
}

#[test]
fn block_in_place_in_a_destructor_finishes_on_abort_and_at_shutdown() {
    watchdog("destructors", || {
        let (runtime, finished) = (runtime(Flavor::MultiThread), Count::default());
        let begun = Count::default();
        let [aborted, ..] = [(); 4].map(|()| {
            let (begun, finished) = (begun.clone(), finished.clone());
            runtime.spawn(async move {
                let _guard = OnDrop(|| block_in_place(|| finished.add()));
                begun.add();
                pending::<()>().await
            })
        });
        runtime.block_on(until(|| begun.get() == 4));
        aborted.abort();
        assert!(runtime.block_on(aborted).unwrap_err().is_cancelled());
        drop(runtime);
        assert_eq!(finished.get(), 4);
    });
}

#[test]
fn a_large_future_does_not_overflow_the_stack_in_spawn() {
    const SIZE: usize = 128 * 1024;
    // An unoptimised build copies the future at each call that it passes through unboxed.
    const STACK: usize = 10 * SIZE;
    async fn large() {
        let ballast = [1_u8; SIZE];
        nap().await;
        black_box(&ballast);
    }
    fn spawn_each_way(flavor: Flavor) {
        let runtime = builder(flavor, 2).thread_stack_size(STACK).build().unwrap();
        let (local, mut set) = (LocalSet::new(), JoinSet::new());
        let _context = runtime.enter();
        let ways: [&dyn Fn() -> _; 3] = [&|| spawn(large()), &|| runtime.spawn(large()), &|| {
            local.spawn_local(large())
        }];
        for way in ways {
            local.block_on(&runtime, way()).unwrap();
        }
        set.spawn(large());
        runtime.block_on(set.join_next()).unwrap().unwrap();
    }
    isolated(|| {
        for_each_flavor(|flavor| {
            let thread = thread::Builder::new().stack_size(STACK);
            thread
                .spawn(move || spawn_each_way(flavor))
                .unwrap()
                .join()
                .unwrap();
        })
    });
}
