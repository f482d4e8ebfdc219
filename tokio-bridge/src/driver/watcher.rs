//! The thread that finds polls which hold their loop too long, and gives the loop to a spare thread.

use std::cell::LazyCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread;

use super::stall::{self, Stall};
use super::{away, threads};
use crate::loops::{EventLoop, Group, Job, Worker};
use crate::os::{self, OsThread};
use crate::policy::numbers::{
    CALM_LOOK, IDLE_LOOKS, LONG, LOOP_SLICE, RECOUNT_EVERY, SHORTEST_LOOK, STAND_IN_EVERY,
    TAKE_OVER_AFTER, WATCHER_SLICE,
};
use crate::policy::{
    Activity, CpuReading, Mode, Nanos, judge_activity, look_period, shortest_look,
};
use crate::primitives;
use crate::util::wake_all;

/// Starts the watcher, which ends with the runtime. Without one, loops wait for their polls.
pub(super) fn start(group: &Arc<Group>) {
    let watched = group.clone();
    let builder = thread::Builder::new().name("loop-watcher".into());
    match primitives::start_thread(builder, move || Watcher::new(&watched).run()) {
        Ok(thread) => group.pool.adopt(thread),
        Err(error) => tracing::warn!(%error, "could not start the loops' watcher"),
    }
}

/// A poll that was running at the last look.
#[derive(Clone, Copy)]
struct Suspect {
    poll: u64,
    /// The poll has used all the CPU time that its thread has since this.
    since: CpuReading,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    parks: u64,
    /// The driver's thread at the last look, if that was a close one.
    driver: Option<(u64, CpuReading)>,
    suspect: Option<Suspect>,
    waited_for_thread: Option<u64>,
}

pub(super) struct Watcher<'a> {
    group: &'a Arc<Group>,
    seen: Vec<Seen>,
    /// A long poll or closure has computed since it went on alert. Only then is each driver's
    /// clock read ahead of need, since one that blocks shows by its state.
    expects_computing: bool,
    /// The rest is about the look in progress.
    now: Nanos,
    is_alert: bool,
    /// When a poll that is in progress next needs a look.
    next_due: Nanos,
    has_away_polls: bool,
    /// Long polls or closures are waiting for their turn.
    has_backlog: bool,
    /// The threads of away polls that compute.
    rivals: Vec<Arc<Worker>>,
}

impl<'a> Watcher<'a> {
    pub(super) fn new(group: &'a Arc<Group>) -> Self {
        Self {
            group,
            seen: vec![Seen::default(); group.loops.len()],
            expects_computing: false,
            now: 0,
            is_alert: false,
            next_due: 0,
            has_away_polls: false,
            has_backlog: false,
            rivals: Vec::new(),
        }
    }

    fn run(mut self) {
        let (group, own_thread) = (self.group, OsThread::current());
        let mut idle_looks = 0;
        while !group.is_closing() {
            idle_looks = if self.look() { 0 } else { idle_looks + 1 };
            if self.is_alert {
                own_thread.request_slice(WATCHER_SLICE, group.settings.time_slices);
            }
            if idle_looks >= if self.is_alert { IDLE_LOOKS } else { 1 } {
                idle_looks = 0;
                // One that has woken and parked again since the look may have sent a poll away.
                let is_still_parked = |(event_loop, seen): (&EventLoop, &Seen)| {
                    seen.parks % 2 == 1 && event_loop.parks_and_unparks() == seen.parks
                };
                let all_are_parked = || group.loops.iter().zip(&self.seen).all(is_still_parked);
                let limit = self.has_away_polls.then_some(CALM_LOOK);
                group.watch.sleep_if(all_are_parked, limit);
            } else {
                let routine = self.now + look_period(self.is_alert, self.has_backlog);
                let rest = routine
                    .min(self.next_due)
                    .saturating_sub(primitives::nanos());
                // Being punctual takes three system calls, which only a poll that is due is worth.
                match self.is_alert && self.next_due < routine {
                    true => os::precisely(|| group.watch.rest(rest)),
                    false => group.watch.rest(rest),
                }
            }
        }
    }

    /// Looks at every loop, and says whether any has been at work since the last look.
    fn look(&mut self) -> bool {
        let group = self.group;
        self.now = primitives::nanos();
        self.is_alert = group.watch.is_alert(self.now);
        self.has_away_polls = false;
        let has_rivals = group.has_rivals();
        self.expects_computing = self.is_alert && (self.expects_computing || has_rivals);
        self.next_due = Nanos::MAX;
        self.has_backlog = group.watch.closures.load(Relaxed) > group.loops.len() as u64;
        let mut is_active = self.is_alert && has_rivals;
        for (index, event_loop) in group.loops.iter().enumerate() {
            let parks = event_loop.parks_and_unparks();
            let is_unchanged = std::mem::replace(&mut self.seen[index].parks, parks) == parks;
            if is_unchanged && event_loop.is_parked() {
                // It has used no CPU time, so the last reading still holds.
                let reading = self.seen[index].driver.iter_mut();
                reading.for_each(|(_, reading)| reading.at = self.now);
            } else {
                is_active = true;
                self.look_at_driver(index);
            }
            self.look_at_away_polls(event_loop);
        }
        self.nudge_rivals();
        is_active
    }

    /// A loop that the kernel has woken may be waiting behind a thread that computes, until the next
    /// tick. Reading that thread's clock makes the kernel choose again, on whichever core it is.
    fn nudge_rivals(&mut self) {
        for rival in self.rivals.drain(..) {
            rival.cpu_time();
        }
        let most = self.group.settings.thread_limits.computing;
        self.group.watch.nudge_closures(most);
    }

    fn look_at_driver(&mut self, index: usize) {
        let (group, now) = (self.group, self.now);
        let (earlier, last_look) = (
            self.seen[index].suspect.take(),
            self.seen[index].driver.take(),
        );
        let mut state = group.loops[index].state();
        let Some(driver) = state.driver.clone() else {
            return;
        };
        let Some(site) = state.queue.running() else {
            drop(state);
            if self.expects_computing {
                self.read_driver(index, &driver);
            }
            return;
        };
        let (poll, started) = (state.polls, state.queue.now());
        let held = now.saturating_sub(started);
        let in_place = driver.in_block_in_place.load(SeqCst);
        let has_stalled = held >= stall::threshold(group) && !in_place;
        let stall = (has_stalled && state.stalled_poll.replace(poll) != Some(poll))
            .then(|| Stall::count(&mut state, vec![site], held));
        drop(state);
        if let Some(stall) = stall.flatten() {
            stall.warn_elsewhere(group);
        }

        let is_overdue = held >= TAKE_OVER_AFTER;
        if is_overdue && in_place {
            return self.relieve(index, poll, Activity::Blocked);
        }
        if group.mode() != Mode::Fair {
            if is_overdue {
                self.stand_in(index, poll);
            }
            return;
        }
        if !(self.expects_computing || is_overdue) {
            if self.is_alert {
                self.look_again_when_due(started);
            }
            return;
        }
        let is_blocked = LazyCell::new(|| driver.is_blocked());
        if self.is_alert && !self.expects_computing && *is_blocked == Some(true) {
            return self.relieve(index, poll, Activity::Blocked);
        }
        // The last look bounds what the thread had used when the poll began, so one look can do.
        let (thread, reading) = self.read_driver(index, &driver);
        let before = last_look.filter(|last| last.0 == thread && last.1.at <= started);
        let since = match earlier.filter(|suspect| suspect.poll == poll) {
            Some(suspect) => suspect.since,
            None => before.map_or(reading, |(_, before)| before.at_most(started, reading)),
        };
        self.seen[index].suspect = Some(Suspect { poll, since });
        if !is_overdue || since.at == now {
            return self.look_again_when_due(started);
        }
        self.next_due = self.next_due.min(now + TAKE_OVER_AFTER);
        if let Some(activity) = judge_activity(since, reading, || *is_blocked) {
            // Once alert, it waits for the poll's end, where its thread can tell how much was its own.
            if held >= LONG && !self.is_alert {
                group.watch.note_long_poll(held, now);
            }
            self.relieve(index, poll, activity);
        }
    }

    fn look_again_when_due(&mut self, poll_started: Nanos) {
        let soonest = self.now + shortest_look(self.group.loops.len());
        let due = (poll_started + TAKE_OVER_AFTER).max(soonest);
        self.next_due = self.next_due.min(due);
    }

    fn read_driver(&mut self, index: usize, driver: &Worker) -> (u64, CpuReading) {
        let reading = CpuReading {
            at: self.now,
            used: driver.cpu_time(),
        };
        let thread = driver.os.get().map_or(0, OsThread::id);
        *self.seen[index].driver.insert((thread, reading))
    }

    fn relieve(&mut self, index: usize, poll: u64, activity: Activity) {
        if self.take_over(index, poll, activity) {
            return;
        }
        if self.group.pool.has_spare() && self.seen[index].waited_for_thread != Some(poll) {
            // It is probably just starting.
            self.seen[index].waited_for_thread = Some(poll);
            self.next_due = self.next_due.min(primitives::nanos() + 2 * SHORTEST_LOOK);
        }
        self.stand_in(index, poll);
    }

    /// Has idle loops take the work of one that stays in `poll`, as tokio's other workers would.
    fn stand_in(&mut self, index: usize, poll: u64) {
        let (group, event_loop) = (self.group, &self.group.loops[index]);
        if group.loops.len() == 1 {
            return;
        }
        self.next_due = self.next_due.min(self.now + STAND_IN_EVERY);
        let mut woken = Vec::new();
        // The lock keeps the driver from coming back to its selector meanwhile.
        let state = event_loop.state();
        if state.polls != poll || !state.queue.is_polling() {
            return;
        }
        let _the_driver_will_meet_it = event_loop.poller.poll_now(&mut woken);
        event_loop.timers.take_due(primitives::now, &mut woken);
        let has_queued = state.queue.len() > 0;
        drop(state);
        wake_all(woken);
        if has_queued || !event_loop.inbox().is_empty() {
            group.ask_for_help(index);
        }
    }

    /// Gives a loop to a spare thread, if it is still in `poll`. Returns false if there is none.
    pub(super) fn take_over(&self, index: usize, poll: u64, activity: Activity) -> bool {
        let group = self.group;
        let Some(hired) = threads::hire(group, activity) else {
            return false;
        };
        let (successor, now) = (hired.worker(), primitives::nanos());
        successor.request_slice(LOOP_SLICE, &group.settings);
        let mut state = group.loops[index].state();
        let lease = (state.polls == poll)
            .then(|| away::take_over(group, index, &mut state, successor, activity, now));
        drop(state);
        if let Some(lease) = lease.flatten() {
            hired.assign(Job::Drive(index, lease));
        }
        true
    }

    /// Warns of those that have stalled, and keeps the count of those that compute true.
    fn look_at_away_polls(&mut self, event_loop: &EventLoop) {
        let (group, now) = (self.group, self.now);
        let (mut stalled, mut to_check) = (Vec::new(), Vec::new());
        let mut state = event_loop.state();
        self.has_away_polls |= !state.away.is_empty();
        self.has_backlog |= state.queue.is_held_up();
        for poll in &mut state.away {
            if poll.worker.in_block_in_place.load(SeqCst) {
                away::set_activity(group, poll, Activity::Blocked);
                continue;
            }
            if now < poll.checked_at + RECOUNT_EVERY {
                if poll.activity == Activity::Computing {
                    self.rivals.push(poll.worker.clone());
                }
                continue;
            }
            poll.checked_at = now;
            to_check.push((poll.worker.clone(), poll.activity, poll.cpu_time));
            let held = now.saturating_sub(poll.departed.started);
            if held >= stall::threshold(group) && !std::mem::replace(&mut poll.has_stalled, true) {
                stalled.push((poll.departed.site, held));
            }
        }
        let count = |(site, held)| Stall::count(&mut state, vec![site], held);
        let stalls: Vec<Stall> = stalled.into_iter().filter_map(count).collect();
        drop(state);
        stalls
            .into_iter()
            .for_each(|stall| stall.warn_elsewhere(group));
        for (worker, activity, cpu_time) in to_check {
            self.recount(event_loop, &worker, activity, cpu_time);
        }
    }

    fn recount(
        &self,
        event_loop: &EventLoop,
        worker: &Arc<Worker>,
        was: Activity,
        cpu_time_then: Option<Nanos>,
    ) {
        let cpu_time = worker.cpu_time();
        // Reading its clock is far cheaper than asking for its state.
        let has_not_run = was == Activity::Blocked && cpu_time == cpu_time_then;
        let activity = match has_not_run || worker.is_blocked() == Some(true) {
            true => Activity::Blocked,
            false => Activity::Computing,
        };
        let mut state = event_loop.state();
        let Some(position) = away::position(&state, worker) else {
            return;
        };
        let poll = &mut state.away[position];
        poll.cpu_time = cpu_time;
        away::set_activity(self.group, poll, activity);
        let departed = poll.departed;
        if activity == Activity::Blocked && state.queue.remove_rival(departed) {
            drop(state);
            // Tasks may have been waiting for it.
            event_loop.control.wake();
        }
    }
}
