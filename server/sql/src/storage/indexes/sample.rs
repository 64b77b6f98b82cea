//! `SAMPLE`: the rows whose sampling key lies in a share of its type's range.

use std::ops::{Bound, Range};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, NullArray, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType as ArrowType, SchemaRef, UInt64Type};
use futures::StreamExt;
use rafthouse_functions::batch_of;
use rafthouse_mergetree::{KeyCondition, KeyExpr, ScanFilter, Schema, VIRTUAL_COLUMNS};
use rafthouse_types::{DataType, Result, Value, bail, error};

use crate::parser::{Ratio, Sample};
use crate::request::Batches;
use crate::storage::{Keys, MergeTree, Read, key_text};

const NONE: Ratio = Ratio { numerator: 0, denominator: 1 };
const ALL: Ratio = Ratio { numerator: 1, denominator: 1 };

/// Which element of the primary key a table's `SAMPLE BY` is.
pub fn position(keys: &Keys, schema: &Schema) -> Result<usize> {
    let (text, found) = (key_text(keys.sampling), keys.primary.iter().position(|it| keys.sampling.first() == Some(it)));
    let position = found.ok_or_else(|| error!(BAD_ARGUMENTS, "The sampling key {text} must be in the primary key"))?;
    let data_type = &schema.primary_key()[position].data_type;
    if keys.sampling.len() > 1 || !(data_type.is_unsigned_integer() || *data_type == DataType::Bool) {
        bail!(ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER, "The sampling key {text} must be one unsigned integer");
    }
    Ok(position)
}

/// Makes the batches of a read from those of a scan.
pub struct Sampling {
    /// The columns for the scan: those wanted, but for `_sample_factor`, and then those that the key reads.
    pub scanned: Vec<usize>,
    pub factor_column: usize,
    wanted: Vec<usize>,
    result: SchemaRef,
    factor: f64,
    /// The key, and the values of it that stay.
    kept: Option<(KeyExpr, Range<u128>)>,
}

impl Sampling {
    /// Adds the sample's range to the filter.
    pub fn new(tree: &MergeTree, read: &Read, filter: &mut ScanFilter) -> Result<Self> {
        let factor_column = tree.columns().len() + VIRTUAL_COLUMNS.len();
        let scanned = read.columns.iter().copied().filter(|&column| column != factor_column).collect();
        let (wanted, result) = (read.columns.clone(), read.schema.clone());
        let mut sampling = Self { scanned, factor_column, wanted, result, factor: 1.0, kept: None };
        let Some((sample, position)) = read.sample.zip(tree.keys.sampled) else { return Ok(sampling) };
        // A number of rows is measured against those that the keys leave.
        let by_keys = ScanFilter { skip: Vec::new(), alternatives: Vec::new(), ..filter.clone() };
        let rows = tree.table.sift(&by_keys, None)?.last().map_or(0, |stage| stage.rows);
        let Some((size, offset)) = shares(sample, rows)? else { return Ok(sampling) };

        let key = tree.table.schema().primary_key()[position].clone();
        let range = range_of(size, offset, 8 * key.data_type.fixed_width().expect("an integer") as u32);
        let [low, high] = [range.start, range.end].map(|end| Value::Wide(end as i128));
        let within = KeyCondition::Range { key: position, low: Bound::Included(low), high: Bound::Excluded(high) };
        filter.primary = KeyCondition::And(vec![std::mem::take(&mut filter.primary), within]);
        sampling.scanned.extend(key.columns.iter().filter(|column| !read.columns.contains(column)));
        sampling.factor = 1.0 / (size.numerator as f64 / size.denominator as f64);
        sampling.kept = Some((key, range));
        Ok(sampling)
    }

    pub fn drops_rows(&self) -> bool {
        self.kept.is_some()
    }

    pub fn applied_to(self, tasks: Vec<Batches>) -> Vec<Batches> {
        if !self.drops_rows() && self.scanned == self.wanted {
            return tasks;
        }
        let shared = Arc::new(self);
        let apply = |task: Batches| {
            let sampling = shared.clone();
            task.map(move |batch| sampling.apply(&batch?)).boxed()
        };
        tasks.into_iter().map(apply).collect()
    }

    fn apply(&self, scanned: &RecordBatch) -> Result<RecordBatch> {
        let rows = scanned.num_rows();
        let array = |column: usize| -> ArrayRef {
            match self.scanned.iter().position(|&other| other == column) {
                Some(at) => scanned.column(at).clone(),
                None if column == self.factor_column => Arc::new(Float64Array::from_value(self.factor, rows)),
                None => Arc::new(NullArray::new(rows)),
            }
        };
        let batch = batch_of(self.result.clone(), self.wanted.iter().copied().map(array).collect(), rows)?;
        let Some((key, range)) = &self.kept else { return Ok(batch) };
        let last = *key.columns.last().expect("a key reads a column");
        let values = (key.evaluate)(&RecordBatch::try_from_iter((0..=last).map(|column| ("", array(column))))?)?;
        let values = cast(&values, &ArrowType::UInt64)?;
        let stays = BooleanArray::from_unary(values.as_primitive::<UInt64Type>(), |it| range.contains(&it.into()));
        Ok(filter_record_batch(&batch, &stays)?)
    }
}

/// The sample's size and offset as shares of all rows, unless it is all of them.
fn shares(Sample { size, offset }: Sample, rows: u64) -> Result<Option<(Ratio, Ratio)>> {
    let [size, offset] = [size, offset.unwrap_or(NONE)].map(|ratio| match ratio.numerator / ratio.denominator {
        _ if ratio.numerator <= ratio.denominator => ratio,
        wanted if wanted < rows => Ratio { numerator: wanted, denominator: rows },
        _ => ALL,
    });
    if size.numerator % size.denominator != 0 {
        return Ok(Some((size, offset)));
    }
    if offset.numerator != 0 {
        bail!(ARGUMENT_OUT_OF_BOUND, "A sample of all rows cannot have an OFFSET");
    }
    Ok(None)
}

/// From `offset` to `offset + size` of the values of an unsigned integer, each rounded down.
fn range_of(size: Ratio, offset: Ratio, bits: u32) -> Range<u128> {
    let [(length, a, b), (start, c, d)] = [size, offset].map(|ratio| {
        let (scaled, denominator) = (u128::from(ratio.numerator) << bits, u128::from(ratio.denominator));
        (scaled / denominator, scaled % denominator, denominator)
    });
    // Whether the fractions a / b and c / d add up to a whole.
    start..start + length + u128::from(a * d >= (d - c) * b)
}
