//! Pipes, and the types that go with Unix sockets.

mod address;
mod credentials;
pub(super) mod datagram;
pub(super) mod listener;
pub mod pipe;
pub(super) mod socket;
pub(super) mod stream;

mod halves {
    use super::stream::UnixStream;

    crate::net::shared::halves::stream_halves!(UnixStream, tokio::net::unix::SocketAddr);
}

pub use credentials::UCred;
pub use halves::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
pub use socket::{Permissions, mode_t};
pub use tokio::net::unix::{SocketAddr, gid_t, pid_t, uid_t};
