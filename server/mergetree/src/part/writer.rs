//! Turns sorted rows into a part. The bytes do not depend on how the rows were cut into batches.
//!
//! A part begins in memory, and moves to a directory once it is too large to be a small one.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{max, max_binary_view, min, min_binary_view};
use rafthouse_common::durable;
use rafthouse_types::frame::{Method, write_frame};
use rafthouse_types::hash::FileHasher;
use rafthouse_types::{DataType, Result, Value, codec, row_binary, with_primitive};
use rayon::prelude::*;

use super::layout::{Mark, StoredKeys};
use super::{Content, Directory, Home, small, wide};
use crate::block::{PARALLEL_ROWS_MIN, primary_key_slots};
use crate::{Settings, partition};

/// Whatever the settings say, a part is wide once its bytes, before and after compression, add up to this.
const SMALL_FOOTPRINT_BYTES_MAX: u64 = small::PACKED_BYTES_MAX / 4;
/// Files are opened for each write, so that a table of any width needs few descriptors.
const FLUSH_BYTES: usize = 256 << 10;
/// A long merge syncs as it goes, or its last sync would hold up everyone else's.
const SYNC_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    BySize,
    Small,
    Wide,
}

#[derive(Default)]
pub(super) struct StreamWriter {
    /// Values that are in no frame yet.
    pending: Vec<u8>,
    /// Frames that are in no file yet.
    pub frames: Vec<u8>,
    pub marks: Vec<Mark>,
    /// Have seen all that is in the file, and all that is in frames.
    pub stored: FileHasher,
    pub decoded: FileHasher,
}

impl StreamWriter {
    pub fn decoded_bytes(&self) -> u64 {
        self.decoded.bytes() + self.pending.len() as u64
    }

    fn frame_bytes(&self) -> u64 {
        self.stored.bytes() + self.frames.len() as u64
    }

    /// Makes frames of the largest size allowed, and one of the rest if that has at least `least` bytes.
    fn cut_frames(&mut self, least: usize, settings: &Settings) {
        let mut used = 0;
        for values in self.pending.chunks(settings.max_compress_block_size) {
            if values.len() >= least.min(settings.max_compress_block_size) {
                self.decoded.update(values);
                write_frame(&mut self.frames, Method::Lz4, values);
                used += values.len();
            }
        }
        self.pending.drain(..used);
    }

    fn mark(&mut self, settings: &Settings) {
        self.cut_frames(settings.min_compress_block_size, settings);
        self.marks.push(Mark { frame: self.frame_bytes(), offset: self.pending.len() as u64 });
    }

    fn flush(&mut self, directory: &Directory, name: &str) -> Result<()> {
        let (file, before) = (directory.append(&wide::frames_file(name), &self.frames)?, self.stored.bytes());
        self.stored.update(&mem::take(&mut self.frames));
        if before / SYNC_BYTES != self.stored.bytes() / SYNC_BYTES {
            durable::sync_file(&file)?;
        }
        Ok(())
    }
}

/// Rows of one batch that belong to one granule.
struct Piece {
    rows: Range<usize>,
    starts_granule: bool,
}

pub struct PartWriter {
    home: Arc<Home>,
    shape: Shape,
    key_slots: Vec<usize>,
    streams: Vec<StreamWriter>,
    keys: StoredKeys,
    last_key: Vec<u8>,
    minmax: Vec<Option<[Value; 2]>>,
    rows: u64,
    /// Of the last granule, unless that is full.
    open_granule_bytes: Option<u64>,
    directory: Option<Arc<Directory>>,
}

impl PartWriter {
    pub fn new(home: &Arc<Home>, partition: &[Value], shape: Shape) -> Result<Self> {
        let schema = &home.schema;
        Ok(Self {
            home: home.clone(),
            shape,
            key_slots: primary_key_slots(schema),
            streams: schema.stream_names.iter().map(|_| StreamWriter::default()).collect(),
            keys: StoredKeys { partition: partition::encode(schema.partition_key(), partition)?, ..Default::default() },
            last_key: Vec::new(),
            minmax: vec![None; schema.minmax_columns().len()],
            rows: 0,
            open_granule_bytes: None,
            directory: None,
        })
    }

    /// Adds rows, at least one, given as a block's arrays.
    pub fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let home = self.home.clone();
        let (schema, rows) = (&home.schema, arrays[0].len());
        let pieces = self.cut_granules(&arrays[..schema.columns().len()]);
        for piece in pieces.iter().filter(|piece| piece.starts_granule) {
            let key = self.key_at(arrays, piece.rows.start)?;
            self.keys.index.extend(key);
        }
        self.last_key = self.key_at(arrays, rows - 1)?;
        self.rows += rows as u64;
        for (known, &column) in self.minmax.iter_mut().zip(schema.minmax_columns()) {
            let values = known.take().into_iter().flatten();
            *known = extremes(values.chain(extreme_candidates(&schema.columns()[column].data_type, &arrays[column])));
        }

        let mut rest = &mut self.streams[..];
        let streams = schema.column_streams.iter().map(|range| rest.split_off_mut(..range.len()).expect("streams"));
        let columns = streams.enumerate();
        let encode = |(column, streams): (usize, &mut [StreamWriter])| {
            encode_column(&schema.columns()[column].data_type, &arrays[column], &pieces, streams, schema.settings())
        };
        if rows < PARALLEL_ROWS_MIN {
            columns.into_iter().try_for_each(encode)?;
        } else {
            columns.collect::<Vec<_>>().into_par_iter().try_for_each(encode)?;
        }
        self.flush_if_wide(FLUSH_BYTES)
    }

    pub fn finish(mut self) -> Result<Arc<Content>> {
        let home = self.home.clone();
        for stream in &mut self.streams {
            stream.mark(home.schema.settings());
            stream.cut_frames(1, home.schema.settings());
        }
        self.keys.index.append(&mut self.last_key);
        for (values, &column) in self.minmax.iter().zip(home.schema.minmax_columns()) {
            let mut stored = Vec::new();
            for value in values.iter().flatten() {
                row_binary::write_value(&mut stored, &home.schema.columns()[column].data_type, value)?;
            }
            self.keys.minmax.push(stored);
        }
        self.flush_if_wide(0)?;
        match self.directory {
            Some(directory) => wide::complete(&home, directory, &self.keys, &self.streams),
            None => small::pack(&home, &self.keys, &self.streams),
        }
    }

    /// A granule ends with the row that brings it to `index_granularity` rows or `index_granularity_bytes` bytes.
    fn cut_granules(&mut self, columns: &[ArrayRef]) -> Vec<Piece> {
        let settings = self.home.schema.settings();
        let bytes_max = Some(settings.index_granularity_bytes).filter(|&bytes| bytes > 0).unwrap_or(u64::MAX);
        let (sizes, mut pieces, mut at) = (row_sizes(columns), Vec::new(), 0);
        while at < sizes.len() {
            let starts_granule = self.open_granule_bytes.is_none();
            let mut rows = if starts_granule { 0 } else { self.keys.granule_rows.pop().expect("an open granule") };
            let (start, mut bytes) = (at, self.open_granule_bytes.unwrap_or(0));
            let has_room = |rows, bytes| rows < settings.index_granularity as u64 && bytes < bytes_max;
            while at < sizes.len() && has_room(rows, bytes) {
                (rows, bytes, at) = (rows + 1, bytes + sizes[at], at + 1);
            }
            self.keys.granule_rows.push(rows);
            self.open_granule_bytes = has_room(rows, bytes).then_some(bytes);
            pieces.push(Piece { rows: start..at, starts_granule });
        }
        pieces
    }

    fn key_at(&self, arrays: &[ArrayRef], row: usize) -> Result<Vec<u8>> {
        let mut key = Vec::new();
        for (element, &slot) in self.home.schema.primary_key().iter().zip(&self.key_slots) {
            row_binary::write_value(&mut key, &element.data_type, &Value::from_array(&arrays[slot], row))?;
        }
        Ok(key)
    }

    /// Every figure here only grows, so the final answer does not depend on when it was asked before.
    fn is_wide(&self) -> bool {
        if self.shape != Shape::BySize {
            return self.shape == Shape::Wide;
        }
        let (settings, StoredKeys { partition, index, minmax, .. }) = (self.home.schema.settings(), &self.keys);
        let decoded: u64 = self.streams.iter().map(StreamWriter::decoded_bytes).sum();
        let stored = self.streams.iter().map(|stream| stream.frame_bytes() + size_of_val(&stream.marks[..]) as u64);
        let keys = [partition, index].into_iter().chain(minmax).map(|stored| stored.len() as u64);
        decoded >= settings.min_bytes_for_wide_part && self.rows >= settings.min_rows_for_wide_part
            || decoded + stored.chain(keys).sum::<u64>() >= SMALL_FOOTPRINT_BYTES_MAX
    }

    fn flush_if_wide(&mut self, least: usize) -> Result<()> {
        if self.directory.is_none() && self.is_wide() {
            self.directory = Some(Directory::create(&self.home.dir)?);
        }
        let Some(directory) = &self.directory else { return Ok(()) };
        let streams = self.streams.iter_mut().zip(&self.home.schema.stream_names);
        let mut due = streams.filter(|(stream, _)| stream.frames.len() >= least);
        due.try_for_each(|(stream, name)| stream.flush(directory, name))
    }
}

fn encode_column(
    data_type: &DataType,
    array: &ArrayRef,
    pieces: &[Piece],
    streams: &mut [StreamWriter],
    settings: &Settings,
) -> Result<()> {
    let mut buffers = Vec::with_capacity(streams.len());
    for piece in pieces {
        if piece.starts_granule {
            streams.iter_mut().for_each(|stream| stream.mark(settings));
        }
        buffers.extend(streams.iter_mut().map(|stream| mem::take(&mut stream.pending)));
        codec::encode(data_type, &array.slice(piece.rows.start, piece.rows.len()), &mut buffers)?;
        for (stream, buffer) in streams.iter_mut().zip(buffers.drain(..)) {
            stream.pending = buffer;
            stream.cut_frames(usize::MAX, settings);
        }
    }
    Ok(())
}

fn row_sizes(columns: &[ArrayRef]) -> Vec<u64> {
    let fixed: usize = columns.iter().map(|array| array.data_type().primitive_width().unwrap_or(1)).sum();
    let mut sizes = vec![fixed as u64; columns[0].len()];
    for strings in columns.iter().filter_map(|array| array.as_binary_view_opt()) {
        for (row, (size, length)) in sizes.iter_mut().zip(strings.lengths()).enumerate() {
            *size += if strings.is_null(row) { 0 } else { u64::from(length) };
        }
    }
    sizes
}

/// Some of the array's values, among which are its least and greatest.
fn extreme_candidates(data_type: &DataType, array: &ArrayRef) -> Vec<Value> {
    if data_type.non_nullable().is_float() {
        // Arrow's kernels put a negative NaN first.
        return extremes((0..array.len()).map(|row| Value::from_array(array, row))).into_iter().flatten().collect();
    }
    let mut values: Vec<Value> = with_primitive!(data_type,
        T => vec![min(array.as_primitive::<T>()).into(), max(array.as_primitive::<T>()).into()],
        _ => vec![min_binary_view(array.as_binary_view()).into(), max_binary_view(array.as_binary_view()).into()]
    );
    values.extend((array.null_count() > 0).then_some(Value::Null));
    values
}

/// Of equal values, such as 0 and -0, the first wins.
fn extremes(mut values: impl Iterator<Item = Value>) -> Option<[Value; 2]> {
    let first = values.next()?;
    Some(values.fold([first.clone(), first], |[least, greatest], value| {
        if value < least {
            [value, greatest]
        } else if value > greatest {
            [least, value]
        } else {
            [least, greatest]
        }
    }))
}
