//! Generates the gRPC service from a description in Rust, which needs no protoc.

use tonic_build::manual::{Builder, Method, Service};

fn main() {
    let greet = Method::builder()
        .name("greet")
        .route_name("Greet")
        .input_type("crate::Greeting")
        .output_type("crate::Greeting")
        .codec_path("tonic_prost::ProstCodec")
        .build();
    let greeter = Service::builder()
        .package("bench")
        .name("Greeter")
        .method(greet)
        .build();
    Builder::new().build_client(false).compile(&[greeter]);
}
