//! What an aggregate function implements: the states of many groups, updated a batch at a time.

use arrow::{array::ArrayRef, buffer::BooleanBuffer};
use datafusion_expr::EmitTo;

/// One state for each group. An emitted group is forgotten, and the later ones move up.
pub trait States: Send + Sync {
    /// Makes room for this many groups in all.
    fn resize(&mut self, groups: usize);

    fn add(&mut self, args: &[ArrayRef], rows: Rows);

    /// Adds what [`States::partial`] gave for other rows.
    fn merge(&mut self, partials: &[ArrayRef], rows: Rows);

    fn partial(&mut self, groups: EmitTo) -> Vec<ArrayRef>;

    /// A group without rows may be NULL, and must be if the call's result is Nullable. Its slot holds the result that
    /// applies otherwise.
    fn finish(&mut self, groups: EmitTo) -> ArrayRef;

    /// Must be quick: it is asked after every batch.
    fn heap_bytes(&self) -> usize;
}

/// The rows of a batch that count, and the group of each.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub batch_size: usize,
    /// `None` if all rows belong to group 0.
    pub groups: Option<&'a [usize]>,
    /// `None` if all rows count.
    pub selected: Option<&'a BooleanBuffer>,
}

impl Rows<'_> {
    /// Calls `visit(row, group)` in the order of the rows.
    #[inline]
    pub fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        match (self.selected, self.groups) {
            (None, None) => (0..self.batch_size).for_each(|row| visit(row, 0)),
            (None, Some(groups)) => groups.iter().enumerate().for_each(|(row, &group)| visit(row, group)),
            (Some(selected), groups) => {
                selected.set_indices().for_each(|row| visit(row, groups.map_or(0, |groups| groups[row])));
            }
        }
    }
}
