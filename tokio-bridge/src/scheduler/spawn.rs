//! Starting tasks on a runtime's loops, and queueing them when they are woken.

use std::sync::Arc;

use netty_loop::engine::Origin;

use super::group::Group;
use super::placement;
use super::seat::{self, Seat};
use crate::cell::{self, Header, JoinHandle, Kind, Runnable, polling, routing};

/// Starts `future` on one of `group`'s loops.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn spawn<F>(
    group: &Arc<Group>,
    future: F,
    kind: Kind,
    origin: Origin,
) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    // SAFETY: The future and its output are `Send`.
    unsafe { spawn_unchecked(group, future, kind, origin) }
}

/// Starts `future`, which need not be `Send`, on the loop of a `LocalRuntime`.
///
/// # Panics
///
/// Unless `group` belongs to a `LocalRuntime` of this thread.
#[allow(unsafe_code)]
#[track_caller]
pub(crate) fn spawn_local<F: Future + 'static>(
    group: &Arc<Group>,
    future: F,
    origin: Origin,
) -> JoinHandle<F::Output> {
    thread_local!(static THREAD: std::thread::ThreadId = std::thread::current().id());
    assert!(
        group.settings.local_to == Some(THREAD.with(|id| *id)),
        "Local tasks can only be spawned on a LocalRuntime from the thread the runtime was created on"
    );
    // SAFETY: Only drivers run or cancel a queued task. A `LocalRuntime` has one, which is polled
    // by its `block_on` and dropped with it, and it is neither `Send` nor `Sync`.
    unsafe { spawn_unchecked(group, future, Kind::Ordinary, origin) }
}

/// # Safety
///
/// Unless the future and its output are `Send`, `group` must be driven by this thread alone.
#[inline]
#[allow(unsafe_code)]
unsafe fn spawn_unchecked<F: Future + 'static>(
    group: &Arc<Group>,
    future: F,
    kind: Kind,
    origin: Origin,
) -> JoinHandle<F::Output> {
    seat::within(group, |seat| {
        let home = placement::for_spawn(group, seat, &polling::get());
        let header = Header::new(
            Some(group.clone()),
            home,
            kind,
            routing::for_spawn(kind),
            origin,
        );
        // SAFETY: The caller's promise is the same.
        let (task, handle) = unsafe { cell::create(future, header, requeue) };
        let elsewhere = match seat {
            Some(seat) if seat.index == home => seat.push(task, 1).err(),
            _ => Some(task),
        };
        if let Some(task) = elsewhere {
            launch_elsewhere(group, seat, task);
        }
        handle
    })
}

fn launch_elsewhere(group: &Group, seat: Option<&Seat>, task: Runnable) {
    // Count first, then check: either shutdown waits for this task, or this task sees the shutdown.
    let roster = &group.loops[task.metadata().home()].roster;
    roster.count(1);
    if group.is_closing() {
        // Shutdown must not wait for the future's destructor, which may be waiting for shutdown.
        roster.count(-1);
        return cell::refuse(task);
    }
    match seat {
        Some(seat) => {
            seat.enqueue(task);
            // The spawner may compute on for a long time, and expects its tasks to start meanwhile.
            seat.release_peer();
        }
        None => _ = group.submit(task),
    }
}

/// Makes the task that stands for the future of `block_on`. The caller runs it first.
#[allow(unsafe_code)]
pub(crate) fn root(
    group: &Arc<Group>,
    proxy: impl Future<Output = ()> + Send + 'static,
    origin: Origin,
) -> (Runnable, JoinHandle<()>) {
    let header = Header::new(
        Some(group.clone()),
        0,
        Kind::Root,
        cell::Ticket::TASK,
        origin,
    );
    // SAFETY: The future and its output are `Send`.
    unsafe { cell::create(proxy, header, requeue) }
}

#[inline]
fn requeue(task: Runnable) {
    seat::with(|seat| match seat {
        Some(seat) if task.metadata().belongs_to(&seat.group) => {
            let header = task.metadata();
            if header.home() != seat.index && header.follows_waker() {
                header.move_to(seat.index);
            }
            seat.enqueue(task);
        }
        _ => cell::return_to_owner(task),
    });
}

/// Starts `work` on `real`'s blocking pool, as a task with one poll.
#[track_caller]
#[allow(unsafe_code)]
pub(crate) fn blocking<R: Send + 'static>(
    real: &tokio::runtime::Handle,
    work: impl FnOnce() -> R + Send + 'static,
) -> JoinHandle<R> {
    /// The pool drops a closure that it will not run.
    struct Queued(Option<Runnable>);
    impl Drop for Queued {
        fn drop(&mut self) {
            if let Some(task) = self.0.take() {
                cell::cancel(task);
            }
        }
    }

    let header = Header::new(
        None,
        0,
        Kind::Ordinary,
        cell::Ticket::TASK,
        std::panic::Location::caller(),
    );
    // SAFETY: The closure and its output are `Send`.
    let (task, handle) = unsafe {
        if size_of_val(&work) > 1024 {
            let work = Box::new(work);
            cell::create(async move { work() }, header, cell::return_to_owner)
        } else {
            cell::create(async move { work() }, header, cell::return_to_owner)
        }
    };
    let mut queued = Queued(Some(task));
    drop(real.spawn_blocking(move || {
        if let Some(task) = queued.0.take() {
            cell::run_alone(task);
        }
        drop(queued);
    }));
    handle
}
