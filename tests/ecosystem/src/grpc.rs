//! tonic's client and server, with a single call and with streams in both directions.

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::sync::mpsc;
use tokio_stream::wrappers::{ReceiverStream, TcpListenerStream};
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status, Streaming};

use crate::harness::{Witness, listen};

include!(concat!(env!("OUT_DIR"), "/numbers.Doubler.rs"));

use doubler_client::DoublerClient;
use doubler_server::{Doubler, DoublerServer};

on_both_flavours!(single_call, streams_both_ways);

#[derive(Clone, PartialEq, prost::Message)]
pub struct Number {
    #[prost(uint32, tag = "1")]
    value: u32,
}

fn double(witness: &Witness, number: Number) -> Number {
    witness.sees_sockets();
    Number {
        value: number.value * 2,
    }
}

#[tonic::async_trait]
impl Doubler for Witness {
    type EachStream = BoxStream<'static, Result<Number, Status>>;

    async fn single(&self, request: Request<Number>) -> Result<Response<Number>, Status> {
        Ok(Response::new(double(self, request.into_inner())))
    }

    async fn each(
        &self,
        request: Request<Streaming<Number>>,
    ) -> Result<Response<Self::EachStream>, Status> {
        let witness = self.clone();
        let answers = request
            .into_inner()
            .map(move |number| Ok(double(&witness, number?)));
        Ok(Response::new(answers.boxed()))
    }
}

async fn connect(witness: Witness) -> DoublerClient<Channel> {
    let (listener, address) = listen().await;
    let server = Server::builder().add_service(DoublerServer::new(witness));
    tokio::spawn(server.serve_with_incoming(TcpListenerStream::new(listener)));
    DoublerClient::connect(format!("http://{address}"))
        .await
        .unwrap()
}

async fn single_call(witness: Witness) {
    let answer = connect(witness).await.single(Number { value: 21 }).await;
    assert_eq!(answer.unwrap().into_inner().value, 42);
}

async fn streams_both_ways(witness: Witness) {
    let mut client = connect(witness.clone()).await;
    let (sender, receiver) = mpsc::channel(1);
    // The client's own connection task polls this stream.
    let questions = ReceiverStream::new(receiver).inspect(move |_| witness.sees_sockets());
    let mut answers = client.each(questions).await.unwrap().into_inner();
    for value in 1..=20 {
        sender.send(Number { value }).await.unwrap();
        assert_eq!(answers.message().await.unwrap().unwrap().value, value * 2);
    }
    drop(sender);
    assert_eq!(answers.message().await.unwrap(), None);
}
