//! One loop's selector, and the wait for it on real tokio.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker, ready};
use std::time::Instant;

use netty_loop::engine::{MioSelector, Polled, Registry, Token, Wait};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::readiness;
use super::source::Source;
use crate::primitives::{Mutex, lock};
use crate::util::{SHUTTING_DOWN, wake_all};

type Sources = Registry<MioSelector, Arc<Source>>;

/// The selector is only ever polled without blocking, so one short lock covers all of it.
#[derive(Debug)]
pub(crate) struct Poller {
    /// `None` before [`open`](Self::open) and after [`close`](Self::close).
    open: Mutex<Option<Open>>,
    registrations: AtomicUsize,
}

#[derive(Debug)]
struct Open {
    /// Real tokio's watch on the selector. Declared first, so that it ends before that closes.
    /// `None` after a rebuild or a long busy spell, until the next wait.
    outer: Option<AsyncFd<RawFd>>,
    sources: Sources,
}

impl Poller {
    pub(crate) fn new() -> Self {
        Self {
            open: Mutex::new(None),
            registrations: AtomicUsize::new(0),
        }
    }

    /// Opens the selector on the current real runtime, which panics if that has no I/O driver.
    #[track_caller]
    pub(crate) fn open(&self) -> io::Result<()> {
        let mut open = lock(&self.open);
        if open.is_none() {
            let mut sources = Registry::new(MioSelector::new()?);
            *open = Some(Open {
                outer: Some(watch(&mut sources)?),
                sources,
            });
        }
        Ok(())
    }

    /// Closes the selector, and wakes every waiting task with the error of a shutdown.
    pub(crate) fn close(&self) {
        let Some(mut open) = lock(&self.open).take() else {
            return;
        };
        self.registrations.store(0, Relaxed);
        let mut woken = Vec::new();
        for token in open.sources.tokens() {
            open.sources
                .owner(token)
                .inspect(|source| source.kill(None, &mut woken));
        }
        wake_all(woken);
    }

    pub(crate) fn registrations(&self) -> usize {
        self.registrations.load(Relaxed)
    }

    fn change<R>(&self, change: impl FnOnce(&mut Open) -> io::Result<R>) -> io::Result<R> {
        let mut open = lock(&self.open);
        let open = open
            .as_mut()
            .ok_or_else(|| io::Error::other(SHUTTING_DOWN))?;
        let result = change(open);
        self.registrations.store(open.sources.len(), Relaxed);
        result
    }

    pub(crate) fn register(
        &self,
        fd: RawFd,
        interest: Interest,
        source: &Arc<Source>,
    ) -> io::Result<Token> {
        let interest = readiness::selector_interest(interest);
        self.change(|open| {
            open.sources
                .register(fd, interest, source.clone())
                .map_err(|(error, _)| error)
        })
    }

    pub(crate) fn deregister(&self, token: Token) {
        let _gone_if_closed = self.change(|open| Ok(open.sources.deregister(token)));
    }

    /// Replaces the selector, and returns how many registrations moved.
    pub(crate) fn rebuild(&self, woken: &mut Vec<Waker>) -> io::Result<usize> {
        if lock(&self.open).is_none() {
            return Ok(0);
        }
        self.change(|open| {
            let _closed_after_the_watch = open
                .sources
                .rebuild(|source, error| source.kill(Some(&error), woken))?;
            open.outer = None;
            Ok(open.sources.len())
        })
    }

    /// Ends real tokio's watch on the selector, until the next wait.
    pub(crate) fn unwatch(&self) {
        if let Some(open) = &mut *lock(&self.open) {
            open.outer = None;
        }
    }

    /// Makes the selector ready by `deadline`. Returns false if it cannot.
    pub(crate) fn arm(&self, deadline: Instant) -> io::Result<bool> {
        lock(&self.open)
            .as_mut()
            .map_or(Ok(false), |open| open.sources.selector().arm(deadline))
    }

    /// Polls the selector, and moves the wakers of ready sources to `woken`.
    #[inline]
    pub(crate) fn poll_now(&self, woken: &mut Vec<Waker>) -> io::Result<Polled> {
        if self.registrations() == 0 {
            return Ok(Polled::default());
        }
        let mut open = lock(&self.open);
        open.as_mut().map_or(Ok(Polled::default()), |open| {
            collect(&mut open.sources, woken)
        })
    }

    /// As [`poll_now`](Self::poll_now), but pending until the selector has something.
    pub(crate) fn poll_events(
        &self,
        cx: &mut Context<'_>,
        real: &tokio::runtime::Handle,
        woken: &mut Vec<Waker>,
    ) -> Poll<io::Result<Polled>> {
        let mut open = lock(&self.open);
        let Some(Open { outer, sources }) = &mut *open else {
            return Poll::Pending;
        };
        let outer = match outer {
            Some(outer) => outer,
            None => {
                // A task may have left another runtime entered on this thread.
                let _context = real.enter();
                outer.insert(watch(sources)?)
            }
        };
        loop {
            let mut readiness = ready!(outer.poll_read_ready(cx))?;
            let polled = collect(sources, woken)?;
            // An entry that nothing owns may be level-triggered. It makes no new edge out here, so
            // only polling again reveals it, to be counted and cured.
            if !polled.full && !polled.interrupted && polled.unknown == 0 {
                readiness.clear_ready();
            }
            if polled != Polled::default() {
                return Poll::Ready(Ok(polled));
            }
        }
    }
}

// `Open` ends the watch before it closes the selector. tokio 1.49 has no other constructor.
#[allow(deprecated)]
#[track_caller]
fn watch(sources: &mut Sources) -> io::Result<AsyncFd<RawFd>> {
    AsyncFd::with_interest(sources.selector().as_raw_fd(), Interest::READABLE)
}

fn collect(sources: &mut Sources, woken: &mut Vec<Waker>) -> io::Result<Polled> {
    sources.poll(Wait::No, |_, source, event| {
        source.report(readiness::of_event(event), woken)
    })
}
