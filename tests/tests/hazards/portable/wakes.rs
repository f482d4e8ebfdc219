//! Wakes that could be lost, and tasks that are always awake.

use std::future::poll_fn;
use std::io::Write;
use std::sync::mpsc as blocking;
use std::task::Poll;
use std::{hint, thread};

use bridge_tests::for_each_flavor;

use super::harness::{
    connection, echo_client, from_outside, in_task_on_one_thread, nap, run_task, runtime,
};
use super::subject::io::AsyncReadExt;
use super::subject::sync::mpsc;
use super::subject::time::timeout;
use super::subject::{spawn, task};
use crate::probes::{MILLISECOND, assert_echoes};
use crate::process::{assert_goes_idle, isolated};

#[test]
fn a_wake_that_races_falling_asleep_is_not_lost() {
    from_outside(|handle| {
        let (ask, mut questions) = mpsc::unbounded_channel();
        let (answer, answers) = blocking::channel();
        handle.spawn(async move {
            while let Some(round) = questions.recv().await {
                answer.send(round).unwrap();
            }
        });
        for round in 0..1000 {
            ask.send(round).unwrap();
            // Spinning keeps this thread awake for the moment at which the other falls asleep.
            let early = (0..2000).find_map(|_| answers.try_recv().ok());
            assert_eq!(early.unwrap_or_else(|| answers.recv().unwrap()), round);
            (0..round).for_each(|_| hint::spin_loop());
        }
    });
}

#[test]
fn no_idle_tick_hides_a_lost_wake() {
    isolated(|| {
        from_outside(|handle| {
            let client = echo_client(handle);
            for seed in 0..2 {
                assert_echoes(&client, seed);
                assert_goes_idle();
            }
        })
    });
}

#[test]
fn a_wake_during_a_poll_gives_another_poll() {
    fn woken_in_each_poll() -> impl Future<Output = ()> {
        let mut polls = 0;
        poll_fn(move |cx| {
            polls += 1;
            let waker = cx.waker().clone();
            match polls {
                30 => return Poll::Ready(()),
                _ if polls % 3 == 0 => thread::spawn(|| waker.wake()).join().unwrap(),
                _ => waker.wake(),
            }
            Poll::Pending
        })
    }
    for_each_flavor(|flavor| {
        let (runtime, local) = (runtime(flavor), task::LocalSet::new());
        runtime.block_on(woken_in_each_poll());
        run_task(&runtime, woken_in_each_poll());
        local.block_on(&runtime, woken_in_each_poll());
        let task = local.spawn_local(woken_in_each_poll());
        local.block_on(&runtime, task).unwrap();
    });
}

/// Checks that a timer fires beside a task that never has to wait, and around one.
async fn assert_yields<F: Future<Output = ()> + Send + 'static>(endless: fn() -> F) {
    let neighbour = spawn(endless());
    nap().await;
    timeout(2 * MILLISECOND, endless()).await.unwrap_err();
    neighbour.abort();
    assert!(neighbour.await.unwrap_err().is_cancelled());
}

#[test]
fn an_always_ready_channel_yields() {
    in_task_on_one_thread(|| {
        assert_yields(|| async {
            let (sender, mut receiver) = mpsc::unbounded_channel();
            loop {
                sender.send(()).unwrap();
                receiver.recv().await;
            }
        })
    });
}

#[test]
fn an_always_ready_socket_yields() {
    in_task_on_one_thread(|| {
        assert_yields(|| async {
            let (mut socket, mut peer) = connection();
            peer.write_all(b"last").unwrap();
            drop(peer);
            loop {
                let _at_the_end = socket.read(&mut [0]).await.unwrap();
            }
        })
    });
}

#[test]
fn a_task_that_always_wakes_itself_yields() {
    in_task_on_one_thread(|| {
        assert_yields(|| {
            poll_fn(|cx| {
                cx.waker().wake_by_ref();
                Poll::Pending
            })
        })
    });
}
