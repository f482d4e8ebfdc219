//! Netty's event loop on mio.
