//! The scale check: time and memory per task, timer and connection, at two counts ten times apart.
//!
//! Each measurement has a process of its own, so that none reuses the pages of another. It creates
//! all its items, reads its memory while they wait, and then sees each one through to its end.

use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::pin::Pin;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use std::{env, iter};

use bridge_tests::process::{limit_descriptors, resident_bytes};
use bridge_tests::{Flavor, watchdog};
use rustix::time::{ClockId, clock_gettime};
use tokio_bridge::io::{AsyncReadExt, AsyncWriteExt};
use tokio_bridge::net::TcpSocket;
use tokio_bridge::sync::{mpsc, oneshot};
use tokio_bridge::task::{JoinHandle, spawn};
use tokio_bridge::time::sleep;

const USAGE: &str = "usage: scale [--memory-only]";
const ROUNDS: usize = 3;
/// How many times as much an item may cost at the larger count. A cost that grows with the count
/// would give ten; time has more room, since the larger count outgrows the processor's caches.
const MEMORY_GROWTH: f64 = 1.25;
const TIME_GROWTH: f64 = 2.5;
/// Long enough for all timers to be pending at once.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Item {
    Tasks,
    EqualTimers,
    ShuffledTimers,
    Connections,
}

const ITEMS: [(Item, usize); 4] = [
    (Item::Tasks, 100_000),
    (Item::EqualTimers, 100_000),
    (Item::ShuffledTimers, 100_000),
    (Item::Connections, 1_000),
];

/// What one item costs.
#[derive(Clone, Copy)]
struct Cost {
    nanos: f64,
    bytes: f64,
}

fn main() -> io::Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let number = |word: &str| word.parse::<usize>().map_err(io::Error::other);
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => return compare(true),
        ["--memory-only"] => return compare(false),
        ["--measure", flavor, item, count] => {
            let (flavor, item) = (Flavor::ALL[number(flavor)?], ITEMS[number(item)?].0);
            let count = number(count)?;
            let cost = watchdog("scale", move || measure(flavor, item, count))?;
            println!("{} {}", cost.nanos, cost.bytes);
        }
        ["--connect", address, count] => {
            connect(address.parse().map_err(io::Error::other)?, number(count)?)?;
        }
        _ => {
            eprintln!("{USAGE}");
            return Ok(ExitCode::from(2));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn compare(timed: bool) -> io::Result<ExitCode> {
    let rounds = if timed { ROUNDS } else { 1 };
    let mut outcome = ExitCode::SUCCESS;
    println!("Cost per item at a count -> at ten times that count");
    for (flavor_index, flavor) in Flavor::ALL.into_iter().enumerate() {
        for (item_index, (item, count)) in ITEMS.into_iter().enumerate() {
            let few = median_cost([flavor_index, item_index, count], rounds)?;
            let many = median_cost([flavor_index, item_index, 10 * count], rounds)?;
            print!("{:32}{count:>7}", format!("{flavor:?} {item:?}"));
            print!("{:7.0} -> {:4.0} bytes", few.bytes, many.bytes);
            if timed {
                print!("{:8.0} -> {:5.0} ns of CPU", few.nanos, many.nanos);
            }
            if many.bytes > few.bytes * MEMORY_GROWTH
                || (timed && many.nanos > few.nanos * TIME_GROWTH)
            {
                print!("  NOT LEVEL");
                outcome = ExitCode::FAILURE;
            }
            println!();
        }
    }
    Ok(outcome)
}

fn median_cost(case: [usize; 3], rounds: usize) -> io::Result<Cost> {
    let mut columns = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        let output = Command::new(env::current_exe()?)
            .arg("--measure")
            .args(case.map(|number| number.to_string()))
            .stderr(Stdio::inherit())
            .output()?;
        assert!(output.status.success(), "a measurement failed");
        let figures = String::from_utf8_lossy(&output.stdout);
        for (column, figure) in iter::zip(&mut columns, figures.split_whitespace()) {
            column.push(figure.parse::<f64>().map_err(io::Error::other)?);
        }
    }
    let [nanos, bytes] = columns.map(|mut column| {
        column.sort_by(f64::total_cmp);
        column[rounds / 2]
    });
    Ok(Cost { nanos, bytes })
}

fn measure(flavor: Flavor, item: Item, count: usize) -> io::Result<Cost> {
    if item == Item::Connections {
        limit_descriptors(count + 64);
    }
    let runtime = flavor.runtime();
    let work = runtime.spawn(async move {
        let (memory_before, time_before) = (resident_bytes(), cpu_time());
        let memory = match item {
            Item::Tasks => tasks(count).await?,
            Item::EqualTimers => timers(count, || 0).await,
            // One is due each microsecond at either count, so the loop wakes as often per timer.
            Item::ShuffledTimers => timers(count, || fastrand::u64(..1000 * count as u64)).await,
            Item::Connections => connections(count).await?,
        };
        Ok(Cost {
            nanos: (cpu_time() - time_before).as_nanos() as f64 / count as f64,
            bytes: (memory - memory_before) as f64 / count as f64,
        })
    });
    runtime.block_on(work)?
}

/// Of every thread. Wall time would count the wait for the timers.
fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).expect("CPU time is positive")
}

/// Spawns tasks, lets each reach its wait, then wakes and joins them. Returns the memory in between.
async fn tasks(count: usize) -> io::Result<usize> {
    let (starting, mut all_started) = mpsc::channel::<()>(1);
    let starting = Arc::new(starting);
    let mut waiting = Vec::with_capacity(count);
    for starting in iter::repeat_n(starting, count) {
        let (wake, woken) = oneshot::channel();
        let task = spawn(async move {
            drop(starting);
            woken.await
        });
        waiting.push((Some(wake), task));
    }
    all_started.recv().await;
    let memory = resident_bytes();
    for (index, (wake, _)) in waiting.iter_mut().enumerate() {
        wake.take().map(|wake| wake.send(index));
    }
    for (index, (_, task)) in waiting.into_iter().enumerate() {
        assert_eq!(task.await?, Ok(index));
    }
    Ok(memory)
}

/// Arms timers, and then awaits each. Returns the memory in between.
async fn timers(count: usize, extra_nanos: impl Fn() -> u64) -> usize {
    let mut timers = Vec::with_capacity(count);
    for _ in 0..count {
        let wait = SHORTEST_WAIT + Duration::from_nanos(extra_nanos());
        let mut timer = Box::pin(sleep(wait));
        // Unconstrained, since a timer that is polled with no budget left is not armed.
        let arm = poll_fn(|cx| Poll::Ready(Pin::new(&mut timer).poll(cx)));
        let _ = tokio_bridge::task::unconstrained(arm).await;
        timers.push(timer);
    }
    let memory = resident_bytes();
    for mut timer in timers {
        timer.as_mut().await;
        assert!(timer.is_elapsed());
    }
    memory
}

/// Accepts connections, and echoes on each until it closes. Returns the memory while all are open.
async fn connections(count: usize) -> io::Result<usize> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(SocketAddr::from(([127, 0, 0, 1], 0)))?;
    let listener = socket.listen(4096)?;
    // Another process, so that the clients' cost and descriptors are not counted.
    let mut clients = tokio_bridge::process::Command::new(env::current_exe()?)
        .arg("--connect")
        .args([listener.local_addr()?.to_string(), count.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut echoes: Vec<JoinHandle<io::Result<()>>> = Vec::with_capacity(count);
    for _ in 0..count {
        let (mut stream, _) = listener.accept().await?;
        echoes.push(spawn(async move {
            let mut byte = [0];
            while stream.read(&mut byte).await? > 0 {
                stream.write_all(&byte).await?;
            }
            Ok(())
        }));
    }
    let all_echoed = clients.stdout.as_mut().expect("it is piped");
    all_echoed.read_u8().await?;
    let memory = resident_bytes();
    assert!(clients.wait().await?.success(), "the clients failed");
    for echo in echoes {
        echo.await??;
    }
    Ok(memory)
}

/// The clients' process. It keeps its connections until its input ends.
fn connect(address: SocketAddr, count: usize) -> io::Result<()> {
    let mut streams = Vec::new();
    for byte in (0..=u8::MAX).cycle().take(count) {
        let mut stream = std::net::TcpStream::connect(address)?;
        let mut echo = [0];
        stream.write_all(&[byte])?;
        stream.read_exact(&mut echo)?;
        assert_eq!(echo, [byte]);
        streams.push(stream);
    }
    println!();
    io::stdin().read_to_end(&mut Vec::new()).map(drop)
}
