//! axum's own server, with reqwest and tungstenite as its clients.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, WebSocketUpgrade};
use axum::response::sse::{Event, Sse};
use axum::routing::{get, post};
use futures_util::{SinkExt, StreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use crate::harness::{self, Witness, client, large_text, listen};

on_both_flavours!(
    connect_info,
    websocket,
    server_sent_events,
    graceful_shutdown,
    reqwest_streams_a_body,
    reqwest_times_out
);

async fn serve(app: Router) -> SocketAddr {
    let (listener, address) = listen().await;
    let service = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, service).into_future());
    address
}

async fn connect_info(witness: Witness) {
    let handler = move |ConnectInfo(peer): ConnectInfo<SocketAddr>| async move {
        witness.sees_sockets();
        peer.to_string()
    };
    let address = serve(Router::new().route("/", get(handler))).await;
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    assert!(
        response.ends_with(&socket.local_addr().unwrap().to_string()),
        "{response}"
    );
}

async fn websocket(witness: Witness) {
    let handler = move |upgrade: WebSocketUpgrade| async move {
        upgrade.on_upgrade(move |mut socket| async move {
            while let Some(Ok(message)) = socket.recv().await {
                witness.sees_sockets();
                socket.send(message).await.unwrap();
            }
        })
    };
    let address = serve(Router::new().route("/", get(handler))).await;
    let connecting = tokio_tungstenite::connect_async(format!("ws://{address}/"));
    let (mut socket, _) = connecting.await.unwrap();
    for message in [Message::text("short"), Message::text(large_text())] {
        socket.send(message.clone()).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap() == message);
    }
}

async fn server_sent_events(witness: Witness) {
    let handler = move || async move {
        let numbers =
            tokio_stream::StreamExt::throttle(stream::iter(0..3), Duration::from_millis(5));
        Sse::new(numbers.map(move |number| {
            witness.sees_sockets();
            Ok::<_, Infallible>(Event::default().data(number.to_string()))
        }))
    };
    let address = serve(Router::new().route("/", get(handler))).await;
    let events = harness::get(address).await.text().await.unwrap();
    assert_eq!(events, "data: 0\n\ndata: 1\n\ndata: 2\n\n");
}

async fn graceful_shutdown(witness: Witness) {
    let (stop, release) = (CancellationToken::new(), Arc::new(Notify::new()));
    let (stop_from_handler, released) = (stop.clone(), Arc::clone(&release));
    let handler = move || async move {
        witness.sees_sockets();
        stop_from_handler.cancel();
        released.notified().await;
        "finished"
    };
    let (listener, address) = listen().await;
    let server = axum::serve(listener, Router::new().route("/", get(handler)))
        .with_graceful_shutdown(stop.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    let request = tokio::spawn(harness::get(address));

    stop.cancelled().await;
    assert!(!server.is_finished(), "a request is still in flight");
    release.notify_one();
    assert_eq!(request.await.unwrap().text().await.unwrap(), "finished");
    server.await.unwrap().unwrap();
}

async fn reqwest_streams_a_body(witness: Witness) {
    let handler =
        |body: axum::body::Body| async { axum::body::to_bytes(body, usize::MAX).await.unwrap() };
    let address = serve(Router::new().route("/", post(handler))).await;
    // reqwest polls the body from its own connection task.
    let parts = stream::iter([large_text(), "end".into()]).map(move |part| {
        witness.sees_sockets();
        Ok::<_, Infallible>(part)
    });
    let request = client().post(format!("http://{address}/"));
    let response = request.body(reqwest::Body::wrap_stream(parts)).send().await;
    assert!(response.unwrap().text().await.unwrap() == large_text() + "end");
}

async fn reqwest_times_out(witness: Witness) {
    let address = serve(Router::new().route("/", get(std::future::pending::<()>))).await;
    let request = client().get(format!("http://{address}/"));
    let error = request
        .timeout(Duration::from_millis(50))
        .send()
        .await
        .unwrap_err();
    assert!(error.is_timeout(), "{error}");
    witness.sees_sockets();
}
