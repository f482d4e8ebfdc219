//! A TCP echo server: one loop accepts, and a group of loops serves the connections.
//!
//! With no argument it talks to itself and ends. Given a port, it serves on loopback until killed.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use netty_loop::{Builder, Cause, Context, Group, Handler, Interest, Io, Next};

thread_local! {
    /// A loop runs one handler at a time, so its connections can share a buffer.
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 64 * 1024]);
}

struct Accept(Arc<Group>);

impl Handler for Accept {
    type Source = TcpListener;

    fn readable(&mut self, io: &Io<'_, TcpListener>) -> io::Result<Next> {
        match io.source().accept() {
            Ok((stream, _)) => self.0.next().execute(|cx| {
                if let Err(error) = Echo::start(stream, cx) {
                    eprintln!("could not serve a connection: {error}");
                }
            })?,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(Next::Wait),
            // At the descriptor limit, say, the backlog is still there: look at it again shortly.
            Err(error) => {
                eprintln!("could not accept: {error}");
                let token = io.token();
                io.context()
                    .schedule(Duration::from_millis(100), move |cx| {
                        let _ = cx.set_interest(token, Interest::READABLE);
                    })?;
                return Ok(Next::Wait);
            }
        }
        Ok(Next::Again)
    }
}

/// One connection. It reads nothing while the peer has yet to take what it sent before.
struct Echo {
    unsent: Vec<u8>,
}

impl Echo {
    fn start(stream: TcpStream, cx: &Context) -> io::Result<()> {
        stream.set_nodelay(true)?;
        cx.register(stream, Interest::READABLE, Self { unsent: Vec::new() })?;
        Ok(())
    }
}

impl Handler for Echo {
    type Source = TcpStream;

    fn readable(&mut self, io: &Io<'_, TcpStream>) -> io::Result<Next> {
        BUFFER.with_borrow_mut(|buffer| {
            let length = io.source().read(buffer)?;
            if length == 0 {
                return Ok(Next::Close);
            }
            let sent = match io.source().write(&buffer[..length]) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                result => result?,
            };
            if sent < length {
                self.unsent.extend_from_slice(&buffer[sent..length]);
                io.context().set_interest(io.token(), Interest::WRITABLE)?;
                return Ok(Next::Wait);
            }
            // On TCP a short read has emptied the socket, though an end of stream may follow it.
            let drained = length < buffer.len() && !io.readiness().read_closed;
            Ok(if drained { Next::Wait } else { Next::Again })
        })
    }

    fn writable(&mut self, io: &Io<'_, TcpStream>) -> io::Result<Next> {
        while !self.unsent.is_empty() {
            let sent = io.source().write(&self.unsent)?;
            self.unsent.drain(..sent);
        }
        io.context().set_interest(io.token(), Interest::READABLE)?;
        Ok(Next::Wait)
    }

    fn unregistered(self, _: TcpStream, cause: Cause, _: &Context) {
        if let Cause::Failed(error) | Cause::NotMoved(error) = cause {
            eprintln!("a connection failed: {error}");
        }
    }
}

fn main() -> io::Result<()> {
    let port = std::env::args().nth(1).map(|port| port.parse::<u16>());
    let port = port.transpose();
    let port =
        port.map_err(|_| io::Error::other("the argument must be a port, from 0 to 65535"))?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0)))?;
    let address = listener.local_addr()?;

    let workers = Arc::new(Builder::new().thread_name("worker").build_group(2)?);
    let boss = Builder::new().thread_name("boss").build()?;
    let accept = Accept(workers.clone());
    boss.submit(|cx| cx.register(listener, Interest::READABLE, accept))?
        .wait()??;
    println!("echoing on {address}");

    if port.is_some() {
        boss.await_termination(Duration::MAX)?;
    }
    for message in ["one", "two", "three"] {
        let mut client = TcpStream::connect(address)?;
        client.write_all(message.as_bytes())?;
        client.shutdown(std::net::Shutdown::Write)?;
        let reply = io::read_to_string(client)?;
        assert_eq!(reply, message);
        println!("sent {message:?}, got {reply:?}");
    }
    Ok(())
}
