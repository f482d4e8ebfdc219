//! A process of its own for a test, and what the test can do to it and learn about it.

#![allow(unsafe_code, reason = "std has no signals, and no count of the heap")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs::{self, File};
use std::os::fd::RawFd;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, iter, thread};

use bridge_tests::watchdog;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::probes::{MILLISECOND, eventually};

/// Has the calling test run alone in a new process, where it calls `body` under the watchdog.
pub fn isolated(body: impl FnOnce() + Send + 'static) {
    const IS_CHILD: &str = "BRIDGE_HAZARD_CHILD";
    let test = thread::current().name().unwrap().to_owned();
    if env::var_os(IS_CHILD).is_some() {
        return watchdog(&test, body);
    }
    let child = Command::new(env::current_exe().unwrap())
        .args([&test, "--exact", "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let [results, errors] =
        [child.stdout, child.stderr].map(|text| String::from_utf8(text).unwrap());
    let passed = child.status.success() && results.contains(" 1 passed");
    assert!(passed, "{}\n{results}{errors}", child.status);
}

fn numbers_in(folder: &str) -> Vec<i32> {
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    Vec::from_iter(names.map(|name| name.to_str().unwrap().parse().unwrap()))
}

pub fn descriptors() -> Vec<RawFd> {
    numbers_in("/proc/self/fd")
}

pub fn threads() -> Vec<i32> {
    numbers_in("/proc/self/task")
}

fn other_threads() -> impl Iterator<Item = i32> {
    // SAFETY: The call has no preconditions.
    let own = unsafe { libc::gettid() };
    threads().into_iter().filter(move |id| *id != own)
}

/// The epoll descriptors that have an entry for `target`.
pub fn epolls_watching(target: RawFd) -> Vec<RawFd> {
    let entry = format!("tfd: {target:8} ");
    let mut epolls = descriptors();
    epolls.retain(|fd| {
        fs::read_to_string(format!("/proc/self/fdinfo/{fd}"))
            .is_ok_and(|info| info.contains(&entry))
    });
    epolls
}

/// Waits until every other thread sleeps through a whole spell, which neither a spin nor a tick does.
#[track_caller]
pub fn assert_goes_idle() {
    let switches_if_asleep = |id| {
        let status = fs::read_to_string(format!("/proc/self/task/{id}/status")).ok()?;
        let switches = status.split_once("voluntary_ctxt_switches")?.1;
        status.contains("State:\tS").then(|| switches.to_owned())
    };
    let look = || Option::<Vec<_>>::from_iter(other_threads().map(switches_if_asleep));
    eventually(|| {
        look().is_some_and(|before| {
            thread::sleep(30 * MILLISECOND);
            look() == Some(before)
        })
    });
}

/// Interrupts the system call of every other thread, with a signal that does nothing else.
pub fn interrupt_other_threads() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    // SAFETY: An empty handler is safe at any point of any thread.
    unsafe { libc::signal(libc::SIGUSR1, do_nothing as *const () as libc::sighandler_t) };
    for id in other_threads() {
        // SAFETY: The call takes no pointer, and reaches only this process's threads.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, libc::SIGUSR1) };
    }
}

/// Keeps the process at its descriptor limit until the result is dropped.
pub fn exhaust_descriptors() -> Vec<File> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = Some(128);
    setrlimit(Resource::Nofile, limit).unwrap();
    Vec::from_iter(iter::from_fn(|| File::open("/dev/null").ok()))
}

pub fn heap_bytes() -> usize {
    HEAP.0.load(Relaxed)
}

struct CountedHeap(AtomicUsize);

#[global_allocator]
static HEAP: CountedHeap = CountedHeap(AtomicUsize::new(0));

// SAFETY: Every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for CountedHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: The caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: The block came from `alloc` above.
        unsafe { System.dealloc(block, layout) }
    }
}
