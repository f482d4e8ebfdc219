//! Tasks that block, nest runtimes, or need much stack.

use std::hint::black_box;
use std::sync::mpsc;
use std::thread;

use bridge_tests::{Flavor, for_each_flavor, watchdog};

use super::harness::{builder, connection, in_task, nap, run_task, runtime};
use super::subject::io::AsyncReadExt;
use super::subject::runtime::Handle;
use super::subject::spawn;
use super::subject::task::{JoinSet, LocalSet, block_in_place, spawn_blocking};
use crate::process::isolated;

fn in_task_on_one_worker(body: impl Future<Output = ()> + Send + 'static) {
    watchdog("one worker", || {
        run_task(&builder(Flavor::MultiThread, 1).build().unwrap(), body)
    });
}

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
fn a_nested_runtime_keeps_its_tasks_apart_from_the_outer_one_s() {
    fn nest(flavor: Flavor) {
        let (outer, inner) = (Handle::current(), runtime(flavor));
        let home = || async {
            nap().await;
            Handle::current().id()
        };
        inner.block_on(async {
            assert_eq!(spawn(home()).await.unwrap(), inner.handle().id());
            assert_eq!(outer.spawn(home()).await.unwrap(), outer.id());
        });
        drop(inner);
        assert_eq!(
            futures::executor::block_on(spawn(home())).unwrap(),
            outer.id()
        );
    }
    for flavor in Flavor::ALL {
        in_task_on_one_worker(async move {
            block_in_place(|| nest(flavor));
            spawn_blocking(move || nest(flavor)).await.unwrap();
        });
    }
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
