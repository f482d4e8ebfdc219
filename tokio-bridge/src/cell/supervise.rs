//! The wrapper between async-task and a user's future: abort, panics, and what a poll reveals.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Instant;

use pin_project_lite::pin_project;
use tokio::task::coop;

use super::error::JoinError;
use super::header::Header;
use super::id::{Id, Serial};
use super::polling::{self, Polling};
use super::routing;
use crate::util::contain;

/// A task's result. If nobody takes it, it is dropped under the task's id and may panic harmlessly.
pub(super) struct Outcome<T> {
    task: Serial,
    pub(super) result: Option<Result<T, JoinError>>,
}

impl<T> Drop for Outcome<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(result) = self.result.take() {
            let as_task = |polling: &mut Polling| polling.task = Some(self.task);
            polling::scope(as_task, || contain(|| drop(result)));
        }
    }
}

/// Where on a roster a task is listed. It stays there when the task moves to another loop.
#[derive(Clone, Copy)]
struct Listing {
    home: u32,
    key: u32,
}

impl Listing {
    const NONE: Self = Self {
        home: u32::MAX,
        key: 0,
    };
}

pin_project! {
    pub(super) struct Supervised<'task, F> {
        header: &'task Header,
        listing: Listing,
        #[pin]
        future: Option<F>,
    }
}

impl<'task, F> Supervised<'task, F> {
    #[inline]
    pub(super) fn new(header: &'task Header, future: F) -> Self {
        Self {
            header,
            listing: Listing::NONE,
            future: Some(future),
        }
    }
}

impl<F: Future> Future for Supervised<'_, F> {
    type Output = Outcome<F::Output>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let header = *this.header;
        let task = header.serial;
        let mut result = if header.is_aborted() {
            Err(JoinError::cancelled(task))
        } else {
            let started = before_poll(header, cx);
            match catch_unwind(AssertUnwindSafe(|| poll_or_drop(this.future.as_mut(), cx))) {
                Ok(Poll::Ready(output)) => Ok(output),
                Ok(Poll::Pending) if suspend(header, this.listing, started, cx) => {
                    return Poll::Pending;
                }
                Ok(Poll::Pending) => Err(JoinError::cancelled(task)),
                Err(payload) => Err(panicked(header, payload)),
            }
        };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| this.future.set(None))) {
            let earlier = std::mem::replace(&mut result, Err(panicked(header, payload)));
            contain(|| drop(earlier));
        }
        retire(header, *this.listing);
        Poll::Ready(Outcome {
            task,
            result: Some(result),
        })
    }
}

/// A future that panics is dropped while the thread unwinds, so its destructors can tell.
#[inline]
fn poll_or_drop<F: Future>(future: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<F::Output> {
    struct DropOnUnwind<'a, F>(Pin<&'a mut Option<F>>);
    impl<F> Drop for DropOnUnwind<'_, F> {
        fn drop(&mut self) {
            contain(|| self.0.set(None));
        }
    }
    let mut guard = DropOnUnwind(future);
    let future = guard.0.as_mut().as_pin_mut();
    let poll = future.expect("a finished task is not polled").poll(cx);
    std::mem::forget(guard);
    poll
}

#[inline]
fn before_poll(header: &Header, cx: &Context<'_>) -> Option<Instant> {
    polling::update(|polling| polling.waker = cx.waker().data().addr());
    header.ticket().timed.then(Instant::now)
}

/// Records a poll that ended pending. Returns false if the task's owner has shut down meanwhile.
#[inline]
fn suspend(
    header: &Header,
    listing: &mut Listing,
    started: Option<Instant>,
    cx: &Context<'_>,
) -> bool {
    let polling = polling::get();
    header
        .yielded
        .store(polling.yielded || !coop::has_budget_remaining(), Relaxed);
    header.uses_socket.store(polling.used_socket, Relaxed);
    if let Some(started) = started {
        routing::record_cost(header, started.elapsed());
    }
    listing.home != Listing::NONE.home || list(header, listing, cx)
}

fn list(header: &Header, listing: &mut Listing, cx: &Context<'_>) -> bool {
    let home = header.home();
    let Some(roster) = header.roster(home) else {
        return true;
    };
    let key = roster.list(cx.waker());
    key.map(|key| {
        *listing = Listing {
            home: home as u32,
            key: key as u32,
        }
    })
    .is_some()
}

#[inline]
fn retire(header: &Header, listing: Listing) {
    if listing.home != Listing::NONE.home
        && let Some(roster) = header.roster(listing.home as usize)
    {
        roster.unlist(listing.key as usize);
    }
    if header.roster(header.home()).is_some() {
        polling::update(|polling| polling.retired = true);
    }
    header.finish();
}

#[cold]
fn panicked(header: &Header, payload: Box<dyn std::any::Any + Send>) -> JoinError {
    let (task, spawned_at) = (Id::of(header.serial), header.origin);
    tracing::warn!(%task, %spawned_at, "a task panicked");
    JoinError::panicked(header.serial, payload)
}
