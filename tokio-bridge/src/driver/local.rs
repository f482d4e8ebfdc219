//! The tasks of a `LocalSet`: the same lanes and the same turn, with no selector of their own.
//!
//! One task on a real `LocalSet` takes the turns while any of ours is alive. Real tokio thereby keeps
//! it on its thread, and libraries that call real `spawn_local` share the set.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use netty_loop::Config;
use netty_loop::engine::{Control, Driver, Lane, Origin, Polled, Step, Turn};

use super::wait::{SIGNALLED, listen};
use crate::cell::{self, Header, JoinHandle, Kind, Owner, Roster, Runnable, Sequel, routing};
use crate::primitives::ShortLock;
use crate::scheduler::{Lanes, POLLS_PER_YIELD, seat};
use crate::util::contain;

struct Shared {
    lanes: ShortLock<Lanes>,
    control: Arc<Control>,
    roster: Roster,
    /// Only the set's own thread uses these.
    has_runner: AtomicBool,
    closed: AtomicBool,
    polling: AtomicBool,
    /// How many more tasks may run before the set's host, which has yielded, goes on.
    owed_polls: AtomicUsize,
}

impl Shared {
    /// For the set's own thread. While the runner is polling a task, it needs no signal.
    fn enqueue_here(&self, task: Runnable) {
        if self.polling.load(Relaxed) {
            self.lanes.lock().push(task)
        } else {
            self.enqueue(task)
        }
    }
}

fn requeue(task: Runnable) {
    let current = LocalTasks::current();
    match current.filter(|current| task.metadata().belongs_to(&current.shared)) {
        Some(current) => current.shared.enqueue_here(task),
        None => cell::return_to_owner(task),
    }
}

impl Owner for Shared {
    fn enqueue(&self, task: Runnable) {
        self.lanes.lock().push(task);
        // The signal ends at the waker of whatever polls the set.
        contain(|| _ = self.control.wake());
    }

    fn roster(&self, _: usize) -> &Roster {
        &self.roster
    }
}

/// The set's own thread's handle to its tasks.
#[derive(Clone)]
pub(crate) struct LocalTasks {
    /// The `Rc` keeps the handle on this thread, and makes it cheap to clone.
    #[allow(clippy::redundant_allocation)]
    shared: Rc<Arc<Shared>>,
}

thread_local!(static CURRENT: RefCell<Option<LocalTasks>> = const { RefCell::new(None) });

/// Restores the set that was current before.
pub(crate) struct Entered(Option<LocalTasks>);

impl Drop for Entered {
    fn drop(&mut self) {
        let _ = CURRENT.try_with(|current| current.replace(self.0.take()));
    }
}

impl LocalTasks {
    pub(crate) fn new() -> Self {
        let shared = Shared {
            lanes: ShortLock::default(),
            control: Arc::new(Control::new(&Config::default())),
            roster: Roster::new(),
            has_runner: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            polling: AtomicBool::new(false),
            owed_polls: AtomicUsize::new(0),
        };
        Self {
            shared: Rc::new(Arc::new(shared)),
        }
    }

    pub(crate) fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }

    pub(crate) fn enter(&self) -> Entered {
        Entered(
            CURRENT
                .try_with(|current| current.replace(Some(self.clone())))
                .ok()
                .flatten(),
        )
    }

    /// Polls the future that the set runs beside. If that yields, as many tasks run as after any yield.
    pub(crate) fn host<R>(&self, poll: impl FnOnce() -> R) -> R {
        let (result, yielded) = cell::polling::as_host(poll);
        self.shared
            .owed_polls
            .store(if yielded { POLLS_PER_YIELD } else { 0 }, Relaxed);
        result
    }

    /// The future to spawn on the real set before [`spawn`](Self::spawn), unless one is running.
    pub(crate) fn missing_runner(&self) -> Option<impl Future<Output = ()> + use<>> {
        if self.shared.has_runner.load(Relaxed) {
            return None;
        }
        self.shared.has_runner.store(true, Relaxed);
        Some(Runner(self.clone()).run())
    }

    #[allow(unsafe_code)]
    pub(crate) fn spawn<F: Future + 'static>(
        &self,
        future: F,
        origin: Origin,
    ) -> JoinHandle<F::Output> {
        let shared = &self.shared;
        let ticket = routing::for_spawn(Kind::Ordinary);
        let header = Header::new(
            Some(Arc::<Shared>::clone(shared)),
            0,
            Kind::Ordinary,
            ticket,
            origin,
        );
        // SAFETY: Only this call and a `Runner` run or cancel the task, and both hold a
        // `LocalTasks`, which cannot leave this thread.
        let (task, handle) = unsafe { cell::create(future, header, requeue) };
        // A real set that has been dropped drops each new runner at once.
        if shared.closed.load(Relaxed) || !shared.has_runner.load(Relaxed) {
            cell::refuse(task);
        } else {
            shared.roster.count_as_driver(1);
            shared.enqueue_here(task);
        }
        handle
    }
}

struct Runner(LocalTasks);

impl Runner {
    async fn run(mut self) {
        let shared = self.0.shared.clone();
        let mut turn = Turn::new(&Config::default(), shared.control.clone());
        while shared.roster.alive() > 0 {
            let _never_stopped = turn.run(&mut self, None).await;
            let is_owed =
                shared.owed_polls.load(Relaxed) > 0 && shared.lanes.lock().has_unyielded();
            if !is_owed && self.has_tasks() {
                // Whatever polls the set gets to poll its selector.
                tokio::task::yield_now().await;
            }
        }
    }
}

impl Drop for Runner {
    /// With tasks still alive, this means that the real set is being dropped.
    fn drop(&mut self) {
        let shared = &self.0.shared;
        if shared.roster.alive() == 0 {
            return shared.has_runner.store(false, Relaxed);
        }
        let _entered = self.0.enter();
        shared.closed.store(true, Relaxed);
        shared.control.set_signal(None);
        shared.roster.close();
        // A task that another thread is waking arrives in a moment.
        while shared.roster.alive() > 0 {
            let queued = shared.lanes.lock().take_all();
            if queued.is_empty() {
                std::thread::yield_now();
            }
            queued.into_iter().for_each(cell::cancel);
        }
    }
}

impl Driver for Runner {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn until_next_timer(&mut self) -> Option<Duration> {
        None
    }

    fn has_tasks(&mut self) -> bool {
        self.0.shared.lanes.lock().len() > 0
    }

    fn poll_now(&mut self) -> io::Result<Polled> {
        Ok(Polled::default())
    }

    async fn wait(&mut self, _: Option<Instant>) -> io::Result<Polled> {
        let control = &self.0.shared.control;
        poll_fn(|cx| {
            if control.is_woken() || listen(control, cx) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
        control.set_signal(None);
        Ok(SIGNALLED)
    }

    fn rebuild(&mut self) -> io::Result<usize> {
        Ok(0)
    }

    fn admit(&mut self, _: Instant) {
        let control = &self.0.shared.control;
        seat::with(|host| {
            host.map(|host| control.set_io_ratio(host.event_loop().control.io_ratio()))
        });
        self.0.shared.lanes.lock().begin_turn(self.ignores_time());
    }

    fn queued_tasks(&mut self) -> usize {
        self.0.shared.lanes.lock().task_depth()
    }

    fn ignores_time(&self) -> bool {
        seat::with(|host| host.is_some_and(|host| host.group.is_paused()))
    }

    fn run_next(&mut self, lane: Lane) -> Step {
        let shared = &self.0.shared;
        let Some(task) = shared.lanes.lock().pop(lane) else {
            return Step::Empty;
        };
        let origin = task.metadata().origin;
        shared
            .owed_polls
            .store(shared.owed_polls.load(Relaxed).saturating_sub(1), Relaxed);
        let _entered = self.0.enter();
        shared.polling.store(true, Relaxed);
        let sequel = cell::run(task);
        shared.polling.store(false, Relaxed);
        match sequel {
            Sequel::Nothing => {}
            Sequel::Requeue(task) => shared.lanes.lock().push(task),
            Sequel::CountOut => shared.roster.count_as_driver(-1),
        }
        seat::with(|host| host.map(|host| host.event_loop().written.end_poll()));
        Step::Ran(origin)
    }
}
