//! Suspending a driver: until there is something to do, or just to let real tokio run.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use netty_loop::engine::{Control, Polled};

use crate::cell::polling;
use crate::scheduler::{Seat, Then};

/// After this many waits that ended at once, the selector may be spinning, and real tokio gets a turn.
const UNBROKEN_WAITS: u32 = 64;
/// Giving way this often with no wait in between is about a millisecond of work.
const LONG_SPELL: usize = 10;

/// How long a loop stays up for a thread that is feeding it: about what one signal costs that thread.
const LINGER: Duration = Duration::from_micros(2);

pub(super) const SIGNALLED: Polled = Polled {
    live: 0,
    unknown: 0,
    signalled: true,
    interrupted: false,
    full: false,
};

/// Has a wake of `control` wake this task, and returns whether one has come already.
pub(super) fn listen(control: &Control, cx: &Context<'_>) -> bool {
    control.set_signal(Some(cx.waker().clone()));
    control.is_woken()
}

pub(super) struct Waiter<'a> {
    seat: &'a Seat,
    unbroken_waits: u32,
    /// How often the driver has given way since it last really waited.
    busy_spell: usize,
    resumed: bool,
    /// The last wait ended almost at once, so the selector may well have something already.
    pub(super) expects_events: bool,
    /// The last turn found several tasks from other threads, so more are probably on their way.
    pub(super) expects_tasks: bool,
}

impl<'a> Waiter<'a> {
    pub(super) fn new(seat: &'a Seat) -> Self {
        Self {
            seat,
            unbroken_waits: 0,
            busy_spell: 0,
            resumed: false,
            expects_events: false,
            expects_tasks: false,
        }
    }

    /// Whether real tokio has had the worker since the last call.
    #[inline]
    pub(super) fn take_resumed(&mut self) -> bool {
        std::mem::take(&mut self.resumed)
    }

    /// Returns whether the loop is still this driver's.
    fn come_back(&mut self) -> bool {
        (self.unbroken_waits, self.resumed) = (0, true);
        self.seat.report(Then::Stay)
    }

    /// Lets real tokio run its tasks and poll its driver. Returns whether the loop is still ours.
    pub(super) async fn give_way(&mut self) -> bool {
        // While the selector is watched, each of its events wakes an idle worker for nothing. Watching
        // it again costs the kernel a walk over its entries, which the spell must be long enough to repay.
        let poller = &self.seat.event_loop().poller;
        self.busy_spell += 1;
        if self.seat.group.loops.len() > 1
            && self.busy_spell > LONG_SPELL + poller.registrations() / LONG_SPELL
        {
            poller.unwatch();
            self.busy_spell = 0;
        }
        self.seat.report(Then::Depart);
        tokio::task::yield_now().await;
        self.come_back()
    }

    /// Waits for the selector, a wake or `deadline`, and moves the wakers of ready sources to `woken`.
    pub(super) async fn wait(
        &mut self,
        deadline: Option<Instant>,
        woken: &mut Vec<Waker>,
    ) -> io::Result<Polled> {
        self.unbroken_waits += 1;
        if self.unbroken_waits > UNBROKEN_WAITS && !self.give_way().await {
            return Ok(SIGNALLED);
        }
        let (group, event_loop) = (&self.seat.group, self.seat.event_loop());
        if self.expects_tasks {
            let start = Instant::now();
            while start.elapsed() < LINGER {
                std::hint::spin_loop();
            }
        }
        if self.expects_events || event_loop.control.is_woken() {
            let polled = event_loop.poller.poll_now(woken)?;
            if polled != Polled::default() || event_loop.control.is_woken() {
                return Ok(polled);
            }
        }
        let mut real_timer = pin!(None);
        if let Some(deadline) = deadline
            && !((group.multi_thread || !group.is_paused() && clock_is_real())
                && event_loop.poller.arm(deadline)?)
        {
            // A paused clock advances to real tokio's earliest timer, so ours must be among them.
            let _context = group.real.enter();
            let earliest = event_loop.timers.next_deadline();
            real_timer.set(earliest.map(|earliest| tokio::time::sleep_until(earliest.into())));
        }
        let mut suspended = false;
        poll_fn(|cx| {
            if suspended {
                if !self.come_back() {
                    return Poll::Ready(Ok(SIGNALLED));
                }
                event_loop.set_waiting(false);
                event_loop.control.set_signal(None);
                group.rouse_watcher();
            }
            let ended = polling::with_own_budget(|| {
                match event_loop.poller.poll_events(cx, &group.real, woken) {
                    Poll::Pending => match real_timer.as_mut().as_pin_mut() {
                        Some(timer) => timer.poll(cx).map(|()| Ok(SIGNALLED)),
                        None => Poll::Pending,
                    },
                    events => events,
                }
            });
            if ended.is_ready() {
                return ended;
            }
            if suspended && event_loop.control.is_woken() {
                return Poll::Ready(Ok(SIGNALLED));
            }
            if listen(&event_loop.control, cx) {
                event_loop.control.set_signal(None);
                // Real tokio has not looked at the selector for us, and a run of wakes must not hide it.
                return Poll::Ready(event_loop.poller.poll_now(woken));
            }
            (suspended, self.busy_spell) = (true, 0);
            event_loop.set_waiting(true);
            self.seat.report(Then::Depart);
            Poll::Pending
        })
        .await
    }
}

/// Whether real tokio's clock has never been paused, by us or by a library.
fn clock_is_real() -> bool {
    let before = Instant::now();
    let reading = tokio::time::Instant::now().into_std();
    (before..=Instant::now()).contains(&reading)
}
