//! The threads of a multi-thread runtime, and the jobs that they do.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use netty_loop::engine::{Polled, Turn};

use super::turns::{Host, LoopDriver};
use super::wait::Waiter;
use super::{away, shutdown};
use crate::loops::{CurrentLoop, Group, Hired, Hook, Job, Lease, Worker, current_loop};
use crate::os::{self, OsThread};
use crate::policy::numbers::{
    CHOOSE_EVERY, COMPARE_EVERY, LONG_POLL_SLICE, LOOP_SLICE, WARY_LOOP_SLICE,
};
use crate::policy::{Activity, Mode, Nanos, OwnUsage};
use crate::primitives;
use crate::raw_task::{self, Runnable, Terms, budget, lost_time};
use crate::unseen::Unseen;
use crate::util::{OnExit, contain};

/// tokio's name for its threads, and how long it keeps an idle one.
const DEFAULT_NAME: &str = "tokio-rt-worker";
const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(10);

/// Starts the first driver of each loop.
pub(super) fn start(group: &Arc<Group>) -> io::Result<()> {
    for (index, event_loop) in group.loops.iter().enumerate() {
        let Some(hired) = hire_new(group, usize::MAX)? else {
            break;
        };
        let mut state = event_loop.state();
        if !group.is_closing() {
            let lease = event_loop.pass_lease(&mut state, Some(hired.worker().clone()));
            drop(state);
            hired.assign(Job::Drive(index, lease));
        }
    }
    Ok(())
}

/// A spare thread that can start at once on a poll that does this, if the bounds allow one.
///
/// A new thread is not promised a loop or a task, since its hook may take any time. It is started
/// for the next call.
pub(super) fn hire(group: &Arc<Group>, activity: Activity) -> Option<Hired> {
    let has_room = group
        .pool
        .has_room_for(activity, group.settings.thread_limits);
    let hired = has_room.then(|| group.pool.hire_idle())?;
    if hired.is_none() && !group.pool.has_spare() {
        drop(hire_new_spare(group));
    }
    hired
}

/// `None` at the bound, or if the system refuses a thread.
fn hire_new_spare(group: &Arc<Group>) -> Option<Hired> {
    let spare = group.settings.thread_limits.spare;
    hire_new(group, group.loops.len().saturating_add(spare)).ok()?
}

fn hire_new(group: &Arc<Group>, most: usize) -> io::Result<Option<Hired>> {
    group.pool.hire_new(most, |worker| {
        let setup = &group.settings.threads;
        let mut name = DEFAULT_NAME.to_owned();
        setup.name.iter().for_each(|hook| contain(|| name = hook()));
        let mut builder = thread::Builder::new().name(name);
        if let Some(size) = setup.stack_size {
            builder = builder.stack_size(size);
        }
        let group = group.clone();
        primitives::start_thread(builder, move || work(&group, &worker))
    })
}

/// The life of one thread.
fn work(group: &Arc<Group>, worker: &Arc<Worker>) {
    let _leaves_pool = OnExit(|| group.pool.remove(worker));
    let setup = &group.settings.threads;
    let call = |hook: &Hook| {
        let _context = hook.as_ref().map(|_| group.real.enter());
        hook.iter().for_each(|hook| contain(|| hook()));
    };
    call(&setup.on_start);
    worker.os.get_or_init(OsThread::current);
    primitives::inside(&group.real, || {
        let keep_alive = setup.keep_alive.unwrap_or(DEFAULT_KEEP_ALIVE);
        let mut next = Some(group.pool.promised_job(worker));
        while let Some(job) = next {
            let to_wake = match job {
                Job::Drive(index, lease) => drive(group, worker, index, lease),
                Job::Relieve(index) => relieve(group, worker, index),
                Job::Poll(index, task) => poll_away(group, worker, index, task),
                Job::Nothing => None,
            };
            // The loop preempts this thread at once, and should find it idle. Its next long poll
            // then gets warm caches and the same heap, and has no rival for the core.
            group.pool.make_idle(worker);
            if let Some(index) = to_wake {
                group.loops[index].control.wake();
            }
            next = group.pool.next_job(worker, keep_alive);
        }
        shutdown::before_leaving(group, worker);
    });
    call(&setup.on_stop);
}

/// Takes turns until the loop passes to another thread or shuts down. Like each job, it returns
/// the loop that it owes a wake.
fn drive(group: &Arc<Group>, worker: &Arc<Worker>, index: usize, lease: Lease) -> Option<usize> {
    let current = CurrentLoop::new(group.clone(), index, lease, Some(worker.clone()));
    let event_loop = current.event_loop();
    current.observe_new_driver();
    let mut host = OwnThread::new(&current, worker);
    host.set_wary(!lease.is_first() && group.has_rivals());
    // The poll that lost the loop may not end for a long time.
    event_loop.written.push_all();
    group.watch.rouse();
    if !lease.is_first() && !group.is_closing() {
        contain(|| tracing::debug!(event_loop = index, "took over a stalled loop"));
    }
    let mut turn = Turn::new(&group.settings.config, event_loop.control.clone());
    let mut driver = LoopDriver::new(&current, host);
    current.enter(|| {
        while current.is_driver() {
            // Only a custom select strategy can panic here.
            contain(|| {
                let cx = &mut Context::from_waker(Waker::noop());
                // Hooks and wakers must not use up the budget that each poll starts from.
                while budget::lend(|| pin!(turn.run(&mut driver, None)).poll(cx))
                    .map(|turned| turned.is_continue())
                    == Poll::Ready(true)
                {}
            });
        }
    });
    drop(driver);
    current.end_job()
}

fn relieve(group: &Arc<Group>, worker: &Arc<Worker>, index: usize) -> Option<usize> {
    let mut state = group.loops[index].state();
    state.relief_is_coming = false;
    let driver = state.driver.as_ref();
    if !driver.is_some_and(|driver| driver.in_block_in_place.load(SeqCst)) {
        return None;
    }
    let now = primitives::nanos();
    let lease = away::take_over(group, index, &mut state, worker, Activity::Blocked, now);
    drop(state);
    drive(group, worker, index, lease?)
}

fn poll_away(
    group: &Arc<Group>,
    worker: &Arc<Worker>,
    index: usize,
    task: Runnable,
) -> Option<usize> {
    let current = CurrentLoop::new(group.clone(), index, Lease::NONE, Some(worker.clone()));
    worker.request_slice(LONG_POLL_SLICE, &group.settings);
    lost_time::start_afresh();
    let terms = Terms {
        started: primitives::nanos(),
        is_timed: true,
        may_interrupt: false,
    };
    let polled = current.enter(|| raw_task::run(task, terms, &mut budget::save()));
    if let Some((length, ended)) = away::end(&current, polled) {
        group.watch.note_long_poll(length, ended);
    }
    current.end_job()
}

/// Runs `body`, which blocks, and meanwhile lets a spare thread have this thread's loop.
///
/// The loop changes hands only if `body` is still running when the spare gets there.
pub(crate) fn block_in_place<R>(body: impl FnOnce() -> R) -> R {
    current_loop::with(|current| {
        let Some((current, worker)) = current.and_then(|own| Some((own, own.worker.as_ref()?)))
        else {
            return body();
        };
        let _blocked = OnExit(|| worker.in_block_in_place.store(false, SeqCst));
        // A stock runtime knows nothing of our threads, but its shutdown waits for its own.
        let _awaited = current.group.settings.is_adopted.then(|| {
            let (blocked, ended) = std::sync::mpsc::channel::<()>();
            let _unseen = Unseen::begin();
            current.group.real.spawn_blocking(move || ended.recv());
            blocked
        });
        worker.in_block_in_place.store(true, SeqCst);
        stand_aside(current, worker);
        current_loop::leave(body)
    })
}

fn stand_aside(current: &CurrentLoop, worker: &Arc<Worker>) {
    let (group, event_loop) = (&current.group, current.event_loop());
    event_loop.written.end_poll();
    let mut state = event_loop.state();
    if current.is_driver() {
        if !std::mem::replace(&mut state.relief_is_coming, true) {
            drop(state);
            match group.pool.hire_idle().or_else(|| hire_new_spare(group)) {
                Some(hired) => hired.assign(Job::Relieve(current.index)),
                // The watcher will try again.
                None => event_loop.state().relief_is_coming = false,
            }
        }
    } else {
        if let Some(position) = away::position(&state, worker) {
            let departed = state.away[position].departed;
            away::set_activity(group, &mut state.away[position], Activity::Blocked);
            state.queue.stop_waiting_for(departed);
        }
        drop(state);
        event_loop.control.wake();
        group.pool.note_change();
    }
}

/// A loop's own thread, as the host of its driver.
struct OwnThread<'a> {
    current: &'a CurrentLoop,
    worker: &'a Worker,
    /// The poll from which it took the loop may still be computing, and the next may be like it.
    is_wary: bool,
    waiter: Waiter<'a>,
    usage: OwnUsage,
    /// When the kernel last chose a thread, unless that was at a wait since the last turn.
    last_choice: Option<Nanos>,
    next_comparison: Nanos,
    compared_with: usize,
}

impl<'a> OwnThread<'a> {
    fn new(current: &'a CurrentLoop, worker: &'a Worker) -> Self {
        Self {
            current,
            worker,
            is_wary: false,
            waiter: Waiter::new(current, &worker.parker),
            usage: OwnUsage::default(),
            last_choice: None,
            next_comparison: 0,
            compared_with: current.index,
        }
    }

    #[cold]
    fn set_wary(&mut self, is_wary: bool) {
        self.is_wary = is_wary;
        let slice = if is_wary { WARY_LOOP_SLICE } else { LOOP_SLICE };
        self.worker
            .request_slice(slice, &self.current.group.settings);
    }

    #[cold]
    fn compare_with_next_loop(&mut self, now: Nanos) {
        let (loops, own) = (self.current.group.loops.len(), self.current.index);
        self.next_comparison = now + COMPARE_EVERY;
        self.compared_with = (self.compared_with + 1) % loops;
        if self.compared_with == own {
            self.compared_with = (own + 1) % loops;
        }
        self.current.compare_with(self.compared_with);
    }
}

impl Host for OwnThread<'_> {
    async fn wait(
        &mut self,
        deadline: Option<Instant>,
        woken: &mut Vec<Waker>,
    ) -> io::Result<Polled> {
        self.usage.note_wait();
        self.last_choice = None;
        lost_time::stop_counting();
        self.waiter.wait(deadline, woken)
    }

    #[inline]
    fn timer_time(&self, now: Instant) -> Instant {
        now
    }

    #[inline]
    fn begin_turn(&mut self, now: Nanos, submitted: usize) {
        self.waiter.expects_tasks = submitted > 1;
        if self.last_choice.is_none() {
            self.last_choice = Some(now);
            // Beside threads that compute, a loop is preempted even if it is seldom busy.
            if self.current.group.has_rivals() {
                lost_time::start_afresh();
            }
        }
        if self.is_wary && !self.current.group.has_rivals() {
            self.set_wary(false);
        }
        if self.usage.wants_reading(now) {
            self.usage.take_reading(os::own_usage(), now);
        }
        if now >= self.next_comparison && self.current.group.loops.len() > 1 {
            self.compare_with_next_loop(now);
        }
    }

    /// Another thread that is due runs before the look, which is then fresh for the polls after it.
    #[inline]
    fn before_look(&mut self, now: Nanos) {
        if self
            .last_choice
            .is_some_and(|last| now >= last + CHOOSE_EVERY)
        {
            self.last_choice = Some(now);
            lost_time::start_counting();
        }
    }

    fn note_rebuild(&mut self) {
        self.waiter.forget_selector();
    }

    fn send_away(&mut self, task: Runnable) -> Result<(), Runnable> {
        self.set_wary(false);
        let group = &self.current.group;
        let Some(hired) = hire(group, Activity::Computing) else {
            return Err(task);
        };
        let now = primitives::nanos();
        let Some(mut state) = self.current.state() else {
            return Err(task);
        };
        let departed = state.queue.send_away(now).expect("a poll was just picked");
        let worker = hired.worker().clone();
        away::record(
            group,
            &mut state,
            worker,
            departed,
            Activity::Computing,
            now,
        );
        drop(state);
        hired.assign(Job::Poll(self.current.index, task));
        Ok(())
    }

    fn note_long_poll(&mut self, length: Nanos, now: Nanos) {
        let (group, reading) = (&self.current.group, os::own_usage());
        if group.mode() == Mode::Fair
            && let Some(own_part) = self.usage.own_part(length, now, reading)
        {
            group.watch.note_long_poll(own_part, now);
        }
        self.usage.take_reading(reading, now);
    }
}
