//! loom runs the production loop through the interleavings of its wake handshake.
//!
//! No loop here has an idle wait, so a lost wake is a deadlock, which loom reports. Run them with
//! `RUSTFLAGS="--cfg netty_loom" cargo test -p netty-loop --test models`.
#![cfg(netty_loom)]

use std::io::{self, Write};
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use loom::sync::{Condvar, Mutex};
use loom::thread;
use netty_loop::engine::{Clock, Polled, Selector, Wait};
use netty_loop::{Builder, Handle, Interest, ManualLoop, Readiness};

/// loom needs every run to be repeatable.
struct Stopped(Instant);

impl Clock for Stopped {
    fn now(&self) -> Instant {
        self.0
    }

    fn sleep(&self, _: Duration) {
        // The loop has contained loom's report of a deadlock. A second panic would be lost too.
        let _ = writeln!(io::stderr(), "a model deadlocked; --nocapture shows where");
        std::process::abort();
    }
}

/// The signal of one selector, which no other hears.
#[derive(Default)]
struct Bell {
    rung: Mutex<bool>,
    heard: Condvar,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        *self.rung.lock().unwrap() = true;
        self.heard.notify_one();
    }
}

/// Which selectors return from a wait with nothing to report.
#[derive(Clone, Copy, PartialEq)]
enum Spins {
    None,
    First,
    /// Lets a turn end after a rebuild, so that a model can wait for one.
    Second,
}

struct Model {
    bell: Arc<Bell>,
    spins: Spins,
}

impl Selector for Model {
    fn reopen(&self) -> io::Result<Self> {
        let spins = match self.spins {
            Spins::Second => Spins::First,
            _ => Spins::None,
        };
        let bell = Arc::default();
        Ok(Self { bell, spins })
    }

    fn register(&mut self, _: RawFd, _: usize, _: Interest) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn reregister(&mut self, _: RawFd, _: usize, _: Interest) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn deregister(&mut self, _: RawFd) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn poll(&mut self, wait: Wait, _: impl FnMut(usize, Readiness)) -> io::Result<Polled> {
        let mut rung = self.bell.rung.lock().unwrap();
        while wait != Wait::No && self.spins != Spins::First && !*rung {
            rung = self.bell.heard.wait(rung).unwrap();
        }
        Ok(Polled {
            signalled: std::mem::take(&mut *rung),
            ..Polled::default()
        })
    }

    fn signal(&self) -> Waker {
        self.bell.clone().into()
    }
}

/// Counts tasks, unseen by loom so that it orders nothing.
#[derive(Clone, Default)]
struct Tally {
    accepted: Arc<AtomicUsize>,
    ran: Arc<AtomicUsize>,
}

impl Tally {
    fn submit(&self, handle: &Handle) {
        let ran = self.ran.clone();
        if handle
            .execute(move |_| _ = ran.fetch_add(1, Relaxed))
            .is_ok()
        {
            self.accepted.fetch_add(1, Relaxed);
        }
    }

    fn ran(&self) -> usize {
        self.ran.load(Relaxed)
    }
}

type Producer = fn(&Handle, &Tally);

/// Runs the loop beside `producers` until it is `done`, and checks that every accepted task ran.
fn check(spins: Spins, producers: &'static [Producer], done: fn(&ManualLoop, &Tally) -> bool) {
    let run = move || {
        let builder = Builder::new()
            .rebuild_threshold(3)
            .clock(Stopped(Instant::now()));
        let bell = Arc::default;
        let builder = builder.selector(move || {
            Ok(Model {
                bell: bell(),
                spins,
            })
        });
        let (mut event_loop, tally) = (builder.build_manual().unwrap(), Tally::default());
        let threads = Vec::from_iter(producers.iter().map(|produce| {
            let (handle, tally) = (event_loop.handle().clone(), tally.clone());
            spawn(move || produce(&handle, &tally))
        }));
        while !done(&event_loop, &tally) {
            event_loop.turn(None);
        }
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!(tally.ran(), tally.accepted.load(Relaxed));
    };
    let mut model = loom::model::Builder::new();
    model
        .preemption_bound
        .get_or_insert(if producers.len() == 1 { 4 } else { 2 });
    model.check(move || spawn(run).join().unwrap());
}

/// loom's default stack is too small for an unoptimised turn.
fn spawn(work: impl FnOnce() + Send + 'static) -> thread::JoinHandle<()> {
    thread::Builder::new()
        .stack_size(1 << 14)
        .spawn(work)
        .unwrap()
}

fn submit(handle: &Handle, tally: &Tally) {
    tally.submit(handle);
}

/// The first task leaves the wake flag set, so that the second may send no signal.
fn submit_twice(handle: &Handle, tally: &Tally) {
    tally.submit(handle);
    tally.submit(handle);
}

fn shut_down(handle: &Handle, _: &Tally) {
    handle.shutdown(Duration::ZERO, Duration::MAX).unwrap();
}

fn terminated(event_loop: &ManualLoop, _: &Tally) -> bool {
    event_loop.context().is_none()
}

#[test]
fn submit_against_falling_asleep() {
    check(Spins::None, &[submit_twice], |_, tally| tally.ran() == 2);
    check(Spins::None, &[submit, submit], |_, tally| tally.ran() == 2);
}

#[test]
fn wake_against_a_requested_rebuild() {
    fn submit_around_a_rebuild(handle: &Handle, tally: &Tally) {
        tally.submit(handle);
        handle.rebuild_selector();
        tally.submit(handle);
    }
    fn submit_then_rebuild(handle: &Handle, tally: &Tally) {
        tally.submit(handle);
        handle.rebuild_selector();
    }
    check(Spins::None, &[submit_around_a_rebuild], |_, tally| {
        tally.ran() == 2
    });
    check(
        Spins::Second,
        &[submit_then_rebuild],
        |event_loop, tally| tally.ran() == 1 && event_loop.metrics().rebuilds > 0,
    );
}

#[test]
fn wake_against_a_rebuild_inside_select() {
    check(Spins::First, &[submit], |_, tally| tally.ran() == 1);
}

#[test]
fn submit_against_shutdown() {
    check(Spins::None, &[submit, shut_down], terminated);
}

#[test]
fn wake_against_shutdown() {
    fn submit_then_shut_down(handle: &Handle, tally: &Tally) {
        tally.submit(handle);
        shut_down(handle, tally);
    }
    check(Spins::None, &[submit_then_shut_down], terminated);
}
