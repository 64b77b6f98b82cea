//! Arrays as strings, for a join that would copy them for a whole batch of rows before anything could weigh that.
//! Copies of a string share its bytes.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryViewBuilder};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::Expr as PlanExpr;
use rafthouse_functions::memory::admit;
use rafthouse_functions::{Typed, filler, from_datafusion};
use rafthouse_types::row_binary::row_writer;
use rafthouse_types::{ColumnBuilder, DataType, Result};

use super::Builder;
use super::stream::Stream;
use crate::analyzer::{TermId, kernel};

/// A field with arrays, and the field of strings that stands for it.
#[derive(Clone, Copy)]
pub(super) struct Packed {
    pub field: TermId,
    pub strings: TermId,
}

impl Builder<'_> {
    /// Adds strings for those of the side's fields that have arrays and are `chosen`.
    pub(super) fn pack(&mut self, side: Stream, chosen: impl Fn(&TermId) -> bool) -> Result<(Stream, Vec<Packed>)> {
        let (mut packed, mut added) = (Vec::new(), Vec::new());
        for &field in side.fields.iter().filter(|field| chosen(field)) {
            if self.has_arrays(field) {
                let strings = self.terms.field("packed", DataType::String);
                packed.push(Packed { field, strings });
                added.push((strings, pack(self.terms.lower(field)?).expr));
            }
        }
        Ok((self.extend(side, added, |_| true)?, packed))
    }

    /// The value of the field that was packed.
    pub(super) fn unpacked(&self, Packed { field, strings }: Packed) -> Result<PlanExpr> {
        Ok(unpack(self.terms.lower(strings)?, self.terms.column(field).1.clone()).expr)
    }

    /// The same expression, which reads the strings in place of the fields that were packed.
    pub(super) fn reading_packed(&self, expr: PlanExpr, packed: &[Packed]) -> Result<PlanExpr> {
        packed.iter().try_fold(expr, |expr, &packed| {
            let (field, value) = (self.terms.lower(packed.field)?.expr, self.unpacked(packed)?);
            let replace =
                |node| Ok(if node == field { Transformed::yes(value.clone()) } else { Transformed::no(node) });
            expr.transform_up(replace).data().map_err(from_datafusion)
        })
    }
}

fn pack(values: Typed) -> Typed {
    let data_type = values.data_type.clone();
    kernel::apply("pack", values, DataType::String, move |values| {
        let write = row_writer(&data_type, &values);
        let (mut strings, mut bytes) = (BinaryViewBuilder::with_capacity(values.len()), Vec::new());
        for row in 0..values.len() {
            bytes.clear();
            write(&mut bytes, row);
            strings.try_append_value(&bytes)?;
        }
        Ok(Arc::new(strings.finish()))
    })
}

/// A gap that an outer join has left gives the type's default value.
fn unpack(strings: Typed, data_type: DataType) -> Typed {
    kernel::apply("unpack", strings, data_type.clone(), move |strings| {
        let (strings, mut values) = (strings.as_binary_view(), ColumnBuilder::new(&data_type));
        admit(strings.iter().flatten().map(<[u8]>::len).sum())?;
        let gap = filler(&data_type);
        for string in strings {
            match string {
                Some(mut bytes) => values.push_row_binary(&mut bytes)?,
                None => values.push_value(&gap)?,
            }
            admit(0)?;
        }
        Ok(values.finish())
    })
}
