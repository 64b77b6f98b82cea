//! Keeps a batch's bytes bounded where its rows are very large.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use rafthouse_types::Column;

use super::logical_size;
use super::operators::{BATCH_BYTES, Operator};

/// How much of a result is printed at a time.
const PRINTED_BYTES_MAX: usize = 8 << 20;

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

/// About what a format may print in each row besides its values: the names of columns, of elements and of an Enum's values.
pub fn label_bytes(columns: &[Column]) -> usize {
    columns.iter().map(|column| column.name.len() + column.data_type.to_string().len()).sum()
}

/// The batch in pieces that are small enough to print. Its rows may all share one long string.
pub fn printable(batch: RecordBatch, label_bytes: usize) -> impl Iterator<Item = RecordBatch> {
    let rest = Some(batch).filter(|batch| batch.num_rows() > 0).into_iter().collect();
    Pieces { rest, ..Pieces::new(BATCH_BYTES / label_bytes.max(1), PRINTED_BYTES_MAX) }.map(|(piece, _)| piece)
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
    pub fn first_of(&mut self, mut batch: RecordBatch) -> (RecordBatch, usize) {
        loop {
            let rows = batch.num_rows();
            let cut = match rows > self.rows_max {
                true => self.rows_max,
                false => match logical_size(&batch) as usize {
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
