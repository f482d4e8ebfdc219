use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use netty_loop::{Cause, Context, Handle, Handler, Interest, Io, Next};

/// Far longer than anything takes: only a hang reaches it.
pub const WATCHDOG: Duration = Duration::from_secs(60);

/// Runs `task` on the loop, and returns its result.
pub fn on_loop<T: Send + 'static>(
    handle: &Handle,
    task: impl FnOnce(&Context) -> T + Send + 'static,
) -> T {
    handle.submit(task).unwrap().wait_timeout(WATCHDOG).unwrap()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < WATCHDOG, "it never came true");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Checks that the loop stops taking turns and stops returning early, which a spinning one never
/// does.
#[track_caller]
pub fn assert_goes_idle(handle: &Handle) {
    eventually(|| {
        let before = handle.metrics();
        std::thread::sleep(Duration::from_millis(30));
        handle.metrics() == before
    });
}

pub fn listen() -> TcpListener {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap()
}

/// A client and the server's end of its connection.
pub fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = listen();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.set_read_timeout(Some(WATCHDOG)).unwrap();
    client.set_nodelay(true).unwrap();
    (client, listener.accept().unwrap().0)
}

/// A client whose peer is an echo handler on the loop.
pub fn echo_client(handle: &Handle) -> TcpStream {
    let (client, server) = tcp_pair();
    let both = Interest::READABLE | Interest::WRITABLE;
    on_loop(handle, move |cx| {
        cx.register(server, both, Echo(Vec::new())).unwrap()
    });
    client
}

#[track_caller]
pub fn assert_echoes(mut client: &TcpStream, seed: u64, length: usize) {
    let (mut sent, mut received) = (vec![0; length], vec![0; length]);
    fastrand::Rng::with_seed(seed).fill(&mut sent);
    client.write_all(&sent).unwrap();
    client.read_exact(&mut received).unwrap();
    assert!(sent == received);
}

/// Takes in all that it is sent, so that a client may write everything before it reads.
struct Echo(Vec<u8>);

impl Handler for Echo {
    type Source = TcpStream;

    fn writable(&mut self, io: &Io<'_, TcpStream>) -> io::Result<Next> {
        while !self.0.is_empty() {
            let sent = io.source().write(&self.0)?;
            self.0.drain(..sent);
        }
        Ok(Next::Wait)
    }

    fn readable(&mut self, io: &Io<'_, TcpStream>) -> io::Result<Next> {
        let read = io.source().read_to_end(&mut self.0);
        self.writable(io)?;
        read.map(|_| Next::Close)
    }
}

type Report<S> = (S, Vec<u8>, Cause);

/// A handler that reads a few bytes a call, and at its end reports them with the cause.
pub struct Collect<S> {
    bytes: Vec<u8>,
    report: Sender<Report<S>>,
}

pub fn collect<S>() -> (Collect<S>, Receiver<Report<S>>) {
    let (bytes, (report, reports)) = (Vec::new(), mpsc::channel());
    (Collect { bytes, report }, reports)
}

impl<S: AsFd + 'static> Handler for Collect<S> {
    type Source = S;

    fn readable(&mut self, io: &Io<'_, S>) -> io::Result<Next> {
        let mut buffer = [0; 3];
        let length = rustix::io::read(io.source(), &mut buffer)?;
        self.bytes.extend(&buffer[..length]);
        Ok(if length == 0 {
            Next::Close
        } else {
            Next::Again
        })
    }

    fn unregistered(self, source: S, cause: Cause, _: &Context) {
        let _ = self.report.send((source, self.bytes, cause));
    }
}
