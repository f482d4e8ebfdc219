//! Who is at the other end of a Unix socket.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use tokio::net::unix::{gid_t, pid_t, uid_t};

/// A process's identity at the moment it connected.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct UCred {
    pid: Option<pid_t>,
    uid: uid_t,
    gid: gid_t,
}

impl UCred {
    /// Returns the effective user id.
    pub fn uid(&self) -> uid_t {
        self.uid
    }

    /// Returns the effective group id.
    pub fn gid(&self) -> gid_t {
        self.gid
    }

    /// Returns the process id, which is known on Linux only.
    pub fn pid(&self) -> Option<pid_t> {
        self.pid
    }

    // rustix's form of this call cannot hold the zero that a peer in another pid namespace has.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub(super) fn of_peer(socket: BorrowedFd<'_>) -> io::Result<Self> {
        let mut peer = libc::ucred {
            pid: 0,
            uid: 0,
            gid: 0,
        };
        let mut size = size_of_val(&peer) as libc::socklen_t;
        let (fd, out) = (socket.as_raw_fd(), (&raw mut peer).cast());
        // SAFETY: `out` points to `size` writable bytes, and any bytes make a valid `ucred`.
        match unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut size) } {
            0 => Ok(Self {
                pid: Some(peer.pid),
                uid: peer.uid,
                gid: peer.gid,
            }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    pub(super) fn of_peer(socket: BorrowedFd<'_>) -> io::Result<Self> {
        let (mut uid, mut gid) = (0, 0);
        // SAFETY: both pointers are to live integers of the right type.
        match unsafe { libc::getpeereid(socket.as_raw_fd(), &mut uid, &mut gid) } {
            0 => Ok(Self {
                pid: None,
                uid,
                gid,
            }),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
