//! What this process holds, as Linux reports it, and how much it may.

use std::fs;

use rustix::process::{Resource, getrlimit, setrlimit};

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
pub fn limit_descriptors(count: usize) {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = Some(count as u64);
    setrlimit(Resource::Nofile, limit)
        .unwrap_or_else(|error| panic!("this needs `ulimit -Hn` of at least {count}: {error}"));
}

fn numbered_entries(folder: &str) -> Vec<i32> {
    fs::read_dir(folder)
        .expect("/proc can be listed")
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect()
}
