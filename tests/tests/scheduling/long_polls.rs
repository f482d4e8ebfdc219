//! Polls that leave their loop: the order across them, and the bounds on their threads.

use std::future::poll_fn;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream as Client;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use bridge_tests::{Flavor, compute_for, watchdog};
use tokio_bridge::io::{AsyncReadExt, AsyncWriteExt};
use tokio_bridge::net::UnixStream;
use tokio_bridge::runtime::{Builder, Runtime, Schedule};
use tokio_bridge::task::{block_in_place, yield_now};

const MILLISECOND: Duration = Duration::from_millis(1);

fn workers(count: usize) -> Builder {
    let mut builder = Flavor::MultiThread.builder();
    builder.worker_threads(count);
    builder
}

/// A blocking client of a task that calls `handler` for each byte and echoes it. It counts its `polls`.
fn connect(runtime: &Runtime, handler: fn(), polls: Arc<AtomicUsize>) -> Client {
    let (client, server) = Client::pair().unwrap();
    let mut serving = Box::pin(async move {
        let mut server = UnixStream::from_std(server).unwrap();
        while let Ok(byte) = server.read_u8().await {
            handler();
            let _client_may_have_gone = server.write_u8(byte).await;
        }
    });
    runtime.spawn(poll_fn(move |cx| {
        polls.fetch_add(1, SeqCst);
        serving.as_mut().poll(cx)
    }));
    client
}

fn ask(mut client: &Client) {
    client.write_all(&[7]).unwrap();
    client.read_exact(&mut [0]).unwrap();
}

/// The most polls that connections with this `handler` get while a task that yields waits for one.
fn polls_per_turn_of_a_victim(handler: fn()) -> usize {
    // At a low ratio, a poll that the machine has delayed earns the overtakers little.
    let runtime = workers(1).io_ratio(1).build().unwrap();
    let served = Arc::new(AtomicUsize::new(0));
    let is_over = Arc::new(AtomicBool::new(false));
    let (counted, stops) = (served.clone(), is_over.clone());
    let victim = runtime.spawn(async move {
        let mut most = 0;
        while !stops.load(SeqCst) {
            let before = counted.load(SeqCst);
            yield_now().await;
            most = most.max(counted.load(SeqCst) - before);
        }
        most
    });
    thread::scope(|scope| {
        for served in std::iter::repeat_n(served, CONNECTIONS) {
            let client = connect(&runtime, handler, served);
            scope.spawn(move || (0..ROUNDS).for_each(|_| ask(&client)));
        }
    });
    is_over.store(true, SeqCst);
    runtime.block_on(victim).unwrap()
}

const CONNECTIONS: usize = 24;
const ROUNDS: usize = 16;

/// Each connection can be before the victim once. The rest is what the account can have saved, which
/// buys many polls that leave the loop at once. An order that began anew with each thread would let all pass.
#[test]
fn the_order_holds_across_takeovers_and_block_in_place() {
    let handlers: [fn(); 3] = [
        || thread::sleep(3 * MILLISECOND),
        || block_in_place(|| thread::sleep(3 * MILLISECOND)),
        || crate::compute(2 * MILLISECOND),
    ];
    for handler in handlers {
        // A busy machine may hold up the victim's own poll once. A fault in the order shows every time.
        let mut counts = Vec::new();
        let holds = (0..3).any(|_| {
            let most = watchdog("order", move || polls_per_turn_of_a_victim(handler));
            counts.push(most);
            most <= CONNECTIONS * ROUNDS / 2
        });
        assert!(holds, "{counts:?} polls went first");
    }
}

#[test]
fn with_every_worker_blocked_or_computing_requests_are_answered() {
    for (count, computes) in [(1, false), (1, true), (4, false)] {
        watchdog("blocked", move || {
            let runtime = workers(count).build().unwrap();
            let (client, is_over) = (
                connect(&runtime, || (), Arc::default()),
                Arc::new(AtomicBool::new(false)),
            );
            let all_stuck = Arc::new(Barrier::new(count + 1));
            for _ in 0..count {
                let (all_stuck, is_over) = (all_stuck.clone(), is_over.clone());
                runtime.spawn(async move {
                    all_stuck.wait();
                    while !is_over.load(SeqCst) {
                        (!computes).then(|| thread::sleep(MILLISECOND));
                    }
                });
            }
            all_stuck.wait();
            (0..100).for_each(|_| ask(&client));
            is_over.store(true, SeqCst);
        });
    }
}

/// How many of eight tasks that block get to start, once `expected` have and more have had time to.
fn blocked_at_once(builder: &mut Builder, expected: usize) -> usize {
    let (runtime, gate) = (builder.build().unwrap(), Arc::new(Mutex::new(())));
    let (started, starts) = mpsc::channel();
    let closed = gate.lock().unwrap();
    let tasks = [(); 8].map(|()| {
        let (started, gate) = (started.clone(), gate.clone());
        runtime.spawn(async move {
            started.send(()).unwrap();
            drop(gate.lock());
        })
    });
    starts.iter().take(expected).for_each(drop);
    thread::sleep(300 * MILLISECOND);
    let at_once = expected + starts.try_iter().count();
    drop(closed);
    runtime
        .block_on(futures::future::try_join_all(tasks))
        .unwrap();
    at_once
}

#[test]
fn at_the_bound_on_threads_work_waits_and_then_goes_on() {
    watchdog("bounds", || {
        assert_eq!(blocked_at_once(workers(1).max_spare_threads(2), 3), 3);
        assert_eq!(blocked_at_once(workers(2).max_spare_threads(0), 2), 2);
        assert_eq!(blocked_at_once(workers(1).schedule(Schedule::Fifo), 1), 1);
    });
}

#[cfg(all(target_os = "linux", not(netty_portable)))]
#[test]
fn threads_that_only_block_do_not_count_as_computing() {
    watchdog("bounds", || {
        assert_eq!(blocked_at_once(workers(1).max_computing_threads(0), 8), 8);
    });
}

#[test]
fn an_idle_loop_serves_one_that_cannot_be_taken_over() {
    let [mut fifo, mut no_spares] = [workers(2), workers(2)];
    fifo.schedule(Schedule::Fifo);
    no_spares.max_spare_threads(0);
    for mut builder in [fifo, no_spares] {
        watchdog("stuck", move || {
            let runtime = builder.build().unwrap();
            let (mut client, server) = Client::pair().unwrap();
            let stuck = runtime.spawn(async move {
                let mut server = UnixStream::from_std(server).unwrap();
                let mut sleep = Box::pin(tokio_bridge::time::sleep(20 * MILLISECOND));
                // The socket and the timer are now this loop's.
                let _may_be_over = futures::poll!(&mut sleep);
                let (sender, receiver) = mpsc::channel();
                tokio_bridge::spawn(async move {
                    sleep.await;
                    client.write_all(&[7]).unwrap();
                    sender.send(server.read_u8().await.unwrap())
                });
                receiver.recv()
            });
            assert_eq!(runtime.block_on(stuck).unwrap(), Ok(7));
        });
    }
}

#[test]
fn a_spare_thread_outlives_the_process_that_it_started() {
    watchdog("child", || {
        let runtime = workers(1).thread_keep_alive(MILLISECOND).build().unwrap();
        let starts = runtime.spawn(async {
            let child = std::process::Command::new("sleep")
                .arg("50")
                .spawn()
                .unwrap();
            let (sender, receiver) = mpsc::channel();
            tokio_bridge::spawn(async move { sender.send(()) });
            block_in_place(|| receiver.recv()).unwrap();
            (child, std::fs::canonicalize("/proc/thread-self/children"))
        });
        let (mut child, children) = runtime.block_on(starts).unwrap();
        thread::sleep(100 * MILLISECOND);
        let has_lasted = children.map(|path| path.exists());
        child.kill().unwrap();
        child.wait().unwrap();
        // Without that file the system cannot say, and the thread ends.
        assert!(has_lasted.unwrap_or(true) || cfg!(netty_portable));
    });
}

#[test]
fn block_in_place_hands_over_under_a_fifo_schedule_too() {
    watchdog("fifo", || {
        let runtime = workers(1).schedule(Schedule::Fifo).build().unwrap();
        let waits = runtime.spawn(async {
            let (sender, receiver) = mpsc::channel();
            tokio_bridge::spawn(async move { sender.send(7) });
            block_in_place(|| receiver.recv())
        });
        assert_eq!(runtime.block_on(waits).unwrap(), Ok(7));
    });
}

#[test]
fn spare_threads_have_the_builder_s_name_and_hooks_and_end_when_idle() {
    watchdog("spares", || {
        let alive = Arc::new(AtomicUsize::new(0));
        let (started, stopped) = (alive.clone(), alive.clone());
        let runtime = workers(1)
            .thread_name("ours")
            .thread_keep_alive(10 * MILLISECOND)
            .on_thread_start(move || _ = started.fetch_add(1, SeqCst))
            .on_thread_stop(move || _ = stopped.fetch_sub(1, SeqCst))
            .build()
            .unwrap();
        let meeting = Arc::new(Barrier::new(4));
        let tasks = [(); 4].map(|()| {
            let (meeting, alive) = (meeting.clone(), alive.clone());
            runtime.spawn(async move {
                meeting.wait();
                assert_eq!(thread::current().name(), Some("ours"));
                assert!(alive.load(SeqCst) >= 4);
                meeting.wait();
            })
        });
        runtime
            .block_on(futures::future::try_join_all(tasks))
            .unwrap();
        // The loop's, and real tokio's worker.
        while alive.load(SeqCst) > 2 {
            thread::sleep(MILLISECOND);
        }
        drop(runtime);
        assert_eq!(alive.load(SeqCst), 0);
    });
}

#[test]
fn a_stall_is_counted_once_and_while_the_task_is_still_stuck() {
    watchdog("stall", || {
        let runtime = workers(1)
            .stall_threshold(200 * MILLISECOND)
            .build()
            .unwrap();
        let (release, released) = mpsc::channel();
        let stuck = runtime.spawn(async move { released.recv() });
        let stalls = || runtime.handle().loop_metrics()[0].stalls;
        while stalls() == 0 {
            thread::sleep(MILLISECOND);
        }
        release.send(()).unwrap();
        runtime.block_on(stuck).unwrap().unwrap();
        runtime.block_on(runtime.spawn(async {})).unwrap();
        assert_eq!(stalls(), 1);
    });
}

#[test]
fn closures_that_have_come_to_take_turns_can_still_wait_for_each_other() {
    watchdog("turns", || {
        let runtime = workers(1).build().unwrap();
        let compute_then_meet = |barrier: Arc<Barrier>| {
            runtime.spawn_blocking(move || {
                compute_for(3 * MILLISECOND);
                barrier.wait().is_leader()
            })
        };
        let leaders_among = |closures: usize| {
            let barriers = std::iter::repeat_n(Arc::new(Barrier::new(closures)), closures);
            let all = Vec::from_iter(barriers.map(compute_then_meet));
            let results = all.into_iter().map(|one| runtime.block_on(one).unwrap());
            results.filter(|&is_leader| is_leader).count()
        };
        (0..12).for_each(|_| assert_eq!(leaders_among(1), 1));
        let more_than_cores = thread::available_parallelism().unwrap().get() + 4;
        assert_eq!(leaders_among(more_than_cores), 1);
    });
}
