//! Loops that were started on demand inside a stock runtime, which ends without telling them.

use std::io::Write;
use std::sync::mpsc;
use std::thread;

use bridge_tests::{Flavor, for_each_flavor, watchdog};
use futures::executor::block_on;
use tokio_bridge::io::AsyncReadExt;
use tokio_bridge::runtime::Handle;
use tokio_bridge::task::yield_now;
use tokio_bridge::time::sleep;
use tokio_bridge::{select, spawn};

use crate::bridge::harness::{connection, nap};
use crate::probes::{Count, HOUR, eventually};
use crate::process::{descriptors, exhaust_descriptors, isolated, threads};
use crate::stock::harness::runtime as stock_runtime;

fn shut_down_under_our_tasks(flavor: Flavor, lets_them_begin: bool) {
    let (stock, dropped) = (stock_runtime(flavor), Count::default());
    let context = stock.enter();
    let (handle, (mut outliving, _peer)) = (Handle::current(), connection());
    let tasks = [false, true, false].map(|is_busy| {
        let guard = dropped.on_drop();
        spawn(async move {
            let (_guard, (mut socket, _peer)) = (guard, connection());
            loop {
                select! {
                    _ = socket.read_u8() => {}
                    () = sleep(HOUR) => {}
                    () = yield_now(), if is_busy => {}
                }
            }
        })
    });
    drop(context);
    let reader = thread::spawn(move || block_on(outliving.read_u8()));
    if lets_them_begin {
        stock.block_on(nap());
    }
    drop(stock);
    assert_eq!(dropped.get(), 3);
    for task in tasks.into_iter().chain([handle.spawn(async {})]) {
        assert!(block_on(task).is_err());
    }
    reader.join().unwrap().unwrap_err();
}

#[test]
fn a_stock_runtime_s_shutdown_ends_our_tasks_and_leaks_nothing() {
    isolated(|| {
        for_each_flavor(|flavor| {
            let threads_before = threads().len();
            drop(stock_runtime(flavor));
            let descriptors_before = descriptors();
            for round in 0..20 {
                shut_down_under_our_tasks(flavor, round % 2 == 0);
            }
            eventually(|| threads().len() <= threads_before && descriptors() == descriptors_before);
        })
    });
}

#[test]
fn a_first_spawn_on_a_stock_runtime_that_has_ended_is_cancelled() {
    for_each_flavor(|flavor| {
        let ended = stock_runtime(flavor).handle().clone();
        let _context = ended.enter();
        assert!(block_on(spawn(async {})).unwrap_err().is_cancelled());
    });
}

#[test]
fn loops_that_start_at_the_descriptor_limit_have_timers_and_later_sockets() {
    isolated(|| {
        for_each_flavor(|flavor| {
            let stock = stock_runtime(flavor);
            let hoard = exhaust_descriptors();
            stock.block_on(async {
                spawn(nap()).await.unwrap();
                drop(hoard);
                let (mut socket, mut peer) = connection();
                let reader = spawn(async move { socket.read_u8().await });
                nap().await;
                peer.write_all(&[7]).unwrap();
                assert_eq!(reader.await.unwrap().unwrap(), 7);
            });
        })
    });
}

#[test]
fn a_real_task_that_blocks_its_worker_does_not_hold_up_the_loop_that_it_woke() {
    watchdog("real task", || {
        let stock = stock_runtime(Flavor::MultiThread);
        for _ in 0..20 {
            let blocker = stock.spawn(async {
                let (sender, receiver) = mpsc::channel();
                spawn(async move { sender.send(7) });
                receiver.recv()
            });
            assert_eq!(stock.block_on(blocker).unwrap(), Ok(7));
            stock.block_on(nap());
        }
    });
}
