//! Echo beside busy tasks on glommio, as its documentation advises: a task queue for each, and
//! a latency requirement on the one that serves requests.

use std::io;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use futures::{AsyncReadExt, AsyncWriteExt};
use glommio::net::{TcpListener, TcpStream};
use glommio::{Latency, LocalExecutorBuilder, Shares, executor};

use crate::plan::Busy;
use crate::probe;
use crate::sample::Sample;

const PREEMPTION: Duration = Duration::from_micros(100);

pub fn echo(buffer: usize, busy: Option<Busy>) -> Result<Sample> {
    // glommio panics, and does not return an error, where io_uring is missing or forbidden.
    let runtime = std::panic::catch_unwind(|| {
        LocalExecutorBuilder::default()
            .preempt_timer(PREEMPTION)
            .make()
    })
    .map_err(|_| anyhow!("glommio cannot start: it needs a kernel that allows io_uring"))?
    .map_err(|error| anyhow!("glommio cannot start: {error}"))?;
    runtime.run(async {
        let requests = executor().create_task_queue(
            Shares::default(),
            Latency::Matters(PREEMPTION),
            "requests",
        );
        let background =
            executor().create_task_queue(Shares::default(), Latency::NotImportant, "background");
        for &poll in busy
            .iter()
            .flat_map(|busy| busy.polls.iter().cycle().take(busy.tasks))
        {
            glommio::spawn_local_into(yielding(poll), background)
                .map_err(io::Error::from)?
                .detach();
        }
        glommio::spawn_local_into(accept(buffer), requests)
            .map_err(io::Error::from)?
            .await
    })?;
    bail!("the server stopped")
}

async fn yielding(poll: u64) {
    loop {
        probe::work(poll);
        executor().yield_task_queue_now().await;
    }
}

async fn accept(buffer: usize) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    loop {
        glommio::spawn_local(serve(listener.accept().await?, buffer)).detach();
    }
}

async fn serve(mut stream: TcpStream, buffer: usize) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = vec![0; buffer];
    while let length @ 1.. = stream.read(&mut buffer).await? {
        stream.write_all(&buffer[..length]).await?;
    }
    Ok(())
}
