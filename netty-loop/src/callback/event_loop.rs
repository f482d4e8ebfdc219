//! A loop with a thread of its own.

use std::ops::Deref;
use std::sync::mpsc;
use std::thread;

use super::manual::{ManualLoop, Parts};
use super::state::Handle;

/// Owns a loop whose thread starts with the first submission.
///
/// It dereferences to its [`Handle`]. Dropping it shuts the loop down with no quiet period, unless
/// a shutdown is under way, and waits for the thread, unless this is that thread.
#[derive(Debug)]
#[must_use = "dropping an event loop shuts it down"]
pub struct EventLoop {
    handle: Handle,
}

impl EventLoop {
    pub(super) fn new(parts: Parts, thread_name: String) -> Self {
        let handle = parts.handle.clone();
        let mut parts = Some(parts);
        handle.0.lifecycle.start_with(Box::new(move || {
            // The parts follow once the thread exists, because a failed spawn drops its closure.
            let (sender, receiver) = mpsc::sync_channel(1);
            let thread = thread::Builder::new().name(thread_name.clone());
            let thread = thread.spawn(move || {
                if let Ok(Some(parts)) = receiver.recv() {
                    ManualLoop::new(parts).run();
                }
            })?;
            sender
                .send(parts.take())
                .expect("the thread waits for this");
            Ok(thread)
        }));
        Self { handle }
    }

    /// The loop's handle, to clone for other threads.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Deref for EventLoop {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        self.handle.shutdown_promptly();
        if let Some(thread) = self.handle.0.lifecycle.take_thread()
            && thread.thread().id() != thread::current().id()
        {
            // The loop contains its callbacks' panics, and the panic hook has shown any other.
            let _ = thread.join();
        }
    }
}
