//! What only Linux has: an alarm that a selector can wait on, finer than a millisecond.

pub(super) use os::{Alarm, open_alarm};

#[cfg(target_os = "linux")]
mod os {
    use std::io;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::time::Duration;

    use mio::{Interest, Registry, Token, unix::SourceFd};
    use rustix::time::{
        self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec,
    };

    /// A timerfd. It is never read: each expiry is a new edge, and setting it clears the count.
    #[derive(Debug)]
    pub(crate) struct Alarm(OwnedFd);

    pub(crate) fn open_alarm(registry: &Registry, token: Token) -> io::Result<Option<Alarm>> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let fd = time::timerfd_create(TimerfdClockId::Monotonic, flags)?;
        registry.register(&mut SourceFd(&fd.as_raw_fd()), token, Interest::READABLE)?;
        Ok(Some(Alarm(fd)))
    }

    impl Alarm {
        pub(crate) fn set(&self, delay: Duration) -> io::Result<()> {
            // Zero would disarm it.
            let delay = delay.max(Duration::from_nanos(1));
            let once = Itimerspec {
                it_interval: Timespec::default(),
                it_value: Timespec::try_from(delay).map_err(io::Error::other)?,
            };
            time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            Ok(())
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    use std::io;
    use std::time::Duration;

    use mio::{Registry, Token};

    #[derive(Debug)]
    pub(crate) enum Alarm {}

    pub(crate) fn open_alarm(_: &Registry, _: Token) -> io::Result<Option<Alarm>> {
        Ok(None)
    }

    impl Alarm {
        pub(crate) fn set(&self, _: Duration) -> io::Result<()> {
            match *self {}
        }
    }
}
