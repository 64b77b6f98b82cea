//! Limits on the memory that sorts and aggregations hold. They spill to disk at a limit, and fail if they cannot.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, fs};

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

/// What all queries together may hold: half of the memory, leaving the rest to inserts, merges and the keeper.
pub fn node_limit() -> usize {
    // SAFETY: sysconf only reads system constants.
    let (pages, page_size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    let physical = (pages as usize).saturating_mul(page_size as usize);
    // A container or a systemd unit may have less. A group without a limit says `max`.
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let groups =
        membership.lines().filter_map(|line| line.strip_prefix("0::")).flat_map(|own| Path::new(own).ancestors());
    let limit = |group: &Path| fs::read_to_string(format!("/sys/fs/cgroup{}/memory.max", group.display())).ok();
    groups.filter_map(|group| limit(group)?.trim().parse().ok()).fold(physical, usize::min) / 2
}

/// One query's share of the node's pool.
#[derive(Debug)]
pub struct QueryPool {
    node: Arc<dyn MemoryPool>,
    limit: usize,
    used: AtomicUsize,
}

impl QueryPool {
    pub fn new(node: Arc<dyn MemoryPool>, limit: usize) -> Self {
        Self { node, limit, used: AtomicUsize::new(0) }
    }
}

impl MemoryPool for QueryPool {
    fn name(&self) -> &str {
        "query"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.node.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.node.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.used.fetch_add(additional, Ordering::Relaxed);
        self.node.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.used.fetch_sub(shrink, Ordering::Relaxed);
        self.node.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let wanted = self.used.fetch_add(additional, Ordering::Relaxed) + additional;
        let granted = if wanted > self.limit {
            Err(DataFusionError::ResourcesExhausted(format!("The query would use {wanted} bytes, and {self}")))
        } else {
            self.node.try_grow(reservation, additional)
        };
        granted.inspect_err(|_| {
            self.used.fetch_sub(additional, Ordering::Relaxed);
        })
    }

    fn reserved(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for QueryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "max_memory_usage is {}", self.limit)
    }
}
