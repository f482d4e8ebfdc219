//! TCP, UDP and Unix sockets on the loops' own selectors.
//!
//! A socket is bound to the runtime that is current when it is made, so every constructor that
//! registers one panics outside a runtime, or in one built without I/O. Host names are resolved on
//! the blocking pool, and literal addresses on the spot.

mod shared;
pub mod tcp;
mod udp;
pub mod unix;

pub use tcp::{listener::TcpListener, socket::TcpSocket, stream::TcpStream};
pub use tokio::net::{ToSocketAddrs, lookup_host};
pub use udp::UdpSocket;
pub use unix::{
    datagram::UnixDatagram, listener::UnixListener, socket::UnixSocket, stream::UnixStream,
};
