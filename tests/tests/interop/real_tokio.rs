//! Our tasks, timers and sockets, called from where only real tokio runs.

use std::time::{Duration, Instant};

use bridge_tests::{Flavor, for_each_flavor, listen, on_both_flavors, tcp_pair};
use tokio_bridge::io::{AsyncReadExt, AsyncWriteExt};
use tokio_bridge::net::{TcpListener, TcpStream};
use tokio_bridge::time::{interval, sleep, timeout};

const MOMENT: Duration = Duration::from_millis(5);

async fn use_tasks_timers_and_sockets() {
    let (mut client, mut server) = tcp_pair().await;
    let doubler = tokio_bridge::spawn(async move {
        let number = server.read_u32().await.unwrap();
        sleep(MOMENT).await;
        server.write_u32(number * 2).await.unwrap();
        tokio_bridge::task::id()
    });
    assert!(timeout(MOMENT, client.read_u32()).await.is_err());

    let start = Instant::now();
    client.write_u32(21).await.unwrap();
    assert_eq!(client.read_u32().await.unwrap(), 42);
    assert!(start.elapsed() >= MOMENT);
    assert_eq!(doubler.id(), doubler.await.unwrap());

    let mut ticks = interval(MOMENT);
    let (first, second) = (ticks.tick().await, ticks.tick().await);
    assert!(second > first && Instant::now() >= second.into_std());
}

#[test]
fn from_a_real_task() {
    on_both_flavors(|| async { tokio::spawn(use_tasks_timers_and_sockets()).await.unwrap() });
}

#[test]
fn from_blocking_threads() {
    let block = || futures::executor::block_on(use_tasks_timers_and_sockets());
    on_both_flavors(move || async move {
        tokio::task::spawn_blocking(block).await.unwrap();
        tokio_bridge::task::spawn_blocking(block).await.unwrap();
    });
}

#[test]
fn from_a_stock_runtime() {
    for_each_flavor(|flavor| {
        let mut builder = match flavor {
            Flavor::CurrentThread => tokio::runtime::Builder::new_current_thread(),
            Flavor::MultiThread => tokio::runtime::Builder::new_multi_thread(),
        };
        builder.enable_all().build().unwrap().block_on(async {
            use_tasks_timers_and_sockets().await;
            tokio::spawn(use_tasks_timers_and_sockets()).await.unwrap();
        });
    });
}

#[test]
fn sockets_move_to_real_tokio_and_back_with_their_data() {
    on_both_flavors(|| async {
        let (listener, address) = listen().await;
        let listener = tokio::net::TcpListener::try_from(listener).unwrap();
        let mut client = TcpStream::connect(address).await.unwrap();
        client.write_all(&[1, 2, 3]).await.unwrap();

        let (mut server, _) = TcpListener::try_from(listener)
            .unwrap()
            .accept()
            .await
            .unwrap();
        assert_eq!(server.read_u8().await.unwrap(), 1);
        let mut server = tokio::net::TcpStream::try_from(server).unwrap();
        assert_eq!(server.read_u8().await.unwrap(), 2);
        let mut server = TcpStream::try_from(server).unwrap();
        assert_eq!(server.read_u8().await.unwrap(), 3);
    });
}
