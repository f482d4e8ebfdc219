//! Signals, limits and leaks, each in a child process of its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use netty_loop::engine::{MioSelector, Selector, Wait};
use netty_loop::{Builder, Handler, Interest, Io, Next, Reason, State};
use rustix::event::{EventfdFlags, eventfd};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::{WATCHDOG, assert_echoes, echo_client, eventually, listen, on_loop};

/// Runs the current test again in a child process, where `body` is its body.
fn in_child_process(body: impl FnOnce()) {
    const MARK: &str = "NETTY_LOOP_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        let (started, has_started) = mpsc::channel();
        std::thread::spawn(move || {
            started.send(()).unwrap();
            std::thread::sleep(WATCHDOG * 2);
            std::process::abort();
        });
        // A thread maps memory as it starts, which a limit that `body` sets would make fatal.
        has_started.recv().unwrap();
        return body();
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]);
    let output = child.env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        report.contains("ok. 1 passed"),
        "{}\n{report}",
        output.status
    );
}

fn limit_descriptors(limit: u64) {
    let limits = Rlimit {
        current: Some(limit),
        ..getrlimit(Resource::Nofile)
    };
    setrlimit(Resource::Nofile, limits).unwrap();
}

#[test]
#[allow(unsafe_code, reason = "std cannot signal one thread")]
fn signals_cause_no_rebuild_and_no_early_timer() {
    extern "C" fn ignore(_: libc::c_int) {}
    in_child_process(|| {
        let event_loop = Builder::new().rebuild_threshold(3).build().unwrap();
        // SAFETY: the handler does nothing, and `pthread_self` has no preconditions.
        let thread = on_loop(&event_loop, |_| unsafe {
            libc::signal(libc::SIGUSR1, ignore as *const () as libc::sighandler_t);
            libc::pthread_self() as usize
        });
        let (start, delay, (sender, fired)) =
            (Instant::now(), Duration::from_millis(20), mpsc::channel());
        event_loop
            .schedule(delay, move |_| sender.send(start.elapsed()).unwrap())
            .unwrap();
        // Only the signals can make the loop take this many turns.
        eventually(|| {
            // SAFETY: the thread lives until the loop is dropped.
            let error = unsafe { libc::pthread_kill(thread as libc::pthread_t, libc::SIGUSR1) };
            assert_eq!(error, 0);
            event_loop.metrics().turns > 30
        });
        assert!(fired.recv_timeout(WATCHDOG).unwrap() >= delay);
        let metrics = event_loop.metrics();
        assert_eq!((metrics.early_returns, metrics.rebuilds), (0, 0));
    });
}

#[test]
fn at_the_descriptor_limit_the_loop_lives_and_afterwards_serves_the_backlog() {
    struct Accept(Sender<TcpStream>);
    impl Handler for Accept {
        type Source = TcpListener;

        fn readable(&mut self, io: &Io<'_, TcpListener>) -> io::Result<Next> {
            match io.source().accept() {
                Ok((stream, _)) => self.0.send(stream).unwrap(),
                Err(error) if error.raw_os_error() == Some(libc::EMFILE) => {}
                Err(error) => return Err(error),
            }
            Ok(Next::Again)
        }
    }
    in_child_process(|| {
        let (event_loop, listener) = (Builder::new().build().unwrap(), listen());
        let client = echo_client(&event_loop);
        let _backlog = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        limit_descriptors(64);
        let hoard = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
        assert_eq!(
            Builder::new().build().unwrap_err().raw_os_error(),
            Some(libc::EMFILE)
        );

        let (sender, accepted) = mpsc::channel();
        on_loop(&event_loop, |cx| {
            cx.register(listener, Interest::READABLE, Accept(sender))
                .unwrap()
        });
        event_loop.rebuild_selector();
        (0..3).for_each(|seed| assert_echoes(&client, seed, 10_000));
        assert_eq!(on_loop(&event_loop, |cx| cx.handle().metrics().rebuilds), 0);
        assert!(accepted.try_recv().is_err());

        drop(hoard);
        accepted.recv_timeout(WATCHDOG).unwrap();
        event_loop.rebuild_selector();
        eventually(|| event_loop.metrics().rebuilds == 1);
        assert_echoes(&client, 3, 10_000);
    });
}

#[test]
fn dropped_loops_leave_no_descriptor_or_thread_though_their_handles_live_on() {
    in_child_process(|| {
        let census = || {
            ["fd", "task"].map(|kind| fs::read_dir(format!("/proc/self/{kind}")).unwrap().count())
        };
        let (before, mut survivors) = (census(), Vec::new());
        for _ in 0..10 {
            // The third loop never starts.
            let group = Builder::new().build_group(3).unwrap();
            let _client = echo_client(group.next());
            let timer = group.next().schedule(Duration::MAX, |_| {}).unwrap();
            group.rebuild_selectors();
            survivors.push((timer, Vec::from_iter(group.handles().cloned())));
        }
        eventually(|| census() == before);
        for (timer, handles) in survivors {
            assert!(!timer.cancel());
            assert!(handles.iter().all(|handle| handle.execute(|_| {}).is_err()));
        }
    });
}

#[test]
fn one_event_more_than_a_batch_comes_with_the_next_poll() {
    in_child_process(|| {
        limit_descriptors(2048);
        let mut selector = MioSelector::new().unwrap();
        let sources = (0..1025).map(|_| File::from(eventfd(0, EventfdFlags::CLOEXEC).unwrap()));
        let sources = Vec::from_iter(sources);
        for (token, mut source) in sources.iter().enumerate() {
            selector
                .register(source.as_raw_fd(), token, Interest::READABLE)
                .unwrap();
            source.write_all(&1_u64.to_ne_bytes()).unwrap();
        }
        let mut tokens = Vec::new();
        let full = [(); 2].map(|()| {
            selector
                .poll(Wait::No, |token, _| tokens.push(token))
                .unwrap()
                .full
        });
        tokens.sort_unstable();
        assert_eq!((full, tokens), ([true, false], Vec::from_iter(0..1025)));
    });
}

#[test]
fn a_thread_that_cannot_start_hands_the_task_back_and_can_start_later() {
    in_child_process(|| {
        let event_loop = Builder::new().max_pending_tasks(1).build().unwrap();
        // With no address space left, there is no stack for it.
        let usual = getrlimit(Resource::As);
        setrlimit(
            Resource::As,
            Rlimit {
                current: Some(0),
                ..usual
            },
        )
        .unwrap();
        let submitted = event_loop.submit(|_| 42);
        setrlimit(Resource::As, usual).unwrap();

        let refused = submitted.unwrap_err();
        assert!(matches!(refused.reason, Reason::System(_)));
        assert_eq!(event_loop.state(), State::NotStarted);
        assert_eq!(on_loop(&event_loop, refused.work), 42);
    });
}
