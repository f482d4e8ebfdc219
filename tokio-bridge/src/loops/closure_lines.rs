//! The lines in which long closures wait for their turn, each on its own thread of the blocking pool.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use crate::os;
use crate::policy::{ClosureTurns, Nanos, SiteId, ThreadUsage};
use crate::primitives::{self, Mutex, Parker, lock};

#[derive(Default)]
struct Line {
    turns: ClosureTurns,
    /// Only the first watches the time. It is woken when a turn ends, and wakes the next as it leaves.
    waiting: VecDeque<Arc<Parker>>,
}

#[derive(Default)]
pub(crate) struct ClosureLines(Mutex<BTreeMap<SiteId, Line>>);

impl ClosureLines {
    /// Runs `work`, which must not unwind, in its turn among the closures from `site`.
    /// It returns what its thread had done before and after.
    pub(super) fn run(
        &self,
        site: SiteId,
        loops: usize,
        work: impl FnOnce() -> Option<(ThreadUsage, ThreadUsage)>,
    ) {
        let must_wait = self.with(site, |line| line.turns.are_taken());
        // Loops that are pinned each to a core hide the others from this thread.
        let turn = must_wait.then(|| self.wait_for_turn(site, os::cores().max(loops)));
        let usage = work();
        self.with_first_woken(site, |line| {
            turn.into_iter().for_each(|end| line.turns.finish(end));
            if let Some((before, after)) = usage {
                line.turns.learn(before, after);
            }
        });
    }

    /// Returns the end of the turn.
    fn wait_for_turn(&self, site: SiteId, cores: usize) -> Nanos {
        let own = Arc::<Parker>::default();
        self.with(site, |line| line.waiting.push_back(own.clone()));
        loop {
            let now = primitives::nanos();
            let answer = self.with(site, |line| {
                Arc::ptr_eq(&line.waiting[0], &own).then(|| line.turns.begin(now, cores))
            });
            match answer {
                Some(Ok(end)) => {
                    self.with_first_woken(site, |line| drop(line.waiting.pop_front()));
                    return end;
                }
                Some(Err(retry)) => own.park(Some(Duration::from_nanos(retry - now))),
                None => own.park(None),
            };
        }
    }

    fn with<R>(&self, site: SiteId, body: impl FnOnce(&mut Line) -> R) -> R {
        body(lock(&self.0).entry(site).or_default())
    }

    /// The wake follows the unlocking, since the thread that it wakes may preempt this one.
    fn with_first_woken(&self, site: SiteId, change: impl FnOnce(&mut Line)) {
        let first = self.with(site, |line| {
            change(line);
            line.waiting.front().cloned()
        });
        first.iter().for_each(|first| first.unpark());
    }
}

#[cfg(all(test, not(netty_loom)))]
mod tests {
    use std::thread;

    use super::*;

    const SITE: SiteId = SiteId(1);

    #[test]
    fn each_starts_in_order_when_the_one_before_has_finished() {
        let (lines, started) = (ClosureLines::default(), Mutex::new(Vec::new()));
        // So costly that no turn ends by itself.
        let usage = |cpu_time| ThreadUsage {
            cpu_time,
            sleeps: 0,
        };
        lines.with(SITE, |line| {
            while !line.turns.are_taken() {
                line.turns.learn(usage(0), usage(1 << 40));
            }
        });
        let finish = |end| lines.with_first_woken(SITE, |line| line.turns.finish(end));
        let first = lines.wait_for_turn(SITE, 1);
        thread::scope(|scope| {
            for place in 0..8 {
                let (lines, started) = (&lines, &started);
                let waiter = scope.spawn(move || {
                    let end = lines.wait_for_turn(SITE, 1);
                    lock(started).push(place);
                    finish(end);
                });
                while lines.with(SITE, |line| line.waiting.len()) <= place {
                    assert!(!waiter.is_finished(), "it did not wait");
                    thread::yield_now();
                }
            }
            finish(first);
        });
        assert_eq!(*lock(&started), Vec::from_iter(0..8));
    }
}
