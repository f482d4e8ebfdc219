//! The loop on the real kernel, over loopback. Every wait has a watchdog, and none asserts a speed.
#![cfg(all(target_os = "linux", not(netty_loom)))]

mod process;
mod rebuild;
mod sockets;
mod support;
mod threads;
