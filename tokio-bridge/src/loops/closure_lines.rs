//! The lines in which long closures wait for their turn, each on its own thread of the blocking pool.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use crate::os;
use crate::policy::{ClosureTurns, Nanos, SiteId};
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
    pub(super) fn run(&self, site: SiteId, loops: usize, work: impl FnOnce()) {
        let must_wait = self.with(site, |line| line.turns.are_taken());
        // Loops that are pinned each to a core hide the others from this thread.
        let turn = must_wait.then(|| self.wait_for_turn(site, os::cores().max(loops)));
        let before = os::own_usage();
        work();
        let usage = before.zip(os::own_usage());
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
