//! Libraries that are built on real tokio, used from the loops.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use bridge_tests::{TIME_LIMIT, listen, on_both_flavors, tcp_pair};
use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio_bridge::io::{AsyncReadExt, AsyncWriteExt};
use tokio_bridge::net::TcpStream;
use tokio_bridge::time::sleep;
use tokio_util::codec::{Framed, LengthDelimitedCodec};
use tower::ServiceExt;
use tower::timeout::{Timeout, error::Elapsed};

async fn shout(request: Request<Incoming>) -> hyper::Result<Response<Full<Bytes>>> {
    let body = request.into_body().collect().await?.to_bytes();
    Ok(Response::new(body.to_ascii_uppercase().into()))
}

/// Starts hyper on our listener, tasks and sockets, with real tokio's timer.
async fn start_server() -> SocketAddr {
    let (listener, address) = listen().await;
    tokio_bridge::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let connection = hyper::server::conn::http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), hyper::service::service_fn(shout));
            tokio_bridge::spawn(connection);
        }
    });
    address
}

#[test]
fn hyper_serves_over_our_sockets() {
    on_both_flavors(|| async {
        let mut stream = TcpStream::connect(start_server().await).await.unwrap();
        let request = "POST / HTTP/1.1\r\nconnection: close\r\ncontent-length: 5\r\n\r\nquiet";
        stream.write_all(request.as_bytes()).await.unwrap();

        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        assert!(response.starts_with("HTTP/1.1 200 OK\r\n"), "{response}");
        assert!(response.ends_with("\r\n\r\nQUIET"), "{response}");
    });
}

#[test]
fn reqwest_is_called_from_our_tasks() {
    on_both_flavors(|| async {
        let url = format!("http://{}/", start_server().await);
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(TIME_LIMIT)
            .build()
            .unwrap();

        let calls: Vec<_> = (0..20)
            .map(|number| client.post(&url).body(format!("call {number}")))
            .map(|request| tokio_bridge::spawn(async { request.send().await?.text().await }))
            .collect();
        for (number, call) in calls.into_iter().enumerate() {
            assert_eq!(call.await.unwrap().unwrap(), format!("CALL {number}"));
        }
    });
}

#[test]
fn codecs_frame_our_sockets() {
    on_both_flavors(|| async {
        let (client, server) = tcp_pair().await;
        let (replies, requests) = Framed::new(server, LengthDelimitedCodec::new()).split();
        let echo = tokio_bridge::spawn(requests.map(|frame| Ok(frame?.freeze())).forward(replies));

        let mut client = Framed::new(client, LengthDelimitedCodec::new());
        for size in [0, 1, 4096, 3_000_000] {
            let frame: Bytes = (0..size).map(|index| (index % 251) as u8).collect();
            client.send(frame.clone()).await.unwrap();
            assert!(
                client.next().await.unwrap().unwrap() == frame,
                "{size} bytes differ"
            );
        }
        drop(client);
        echo.await.unwrap().unwrap();
    });
}

#[test]
fn towers_timeout_races_our_timers() {
    on_both_flavors(|| async {
        let moment = Duration::from_millis(5);
        let slow = tower::service_fn(|delay| async move {
            sleep(delay).await;
            Ok::<_, Infallible>(delay)
        });

        assert_eq!(
            Timeout::new(slow, TIME_LIMIT)
                .oneshot(moment)
                .await
                .unwrap(),
            moment
        );
        let error = Timeout::new(slow, moment)
            .oneshot(TIME_LIMIT)
            .await
            .unwrap_err();
        assert!(error.is::<Elapsed>(), "{error}");
    });
}
