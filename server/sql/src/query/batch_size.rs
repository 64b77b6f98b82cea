//! Keeps a batch's bytes bounded where its rows are very large.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;

use super::logical_size;
use super::operators::{BATCH_BYTES, Operator};
use crate::printing::{PRINTED_BYTES_MAX, Scales};

/// The most rows that a batch of this plan should have. An operator copies for every row each constant that is a
/// column, and a function may copy one that is its argument.
pub fn rows_max(plan: &Operator) -> Result<usize> {
    let bytes = |expr: &Arc<dyn PhysicalExpr>| {
        expr.downcast_ref::<Literal>().map_or(0, |literal| literal.value().size() - size_of::<ScalarValue>())
    };
    let mut largest = 1;
    plan.apply(|operator| {
        let mut columns = 0;
        operator.apply_expressions(&mut |expr| {
            columns += bytes(expr);
            expr.apply(|node| {
                largest = largest.max(columns).max(bytes(node));
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    Ok((BATCH_BYTES / largest).max(1))
}

/// The batch in pieces of at most `rows` rows.
pub fn slices(batch: RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    let total = batch.num_rows();
    (0..total).step_by(rows.max(1)).map(move |start| batch.slice(start, rows.min(total - start)))
}

/// The batch in pieces that are small enough to print. Its rows may all share one long string.
pub fn printable(batch: RecordBatch, scales: &Scales) -> impl Iterator<Item = RecordBatch> {
    let rest = Some(batch).filter(|batch| batch.num_rows() > 0).into_iter().collect();
    let mut pieces = Pieces { rest, ..Pieces::new(usize::MAX, PRINTED_BYTES_MAX) };
    std::iter::from_fn(move || pieces.rest.pop().map(|batch| pieces.cut(batch, &|piece| scales.roughly(piece)).0))
}

/// Cuts batches into pieces, each with its [`logical_size`]. Only a single row is larger than was asked.
pub struct Pieces {
    /// The next is the last.
    rest: Vec<RecordBatch>,
    rows_max: usize,
    bytes_max: usize,
}

impl Pieces {
    pub fn new(rows_max: usize, bytes_max: usize) -> Self {
        Self { rest: Vec::new(), rows_max: rows_max.max(1), bytes_max }
    }

    /// The other pieces follow from the iterator.
    pub fn first_of(&mut self, batch: RecordBatch) -> (RecordBatch, usize) {
        self.cut(batch, &|piece| logical_size(piece) as usize)
    }

    fn cut(&mut self, mut batch: RecordBatch, weigh: &dyn Fn(&RecordBatch) -> usize) -> (RecordBatch, usize) {
        loop {
            let rows = batch.num_rows();
            let cut = match rows > self.rows_max {
                true => self.rows_max,
                false => match weigh(&batch) {
                    bytes if rows <= 1 || bytes <= self.bytes_max => return (batch, bytes),
                    _ => rows / 2,
                },
            };
            self.rest.push(batch.slice(cut, rows - cut));
            batch = batch.slice(0, cut);
        }
    }
}

impl Iterator for Pieces {
    type Item = (RecordBatch, usize);

    fn next(&mut self) -> Option<Self::Item> {
        self.rest.pop().map(|batch| self.first_of(batch))
    }
}
