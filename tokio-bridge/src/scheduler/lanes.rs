//! The run queues of one loop or `LocalSet`.

use std::collections::VecDeque;

use netty_loop::engine::Lane;

use crate::cell::Runnable;

/// Tasks that yielded wait for the task lane to empty, or for this many polls. Programs written for
/// tokio count on a yield letting about so much other work run.
pub(crate) const POLLS_PER_YIELD: usize = 61;

#[derive(Default)]
pub(crate) struct Lanes {
    /// Indexed by [`Lane`].
    queues: [VecDeque<Runnable>; 3],
    yielded: VecDeque<Runnable>,
    polls_since_release: usize,
    /// How far into the due lane its last lesser heir is.
    burst_left: usize,
    /// Everything shares the task lane, so that the order does not depend on timing.
    single_file: bool,
}

impl Lanes {
    #[inline]
    pub(crate) fn push(&mut self, task: Runnable) {
        let ticket = task.metadata().ticket();
        if ticket.yielded {
            if self.yielded.is_empty() {
                self.polls_since_release = 0;
            }
            self.yielded.push_back(task);
        } else {
            let lane = if self.single_file {
                Lane::Task
            } else if self.burst_left > 0 && ticket.is_heir() {
                // A connection that overtook the rest of its own burst would write once for each.
                Lane::Due
            } else {
                ticket.lane
            };
            if lane == Lane::Due && ticket.is_lesser_heir() {
                self.burst_left = self.queues[Lane::Due as usize].len() + 1;
            }
            self.queues[lane as usize].push_back(task);
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self, lane: Lane) -> Option<Runnable> {
        let task = self.queues[lane as usize].pop_front()?;
        self.polls_since_release += 1;
        self.burst_left = self
            .burst_left
            .saturating_sub(usize::from(lane == Lane::Due));
        Some(task)
    }

    /// Starts a turn, after the selector has been polled.
    #[inline]
    pub(crate) fn begin_turn(&mut self, single_file: bool) {
        self.single_file = single_file;
        let tasks = &mut self.queues[Lane::Task as usize];
        if tasks.is_empty() {
            std::mem::swap(tasks, &mut self.yielded);
        } else if self.polls_since_release >= POLLS_PER_YIELD {
            tasks.append(&mut self.yielded);
        }
    }

    #[inline]
    pub(crate) fn io_depth(&self) -> usize {
        self.queues[Lane::Io as usize].len() + self.queues[Lane::Due as usize].len()
    }

    #[inline]
    pub(crate) fn task_depth(&self) -> usize {
        self.queues[Lane::Task as usize].len() + self.yielded.len()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.io_depth() + self.task_depth()
    }

    pub(crate) fn has_unyielded(&self) -> bool {
        self.len() > self.yielded.len()
    }

    pub(super) fn first_for_io(&self) -> Option<&Runnable> {
        self.queues[Lane::Io as usize].front()
    }

    /// Removes the newer half of each queue. Odd entries alternate, so that half of all go.
    pub(super) fn split(&mut self) -> Vec<Runnable> {
        let mut taken = Vec::with_capacity(self.len() / 2);
        let mut seen = 0;
        self.burst_left = 0;
        for queue in self.queues.iter_mut().chain([&mut self.yielded]) {
            seen += queue.len();
            let keep = queue.len() - (seen / 2 - taken.len());
            taken.extend(queue.drain(keep..));
        }
        taken
    }

    pub(crate) fn take_all(&mut self) -> Vec<Runnable> {
        let queues = self.queues.iter_mut().chain([&mut self.yielded]);
        queues.flat_map(std::mem::take).collect()
    }
}
