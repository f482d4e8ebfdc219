//! The task workloads on one thread of smol's executor.

use anyhow::{Result, bail};

use crate::plan::Operation;
use crate::sample::Sample;
use crate::stopwatch::{self, Limit};

#[expect(
    clippy::duplicate_mod,
    reason = "one source is compiled for each runtime"
)]
#[path = "../workloads/spawn.rs"]
mod spawn;

static EXECUTOR: smol::Executor<'static> = smol::Executor::new();

/// smol under the names that the workloads use.
mod rt {
    pub use smol::future as task;

    pub fn spawn<F>(future: F) -> smol::Task<Result<F::Output, std::convert::Infallible>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        super::EXECUTOR.spawn(async { Ok(future.await) })
    }
}

pub fn repeat(operation: Operation, size: usize, limit: Limit) -> Result<Sample> {
    let task = match operation {
        Operation::SpawnJoin => {
            EXECUTOR.spawn(stopwatch::repeat(limit, move || spawn::spawn_join(size)))
        }
        Operation::Yield => EXECUTOR.spawn(stopwatch::repeat(limit, move || spawn::yields(size))),
        _ => bail!("smol cannot run this operation"),
    };
    Ok(smol::future::block_on(EXECUTOR.run(task)))
}
