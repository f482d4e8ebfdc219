//! A TCP server socket.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use tokio::io::Interest;
use tokio::net::ToSocketAddrs;

use super::stream::TcpStream;
use crate::net::shared::descriptor::registered_socket;
use crate::net::shared::options::{socket_option, ttl_option};
use crate::net::shared::resolve::first_that_works;
use crate::net::shared::source::Source;
use crate::reactor::Direction;

/// A socket that accepts TCP connections. Each one joins the loop that first polls it.
pub struct TcpListener {
    pub(super) source: Source<mio::net::TcpListener>,
}

impl TcpListener {
    /// Listens on the first address of `addr` that can be bound, with `SO_REUSEADDR` set. Port 0
    /// asks for any free port. [`TcpSocket`](crate::net::TcpSocket) offers other settings.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        first_that_works(addr, |address| async move {
            let source = Source::new(mio::net::TcpListener::bind(address)?)?;
            Ok(Self { source })
        })
        .await
    }

    /// Waits for a connection, and returns it with its peer's address. If cancelled, it has
    /// accepted nothing.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let accept = || self.source.accept();
        connection(self.source.when_ready(Interest::READABLE, accept).await?)
    }

    /// The polled form of [`accept`](Self::accept). Only the latest caller's waker is kept.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        let accept = || self.source.accept();
        self.source
            .registration
            .poll_io(cx, Direction::Read, accept)?
            .map(connection)
    }

    /// Returns the address that the listener is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.source().local_addr()
    }

    ttl_option!();
}

registered_socket!(TcpListener, std::net::TcpListener);

fn connection(
    (stream, peer): (mio::net::TcpStream, SocketAddr),
) -> io::Result<(TcpStream, SocketAddr)> {
    let source = Source::accepted(stream)?;
    Ok((TcpStream { source }, peer))
}
