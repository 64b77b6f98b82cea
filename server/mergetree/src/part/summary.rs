//! What the system tables say of a part.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use rafthouse_types::{Column, DataType, Result, Value};

use super::{Content, Part, wide};
use crate::PartName;

/// It outlasts the part's files, and keeps none of them.
#[derive(Clone)]
pub struct Summary {
    pub name: PartName,
    pub partition: String,
    pub part_type: &'static str,
    pub marks: u64,
    pub rows: u64,
    pub compressed_bytes: u64,
    pub uncompressed_bytes: u64,
    pub marks_bytes: u64,
    pub checksum: u128,
    /// The least and greatest day of the one Date that the partition key reads, or zeros.
    pub dates: [u16; 2],
    /// The same of its one DateTime or DateTime64, in Unix seconds.
    pub times: [u32; 2],
    /// Unix milliseconds.
    pub published_ms: i64,
    /// Likewise. 0 while it is active.
    pub replaced_ms: i64,
    pub disk_name: String,
    /// The least and greatest time of the TTL that deletes without a condition, as far as a DateTime reaches, or zeros.
    pub delete_times: [u32; 2],
    pub(crate) content: Weak<Content>,
}

impl Summary {
    /// Where the part is and its size there, until its last reader is done.
    pub fn on_disk(&self) -> Option<(PathBuf, u64)> {
        let part = Part { name: self.name.clone(), content: self.content.upgrade()?, published_ms: self.published_ms };
        Some((part.path(), part.bytes()))
    }
}

pub struct ColumnSizes {
    pub column: Column,
    pub compressed_bytes: u64,
    /// 0 in a small part, which knows only the total.
    pub uncompressed_bytes: u64,
    pub marks_bytes: u64,
}

impl Part {
    pub fn summary(&self) -> Summary {
        let ticks_per_second = |data_type: &DataType| match data_type {
            DataType::DateTime(_) => Some(1),
            DataType::DateTime64 { scale, .. } => Some(10_i128.pow((*scale).into())),
            _ => None,
        };
        Summary {
            name: self.name.clone(),
            partition: self.partition_text(),
            part_type: self.part_type(),
            marks: self.marks(),
            rows: self.rows(),
            compressed_bytes: self.data_compressed_bytes(),
            uncompressed_bytes: self.data_uncompressed_bytes(),
            marks_bytes: self.marks_bytes(self.content.home.schema.stream_names.len()),
            checksum: self.checksum(),
            dates: self.sole_range(|data_type| (*data_type == DataType::Date).then_some(1)),
            times: self.sole_range(ticks_per_second),
            published_ms: self.published_ms,
            replaced_ms: 0,
            disk_name: self.disk_name().into(),
            delete_times: self.delete_times().unwrap_or_default().map(|time| time.clamp(0, u32::MAX.into()) as u32),
            content: Arc::downgrade(&self.content),
        }
    }

    /// The range of the only column of the partition key that has a `unit`, in that unit.
    fn sole_range<T: TryFrom<i128> + Default + Copy>(&self, unit: impl Fn(&DataType) -> Option<i128>) -> [T; 2] {
        let schema = &self.content.home.schema;
        let ranges = schema.minmax_columns().iter().zip(&self.content.layout.minmax);
        let mut found = ranges.filter_map(|(&column, range)| Some((unit(&schema.columns()[column].data_type)?, range)));
        let (Some((unit, range)), None) = (found.next(), found.next()) else { return [T::default(); 2] };
        range.each_ref().map(|value| T::try_from(value.as_integer().unwrap_or(0) / unit).unwrap_or_default())
    }

    /// A small part has no files of marks.
    fn marks_bytes(&self, streams: usize) -> u64 {
        if self.is_wide() { self.marks() * (streams * wide::MARK_BYTES) as u64 } else { 0 }
    }

    pub fn primary_key_bytes_in_memory(&self) -> u64 {
        let bytes = |value: &Value| size_of::<Value>() + if let Value::String(text) = value { text.len() } else { 0 };
        self.content.layout.index.iter().flatten().map(bytes).sum::<usize>() as u64
    }

    /// Of the columns that it was written with. Reads a file.
    pub fn column_sizes(&self) -> Result<Vec<ColumnSizes>> {
        let Content { home, layout, .. } = &*self.content;
        let checksums = self.content.directory().map(|directory| wide::read_checksums(directory)).transpose()?;
        let decoded = |name: &String| Some(checksums.as_ref()?.0.get(&wide::frames_file(name))?.decoded?.bytes);
        let columns = home.schema.columns().iter().zip(&home.schema.column_streams);
        let sizes = columns.map(|(column, streams)| ColumnSizes {
            column: column.clone(),
            compressed_bytes: layout.streams[streams.clone()].iter().map(|stream| stream.bytes).sum(),
            uncompressed_bytes: home.schema.stream_names[streams.clone()].iter().filter_map(decoded).sum(),
            marks_bytes: self.marks_bytes(streams.len()),
        });
        Ok(sizes.collect())
    }
}
