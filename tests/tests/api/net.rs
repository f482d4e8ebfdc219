use std::io::{ErrorKind, IoSlice};
use std::net::Ipv4Addr;
use std::time::Duration;

use bridge_tests::{listen, on_both_flavors, tcp_pair};
use tokio_bridge::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, ReadBuf};
use tokio_bridge::net::unix::pipe;
use tokio_bridge::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixStream};
use tokio_bridge::time::timeout;

const MOMENT: Duration = Duration::from_millis(5);

/// The first read leaves the source looking ready, so the second reaches the kernel.
async fn assert_second_read_waits(mut reader: impl AsyncRead + Unpin) {
    assert_eq!(reader.read_u8().await.unwrap(), 1);
    assert!(timeout(MOMENT, reader.read_u8()).await.is_err());
}

#[test]
fn adopted_blocking_descriptors_do_not_freeze_the_loop() {
    use std::io::Write;
    on_both_flavors(|| async {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let listener = TcpListener::from_std(listener).unwrap();
        let (mut server, _) = listener.accept().await.unwrap();
        assert!(timeout(MOMENT, listener.accept()).await.is_err());
        server.write_u8(1).await.unwrap();
        assert_second_read_waits(TcpStream::from_std(client).unwrap()).await;

        let (reader, mut writer) = std::os::unix::net::UnixStream::pair().unwrap();
        writer.write_all(&[1]).unwrap();
        assert_second_read_waits(UnixStream::from_std(reader).unwrap()).await;

        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(&[1]).unwrap();
        let reader = pipe::Receiver::from_owned_fd_unchecked(reader.into()).unwrap();
        assert_second_read_waits(reader).await;
    });
}

#[test]
fn a_short_read_of_a_unix_socket_does_not_mean_drained() {
    on_both_flavors(|| async {
        // Each read of this pair stops at the end of one packet.
        let (writer, reader) = std::os::unix::net::UnixDatagram::pair().unwrap();
        writer.send(b"one").unwrap();
        writer.send(b"two").unwrap();
        let mut reader = UnixStream::from_std(std::os::fd::OwnedFd::from(reader).into()).unwrap();
        for expected in [b"one", b"two"] {
            let mut buffer = [0; 64];
            let count = reader.read(&mut buffer).await.unwrap();
            assert_eq!(&buffer[..count], expected);
        }
    });
}

#[test]
fn every_way_to_receive_sees_a_refused_datagram() {
    on_both_flavors(|| async {
        // A socket that is connected elsewhere refuses datagrams, and keeps its port taken.
        let refuser = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        refuser
            .connect(refuser.local_addr().unwrap())
            .await
            .unwrap();
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        socket.connect(refuser.local_addr().unwrap()).await.unwrap();
        let mut buffer = [0; 8];

        socket.send(b"?").await.unwrap();
        let awaited = socket.recv(&mut buffer).await.unwrap_err();

        socket.send(b"?").await.unwrap();
        let polled =
            std::future::poll_fn(|cx| socket.poll_recv(cx, &mut ReadBuf::new(&mut buffer)));
        let polled = polled.await.unwrap_err();

        socket.send(b"?").await.unwrap();
        let tried = loop {
            socket.readable().await.unwrap();
            match socket.try_recv(&mut buffer).unwrap_err() {
                error if error.kind() == ErrorKind::WouldBlock => {}
                error => break error,
            }
        };
        let kinds = [awaited, polled, tried].map(|error| error.kind());
        assert_eq!(kinds, [ErrorKind::ConnectionRefused; 3]);
    });
}

#[test]
fn more_slices_than_one_call_takes_make_a_partial_write() {
    on_both_flavors(|| async {
        let (mut client, mut server) = tcp_pair().await;
        let mut slices = vec![IoSlice::new(b"x"); 3_000];
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            let count = client.write_vectored(rest).await.unwrap();
            IoSlice::advance_slices(&mut rest, count);
        }
        drop(client);
        assert_eq!(server.read_to_end(&mut Vec::new()).await.unwrap(), 3_000);
    });
}

#[test]
fn reading_initialises_only_what_arrived() {
    on_both_flavors(|| async {
        let (mut client, mut server) = tcp_pair().await;
        client.write_all(b"abc").await.unwrap();
        let mut room = [std::mem::MaybeUninit::uninit(); 64];
        let mut buffer = ReadBuf::uninit(&mut room);
        let read =
            std::future::poll_fn(|cx| std::pin::Pin::new(&mut server).poll_read(cx, &mut buffer));
        read.await.unwrap();
        assert_eq!(buffer.initialized(), b"abc");
    });
}

#[test]
fn multicast_options_read_back_and_groups_are_joined_once() {
    on_both_flavors(|| async {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        socket.set_multicast_ttl_v4(0).unwrap();
        socket.set_multicast_loop_v4(false).unwrap();
        assert_eq!(socket.multicast_ttl_v4().unwrap(), 0);
        assert!(!socket.multicast_loop_v4().unwrap());

        // Joining the all-hosts group is never announced.
        let (group, interface) = (Ipv4Addr::new(224, 0, 0, 1), Ipv4Addr::LOCALHOST);
        socket.join_multicast_v4(group, interface).unwrap();
        assert!(socket.join_multicast_v4(group, interface).is_err());
        socket.leave_multicast_v4(group, interface).unwrap();
        assert!(socket.leave_multicast_v4(group, interface).is_err());
    });
}

#[test]
fn a_unix_datagram_names_its_sender() {
    on_both_flavors(|| async {
        let folder = tempfile::tempdir().unwrap();
        let (to, from) = (folder.path().join("to"), folder.path().join("from"));
        let receiver = UnixDatagram::bind(&to).unwrap();
        UnixDatagram::bind(&from)
            .unwrap()
            .send_to(b"a", &to)
            .await
            .unwrap();
        UnixDatagram::unbound()
            .unwrap()
            .send_to(b"b", &to)
            .await
            .unwrap();

        let mut bytes = Vec::new();
        let (_, named) = receiver.recv_buf_from(&mut bytes).await.unwrap();
        let (_, unnamed) = receiver.recv_buf_from(&mut bytes).await.unwrap();
        assert_eq!(bytes, b"ab");
        assert_eq!(named.as_pathname(), Some(&*from));
        assert!(unnamed.is_unnamed());
    });
}

#[test]
fn literal_addresses_need_no_blocking_thread() {
    bridge_tests::for_each_flavor(|flavor| {
        let runtime = flavor.builder().max_blocking_threads(1).build().unwrap();
        let (_release, held) = std::sync::mpsc::channel::<()>();
        runtime.spawn_blocking(move || held.recv());
        runtime.block_on(async {
            let (listener, address) = listen().await;
            let client = TcpStream::connect(address.to_string()).await.unwrap();
            assert_eq!(
                listener.accept().await.unwrap().1,
                client.local_addr().unwrap()
            );
        });
    });
}
