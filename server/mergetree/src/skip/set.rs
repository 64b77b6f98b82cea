//! `set`: a u64 count of the distinct rows, then each element's values as in the Native format. A count of 0 stands
//! for too many.

use std::slice;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::Buffer;
use arrow::compute::{concat, take};
use arrow::row::{RowConverter, SortField};
use rafthouse_types::codec::{Decoder, Encoder, Medium};
use rafthouse_types::row_binary::read_array;
use rafthouse_types::{DataType, Result, bail, nested};

use super::{Builder, Probe};
use crate::KeyCondition;
use crate::block::compact;
use crate::condition::RowMatcher;

/// Distinct rows that take more than this are too many, whatever their number.
const BYTES_MAX: usize = 64 << 20;

struct Distinct {
    types: Vec<DataType>,
    rows_max: u64,
    /// Floats count by their bits here, since a function may tell 0 from -0.
    seen: foldhash::HashSet<Box<[u8]>>,
    bytes: usize,
    /// The rows of `seen` in their order, as runs of an array for each element.
    runs: Vec<Vec<ArrayRef>>,
}

pub fn builder(types: Vec<DataType>, rows_max: u64) -> Box<dyn Builder> {
    let rows_max = if rows_max == 0 { u64::MAX } else { rows_max };
    Box::new(Distinct { types, rows_max, seen: Default::default(), bytes: 0, runs: Vec::new() })
}

impl Distinct {
    fn has_overflowed(&self) -> bool {
        self.seen.len() as u64 > self.rows_max || self.bytes > BYTES_MAX
    }
}

impl Builder for Distinct {
    fn add(&mut self, elements: &[ArrayRef]) -> Result<()> {
        if self.has_overflowed() {
            return Ok(());
        }
        let converter = RowConverter::new(elements.iter().map(|it| SortField::new(it.data_type().clone())).collect())?;
        let mut new = Vec::new();
        for (key, row) in converter.convert_columns(elements)?.iter().zip(0..) {
            if !self.seen.contains(key.data()) {
                self.seen.insert(key.data().into());
                self.bytes += key.data().len();
                new.push(row);
                if self.has_overflowed() {
                    return Ok(());
                }
            }
        }
        if !new.is_empty() {
            let new = UInt32Array::from(new);
            let run = elements.iter().map(|array| Ok(nested::map_leaves(&take(array, &new, None)?, &compact)));
            self.runs.push(run.collect::<Result<_>>()?);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let count = if self.has_overflowed() { 0 } else { self.seen.len() as u64 };
        out.extend(count.to_le_bytes());
        for (element, data_type) in self.types.iter().enumerate().filter(|_| count > 0) {
            let values = concat(&Vec::from_iter(self.runs.iter().map(|run| &*run[element])))?;
            let mut encoder = Encoder::new(data_type, Medium::Native);
            encoder.begin(slice::from_mut(out));
            encoder.encode(&values, slice::from_mut(out))?;
        }
        self.seen.clear();
        self.runs.clear();
        self.bytes = 0;
        Ok(())
    }
}

pub fn probe(types: Vec<DataType>, condition: &KeyCondition) -> Option<Probe<'_>> {
    let matcher = RowMatcher::new(condition)?;
    Some(Box::new(move |mut entry| {
        let rows = u64::from_le_bytes(read_array(&mut entry)?);
        if rows == 0 {
            return Ok(true);
        }
        if rows > entry.len() as u64 {
            bail!(CORRUPTED_DATA, "A set of {} bytes cannot have {rows} rows", entry.len());
        }
        let mut source = [Buffer::from(entry)];
        let elements = types.iter().map(|it| Decoder::new(it, Medium::Native).decode(rows as usize, &mut source));
        Ok(matcher.may_match(&elements.collect::<Result<Vec<_>>>()?).count_set_bits() > 0)
    }))
}
