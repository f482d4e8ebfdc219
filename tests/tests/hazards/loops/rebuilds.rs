//! Selector rebuilds on the real kernel: when they come, and that they lose nothing.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::thread;

use bridge_tests::for_each_flavor;
use rustix::event::epoll;
use tokio_bridge::runtime::Handle;

use crate::bridge::harness::{beside, builder, connection, echo, echo_client, from_outside, nap};
use crate::probes::{MILLISECOND, assert_echoes, eventually};
use crate::process::{
    assert_goes_idle, epolls_watching, exhaust_descriptors, interrupt_other_threads, isolated,
};

fn rebuilds(handle: &Handle) -> u64 {
    handle.loop_metrics().iter().map(|each| each.rebuilds).sum()
}

fn early_returns(handle: &Handle) -> u64 {
    handle
        .loop_metrics()
        .iter()
        .map(|each| each.early_returns)
        .sum()
}

/// Adds an always-ready, level-triggered entry that nothing owns to a loop's epoll set, and checks
/// that one rebuild cures it. `leave` gets the planted socket, and returns what keeps it open.
fn assert_one_rebuild_cures(handle: &Handle, leave: fn(UnixStream) -> UnixStream) {
    let _context = handle.enter();
    let (socket, first) = connection();
    let fd = socket.as_raw_fd();
    handle.spawn(echo(socket));
    let clients = [
        first,
        echo_client(handle),
        echo_client(handle),
        echo_client(handle),
    ];
    let exchange = |seed| {
        clients
            .iter()
            .for_each(|client| assert_echoes(client, seed))
    };
    exchange(0);
    assert_goes_idle();

    let (planted, _peer) = UnixStream::pair().unwrap();
    #[allow(unsafe_code)]
    // SAFETY: The loop keeps its selector open until a rebuild, and it is idle until this call.
    let selector = unsafe { BorrowedFd::borrow_raw(epolls_watching(fd)[0]) };
    let unknown = epoll::EventData::new_u64(7);
    epoll::add(selector, &planted, unknown, epoll::EventFlags::OUT).unwrap();
    let _still_open = leave(planted);

    // Traffic goes on across the rebuild, with gaps that grow until enough spins fit in one.
    let mut round = 0;
    eventually(|| {
        round += 1;
        exchange(round);
        thread::sleep(MILLISECOND * round as u32 / 4);
        rebuilds(handle) > 0
    });
    assert_goes_idle();
    exchange(0);
    assert_eq!(rebuilds(handle), 1);
    assert!(early_returns(handle) >= 512);
}

#[test]
fn a_planted_entry_causes_one_rebuild_then_idleness_and_no_byte_is_lost() {
    isolated(|| from_outside(|handle| assert_one_rebuild_cures(handle, |planted| planted)));
}

#[test]
fn an_entry_left_by_a_duplicated_and_closed_descriptor_ends_in_a_rebuild() {
    isolated(|| {
        from_outside(|handle| {
            assert_one_rebuild_cures(handle, |planted| planted.try_clone().unwrap())
        })
    });
}

#[test]
fn signals_wakes_and_cancelled_timers_cause_no_rebuild() {
    isolated(|| {
        for_each_flavor(|flavor| {
            let runtime = builder(flavor, 2).rebuild_threshold(8).build().unwrap();
            beside(runtime, |handle| {
                let client = echo_client(handle);
                assert_echoes(&client, 0);
                for _ in 0..100 {
                    interrupt_other_threads();
                    thread::sleep(MILLISECOND / 10);
                }
                for _ in 0..100 {
                    let cancelled = handle.spawn(nap());
                    handle.block_on(handle.spawn(async {})).unwrap();
                    cancelled.abort();
                }
                assert_echoes(&client, 1);
                assert_eq!(rebuilds(handle), 0);
            });
        })
    });
}

#[test]
fn rebuilds_during_traffic_connects_and_closes_lose_no_byte_and_no_wake() {
    from_outside(|handle| {
        let lasting = [echo_client(handle), echo_client(handle)];
        let mut round = 0;
        while round < 30 || rebuilds(handle) < 30 {
            round += 1;
            let timer = handle.spawn(nap());
            handle.rebuild_selectors();
            for client in [&lasting[0], &echo_client(handle), &lasting[1]] {
                handle.rebuild_selectors();
                assert_echoes(client, round);
            }
            handle.block_on(timer).unwrap();
        }
        let registrations = || {
            handle
                .loop_metrics()
                .into_iter()
                .map(|each| each.registrations)
        };
        eventually(|| registrations().sum::<usize>() == lasting.len());
    });
}

#[test]
fn a_rebuild_at_the_descriptor_limit_keeps_the_old_selector() {
    isolated(|| {
        from_outside(|handle| {
            let client = echo_client(handle);
            assert_echoes(&client, 0);
            let hoard = exhaust_descriptors();
            for round in 0..5 {
                handle.rebuild_selectors();
                assert_echoes(&client, round);
                handle.block_on(handle.spawn(nap())).unwrap();
            }
            assert_eq!(rebuilds(handle), 0);
            drop(hoard);
            handle.rebuild_selectors();
            eventually(|| rebuilds(handle) > 0);
            assert_echoes(&client, 0);
        })
    });
}
