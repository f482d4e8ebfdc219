//! Addresses of Unix sockets: paths, and on Linux abstract names.

use std::io;
#[cfg(target_os = "android")]
use std::os::android::net::SocketAddrExt;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;
use std::path::Path;

use socket2::SockAddr;

/// Reads a path as an address. On Linux, a leading zero byte marks an abstract name.
pub(super) fn from_path(path: &Path) -> io::Result<SocketAddr> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    if let [0, name @ ..] = path.as_os_str().as_encoded_bytes() {
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(path)
}

/// Converts a datagram's sender. One whose path is too long to reply to counts as unnamed, so that
/// its datagram is not lost.
pub(super) fn of_sender(sender: &SockAddr) -> io::Result<SocketAddr> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    if let Some(name) = sender.as_abstract_namespace() {
        return SocketAddr::from_abstract_name(name);
    }
    match sender.as_pathname().map(SocketAddr::from_pathname) {
        Some(Ok(address)) => Ok(address),
        _ => SocketAddr::from_pathname(""),
    }
}
