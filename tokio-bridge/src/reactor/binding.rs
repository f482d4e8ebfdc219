//! Which loop's selector a descriptor is in, and when it moves to another.

use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::sync::{Arc, OnceLock};

use netty_loop::engine::Token;
use tokio::io::Interest;

use crate::poller::{Cork, Source};
use crate::primitives::{Mutex, lock};
use crate::scheduler::{Group, seat};

const UNBOUND: u32 = u32::MAX;
/// Waits in a row on other loops after which a descriptor moves. Two loops that take turns with it
/// never get that far.
const PATIENCE: u8 = 3;

pub(super) struct Binding {
    group: Arc<Group>,
    pub(super) source: Arc<Source>,
    fd: RawFd,
    interest: Interest,
    /// Changed only while `token` is locked.
    home: AtomicU32,
    token: Mutex<Option<Token>>,
    foreign_waits: AtomicU8,
    cork: OnceLock<Arc<Cork>>,
}

impl Binding {
    pub(super) fn new(group: Arc<Group>, fd: RawFd, interest: Interest) -> Self {
        Self {
            group,
            source: Arc::default(),
            fd,
            interest,
            home: AtomicU32::new(UNBOUND),
            token: Mutex::new(None),
            cork: OnceLock::new(),
            // Where it was made says little about where it will be used.
            foreign_waits: AtomicU8::new(PATIENCE - 1),
        }
    }

    /// Joins a selector, if the descriptor is in none yet.
    #[inline]
    pub(super) fn ensure(&self) -> io::Result<()> {
        if self.home.load(Relaxed) != UNBOUND {
            return Ok(());
        }
        self.move_to(
            self.polling_loop()
                .unwrap_or(self.fd as usize % self.group.loops.len()),
        )
    }

    /// Notes that the caller has begun to wait, and follows it to its loop if it is the only user.
    #[inline]
    pub(super) fn follow_waiter(&self) {
        if self.group.loops.len() == 1 {
            return;
        }
        let Some(here) = self.polling_loop() else {
            return;
        };
        let at_home = self.home.load(Relaxed) as usize == here;
        let foreign_waits = if at_home {
            0
        } else {
            self.foreign_waits.load(Relaxed).saturating_add(1)
        };
        self.foreign_waits.store(foreign_waits, Relaxed);
        if foreign_waits >= PATIENCE && self.source.waiting() <= 1 {
            self.foreign_waits.store(0, Relaxed);
            // On failure it stays where it is, which is slower but right.
            let _ = self.move_to(here);
        }
    }

    /// Calls `send` with the flags for one TCP write.
    #[inline]
    pub(super) fn write(&self, send: impl FnOnce(i32) -> io::Result<usize>) -> io::Result<usize> {
        if !self.group.settings.batch_writes {
            return send(0);
        }
        seat::within(&self.group, |seat| match seat {
            Some(seat) => {
                let cork = self.cork.get_or_init(|| Arc::new(Cork::new(self.fd)));
                cork.write(&seat.event_loop().written, || seat.drives_loop(), send)
            }
            None => send(0),
        })
    }

    #[inline]
    fn polling_loop(&self) -> Option<usize> {
        seat::within(&self.group, |seat| seat.map(|seat| seat.index))
    }

    /// The new selector reports the descriptor's present state, so no event falls between the two.
    fn move_to(&self, index: usize) -> io::Result<()> {
        let mut token = lock(&self.token);
        let home = self.home.load(Relaxed) as usize;
        if home != index {
            let joined =
                self.group.loops[index]
                    .poller
                    .register(self.fd, self.interest, &self.source)?;
            if let Some(left) = token.replace(joined) {
                self.group.loops[home].poller.deregister(left);
            }
            self.home.store(index as u32, Relaxed);
        }
        Ok(())
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        self.cork.get().inspect(|cork| cork.close());
        if let Ok(Some(token)) = self.token.get_mut() {
            self.group.loops[*self.home.get_mut() as usize]
                .poller
                .deregister(*token);
        }
    }
}
