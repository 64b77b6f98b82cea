//! Rows in memory, with their sorting keys: what inserts sort and merges compare.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch};
use arrow::compute::interleave;
use arrow::datatypes::{DataType as ArrowType, Float32Type, Float64Type};
use arrow::row::{RowConverter, Rows};
use rafthouse_types::{Result, nested};
use rayon::prelude::*;

use crate::Schema;
use crate::schema::sort_field;

/// With fewer rows than this, handing work to other threads costs more than it saves.
pub const PARALLEL_ROWS_MIN: usize = 8192;

/// A block's index in a list of blocks, and a row of it.
pub type Pick = (usize, usize);

/// Padded with zeros, which is safe because no key is the start of another.
pub type KeyPrefix = (u64, u64);

pub struct Block {
    /// The table's columns, then the elements of the primary key that are not columns. A column that a
    /// read has no use for is of the type Null.
    arrays: Vec<ArrayRef>,
    keys: Option<Rows>,
    pub rows: usize,
    /// The size of the columns' values.
    pub bytes: u64,
}

impl Block {
    pub fn new(schema: &Schema, batch: &RecordBatch) -> Result<Self> {
        let mut arrays = batch.columns().to_vec();
        let mut elements = Vec::new();
        for (index, element) in schema.sorting_key().iter().enumerate() {
            let column = element.as_column(schema.columns());
            let array = column.map_or_else(|| element.run(batch), |column| Ok(arrays[column].clone()))?;
            elements.push(nested::map_leaves(&array, &comparable));
            if column.is_none() && index < schema.primary_key().len() {
                arrays.push(array);
            }
        }
        let keys = (!elements.is_empty()).then(|| schema.sorting_encoder.convert_columns(&elements)).transpose()?;
        let bytes = batch.columns().iter().map(|array| match array.as_binary_view_opt() {
            Some(strings) => strings.len() * size_of::<u128>() + strings.total_buffer_bytes_used(),
            None => nested::value_bytes(array),
        });
        Ok(Self { arrays, keys, rows: batch.num_rows(), bytes: bytes.sum::<usize>() as u64 })
    }

    /// A few rows that outlive the blocks that they were gathered from. It knows neither their keys nor their size.
    pub fn unsorted(arrays: &[ArrayRef]) -> Self {
        let arrays: Vec<_> = arrays.iter().map(|array| nested::map_leaves(array, &compact)).collect();
        Self { rows: arrays[0].len(), arrays, keys: None, bytes: 0 }
    }

    /// With more arrays after its own, which go wherever their rows do.
    pub fn carrying(mut self, arrays: Vec<ArrayRef>) -> Self {
        self.arrays.extend(arrays);
        self
    }

    pub fn has(&self, column: usize) -> bool {
        !self.arrays[column].data_type().is_null()
    }

    /// Bytes that compare as the row's sorting key does.
    #[inline]
    pub fn key(&self, row: usize) -> &[u8] {
        self.keys.as_ref().map_or(&[], |keys| keys.row(row).data())
    }

    /// The start of the key. It decides most comparisons, which saves fetching the rest.
    #[inline]
    pub fn key_prefix(&self, row: usize) -> KeyPrefix {
        let (key, mut start) = (self.key(row), [0; size_of::<KeyPrefix>()]);
        let length = key.len().min(start.len());
        start[..length].copy_from_slice(&key[..length]);
        let start = u128::from_be_bytes(start);
        ((start >> 64) as u64, start as u64)
    }

    /// `None` if the prefix is the whole key. Comparing two empty slices would still call `memcmp`, which is slow on
    /// their dangling pointers.
    #[inline]
    pub fn key_rest(&self, row: usize) -> Option<&[u8]> {
        self.key(row).get(size_of::<KeyPrefix>()..).filter(|rest| !rest.is_empty())
    }

    pub fn memory_bytes(&self) -> u64 {
        self.bytes + self.keys.as_ref().map_or(0, Rows::size) as u64
    }
}

/// Where among a block's arrays each element of the primary key is.
pub fn primary_key_slots(schema: &Schema) -> Vec<usize> {
    let mut computed = schema.columns().len()..;
    let slots = schema.primary_key().iter().map(|element| element.as_column(schema.columns()));
    slots.filter_map(|column| column.or_else(|| computed.next())).collect()
}

/// Keeps a few strings from holding a large buffer in memory.
pub fn compact(array: &ArrayRef) -> ArrayRef {
    let Some(strings) = array.as_binary_view_opt() else { return array.clone() };
    let held: usize = strings.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
    if held > 2 * strings.total_buffer_bytes_used() { Arc::new(strings.gc()) } else { array.clone() }
}

/// Encodes rows as sorting keys are encoded. The first elements of a key so give the start of its bytes.
pub fn comparable_rows(arrays: &[ArrayRef]) -> Result<Rows> {
    let encoder = RowConverter::new(arrays.iter().map(|array| sort_field(array.data_type().clone())).collect())?;
    Ok(encoder.convert_columns(&Vec::from_iter(arrays.iter().map(|array| nested::map_leaves(array, &comparable))))?)
}

/// Arrow orders floats by their bits. For us -0 equals 0, and every NaN comes after the numbers.
pub fn comparable(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        ArrowType::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        ),
        ArrowType::Float64 => Arc::new(
            array
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        ),
        _ => array.clone(),
    }
}

/// The arrays of the picked rows, of which there are some.
pub fn gather(blocks: &[Arc<Block>], picks: &[Pick]) -> Result<Vec<ArrayRef>> {
    let (block, first) = picks[0];
    if picks.iter().zip(first..).all(|(&pick, row)| pick == (block, row)) {
        return Ok(blocks[block].arrays.iter().map(|array| array.slice(first, picks.len())).collect());
    }
    let gather_slot = |slot| gather_slot(blocks, picks, slot);
    let slots = 0..blocks[block].arrays.len();
    if picks.len() < PARALLEL_ROWS_MIN {
        slots.map(gather_slot).collect()
    } else {
        slots.into_par_iter().map(gather_slot).collect()
    }
}

/// One array of the picked rows.
pub fn gather_slot(blocks: &[Arc<Block>], picks: &[Pick], slot: usize) -> Result<ArrayRef> {
    if !blocks[0].has(slot) {
        return Ok(Arc::new(NullArray::new(picks.len())));
    }
    let sources: Vec<&dyn Array> = blocks.iter().map(|block| &*block.arrays[slot]).collect();
    Ok(interleave(&sources, picks)?)
}
