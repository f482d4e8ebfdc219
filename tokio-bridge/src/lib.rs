//! tokio's API on Netty-style event loops, where requests do not wait behind busy tasks.
//!
//! Each loop serves I/O first, and then gives its other tasks a share of *time*. Tasks, sockets and
//! timers are this crate's own, under tokio's names. The rest is real tokio's, and libraries that
//! use real tokio run on the same threads.
//!
//! ```
//! use tokio_bridge::runtime::Runtime;
//!
//! let answer = Runtime::new()?.block_on(async { tokio_bridge::spawn(async { 42 }).await })?;
//! assert_eq!(answer, 42);
//! # std::io::Result::Ok(())
//! ```

// Each module imports only from those above it in this list.
#[cfg_attr(netty_loom, allow(dead_code))]
mod util;

mod primitives;

mod cell;

mod poller;

mod scheduler;

mod driver;

mod context;

mod reactor;

pub mod runtime;

pub mod io;
pub mod net;
pub mod task;
pub mod time;

mod futures;

pub use task::spawn;
#[doc(hidden)]
pub use tokio::macros;
pub use tokio::{fs, join, pin, process, select, signal, stream, sync, task_local, try_join};
// In a switched program this crate is called `tokio`, which is the name that real tokio's macros use.
#[cfg(tokio_bridge_stand_in)]
pub use tokio::{main, test};
#[cfg(not(tokio_bridge_stand_in))]
pub use tokio_bridge_macros::{main, test};

/// What [`main`] and [`test`] forward to.
#[cfg(not(tokio_bridge_stand_in))]
#[doc(hidden)]
pub mod __tokio_attributes {
    pub use tokio::{main, test};
}
