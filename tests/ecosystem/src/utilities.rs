//! tokio-stream and tokio-util, which wrap tokio's own types.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio::net::{TcpStream, UdpSocket, UnixStream};
use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, interval, sleep, timeout};
use tokio_stream::wrappers::{BroadcastStream, IntervalStream, TcpListenerStream, WatchStream};
use tokio_util::bytes::Bytes;
use tokio_util::codec::{Framed, LengthDelimitedCodec, LinesCodec};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::time::DelayQueue;
use tokio_util::udp::UdpFramed;

use crate::harness::{Witness, large_text, listen};

on_both_flavours!(
    lines_from_a_listener_stream,
    frames_over_a_unix_socket,
    lines_over_udp,
    interval_and_channel_streams,
    delay_queue,
    task_tracker
);

const TICK: Duration = Duration::from_millis(5);
const NEVER: Duration = Duration::from_secs(3600);

/// Looks at the runtime while `distant` is waiting on a timer.
async fn see_the_timer_of(distant: impl Future, witness: Witness) {
    let mut distant = std::pin::pin!(distant);
    assert!(timeout(TICK * 4, &mut distant).await.is_err());
    witness.sees_timers();
}

async fn lines_from_a_listener_stream(witness: Witness) {
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        let socket = TcpListenerStream::new(listener).next().await.unwrap();
        let (replies, lines) = Framed::new(socket.unwrap(), LinesCodec::new()).split();
        lines
            .inspect(|_| witness.sees_sockets())
            .forward(replies)
            .await
    });
    let mut lines = Framed::new(
        TcpStream::connect(address).await.unwrap(),
        LinesCodec::new(),
    );
    for line in ["one", "", "three"] {
        lines.send(line).await.unwrap();
        assert_eq!(lines.next().await.unwrap().unwrap(), line);
    }
}

async fn frames_over_a_unix_socket(witness: Witness) {
    let ends = <[_; 2]>::from(UnixStream::pair().unwrap());
    let [mut near, mut far] = ends.map(|end| Framed::new(end, LengthDelimitedCodec::new()));
    let text = large_text();
    let (sent, frame) = tokio::join!(near.send(Bytes::from(text.clone())), far.next());
    sent.unwrap();
    assert!(frame.unwrap().unwrap() == text);
    witness.sees_sockets();
}

async fn lines_over_udp(witness: Witness) {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    let mut lines = UdpFramed::new(socket, LinesCodec::new());
    lines.send(("to myself", address)).await.unwrap();
    assert_eq!(
        lines.next().await.unwrap().unwrap(),
        ("to myself".into(), address)
    );
    witness.sees_sockets();
}

async fn interval_and_channel_streams(witness: Witness) {
    let (counts, counted) = broadcast::channel(8);
    let (latest, watched) = watch::channel(0);
    let mut ticks = IntervalStream::new(interval(TICK));
    let first = ticks.next().await.unwrap();
    for count in 1..=3 {
        assert!(ticks.next().await.unwrap() >= first + TICK * count);
        counts.send(count).unwrap();
        latest.send(count).unwrap();
    }
    drop(counts);
    let counted = BroadcastStream::new(counted).map(Result::unwrap);
    assert_eq!(counted.collect::<Vec<_>>().await, [1, 2, 3]);
    assert_eq!(WatchStream::new(watched).next().await, Some(3));

    let mut slow = IntervalStream::new(interval(NEVER)).skip(1);
    see_the_timer_of(slow.next(), witness).await;
}

async fn delay_queue(witness: Witness) {
    let start = Instant::now();
    let mut queue = DelayQueue::new();
    let moved = queue.insert("second", NEVER);
    let removed = queue.insert_at("removed", start + TICK);
    queue.insert_at("first", start + TICK * 2);
    queue.insert("never", NEVER);
    queue.remove(&removed);
    assert_eq!(queue.next().await.unwrap().into_inner(), "first");
    queue.reset_at(&moved, start + TICK * 4);
    assert_eq!(queue.next().await.unwrap().into_inner(), "second");
    assert!(start.elapsed() >= TICK * 4);
    see_the_timer_of(queue.next(), witness).await;
}

async fn task_tracker(witness: Witness) {
    let (tracker, stop) = (TaskTracker::new(), CancellationToken::new());
    let job = |number| {
        let stop = stop.clone();
        tracker.spawn(async move {
            stop.run_until_cancelled(sleep(NEVER))
                .await
                .map_or(number, |()| 0)
        })
    };
    let jobs: Vec<_> = (1..=10).map(job).collect();
    tracker.close();
    tracker.spawn(async move {
        see_the_timer_of(sleep(NEVER), witness).await;
        stop.cancel();
    });
    tracker.wait().await;
    let numbers = futures_util::future::try_join_all(jobs).await.unwrap();
    assert_eq!(numbers, Vec::from_iter(1..=10));
}
