//! A clock that moves only when told to, and selectors that answer from a script.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use crate::Interest;
use crate::engine::{Clock, Polled, Readiness, Selector, Wait};

/// What the loop asked of the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Poll,
    /// A blocking poll, with its deadline as a time since the world began.
    Wait(Option<Duration>),
    Reopen,
    Sleep(Duration),
}

/// The answer to one blocking poll. With none left, the selector is honest.
pub(crate) enum Reply {
    Early,
    UnknownToken,
    Interrupted,
    /// Does this during the wait, and then returns with nothing.
    During(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
pub(crate) struct Facts {
    pub(crate) clock_reads: usize,
    pub(crate) signals: usize,
    pub(crate) poll_cost: Duration,
    pub(crate) polls_fail: bool,
    pub(crate) opens_fail: bool,
    pub(crate) refused_fd: Option<RawFd>,
    /// The registrations of the newest selector.
    pub(crate) registered: HashMap<RawFd, (usize, Interest)>,
    elapsed: Duration,
    calls: Vec<Call>,
    replies: VecDeque<Reply>,
    events: Vec<(usize, Readiness)>,
    hung: bool,
}

#[derive(Clone)]
pub(crate) struct World {
    origin: Instant,
    facts: Arc<Mutex<Facts>>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self {
            origin: Instant::now(),
            facts: Arc::default(),
        }
    }

    pub(crate) fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn open(&self) -> io::Result<Scripted> {
        let mut facts = self.facts();
        if facts.opens_fail {
            return Err(io::Error::other("cannot open"));
        }
        facts.registered.clear();
        Ok(Scripted(Arc::new(Bell {
            world: self.clone(),
            rung: AtomicBool::new(false),
        })))
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.facts().elapsed
    }

    pub(crate) fn advance(&self, time: Duration) {
        self.facts().elapsed += time;
    }

    pub(crate) fn reply(&self, times: u32, reply: impl Fn() -> Reply) {
        self.facts().replies.extend((0..times).map(|_| reply()));
    }

    pub(crate) fn during_wait(&self, action: impl FnOnce() + Send + 'static) {
        let reply = Reply::During(Box::new(action));
        self.facts().replies.push_back(reply);
    }

    /// Has the next poll report this event, even if `fd` is deregistered before then.
    pub(crate) fn fire(&self, fd: RawFd, readiness: Readiness) {
        let mut facts = self.facts();
        let token = facts.registered[&fd].0;
        facts.events.push((token, readiness));
    }

    pub(crate) fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.facts().calls)
    }

    pub(super) fn hung(&self) -> bool {
        self.facts().hung
    }
}

impl Clock for World {
    fn now(&self) -> Instant {
        let mut facts = self.facts();
        facts.clock_reads += 1;
        self.origin + facts.elapsed
    }

    fn sleep(&self, duration: Duration) {
        self.facts().calls.push(Call::Sleep(duration));
        self.advance(duration);
    }
}

/// The signal of one selector, which no other hears.
struct Bell {
    world: World,
    rung: AtomicBool,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.world.facts().signals += 1;
        self.rung.store(true, SeqCst);
    }
}

pub(crate) struct Scripted(Arc<Bell>);

impl Selector for Scripted {
    fn reopen(&self) -> io::Result<Self> {
        self.0.world.facts().calls.push(Call::Reopen);
        self.0.world.open()
    }

    fn register(&mut self, fd: RawFd, token: usize, interest: Interest) -> io::Result<()> {
        let mut facts = self.0.world.facts();
        if facts.refused_fd == Some(fd) {
            return Err(io::Error::other("refused"));
        }
        let earlier = facts.registered.insert(fd, (token, interest));
        assert!(earlier.is_none(), "closed while it was registered");
        Ok(())
    }

    fn reregister(&mut self, fd: RawFd, token: usize, interest: Interest) -> io::Result<()> {
        self.deregister(fd)?;
        self.register(fd, token, interest)
    }

    fn deregister(&mut self, fd: RawFd) -> io::Result<()> {
        let removed = self.0.world.facts().registered.remove(&fd);
        removed.map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn poll(&mut self, wait: Wait, mut to: impl FnMut(usize, Readiness)) -> io::Result<Polled> {
        let world = &self.0.world;
        let (mut facts, mut polled) = (world.facts(), Polled::default());
        let call = match wait {
            Wait::No => Call::Poll,
            Wait::Until(deadline) => Call::Wait(Some(deadline - world.origin)),
            Wait::Forever => Call::Wait(None),
        };
        facts.calls.push(call);
        facts.elapsed = facts.elapsed + facts.poll_cost;
        if facts.polls_fail {
            return Err(io::Error::other("cannot poll"));
        }
        if call != Call::Poll
            && let Some(reply) = facts.replies.pop_front()
        {
            drop(facts);
            match reply {
                Reply::Early => {}
                Reply::UnknownToken => to(7, super::READ),
                Reply::Interrupted => polled.interrupted = true,
                Reply::During(action) => super::elsewhere(action),
            }
            return Ok(polled);
        }
        polled.signalled = self.0.rung.swap(false, SeqCst);
        match call {
            _ if polled.signalled || !facts.events.is_empty() => {}
            Call::Wait(Some(deadline)) => facts.elapsed = facts.elapsed.max(deadline),
            Call::Wait(None) => (facts.hung, polled.interrupted) = (true, true),
            _ => {}
        }
        for (token, readiness) in facts.events.drain(..) {
            to(token, readiness);
        }
        Ok(polled)
    }

    fn signal(&self) -> Waker {
        self.0.clone().into()
    }
}
