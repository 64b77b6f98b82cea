//! Bounds what a join copies. DataFusion counts a batch in rows, and each of them may repeat one very large array.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use rafthouse_functions::memory::admit;
use rafthouse_functions::row_bytes;
use rafthouse_types::Result;

use super::{BATCH_BYTES, BATCH_ROWS, Transform};

/// Notes the bytes of the widest row of the side that a cross join holds.
pub struct Widest(pub Arc<AtomicUsize>);

impl Transform for Widest {
    fn push(&mut self, _: usize, batch: RecordBatch) -> Result<Option<RecordBatch>> {
        let widest = (0..batch.num_rows()).map(|row| row_bytes(batch.columns(), row)).max();
        self.0.fetch_max(widest.unwrap_or(0), Ordering::Relaxed);
        Ok(Some(batch))
    }
}

/// Cuts up the batches of the other side, which is read later: the join repeats a held row once for each of their rows.
pub struct Cut {
    widest: Arc<AtomicUsize>,
    rest: Option<RecordBatch>,
}

impl Cut {
    pub fn new(widest: Arc<AtomicUsize>) -> Self {
        Self { widest, rest: None }
    }
}

impl Transform for Cut {
    fn push(&mut self, _: usize, batch: RecordBatch) -> Result<Option<RecordBatch>> {
        let rows = (BATCH_BYTES / self.widest.load(Ordering::Relaxed).max(1)).max(1).min(batch.num_rows());
        self.rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        Ok(Some(batch.slice(0, rows)))
    }

    fn pull(&mut self, _: bool) -> Result<Option<RecordBatch>> {
        self.rest.take().map_or(Ok(None), |rest| self.push(0, rest))
    }
}

/// The matches of a join with a condition, which gathers a whole batch of them however its input is cut.
#[derive(Default)]
pub struct Matches {
    rows: usize,
    bytes: u64,
}

impl Matches {
    pub fn add(&mut self, bytes: u64) -> Result<()> {
        if self.rows == BATCH_ROWS {
            *self = Self::default();
        }
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + bytes);
        // The join copies them once more, to fill its batches.
        admit(2 * self.bytes as usize)
    }
}
