//! The table functions `numbers`, `generate_series` and `zeros`. Each is one stream, so its rows keep their order.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, UInt8Array, UInt64Array};
use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, stream};
use rafthouse_types::{Column, DataType, Result, Value, bail, error};

use super::{Read, Storage};
use crate::query::{BATCH_ROWS, ScanExec};
use rafthouse_functions::batch_of;

/// In the order of [`Kind`].
static COLUMNS: LazyLock<[Column; 3]> = LazyLock::new(|| {
    [("number", DataType::UInt64), ("generate_series", DataType::UInt64), ("zero", DataType::UInt8)]
        .map(|(name, data_type)| Column::new(name, data_type))
});

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Numbers,
    Series,
    Zeros,
}

#[derive(Clone, Copy)]
pub struct Numbers {
    kind: Kind,
    start: u64,
    rows: u64,
    /// Wraps if it is negative.
    step: u64,
}

fn unsigned(function: &str, arguments: &[Value]) -> Result<Vec<u64>> {
    let refusal = || error!(ILLEGAL_TYPE_OF_ARGUMENT, "The arguments of {function} must be UInt64 values");
    arguments.iter().map(|value| value.as_u64().ok_or_else(refusal)).collect()
}

impl Numbers {
    /// `system.numbers`.
    pub const ALL: Self = Self { kind: Kind::Numbers, start: 0, rows: u64::MAX, step: 1 };

    /// `numbers([start,] length[, step])`.
    pub fn new(arguments: &[Value]) -> Result<Self> {
        let (start, length, step) = match unsigned("numbers", arguments)?[..] {
            [] => return Ok(Self::ALL),
            [length] => (0, length, 1),
            [start, length] => (start, length, 1),
            [_, _, 0] => bail!(BAD_ARGUMENTS, "The step of numbers must be positive"),
            [start, length, step] => (start, length, step),
            _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Table function numbers takes at most three arguments"),
        };
        Ok(Self { start, rows: length.div_ceil(step), step, ..Self::ALL })
    }

    /// `generate_series(first, last[, step])`.
    pub fn series(arguments: &[Value]) -> Result<Self> {
        let step = match arguments {
            [_, _] => Some(1),
            [_, _, step] => step.as_integer(),
            _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Table function generate_series takes two or three arguments"),
        };
        let ends = unsigned("generate_series", &arguments[..2])?;
        let step = match step {
            Some(0) => bail!(BAD_ARGUMENTS, "The step of generate_series must not be zero"),
            Some(step) => step,
            None => bail!(ILLEGAL_TYPE_OF_ARGUMENT, "The step of generate_series must be an integer"),
        };
        let distance = (i128::from(ends[1]) - i128::from(ends[0])) * step.signum();
        let Ok(rows) = u64::try_from(if distance < 0 { 0 } else { distance / step.abs() + 1 }) else {
            bail!(BAD_ARGUMENTS, "Table function generate_series would give more rows than a UInt64 counts");
        };
        Ok(Self { kind: Kind::Series, start: ends[0], rows, step: step as u64 })
    }

    /// `zeros([count])`.
    pub fn zeros(arguments: &[Value]) -> Result<Self> {
        let rows = match unsigned("zeros", arguments)?[..] {
            [] => u64::MAX,
            [count] => count,
            _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Table function zeros takes at most one argument"),
        };
        Ok(Self { kind: Kind::Zeros, start: 0, rows, step: 0 })
    }
}

#[async_trait]
impl Storage for Numbers {
    fn engine(&self) -> &'static str {
        "SystemNumbers"
    }

    fn columns(&self) -> &[Column] {
        std::slice::from_ref(&COLUMNS[self.kind as usize])
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let Self { kind, start, rows, step } = *self;
        let schema = read.schema.clone();
        let batches = (0..rows).step_by(BATCH_ROWS).map(move |done| {
            let count = (rows - done).min(BATCH_ROWS as u64);
            let numbers = (done..done + count).map(|row| start.wrapping_add(row.wrapping_mul(step)));
            let column = |_| match kind {
                Kind::Zeros => Arc::new(UInt8Array::from_value(0, count as usize)) as ArrayRef,
                Kind::Numbers | Kind::Series => Arc::new(UInt64Array::from_iter_values(numbers.clone())),
            };
            batch_of(schema.clone(), schema.fields().iter().map(column).collect(), count as usize)
        });
        Ok(ScanExec::plan(read.scope, read.schema, vec![stream::iter(batches).boxed()], rows))
    }
}
