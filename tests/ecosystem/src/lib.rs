//! Popular libraries, used as their users do, over loopback and on both flavours of runtime.
#![cfg(test)]

#[macro_use]
mod harness;

mod actix;
mod axum_server;
mod grpc;
mod http;
mod postgres;
mod tls;
mod utilities;
