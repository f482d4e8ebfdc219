//! The disturbances that come from outside the runtimes.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};
use std::{io, iter, thread};

use bridge_tests::process;

use crate::subject::Subject;

const TICK: Duration = Duration::from_millis(4);
/// Each cycle ends with a time in which every free descriptor is taken.
const TICKS_IN_CYCLE: usize = 100;
const TICKS_AT_LIMIT: usize = 15;

/// Rebuilds selectors, sends signals and uses up the descriptors.
pub fn until(end: Instant, subjects: &[Subject]) {
    let mut threads = process::threads();
    let mut hoard: Vec<OwnedFd> = Vec::new();
    for tick in (0..TICKS_IN_CYCLE).cycle() {
        if Instant::now() >= end {
            return;
        }
        if tick == 0 {
            hoard.clear();
        } else if tick == TICKS_IN_CYCLE / 2 {
            threads = process::threads();
        } else if tick >= TICKS_IN_CYCLE - TICKS_AT_LIMIT {
            let stderr = io::stderr();
            hoard.extend(iter::from_fn(|| stderr.as_fd().try_clone_to_owned().ok()));
            // With exactly one free, a client can connect and the server cannot accept.
            hoard.pop();
        }
        // In turn, since moving thousands of sockets takes a good part of a tick.
        subjects[tick % subjects.len()].handle.rebuild_selectors();
        interrupt(threads[fastrand::usize(..threads.len())]);
        thread::sleep(TICK);
    }
}

/// Signals one thread. A signal to the whole process would always land on the main thread.
#[allow(unsafe_code)]
fn interrupt(thread: i32) {
    // SAFETY: tgkill takes only integers, and refuses a thread that is not in this process.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, libc::SIGUSR1) };
}
