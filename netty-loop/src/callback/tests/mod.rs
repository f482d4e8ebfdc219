//! The callback API in a scripted world.

mod handlers;
mod properties;
mod settings;
mod shutdown;
mod tasks;
mod timers;
