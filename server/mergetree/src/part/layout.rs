//! What is known of a part without reading its columns: sizes, keys, and where each granule starts.

use std::ops::Range;
use std::sync::OnceLock;

use rafthouse_types::{Result, Value, bail, error, row_binary};

use super::indexes::StoredIndex;
use crate::ttl::Bounds;
use crate::{Schema, partition};

/// A part may have no rows. It then has no granules, `minmax` or `index`.
pub struct Layout {
    pub partition_id: String,
    pub partition: Vec<Value>,
    /// The least and greatest value of each column that the partition key reads.
    pub minmax: Vec<[Value; 2]>,
    /// The primary key of each granule's first row, then of the last row. Empty if there is no key.
    pub index: Vec<Vec<Value>>,
    /// The first row of each granule, then the number of rows.
    pub granule_starts: Vec<u64>,
    /// For each of its revision's TTL rules.
    pub ttl: Vec<Bounds>,
    pub streams: Vec<Stream>,
    /// One for each skip index of the part's revision.
    pub indexes: Vec<Option<StoredIndex>>,
    pub decoded_bytes: u64,
    pub bytes: u64,
    pub checksum: u128,
}

pub struct Stream {
    /// Where its frames start: in its own file, or in a small part.
    pub start: u64,
    pub bytes: u64,
    /// One for each granule, and one for the end. A wide part's are loaded when first needed.
    pub marks: OnceLock<Vec<Mark>>,
    /// The hash of a wide part's marks file.
    pub marks_hash: u128,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    /// Of a frame in the stream.
    pub frame: u64,
    /// In that frame, once decoded.
    pub offset: u64,
}

/// A part's keys as they are stored, in RowBinary, and the rows of each granule.
#[derive(Default)]
pub struct StoredKeys {
    pub partition: Vec<u8>,
    pub minmax: Vec<Vec<u8>>,
    pub index: Vec<u8>,
    pub granule_rows: Vec<u64>,
    pub ttl: Vec<Bounds>,
}

impl Layout {
    pub fn new(
        schema: &Schema,
        keys: &StoredKeys,
        streams: Vec<Stream>,
        indexes: Vec<Option<StoredIndex>>,
        decoded_bytes: u64,
        bytes: u64,
        checksum: u128,
    ) -> Result<Self> {
        let partition = read_all(&keys.partition, |input| partition::read_key(schema.partition_key(), input))?;
        let has_rows = !keys.granule_rows.is_empty();
        let minmax = schema.minmax_columns().iter().zip(&keys.minmax).filter(|_| has_rows).map(|(&column, stored)| {
            let data_type = &schema.columns()[column].data_type;
            read_all(stored, |input| {
                Ok([row_binary::read_value(input, data_type)?, row_binary::read_value(input, data_type)?])
            })
        });
        let entries = if schema.primary_key().is_empty() || !has_rows { 0 } else { keys.granule_rows.len() + 1 };
        let index = read_all(&keys.index, |input| {
            (0..entries).map(|_| partition::read_key(schema.primary_key(), input)).collect()
        })?;
        Ok(Self {
            partition_id: schema.partition_id(&partition)?,
            partition,
            minmax: minmax.collect::<Result<_>>()?,
            index,
            granule_starts: granule_starts(&keys.granule_rows, decoded_bytes)?,
            ttl: keys.ttl.clone(),
            streams,
            indexes,
            decoded_bytes,
            bytes,
            checksum,
        })
    }

    pub fn granules(&self) -> usize {
        self.granule_starts.len() - 1
    }

    pub fn rows(&self) -> u64 {
        self.granule_starts[self.granules()]
    }

    pub fn rows_in(&self, granules: &Range<usize>) -> u64 {
        self.granule_starts[granules.end] - self.granule_starts[granules.start]
    }
}

/// Refuses marks that would send a reader outside a stream of `bytes` bytes.
pub fn check_marks(marks: &[Mark], granules: usize, bytes: u64) -> Result<()> {
    if marks.len() != granules + 1 || !marks.is_sorted() || marks[granules].frame > bytes {
        bail!(CORRUPTED_DATA, "The marks do not describe {granules} granules in {bytes} bytes");
    }
    Ok(())
}

fn granule_starts(granule_rows: &[u64], decoded_bytes: u64) -> Result<Vec<u64>> {
    let mut starts = vec![0_u64];
    for &rows in granule_rows {
        // Every row takes at least a byte.
        let end = starts[starts.len() - 1].checked_add(rows).filter(|&end| rows > 0 && end <= decoded_bytes);
        starts.push(end.ok_or_else(|| error!(CORRUPTED_DATA, "A granule cannot have {rows} rows"))?);
    }
    Ok(starts)
}

fn read_all<T>(mut input: &[u8], read: impl FnOnce(&mut &[u8]) -> Result<T>) -> Result<T> {
    let value = read(&mut input)?;
    if !input.is_empty() {
        bail!(CORRUPTED_DATA, "An index has {} bytes more than the table's keys account for", input.len());
    }
    Ok(value)
}
