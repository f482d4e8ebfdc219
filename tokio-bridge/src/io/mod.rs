//! Real tokio's I/O traits and utilities, and an [`AsyncFd`](unix::AsyncFd) for the loops.

mod async_fd;

pub use tokio::io::*;

/// Readiness of any descriptor.
pub mod unix {
    pub use super::async_fd::{
        AsyncFd, AsyncFdReadyGuard, AsyncFdReadyMutGuard, AsyncFdRegisterError, TryIoError,
    };

    /// The name that older versions of tokio have for [`AsyncFdRegisterError`].
    pub type AsyncFdTryNewError<T> = AsyncFdRegisterError<T>;
}
