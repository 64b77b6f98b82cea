//! A part's skip indexes. Each is a stream of frames like a column's, with a mark for each entry and none for the end.

use std::io::Read;
use std::ops::Range;

use rafthouse_types::frame::read_frames;
use rafthouse_types::{Result, error};

use super::layout::{Mark, Stream, check_marks};
use super::reader::{FileRange, StreamFile, end_of_frames};
use super::{Content, Part, Place, wide};
use crate::{Schema, SkipIndex};

pub struct StoredIndex {
    /// Its marks, once loaded, end with one for the end too.
    pub stream: Stream,
    pub decoded_bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct IndexSize {
    pub compressed_bytes: u64,
    pub uncompressed_bytes: u64,
    pub marks_bytes: u64,
}

/// Adds the mark of the end to those of an index's entries.
pub fn complete_marks(mut marks: Vec<Mark>, entries: usize, bytes: u64) -> Result<Vec<Mark>> {
    marks.push(Mark { frame: bytes, offset: 0 });
    check_marks(&marks, entries, bytes).map(|()| marks)
}

impl Content {
    /// For each index of a later revision, the position of the part's own that serves as it.
    pub fn indexes_for(&self, schema: &Schema) -> Vec<Option<usize>> {
        let own = schema.indexes_from(&self.home.schema).into_iter();
        own.map(|own| own.filter(|&own| self.layout.indexes[own].is_some())).collect()
    }

    pub fn has_index(&self, name: &str) -> bool {
        self.stored_indexes().any(|index| index.name == name)
    }

    fn stored_indexes(&self) -> impl Iterator<Item = &SkipIndex> {
        let indexes = self.home.schema.indexes().iter().zip(&self.layout.indexes);
        indexes.filter_map(|(index, stored)| stored.as_ref().map(|_| index))
    }

    /// Every file of a wide part, in a fixed order.
    pub fn files(&self) -> Vec<String> {
        wide::files(&self.home.schema, &|file| self.stored_indexes().any(|index| index.files()[0] == file))
    }
}

impl Part {
    /// One for each index of `schema`, which is its table's.
    pub fn index_sizes(&self, schema: &Schema) -> Vec<IndexSize> {
        let layout = &self.content.layout;
        let size = |(own, index): (Option<usize>, &SkipIndex)| {
            let StoredIndex { stream, decoded_bytes } = layout.indexes[own?].as_ref()?;
            let marks_bytes = (index.entries(layout.granules()) * wide::MARK_BYTES) as u64;
            Some(IndexSize { compressed_bytes: stream.bytes, uncompressed_bytes: *decoded_bytes, marks_bytes })
        };
        let indexes = self.content.indexes_for(schema).into_iter().zip(schema.indexes());
        indexes.map(|index| size(index).unwrap_or_default()).collect()
    }
}

pub struct IndexReader<'a> {
    content: &'a Content,
    index: usize,
    stream: &'a Stream,
    /// The frames that were read last, and their content.
    frames: Range<u64>,
    decoded: Vec<u8>,
}

impl<'a> IndexReader<'a> {
    /// `index` is a position in the part's own revision. `None` if the part lacks it.
    pub fn new(content: &'a Content, index: usize) -> Option<Self> {
        let stream = &content.layout.indexes[index].as_ref()?.stream;
        Some(Self { content, index, stream, frames: 0..0, decoded: Vec::new() })
    }

    /// Bytes that start with an entry.
    pub fn entry(&mut self, entry: usize) -> Result<&[u8]> {
        let marks = self.marks()?;
        let (start, end) = (marks[entry], marks[entry + 1]);
        let frames = start.frame..end_of_frames(&marks[entry + 1..], self.stream.bytes);
        if frames != self.frames {
            self.decoded = read_frames(&self.read(frames.clone())?)?;
            self.frames = frames;
        }
        let end = if end.frame == start.frame { end.offset as usize } else { self.decoded.len() };
        let bytes = self.decoded.get(start.offset as usize..end);
        bytes.ok_or_else(|| error!(CORRUPTED_DATA, "A mark lies outside its frame"))
    }

    fn marks(&self) -> Result<&'a [Mark]> {
        let (stream, index) = (self.stream, &self.content.home.schema.indexes()[self.index]);
        if let (Some(directory), None) = (self.content.directory(), stream.marks.get()) {
            let marks = wide::read_marks(directory, &index.files()[1], stream.marks_hash)?;
            let marks = complete_marks(marks, index.entries(self.content.layout.granules()), stream.bytes)?;
            stream.marks.get_or_init(|| marks);
        }
        Ok(stream.marks.get().expect("a small part's marks are loaded with it"))
    }

    fn read(&self, frames: Range<u64>) -> Result<Vec<u8>> {
        let bytes = self.stream.start + frames.start..self.stream.start + frames.end;
        let file = match &self.content.place {
            Place::Memory(packed) => return Ok(packed[bytes.start as usize..bytes.end as usize].to_vec()),
            Place::Extent(extent) => StreamFile::Packed(extent.lock().clone()),
            Place::Directory(directory) => {
                let [name, _] = self.content.home.schema.indexes()[self.index].files();
                StreamFile::Own(directory.clone(), name)
            }
        };
        let mut stored = vec![0; (bytes.end - bytes.start) as usize];
        FileRange { file, bytes }.read_exact(&mut stored)?;
        Ok(stored)
    }
}
