//! How many previews this machine can run at once.

use std::fs;

/// The memory that one plan with the AWS provider takes.
const PREVIEW_BYTES: u64 = 700 << 20;

/// The number of cores, kept between 2 and 8, and lowered if fewer previews fit in memory.
pub fn default_concurrency() -> usize {
    let cores = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8);
    let fitting = available_memory().and_then(|bytes| usize::try_from(bytes / PREVIEW_BYTES).ok());
    cores.min(fitting.unwrap_or(cores)).max(1)
}

fn available_memory() -> Option<u64> {
    let info = fs::read_to_string("/proc/meminfo").ok()?;
    let kib: u64 =
        info.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?.split_whitespace().next()?.parse().ok()?;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limit = limits.iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limit.chain([kib.saturating_mul(1024)]).min()
}
