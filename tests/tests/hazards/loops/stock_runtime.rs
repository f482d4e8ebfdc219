//! Loops that were started on demand inside a stock runtime, which ends without telling them.

use std::thread;

use bridge_tests::{Flavor, for_each_flavor};
use futures::executor::block_on;
use tokio_bridge::io::AsyncReadExt;
use tokio_bridge::runtime::Handle;
use tokio_bridge::task::yield_now;
use tokio_bridge::time::sleep;
use tokio_bridge::{select, spawn};

use crate::bridge::harness::{connection, nap};
use crate::probes::{Count, HOUR, eventually};
use crate::process::{descriptors, isolated, threads};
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
