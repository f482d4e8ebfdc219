//! An echo server on netty-loop's callbacks: the bridge's loop, with no futures above it.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Result, bail};
use netty_loop::{Builder, Handler, Interest, Io, Next};

use super::pump::Echo;
use crate::listen;
use crate::sample::Sample;

pub fn echo(buffer: usize) -> Result<Sample> {
    let listener = listen::tcp()?;
    let event_loop = Builder::new().build()?;
    event_loop
        .submit(move |context| context.register(listener, Interest::READABLE, Accept { buffer }))?
        .wait()??;
    event_loop.await_termination(Duration::MAX)?;
    bail!("the server stopped")
}

struct Accept {
    buffer: usize,
}

impl Handler for Accept {
    type Source = TcpListener;

    fn readable(&mut self, io: &Io<'_, TcpListener>) -> io::Result<Next> {
        let (stream, _) = io.source().accept()?;
        io.context().register(
            stream,
            Interest::READABLE | Interest::WRITABLE,
            Echo::new(self.buffer),
        )?;
        Ok(Next::Again)
    }
}

impl Handler for Echo {
    type Source = TcpStream;

    fn readable(&mut self, io: &Io<'_, TcpStream>) -> io::Result<Next> {
        let open = self.pump(io.source(), io.readiness().read_closed)?;
        Ok(if open { Next::Wait } else { Next::Close })
    }

    fn writable(&mut self, io: &Io<'_, TcpStream>) -> io::Result<Next> {
        if self.is_backed_up() {
            self.readable(io)
        } else {
            Ok(Next::Wait)
        }
    }
}
