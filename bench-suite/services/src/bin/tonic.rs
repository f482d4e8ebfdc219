//! A tonic service that returns a greeting.

use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

include!(concat!(env!("OUT_DIR"), "/bench.Greeter.rs"));

#[derive(Clone, PartialEq, prost::Message)]
pub struct Greeting {
    #[prost(string, tag = "1")]
    text: String,
}

struct Parrot;

#[tonic::async_trait]
impl greeter_server::Greeter for Parrot {
    async fn greet(&self, request: Request<Greeting>) -> Result<Response<Greeting>, Status> {
        Ok(Response::new(request.into_inner()))
    }
}

fn main() -> services::Outcome {
    services::run(|listener| async {
        let server = Server::builder().add_service(greeter_server::GreeterServer::new(Parrot));
        Ok(server
            .serve_with_incoming(TcpIncoming::from(listener))
            .await?)
    })
}
