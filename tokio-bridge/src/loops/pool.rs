//! The threads of a multi-thread runtime: those that drive loops, run long polls, or wait to.

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::event_loop::Lease;
use super::settings::{Schedule, Settings};
use crate::os::{self, OsThread};
use crate::policy::{Activity, Nanos, Quota, ThreadLimits};
use crate::primitives::{self, AtomicBool, AtomicUsize, JoinHandle, Mutex, Parker, lock};
use crate::raw_task::Runnable;

/// tokio's workers outlive the processes that their tasks start, and so does an idle spare.
const RECHECK_CHILDREN: Duration = Duration::from_secs(10);

pub(crate) enum Job {
    Drive(usize, Lease),
    /// Take this loop, if its driver is still in `block_in_place`.
    Relieve(usize),
    /// Run one poll beside this loop.
    Poll(usize, Runnable),
    /// It was hired for a poll that has ended meanwhile.
    Nothing,
}

/// One thread.
#[derive(Default)]
pub(crate) struct Worker {
    job: Mutex<Option<Job>>,
    /// For its waits between jobs, and those of a loop that has no selector.
    pub(crate) parker: Arc<Parker>,
    pub(crate) os: OnceLock<OsThread>,
    pub(crate) in_block_in_place: AtomicBool,
    /// It has done its last job.
    pub(crate) is_leaving: AtomicBool,
}

impl Worker {
    /// A thread that has not got going yet asks for itself, when it has its job.
    pub(crate) fn request_slice(&self, nanos: Nanos, settings: &Settings) {
        if let Some(os) = self
            .os
            .get()
            .filter(|_| settings.schedule == Schedule::Fair)
        {
            os.request_slice(nanos, settings.time_slices);
        }
    }

    pub(crate) fn cpu_time(&self) -> Option<Nanos> {
        self.os.get()?.cpu_time()
    }

    pub(crate) fn is_blocked(&self) -> Option<bool> {
        self.os.get()?.is_blocked()
    }
}

/// A thread that waits for the job that it has been promised.
pub(crate) struct Hired(Option<Arc<Worker>>);

impl Hired {
    pub(crate) fn worker(&self) -> &Arc<Worker> {
        self.0.as_ref().expect("it is taken only with the job")
    }

    pub(crate) fn assign(mut self, job: Job) {
        self.give(job);
    }

    fn give(&mut self, job: Job) {
        if let Some(worker) = self.0.take() {
            *lock(&worker.job) = Some(job);
            worker.parker.unpark();
        }
    }
}

impl Drop for Hired {
    fn drop(&mut self) {
        self.give(Job::Nothing);
    }
}

#[derive(Default)]
struct Members {
    all: Vec<Arc<Worker>>,
    /// The last to go idle is the first to be hired, so that those not needed time out.
    idle: Vec<Arc<Worker>>,
    threads: Vec<JoinHandle>,
    is_closed: bool,
}

#[derive(Default)]
pub(crate) struct Pool {
    members: Mutex<Members>,
    /// Away polls that are taken to be computing.
    pub(crate) computing: AtomicUsize,
    /// Made at the first long poll, if the process has a CPU quota.
    quota: Mutex<Option<Quota>>,
    /// For whoever carries out the shutdown, and for whoever waits for the last thread.
    changed: [Parker; 2],
}

impl Pool {
    pub(crate) fn hire_idle(&self) -> Option<Hired> {
        lock(&self.members).idle.pop().map(|idle| Hired(Some(idle)))
    }

    /// Whether a thread is idle, or will be once it has started.
    pub(crate) fn has_spare(&self) -> bool {
        let members = lock(&self.members);
        let is_starting = |newest: &Arc<Worker>| newest.os.get().is_none();
        !members.idle.is_empty() || members.all.last().is_some_and(is_starting)
    }

    /// A thread from `start`, unless that would make more than `most`.
    pub(crate) fn hire_new(
        &self,
        most: usize,
        start: impl FnOnce(Arc<Worker>) -> io::Result<JoinHandle>,
    ) -> io::Result<Option<Hired>> {
        let mut members = lock(&self.members);
        if members.is_closed || members.all.len() >= most {
            return Ok(None);
        }
        let worker = Arc::<Worker>::default();
        members.all.push(worker.clone());
        drop(members);
        let thread = start(worker.clone()).inspect_err(|_| self.remove(&worker))?;
        self.adopt(thread);
        Ok(Some(Hired(Some(worker))))
    }

    /// Keeps a thread for [`join`](Self::join).
    pub(crate) fn adopt(&self, thread: JoinHandle) {
        lock(&self.members).threads.push(thread);
    }

    /// For a thread that has been hired.
    pub(crate) fn promised_job(&self, worker: &Worker) -> Job {
        loop {
            if let Some(job) = lock(&worker.job).take() {
                return job;
            }
            worker.parker.park(None);
        }
    }

    /// For a thread that has done its job. It may be hired from now on.
    pub(crate) fn make_idle(&self, worker: &Arc<Worker>) {
        lock(&self.members).idle.push(worker.clone());
    }

    /// For a thread that has been made idle. `None` if it is not wanted within `keep_alive`.
    pub(crate) fn next_job(&self, worker: &Arc<Worker>, keep_alive: Duration) -> Option<Job> {
        let idle_since = Instant::now();
        loop {
            let mut left = keep_alive.saturating_sub(idle_since.elapsed());
            if left.is_zero() && os::has_children() {
                left = RECHECK_CHILDREN;
            }
            let mut members = lock(&self.members);
            let mut idle = members.idle.iter();
            match idle.rposition(|idle| Arc::ptr_eq(idle, worker)) {
                None => break,
                Some(place) if members.is_closed || left.is_zero() => {
                    members.idle.remove(place);
                    return None;
                }
                Some(_) => drop(members),
            }
            worker.parker.park(Some(left));
        }
        Some(self.promised_job(worker))
    }

    /// For a thread that is about to end.
    pub(crate) fn remove(&self, worker: &Arc<Worker>) {
        let mut members = lock(&self.members);
        members.all.retain(|other| !Arc::ptr_eq(other, worker));
        // A thread that has ended keeps its stack until its handle goes.
        members.threads.retain(|thread| !thread.is_finished());
        drop(members);
        self.note_change();
    }

    pub(crate) fn note_change(&self) {
        self.changed.iter().for_each(Parker::unpark);
    }

    /// Starts no more threads, and has the idle ones end.
    pub(super) fn close(&self) {
        let mut members = lock(&self.members);
        members.is_closed = true;
        members.idle.iter().for_each(|idle| idle.parker.unpark());
    }

    /// How many threads may still have a task.
    pub(crate) fn at_work(&self) -> usize {
        let has_job = |worker: &&Arc<Worker>| !worker.is_leaving.load(SeqCst);
        lock(&self.members).all.iter().filter(has_job).count()
    }

    /// Whether every thread has ended or is in `block_in_place`, or with `any_block` is blocked in
    /// any way. If not, waits for a change, or `time`.
    pub(crate) fn wait_until_settled(&self, time: Duration, any_block: bool) -> bool {
        let blocks = |worker: &Arc<Worker>| {
            worker.in_block_in_place.load(SeqCst) || any_block && worker.is_blocked() != Some(false)
        };
        let is_settled = lock(&self.members).all.iter().all(blocks);
        if !is_settled {
            self.changed[0].park(Some(time));
        }
        is_settled
    }

    /// Waits for every thread to end, or until `deadline`.
    pub(crate) fn join(&self, deadline: Option<Instant>) {
        let left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        while left() != Some(Duration::ZERO) && !lock(&self.members).all.is_empty() {
            self.changed[1].park(left());
        }
        // What is left of them is their thread-locals' destructors.
        while left() != Some(Duration::ZERO)
            && let Some(thread) = { lock(&self.members).threads.pop() }
        {
            let _reported_by_the_panic_hook = thread.join();
        }
    }

    /// Whether one more poll may leave its loop.
    pub(crate) fn has_room_for(&self, activity: Activity, limits: ThreadLimits) -> bool {
        let is_within_quota = |cores| {
            let (used, now) = (os::process_cpu_time().unwrap_or(0), primitives::nanos());
            let mut quota = lock(&self.quota);
            quota.get_or_insert(Quota::new(cores)).has_room(now, used)
        };
        limits.admits(activity, self.computing.load(Relaxed))
            && (activity == Activity::Blocked || os::cpu_quota().is_none_or(is_within_quota))
    }

    #[inline]
    pub(crate) fn count_computing(&self, change: isize) {
        self.computing.fetch_add(change as usize, Relaxed);
    }
}
