//! What this process holds, as Linux reports it, and how much it may.

use std::fs;
use std::process::{self, Command};

/// The resident bytes of the heap and the stacks.
pub fn resident_bytes() -> usize {
    let rollup = fs::read_to_string("/proc/self/smaps_rollup").expect("Linux has smaps_rollup");
    let mut words = rollup.split_whitespace();
    words.find(|&word| word == "Anonymous:");
    let kibibytes = words.next().and_then(|word| word.parse::<usize>().ok());
    kibibytes.expect("smaps_rollup counts anonymous memory") * 1024
}

/// The open descriptors, with the one that lists them.
pub fn descriptors() -> Vec<i32> {
    numbered_entries("/proc/self/fd")
}

/// The ids of the threads.
pub fn threads() -> Vec<i32> {
    numbered_entries("/proc/self/task")
}

/// Raises or lowers the soft limit on descriptors.
///
/// util-linux does it from outside. valgrind would only imitate `setrlimit`, by closing each
/// descriptor over the limit, and so would drop connections that the kernel had accepted.
pub fn limit_descriptors(count: usize) {
    let status = Command::new("prlimit")
        .arg(format!("--pid={}", process::id()))
        .arg(format!("--nofile={count}:"))
        .status()
        .expect("prlimit, from util-linux, is installed");
    assert!(
        status.success(),
        "this needs `ulimit -Hn` of at least {count}"
    );
}

fn numbered_entries(folder: &str) -> Vec<i32> {
    fs::read_dir(folder)
        .expect("/proc can be listed")
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect()
}
