//! Holds a query to its memory.
//!
//! What the query allocates is counted in its [`Account`], and past the limit it fails. Before that, sorts,
//! aggregations and joins reserve what they hold in a [`QueryPool`], whose refusal makes them spill if they can.

use std::any::Any;
use std::future::poll_fn;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, fs};

use datafusion::common::runtime::{JoinSetTracer, set_join_set_tracer};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use futures::FutureExt;
use futures::future::BoxFuture;
use rafthouse_functions::memory::Account;

use crate::progress::Progress;

/// An operator that holds less gains little by spilling.
const SPILL_BYTES_MIN: usize = 8 << 20;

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

/// Counts in `account` what `work` allocates, on whichever thread it is polled.
pub async fn counted<T>(account: Arc<Account>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| account.enter(|| work.as_mut().poll(context))).await
}

/// Makes each task that an operator starts count for the operator's query.
pub fn count_spawned_tasks() {
    type Outcome = Box<dyn Any + Send>;
    struct Heir;

    impl JoinSetTracer for Heir {
        fn trace_future(&self, work: BoxFuture<'static, Outcome>) -> BoxFuture<'static, Outcome> {
            match Account::current() {
                Some(account) => counted(account, work).boxed(),
                None => work,
            }
        }

        fn trace_block(&self, work: Box<dyn FnOnce() -> Outcome + Send>) -> Box<dyn FnOnce() -> Outcome + Send> {
            match Account::current() {
                Some(account) => Box::new(move || account.enter(work)),
                None => work,
            }
        }
    }

    // It fails only if another engine of this process has set it.
    let _ = set_join_set_tracer(&Heir);
}

/// One query's share of the node's pool.
#[derive(Debug)]
pub struct QueryPool {
    node: Arc<dyn MemoryPool>,
    limit: usize,
    /// Counts for all of a statement's subqueries together.
    progress: Arc<Progress>,
    spillable: AtomicUsize,
}

impl QueryPool {
    /// A `limit` of 0 leaves only the node's.
    pub fn new(node: Arc<dyn MemoryPool>, limit: usize, progress: Arc<Progress>) -> Self {
        Self { node, limit: if limit == 0 { usize::MAX } else { limit }, progress, spillable: AtomicUsize::new(0) }
    }

    /// The lower of the query's and the node's.
    pub fn limit(&self) -> usize {
        match self.node.memory_limit() {
            MemoryLimit::Finite(node) => self.limit.min(node),
            _ => self.limit,
        }
    }

    /// Spilling sorts a copy of what is held, so it must begin while there is room for one.
    fn should_spill(&self, reservation: &MemoryReservation, additional: usize) -> bool {
        reservation.consumer().can_spill()
            && reservation.size() >= SPILL_BYTES_MIN
            && self.spillable.load(Ordering::Relaxed) + additional > self.progress.account.room()
    }

    fn note_growth(&self, reservation: &MemoryReservation, additional: usize, held: usize) {
        self.progress.note_peak_memory(held);
        if reservation.consumer().can_spill() {
            self.spillable.fetch_add(additional, Ordering::Relaxed);
        }
    }
}

/// Sorts that have spilled reserve all there is to merge their files, and would leave nothing for the merge of their
/// streams. That holds only a few batches of each, which the query's account counts anyway.
fn is_exempt(reservation: &MemoryReservation) -> bool {
    reservation.consumer().name().starts_with("SortPreservingMergeExec")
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
        if is_exempt(reservation) {
            return;
        }
        self.note_growth(reservation, additional, self.progress.hold_memory(additional));
        self.node.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        if is_exempt(reservation) {
            return;
        }
        self.progress.release_memory(shrink);
        if reservation.consumer().can_spill() {
            self.spillable.fetch_sub(shrink, Ordering::Relaxed);
        }
        self.node.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        if is_exempt(reservation) {
            return Ok(());
        }
        let wanted = self.progress.hold_memory(additional);
        let granted = if wanted > self.limit {
            Err(DataFusionError::ResourcesExhausted(format!("The query would use {wanted} bytes, and {self}")))
        } else if self.should_spill(reservation, additional) {
            Err(DataFusionError::ResourcesExhausted(format!(
                "The query would use {wanted} bytes, and as much to spill"
            )))
        } else {
            self.node.try_grow(reservation, additional)
        };
        match granted {
            Ok(()) => self.note_growth(reservation, additional, wanted),
            Err(_) => self.progress.release_memory(additional),
        }
        granted
    }

    fn reserved(&self) -> usize {
        self.progress.reserved_memory()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit())
    }
}

impl fmt::Display for QueryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "max_memory_usage is {}", self.limit)
    }
}
