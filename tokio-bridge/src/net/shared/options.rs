//! Socket options that several types offer. These macros need only `AsFd` of the type.

/// A getter and a setter that `socket2` has under the names after `=>`.
macro_rules! socket_option {
    ($(#[$attribute:meta])* $what:literal, $type:ty,
     $get:ident => $inner_get:ident, $set:ident => $inner_set:ident) => {
        #[doc = concat!("Returns ", $what, ".")]
        $(#[$attribute])*
        pub fn $get(&self) -> io::Result<$type> {
            socket2::SockRef::from(self).$inner_get()
        }

        #[doc = concat!("Sets ", $what, ".")]
        $(#[$attribute])*
        pub fn $set(&self, value: $type) -> io::Result<()> {
            socket2::SockRef::from(self).$inner_set(value)
        }
    };
}

macro_rules! ttl_option {
    () => {
        socket_option!("the hop limit of outgoing packets (`IP_TTL`)", u32,
            ttl => ttl_v4, set_ttl => set_ttl_v4);
    };
}

/// The options of a TCP socket, connected or not.
macro_rules! tcp_options {
    () => {
        socket_option!("whether small writes leave at once (`TCP_NODELAY`)", bool,
            nodelay => tcp_nodelay, set_nodelay => set_tcp_nodelay);

        /// Returns how long closing waits for unsent data (`SO_LINGER`).
        pub fn linger(&self) -> io::Result<Option<std::time::Duration>> {
            socket2::SockRef::from(self).linger()
        }

        /// Sets how long closing waits for unsent data (`SO_LINGER`).
        #[deprecated = "with `SO_LINGER` set, dropping the socket blocks its whole loop"]
        pub fn set_linger(&self, duration: Option<std::time::Duration>) -> io::Result<()> {
            socket2::SockRef::from(self).set_linger(duration)
        }

        /// Makes closing discard unsent data and reset the connection. This never blocks.
        pub fn set_zero_linger(&self) -> io::Result<()> {
            socket2::SockRef::from(self).set_linger(Some(std::time::Duration::ZERO))
        }
    };
}

/// How an IP socket's packets are marked, and which interface they use.
macro_rules! routing_options {
    () => {
        socket_option!("the type of service of IPv4 packets (`IP_TOS`)", u32,
            tos_v4 => tos_v4, set_tos_v4 => set_tos_v4);
        socket_option!(#[doc(hidden)] #[deprecated = "use `tos_v4` and `set_tos_v4`"]
            "`IP_TOS`", u32, tos => tos_v4, set_tos => set_tos_v4);
        socket_option!("the traffic class of IPv6 packets (`IPV6_TCLASS`)", u32,
            tclass_v6 => tclass_v6, set_tclass_v6 => set_tclass_v6);

        /// Returns the name of the interface that the socket is tied to (`SO_BINDTODEVICE`).
        #[cfg(any(target_os = "linux", target_os = "android"))]
        pub fn device(&self) -> io::Result<Option<Vec<u8>>> {
            socket2::SockRef::from(self).device()
        }

        /// Ties the socket to the named interface, or with `None` unties it (`SO_BINDTODEVICE`).
        #[cfg(any(target_os = "linux", target_os = "android"))]
        pub fn bind_device(&self, interface: Option<&[u8]>) -> io::Result<()> {
            socket2::SockRef::from(self).bind_device(interface)
        }
    };
}

pub(in crate::net) use {routing_options, socket_option, tcp_options, ttl_option};
