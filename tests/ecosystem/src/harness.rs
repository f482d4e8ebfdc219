//! Runs a test on both flavours, and checks which runtime did its work.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::TcpListener;

/// Only a hang takes this long.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Makes two tests of each `async fn(Witness)`.
macro_rules! on_both_flavours {
    ($($test:ident),+) => {$(
        mod $test {
            #[tokio::test(flavor = "current_thread")]
            async fn current_thread() {
                crate::harness::run(super::$test).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn multi_thread() {
                crate::harness::run(super::$test).await;
            }
        }
    )+};
}

/// Collects evidence from inside handlers and tasks, where a library could swallow a panic.
#[derive(Clone, Default)]
pub struct Witness(Arc<Mutex<Vec<bool>>>);

impl Witness {
    /// Records whether the expected runtime polls the caller and watches its sockets.
    pub fn sees_sockets(&self) {
        self.record(Resource::Socket);
    }

    /// Records whether the expected runtime polls the caller and holds its timers.
    pub fn sees_timers(&self) {
        self.record(Resource::Timer);
    }

    fn record(&self, resource: Resource) {
        self.0.lock().unwrap().push(is_expected_runtime(resource));
    }
}

enum Resource {
    Socket,
    Timer,
}

#[cfg(feature = "switched")]
fn is_expected_runtime(resource: Resource) -> bool {
    let loops = tokio::runtime::Handle::current().loop_metrics();
    let is_in_use = loops.iter().any(|metrics| match resource {
        Resource::Socket => metrics.registrations > 0,
        Resource::Timer => metrics.timers > 0,
    });
    tokio::runtime::loop_index().is_some() && is_in_use
}

/// Once switched, what the bridge re-exports is named `tokio_stock::…`.
#[cfg(not(feature = "switched"))]
fn is_expected_runtime(_: Resource) -> bool {
    std::any::type_name::<tokio::sync::Notify>().starts_with("tokio::")
}

/// Runs `test` as a task, since a multi-thread runtime polls its root future off the workers.
pub async fn run<F: Future<Output = ()> + Send + 'static>(test: fn(Witness) -> F) {
    let witness = Witness::default();
    let task = tokio::spawn(test(witness.clone()));
    // The limit is kept on a thread, because `sees_timers` would count a timer of our own.
    let (finished, wait) = std::sync::mpsc::channel::<()>();
    let watchdog = tokio::task::spawn_blocking(move || wait.recv_timeout(TIME_LIMIT));
    tokio::select! {
        outcome = task => outcome.unwrap(),
        _ = watchdog => panic!("the test hung"),
    }
    drop(finished);
    let seen = witness.0.lock().unwrap();
    assert!(!seen.is_empty(), "the test never looked at its runtime");
    assert!(
        !seen.contains(&false),
        "not all on the expected runtime: {seen:?}"
    );
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A reqwest client that no proxy setting can send away from loopback.
pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub async fn get(address: SocketAddr) -> reqwest::Response {
    let response = client().get(format!("http://{address}/")).send().await;
    response.unwrap().error_for_status().unwrap()
}

/// Larger than a socket's buffers, so that writers have to wait for readers.
pub fn large_text() -> String {
    (0..1_000_000).map(|number| format!("{number} ")).collect()
}
