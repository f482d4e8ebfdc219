//! hyper servers that greet every request.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

use super::rt;
use crate::plan::GREETING;

pub async fn version_1(stream: rt::net::TcpStream) -> hyper::Result<()> {
    http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service_fn(greet))
        .await
}

pub async fn version_2(stream: rt::net::TcpStream) -> hyper::Result<()> {
    http2::Builder::new(Spawner)
        .serve_connection(TokioIo::new(stream), service_fn(greet))
        .await
}

async fn greet(_: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    Ok(Response::new(Full::from(GREETING)))
}

#[derive(Clone)]
struct Spawner;

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, future: F) {
        rt::spawn(future);
    }
}
