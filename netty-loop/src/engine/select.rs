//! Netty's `select(oldWakenUp)`: how long to wait, what came back, and when to rebuild.

use std::io;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::control::Control;
use super::driver::Driver;
use super::timers::deadline_after;

/// Up to this many early returns in a row are ordinary; a lower threshold turns rebuilding off.
pub(super) const ORDINARY_EARLY_RETURNS: u32 = 3;
/// The pause that keeps a selector which cannot be cured from taking a whole core.
pub(super) const REST: Duration = Duration::from_millis(1);
/// How long a busy wait spins, and so the longest gap in the work for which spinning pays.
pub(super) const SPIN: Duration = Duration::from_micros(100);

#[derive(Debug)]
pub(super) struct Select {
    rebuild_threshold: u32,
    rebuilds: Backoff,
    spinning_pays: bool,
}

impl Select {
    pub(super) fn new(rebuild_threshold: u32) -> Self {
        let rebuilds = Backoff::new(Duration::from_millis(10), Duration::from_secs(10));
        Self {
            rebuild_threshold,
            rebuilds,
            spinning_pays: true,
        }
    }

    /// Waits until there is something to do, for at most `idle_wait` after `start`.
    pub(super) async fn block(
        &mut self,
        driver: &mut impl Driver,
        control: &Control,
        start: Instant,
        idle_wait: Option<Duration>,
    ) -> io::Result<()> {
        // Everything that a wake announces is read after this swap.
        let old_woken_up = control.take_woken();
        let timeout = [driver.until_next_timer(), idle_wait]
            .into_iter()
            .flatten()
            .min();
        let deadline = timeout.map(|timeout| deadline_after(start, timeout));
        let has_come = |now| deadline.is_some_and(|deadline| now >= deadline);
        let (mut now, mut count) = (start, 0_u32);
        loop {
            // a. The deadline has come.
            if has_come(now) {
                if count == 0 {
                    driver.poll_now()?;
                }
                break;
            }
            // b. A producer saw the flag set, and sent no signal.
            if has_work(driver, control) && control.mark_woken() {
                driver.poll_now()?;
                break;
            }
            // c. Block.
            let polled = driver.wait(deadline).await?;
            count = count.saturating_add(1);
            // d. There is something to do.
            if polled.live > 0
                || polled.signalled
                || old_woken_up
                || control.is_woken()
                || driver.has_tasks()
                || driver.until_next_timer() == Some(Duration::ZERO)
            {
                control.counters.wakeups.add(1);
                break;
            }
            // e. A signal handler ran.
            if polled.interrupted {
                tracing::debug!("a signal interrupted the selector");
                count = 0;
                break;
            }
            // f. An honest timeout.
            now = driver.now();
            if has_come(now) {
                count = 1;
                continue;
            }
            // g. An early return, and perhaps one too many.
            control.counters.early_returns.add(1);
            if self.rebuild_threshold >= ORDINARY_EARLY_RETURNS && count >= self.rebuild_threshold {
                self.recover(driver, control, Fault::Spins(count));
                driver.poll_now()?;
                return Ok(());
            }
        }
        if count > ORDINARY_EARLY_RETURNS {
            tracing::debug!(early_returns = count - 1, "the selector returned early");
        }
        Ok(())
    }

    /// Spins if work has lately come at short intervals, and blocks if that finds none.
    pub(super) async fn busy_wait(
        &mut self,
        driver: &mut impl Driver,
        control: &Control,
        start: Instant,
        idle_wait: Option<Duration>,
    ) -> io::Result<()> {
        let limit = idle_wait.map_or(SPIN, |idle_wait| idle_wait.min(SPIN));
        let mut spun = Duration::ZERO;
        while self.spinning_pays && spun < limit {
            if driver.poll_now()?.live > 0
                || has_work(driver, control)
                || driver.until_next_timer() == Some(Duration::ZERO)
            {
                return Ok(());
            }
            spun = driver.now().saturating_duration_since(start);
        }
        let idle_wait = idle_wait.map(|idle_wait| idle_wait.saturating_sub(spun));
        self.block(driver, control, start + spun, idle_wait).await?;
        self.spinning_pays = driver.now().saturating_duration_since(start) < SPIN;
        Ok(())
    }

    /// Rebuilds a faulty selector, or rests if that was tried too recently.
    #[cold]
    pub(super) fn recover(&mut self, driver: &mut impl Driver, control: &Control, fault: Fault) {
        if !self.rebuilds.allow(driver.now()) {
            if !driver.has_tasks() {
                driver.rest(REST);
            }
            return;
        }
        match fault {
            Fault::Spins(early_returns) => {
                tracing::warn!(early_returns, "the selector keeps returning early");
            }
            Fault::Fails(error) => tracing::warn!(%error, "the selector failed"),
        }
        rebuild(driver, control);
    }
}

/// What is wrong with a selector.
pub(super) enum Fault {
    Spins(u32),
    Fails(io::Error),
}

fn has_work(driver: &mut impl Driver, control: &Control) -> bool {
    driver.has_tasks() || control.rebuild_requested()
}

#[cold]
pub(super) fn rebuild(driver: &mut impl Driver, control: &Control) {
    match driver.rebuild() {
        Ok(moved) => {
            control.counters.rebuilds.add(1);
            tracing::info!(moved, "rebuilt the selector");
        }
        Err(error) => tracing::warn!(%error, "could not open a new selector; keeping the old one"),
    }
}
