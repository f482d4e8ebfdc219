//! What only Linux offers: time slices, a look at another thread, and holding TCP writes back.
//!
//! `--cfg netty_portable` gives Linux the other systems' code, to test it.

use crate::policy::ThreadUsage;

cfg_select! {
    all(target_os = "linux", not(any(netty_portable, netty_loom))) => {
        mod linux;
        pub(crate) use linux::*;
    }
    _ => {
        mod portable;
        pub(crate) use portable::*;
    }
}

cfg_select! {
    all(target_os = "linux", target_env = "gnu", not(any(netty_portable, netty_loom))) => {
        mod stacks;
        pub(crate) use stacks::*;
    }
    _ => {
        mod no_stacks;
        pub(crate) use no_stacks::*;
    }
}

pub(crate) fn own_usage() -> Option<ThreadUsage> {
    Some(ThreadUsage {
        sleeps: own_sleeps()?,
        // The times that come with the sleeps can be a whole tick old.
        cpu_time: own_cpu_time()?,
    })
}
