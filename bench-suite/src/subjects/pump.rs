//! Echo on an edge-triggered socket, for the servers that have no futures.

use std::io::{self, Read, Write};

use crate::nonblocking::unless_blocked;

/// One connection's bytes on their way back.
pub struct Echo {
    buffer: Vec<u8>,
    unsent: std::ops::Range<usize>,
}

impl Echo {
    pub fn new(buffer: usize) -> Self {
        Self {
            buffer: vec![0; buffer],
            unsent: 0..0,
        }
    }

    pub fn is_backed_up(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Echoes until the socket would block, and returns whether the connection is still open.
    pub fn pump(&mut self, mut stream: impl Read + Write, peer_closed: bool) -> io::Result<bool> {
        let mut drained = false;
        loop {
            while self.is_backed_up() {
                match unless_blocked(stream.write(&self.buffer[self.unsent.clone()]))? {
                    Some(written) => self.unsent.start += written,
                    None => return Ok(true),
                }
            }
            if drained {
                return Ok(true);
            }
            match unless_blocked(stream.read(&mut self.buffer))? {
                None => return Ok(true),
                Some(0) => return Ok(false),
                Some(length) => {
                    self.unsent = 0..length;
                    // A short read saves the call that would block, as it does in the runtimes.
                    drained = length < self.buffer.len() && !peer_closed;
                }
            }
        }
    }
}
