//! Seeded runs of random operations, against a model of what must come of them.

use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use fastrand::Rng;

use crate::script::{READ, Reply, Rig, elsewhere, micros, millis};
use crate::{Builder, Context, Next, State, Timer, Token};

const MAX_PENDING: usize = 12;

/// What a callback reports.
enum Ran {
    Task { here: bool, id: usize },
    Timer { id: usize, at: Duration },
}

struct Source {
    fd: RawFd,
    token: Token,
    live: bool,
    owed_a_read: bool,
    times_told: usize,
}

struct Run {
    rig: Rig,
    random: Rng,
    sender: Sender<Ran>,
    reports: Receiver<Ran>,
    /// Accepted and not yet run, from elsewhere and from the loop's own thread.
    tasks: [VecDeque<usize>; 2],
    /// Each timer, and its deadline for as long as it is owed a run.
    timers: Vec<(Timer, Option<Duration>)>,
    sources: Vec<Source>,
}

fn on_either_thread<T: Send>(here: bool, work: impl FnOnce() -> T + Send) -> T {
    if here { work() } else { elsewhere(work) }
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let ratio = random.choice([1, 50, 99, 100]).unwrap();
        let builder = Builder::new().io_ratio(ratio).rebuild_threshold(4);
        let (sender, reports) = mpsc::channel();
        Self {
            rig: Rig::with(builder.max_pending_tasks(MAX_PENDING)),
            random,
            sender,
            reports,
            tasks: Default::default(),
            timers: Vec::new(),
            sources: Vec::new(),
        }
    }

    fn step(&mut self, id: usize) {
        // Threads are slow to start, so most operations stay on this one.
        let here = self.random.u8(..8) > 0;
        let (handle, world) = (self.rig.handle().clone(), self.rig.world.clone());
        let (sender, cost) = (self.sender.clone(), micros(self.random.u64(..120)));
        let running = handle.state() == State::Started;
        match self.random.u8(..20) {
            0..=5 => {
                let task = move |_: &Context| {
                    world.advance(cost);
                    sender.send(Ran::Task { here, id }).unwrap();
                };
                let pending = self.tasks[0].len() + self.tasks[1].len();
                let has_room = pending < MAX_PENDING && handle.state() < State::Shutdown;
                assert_eq!(
                    on_either_thread(here, || handle.execute(task).is_ok()),
                    has_room
                );
                self.tasks[usize::from(here)].extend(has_room.then_some(id));
            }
            6 | 7 => {
                let (id, deadline) = (self.timers.len(), world.elapsed() + cost * 10);
                let task = move |_: &Context| {
                    let at = world.elapsed();
                    sender.send(Ran::Timer { id, at }).unwrap();
                };
                let timer = on_either_thread(here, || handle.schedule(cost * 10, task).ok());
                assert_eq!(timer.is_some(), running);
                self.timers
                    .extend(timer.map(|timer| (timer, Some(deadline))));
            }
            8 if running => {
                if let Some((timer, owed)) =
                    self.random.choice(self.timers.iter_mut().rev().take(4))
                {
                    assert_eq!(
                        on_either_thread(here, || timer.cancel()),
                        owed.take().is_some()
                    );
                }
            }
            9 if running => {
                let (fd, token) = self.rig.watch(self.sources.len(), move |_| {
                    world.advance(cost);
                    Ok(Next::Wait)
                });
                self.sources.push(Source {
                    fd,
                    token,
                    live: true,
                    owed_a_read: false,
                    times_told: 0,
                });
            }
            10 if running => {
                if let Some(source) = self.random.choice(&mut self.sources) {
                    assert_eq!(self.rig.cx().deregister(source.token), source.live);
                    (source.live, source.owed_a_read) = (false, false);
                }
            }
            11 | 12 if running => {
                for source in self.sources.iter_mut().filter(|source| source.live) {
                    if self.random.bool() {
                        world.fire(source.fd, READ);
                        source.owed_a_read = true;
                    }
                }
            }
            13 => on_either_thread(here, || handle.rebuild_selector()),
            14 => world.reply(self.random.u32(..6), || Reply::Early),
            _ => self.turn(cost),
        }
    }

    fn turn(&mut self, max_wait: Duration) {
        self.rig.turn_for(max_wait);
        let mut last_deadline = Duration::ZERO;
        for report in self.reports.try_iter() {
            match report {
                Ran::Task { here, id } => {
                    assert_eq!(self.tasks[usize::from(here)].pop_front(), Some(id));
                }
                Ran::Timer { id, at } => {
                    let deadline = self.timers[id]
                        .1
                        .take()
                        .expect("ran twice, or though cancelled");
                    assert!(last_deadline <= deadline && deadline <= at);
                    last_deadline = deadline;
                }
            }
        }
        for note in self.rig.notes.take() {
            let (id, what) = note.split_once(' ').unwrap();
            let source = &mut self.sources[id.parse::<usize>().unwrap()];
            if what == "read" {
                assert!(source.live && std::mem::take(&mut source.owed_a_read));
            } else {
                assert_eq!(what, if source.live { "Shutdown" } else { "Requested" });
                (source.live, source.times_told) = (false, source.times_told + 1);
            }
        }
        let live = self.sources.iter().filter(|source| source.live).count();
        assert_eq!(self.rig.metrics().registrations, live);
        assert_eq!(self.rig.world.facts().registered.len(), live);
    }

    /// Checks that, given time, everything that is owed is delivered.
    fn settle(&mut self) {
        (0..200).for_each(|_| self.turn(millis(1)));
        assert!(self.tasks.iter().all(VecDeque::is_empty));
        assert!(self.timers.iter().all(|(_, owed)| owed.is_none()));
        assert!(self.sources.iter().all(|source| !source.owed_a_read));
        assert_eq!(self.rig.metrics().timers, 0);
    }
}

#[test]
fn random_runs_agree_with_the_model() {
    for seed in 0..40 {
        // The harness shows this only for a failure.
        println!("seed {seed}");
        let mut run = Run::new(seed);
        (0..200).for_each(|id| run.step(id));
        run.settle();
        (200..260).for_each(|id| run.step(id));
        let quiet_period = micros(run.random.choice([0, 50, 500]).unwrap());
        run.rig.shutdown(quiet_period, millis(1000)).unwrap();
        (260..320).for_each(|id| run.step(id));
        (0..100).for_each(|_| run.turn(millis(1)));

        assert_eq!(run.rig.state(), State::Terminated);
        assert!(run.tasks.iter().all(VecDeque::is_empty));
        assert!(run.timers.iter().all(|(timer, _)| !timer.is_pending()));
        assert!(run.sources.iter().all(|source| source.times_told == 1));
    }
}
