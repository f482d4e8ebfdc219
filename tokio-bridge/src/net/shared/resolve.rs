//! From what users call an address to a socket address, and back.

use std::io;
use std::net::SocketAddr;

use socket2::SockAddr;
use tokio::net::{ToSocketAddrs, lookup_host};

/// Tries each address that `target` resolves to, and returns the first success or the last error.
pub(in crate::net) async fn first_that_works<T, F: Future<Output = io::Result<T>>>(
    target: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddr) -> F,
) -> io::Result<T> {
    let mut last_error = None;
    for address in lookup_host(target).await? {
        match attempt(address).await {
            Ok(value) => return Ok(value),
            Err(error) => last_error = Some(error),
        }
    }
    Err(last_error.unwrap_or_else(|| invalid_input("could not resolve to any address")))
}

pub(in crate::net) fn ip_address(address: SockAddr) -> io::Result<SocketAddr> {
    address
        .as_socket()
        .ok_or_else(|| invalid_input("invalid address family (not IPv4 or IPv6)"))
}

pub(in crate::net) fn invalid_input(message: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
