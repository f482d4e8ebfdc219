//! Helpers for the tests of tokio-bridge.

pub mod process;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use rustix::time::{ClockId, clock_gettime};
use tokio_bridge::net::{TcpListener, TcpStream};
use tokio_bridge::runtime::{Builder, Runtime};

/// Long enough for any test on a loaded machine, so that reaching it means a hang.
pub const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A kind of runtime.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Flavor {
    /// One loop, on the thread that calls `block_on`.
    CurrentThread,
    /// Two loops, on worker threads.
    MultiThread,
}

impl Flavor {
    /// Every kind.
    pub const ALL: [Self; 2] = [Self::CurrentThread, Self::MultiThread];

    /// Returns a builder of this kind, with I/O and timers on.
    pub fn builder(self) -> Builder {
        let mut builder = match self {
            Self::CurrentThread => Builder::new_current_thread(),
            Self::MultiThread => Builder::new_multi_thread(),
        };
        builder.worker_threads(2).enable_all();
        builder
    }

    /// Builds a runtime of this kind, with I/O and timers on.
    pub fn runtime(self) -> Runtime {
        self.builder().build().expect("the runtime builds")
    }
}

/// Uses so much of this thread's CPU time, however long that takes.
pub fn compute_for(length: Duration) {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let started = cpu_time();
    while cpu_time() - started < length {}
}

/// Runs `body` on a thread called `name`, and fails if it takes longer than [`TIME_LIMIT`].
///
/// The limit is kept by the calling thread, so it holds even if the runtime's timers are at fault.
pub fn watchdog<T: Send + 'static>(name: &str, body: impl FnOnce() -> T + Send + 'static) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
        let _alive = alive;
        body()
    });
    let thread = thread.expect("the thread starts");
    if ended.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
        panic!("{name} hangs: no result after {TIME_LIMIT:?}");
    }
    thread
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Calls `body` once for each flavour, under the [`watchdog`].
pub fn for_each_flavor(body: impl FnOnce(Flavor) + Clone + Send + 'static) {
    for flavor in Flavor::ALL {
        let body = body.clone();
        watchdog(&format!("{flavor:?}"), move || body(flavor));
    }
}

/// Runs `body` as a task on a new runtime of each flavour, under the [`watchdog`].
pub fn on_both_flavors<F>(body: impl FnOnce() -> F + Clone + Send + 'static)
where
    F: Future<Output = ()> + Send + 'static,
{
    for_each_flavor(move |flavor| {
        let outcome = flavor
            .runtime()
            .block_on(async { tokio_bridge::spawn(body()).await });
        if let Err(error) = outcome {
            panic::resume_unwind(error.into_panic());
        }
    });
}

/// Listens on a free loopback port.
pub async fn listen() -> (TcpListener, std::net::SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0")
        .await
        .expect("loopback can be bound");
    let address = listener.local_addr().expect("a listener has an address");
    (listener, address)
}

/// Returns the connecting and the accepted end of a new loopback connection.
pub async fn tcp_pair() -> (TcpStream, TcpStream) {
    let (listener, address) = listen().await;
    let client = TcpStream::connect(address)
        .await
        .expect("loopback connects");
    let (server, _) = listener.accept().await.expect("the connection is accepted");
    (client, server)
}
