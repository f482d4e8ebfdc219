//! What goes ahead of busy tasks, and what does not.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bridge_tests::{Flavor, watchdog};
use futures::StreamExt;
use tokio_bridge::io::{AsyncReadExt, AsyncWriteExt};
use tokio_bridge::net::{UnixListener, UnixStream};
use tokio_bridge::sync::{mpsc, oneshot};
use tokio_bridge::task::{LocalSet, spawn_background, spawn_local, yield_now};
use tokio_bridge::{spawn, time};

use crate::{compute, on_one_loop};

const BUSY_TASKS: usize = 1000;
/// Far more polls than a slice holds, and far fewer than the queue.
const AHEAD: usize = BUSY_TASKS / 4;
const POLL: Duration = Duration::from_micros(20);

/// Counts the polls of the busy tasks.
#[derive(Clone, Default)]
struct Busy(Arc<AtomicUsize>);

impl Busy {
    async fn start() -> Self {
        let busy = Self::default();
        (0..BUSY_TASKS).for_each(|_| drop(spawn(busy.clone().work())));
        yield_now().await;
        busy
    }

    async fn work(self) {
        loop {
            compute(POLL);
            self.0.fetch_add(1, Relaxed);
            yield_now().await;
        }
    }

    /// The median number of busy polls that run during `step`.
    async fn polls_during(&self, mut step: impl AsyncFnMut()) -> usize {
        let mut counts = [0; 7];
        for count in &mut counts {
            let before = self.0.load(Relaxed);
            step().await;
            *count = self.0.load(Relaxed) - before;
        }
        counts.sort_unstable();
        counts[counts.len() / 2]
    }
}

async fn serve<F: Future<Output = ()>>(mut socket: UnixStream, handler: impl Fn() -> F) {
    while let Ok(byte) = socket.read_u8().await {
        handler().await;
        socket.write_u8(byte).await.unwrap();
    }
}

async fn ask(client: &mut UnixStream) {
    client.write_u8(7).await.unwrap();
    assert_eq!(client.read_u8().await.unwrap(), 7);
}

async fn polls_per_request<F>(handler: impl Fn() -> F + Send + 'static) -> usize
where
    F: Future<Output = ()> + Send + 'static,
{
    let busy = Busy::start().await;
    let (mut client, server) = UnixStream::pair().unwrap();
    spawn(serve(server, handler));
    busy.polls_during(async move || ask(&mut client).await)
        .await
}

#[test]
fn a_request_goes_ahead() {
    on_one_loop(|| async { assert!(polls_per_request(|| async {}).await < AHEAD) });
}

#[test]
fn a_request_that_yields_does_not() {
    on_one_loop(|| async { assert!(polls_per_request(yield_now).await > AHEAD) });
}

#[test]
fn a_request_through_an_actor_goes_ahead() {
    on_one_loop(|| async {
        let (mailbox, mut letters) = mpsc::unbounded_channel::<oneshot::Sender<()>>();
        spawn(async move {
            while let Some(reply) = letters.recv().await {
                reply.send(()).unwrap();
            }
        });
        let handler = move || {
            let (reply, answer) = oneshot::channel();
            mailbox.send(reply).unwrap();
            async { answer.await.unwrap() }
        };
        assert!(polls_per_request(handler).await < AHEAD);
    });
}

#[test]
fn a_request_through_spawned_tasks_and_buffer_unordered_goes_ahead() {
    on_one_loop(|| async {
        let handler = || {
            let parts = futures::stream::repeat_with(|| spawn(async {})).take(8);
            parts
                .buffer_unordered(4)
                .for_each(|part| async { part.unwrap() })
        };
        assert!(polls_per_request(handler).await < AHEAD);
    });
}

#[test]
fn a_timer_goes_ahead() {
    on_one_loop(|| async {
        let busy = Busy::start().await;
        // A new task each time, because an unoptimised poll can be slow enough to count as costly.
        let sleep_in_new_task = async || {
            let counter = busy.0.clone();
            let sleeper = async move {
                let before = counter.load(Relaxed);
                time::sleep(POLL).await;
                counter.load(Relaxed) - before
            };
            spawn(sleeper).await.unwrap()
        };
        let polls = [
            sleep_in_new_task().await,
            sleep_in_new_task().await,
            sleep_in_new_task().await,
        ];
        assert!(polls.iter().any(|&polls| polls < AHEAD), "{polls:?}");
    });
}

#[test]
fn a_wake_from_another_thread_goes_ahead() {
    on_one_loop(|| async {
        let busy = Busy::start().await;

        let (sender, receiver) = oneshot::channel();
        let (polls, before) = (busy.0.clone(), busy.0.load(Relaxed));
        let waker = std::thread::spawn(move || {
            // A busy poll shows that the receiver is waiting.
            while polls.load(Relaxed) == before {}
            sender.send(()).unwrap();
            polls.load(Relaxed)
        });
        receiver.await.unwrap();
        assert!(busy.0.load(Relaxed) < waker.join().unwrap() + AHEAD);
    });
}

#[test]
fn a_new_connection_goes_ahead() {
    on_one_loop(|| async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        spawn(async move {
            loop {
                spawn(serve(listener.accept().await.unwrap().0, || async {}));
            }
        });
        let connect_and_ask =
            async move || ask(&mut UnixStream::connect(&path).await.unwrap()).await;
        assert!(Busy::start().await.polls_during(connect_and_ask).await < AHEAD);
    });
}

#[test]
fn a_background_task_stays_behind_even_when_its_socket_wakes_it() {
    on_one_loop(|| async {
        let busy = Busy::start().await;
        let (mut client, server) = UnixStream::pair().unwrap();
        spawn_background(serve(server, || async {}));
        assert!(
            busy.polls_during(async move || ask(&mut client).await)
                .await
                > AHEAD
        );
    });
}

#[test]
fn a_costly_task_on_a_timer_is_background_work() {
    on_one_loop(|| async {
        let busy = Busy::start().await;
        let job = async || {
            compute(POLL);
            time::sleep(POLL).await;
        };
        assert!(busy.polls_during(job).await > AHEAD);
    });
}

#[test]
fn the_jobs_that_a_handler_spawns_stay_behind_its_next_request() {
    on_one_loop(|| async {
        let jobs = Busy::default();
        let (mut client, server) = UnixStream::pair().unwrap();
        let counter = jobs.clone();
        spawn(serve(server, move || {
            for counter in std::iter::repeat_n(counter.clone(), BUSY_TASKS) {
                spawn(async move {
                    compute(POLL);
                    counter.0.fetch_add(1, Relaxed);
                });
            }
            async {}
        }));
        // The time that spawning took is repaid to the task lane, but not all the jobs' time.
        assert!(
            jobs.polls_during(async move || ask(&mut client).await)
                .await
                < BUSY_TASKS / 2
        );
    });
}

#[test]
fn endless_ping_pong_leaves_the_io_lane() {
    on_one_loop(|| async {
        let busy = Busy::start().await;
        let (ping, mut pings) = mpsc::channel(1);
        let (pong, mut pongs) = mpsc::channel(1);
        spawn(async move { while pings.recv().await.is_some() && pong.send(()).await.is_ok() {} });
        let (mut client, server) = UnixStream::pair().unwrap();
        spawn(serve(server, || async {}));
        ask(&mut client).await;
        let before = busy.0.load(Relaxed);
        for _ in 0..8 {
            ping.send(()).await.unwrap();
            pongs.recv().await.unwrap();
        }
        assert!(busy.0.load(Relaxed) - before > BUSY_TASKS);
    });
}

#[test]
fn a_local_set_has_lanes_too() {
    watchdog("LocalSet", || {
        LocalSet::new().block_on(&Flavor::CurrentThread.runtime(), async {
            let busy = Busy::default();
            (0..BUSY_TASKS).for_each(|_| drop(spawn_local(busy.clone().work())));
            let (mut client, server) = UnixStream::pair().unwrap();
            spawn_local(serve(server, || async {}));
            let asking = async move { busy.polls_during(async || ask(&mut client).await).await };
            assert!(spawn_local(asking).await.unwrap() < AHEAD);
        });
    });
}

#[test]
fn the_root_future_of_a_current_thread_runtime_goes_ahead() {
    watchdog("root", || {
        let polls = Flavor::CurrentThread
            .runtime()
            .block_on(polls_per_request(|| async {}));
        assert!(polls < AHEAD);
    });
}

#[test]
fn a_yield_lets_a_chain_of_wakes_finish() {
    on_one_loop(|| async {
        let (first, mut last) = oneshot::channel();
        for _ in 0..20 {
            let (sender, receiver) = oneshot::channel();
            let earlier = std::mem::replace(&mut last, receiver);
            spawn(async move {
                compute(POLL);
                sender.send(earlier.await.unwrap())
            });
        }
        first.send(7).unwrap();
        yield_now().await;
        assert_eq!(last.try_recv(), Ok(7));
    });
}

#[test]
fn a_yield_beside_a_local_set_lets_each_of_its_tasks_take_a_step() {
    bridge_tests::for_each_flavor(|flavor| {
        LocalSet::new().block_on(&flavor.runtime(), async {
            let busy = Busy::default();
            (0..20).for_each(|_| drop(spawn_local(busy.clone().work())));
            for round in 1..=5 {
                yield_now().await;
                assert!(busy.0.load(Relaxed) >= 20 * round, "round {round}");
            }
        });
    });
}
