//! Where the loops once differed from tokio, or from what Linux says of a descriptor.

use std::future::{pending, poll_fn};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::mpsc;
use std::task::Poll;
use std::thread;
use std::time::Instant;

use bridge_tests::{Flavor, TIME_LIMIT, for_each_flavor, watchdog};

use super::harness::{builder, connection, in_task, in_task_on_one_thread, nap, runtime};
use super::subject::io::unix::AsyncFd;
use super::subject::io::{AsyncReadExt, AsyncWriteExt, Interest};
use super::subject::net::{TcpListener, TcpStream, UdpSocket};
use super::subject::runtime::Handle;
use super::subject::sync::oneshot;
use super::subject::task::{JoinHandle, LocalSet, block_in_place, spawn_local, yield_now};
use super::subject::{select, spawn, time};
use crate::probes::{Count, HOUR, MILLISECOND, OnDrop, eventually};
use crate::process::{descriptors, isolated, threads};

/// A perf buffer that has an event for each page fault of thread `id`, if the kernel allows one.
#[allow(unsafe_code)]
fn page_faults_of(id: libc::pid_t) -> Option<OwnedFd> {
    // `perf_event_attr`: a software event of 128 bytes, page faults, sampled every time, with the
    // address, in user space only, and a wake for each sample.
    let mut attributes = [0_u64; 16];
    attributes[..7].copy_from_slice(&[1 | 128 << 32, 2, 1, 1, 0, 0b110_0000, 1]);
    // SAFETY: The kernel reads 128 bytes, and maps a buffer that nothing here touches.
    unsafe {
        let fd = libc::syscall(
            libc::SYS_perf_event_open,
            attributes.as_ptr(),
            id,
            -1,
            -1,
            0,
        );
        let fd = (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))?;
        let (length, access) = (
            17 * rustix::param::page_size(),
            libc::PROT_READ | libc::PROT_WRITE,
        );
        let buffer = libc::mmap(
            std::ptr::null_mut(),
            length,
            access,
            libc::MAP_SHARED,
            fd.as_raw_fd(),
            0,
        );
        (buffer != libc::MAP_FAILED).then_some(fd)
    }
}

/// The allocator would do, but it may touch any number of pages.
#[allow(unsafe_code)]
fn cause_a_page_fault() {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: The page is new, and nothing else knows of it.
    unsafe {
        let page = libc::mmap(std::ptr::null_mut(), 1, access, private, -1, 0);
        assert_ne!(page, libc::MAP_FAILED);
        page.cast::<u8>().write_volatile(1);
        libc::munmap(page, 1);
    }
}

#[test]
#[allow(deprecated)]
fn a_file_that_reports_each_event_only_once_is_heard() {
    in_task(|| async {
        let ((fault, faults), (tell, id)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            tell.send(rustix::thread::gettid().as_raw_pid()).unwrap();
            for () in faults {
                // By then the runtime is asleep.
                thread::sleep(5 * MILLISECOND);
                cause_a_page_fault();
            }
        });
        let Some(buffer) = page_faults_of(id.recv().unwrap()) else {
            return eprintln!("skipped: this system allows no perf events");
        };
        let buffer = AsyncFd::with_interest(buffer, Interest::READABLE).unwrap();
        for _ in 0..20 {
            fault.send(()).unwrap();
            let heard = time::timeout(TIME_LIMIT / 2, buffer.readable()).await;
            heard.expect("the event is lost").unwrap().clear_ready();
        }
    });
}

#[test]
fn one_socket_can_be_registered_through_many_clones() {
    isolated(|| {
        in_task(|| async {
            let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
            socket.set_nonblocking(true).unwrap();
            let clone = |_| UdpSocket::from_std(socket.try_clone().unwrap()).unwrap();
            let clones = Vec::from_iter((0..600).map(clone));
            socket.send_to(&[7], socket.local_addr().unwrap()).unwrap();
            assert_eq!(clones[599].recv(&mut [0; 8]).await.unwrap(), 1);
        })
    });
}

#[test]
#[allow(unsafe_code)]
fn a_read_that_would_block_leaves_error_readiness_alone() {
    in_task(|| async {
        let (mut socket, _peer) = connection();
        // Each send then leaves a timestamp in the error queue.
        let flags = libc::SOF_TIMESTAMPING_TX_SOFTWARE | libc::SOF_TIMESTAMPING_SOFTWARE;
        let (fd, value) = (socket.as_raw_fd(), (&raw const flags).cast());
        // SAFETY: The kernel reads the four bytes of `flags`.
        let set =
            unsafe { libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_TIMESTAMPING, value, 4) };
        assert_eq!(set, 0);
        socket.write_u8(7).await.unwrap();
        socket.ready(Interest::ERROR).await.unwrap();
        socket.try_read(&mut [0]).unwrap_err();
        assert!(socket.ready(Interest::ERROR).await.unwrap().is_error());
    });
}

#[test]
fn block_in_place_stops_nothing_while_the_blocking_pool_is_full() {
    let round = || {
        let mut builder = builder(Flavor::MultiThread, 2);
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        let [(free_pool, pool), (free_task, task)] = [(); 2].map(|()| mpsc::channel::<()>());
        let (inside, entered) = mpsc::channel();
        let in_pool = inside.clone();
        runtime.spawn_blocking(move || (in_pool.send(()), pool.recv()));
        entered.recv().unwrap();
        let others = [(); 8].map(|()| {
            let (wake, woken) = oneshot::channel();
            (wake, runtime.spawn(woken))
        });
        thread::sleep(5 * MILLISECOND);
        runtime.spawn(async move { block_in_place(|| (inside.send(()), task.recv())) });
        entered.recv().unwrap();
        thread::sleep(10 * MILLISECOND);
        for (wake, other) in others.into_iter().rev() {
            wake.send(()).unwrap();
            runtime.block_on(other).unwrap().unwrap();
        }
        drop((free_pool, free_task));
    };
    watchdog("full pool", move || (0..20).for_each(|_| round()));
}

#[test]
fn the_future_of_block_on_is_dropped_inside_the_runtime() {
    for_each_flavor(|flavor| {
        let in_runtime = Count::default();
        let guard = OnDrop(|| Handle::try_current().iter().for_each(|_| in_runtime.add()));
        // Unlike an `async` block, this keeps what it holds until it is dropped.
        runtime(flavor).block_on(poll_fn(move |_| Poll::Ready(_ = &guard)));
        assert_eq!(in_runtime.get(), 1);
    });
}

#[test]
fn a_sleep_that_was_reset_elapses_without_a_poll() {
    in_task(|| async {
        let mut sleep = Box::pin(time::sleep(HOUR));
        sleep.as_mut().reset(time::Instant::now() + MILLISECOND);
        time::sleep(10 * MILLISECOND).await;
        assert!(sleep.is_elapsed());
        sleep.as_mut().reset(time::Instant::now() + HOUR);
        assert!(!sleep.is_elapsed());
    });
}

/// Only a lower bound on time, which no slow machine can break.
#[test]
fn a_loop_that_polls_with_short_sleeps_rests() {
    in_task_on_one_thread(|| async {
        for length in [0, 10].map(time::Duration::from_micros) {
            let start = Instant::now();
            for _ in 0..50 {
                time::sleep(length).await;
            }
            assert!(start.elapsed() >= 40 * MILLISECOND, "{length:?}");
        }
    });
}

/// How often the threads go to sleep in a millisecond, while so many intervals tick in turn.
fn sleeps_beside_intervals(flavor: Flavor, workers: usize, intervals: u32) -> f64 {
    let runtime = builder(flavor, workers).build().unwrap();
    let (period, start) = (200 * MILLISECOND, time::Instant::now() + 50 * MILLISECOND);
    for number in 0..intervals {
        runtime.spawn(async move {
            let mut ticks = time::interval_at(start + period * number / intervals, period);
            loop {
                ticks.tick().await;
            }
        });
    }
    runtime.block_on(async { time::sleep_until(start + period).await });
    let (before, since) = (sleeps_of_threads(), Instant::now());
    runtime.block_on(async { time::sleep(period).await });
    (sleeps_of_threads() - before) as f64 / since.elapsed().as_millis() as f64
}

fn assert_staggered_intervals_share_wakes(flavor: Flavor, workers: usize) {
    let sleeps = |intervals| sleeps_beside_intervals(flavor, workers, intervals);
    // Ten tick in a millisecond. A loop that the machine has stalled rightly wakes others for
    // help, so a runtime gets several tries.
    assert!(
        (0..8).any(|_| sleeps(2000) <= 5.0),
        "{flavor:?} wakes too often"
    );
    // On a slow machine a loop has no time to sleep until there are fewer.
    let rests = [2000, 400, 80].into_iter().any(|fewer| sleeps(fewer) > 0.0);
    assert!(rests, "{flavor:?} spins");
}

#[test]
fn many_staggered_intervals_share_their_wakes() {
    isolated(|| {
        assert_staggered_intervals_share_wakes(Flavor::CurrentThread, 1);
        assert_staggered_intervals_share_wakes(Flavor::MultiThread, 1);
    });
}

#[test]
fn idle_workers_share_their_timers_wakes() {
    isolated(|| assert_staggered_intervals_share_wakes(Flavor::MultiThread, 4));
}

/// The bridge's watcher is left out: a stall of the machine puts it on alert, timers or not.
fn sleeps_of_threads() -> u128 {
    let sleeps = |id: i32| {
        let status = std::fs::read_to_string(format!("/proc/self/task/{id}/status")).ok()?;
        let (_, rest) = status.split_once("\nvoluntary_ctxt_switches:")?;
        let count: u128 = rest.split_whitespace().next()?.parse().ok()?;
        (!status.contains("loop-watcher")).then_some(count)
    };
    threads().into_iter().filter_map(sleeps).sum()
}

#[test]
fn a_paused_clock_stands_still_during_loopback_traffic() {
    watchdog("paused", || {
        for _ in 0..50 {
            let mut builder = builder(Flavor::CurrentThread, 1);
            builder.start_paused(true).build().unwrap().block_on(async {
                let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
                let address = listener.local_addr().unwrap();
                let mut client = TcpStream::connect(address).await.unwrap();
                let (mut server, _) = listener.accept().await.unwrap();
                let exchange = async {
                    for _ in 0..20 {
                        client.write_u8(7).await.unwrap();
                        assert_eq!(server.read(&mut [0; 64]).await.unwrap(), 1);
                    }
                };
                time::timeout(HOUR, exchange).await.unwrap();
            });
        }
    });
}

#[test]
fn a_local_set_that_was_polled_once_runs_in_the_next_block_on() {
    watchdog("LocalSet", || {
        let (runtime, set) = (runtime(Flavor::CurrentThread), LocalSet::new());
        let wakes_itself = || {
            let mut polls = 0..3;
            poll_fn(move |cx| {
                thread::sleep(MILLISECOND);
                cx.waker().wake_by_ref();
                polls.next().map_or(Poll::Ready(()), |_| Poll::Pending)
            })
        };
        let tasks = [(); 2].map(|()| set.spawn_local(wakes_itself()));
        runtime.block_on(async {
            select! {
                biased;
                () = set.run_until(pending()) => {}
                () = async {} => {}
            }
        });
        set.block_on(&runtime, async {
            spawn_local(nap()).await.unwrap();
            futures::future::try_join_all(tasks).await.unwrap();
        });
    });
}

#[test]
fn a_backlog_shows_in_the_global_queue() {
    watchdog("backlog", || {
        let runtime = builder(Flavor::MultiThread, 1).build().unwrap();
        // They never end, so the backlog stays even if another thread starts on it meanwhile.
        let job = || async {
            loop {
                yield_now().await;
            }
        };
        let spawner = runtime.spawn(async move { (0..4000).for_each(|_| drop(spawn(job()))) });
        runtime.block_on(spawner).unwrap();
        eventually(|| runtime.metrics().global_queue_depth() >= 3000);
    });
}

#[test]
fn a_runtime_with_many_workers_opens_few_descriptors() {
    isolated(|| {
        drop(runtime(Flavor::MultiThread));
        let before = descriptors().len();
        let runtime = builder(Flavor::MultiThread, 64).build().unwrap();
        let naps = (0..256).map(|_| runtime.spawn(nap()));
        runtime
            .block_on(futures::future::try_join_all(naps))
            .unwrap();
        assert!(descriptors().len() <= before + 6);
        drop(runtime);
        eventually(|| descriptors().len() == before);
    });
}

#[test]
fn a_join_handle_is_covariant() {
    fn shorten<'a>(handle: JoinHandle<&'static str>) -> JoinHandle<&'a str> {
        handle
    }
    in_task(|| async { assert_eq!(shorten(spawn(async { "text" })).await.unwrap(), "text") });
}
