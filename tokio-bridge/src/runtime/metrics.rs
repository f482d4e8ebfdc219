//! tokio's stable metrics.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use crate::scheduler::Group;

/// A live view of a runtime. [`Handle::loop_metrics`](super::Handle::loop_metrics) tells more.
#[derive(Clone)]
pub struct RuntimeMetrics(pub(super) Arc<Group>);

impl UnwindSafe for RuntimeMetrics {}
impl RefUnwindSafe for RuntimeMetrics {}

impl RuntimeMetrics {
    /// How many worker threads, and so how many loops, the runtime has.
    pub fn num_workers(&self) -> usize {
        self.0.loops.len()
    }

    /// How many tasks on the loops have not finished. Tasks spawned on real tokio are not counted.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.alive()
    }

    /// How many tasks other threads have queued, which no loop has picked up yet.
    pub fn global_queue_depth(&self) -> usize {
        self.0
            .loops
            .iter()
            .map(|event_loop| event_loop.inbox().len())
            .sum()
    }

    /// How long worker thread `worker` has been busy. Panics if there is no such worker.
    #[cfg(target_has_atomic = "64")]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        self.0.real.metrics().worker_total_busy_duration(worker)
    }

    /// How often worker thread `worker` has parked. Panics if there is no such worker.
    #[cfg(target_has_atomic = "64")]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.0.real.metrics().worker_park_count(worker)
    }

    /// How often worker thread `worker` has parked or unparked: odd while it is parked.
    /// Panics if there is no such worker.
    #[cfg(target_has_atomic = "64")]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.0.real.metrics().worker_park_unpark_count(worker)
    }
}

impl fmt::Debug for RuntimeMetrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuntimeMetrics").finish_non_exhaustive()
    }
}
