//! Each loop as a task on real tokio: its turns, its wait, and passing it to another driver.

mod local;
#[cfg(all(test, netty_loom))]
mod models;
mod root;
mod sharing;
mod task;
mod teardown;
mod turns;
mod wait;
mod watcher;

pub(crate) use local::{Entered, LocalTasks};
pub(crate) use root::block_on;
pub(crate) use task::{hand_over, start};
pub(crate) use watcher::watch;
