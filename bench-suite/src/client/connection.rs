//! One of the client's sockets, with its conversation.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use socket2::{Domain, Socket, Type};

use super::codec::{Codec, Echo, Http1};
use super::http2::Http2;
use crate::nonblocking::unless_blocked;
use crate::plan::{FRAME, Protocol};

/// One source address has too few ports for the largest sizes, so they use several of loopback's.
const CONNECTIONS_PER_ADDRESS: usize = 10_000;

pub struct Connection {
    index: usize,
    datagrams: bool,
    socket: Option<Socket>,
    codec: Box<dyn Codec>,
    output: Vec<u8>,
    written: usize,
}

impl Connection {
    pub fn new(index: usize, protocol: Protocol, mark: u8) -> Self {
        let codec: Box<dyn Codec> = match protocol {
            Protocol::Echo { length, count } => Box::new(Echo::new(length * count, mark, index)),
            Protocol::Udp => Box::new(Echo::new(FRAME, mark, index)),
            Protocol::Http1 => Box::new(Http1::default()),
            Protocol::Http2 => Box::new(Http2::new(false)),
            Protocol::Grpc => Box::new(Http2::new(true)),
        };
        Self {
            index,
            datagrams: protocol == Protocol::Udp,
            socket: None,
            codec,
            output: Vec::new(),
            written: 0,
        }
    }

    /// Queues a request, and starts to connect if the connection is closed.
    pub fn request(&mut self, due: Instant, port: u16, registry: &Registry) -> Result<()> {
        if self.socket.is_none() {
            self.socket = Some(
                self.connect(port, registry)
                    .context("cannot connect to the server")?,
            );
        }
        self.codec.request(due, &mut self.output);
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        let Some(socket) = &mut self.socket else {
            return Ok(());
        };
        while self.written < self.output.len() {
            match unless_blocked(socket.write(&self.output[self.written..]))
                .context("a request could not be sent")?
            {
                Some(length) => self.written += length,
                None => return Ok(()),
            }
        }
        self.output.clear();
        self.written = 0;
        Ok(())
    }

    /// Reads what has arrived, and pushes the due time of each request that is now answered.
    pub fn receive(
        &mut self,
        peer_closed: bool,
        buffer: &mut [u8],
        answered: &mut Vec<Instant>,
    ) -> Result<()> {
        let Some(socket) = &mut self.socket else {
            return Ok(());
        };
        while let Some(length) =
            unless_blocked(socket.read(buffer)).context("a connection failed")?
        {
            ensure!(length > 0, "the server closed a connection");
            self.codec
                .receive(&buffer[..length], &mut self.output, answered)?;
            // A short read has drained a stream, and only one datagram is ever on its way.
            if length < buffer.len() && !peer_closed {
                break;
            }
        }
        Ok(())
    }

    pub fn close(&mut self) {
        self.socket = None;
    }

    pub fn outstanding(&self) -> Vec<Instant> {
        self.codec.outstanding()
    }

    fn connect(&self, port: u16, registry: &Registry) -> std::io::Result<Socket> {
        let kind = if self.datagrams {
            Type::DGRAM
        } else {
            Type::STREAM
        };
        let socket = Socket::new(Domain::IPV4, kind.nonblocking(), None)?;
        if !self.datagrams {
            socket.set_tcp_nodelay(true)?;
            // Closing with a reset leaves no TIME_WAIT entries to slow down the next subject.
            socket.set_linger(Some(Duration::ZERO))?;
        }
        if let address @ 1.. = self.index / CONNECTIONS_PER_ADDRESS {
            let source = Ipv4Addr::from_bits(Ipv4Addr::LOCALHOST.to_bits() + address as u32);
            socket.bind(&SocketAddr::from((source, 0)).into())?;
        }
        match socket.connect(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into()) {
            Err(error)
                if error.raw_os_error() == Some(rustix::io::Errno::INPROGRESS.raw_os_error()) => {}
            result => result?,
        }
        let interest = if self.datagrams {
            Interest::READABLE
        } else {
            Interest::READABLE | Interest::WRITABLE
        };
        registry.register(
            &mut SourceFd(&socket.as_raw_fd()),
            Token(self.index),
            interest,
        )?;
        Ok(socket)
    }
}
