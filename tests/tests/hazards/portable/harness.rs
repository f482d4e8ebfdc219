//! Runtimes and connections of whichever crate is the subject.

use std::net::{TcpListener as PeerListener, TcpStream as Peer};
use std::thread;

use bridge_tests::{Flavor, for_each_flavor, watchdog};

use super::subject::net::TcpStream;
use super::subject::runtime::{Builder, Handle, Runtime};
use super::subject::sync::oneshot;
use super::subject::{io, time};
use crate::probes::MILLISECOND;

pub fn builder(flavor: Flavor, workers: usize) -> Builder {
    let mut builder = match flavor {
        Flavor::CurrentThread => Builder::new_current_thread(),
        Flavor::MultiThread => Builder::new_multi_thread(),
    };
    builder.enable_all().worker_threads(workers);
    builder
}

pub fn runtime(flavor: Flavor) -> Runtime {
    builder(flavor, 2).build().unwrap()
}

/// Runs `body` as a task on each flavour.
pub fn in_task<F: Future<Output = ()> + Send + 'static>(body: fn() -> F) {
    for_each_flavor(move |flavor| run_task(&runtime(flavor), body()));
}

/// Runs `body` as a task on each flavour, with no second worker to hide a stuck one.
pub fn in_task_on_one_thread<F: Future<Output = ()> + Send + 'static>(body: fn() -> F) {
    for_each_flavor(move |flavor| run_task(&builder(flavor, 1).build().unwrap(), body()));
}

pub fn in_task_on_one_worker(body: impl Future<Output = ()> + Send + 'static) {
    watchdog("one worker", || {
        run_task(&builder(Flavor::MultiThread, 1).build().unwrap(), body)
    });
}

pub fn run_task(runtime: &Runtime, task: impl Future<Output = ()> + Send + 'static) {
    runtime.block_on(runtime.spawn(task)).unwrap();
}

/// Calls `body` on this thread while another drives `runtime`, which is then dropped there.
pub fn beside<T>(runtime: Runtime, body: impl FnOnce(&Handle) -> T) -> T {
    let (handle, (running, stopped)) = (runtime.handle().clone(), oneshot::channel::<()>());
    let driver = thread::spawn(move || runtime.block_on(stopped));
    let result = body(&handle);
    drop(running);
    driver.join().unwrap().unwrap_err();
    result
}

/// Calls `body` beside a running runtime of each flavour.
pub fn from_outside(body: fn(&Handle)) {
    for_each_flavor(move |flavor| beside(runtime(flavor), body));
}

/// A loopback connection: one end on the current runtime, and a blocking peer.
pub fn connection() -> (TcpStream, Peer) {
    let listener = PeerListener::bind("127.0.0.1:0").unwrap();
    let peer = Peer::connect(listener.local_addr().unwrap()).unwrap();
    let (ours, _) = listener.accept().unwrap();
    ours.set_nonblocking(true).unwrap();
    for end in [&ours, &peer] {
        end.set_nodelay(true).unwrap();
    }
    (TcpStream::from_std(ours).unwrap(), peer)
}

pub async fn echo(mut socket: TcpStream) {
    let (mut reader, mut writer) = socket.split();
    io::copy(&mut reader, &mut writer).await.unwrap();
}

/// A blocking client of a new echo task.
pub fn echo_client(handle: &Handle) -> Peer {
    let _context = handle.enter();
    let (socket, peer) = connection();
    handle.spawn(echo(socket));
    peer
}

/// Waits for a timer, which gives other tasks and the selector a turn.
pub async fn nap() {
    time::sleep(MILLISECOND).await;
}

pub async fn until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        nap().await;
    }
}
