//! Programs that know only the futures crate's traits.

use std::io::{IoSlice, IoSliceMut};

use bridge_tests::{for_each_flavor, on_both_flavors, tcp_pair};
use futures::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use futures::task::{Spawn, SpawnExt};
use tokio_bridge::net::UnixStream;

/// Sends more than the sockets' buffers hold, so that both sides must wait for each other.
async fn echo_through<S>(executor: impl Spawn, client: S, server: S)
where
    S: AsyncRead + AsyncWrite + Send + 'static,
{
    let echo = executor.spawn_with_handle(async {
        let (reader, mut writer) = server.split();
        let copied = futures::io::copy(reader, &mut writer).await.unwrap();
        writer.close().await.unwrap();
        copied
    });

    let sent: Vec<u8> = (0..2_000_000_u32).flat_map(u32::to_le_bytes).collect();
    let mut received = Vec::new();
    let (mut reader, mut writer) = client.split();
    let send = async {
        writer.write_all(&sent).await?;
        writer.close().await
    };
    futures::try_join!(send, reader.read_to_end(&mut received)).unwrap();

    assert!(received == sent, "the echo differs");
    assert_eq!(echo.unwrap().await, sent.len() as u64);
}

#[test]
fn echo_over_tcp_and_unix_sockets() {
    for_each_flavor(|flavor| {
        let runtime = flavor.runtime();
        runtime.block_on(async {
            let (client, server) = tcp_pair().await;
            echo_through(runtime.handle(), client, server).await;
            let (client, server) = UnixStream::pair().unwrap();
            echo_through(runtime.handle(), client, server).await;
        });
    });
}

#[test]
fn vectored_calls_use_every_slice() {
    on_both_flavors(|| async {
        let (mut client, mut server) = tcp_pair().await;
        let parts = [
            IoSlice::new(b"one"),
            IoSlice::new(b""),
            IoSlice::new(b"two"),
        ];
        assert_eq!(client.write_vectored(&parts).await.unwrap(), 6);

        let (mut head, mut tail) = ([0; 2], [0; 4]);
        let mut parts = [IoSliceMut::new(&mut head), IoSliceMut::new(&mut tail)];
        assert_eq!(server.read_vectored(&mut parts).await.unwrap(), 6);
        assert_eq!((&head, &tail), (b"on", b"etwo"));
    });
}
