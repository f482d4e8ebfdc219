//! Netty's event loop on mio: I/O first, then tasks for a share of the time.
//!
//! A loop is one thread that serves I/O [`Handler`]s, [`Timer`]s and tasks. Other threads reach it
//! through its [`Handle`]; its own callbacks get its [`Context`], which also takes what is not
//! `Send`.
//!
//! ```
//! use std::io::{self, Read, Write};
//! use std::os::unix::net::UnixStream;
//! use std::sync::mpsc;
//!
//! use netty_loop::{Builder, Handler, Interest, Io, Next};
//!
//! struct Forward(mpsc::Sender<Vec<u8>>);
//!
//! impl Handler for Forward {
//!     type Source = UnixStream;
//!
//!     fn readable(&mut self, io: &Io<'_, UnixStream>) -> io::Result<Next> {
//!         let mut buffer = [0; 1024];
//!         // `WouldBlock` is no failure: it makes the loop wait for more.
//!         match io.source().read(&mut buffer)? {
//!             0 => Ok(Next::Close),
//!             length => {
//!                 self.0.send(buffer[..length].to_vec()).map_err(io::Error::other)?;
//!                 Ok(Next::Again)
//!             }
//!         }
//!     }
//! }
//!
//! let event_loop = Builder::new().io_ratio(70).build()?;
//! let (ours, mut theirs) = UnixStream::pair()?;
//! let (sender, received) = mpsc::channel();
//! event_loop
//!     .submit(|cx| cx.register(ours, Interest::READABLE, Forward(sender)))?
//!     .wait()??;
//!
//! theirs.write_all(b"hello")?;
//! assert_eq!(received.recv()?, b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Builder`] makes an [`EventLoop`] with its own thread, a [`Group`] of them, or a
//! [`ManualLoop`] for the caller's thread. The algorithm itself is in [`engine`].

mod callback;
mod config;
pub mod engine;
mod metrics;
#[cfg(test)]
mod script;
mod sync;

pub use callback::{
    Builder, Cause, Context, EventLoop, Group, Handle, Handler, Io, ManualLoop, Next, Outcome,
    Reason, Rejected, State, Task, Termination, Timer, WaitError,
};
pub use config::{Config, ConfigError, IoRatio, SelectAction, SelectStrategy};
pub use engine::{Readiness, Token};
pub use metrics::LoopMetrics;
pub use mio::Interest;
