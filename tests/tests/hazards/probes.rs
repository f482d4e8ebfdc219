//! Values that report what a runtime did with them, and checks that need no runtime.

use std::future::poll_fn;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use bridge_tests::TIME_LIMIT;
use futures::FutureExt;

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const HOUR: Duration = Duration::from_secs(3600);

/// A count that its clones share.
#[derive(Clone, Default)]
pub struct Count(Arc<AtomicUsize>);

impl Count {
    pub fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// Returns a value that adds one when it is dropped.
    pub fn on_drop(&self) -> OnDrop<impl FnMut() + use<>> {
        let count = self.clone();
        OnDrop(move || count.add())
    }
}

pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

pub async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

/// Polls `future` once, for the calling task, and checks that it has to wait.
pub async fn begin(future: &mut (impl Future + Unpin)) {
    let polled = poll_fn(|cx| Poll::Ready(Pin::new(&mut *future).poll(cx))).await;
    assert!(polled.is_pending(), "it did not wait");
}

/// Polls `future`, which must wait, with a waker that counts a blast and panics.
pub fn wait_with_panicking_waker(future: &mut (impl Future + Unpin), blasts: &Count) {
    struct Panics(Count);
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            self.0.add();
            panic!("in a waker");
        }
    }
    let waker = Waker::from(Arc::new(Panics(blasts.clone())));
    assert!(
        future
            .poll_unpin(&mut Context::from_waker(&waker))
            .is_pending()
    );
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    // Less than the watchdog's, so that the failure names the condition.
    let deadline = Instant::now() + TIME_LIMIT / 2;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true");
        thread::sleep(MILLISECOND / 4);
    }
}

/// Bytes in which a loss, a repeat or a swap shows.
pub fn pattern(seed: usize, length: usize) -> Vec<u8> {
    Vec::from_iter((seed..seed + length).map(|index| (index % 251) as u8))
}

#[track_caller]
pub fn assert_echoes(mut client: &TcpStream, seed: usize) {
    let sent = pattern(seed, 10_000);
    let mut received = vec![0; sent.len()];
    client.write_all(&sent).unwrap();
    client.read_exact(&mut received).unwrap();
    assert!(sent == received, "the echo differs");
}
