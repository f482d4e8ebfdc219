//! The primitives of the handshakes between threads, which are loom's when it checks the models.

#[cfg(all(test, netty_loom))]
mod model;

#[cfg(all(test, netty_loom))]
pub(crate) use model::*;
#[cfg(not(all(test, netty_loom)))]
pub(crate) use native::*;

#[cfg(not(all(test, netty_loom)))]
mod native {
    pub(crate) use std::sync::Mutex;
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize};
    pub(crate) use std::thread::{spawn as spawn_thread, yield_now};
    pub(crate) use std::thread_local as per_thread;

    pub(crate) use crate::util::{ShortLock, lock};

    #[inline]
    pub(crate) fn now() -> std::time::Instant {
        std::time::Instant::now()
    }

    pub(crate) fn spawn_driver(
        real: &tokio::runtime::Handle,
        driver: impl Future<Output = ()> + Send + 'static,
    ) {
        drop(real.spawn(driver));
    }
}
