//! Reads some columns of a range of granules, batch by batch. Every frame is checked against its hash.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use rafthouse_types::Result;
use rafthouse_types::codec::{Decoder, Medium, Source};
use rafthouse_types::frame::FrameReader;

use super::layout::Mark;
use super::{Content, Directory, Extent, Home, Place, wide};
use crate::Adapter;

/// One default granule, which arrays can share with its decoded frames instead of copying.
const BATCH_ROWS: u64 = 8192;
const BATCH_BYTES: u64 = 4 << 20;
/// A small part up to this size is fetched with one read, however few of its columns are wanted.
const READ_WHOLE_BYTES_MAX: u64 = 32 << 10;

type Frames = FrameReader<Box<dyn BufRead + Send>>;

pub struct PartReader {
    content: Arc<Content>,
    columns: Arc<[usize]>,
    /// If the part is of an earlier revision than the reader.
    adapter: Option<(Arc<Home>, Result<Adapter>)>,
    buffer_bytes: usize,
    /// Those not yet read to their end.
    granules: Range<usize>,
    row: u64,
    /// For each column; opened for the first batch.
    streams: Vec<(Decoder, Vec<Frames>)>,
}

impl PartReader {
    /// `columns` are those of `home`, whose revision is the part's or a later one.
    pub fn new(
        home: &Arc<Home>,
        content: Arc<Content>,
        columns: Arc<[usize]>,
        granules: Range<usize>,
        buffer_bytes: usize,
    ) -> Self {
        let (own, wanted) = (&content.home.schema, &home.schema);
        let is_current = own.revision().number == wanted.revision().number;
        let adapter = (!is_current).then(|| (home.clone(), Adapter::new(own, wanted, &columns)));
        let columns = match &adapter {
            Some((_, Ok(adapter))) => adapter.sources().into(),
            _ => columns,
        };
        let row = content.layout.granule_starts[granules.start];
        Self { content, columns, adapter, buffer_bytes, granules, row, streams: Vec::new() }
    }

    /// About how much a reader of all columns holds at a time.
    pub fn memory_bytes(content: &Content, buffer_bytes: usize) -> u64 {
        let layout = &content.layout;
        let frame_bytes = 2 * content.home.schema.settings().min_compress_block_size as u64;
        let batch_bytes = (layout.decoded_bytes / layout.rows().max(1)).saturating_mul(batch_rows(content));
        let streaming = layout.streams.len() as u64 * (buffer_bytes as u64 + frame_bytes) + 2 * batch_bytes;
        streaming.min(layout.decoded_bytes.saturating_mul(2) + layout.bytes)
    }

    /// The next arrays, and how many rows they have.
    pub fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        if let Some((_, Err(cause))) = &self.adapter {
            return Err(cause.clone());
        }
        Ok(match (self.next_stored()?, &self.adapter) {
            (Some((arrays, rows)), Some((home, Ok(adapter)))) => {
                Some((adapter.apply(&home.schema, &arrays, rows)?, rows))
            }
            (batch, _) => batch,
        })
    }

    fn next_stored(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        if self.granules.is_empty() {
            return Ok(None);
        }
        if self.streams.is_empty() && !self.columns.is_empty() {
            self.streams = self.open()?;
        }
        let rows = self.advance();
        let arrays = self.columns.iter().zip(&mut self.streams).map(|(&column, (decoder, streams))| {
            let column = &self.content.home.schema.columns()[column];
            let array = decoder.decode(rows, streams);
            array.map_err(|cause| cause.context(format_args!("Column {}", column.name)))
        });
        Ok(Some((arrays.collect::<Result<_>>()?, rows)))
    }

    /// Moves past the next batch, and returns its rows. A granule that its bytes cut short ends the batch.
    fn advance(&mut self) -> usize {
        let starts = &self.content.layout.granule_starts;
        let full_rows = self.content.home.schema.settings().index_granularity as u64;
        let (first, limit) = (self.row, self.row + batch_rows(&self.content));
        while !self.granules.is_empty() {
            let (start, end) = (starts[self.granules.start], starts[self.granules.start + 1]);
            if end > limit {
                self.row = if self.row == first { limit } else { self.row };
                break;
            }
            self.row = end;
            self.granules.start += 1;
            if end - start < full_rows {
                break;
            }
        }
        (self.row - first) as usize
    }

    fn open(&self) -> Result<Vec<(Decoder, Vec<Frames>)>> {
        let content = &self.content;
        let origin = match &content.place {
            Place::Directory(directory) => Origin::Directory(directory),
            Place::Extent(extent) if content.layout.bytes > READ_WHOLE_BYTES_MAX => {
                Origin::Extent(extent.lock().clone())
            }
            _ => Origin::Memory(content.packed()?),
        };
        let schema = &content.home.schema;
        let open_column = |&column: &usize| {
            let streams = schema.streams_of(column).map(|stream| self.open_stream(&origin, stream));
            Ok((Decoder::new(&schema.columns()[column].data_type, Medium::Part), streams.collect::<Result<_>>()?))
        };
        self.columns.iter().map(open_column).collect()
    }

    fn open_stream(&self, origin: &Origin, index: usize) -> Result<Frames> {
        let stream = &self.content.layout.streams[index];
        if let (Origin::Directory(directory), None) = (origin, stream.marks.get()) {
            let marks = wide::load_marks(&self.content, directory, index)?;
            stream.marks.get_or_init(|| marks);
        }
        let marks = stream.marks.get().expect("a small part's marks are loaded with it");
        let first = marks[self.granules.start];
        let bytes = stream.start + first.frame..stream.start + end_of_frames(&marks[self.granules.end..], stream.bytes);
        let buffered = |file| {
            let capacity = self.buffer_bytes.min((bytes.end - bytes.start) as usize);
            Box::new(BufReader::with_capacity(capacity, FileRange { file, bytes: bytes.clone() }))
        };
        let mut frames: Frames = FrameReader::of_column(match origin {
            Origin::Memory(packed) => Box::new(Cursor::new(packed.slice(bytes.start as usize..bytes.end as usize))),
            Origin::Extent(extent) => buffered(StreamFile::Packed(extent.clone())),
            Origin::Directory(directory) => {
                let name = wide::frames_file(&self.content.home.schema.stream_names[index]);
                buffered(StreamFile::Own(Arc::clone(directory), name))
            }
        });
        frames.skip(first.offset as usize)?;
        Ok(frames)
    }
}

fn batch_rows(content: &Content) -> u64 {
    (BATCH_BYTES / (content.layout.decoded_bytes / content.layout.rows().max(1)).max(1)).clamp(1, BATCH_ROWS)
}

/// A frame boundary that all values before the first of `marks` lie before.
pub(super) fn end_of_frames(marks: &[Mark], stream_bytes: u64) -> u64 {
    match marks[0] {
        Mark { frame, offset: 0 } => frame,
        Mark { frame, .. } => {
            marks.get(marks.partition_point(|mark| mark.frame == frame)).map_or(stream_bytes, |mark| mark.frame)
        }
    }
}

enum Origin<'a> {
    Memory(Bytes),
    Extent(Extent),
    Directory(&'a Arc<Directory>),
}

pub(super) enum StreamFile {
    Packed(Extent),
    /// Opened for each read, so that a merge of many wide parts needs no more descriptors than one of two.
    Own(Arc<Directory>, String),
    /// Likewise.
    Foreign(PathBuf),
}

pub(super) struct FileRange {
    pub file: StreamFile,
    pub bytes: Range<u64>,
}

impl Read for FileRange {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let wanted = out.len().min((self.bytes.end - self.bytes.start) as usize);
        let count = match &self.file {
            _ if wanted == 0 => 0,
            StreamFile::Packed(extent) => extent.file.read_at(&mut out[..wanted], extent.offset + self.bytes.start)?,
            StreamFile::Own(directory, name) => directory.open(name)?.read_at(&mut out[..wanted], self.bytes.start)?,
            StreamFile::Foreign(path) => File::open(path)?.read_at(&mut out[..wanted], self.bytes.start)?,
        };
        self.bytes.start += count as u64;
        Ok(count)
    }
}
