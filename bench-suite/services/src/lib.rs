//! What both services share. Their arguments are the flavour and the number of busy tasks.

#[path = "../../src/listen.rs"]
pub mod listen;
#[path = "../../src/probe.rs"]
pub mod probe;

use tokio::net::TcpListener;
use tokio::runtime::Builder;

pub type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

const POLL_MICROS: u64 = 20;

/// Serves on one thread, beside the busy tasks.
pub fn run<F>(serve: fn(TcpListener) -> F) -> Outcome
where
    F: Future<Output = Outcome> + Send + 'static,
{
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (mut builder, busy_tasks) = match &arguments[..] {
        [flavour, tasks] if flavour == "current" => (Builder::new_current_thread(), tasks),
        [flavour, tasks] if flavour == "multi" => (Builder::new_multi_thread(), tasks),
        _ => return Err("expected `current` or `multi`, and a number of busy tasks".into()),
    };
    let busy_tasks: usize = busy_tasks.parse()?;
    let runtime = builder.worker_threads(1).enable_all().build()?;
    probe::answer_runner();
    runtime.block_on(runtime.spawn(async move {
        for _ in 0..busy_tasks {
            tokio::spawn(background_job());
        }
        serve(TcpListener::from_std(listen::tcp()?)?).await
    }))?
}

async fn background_job() {
    loop {
        probe::work(POLL_MICROS);
        tokio::task::yield_now().await;
    }
}
