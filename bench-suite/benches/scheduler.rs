//! The cost of one scheduler operation on each runtime, and of netty-loop's own operations.

use std::hint::black_box;
use std::time::Duration;

use bench_suite::{Operation, Subject, time_operation};
use criterion::{BenchmarkId, Criterion, Throughput};
use netty_loop::{Builder, Handler, Interest, Io, Next};
use rustix::event::{EventfdFlags, eventfd};
use rustix::fd::OwnedFd;

const BATCH: u64 = 1000;

/// Each operation, with its batch size.
const OPERATIONS: [(&str, Operation, usize); 8] = [
    ("spawn-join", Operation::SpawnJoin, 1000),
    ("spawn-join-root", Operation::SpawnJoinFromRoot, 1000),
    ("yield", Operation::Yield, 100),
    ("ping-pong", Operation::PingPong, 1),
    ("ping-pong-across", Operation::PingPongAcross, 1),
    ("submit", Operation::Submit, 1000),
    ("timeout", Operation::Timeout, 1000),
    ("spawn-blocking", Operation::SpawnBlocking, 10),
];

fn runtimes(criterion: &mut Criterion) {
    for (name, operation, size) in OPERATIONS {
        let mut group = criterion.benchmark_group(name);
        let smol = Subject::Smol.is_built()
            && matches!(operation, Operation::SpawnJoin | Operation::Yield);
        let flavours = Subject::CORE
            .into_iter()
            .filter(|&subject| subject != Subject::TokioAgain);
        for subject in flavours.chain(smol.then_some(Subject::Smol)) {
            group.bench_function(subject.to_string(), |bencher| {
                bencher.iter_custom(|batches| {
                    time_operation(subject, operation, size, batches).unwrap()
                });
            });
        }
    }
}

fn execute(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("execute");
    group.throughput(Throughput::Elements(BATCH));
    let event_loop = Builder::new().build().unwrap();
    // Tasks run in order, so the batch is done when a task behind it has run.
    let finish = || event_loop.submit(|_| ()).unwrap().wait().unwrap();
    group.bench_function("from-another-thread", |bencher| {
        bencher.iter(|| {
            (0..BATCH).for_each(|index| event_loop.execute(move |_| _ = black_box(index)).unwrap());
            finish();
        });
    });
    group.bench_function("on-the-loop", |bencher| {
        bencher.iter(|| {
            let (done, finished) = std::sync::mpsc::channel();
            let batch = move |context: &netty_loop::Context| {
                (0..BATCH)
                    .for_each(|index| context.execute(move |_| _ = black_box(index)).unwrap());
                context.execute(move |_| done.send(()).unwrap()).unwrap();
            };
            event_loop.execute(batch).unwrap();
            finished.recv().unwrap();
        });
    });
}

struct Quiet;

impl Handler for Quiet {
    type Source = OwnedFd;

    fn readable(&mut self, _: &Io<'_, OwnedFd>) -> std::io::Result<Next> {
        Ok(Next::Wait)
    }
}

fn rebuild(criterion: &mut Criterion) {
    let limit = bench_suite::raise_descriptor_limit().unwrap();
    let mut group = criterion.benchmark_group("rebuild");
    for registrations in [10, 100, 1000, 10_000]
        .into_iter()
        .filter(|count| count + 64 <= limit)
    {
        let mut event_loop = Builder::new().build_manual().unwrap();
        for _ in 0..registrations {
            let source = eventfd(0, EventfdFlags::NONBLOCK).unwrap();
            event_loop
                .context()
                .unwrap()
                .register(source, Interest::READABLE, Quiet)
                .unwrap();
        }
        group.bench_function(BenchmarkId::from_parameter(registrations), |bencher| {
            bencher.iter(|| {
                let before = event_loop.handle().metrics().rebuilds;
                event_loop.handle().rebuild_selector();
                while event_loop.handle().metrics().rebuilds == before {
                    event_loop.turn(Some(Duration::ZERO));
                }
            });
        });
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    runtimes(&mut criterion);
    execute(&mut criterion);
    rebuild(&mut criterion);
    criterion.final_summary();
}
