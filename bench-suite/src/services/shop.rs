//! The rows of `shop/`, an ordinary axum service.

use std::time::Instant;

use anyhow::Result;

use super::scenario::{Background, Scenario, Variant, Work};
use super::site;
use super::trial::{Service, fetch};
use crate::client::{Exchange, Pool, Reuse};
use crate::machine::Cores;
use crate::plan::Protocol;
use crate::results::Goal;
use crate::subject::Subject;

/// Requests a second of each cheap class, and how many of them may be in flight.
const CHEAP_RATE: usize = 500;
const CHEAP_PLACES: usize = 128;
/// The share of tokio's costly work that the bridge sets out to do.
const WORK_DONE: f64 = 0.9;
/// No class of work should be more than twice as slow as on tokio.
const NO_VICTIM: f64 = 0.5;
/// Costly requests that share the CPU may take 1.6 times as long.
const SHARED_MEAN: f64 = 1.0 / 1.6;

/// A named family of scenarios, one for each size and variant.
pub struct Recipe {
    pub name: &'static str,
    pub group: &'static str,
    /// One line, in which N stands for the size.
    pub about: &'static str,
    pub size: usize,
    make: fn(Setting) -> Scenario,
}

/// The rounds of the service's hash that take a microsecond on this machine.
#[derive(Clone, Copy)]
pub struct Speed(f64);

struct Setting {
    scenario: Scenario,
    variant: Variant,
    size: usize,
    speed: Speed,
}

#[rustfmt::skip]
pub fn recipes() -> Vec<Recipe> {
    let group = |group| move |name, size, about, make| Recipe { name, group, about, size, make };
    let (heavy, background, pooled) = (group("heavy"), group("background"), group("pooled"));
    vec![
        heavy("json", 4, "N connections fetch 2 MB of JSON",
            |s: Setting| s.beside_heavy(10.0, |_| Exchange::get("/products"))),
        heavy("gzip", 4, "N connections fetch 2 MB of JSON, gzipped by tower-http",
            |s| s.beside_heavy(10.0, |_| Exchange::get("/products").gzipped())),
        heavy("hash", 8, "N connections ask for an 8 ms hash, computed in the handler",
            |s| s.beside_heavy(10.0, |speed| speed.get("/hash", 8000))),
        heavy("hash-blocking", 8, "N connections ask for an 8 ms hash, computed on spawn_blocking",
            |s| s.beside_heavy(10.0, |speed| speed.get("/hash-blocking", 8000))),
        heavy("hash-strangers", 8, "N clients ask for a 30 ms hash, each time on a new connection",
            Setting::beside_strangers),
        heavy("export", 4, "N connections fetch 20,000 lines of CSV, made as they are streamed",
            |s| s.beside_heavy(10.0, |_| Exchange::get("/export"))),
        heavy("upload", 4, "N connections upload 8 MB, of which the handler takes a SHA-256",
            |s| s.beside_heavy(10.0, |_| Exchange::get("/upload").posting(&site::large()))),
        heavy("download", 4, "N connections download a file of 8 MB",
            |s| s.beside_heavy(10.0, |_| Exchange::get("/large.txt").expecting(&site::large()))),
        heavy("join-set", 4, "N connections' requests each run 500 jobs of 20 µs in a JoinSet",
            |s| s.beside_heavy(10.0, |speed| speed.get("/join-set/500", 20))),
        heavy("worker-pool", 4, "N connections' requests each give 50 jobs of 100 µs to 16 worker tasks",
            |s| s.beside_heavy(10.0, |speed| speed.get("/worker-pool/50", 100))),
        heavy("broadcast", 500, "100 messages a second go to each of N websockets",
            Setting::beside_chat),
        heavy("neighbours", 32, "N connections send requests that compute for 200 µs",
            |s| s.beside_heavy(10.0, |speed| speed.get("/hash", 200))),
        heavy("shared-actor", 32, "N connections send requests that ask the actor, then compute for 200 µs",
            |s| s.beside_heavy(10.0, |speed| speed.get("/quote", 200))),
        background("background-yield", 200, "N tasks compute for 20 µs and yield",
            |s| s.beside_tasks("yield")),
        background("background-sleep", 200, "N tasks compute for 20 µs and sleep for 1 ms",
            |s| s.beside_tasks("sleep")),
        pooled("pooled-compute", 400, "A pool of N carries 2,000 lookups a second, and 50 requests that compute for 10 ms",
            |s| s.pooled(10.0, |speed| speed.get("/hash", 10_000))),
        pooled("pooled-block", 400, "A pool of N carries 2,000 lookups a second, and 50 requests that block for 10 ms",
            |s| s.pooled(20.0, |_| Exchange::get("/block/10"))),
        pooled("pooled-offload", 400, "A pool of N carries 2,000 lookups a second, and 50 hashes of 10 ms on spawn_blocking",
            |s| s.pooled(3.0, |speed| speed.get("/hash-blocking", 10_000))),
        group("quiet")("quiet", 16, "N connections send lookups back to back, with nothing costly",
            Setting::quiet),
    ]
}

impl Recipe {
    pub fn scenario(&self, size: usize, variant: Variant, speed: Speed) -> Scenario {
        (self.make)(Setting {
            scenario: Scenario::new(self.name, self.about, size, variant),
            variant,
            size,
            speed,
        })
    }
}

impl Speed {
    /// Times the stock service once, so that every subject is then given the same computing to do.
    pub fn calibrate(service: &Service, cores: &Cores) -> Result<Self> {
        const ROUNDS: u32 = 10_000_000;
        const TRIES: usize = 5;
        let (mut process, port) = service.start(Subject::TokioMulti, 1, &cores.seat(1))?;
        let mut fastest = f64::INFINITY;
        for _ in 0..TRIES {
            let start = Instant::now();
            fetch(port, &format!("/hash/{ROUNDS}")).map_err(|error| process.explain(error))?;
            fastest = fastest.min(start.elapsed().as_secs_f64());
        }
        Ok(Self(f64::from(ROUNDS) / (fastest * 1e6)))
    }

    fn rounds(self, micros: u32) -> u64 {
        (self.0 * f64::from(micros)) as u64
    }

    fn get(self, path: &str, micros: u32) -> Exchange {
        Exchange::get(format!("{path}/{}", self.rounds(micros)))
    }
}

impl Setting {
    fn beside_heavy(self, gain: f64, heavy: fn(Speed) -> Exchange) -> Scenario {
        let work = Work::saturating("heavy", heavy(self.speed)).aiming(self.goal(WORK_DONE));
        let pool = self.variant.heavy_pool(self.size);
        self.cheap(gain).with(pool, [work])
    }

    /// Nothing tells these requests from cheap ones until they have started.
    fn beside_strangers(self) -> Scenario {
        let work = Work::saturating("heavy", self.speed.get("/hash", 30_000));
        let work = work.aiming(self.goal(WORK_DONE));
        let pool = self.variant.heavy_pool(self.size).reusing(Reuse::Never);
        self.cheap(10.0).with(pool, [work])
    }

    fn beside_chat(self) -> Scenario {
        let work = Work::scheduled("delivery", 100, Exchange::get("/chat")).aiming(NO_VICTIM);
        let pool = Pool::new(Protocol::Chat, self.size).bulky();
        self.cheap(10.0).with(pool, [work])
    }

    fn beside_tasks(self, pace: &str) -> Scenario {
        let tasks = Background {
            start: format!("/background/{pace}/{}/{}", self.size, self.speed.rounds(20)),
            progress: "/progress",
        };
        let goal = Goal::Times(self.goal(WORK_DONE));
        self.cheap(30.0).beside(tasks, goal)
    }

    fn pooled(self, gain: f64, costly: fn(Speed) -> Exchange) -> Scenario {
        let cheap = Work::scheduled("lookup", 2000, lookup()).aiming(self.goal(gain));
        let costly = Work::occasional("costly", 50, costly(self.speed));
        let costly = costly.aiming(self.goal(SHARED_MEAN));
        let pool = self.variant.pool(self.size).reusing(Reuse::Oldest);
        self.scenario.with(pool, [cheap, costly])
    }

    fn quiet(self) -> Scenario {
        let work = Work::saturating("lookup", lookup()).aiming(0.97);
        let pool = Pool::new(self.variant.protocol, self.size);
        self.scenario.with(pool, [work])
    }

    /// The four cheap classes, each on connections of its own.
    fn cheap(self, gain: f64) -> Scenario {
        let goal = self.goal(gain);
        let work = |name, exchange| [Work::scheduled(name, CHEAP_RATE, exchange).aiming(goal)];
        let pool = || self.variant.pool(CHEAP_PLACES);
        let fresh = Pool::new(self.variant.protocol, CHEAP_PLACES).reusing(Reuse::Never);
        let file = Exchange::get("/small.txt").expecting(&site::small());
        self.scenario
            .with(pool(), work("lookup", lookup()))
            .with(pool(), work("actor", Exchange::get("/stock/42")))
            .with(pool(), work("file", file))
            .with(fresh, work("connect", lookup()))
    }

    /// The gains are promised for one worker. With more, the promise is that nothing starves.
    fn goal(&self, with_one_worker: f64) -> f64 {
        if self.variant.workers == 1 {
            with_one_worker
        } else {
            NO_VICTIM
        }
    }
}

fn lookup() -> Exchange {
    Exchange::get("/products/42")
}
