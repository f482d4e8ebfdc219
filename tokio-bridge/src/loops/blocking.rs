//! Closures on real tokio's blocking pool, as tasks with one poll.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::group::Group;
use super::settings::{Schedule, Settings};
use crate::os::{self, OsThread};
use crate::policy::numbers::{BLOCKING_POOL_SLICE, LONG, LONG_POLL_SLICE};
use crate::policy::{Nanos, Profile, SiteId};
use crate::primitives;
use crate::raw_task::{self, Header, JoinHandle, MOST_SITES, Role, Runnable, Site};
use crate::unseen::Unseen;

/// How the last closure from a site went.
struct LastClosure {
    was_long: AtomicBool,
    computed: AtomicBool,
}

impl LastClosure {
    fn of(site: SiteId) -> &'static Self {
        static ALL: [LastClosure; MOST_SITES] = [const {
            LastClosure {
                was_long: AtomicBool::new(false),
                computed: AtomicBool::new(false),
            }
        }; MOST_SITES];
        &ALL[usize::from(site.0)]
    }
}

/// Every thread of the pool reads these, so they are written only when they change.
fn set(flag: &AtomicBool, value: bool) {
    if flag.load(Relaxed) != value {
        flag.store(value, Relaxed);
    }
}

/// The pool drops a closure that it will not run.
/// After shutdown the pool is relied on to drop it at once. `hazards::assumptions` checks it.
struct Queued(Option<Runnable>);

impl Drop for Queued {
    fn drop(&mut self) {
        if let Some(task) = self.0.take() {
            raw_task::cancel(task);
        }
    }
}

/// Starts `work` on `real`'s blocking pool. `group` finds that runtime's loops, if it has any.
#[track_caller]
#[allow(unsafe_code)]
pub(crate) fn spawn_blocking<F: FnOnce() -> R + Send + 'static, R: Send + 'static>(
    real: &tokio::runtime::Handle,
    group: impl FnOnce() -> Option<Arc<Group>>,
    work: F,
) -> JoinHandle<R> {
    let site = Site::of::<F>();
    let mut header = Header::new(Role::Blocking, Profile::new(site, false, false), 0);
    header.traced_as::<F>("blocking");
    // SAFETY: The closure and its output are `Send`.
    let (task, handle) = unsafe {
        if size_of_val(&work) > 1024 {
            let work = Box::new(work);
            raw_task::create(async move { work() }, header, raw_task::return_to_owner)
        } else {
            raw_task::create(async move { work() }, header, raw_task::return_to_owner)
        }
    };
    let (queued, if_long) = (
        Queued(Some(task)),
        LastClosure::of(site).was_long.load(Relaxed).then(group),
    );
    let _unseen = Unseen::begin();
    drop(real.spawn_blocking(move || run(queued, site, if_long.flatten())));
    handle
}

/// Beside a hosted loop, whose thread is the user's and has the default slice, so has the pool.
fn usual_slice(multi_thread: bool) -> Nanos {
    if multi_thread { BLOCKING_POOL_SLICE } else { 0 }
}

/// For a new thread of a multi-thread runtime's blocking pool.
pub(crate) fn prepare_pool_thread(settings: &Settings) {
    if settings.schedule == Schedule::Fair {
        OsThread::current().request_slice(usual_slice(true), settings.time_slices);
    }
}

fn run(mut queued: Queued, site: SiteId, if_long: Option<Arc<Group>>) {
    let last = LastClosure::of(site);
    let mut work = || {
        let started = primitives::nanos();
        queued.0.take().into_iter().for_each(raw_task::run_alone);
        set(&last.was_long, primitives::nanos() - started >= LONG);
    };
    match if_long.filter(|group| group.settings.schedule == Schedule::Fair) {
        Some(group) => run_long(&group, site, work),
        None => work(),
    }
}

/// A closure that is expected to compute for long competes with the loops as a long poll does. So it
/// gets the same slice, and the watcher keeps the kernel choosing. One that only blocks needs neither.
fn run_long(group: &Group, site: SiteId, work: impl FnOnce()) {
    let (thread, wanted) = (Arc::new(OsThread::current()), group.settings.time_slices);
    let last = LastClosure::of(site);
    let expects_to_compute = last.computed.load(Relaxed);
    if expects_to_compute {
        // Before the wait for its turn: the kernel goes by the slice that a thread had when it woke.
        thread.request_slice(LONG_POLL_SLICE, wanted);
        group.watch.closures.fetch_add(1, Relaxed);
    }
    group.closure_lines.run(site, group.loops.len(), || {
        let before = os::own_usage();
        match expects_to_compute {
            true => group.watch.as_rival(&thread, work),
            false => work(),
        }
        let usage = before.zip(os::own_usage());
        let used = usage.map_or(0, |(before, after)| after.cpu_time - before.cpu_time);
        set(&last.computed, used >= LONG);
        if used >= LONG {
            group.watch.note_long_poll(used, primitives::nanos());
        }
        usage
    });
    if expects_to_compute {
        group.watch.closures.fetch_sub(1, Relaxed);
        thread.request_slice(usual_slice(group.multi_thread), wanted);
    }
}
