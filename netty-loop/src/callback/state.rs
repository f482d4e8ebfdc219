//! The data of one loop. Callbacks take the context that holds them, so these types stand together.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
use std::{fmt, io};

use mio::Interest;

use super::any_selector::AnySelector;
use super::error::Cause;
use super::lifecycle::Lifecycle;
use crate::engine::{Clock, Control, Inbox, Origin, Readiness, Registry, Timers, Token};
use crate::metrics::Gauge;

crate::sync::thread_local! {
    /// The loops that belong to this thread.
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro has no const form")]
    static OWN_LOOPS: RefCell<Vec<Rc<Context>>> = RefCell::new(Vec::new());
}

/// A loop as any thread sees it. Clones are cheap, and do not keep the loop running.
///
/// Work from one thread runs in the order in which that thread submitted it. On the loop's own
/// thread, submitting takes no lock and sends no signal.
#[derive(Clone)]
pub struct Handle(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) control: Arc<Control>,
    pub(super) lifecycle: Lifecycle,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) tasks: Inbox<(Queue, Origin, SentWork)>,
    /// The library's own errands, such as arming a timer. They neither wait behind tasks nor count
    /// as any.
    pub(super) errands: Inbox<SentWork>,
    pub(super) max_pending_tasks: Option<usize>,
    /// Counted only if there is a bound.
    pub(super) pending_tasks: AtomicUsize,
    pub(super) depths: Depths,
}

/// What the loop's thread publishes, on cache lines that producers do not write.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Depths {
    pub(super) ready: Gauge,
    pub(super) queued_tasks: Gauge,
    pub(super) running_tasks: Gauge,
    pub(super) registrations: Gauge,
    pub(super) timers: Gauge,
}

/// A loop as its own callbacks see it. Nothing given to it need be `Send`.
pub struct Context {
    pub(super) handle: Handle,
    pub(super) tasks: RefCell<TaskQueues>,
    pub(super) timers: RefCell<Timers<TimerEntry>>,
    pub(super) sources: RefCell<Sources>,
    pub(super) hooks: RefCell<Vec<Task>>,
    /// Whether a task has run since the shutdown last looked.
    pub(super) ran_task: Cell<bool>,
}

pub(super) type SentWork = Box<dyn FnOnce(&Context) + Send>;

/// A task that a loop accepted.
pub struct Task {
    pub(super) origin: Origin,
    pub(super) work: Box<dyn FnOnce(&Context)>,
}

#[derive(Clone, Copy)]
pub(super) enum Queue {
    Plain,
    Tail,
}

#[derive(Default)]
pub(super) struct TaskQueues {
    pub(super) plain: VecDeque<Task>,
    pub(super) tail: VecDeque<Task>,
    /// Empty between turns, and kept for its capacity.
    pub(super) arrivals: VecDeque<(Queue, Origin, SentWork)>,
}

/// A scheduled callback, which any thread may cancel. Dropping this leaves it scheduled.
#[derive(Clone)]
pub struct Timer(pub(super) Arc<TimerState>);

pub(super) struct TimerState {
    pub(super) handle: Handle,
    pub(super) pending: AtomicBool,
    /// The two halves of its key in the heap. Only the loop's thread touches them.
    pub(super) slot: AtomicU32,
    pub(super) sequence: AtomicU64,
}

pub(super) type TimerWork = Box<dyn FnMut(&Context, &Timer)>;

pub(super) struct TimerEntry {
    pub(super) timer: Timer,
    pub(super) deadline: Instant,
    pub(super) repeat: Repeat,
    pub(super) origin: Origin,
    pub(super) work: TimerWork,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    Never,
    FixedRate(Duration),
    FixedDelay(Duration),
}

pub(super) struct Sources {
    pub(super) registry: Registry<AnySelector, Key>,
    /// Keys with something pending, each once. What a slice leaves here waits for the next.
    pub(super) ready: VecDeque<Token>,
    /// Keys that asked for another call, which comes after the next poll.
    pub(super) again: VecDeque<Token>,
    /// Handlers that are out of the selector and have yet to be told.
    pub(super) departed: VecDeque<(Box<dyn Binding>, Cause)>,
}

/// What the loop knows of one registration.
pub(super) struct Key {
    /// Absent while its handler runs.
    pub(super) binding: Option<Box<dyn Binding>>,
    pub(super) interest: Interest,
    pub(super) connecting: bool,
    pub(super) queued: bool,
    /// Everything reported since the handler last ran, and the closed flags for good.
    pub(super) readiness: Readiness,
}

/// A source together with its handler.
pub(super) trait Binding {
    fn origin(&self) -> Origin;
    fn call(&mut self, op: Op, token: Token, ready: Readiness, cx: &Context) -> io::Result<Next>;
    fn unregistered(self: Box<Self>, cause: Cause, cx: &Context);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Op {
    Connect,
    Write,
    Read,
}

/// What a [`Handler`](crate::Handler) wants after a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// No further call until the source becomes ready anew.
    Wait,
    /// The same call in the next turn, because the source may still be ready.
    Again,
    /// An end to the registration.
    Close,
}

impl Handle {
    /// Whether this thread is the loop's own.
    pub fn in_event_loop(&self) -> bool {
        self.own_context().is_some()
    }

    /// The loop's context, if this is its thread.
    #[inline]
    pub(super) fn own_context(&self) -> Option<Rc<Context>> {
        let find = |loops: &RefCell<Vec<Rc<Context>>>| {
            let loops = loops.borrow();
            loops.iter().find(|cx| cx.handle == *self).cloned()
        };
        OWN_LOOPS.try_with(find).ok()?
    }
}

impl Context {
    /// Builds the loop's private state, and makes this thread the loop's own.
    pub(super) fn enter(handle: Handle, selector: AnySelector) -> Rc<Self> {
        let cx = Rc::new(Self {
            tasks: RefCell::default(),
            timers: RefCell::new(Timers::new(handle.0.clock.now())),
            sources: RefCell::new(Sources {
                registry: Registry::new(selector),
                ready: VecDeque::new(),
                again: VecDeque::new(),
                departed: VecDeque::new(),
            }),
            hooks: RefCell::default(),
            ran_task: Cell::new(false),
            handle,
        });
        // While the thread is exiting, its handles fall back on the inboxes.
        let _ = OWN_LOOPS.try_with(|loops| loops.borrow_mut().push(cx.clone()));
        cx
    }

    pub(super) fn leave(&self) {
        let _ = OWN_LOOPS.try_with(|loops| {
            loops.borrow_mut().retain(|cx| cx.handle != self.handle);
        });
    }

    /// The handle of this loop.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    #[inline]
    pub(super) fn shared(&self) -> &Shared {
        &self.handle.0
    }

    #[inline]
    pub(super) fn now(&self) -> Instant {
        self.shared().clock.now()
    }
}

/// Handles are equal if they are of the same loop.
impl PartialEq for Handle {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Handle {}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.0.lifecycle.state();
        f.debug_tuple("Handle").field(&state).finish()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.handle).finish()
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Task({})", self.origin)
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut timer = f.debug_struct("Timer");
        timer.field("pending", &self.0.pending).finish()
    }
}
