//! Makes a wide part of another with the same rows and granules: some columns are written anew, and every other file
//! is a hard link, or a copy if the part has to go to another file system.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::ArrayRef;
use rafthouse_types::codec::{Encoder, Medium};
use rafthouse_types::{Result, bail};

use super::{ColumnWriter, FLUSH_BYTES, IndexWriter, Piece, StreamWriter};
use crate::disks::Room;
use crate::part::checksums::Checksums;
use crate::part::exchange::link_or_copy;
use crate::part::{Content, Directory, Home, wide};
use crate::ttl::Tracker;
use crate::{Descent, Schema};

pub struct Patch<'a> {
    home: &'a Arc<Home>,
    source: &'a Content,
    directory: Arc<Directory>,
    _room: Room,
    /// By position, ascending.
    columns: Vec<(usize, Encoder, Vec<StreamWriter>)>,
    /// For each skip index, the source's that is linked as it.
    linked: Vec<Option<usize>>,
    built: Vec<IndexWriter>,
    rows: u64,
    pub ttl: Tracker,
}

impl<'a> Patch<'a> {
    /// `written` are columns of `home`: all that `source` does not hold as they are, and of a Nested all or none.
    pub fn new(home: &'a Arc<Home>, source: &'a Content, written: &BTreeSet<usize>) -> Result<Self> {
        let schema = &home.schema;
        let columns = written.iter().map(|&column| {
            let compressions = schema.compressions[schema.column_streams[column].clone()].iter().cloned();
            let encoder = Encoder::new(&schema.columns()[column].data_type, Medium::Part);
            (column, encoder, compressions.map(StreamWriter::new).collect())
        });
        let unchanged = source.indexes_for(schema).into_iter().zip(schema.indexes());
        let linked = unchanged.map(|(own, index)| own.filter(|_| !index.reads().any(|it| written.contains(&it))));
        let _room = home.room_beside(source, expected_bytes(schema, source, written))?;
        let directory = Directory::create(&_room.dir)?;
        let (columns, linked, ttl) = (columns.collect(), linked.collect(), Tracker::after(source, schema, written));
        let mut patch = Self { home, source, directory, _room, columns, linked, built: Vec::new(), rows: 0, ttl };
        patch.writers().for_each(|(_, mut column)| column.append(|encoder, buffers| encoder.begin(buffers)));
        Ok(patch)
    }

    /// Before any row, says which skip indexes the part is to have; otherwise it has those that can be linked. Returns
    /// the columns that [`Self::write`] needs for the others.
    pub fn keep_indexes(&mut self, kept: &[bool]) -> BTreeSet<usize> {
        let schema = &self.home.schema;
        for (index, (linked, &is_kept)) in self.linked.iter_mut().zip(kept).enumerate() {
            *linked = linked.filter(|_| is_kept);
            self.built.extend((is_kept && linked.is_none()).then(|| IndexWriter::new(schema, index)));
        }
        self.built.iter().flat_map(|writer| schema.indexes()[writer.index].reads()).collect()
    }

    fn writers(&mut self) -> impl Iterator<Item = (usize, ColumnWriter<'_>)> {
        let schema = &self.home.schema;
        self.columns.iter_mut().map(|(column, encoder, streams)| {
            let shares_sizes = schema.sizes_from[*column].is_some();
            (*column, ColumnWriter { encoder, streams, shares_sizes, settings: schema.settings() })
        })
    }

    /// Takes the source's next rows.
    pub fn write(&mut self, column: impl Fn(usize) -> ArrayRef, rows: usize) -> Result<()> {
        let (starts, first, end) = (&self.source.layout.granule_starts, self.rows, self.rows + rows as u64);
        let granules = starts[starts.partition_point(|&start| start <= first) - 1..].windows(2);
        let pieces = granules.take_while(|bounds| bounds[0] < end).map(|bounds| Piece {
            rows: (bounds[0].max(first) - first) as usize..(bounds[1].min(end) - first) as usize,
            starts_granule: bounds[0] >= first,
        });
        let pieces: Vec<_> = pieces.collect();
        self.rows = end;
        self.ttl.push(&self.home.schema, &column, rows)?;
        self.writers().try_for_each(|(index, mut writer)| writer.write(&column(index), &pieces))?;
        self.built.iter_mut().try_for_each(|writer| writer.write(&self.home.schema, &column, &pieces))?;
        self.flush(FLUSH_BYTES)
    }

    fn flush(&mut self, least: usize) -> Result<()> {
        let schema = &self.home.schema;
        for (column, _, streams) in &mut self.columns {
            let named = streams.iter_mut().zip(&schema.stream_names[schema.column_streams[*column].clone()]);
            let mut due = named.filter(|(stream, _)| stream.frames.len() >= least);
            due.try_for_each(|(stream, name)| stream.flush(&self.directory, name))?;
        }
        self.built.iter_mut().try_for_each(|writer| writer.flush(schema, &self.directory, least))
    }

    pub fn finish(mut self) -> Result<Arc<Content>> {
        let schema = &self.home.schema;
        for (_, mut column) in self.writers() {
            column.mark();
            column.streams.iter_mut().for_each(|stream| stream.cut_frames(1, schema.settings()));
        }
        self.built.iter_mut().try_for_each(|writer| writer.finish(schema))?;
        self.flush(0)?;
        let mut checksums = self.link()?;
        let granule_rows: Vec<_> = self.source.layout.granule_starts.windows(2).map(|at| at[1] - at[0]).collect();
        for (column, _, streams) in &self.columns {
            for (stream, name) in streams.iter().zip(&schema.stream_names[schema.column_streams[*column].clone()]) {
                wide::complete_stream(&self.directory, name, stream, &granule_rows, &mut checksums)?;
            }
        }
        wide::complete_indexes(schema, &self.directory, &self.built, &mut checksums)?;
        wide::complete_ttl(&self.directory, schema, &self.ttl.bounds(), &mut checksums)?;
        wide::seal(self.home, &self.directory, &checksums)?;
        wide::load(self.home, self.directory, checksums.total())
    }

    /// Links the files of the keys and of the other columns and indexes, and returns their checksums.
    fn link(&self) -> Result<Checksums> {
        let (before, schema) = (&self.source.home.schema, &self.home.schema);
        let mut links: Vec<_> = wide::key_files(schema).map(|name| (name.clone(), name)).collect();
        for (column, descent) in schema.descents_from(before).into_iter().enumerate() {
            if self.columns.binary_search_by_key(&column, |(written, ..)| *written).is_ok() {
                continue;
            }
            let Descent::Kept(source) = descent else { bail!(LOGICAL_ERROR, "A patch lacks column {column}") };
            let streams = before.streams_of(source).zip(schema.streams_of(column));
            for (from, to) in streams.filter(|(_, to)| schema.column_streams[column].contains(to)) {
                let (from, to) = (&before.stream_names[from], &schema.stream_names[to]);
                links.extend([wide::frames_file, wide::marks_file].map(|file| (file(from), file(to))));
            }
        }
        let indexes = schema.indexes().iter().zip(&self.linked).filter(|(_, linked)| linked.is_some());
        links.extend(indexes.flat_map(|(index, _)| index.files()).map(|name| (name.clone(), name)));
        let source = self.source.directory().expect("only a wide part is patched");
        let (known, mut checksums) = (wide::read_checksums(source)?, Checksums::default());
        for (from, to) in links {
            source.with_file(&from, |path| link_or_copy(&path, &self.directory.path().join(&to)))?;
            checksums.0.insert(to, known.entry(&from)?);
        }
        Ok(checksums)
    }
}

/// What some columns of `schema` take now. One that the part lacks counts as one of average size.
fn expected_bytes(schema: &Schema, source: &Content, columns: &BTreeSet<usize>) -> u64 {
    let (before, layout) = (&source.home.schema, &source.layout);
    let descents = schema.descents_from(before);
    let bytes = columns.iter().map(|&column| match descents[column] {
        Descent::Kept(own) | Descent::Converted(own) => before.streams_of(own).map(|it| layout.streams[it].bytes).sum(),
        _ => layout.bytes / before.columns().len() as u64,
    });
    bytes.sum()
}
