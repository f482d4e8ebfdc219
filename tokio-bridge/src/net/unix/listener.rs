//! A Unix server socket.

use std::io;
use std::path::Path;
use std::task::{Context, Poll};

use tokio::io::Interest;
use tokio::net::unix::SocketAddr;

use super::address;
use super::stream::UnixStream;
use crate::net::shared::descriptor::registered_socket;
use crate::net::shared::source::Source;
use crate::reactor::Direction;

/// A socket that accepts Unix stream connections. Dropping it leaves its file in place.
pub struct UnixListener {
    source: Source<mio::net::UnixListener>,
}

impl UnixListener {
    /// Listens at `path`. On Linux, a leading zero byte marks an abstract name.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        Self::bind_addr(&address::from_path(path.as_ref())?.into())
    }

    /// Listens at that address.
    #[track_caller]
    pub fn bind_addr(socket_addr: &SocketAddr) -> io::Result<Self> {
        let source = Source::new(mio::net::UnixListener::bind_addr(
            &socket_addr.clone().into(),
        )?)?;
        Ok(Self { source })
    }

    /// Waits for a connection, and returns it with its peer's address. If cancelled, it has
    /// accepted nothing.
    pub async fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        let accept = || self.source.accept();
        connection(self.source.when_ready(Interest::READABLE, accept).await?)
    }

    /// The polled form of [`accept`](Self::accept). Only the latest caller's waker is kept.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(UnixStream, SocketAddr)>> {
        let accept = || self.source.accept();
        self.source
            .registration
            .poll_io(cx, Direction::Read, accept)?
            .map(connection)
    }

    /// Returns the address that the listener is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.source().local_addr().map(SocketAddr::from)
    }
}

registered_socket!(UnixListener, std::os::unix::net::UnixListener);

fn connection(
    (stream, peer): (mio::net::UnixStream, std::os::unix::net::SocketAddr),
) -> io::Result<(UnixStream, SocketAddr)> {
    let source = Source::accepted(stream)?;
    Ok((UnixStream { source }, peer.into()))
}
