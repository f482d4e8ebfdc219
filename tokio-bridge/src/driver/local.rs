//! The tasks of a `LocalSet`: the same lanes and the same turn, with no selector of their own.
//!
//! One task on a real `LocalSet` takes the turns while any of ours is alive. Real tokio thereby keeps
//! it on its thread, and libraries that call real `spawn_local` share the set.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use netty_loop::Config;
use netty_loop::engine::{Control, Driver, Lane, Origin, Polled, Step, Turn};

use super::wait::{SIGNALLED, listen};
use crate::cell::{self, Header, JoinHandle, Kind, Owner, Roster, Runnable, routing};
use crate::scheduler::{Lanes, seat};
use crate::util::{contain, lock};

struct Shared {
    lanes: Mutex<Lanes>,
    control: Arc<Control>,
    roster: Roster,
    /// Only the set's own thread uses these two.
    has_runner: AtomicBool,
    closed: AtomicBool,
}

impl Owner for Shared {
    fn enqueue(&self, task: Runnable) {
        lock(&self.lanes).push(task);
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
    shared: Arc<Shared>,
    not_send: PhantomData<*const ()>,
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
            lanes: Mutex::default(),
            control: Arc::new(Control::new(&Config::default())),
            roster: Roster::new(),
            has_runner: AtomicBool::new(false),
            closed: AtomicBool::new(false),
        };
        Self {
            shared: Arc::new(shared),
            not_send: PhantomData,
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
        let owner = (!shared.closed.load(Relaxed)).then(|| {
            shared.roster.count_in();
            shared.clone() as Arc<dyn Owner>
        });
        let header = Header::new(
            owner,
            0,
            Kind::Ordinary,
            routing::for_spawn(Kind::Ordinary),
            origin,
        );
        // SAFETY: Only this call and a `Runner` run or cancel the task, and both hold a
        // `LocalTasks`, which cannot leave this thread.
        let (task, handle) = unsafe { cell::create(future, header, cell::return_to_owner) };
        cell::return_to_owner(task);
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
            if self.has_tasks() {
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
            let queued = lock(&shared.lanes).take_all();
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
        lock(&self.0.shared.lanes).len() > 0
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
        lock(&self.0.shared.lanes).begin_turn(self.ignores_time());
    }

    fn queued_tasks(&mut self) -> usize {
        lock(&self.0.shared.lanes).task_depth()
    }

    fn ignores_time(&self) -> bool {
        seat::with(|host| host.is_some_and(|host| host.group.is_paused()))
    }

    fn run_next(&mut self, lane: Lane) -> Step {
        let Some(task) = lock(&self.0.shared.lanes).pop(lane) else {
            return Step::Empty;
        };
        let _entered = self.0.enter();
        Step::Ran(cell::run(task))
    }
}
