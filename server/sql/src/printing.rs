//! What it takes to print a result, which is weighed first: a format cannot stop inside a row.

use arrow::array::{Array, RecordBatch};
use rafthouse_functions::memory::admit;
use rafthouse_types::format::{Format, FormatSettings};
use rafthouse_types::text::{name_bytes, text_bytes};
use rafthouse_types::{Column, DataType, Result};

use crate::query::logical_size;

/// How much of a result is printed at a time.
pub const PRINTED_BYTES_MAX: usize = 8 << 20;

/// Weighs the batches of one result. The default knows no columns, and so weighs only values.
#[derive(Default)]
pub struct Scales {
    types: Vec<DataType>,
    /// About what a format may print in each row besides its values: the names of columns, and the text of NULL.
    label_bytes: usize,
}

impl Scales {
    pub fn new(columns: &[Column], settings: &FormatSettings) -> Self {
        Self {
            types: columns.iter().map(|column| column.data_type.clone()).collect(),
            label_bytes: columns.iter().map(|column| column.name.len() + settings.null_bytes()).sum(),
        }
    }

    /// Quick, and within a small factor of what any format prints.
    pub fn roughly(&self, batch: &RecordBatch) -> usize {
        logical_size(batch) as usize + self.sum(batch, name_bytes)
    }

    /// Fails unless the thread's account has room to print the batch.
    pub fn admit(&self, format: Format, batch: &RecordBatch) -> Result<()> {
        if format.name() == "Null" || self.roughly(batch) <= PRINTED_BYTES_MAX {
            return Ok(());
        }
        // Parquet has the names of an Enum's values.
        let bytes = match format.name() {
            "Parquet" => self.roughly(batch),
            _ if format.is_binary() => logical_size(batch) as usize,
            _ => self.sum(batch, text_bytes),
        };
        // The bytes are copied on their way, to be quoted, laid out or compressed.
        admit(2 * bytes)
    }

    fn sum(&self, batch: &RecordBatch, weigh: fn(&DataType, &dyn Array) -> usize) -> usize {
        let columns = self.types.iter().zip(batch.columns()).map(|(data_type, array)| weigh(data_type, array));
        columns.sum::<usize>() + batch.num_rows() * self.label_bytes
    }
}
