//! Loops, spare threads and a CPU quota around the policy, as the drivers are around it in earnest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::audit::{Audit, Stay};
use super::work::{Behaviour, Crowd, CrowdId, Effect, Poll, Task};
use super::{MICROSECOND, MILLISECOND};
use crate::policy::numbers::{COMPARE_EVERY, IMBALANCE, TAKE_OVER_AFTER};
use crate::policy::rules::Rule;
use crate::policy::{
    Activity, Departed, Mode, Nanos, Phase, Profile, Queued, Quota, RunQueue, ThreadLimits, Timing,
    alert_for,
};

const SELECT: Nanos = MICROSECOND / 2;
/// From a signal to the thread's running.
const WAKE: Nanos = 20 * MICROSECOND;
/// The period of Linux's CPU quotas.
const PERIOD: Nanos = 100 * MILLISECOND;

#[derive(Clone, Debug)]
pub(super) struct Setup {
    pub(super) loops: usize,
    pub(super) mode: Mode,
    pub(super) io_ratio: u8,
    /// `None` for a current-thread runtime.
    pub(super) threads: Option<ThreadLimits>,
    /// In cores.
    pub(super) quota: Option<u64>,
    pub(super) without: Option<Rule>,
    pub(super) crowds: Vec<Crowd>,
    pub(super) time: Nanos,
    pub(super) seed: u64,
}

#[derive(Debug, Default)]
pub(super) struct Figures {
    /// For each crowd, over the second half of the run. A request that is still waiting at the end counts with its age.
    pub(super) latencies: Vec<Vec<Nanos>>,
    pub(super) done: Vec<u64>,
    pub(super) most_queued: usize,
    /// The most messages that a subscriber had yet to handle.
    pub(super) worst_lag: usize,
    pub(super) most_computing: usize,
    /// The greatest wait, as a share of what the guarantee allows.
    pub(super) worst_wait: f64,
    pub(super) out_of_order: usize,
}

struct Runnable {
    id: usize,
    profile: Profile,
    stay: Stay,
}

impl Queued for Runnable {
    fn profile(&self) -> Profile {
        self.profile
    }
}

struct Polling {
    task: Runnable,
    poll: Poll,
    timing: Timing,
    started: Nanos,
    ends: Nanos,
}

struct Loop {
    queue: RunQueue<Runnable>,
    /// What its selector would report.
    ready: Vec<usize>,
    phase: Option<Phase>,
    polling: Option<Polling>,
    /// When its thread next acts. `None` while it is parked.
    acts_at: Option<Nanos>,
    next_comparison: Nanos,
    compared_with: usize,
    is_crowded: bool,
    audit: Audit,
}

impl Loop {
    fn wants_help(&self) -> bool {
        self.queue.wants_help() || self.is_crowded
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Outside {
    Ready(usize),
    Request(CrowdId),
}

struct Machine<'a> {
    setup: &'a Setup,
    now: Nanos,
    loops: Vec<Loop>,
    away: Vec<(usize, Departed, Polling)>,
    tasks: Vec<Task>,
    members: Vec<Vec<usize>>,
    outside: BinaryHeap<Reverse<(Nanos, Outside)>>,
    alert_until: Nanos,
    /// The period that the quota is in, and the CPU time used in it.
    spent: (Nanos, Nanos),
    cpu_time: Nanos,
    quota: Option<Quota>,
    random: fastrand::Rng,
    figures: Figures,
}

pub(super) fn simulate(setup: &Setup) -> Figures {
    let mut machine = Machine::new(setup);
    while machine.now < setup.time {
        machine.step();
    }
    machine.finish()
}

impl<'a> Machine<'a> {
    fn new(setup: &'a Setup) -> Self {
        let new_loop = |index| {
            let mut queue = RunQueue::new();
            queue.rules.without = setup.without;
            Loop {
                queue,
                ready: Vec::new(),
                phase: None,
                polling: None,
                acts_at: Some(0),
                next_comparison: 0,
                compared_with: index,
                is_crowded: false,
                audit: Audit::default(),
            }
        };
        let crowds = setup.crowds.len();
        let mut machine = Self {
            setup,
            now: 0,
            loops: (0..setup.loops).map(new_loop).collect(),
            away: Vec::new(),
            tasks: Vec::new(),
            members: vec![Vec::new(); crowds],
            outside: BinaryHeap::new(),
            alert_until: 0,
            spent: (0, 0),
            cpu_time: 0,
            quota: (setup.quota.filter(|_| setup.without != Some(Rule::Quota)))
                .map(|cores| Quota::new(cores as usize)),
            random: fastrand::Rng::with_seed(setup.seed),
            figures: Figures {
                latencies: vec![Vec::new(); crowds],
                done: vec![0; crowds],
                ..Figures::default()
            },
        };
        for (id, &crowd) in setup.crowds.iter().enumerate() {
            // Connections are dealt out. The rest start with their parent, and have to be taken.
            let is_connection = matches!(crowd.behaviour, Behaviour::Serves(_));
            for member in 0..crowd.size {
                let home = if is_connection {
                    member % setup.loops
                } else {
                    0
                };
                let task = machine.add_task(id, is_connection, home);
                machine.members[id].push(task);
                machine.loops[home].ready.push(task);
            }
            machine.schedule_request(id);
        }
        machine
    }

    fn add_task(&mut self, crowd: CrowdId, serves_io: bool, home: usize) -> usize {
        let task = Task::new(crowd, self.setup.crowds[crowd], serves_io, home);
        self.tasks.push(task);
        self.tasks.len() - 1
    }

    fn schedule_request(&mut self, crowd: CrowdId) {
        let gap = match self.setup.crowds[crowd].behaviour {
            Behaviour::Serves(requests) => requests.gap,
            Behaviour::Publishes(gap, _) => Some(gap),
            _ => None,
        };
        if let Some(gap) = gap {
            let at = self.now + (-(1.0 - self.random.f64()).ln() * gap as f64) as Nanos;
            self.outside.push(Reverse((at, Outside::Request(crowd))));
        }
    }

    /// Moves on to whatever happens next.
    fn step(&mut self) {
        let loops = self.loops.iter().enumerate();
        let next_loop = loops
            .filter_map(|(index, one)| Some((one.acts_at?, index)))
            .min();
        let away = self.away.iter().enumerate();
        let next_away = away.map(|(index, away)| (away.2.ends, index)).min();
        let next_outside = self.outside.peek().map(|next| next.0.0);
        let times = [
            next_loop.map(|next| next.0),
            next_away.map(|next| next.0),
            next_outside,
        ];
        let then = times.into_iter().flatten().min().unwrap_or(self.setup.time);
        if !self.pass_time_until(then) {
            return;
        }
        if next_outside == Some(then) {
            self.arrive();
        } else if let Some((_, index)) = next_away.filter(|next| next.0 == then) {
            self.end_away(index);
        } else if let Some((_, index)) = next_loop {
            self.act(index);
        }
    }

    /// Returns false if it stopped short, because the quota ran out or its period did.
    fn pass_time_until(&mut self, then: Nanos) -> bool {
        let Some(cores) = self.setup.quota else {
            self.now = then;
            return true;
        };
        let (period, period_ends) = (self.now / PERIOD, (self.now / PERIOD + 1) * PERIOD);
        if self.spent.0 != period {
            self.spent = (period, 0);
        }
        let polling = self.loops.iter().filter_map(|one| one.polling.as_ref());
        let polls = polling.chain(self.away.iter().map(|away| &away.2));
        let rate = polls.filter(|polling| !polling.poll.blocks).count() as Nanos;
        let left = (cores * PERIOD).saturating_sub(self.spent.1);
        let runs_out = left
            .checked_div(rate)
            .map_or(Nanos::MAX, |time| self.now + time);
        let until = then.max(self.now).min(period_ends).min(runs_out);
        self.spent.1 += (until - self.now) * rate;
        self.cpu_time += (until - self.now) * rate;
        self.now = until;
        if until == runs_out && until < period_ends {
            self.throttle_until(period_ends);
            return false;
        }
        until >= then
    }

    fn throttle_until(&mut self, then: Nanos) {
        let pause = then - self.now;
        for one in &mut self.loops {
            one.acts_at = Some(one.acts_at.map_or(then, |time| time + pause));
            one.polling
                .iter_mut()
                .for_each(|polling| polling.ends += pause);
            one.audit.overhead += pause;
        }
        self.away.iter_mut().for_each(|away| away.2.ends += pause);
        while let Some(next) = self.outside.peek().filter(|next| next.0.0 < then) {
            self.now = next.0.0;
            self.arrive();
        }
        self.now = then;
    }

    fn arrive(&mut self) {
        let task = match self.outside.pop().expect("it was peeked").0.1 {
            Outside::Ready(task) => task,
            Outside::Request(crowd) => {
                self.schedule_request(crowd);
                // A pool sends on a connection that is free, if it finds one.
                let members = &self.members[crowd];
                let first = self.random.usize(..members.len());
                let mut all = members[first..].iter().chain(&members[..first]);
                let free = all.find(|&&task| self.tasks[task].is_listening());
                *free.unwrap_or(&members[first])
            }
        };
        let is_reader = matches!(
            self.setup.crowds[self.tasks[task].crowd].behaviour,
            Behaviour::Spawns(..)
        );
        let woken = &mut self.tasks[task];
        woken.inbox.extend((!is_reader).then_some((self.now, task)));
        if woken.is_listening() {
            woken.is_awake = true;
            woken.profile.note_woken(None);
            let home = woken.home;
            self.loops[home].ready.push(task);
            self.signal(home);
        }
    }

    fn signal(&mut self, index: usize) {
        let (one, soon) = (&mut self.loops[index], self.now + WAKE);
        let is_waiting = one.phase.is_none() && one.polling.is_none();
        if is_waiting && one.acts_at.is_none_or(|time| time > soon) {
            one.acts_at = Some(soon);
            one.audit.overhead += WAKE;
        }
    }

    /// One step of a loop's thread.
    fn act(&mut self, index: usize) {
        let now = self.now;
        if let Some(polling) = self.loops[index].polling.take() {
            if now < polling.ends {
                return self.try_take_over(index, polling);
            }
            let timing = polling.timing;
            let again = self.end_poll(index, polling, true);
            self.loops[index].queue.end_poll(again);
            if timing != Timing::Never {
                self.read_clock(index);
            }
        }
        if self.loops[index].phase.is_none() {
            self.begin_turn(index);
        }
        while let Some(phase) = self.loops[index].phase {
            if self.start_next(index, phase) {
                return;
            }
            if self.loops[index].queue.has_unbilled() {
                self.read_clock(index);
            }
            let one = &mut self.loops[index];
            one.phase = (phase == Phase::Io).then_some(Phase::Tasks);
            one.phase.inspect(|&phase| one.queue.begin_phase(phase));
        }
        self.loops[index].is_crowded = self.loops[index].queue.stays_crowded();
        self.ask_for_help_if_wanted(index);
        let is_idle = |one: &Loop| !one.queue.has_runnable() && one.ready.is_empty();
        if is_idle(&self.loops[index]) && self.loops[index].queue.can_help() {
            let loops = self.loops.len();
            let mut others = (1..loops).map(|offset| (index + offset) % loops);
            others.any(|other| self.loops[other].wants_help() && self.take_work(index, other));
        }
        let one = &mut self.loops[index];
        one.audit.overhead += SELECT;
        one.acts_at = match is_idle(one) {
            true => one.queue.held_up_until().map(|time| time.max(now + SELECT)),
            false => Some(now + SELECT),
        };
    }

    fn read_clock(&mut self, index: usize) {
        let one = &mut self.loops[index];
        let slice = self.now - one.queue.now();
        one.audit.longest_slice = one.audit.longest_slice.max(slice);
        one.queue.advance(self.now);
    }

    fn begin_turn(&mut self, index: usize) {
        for task in std::mem::take(&mut self.loops[index].ready) {
            let task = self.runnable(index, task, None);
            self.loops[index].queue.push_event(task);
        }
        let loops = self.loops.len();
        let one = &mut self.loops[index];
        if loops > 1 && self.now >= one.next_comparison {
            one.next_comparison = self.now + COMPARE_EVERY;
            one.compared_with += 1;
            let other = (index + 1 + one.compared_with % (loops - 1)) % loops;
            if self.loops[other].queue.load() >= self.loops[index].queue.load() + IMBALANCE {
                self.take_work(index, other);
            }
        }
        let one = &mut self.loops[index];
        one.queue.begin_turn(self.setup.mode, self.setup.io_ratio);
        one.queue.advance(self.now);
        one.queue.begin_phase(Phase::Io);
        one.phase = Some(Phase::Io);
    }

    fn runnable(&mut self, index: usize, id: usize, last: Option<Stay>) -> Runnable {
        let (profile, one) = (self.tasks[id].profile, &mut self.loops[index]);
        self.figures.most_queued = self.figures.most_queued.max(one.queue.len() + 1);
        let stay = one.audit.arrive(profile, last, self.now);
        Runnable { id, profile, stay }
    }

    /// Returns whether the phase had another task.
    fn start_next(&mut self, index: usize, phase: Phase) -> bool {
        let (now, setup) = (self.now, self.setup);
        let Some(pick) = self.loops[index].queue.next(phase) else {
            return false;
        };
        if pick.timing == Timing::Alone && self.loops[index].queue.has_unbilled() {
            self.read_clock(index);
        }
        self.ask_for_help_if_wanted(index);
        let goes_away = pick.is_long && self.has_thread_for(Activity::Computing);
        let task = &mut self.tasks[pick.task.id];
        let (crowd, may_interrupt) = (
            setup.crowds[task.crowd],
            setup.mode == Mode::Fair && !goes_away,
        );
        task.home = index;
        let poll = task.poll(crowd, &self.members, may_interrupt, &mut self.random);
        let one = &mut self.loops[index];
        one.audit.leave(pick.task.stay, now, setup.io_ratio.min(99));
        if matches!(
            crowd.behaviour,
            Behaviour::Job | Behaviour::Sleeps(_) | Behaviour::Yields
        ) {
            one.audit.check_order(pick.task.profile, pick.task.stay);
        }
        let mut polling = Polling {
            task: pick.task,
            timing: pick.timing,
            started: now,
            ends: now + poll.cost,
            poll,
        };
        if goes_away {
            polling.ends += WAKE;
            one.audit.note_away(polling.ends);
            one.audit.note_poll(polling.task.stay, polling.ends - now);
            one.acts_at = Some(now);
            let departed = one.queue.send_away(now).expect("it was just picked");
            self.depart(index, departed, polling);
        } else {
            let is_watched = setup.mode == Mode::Fair && now < self.alert_until;
            let look = is_watched.then_some(now + TAKE_OVER_AFTER);
            one.audit.note_poll(polling.task.stay, polling.poll.cost);
            one.acts_at = Some(polling.ends.min(look.unwrap_or(Nanos::MAX)));
            one.polling = Some(polling);
        }
        true
    }

    fn computing(&self) -> usize {
        self.away.iter().filter(|away| !away.2.poll.blocks).count()
    }

    fn has_thread_for(&mut self, activity: Activity) -> bool {
        let has_room = |limits: ThreadLimits| {
            self.away.len() < limits.spare && limits.admits(activity, self.computing())
        };
        let is_within = |quota: &mut Quota| quota.has_room(self.now, self.cpu_time);
        self.setup.threads.is_some_and(has_room)
            && (activity == Activity::Blocked || self.quota.as_mut().is_none_or(is_within))
    }

    fn depart(&mut self, index: usize, departed: Departed, polling: Polling) {
        self.away.push((index, departed, polling));
        self.figures.most_computing = self.figures.most_computing.max(self.computing());
    }

    fn try_take_over(&mut self, index: usize, polling: Polling) {
        let activity = if polling.poll.blocks {
            Activity::Blocked
        } else {
            Activity::Computing
        };
        let (has_thread, now) = (self.has_thread_for(activity), self.now);
        let one = &mut self.loops[index];
        if !has_thread {
            one.acts_at = Some(polling.ends.min(now + TAKE_OVER_AFTER));
            one.polling = Some(polling);
            return;
        }
        one.audit.longest_slice = one.audit.longest_slice.max(now - one.queue.now());
        one.audit.overhead += WAKE;
        if activity == Activity::Computing {
            one.audit.note_away(polling.ends);
        }
        (one.phase, one.acts_at) = (None, Some(now + WAKE));
        let departed = one.queue.take_over(now, activity).expect("it is in a poll");
        self.depart(index, departed, polling);
    }

    fn end_away(&mut self, position: usize) {
        let (index, departed, polling) = self.away.swap_remove(position);
        let cost = self.now - polling.started;
        let again = self.end_poll(index, polling, false);
        self.loops[index].queue.end_departed(departed, cost, again);
        self.signal(index);
    }

    /// Carries out what the poll did. Returns its task, if that is to run again.
    fn end_poll(&mut self, index: usize, polling: Polling, is_on_loop: bool) -> Option<Runnable> {
        let (id, now, mut again) = (polling.task.id, self.now, !polling.poll.has_budget);
        let (crowd, cost) = (self.tasks[id].crowd, now - polling.started);
        for effect in polling.poll.effects {
            match effect {
                Effect::Again => again = true,
                Effect::ReadyAfter(time) => {
                    self.outside.push(Reverse((now + time, Outside::Ready(id))))
                }
                Effect::Done(count, since) => {
                    if now >= self.setup.time / 2 {
                        self.figures.done[crowd] += count;
                        self.figures.latencies[crowd].extend(since.map(|since| now - since));
                    }
                }
                Effect::Wake(other) => self.wake(id, other, index, is_on_loop),
                Effect::Send(other) => {
                    self.tasks[other].inbox.push_back((now, id));
                    self.figures.worst_lag =
                        self.figures.worst_lag.max(self.tasks[other].inbox.len());
                    self.wake(id, other, index, is_on_loop);
                }
                Effect::Spawn(jobs) => {
                    let job = self.add_task(jobs, true, index);
                    let [child, parent] = self.tasks.get_disjoint_mut([job, id]).unwrap();
                    child.profile.set_parent(&mut parent.profile, id as u64);
                    self.tasks[job].inbox.push_back((now, id));
                    let job = self.runnable(index, job, None);
                    let unstarted = self.loops[index].queue.push(job);
                    self.tasks[id].profile.note_spawn(unstarted);
                }
            }
        }
        if let Some(time) = alert_for(cost) {
            self.alert_until = self.alert_until.max(now + time);
        }
        let task = &mut self.tasks[id];
        let is_timed = polling.timing == Timing::Alone || !is_on_loop;
        task.profile
            .end_poll(if is_timed { cost } else { 0 }, polling.poll.has_budget);
        // What came during the poll has woken it.
        task.is_awake = again || !task.inbox.is_empty() && !task.is_asking();
        task.is_awake
            .then(|| self.runnable(index, id, Some(polling.task.stay)))
    }

    fn wake(&mut self, waker: usize, woken: usize, index: usize, is_on_loop: bool) {
        if std::mem::replace(&mut self.tasks[woken].is_awake, true) {
            return;
        }
        let site = self.tasks[woken].profile.site;
        self.tasks[waker].profile.note_feeds(site);
        let by = self.tasks[waker].profile.site;
        self.tasks[woken].profile.note_woken(Some(by));
        if is_on_loop {
            let task = self.runnable(index, woken, None);
            self.loops[index].queue.push(task);
        } else {
            let home = self.tasks[woken].home;
            self.loops[home].ready.push(woken);
            self.signal(home);
        }
    }

    fn ask_for_help_if_wanted(&mut self, index: usize) {
        let is_idle = |one: &Loop| one.acts_at.is_none() && one.queue.can_help();
        if self.loops[index].wants_help()
            && let Some(idle) = self.loops.iter().position(is_idle)
        {
            self.signal(idle);
        }
    }

    fn take_work(&mut self, index: usize, from: usize) -> bool {
        let own_load = self.loops[index].queue.load();
        let taken = self.loops[from].queue.give_up_work(own_load);
        let other = &mut self.loops[from];
        other.is_crowded = false;
        let unfinished = other
            .polling
            .as_ref()
            .map_or(0, |_| self.now - other.queue.now());
        other.audit.longest_slice = other.audit.longest_slice.max(unfinished);
        for task in &taken {
            let io_ratio = self.setup.io_ratio.min(99);
            self.loops[from].audit.leave(task.stay, self.now, io_ratio);
            let task = self.runnable(index, task.id, None);
            self.loops[index].queue.push_event(task);
        }
        self.ask_for_help_if_wanted(from);
        !taken.is_empty()
    }

    fn finish(mut self) -> Figures {
        for task in &self.tasks {
            if let Behaviour::Serves(_) | Behaviour::Sleeps(_) =
                self.setup.crowds[task.crowd].behaviour
            {
                let ages = task.inbox.iter().map(|&(since, _)| self.now - since);
                self.figures.latencies[task.crowd].extend(ages);
            }
        }
        for mut one in self.loops {
            let unfinished = one.polling.map_or(0, |polling| polling.poll.cost);
            one.audit.longest_slice = one.audit.longest_slice.max(unfinished);
            while let Some(task) = one.queue.remove_oldest() {
                one.audit
                    .leave(task.stay, self.now, self.setup.io_ratio.min(99));
            }
            self.figures.worst_wait = self.figures.worst_wait.max(one.audit.worst);
            self.figures.out_of_order += one.audit.out_of_order;
        }
        self.figures
            .latencies
            .iter_mut()
            .for_each(|all| all.sort_unstable());
        self.figures
    }
}
