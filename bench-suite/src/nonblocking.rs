//! What the client and the callback servers share.

use std::io::{self, ErrorKind};

/// Turns `WouldBlock` into `None`.
pub fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
