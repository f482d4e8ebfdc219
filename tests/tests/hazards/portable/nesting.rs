//! Several runtimes in one program, and several threads in one runtime's `block_on`.

use std::future::pending;
use std::io::Write;
use std::thread;

use bridge_tests::{Flavor, for_each_flavor, watchdog};
use futures::executor::block_on;

use super::harness::{
    connection, from_outside, in_task, in_task_on_one_worker, nap, run_task, runtime,
};
use super::subject::io::AsyncReadExt;
use super::subject::runtime::Handle;
use super::subject::spawn;
use super::subject::task::{block_in_place, spawn_blocking};
use super::subject::time::sleep;
use crate::probes::{MILLISECOND, begin};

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
        assert_eq!(block_on(spawn(home())).unwrap(), outer.id());
    }
    for flavor in Flavor::ALL {
        in_task_on_one_worker(async move {
            block_in_place(|| nest(flavor));
            spawn_blocking(move || nest(flavor)).await.unwrap();
        });
    }
}

#[test]
fn a_socket_and_a_timer_can_be_awaited_on_another_runtime() {
    from_outside(|home| {
        for flavor in Flavor::ALL {
            let _context = home.enter();
            let ((mut socket, mut peer), timer) = (connection(), sleep(MILLISECOND));
            run_task(&runtime(flavor), async move {
                timer.await;
                for byte in 0..10 {
                    let mut read = Box::pin(socket.read_u8());
                    begin(&mut read).await;
                    peer.write_all(&[byte]).unwrap();
                    assert_eq!(read.await.unwrap(), byte);
                }
            });
        }
    });
}

#[test]
fn a_task_can_shut_another_runtime_down() {
    in_task(|| async {
        for flavor in Flavor::ALL {
            let other = runtime(flavor);
            let task = other.spawn(pending::<()>());
            nap().await;
            other.shutdown_background();
            assert!(task.await.unwrap_err().is_cancelled());
            spawn(nap()).await.unwrap();
        }
    });
}

#[test]
fn a_task_can_shut_its_own_runtime_down() {
    watchdog("shutdown", || {
        let runtime = runtime(Flavor::MultiThread);
        let (handle, bystander) = (runtime.handle().clone(), runtime.spawn(pending::<()>()));
        let last = handle.spawn(async move {
            runtime.shutdown_background();
            pending::<()>().await
        });
        for task in [bystander, last] {
            assert!(block_on(task).unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn threads_that_share_block_on_all_finish() {
    for_each_flavor(|flavor| {
        let runtime = runtime(flavor);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for round in 0..20 {
                        let task = runtime.block_on(async {
                            nap().await;
                            spawn(async move { round }).await
                        });
                        assert_eq!(task.unwrap(), round);
                    }
                });
            }
        });
    });
}
