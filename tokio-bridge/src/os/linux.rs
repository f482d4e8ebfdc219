//! Linux.

use std::num::NonZeroU64;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use socket2::SockRef;

/// A thread of this process, as the kernel knows it.
#[derive(Debug)]
pub(crate) struct OsThread {
    id: libc::pid_t,
    cpu_clock: libc::clockid_t,
    /// The slice that was last asked for, or zero.
    slice: AtomicU64,
}

/// The first version of the kernel's `struct sched_attr`.
#[repr(C)]
#[derive(Default)]
struct SchedAttr {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime: u64,
    deadline: u64,
    period: u64,
}

const SCHED_FLAG_RESET_ON_FORK: u64 = 1;

#[allow(unsafe_code)]
impl OsThread {
    pub(crate) fn current() -> Self {
        let mut cpu_clock = libc::CLOCK_MONOTONIC;
        // SAFETY: The thread is this one, and the pointer is to a local.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut cpu_clock) };
        Self {
            id: rustix::thread::gettid().as_raw_pid(),
            cpu_clock,
            slice: AtomicU64::new(0),
        }
    }

    pub(crate) fn id(&self) -> u64 {
        self.id as u64
    }

    pub(crate) fn cpu_time(&self) -> Option<u64> {
        read_clock(self.cpu_clock)
    }

    /// Whether it is waiting for something other than a core.
    pub(crate) fn is_blocked(&self) -> Option<bool> {
        // The id, a name of 15 bytes and the state fit, and one read is all that they take.
        let mut start = [0; 64];
        let file = std::fs::File::open(format!("/proc/self/task/{}/stat", self.id)).ok()?;
        let length = rustix::io::read(file, &mut start).ok()?;
        let stat = &start[..length];
        // The state follows the name, which is in brackets and may hold anything.
        let name_ends = stat.iter().rposition(|&byte| byte == b')')?;
        Some(*stat.get(name_ends + 2)? != b'R')
    }

    /// Asks for a time slice, or with zero the default, which Linux honours from 6.12 on. A refusal changes nothing.
    ///
    /// Unless `wanted` says otherwise, it does not ask under a seccomp filter, which may kill the
    /// process for it. The thread must be alive.
    pub(crate) fn request_slice(&self, nanos: u64, wanted: Option<bool>) {
        let is_unfiltered = || {
            // SAFETY: This option takes no argument.
            unsafe { libc::prctl(libc::PR_GET_SECCOMP) <= 0 }
        };
        if self.slice.swap(nanos, Relaxed) == nanos || !wanted.unwrap_or_else(is_unfiltered) {
            return;
        }
        let (mut attr, size) = (SchedAttr::default(), size_of::<SchedAttr>());
        // SAFETY: The kernel writes at most `size` bytes.
        let read =
            unsafe { libc::syscall(libc::SYS_sched_getattr, self.id, &raw mut attr, size, 0) };
        // The flag that keeps a slice from new threads would also take a raised priority from them.
        if read == 0 && attr.policy == libc::SCHED_OTHER as u32 && attr.nice >= 0 {
            (attr.runtime, attr.flags) = (nanos, SCHED_FLAG_RESET_ON_FORK);
            // SAFETY: The kernel only reads it, up to the size that the kernel itself filled in.
            unsafe { libc::syscall(libc::SYS_sched_setattr, self.id, &raw const attr, 0) };
        }
    }
}

#[allow(unsafe_code)]
fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: It is plain numbers, and the call writes only to it.
    let (result, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &raw mut time), time)
    };
    (result == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// How often this thread has given up its core of its own accord.
#[allow(unsafe_code)]
pub(crate) fn own_sleeps() -> Option<u64> {
    // SAFETY: It is plain numbers, and the call writes only to it.
    let (result, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), usage)
    };
    (result == 0).then_some(usage.ru_nvcsw as u64)
}

/// Asking has the kernel bring this thread's account up to date, and so switch if its slice is over.
/// Unlike a yield, this gives up nothing that the thread is still due.
pub(crate) fn own_cpu_time() -> Option<u64> {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// Has a timed `wait` end on time, where the kernel's default lets it run 50 µs over.
/// New threads and processes would inherit the setting, so it does not outlast the wait.
pub(crate) fn precisely<R>(wait: impl FnOnce() -> R) -> R {
    let set_slack = |nanos| _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(nanos));
    let Ok(slack) = rustix::thread::current_timer_slack() else {
        return wait();
    };
    set_slack(1);
    let result = wait();
    set_slack(slack);
    result
}

/// Whether this thread has started a process that is still there. Such a child may have asked to
/// be killed when the thread ends.
pub(crate) fn has_children() -> bool {
    std::fs::read("/proc/thread-self/children").is_ok_and(|ids| !ids.is_empty())
}

fn cores_of(thread: Option<rustix::process::Pid>) -> Option<usize> {
    Some(rustix::thread::sched_getaffinity(thread).ok()?.count() as usize)
}

/// The cores that this thread may run on, or the main thread if that has more.
pub(crate) fn cores() -> usize {
    let most = cores_of(None).max(cores_of(Some(rustix::process::getpid())));
    most.unwrap_or(usize::MAX)
}

/// The cores' worth of CPU time that the process may use, if that is less than its cores would give.
pub(crate) fn cpu_quota() -> Option<usize> {
    static QUOTA: LazyLock<Option<usize>> = LazyLock::new(|| {
        let cores = cores_of(None)?;
        let usable = std::thread::available_parallelism().ok()?.get();
        (usable < cores).then_some(usable)
    });
    *QUOTA
}

pub(crate) fn process_cpu_time() -> Option<u64> {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Grows the process's table of descriptors to `count`, or to its limit. The kernel never shrinks it.
///
/// In a process with threads, each doubling blocks whoever needs a descriptor for about 10 ms, and no
/// takeover can help that. If this fails, the table grows as it would have.
pub(crate) fn make_room_for_descriptors(count: u64) {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let highest = limit.unwrap_or(count).min(count).saturating_sub(1);
    if let Ok(any) = std::fs::File::open("/") {
        let _closed_at_once = rustix::io::fcntl_dupfd_cloexec(any, highest as i32);
    }
}

/// The flag that holds a TCP write back.
pub(crate) const HOLD: i32 = libc::MSG_MORE;

/// Whether [`push`] would send what [`HOLD`] holds. Under kTLS that is an open record, and stays so.
#[allow(unsafe_code)]
pub(crate) fn can_hold(socket: BorrowedFd<'_>) -> bool {
    let mut name = [0_u8; 16];
    let mut length = name.len() as libc::socklen_t;
    // SAFETY: The kernel writes at most `length` bytes.
    let result = unsafe {
        let (fd, name) = (socket.as_raw_fd(), name.as_mut_ptr().cast());
        libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_ULP, name, &raw mut length)
    };
    result == 0 && length == 0
}

/// Sends what is held, unless the user has corked the socket, and so will.
pub(crate) fn push(socket: BorrowedFd<'_>) {
    let socket = SockRef::from(&socket);
    if let Ok(false) = socket.tcp_cork() {
        // A connection that has failed has nothing to push, and its next use reports why.
        let _ = socket.set_tcp_cork(false);
    }
}
