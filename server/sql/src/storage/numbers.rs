//! The table function `numbers([start,] length[, step])`. It is one stream, so its rows keep their order.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, UInt64Array};
use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, stream};
use rafthouse_types::{Column, DataType, Result, Value, bail, error};

use super::{Read, Storage};
use crate::query::{BATCH_ROWS, ScanExec};
use rafthouse_functions::batch_of;

static COLUMNS: LazyLock<[Column; 1]> = LazyLock::new(|| [Column::new("number", DataType::UInt64)]);

#[derive(Clone, Copy)]
pub struct Numbers {
    start: u64,
    rows: u64,
    step: u64,
}

impl Numbers {
    /// `system.numbers`.
    pub const ALL: Self = Self { start: 0, rows: u64::MAX, step: 1 };

    pub fn new(arguments: &[Value]) -> Result<Self> {
        let number = |value: &Value| {
            let refusal = || error!(ILLEGAL_TYPE_OF_ARGUMENT, "The arguments of numbers must be UInt64 values");
            value.as_u64().ok_or_else(refusal)
        };
        let (start, length, step) = match arguments.iter().map(number).collect::<Result<Vec<_>>>()?[..] {
            [] => return Ok(Self::ALL),
            [length] => (0, length, 1),
            [start, length] => (start, length, 1),
            [_, _, 0] => bail!(BAD_ARGUMENTS, "The step of numbers must be positive"),
            [start, length, step] => (start, length, step),
            _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Table function numbers takes at most three arguments"),
        };
        Ok(Self { start, rows: length.div_ceil(step), step })
    }
}

#[async_trait]
impl Storage for Numbers {
    fn engine(&self) -> &'static str {
        "SystemNumbers"
    }

    fn columns(&self) -> &[Column] {
        &*COLUMNS
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let Self { start, rows, step } = *self;
        let schema = read.schema.clone();
        let batches = (0..rows).step_by(BATCH_ROWS).map(move |done| {
            let count = (rows - done).min(BATCH_ROWS as u64);
            let numbers = (done..done + count).map(|row| start.wrapping_add(row * step));
            let column = |_| Arc::new(UInt64Array::from_iter_values(numbers.clone())) as ArrayRef;
            batch_of(schema.clone(), schema.fields().iter().map(column).collect(), count as usize)
        });
        Ok(ScanExec::plan(read.scope, read.schema, vec![stream::iter(batches).boxed()], rows))
    }
}
