//! tokio-rustls at both ends of a connection.

use std::sync::Arc;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::harness::{Witness, large_text, listen};

on_both_flavours!(echo);

#[allow(deprecated, reason = "ring builds far faster than its successor")]
fn both_ends() -> (TlsAcceptor, TlsConnector) {
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let server = ServerConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key.into());
    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    let client = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    (Arc::new(server.unwrap()).into(), Arc::new(client).into())
}

async fn echo(witness: Witness) {
    let (acceptor, connector) = both_ends();
    let (listener, address) = listen().await;
    let server = tokio::spawn(async move {
        let (socket, _) = listener.accept().await.unwrap();
        let (mut reader, mut writer) = io::split(acceptor.accept(socket).await.unwrap());
        io::copy(&mut reader, &mut writer).await.unwrap();
        witness.sees_sockets();
        writer.shutdown().await.unwrap();
    });

    let socket = TcpStream::connect(address).await.unwrap();
    let socket = connector
        .connect("localhost".try_into().unwrap(), socket)
        .await;
    let (mut reader, mut writer) = io::split(socket.unwrap());
    let (sent, mut received) = (large_text(), String::new());
    let send = async {
        writer.write_all(sent.as_bytes()).await?;
        writer.shutdown().await
    };
    tokio::try_join!(send, reader.read_to_string(&mut received)).unwrap();
    assert!(received == sent);
    server.await.unwrap();
}
