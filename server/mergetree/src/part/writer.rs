//! Turns sorted rows into a part. The bytes do not depend on how the rows were cut into batches.
//!
//! A part begins in memory, and moves to a directory once it is too large to be a small one.

mod index;
mod patch;

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use rafthouse_common::durable;
use rafthouse_types::codec::{Encoder, Medium};
use rafthouse_types::frame::Compression;
use rafthouse_types::hash::FileHasher;
use rafthouse_types::{Result, Value, row_binary};
use rayon::prelude::*;

pub(super) use self::index::IndexWriter;
pub use self::patch::Patch;
use super::layout::{Mark, StoredKeys};
use super::measures::{extreme_candidates, extremes, row_sizes};
use super::{Content, Directory, Home, small, wide};
use crate::block::{PARALLEL_ROWS_MIN, primary_key_slots};
use crate::disks::Room;
use crate::ttl::Tracker;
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
    compression: Compression,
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
    fn new(compression: Compression) -> Self {
        Self { compression, ..Self::default() }
    }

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
                self.compression.write_frame(&mut self.frames, values);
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
        self.flush_to(directory, &wide::frames_file(name))
    }

    fn flush_to(&mut self, directory: &Directory, file: &str) -> Result<()> {
        let (file, before) = (directory.append(file, &self.frames)?, self.stored.bytes());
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
    encoders: Vec<Encoder>,
    streams: Vec<StreamWriter>,
    indexes: Vec<IndexWriter>,
    keys: StoredKeys,
    last_key: Vec<u8>,
    minmax: Vec<Option<[Value; 2]>>,
    rows: u64,
    /// Of the last granule, unless that is full.
    open_granule_bytes: Option<u64>,
    directory: Option<Arc<Directory>>,
    room: Option<Room>,
    pub ttl: Tracker,
}

impl PartWriter {
    pub fn new(home: &Arc<Home>, partition: &[Value], shape: Shape) -> Result<Self> {
        let schema = &home.schema;
        let mut writer = Self {
            home: home.clone(),
            shape,
            key_slots: primary_key_slots(schema),
            encoders: schema.columns().iter().map(|column| Encoder::new(&column.data_type, Medium::Part)).collect(),
            streams: schema.compressions.iter().cloned().map(StreamWriter::new).collect(),
            indexes: (0..schema.indexes().len()).map(|index| IndexWriter::new(schema, index)).collect(),
            keys: StoredKeys { partition: partition::encode(schema.partition_key(), partition)?, ..Default::default() },
            last_key: Vec::new(),
            minmax: vec![None; schema.minmax_columns().len()],
            rows: 0,
            open_granule_bytes: None,
            directory: None,
            room: None,
            ttl: Tracker::new(schema),
        };
        writer.columns().for_each(|mut column| column.append(|encoder, buffers| encoder.begin(buffers)));
        Ok(writer)
    }

    /// Before any row, leaves out the skip indexes that are not `kept`.
    pub fn keep_indexes(&mut self, kept: &[bool]) {
        self.indexes.retain(|writer| kept[writer.index]);
    }

    /// Writes there, and not beside the log. Only a wide part can be on another disk than that.
    pub fn within(self, room: Room) -> Self {
        Self { shape: if room.dir == self.home.dir { self.shape } else { Shape::Wide }, room: Some(room), ..self }
    }

    fn columns(&mut self) -> impl Iterator<Item = ColumnWriter<'_>> {
        let (schema, mut rest) = (&self.home.schema, &mut self.streams[..]);
        self.encoders.iter_mut().enumerate().map(move |(index, encoder)| ColumnWriter {
            encoder,
            streams: rest.split_off_mut(..schema.column_streams[index].len()).expect("streams"),
            shares_sizes: schema.sizes_from[index].is_some(),
            settings: schema.settings(),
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
        self.ttl.push(schema, &|column| arrays[column].clone(), rows)?;
        for (known, &column) in self.minmax.iter_mut().zip(schema.minmax_columns()) {
            let values = known.take().into_iter().flatten();
            *known = extremes(values.chain(extreme_candidates(&schema.columns()[column].data_type, &arrays[column])));
        }

        let index = |writer: &mut IndexWriter| writer.write(schema, |column| arrays[column].clone(), &pieces);
        if rows < PARALLEL_ROWS_MIN {
            self.indexes.iter_mut().try_for_each(index)?;
        } else {
            self.indexes.par_iter_mut().try_for_each(index)?;
        }
        let columns = self.columns().zip(arrays);
        let encode = |(mut column, array): (ColumnWriter, &ArrayRef)| column.write(array, &pieces);
        if rows < PARALLEL_ROWS_MIN {
            columns.into_iter().try_for_each(encode)?;
        } else {
            columns.collect::<Vec<_>>().into_par_iter().try_for_each(encode)?;
        }
        self.flush_if_wide(FLUSH_BYTES)
    }

    pub fn finish(mut self) -> Result<Arc<Content>> {
        let home = self.home.clone();
        self.columns().for_each(|mut column| column.mark());
        self.streams.iter_mut().for_each(|stream| stream.cut_frames(1, home.schema.settings()));
        self.indexes.iter_mut().try_for_each(|writer| writer.finish(&home.schema))?;
        self.keys.index.append(&mut self.last_key);
        self.keys.ttl = self.ttl.bounds();
        for (values, &column) in self.minmax.iter().zip(home.schema.minmax_columns()) {
            let mut stored = Vec::new();
            for value in values.iter().flatten() {
                row_binary::write_value(&mut stored, &home.schema.columns()[column].data_type, value)?;
            }
            self.keys.minmax.push(stored);
        }
        self.flush_if_wide(0)?;
        match self.directory {
            Some(directory) => wide::complete(&home, directory, &self.keys, &self.streams, &self.indexes),
            None => small::pack(&home, &self.keys, &self.streams, &self.indexes),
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
        if self.shape != Shape::BySize || self.rows == 0 {
            return self.shape == Shape::Wide && self.rows > 0;
        }
        let (settings, StoredKeys { partition, index, minmax, .. }) = (self.home.schema.settings(), &self.keys);
        let decoded: u64 = self.streams.iter().map(StreamWriter::decoded_bytes).sum();
        let streams = self.streams.iter().chain(self.indexes.iter().map(|writer| &writer.stream));
        let stored = streams.map(|stream| stream.frame_bytes() + size_of_val(&stream.marks[..]) as u64);
        let keys = [partition, index].into_iter().chain(minmax).map(|stored| stored.len() as u64);
        decoded >= settings.min_bytes_for_wide_part && self.rows >= settings.min_rows_for_wide_part
            || decoded + stored.chain(keys).sum::<u64>() >= SMALL_FOOTPRINT_BYTES_MAX
    }

    fn flush_if_wide(&mut self, least: usize) -> Result<()> {
        if self.directory.is_none() && self.is_wide() {
            self.directory = Some(Directory::create(self.room.as_ref().map_or(&self.home.dir, |room| &room.dir))?);
        }
        let Some(directory) = &self.directory else { return Ok(()) };
        self.indexes.iter_mut().try_for_each(|writer| writer.flush(&self.home.schema, directory, least))?;
        let streams = self.streams.iter_mut().zip(&self.home.schema.stream_names);
        let mut due = streams.filter(|(stream, _)| stream.frames.len() >= least);
        due.try_for_each(|(stream, name)| stream.flush(directory, name))
    }
}

/// One column's share of a part's writer.
struct ColumnWriter<'a> {
    encoder: &'a mut Encoder,
    streams: &'a mut [StreamWriter],
    /// Whether another column writes this one's first stream.
    shares_sizes: bool,
    settings: &'a Settings,
}

impl ColumnWriter<'_> {
    fn write(&mut self, array: &ArrayRef, pieces: &[Piece]) -> Result<()> {
        for piece in pieces {
            if piece.starts_granule {
                self.mark();
            }
            let rows = array.slice(piece.rows.start, piece.rows.len());
            self.append(|encoder, buffers| encoder.encode(&rows, buffers))?;
        }
        Ok(())
    }

    /// Ends the granule before, if there is one.
    fn mark(&mut self) {
        self.append(Encoder::end_granule);
        self.streams.iter_mut().for_each(|stream| stream.mark(self.settings));
    }

    fn append<T>(&mut self, write: impl FnOnce(&mut Encoder, &mut [Vec<u8>]) -> T) -> T {
        let own = self.streams.iter_mut().map(|stream| mem::take(&mut stream.pending));
        let mut buffers: Vec<_> = self.shares_sizes.then(Vec::new).into_iter().chain(own).collect();
        let result = write(self.encoder, &mut buffers);
        for (stream, buffer) in self.streams.iter_mut().zip(buffers.into_iter().skip(self.shares_sizes.into())) {
            stream.pending = buffer;
            stream.cut_frames(usize::MAX, self.settings);
        }
        result
    }
}
