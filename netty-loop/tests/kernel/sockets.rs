use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use mio::net::TcpStream;
use netty_loop::{Builder, Cause, Context, Handler, Interest, Io, Next};
use rustix::net::{AddressFamily, SocketType};

use crate::support::{
    WATCHDOG, assert_echoes, assert_goes_idle, collect, echo_client, eventually, listen, on_loop,
    tcp_pair,
};

struct Calls(Sender<String>);

impl Calls {
    fn note(&self, call: &str) -> io::Result<()> {
        self.0.send(call.to_owned()).map_err(io::Error::other)
    }
}

impl Handler for Calls {
    type Source = TcpStream;

    fn connected(&mut self, _: &Io<'_, TcpStream>) -> io::Result<()> {
        self.note("connected")
    }

    fn writable(&mut self, _: &Io<'_, TcpStream>) -> io::Result<Next> {
        self.note("writable").map(|()| Next::Wait)
    }

    fn readable(&mut self, _: &Io<'_, TcpStream>) -> io::Result<Next> {
        self.note("readable").map(|()| Next::Close)
    }

    fn unregistered(self, _: TcpStream, cause: Cause, _: &Context) {
        let _ = match cause {
            Cause::Failed(error) => self.note(&format!("{:?}", error.kind())),
            other => self.note(&format!("{other:?}")),
        };
    }
}

fn calls_of(stream: TcpStream, interest: Interest) -> Vec<String> {
    let (event_loop, (sender, calls)) = (Builder::new().build().unwrap(), mpsc::channel());
    on_loop(&event_loop, move |cx| {
        cx.register_connecting(stream, interest, Calls(sender))
            .unwrap()
    });
    std::iter::from_fn(|| calls.recv_timeout(WATCHDOG).ok()).collect()
}

#[test]
fn for_one_event_the_order_is_connect_write_read() {
    let both = Interest::READABLE | Interest::WRITABLE;
    let cases: [(_, &[_]); 2] = [
        (both, &["connected", "writable", "readable", "Requested"]),
        (Interest::READABLE, &["connected", "readable", "Requested"]),
    ];
    for (interest, expected) in cases {
        let listener = listen();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut server, _) = listener.accept().unwrap();
        server.write_all(b"greeting").unwrap();
        eventually(|| stream.peek(&mut [0]).is_ok());
        assert_eq!(calls_of(stream, interest), expected);
    }
}

#[test]
fn a_failed_connect_ends_the_registration_with_its_error() {
    // A socket that is bound but not listening keeps its port, and refuses.
    let closed = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&closed, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let address = rustix::net::getsockname(&closed)
        .unwrap()
        .try_into()
        .unwrap();
    let stream = TcpStream::connect(address).unwrap();
    assert_eq!(calls_of(stream, Interest::READABLE), ["ConnectionRefused"]);
}

#[test]
fn data_that_arrives_with_the_end_of_stream_is_all_read() {
    let event_loop = Builder::new().build().unwrap();
    let (tcp, unix, pipe) = (tcp_pair(), UnixStream::pair().unwrap(), io::pipe().unwrap());
    let pairs: [(OwnedFd, OwnedFd); 3] = [
        (tcp.0.into(), tcp.1.into()),
        (unix.0.into(), unix.1.into()),
        (pipe.0.into(), pipe.1.into()),
    ];
    for (ours, theirs) in pairs {
        rustix::io::write(theirs, b"the last words").unwrap();
        let (handler, report) = collect();
        on_loop(&event_loop, |cx| {
            cx.register(ours, Interest::READABLE, handler).unwrap()
        });
        let (_, bytes, cause) = report.recv_timeout(WATCHDOG).unwrap();
        assert_eq!(bytes, b"the last words");
        assert!(matches!(cause, Cause::Requested));
    }
}

#[test]
fn an_error_without_readability_reaches_the_reader() {
    let event_loop = Builder::new().build().unwrap();
    let [socket, peer] = [(); 2].map(|()| UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    socket.connect(peer.local_addr().unwrap()).unwrap();
    // Connected to itself, the peer keeps its port and refuses everyone else.
    peer.connect(peer.local_addr().unwrap()).unwrap();
    let (sender, (handler, report)) = (socket.try_clone().unwrap(), collect());
    on_loop(&event_loop, |cx| {
        cx.register(socket, Interest::READABLE, handler).unwrap()
    });
    sender.send(b"anyone?").unwrap();
    let (.., cause) = report.recv_timeout(WATCHDOG).unwrap();
    assert!(
        matches!(cause, Cause::Failed(error) if error.kind() == io::ErrorKind::ConnectionRefused)
    );
}

#[test]
fn a_blocking_descriptor_cannot_freeze_the_loop() {
    let mut event_loop = Builder::new().build_manual().unwrap();
    let ((ours, mut theirs), (handler, _report)) = (UnixStream::pair().unwrap(), collect());
    let mut duplicate = ours.try_clone().unwrap();
    let cx = event_loop.context().unwrap();
    cx.register(ours, Interest::READABLE, handler).unwrap();
    assert!(
        rustix::fs::fcntl_getfl(&duplicate)
            .unwrap()
            .contains(rustix::fs::OFlags::NONBLOCK)
    );

    // The handler's second read finds nothing.
    theirs.write_all(b"a").unwrap();
    (0..3).for_each(|_| _ = event_loop.turn(Some(Duration::ZERO)));
    assert_eq!(
        duplicate.read(&mut [0]).unwrap_err().kind(),
        io::ErrorKind::WouldBlock
    );
    assert_eq!(event_loop.metrics().registrations, 1);
}

#[test]
fn a_peer_that_is_gone_while_nobody_reads_costs_nothing() {
    struct Deaf;
    impl Handler for Deaf {
        type Source = std::net::TcpStream;
    }
    let event_loop = Builder::new().build().unwrap();
    let (mut client, server) = tcp_pair();
    let both = Interest::READABLE | Interest::WRITABLE;
    on_loop(&event_loop, move |cx| {
        cx.register(server, both, Deaf).unwrap()
    });
    client.write_all(b"unread").unwrap();
    client.shutdown(Shutdown::Both).unwrap();
    drop(client);
    assert_goes_idle(&event_loop);
    assert_eq!(event_loop.metrics().early_returns, 0);
}

#[test]
fn a_full_socket_resumes_when_it_is_writable_again() {
    let event_loop = Builder::new().build().unwrap();
    assert_echoes(&echo_client(&event_loop), 1, 16 << 20);
}
