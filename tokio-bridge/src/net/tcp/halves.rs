//! The halves of a TCP stream, which can also peek.

use tokio::io::ReadBuf;

use super::stream::TcpStream;

crate::net::shared::halves::stream_halves!(TcpStream, std::net::SocketAddr);

macro_rules! peek_methods {
    () => {
        /// See [`TcpStream::peek`].
        pub async fn peek(&mut self, buf: &mut [u8]) -> io::Result<usize> {
            self.stream.peek(buf).await
        }

        /// See [`TcpStream::poll_peek`].
        pub fn poll_peek(
            &mut self,
            cx: &mut Context<'_>,
            buf: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<usize>> {
            self.stream.poll_peek(cx, buf)
        }
    };
}

impl ReadHalf<'_> {
    peek_methods!();
}

impl OwnedReadHalf {
    peek_methods!();
}
