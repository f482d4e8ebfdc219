//! An echo server on mio alone: what the kernel allows, with no runtime.

use std::io::ErrorKind;

use anyhow::Result;
use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token};
use slab::Slab;

use super::pump::Echo;
use crate::listen;
use crate::nonblocking::unless_blocked;
use crate::sample::Sample;

const LISTENER: Token = Token(usize::MAX);

pub fn echo(buffer: usize) -> Result<Sample> {
    let mut poll = Poll::new()?;
    let mut events = Events::with_capacity(1024);
    let mut listener = TcpListener::from_std(listen::tcp()?);
    poll.registry()
        .register(&mut listener, LISTENER, Interest::READABLE)?;
    let mut connections = Slab::new();
    loop {
        match poll.poll(&mut events, None) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        }
        for event in &events {
            let Token(key) = event.token();
            if event.token() == LISTENER {
                while let Some((mut stream, _)) = unless_blocked(listener.accept())? {
                    let token = Token(connections.vacant_key());
                    poll.registry().register(
                        &mut stream,
                        token,
                        Interest::READABLE | Interest::WRITABLE,
                    )?;
                    connections.insert((stream, Echo::new(buffer)));
                }
            } else if let Some((stream, echo)) = connections.get_mut(key)
                && !matches!(echo.pump(stream, event.is_read_closed()), Ok(true))
            {
                connections.remove(key);
            }
        }
    }
}
