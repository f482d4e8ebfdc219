//! The one client that drives every server. It is a plain mio loop, and uses neither runtime.
//!
//! In an open loop, each request has a due time on a fixed schedule and is timed from it, whether
//! it left on time or had to wait for a connection. A stall therefore delays every request that
//! fell due during it, and not only the one that was in flight.

mod codec;
mod connection;
mod http2;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use self::connection::Connection;
use crate::plan::{HEAVY, LIGHT, Load, Pacing, Protocol};
use crate::sample::Sample;

/// How long after the last send the client waits for answers.
const PATIENCE: Duration = Duration::from_secs(5);
/// Connections opened at once: few enough for any server's accept queue.
const CONNECT_BATCH: usize = 512;
const ALARM: Token = Token(usize::MAX);

pub struct Client {
    load: Load,
    port: u16,
    /// With a core of its own the client never sleeps, so its wake-ups are not in the figures.
    spin: bool,
    poll: Poll,
    events: Events,
    alarm: OwnedFd,
    buffer: Vec<u8>,
    /// The measured connections, then the heavy ones.
    connections: Vec<Connection>,
    /// A connection's index, once for each further request that it can carry.
    free: Vec<usize>,
    in_flight: usize,
    answered: Vec<Instant>,
}

/// The tally of one stretch of load.
struct Stretch {
    /// Until then, in a closed loop, each answer is followed by a new request.
    resend_until: Instant,
    /// Answers up to then count toward the rate.
    end: Instant,
    completed: u64,
    /// Time spent on sending and receiving, as opposed to waiting.
    busy: Duration,
    sample: Sample,
}

impl Stretch {
    fn new(resend_until: Instant, end: Instant) -> Self {
        Self {
            resend_until,
            end,
            completed: 0,
            busy: Duration::ZERO,
            sample: Sample::default(),
        }
    }
}

impl Client {
    /// Opens the load's connections to a loopback port, and makes one exchange on each.
    pub fn connect(port: u16, load: Load, spin: bool) -> Result<Self> {
        let poll = Poll::new()?;
        let alarm = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        poll.registry()
            .register(&mut SourceFd(&alarm.as_raw_fd()), ALARM, Interest::READABLE)?;
        let total = load.connections + load.heavy_connections;
        let mark = |index| {
            if index >= load.connections || load.skew.is_some() {
                HEAVY
            } else {
                LIGHT
            }
        };
        let mut client = Self {
            load,
            port,
            spin,
            poll,
            events: Events::with_capacity(1024),
            alarm,
            buffer: vec![0; 256 * 1024],
            connections: (0..total)
                .map(|index| Connection::new(index, load.protocol, mark(index)))
                .collect(),
            free: Vec::new(),
            in_flight: 0,
            answered: Vec::new(),
        };
        client.greet()?;
        let senders = (0..load.connections).step_by(load.skew.unwrap_or(1));
        client.free = (0..load.streams).flat_map(|_| senders.clone()).collect();
        for index in load.connections..total {
            client.queue(index, Instant::now())?;
            client.connections[index].flush()?;
        }
        Ok(client)
    }

    /// Applies the load and discards the figures.
    pub fn warm_up(&mut self, duration: Duration) -> Result<()> {
        let unanswered = self.run(duration)?.unanswered;
        ensure!(
            unanswered == 0,
            "{unanswered} requests went unanswered in the warm-up"
        );
        Ok(())
    }

    /// Applies the load for `duration`, then waits for the answers that are still due.
    pub fn run(&mut self, duration: Duration) -> Result<Sample> {
        let start = Instant::now();
        let end = start + duration;
        let mut stretch = Stretch::new(
            if self.load.pacing == Pacing::Closed {
                end
            } else {
                start
            },
            end,
        );
        match self.load.pacing {
            Pacing::Idle => {
                std::thread::sleep(duration);
                return Ok(Sample::default());
            }
            Pacing::Open(rate) => self.follow_schedule(start, rate, &mut stretch)?,
            Pacing::Closed => {
                while let Some(index) = self.free.pop() {
                    self.send(index, Instant::now())?;
                }
            }
        }
        self.drain(end + PATIENCE, &mut stretch)?;
        let messages = match self.load.protocol {
            Protocol::Echo { count, .. } => count,
            _ => 1,
        };
        Ok(Sample {
            rate: stretch.completed as f64 * messages as f64 / duration.as_secs_f64(),
            client_busy: stretch.busy.div_duration_f64(start.elapsed()),
            ..stretch.sample
        })
    }

    fn greet(&mut self) -> Result<()> {
        for first in (0..self.load.connections).step_by(CONNECT_BATCH) {
            let now = Instant::now();
            for index in (first..self.load.connections).take(CONNECT_BATCH) {
                self.send(index, now)?;
            }
            self.drain(now + 2 * PATIENCE, &mut Stretch::new(now, now))?;
            ensure!(
                self.in_flight == 0,
                "the server left {} new connections unanswered",
                self.in_flight
            );
        }
        Ok(())
    }

    fn follow_schedule(
        &mut self,
        start: Instant,
        rate: usize,
        stretch: &mut Stretch,
    ) -> Result<()> {
        let (end, give_up) = (stretch.end, stretch.end + PATIENCE);
        let due_times =
            (0u64..).map(|number| start + Duration::from_secs_f64(number as f64 / rate as f64));
        for due in due_times.take_while(|&due| due < end) {
            loop {
                let now = Instant::now();
                if now >= give_up {
                    give_up_on(due, &mut stretch.sample);
                    break;
                }
                if now >= due
                    && let Some(index) = self.free.pop()
                {
                    self.send(index, due)?;
                    stretch.busy += now.elapsed();
                    break;
                }
                self.turn(if now < due { due } else { give_up }, stretch)?;
            }
        }
        Ok(())
    }

    fn drain(&mut self, give_up: Instant, stretch: &mut Stretch) -> Result<()> {
        while self.in_flight > 0 && Instant::now() < give_up {
            self.turn(give_up, stretch)?;
        }
        if self.in_flight > 0 {
            for due in self.connections[..self.load.connections]
                .iter()
                .flat_map(Connection::outstanding)
            {
                give_up_on(due, &mut stretch.sample);
            }
        }
        Ok(())
    }

    /// Waits for the sockets, until `deadline` at most, and serves those that are ready.
    fn turn(&mut self, deadline: Instant, stretch: &mut Stretch) -> Result<()> {
        let began = Instant::now();
        if !self.spin {
            // mio rounds a timeout up to a millisecond, and a timer set to zero is switched off.
            let wait = deadline
                .saturating_duration_since(began)
                .max(Duration::from_nanos(1));
            let setting = Itimerspec {
                it_interval: Default::default(),
                it_value: wait.try_into()?,
            };
            timerfd_settime(&self.alarm, TimerfdTimerFlags::empty(), &setting)?;
        }
        match self
            .poll
            .poll(&mut self.events, self.spin.then_some(Duration::ZERO))
        {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        if self.events.is_empty() {
            return Ok(());
        }
        let working_since = if self.spin { began } else { Instant::now() };
        let events = std::mem::replace(&mut self.events, Events::with_capacity(0));
        for event in events.iter().filter(|event| event.token() != ALARM) {
            self.serve(event, stretch)?;
        }
        self.events = events;
        stretch.busy += working_since.elapsed();
        Ok(())
    }

    fn serve(&mut self, event: &mio::event::Event, stretch: &mut Stretch) -> Result<()> {
        let Token(index) = event.token();
        if event.is_readable() || event.is_error() {
            self.connections[index].receive(
                event.is_read_closed(),
                &mut self.buffer,
                &mut self.answered,
            )?;
        }
        let now = Instant::now();
        while let Some(due) = self.answered.pop() {
            if index >= self.load.connections {
                self.queue(index, now)?;
                continue;
            }
            self.in_flight -= 1;
            stretch.sample.latency.record(now - due);
            stretch.completed += u64::from(now <= stretch.end);
            if self.load.reconnect {
                self.connections[index].close();
            }
            if now < stretch.resend_until {
                self.queue(index, now)?;
            } else {
                self.free.push(index);
            }
        }
        self.connections[index].flush()
    }

    fn send(&mut self, index: usize, due: Instant) -> Result<()> {
        self.queue(index, due)?;
        self.connections[index].flush()
    }

    fn queue(&mut self, index: usize, due: Instant) -> Result<()> {
        self.in_flight += usize::from(index < self.load.connections);
        self.connections[index].request(due, self.port, self.poll.registry())
    }
}

/// An unanswered request stays in the histogram, with the time that it has waited so far.
fn give_up_on(due: Instant, sample: &mut Sample) {
    sample.unanswered += 1;
    sample.latency.record(due.elapsed());
}
