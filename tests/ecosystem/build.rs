//! Generates the gRPC service from a description in Rust, which needs no protoc.

use tonic_build::manual::{Builder, Method, Service};

fn main() {
    let method = |name: &str| {
        Method::builder()
            .name(name.to_lowercase())
            .route_name(name)
            .input_type("crate::grpc::Number")
            .output_type("crate::grpc::Number")
            .codec_path("tonic_prost::ProstCodec")
    };
    let service = Service::builder()
        .package("numbers")
        .name("Doubler")
        .method(method("Single").build())
        .method(method("Each").client_streaming().server_streaming().build())
        .build();
    Builder::new().compile(&[service]);
}
