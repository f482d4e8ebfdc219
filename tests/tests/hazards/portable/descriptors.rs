//! Descriptors that run out, linger or could keep a loop spinning.

use std::io::Write;
use std::net::TcpStream as Peer;
use std::os::fd::{AsFd, AsRawFd};

use bridge_tests::for_each_flavor;

use super::harness::{
    beside, builder, connection, echo_client, from_outside, in_task_on_one_thread, nap, run_task,
    runtime, until,
};
use super::subject::net::TcpListener;
use super::subject::spawn;
use crate::probes::{Count, assert_echoes};
use crate::process::{assert_goes_idle, epolls_watching, exhaust_descriptors, isolated};

#[test]
fn at_the_descriptor_limit_the_loop_lives_and_later_serves_the_backlog() {
    isolated(|| {
        in_task_on_one_thread(|| async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let _backlog = [(); 3].map(|()| Peer::connect(listener.local_addr().unwrap()).unwrap());
            let (hoard, errors) = (exhaust_descriptors(), Count::default());
            let seen = errors.clone();
            let server = spawn(async move {
                let mut accepted = Vec::new();
                while accepted.len() < 3 {
                    match listener.accept().await {
                        Ok(connection) => accepted.push(connection),
                        Err(error) if error.raw_os_error() == Some(libc::EMFILE) => errors.add(),
                        Err(error) => panic!("{error}"),
                    }
                }
            });
            until(|| seen.get() > 1000).await;
            drop(hoard);
            server.await.unwrap();
        })
    });
}

#[test]
fn a_runtime_that_begins_at_the_descriptor_limit_has_timers_and_later_sockets() {
    isolated(|| {
        for_each_flavor(|flavor| {
            let runtime = runtime(flavor);
            let hoard = exhaust_descriptors();
            let refusal = builder(flavor, 2).build().unwrap_err();
            assert_eq!(refusal.raw_os_error(), Some(libc::EMFILE));
            run_task(&runtime, nap());
            drop(hoard);
            beside(runtime, |handle| assert_echoes(&echo_client(handle), 0));
        })
    });
}

#[test]
fn a_duplicated_descriptor_leaves_the_selector_when_its_socket_goes() {
    isolated(|| {
        in_task_on_one_thread(|| async {
            for keep_as_std in [false, true] {
                let (socket, _peer) = connection();
                let (fd, _duplicate) = (socket.as_raw_fd(), socket.as_fd().try_clone_to_owned());
                assert_ne!(epolls_watching(fd), []);
                let _kept = keep_as_std.then(move || socket.into_std().unwrap());
                assert_eq!(epolls_watching(fd), []);
            }
        })
    });
}

#[test]
fn a_peer_that_is_gone_while_nobody_reads_costs_no_cpu() {
    isolated(|| {
        from_outside(|handle| {
            let _context = handle.enter();
            let _unread = [false, true].map(|resets| {
                let (socket, mut peer) = connection();
                peer.write_all(b"unread").unwrap();
                handle.block_on(socket.readable()).unwrap();
                let linger = resets.then_some(std::time::Duration::ZERO);
                rustix::net::sockopt::set_socket_linger(&peer, linger).unwrap();
                socket
            });
            handle.block_on(nap());
            assert_goes_idle();
        })
    });
}
