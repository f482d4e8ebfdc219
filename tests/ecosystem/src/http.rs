//! hyper's server and pooled client, over both protocols.

use std::convert::Infallible;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response, Version};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;

use crate::harness::{Witness, large_text, listen};

on_both_flavours!(http1, http2);

async fn http1(witness: Witness) {
    echo(witness, Version::HTTP_11).await;
}

async fn http2(witness: Witness) {
    echo(witness, Version::HTTP_2).await;
}

async fn echo(witness: Witness, version: Version) {
    let service = service_fn(move |request: Request<Incoming>| {
        witness.sees_sockets();
        async move {
            let body = request.collect().await.unwrap().to_bytes();
            Ok::<_, Infallible>(Response::new(Full::new(body)))
        }
    });
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        let (socket, _) = listener.accept().await.unwrap();
        let mut server = auto::Builder::new(TokioExecutor::new());
        server.http1().timer(TokioTimer::new());
        server.serve_connection(TokioIo::new(socket), service).await
    });

    let client = Client::builder(TokioExecutor::new())
        .http2_only(version == Version::HTTP_2)
        .build_http();
    let body = Bytes::from(large_text());
    let request = Request::post(format!("http://{address}/")).body(Full::new(body.clone()));
    let response = client.request(request.unwrap()).await.unwrap();
    assert_eq!(response.version(), version);
    assert!(response.collect().await.unwrap().to_bytes() == body);
}
