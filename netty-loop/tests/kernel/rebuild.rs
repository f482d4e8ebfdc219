use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;

use netty_loop::engine::MioSelector;
use netty_loop::{Builder, EventLoop, Interest};
use rustix::event::epoll;

use crate::support::{
    WATCHDOG, assert_echoes, assert_goes_idle, collect, echo_client, eventually, on_loop,
};

/// A loop, and a duplicate of its first epoll descriptor.
fn loop_with_its_epoll() -> (EventLoop, OwnedFd) {
    let (sender, epoll) = mpsc::channel();
    let builder = Builder::new().selector(move || {
        let selector = MioSelector::new()?;
        sender.send(selector.as_fd().try_clone_to_owned()?).unwrap();
        Ok(selector)
    });
    (builder.build().unwrap(), epoll.recv().unwrap())
}

/// Adds an always-ready, level-triggered entry that the loop knows nothing of.
fn plant(epoll: &OwnedFd) -> (UnixStream, UnixStream) {
    let pair = UnixStream::pair().unwrap();
    epoll::add(
        epoll,
        &pair.0,
        epoll::EventData::new_u64(7),
        epoll::EventFlags::OUT,
    )
    .unwrap();
    pair
}

#[test]
fn a_planted_entry_causes_one_rebuild_and_the_loop_goes_idle_with_no_byte_lost() {
    let (event_loop, epoll) = loop_with_its_epoll();
    let clients = [(); 4].map(|()| echo_client(&event_loop));
    let _planted = plant(&epoll);
    let mut seed = 0;
    // Traffic runs before, across and after the rebuild. The gaps grow until 512 spins fit in one.
    eventually(|| {
        let rebuilt = event_loop.metrics().rebuilds > 0;
        seed += 1;
        clients
            .iter()
            .for_each(|client| assert_echoes(client, seed, 20_000));
        std::thread::sleep(std::time::Duration::from_micros(seed * 100));
        rebuilt
    });
    let early_returns = event_loop.metrics().early_returns;
    assert_goes_idle(&event_loop);
    let metrics = event_loop.metrics();
    assert!(early_returns >= 512);
    assert_eq!(
        (
            metrics.rebuilds,
            metrics.early_returns,
            metrics.registrations
        ),
        (1, early_returns, 4)
    );
}

#[test]
fn an_entry_left_by_a_duplicated_and_closed_descriptor_ends_in_a_rebuild() {
    let (event_loop, epoll) = loop_with_its_epoll();
    let (planted, _peer) = plant(&epoll);
    let _duplicate = planted.try_clone().unwrap();
    drop(planted);
    on_loop(&event_loop, |_| ());
    eventually(|| event_loop.metrics().rebuilds > 0);
    assert_goes_idle(&event_loop);
    assert_eq!(event_loop.metrics().rebuilds, 1);
}

#[test]
fn a_source_leaves_the_epoll_set_before_it_is_handed_back() {
    let (event_loop, epoll) = loop_with_its_epoll();
    let ((ours, mut theirs), (handler, report)) = (UnixStream::pair().unwrap(), collect());
    on_loop(&event_loop, |cx| {
        cx.deregister(cx.register(ours, Interest::READABLE, handler).unwrap())
    });
    let (ours, ..) = report.recv_timeout(WATCHDOG).unwrap();
    theirs.write_all(b"unread").unwrap();
    assert_eq!(epoll::delete(&epoll, &ours), Err(rustix::io::Errno::NOENT));
}

#[test]
fn rebuilds_during_traffic_connects_and_closes_lose_no_byte_and_no_wake() {
    let group = Builder::new().build_group(2).unwrap();
    let lasting = [(); 2].map(|()| echo_client(group.next()));
    for seed in 0..30 {
        group.rebuild_selectors();
        let fresh = echo_client(group.next());
        for client in lasting.iter().chain([&fresh]) {
            group.rebuild_selectors();
            assert_echoes(client, seed, 100_000);
        }
    }
    for handle in group.handles() {
        eventually(|| handle.metrics().registrations == 1);
        assert!(handle.metrics().rebuilds >= 10);
    }
}

#[test]
fn ordinary_wakes_and_cancelled_timers_never_count_as_early_returns() {
    let event_loop = Builder::new().rebuild_threshold(3).build().unwrap();
    for delay in 0..300 {
        let timer = event_loop.schedule(std::time::Duration::from_micros(delay), |_| {});
        on_loop(&event_loop, |_| timer.map(|timer| timer.cancel()).is_ok());
    }
    let metrics = event_loop.metrics();
    assert_eq!((metrics.early_returns, metrics.rebuilds), (0, 0));
}
