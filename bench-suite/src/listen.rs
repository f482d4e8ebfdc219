//! Server sockets, made the same way for every subject.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

use socket2::{Domain, Socket, Type};

const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const BACKLOG: i32 = 4096;

/// Listens on loopback and prints the port. Accepted sockets inherit `TCP_NODELAY`.
pub fn tcp() -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM.nonblocking(), None)?;
    socket.set_tcp_nodelay(true)?;
    socket.bind(&ANY_PORT.into())?;
    socket.listen(BACKLOG)?;
    let listener = TcpListener::from(socket);
    println!("{}", listener.local_addr()?.port());
    Ok(listener)
}

/// Binds on loopback and prints the port.
pub fn udp() -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(ANY_PORT)?;
    socket.set_nonblocking(true)?;
    println!("{}", socket.local_addr()?.port());
    Ok(socket)
}
