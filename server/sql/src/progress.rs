//! What a running statement tells of itself, to its client and to `system.processes`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use rafthouse_functions::memory::Account;

/// Final once the statement's result has ended.
#[derive(Debug, Default)]
pub struct Progress {
    counts: Mutex<Counts>,
    totals: Mutex<Option<RecordBatch>>,
    header_interval: OnceLock<Duration>,
    deduplicated: AtomicBool,
    /// What the statement has allocated.
    pub(crate) account: Arc<Account>,
    /// What its operators have reserved. That includes states too small for the account to see.
    memory: AtomicUsize,
    peak_memory: AtomicUsize,
}

/// Bytes are those of the columns in memory.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Counts {
    pub read_rows: u64,
    pub read_bytes: u64,
    /// As far as it is known: a LIMIT may end the reading sooner.
    pub total_rows_to_read: u64,
    pub written_rows: u64,
    pub written_bytes: u64,
    pub result_rows: u64,
    pub result_bytes: u64,
    /// If the query has a LIMIT, the result would have at least this many rows without it.
    pub rows_before_limit: Option<u64>,
}

impl Progress {
    pub fn counts(&self) -> Counts {
        *self.counts.lock()
    }

    /// The row of `WITH TOTALS`.
    pub fn totals(&self) -> Option<RecordBatch> {
        self.totals.lock().clone()
    }

    /// How often its settings want progress in HTTP headers, if they do.
    pub fn header_interval(&self) -> Option<Duration> {
        self.header_interval.get().copied()
    }

    /// Whether the statement was an INSERT that the table already held.
    pub fn deduplicated(&self) -> bool {
        self.deduplicated.load(Ordering::Relaxed)
    }

    /// The bytes that the statement holds.
    pub fn memory(&self) -> usize {
        self.reserved_memory().max(self.account.held())
    }

    pub fn peak_memory(&self) -> usize {
        self.peak_memory.load(Ordering::Relaxed).max(self.account.peak())
    }

    /// Counts what `work` allocates against the statement's memory.
    pub fn counting<T>(&self, work: impl FnOnce() -> T) -> T {
        self.account.enter(work)
    }

    pub fn set_totals(&self, row: RecordBatch) {
        *self.totals.lock() = Some(row);
    }

    pub fn set_rows_before_limit(&self, rows: u64) {
        self.counts.lock().rows_before_limit = Some(rows);
    }

    pub(crate) fn ask_for_headers(&self, interval: Duration) {
        let _ = self.header_interval.set(interval);
    }

    pub(crate) fn add_rows_to_read(&self, rows: u64) {
        let mut counts = self.counts.lock();
        counts.total_rows_to_read = counts.total_rows_to_read.saturating_add(rows);
    }

    pub(crate) fn add_read(&self, rows: u64, bytes: u64) {
        let mut counts = self.counts.lock();
        counts.read_rows += rows;
        counts.read_bytes += bytes;
    }

    pub(crate) fn add_written(&self, rows: u64, bytes: u64) {
        let mut counts = self.counts.lock();
        counts.written_rows += rows;
        counts.written_bytes += bytes;
    }

    pub(crate) fn add_result(&self, rows: u64, bytes: u64) {
        let mut counts = self.counts.lock();
        counts.result_rows += rows;
        counts.result_bytes += bytes;
    }

    pub(crate) fn mark_deduplicated(&self) {
        self.deduplicated.store(true, Ordering::Relaxed);
    }

    pub(crate) fn reserved_memory(&self) -> usize {
        self.memory.load(Ordering::Relaxed)
    }

    /// Returns the bytes now held.
    pub(crate) fn hold_memory(&self, bytes: usize) -> usize {
        self.memory.fetch_add(bytes, Ordering::Relaxed) + bytes
    }

    pub(crate) fn note_peak_memory(&self, bytes: usize) {
        self.peak_memory.fetch_max(bytes, Ordering::Relaxed);
    }

    pub(crate) fn release_memory(&self, bytes: usize) {
        self.memory.fetch_sub(bytes, Ordering::Relaxed);
    }
}
