//! How much room this machine has.

use std::{fs, num::NonZero};

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// What Linux says is available, or a container's limit if that is less.
pub(crate) fn free_bytes() -> Option<u64> {
    let available_kibibytes = number_after("MemAvailable:", "/proc/meminfo");
    let bounds = [
        available_kibibytes.map(|kibibytes| kibibytes << 10),
        number_after("", "/sys/fs/cgroup/memory.max"),
        number_after("", "/sys/fs/cgroup/memory/memory.limit_in_bytes"),
    ];
    bounds.into_iter().flatten().min()
}

/// How many one user may have. Every process in a node counts as root's.
pub(crate) fn inotify_instances() -> Option<usize> {
    number_after("", "/proc/sys/fs/inotify/max_user_instances")?
        .try_into()
        .ok()
}

fn number_after(key: &str, file: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
    rest.split_whitespace().next()?.parse().ok()
}
