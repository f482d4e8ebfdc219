//! `block_on` for a current-thread runtime, whose future takes its place in the lanes.
//!
//! The future may borrow and need not be `Send`, so it stays on the caller's stack. A proxy task
//! stands for it, and reaches it through a thread-local: the loop runs only inside this call.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use netty_loop::engine::Origin;
use scoped_tls_hkt::scoped_thread_local;

use crate::cell::{self, JoinHandle};
use crate::scheduler::{Group, seat, spawn};

scoped_thread_local!(static mut ROOT: for<'a> &'a mut (dyn FnMut(&mut Context<'_>) -> Poll<()> + 'a));

/// Runs the loop until `future` finishes. The caller must be the only one driving `real`.
#[track_caller]
pub(crate) fn block_on<F: Future>(
    real: &tokio::runtime::Runtime,
    group: &Arc<Group>,
    mut future: Pin<&mut F>,
) -> F::Output {
    let mut outcome = None;
    drive(real, group, &mut |cx| {
        outcome = match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(cx))) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => Some(Ok(output)),
            Err(payload) => Some(Err(payload)),
        };
        Poll::Ready(())
    });
    let outcome = outcome.expect("the runtime's loop stopped during `block_on`");
    outcome.unwrap_or_else(|payload| resume_unwind(payload))
}

#[track_caller]
fn drive(
    real: &tokio::runtime::Runtime,
    group: &Arc<Group>,
    poll_root: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>,
) {
    let origin: Origin = std::panic::Location::caller();
    let until_done = async {
        let (task, handle) = spawn::root(group, poll_fn(poll_proxy), origin);
        let mut proxy = AbortOnDrop(handle);
        // A future that is ready at once needs no turn of the loop.
        cell::run_alone(task);
        let _reported_by_the_caller = (&mut proxy.0).await;
    };
    // `set` takes a closure, which would hide the caller from the panic of a nested `block_on`.
    if seat::with(|seat| seat.is_some()) || cell::polling::get().kind == cell::Kind::Root {
        real.block_on(async {});
    }
    ROOT.set(poll_root, || real.block_on(until_done));
}

fn poll_proxy(cx: &mut Context<'_>) -> Poll<()> {
    let poll = ROOT.with(|poll_root| poll_root(cx));
    if poll.is_ready() {
        seat::with(|seat| seat.map(|seat| seat.halted.store(true, Relaxed)));
    }
    poll
}

/// If real tokio unwinds out of `block_on`, the proxy must not poll the next call's future.
struct AbortOnDrop(JoinHandle<()>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
