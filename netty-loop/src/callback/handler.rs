//! I/O handlers, and registering their sources.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::panic::Location;

use mio::Interest;

use super::error::{Cause, Reason, Rejected};
use super::lifecycle::State;
use super::state::{Binding, Context, Key, Next, Op};
use crate::engine::{Origin, Readiness, Token};

/// What to do when a source is ready. For one event the order is connected, writable, readable.
///
/// Readiness is edge-triggered: return [`Next::Wait`] only once the source would block, and
/// [`Next::Again`] to let others go first. An error ends the registration, except that
/// `WouldBlock` stands for `Wait` and `Interrupted` for `Again`, so `?` does the right thing.
///
/// A hang-up or a pending error counts as ready in each registered direction, where the next
/// read or write reports it.
#[allow(unused_variables)]
pub trait Handler: Sized + 'static {
    /// What is watched. The loop owns it, so it cannot be closed while it is in the selector.
    type Source: AsFd + 'static;

    /// The connect of a source given to [`Context::register_connecting`] has succeeded.
    fn connected(&mut self, io: &Io<'_, Self::Source>) -> io::Result<()> {
        Ok(())
    }

    /// A write may succeed.
    fn writable(&mut self, io: &Io<'_, Self::Source>) -> io::Result<Next> {
        Ok(Next::Wait)
    }

    /// A read or an accept may succeed.
    fn readable(&mut self, io: &Io<'_, Self::Source>) -> io::Result<Next> {
        Ok(Next::Wait)
    }

    /// The registration has ended. `source` is out of the selector, to drop or to register
    /// elsewhere.
    fn unregistered(self, source: Self::Source, cause: Cause, cx: &Context) {}
}

/// One call of a [`Handler`]: its source, and the loop that calls it.
#[derive(Debug)]
pub struct Io<'a, S> {
    source: &'a S,
    token: Token,
    readiness: Readiness,
    cx: &'a Context,
}

impl<'a, S> Io<'a, S> {
    /// The source. A shared reference to a socket can read and write.
    pub fn source(&self) -> &'a S {
        self.source
    }

    /// The name of this registration on its loop.
    pub fn token(&self) -> Token {
        self.token
    }

    /// What the selector has reported. A closed flag, once set, stays set.
    pub fn readiness(&self) -> Readiness {
        self.readiness
    }

    /// The loop.
    pub fn context(&self) -> &'a Context {
        self.cx
    }
}

/// The token of a new registration, or its source and handler back.
type Registered<H> = Result<Token, Rejected<(<H as Handler>::Source, H)>>;

impl Context {
    /// Calls `handler` whenever `source` is ready for `interest`.
    ///
    /// The descriptor is made non-blocking, and with it any duplicate.
    #[track_caller]
    pub fn register<H: Handler>(
        &self,
        source: H::Source,
        interest: Interest,
        handler: H,
    ) -> Registered<H> {
        self.bind(source, interest, handler, false)
    }

    /// As [`register`](Self::register), for a socket whose connect is under way.
    ///
    /// The handler's first call is [`connected`](Handler::connected), or else
    /// [`unregistered`](Handler::unregistered) with the connect's error.
    #[track_caller]
    pub fn register_connecting<H: Handler>(
        &self,
        source: H::Source,
        interest: Interest,
        handler: H,
    ) -> Registered<H> {
        self.bind(source, interest, handler, true)
    }

    #[track_caller]
    fn bind<H: Handler>(
        &self,
        source: H::Source,
        interest: Interest,
        handler: H,
        connecting: bool,
    ) -> Registered<H> {
        if self.shared().lifecycle.state() >= State::ShuttingDown {
            return Err(Rejected::new(Reason::Shutdown, (source, handler)));
        }
        let key = Key {
            binding: None,
            interest,
            connecting,
            queued: false,
            readiness: Readiness::default(),
        };
        let fd = source.as_fd();
        let mut sources = self.sources.borrow_mut();
        let registered = sources
            .registry
            .register(fd.as_raw_fd(), key.watched(), key);
        let token = match registered {
            Ok(token) => token,
            Err((error, _)) => return Err(Rejected::new(Reason::System(error), (source, handler))),
        };
        // This comes second, so that a descriptor which the selector refuses goes back as it was.
        if let Err(error) = rustix::io::ioctl_fionbio(fd, true) {
            sources.registry.deregister(token);
            return Err(Rejected::new(
                Reason::System(error.into()),
                (source, handler),
            ));
        }
        if let Some(key) = sources.registry.owner(token) {
            let origin = Location::caller();
            key.binding = Some(Box::new(Bound {
                source,
                handler,
                origin,
            }));
        }
        sources.publish(self);
        Ok(token)
    }

    /// Changes what a registration waits for. Readiness that it already has is reported again.
    pub fn set_interest(&self, token: Token, interest: Interest) -> io::Result<()> {
        let registry = &mut self.sources.borrow_mut().registry;
        let ended = || io::Error::new(io::ErrorKind::NotFound, "the registration has ended");
        let connecting = registry.owner(token).ok_or_else(ended)?.connecting;
        registry.reregister(token, watched(interest, connecting))?;
        registry.owner(token).ok_or_else(ended)?.interest = interest;
        Ok(())
    }

    /// Ends a registration of this loop, and returns whether it was live.
    ///
    /// Its handler gets no further event, and is told after the current callback has returned.
    pub fn deregister(&self, token: Token) -> bool {
        let mut sources = self.sources.borrow_mut();
        let ended = sources.end(token, Cause::Requested);
        sources.publish(self);
        ended
    }
}

impl Key {
    fn watched(&self) -> Interest {
        watched(self.interest, self.connecting)
    }
}

/// The end of a connect shows as writability.
fn watched(interest: Interest, connecting: bool) -> Interest {
    match connecting {
        true => interest | Interest::WRITABLE,
        false => interest,
    }
}

struct Bound<H: Handler> {
    source: H::Source,
    handler: H,
    origin: Origin,
}

impl<H: Handler> Binding for Bound<H> {
    fn origin(&self) -> Origin {
        self.origin
    }

    fn call(&mut self, op: Op, token: Token, ready: Readiness, cx: &Context) -> io::Result<Next> {
        let io = Io {
            source: &self.source,
            token,
            readiness: ready,
            cx,
        };
        let result = match op {
            Op::Connect => {
                rustix::net::sockopt::socket_error(&self.source)??;
                cx.finish_connect(token)?;
                self.handler.connected(&io).map(|()| Next::Wait)
            }
            Op::Write => self.handler.writable(&io),
            Op::Read => self.handler.readable(&io),
        };
        result.or_else(|error| match error.kind() {
            io::ErrorKind::WouldBlock => Ok(Next::Wait),
            io::ErrorKind::Interrupted => Ok(Next::Again),
            _ => Err(error),
        })
    }

    fn unregistered(self: Box<Self>, cause: Cause, cx: &Context) {
        self.handler.unregistered(self.source, cause, cx);
    }
}
