//! Parts as plain directories, which come from and go to ClickHouse, `detached/` and backups.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use rafthouse_common::durable;
use rafthouse_types::{Result, Value, bail};

use super::foreign::ForeignPart;
use super::{Content, Directory, Home, NewPart, Part, PartReader, PartWriter, Shape, Token, wide};
use crate::block::{Block, gather};
use crate::insert::MEMORY_BYTES_MAX;
use crate::mutation::Step;
use crate::{Cancelled, Prepared, Rule, partition};

const READ_BUFFER_BYTES: usize = 64 << 10;

/// Gets some rows, as an array for each of the table's columns that a part has, and their number. Gives all columns.
pub type Complete<'a> = &'a dyn Fn(Vec<Option<ArrayRef>>, usize) -> Result<Vec<ArrayRef>>;

/// Writes rows as one part, provided that they are of one partition and in the order of the sorting key.
struct Rewriter<'a> {
    home: &'a Arc<Home>,
    shape: Shape,
    /// About what the part will take.
    bytes: u64,
    /// The partition that the part says it is of, if its rows need not agree.
    declared: Option<Vec<Value>>,
    started: Option<Started>,
}

struct Started {
    writer: PartWriter,
    partition_id: String,
    last: Arc<Block>,
}

impl Rewriter<'_> {
    /// Takes at least one row.
    fn write(&mut self, arrays: Vec<ArrayRef>) -> Result<()> {
        let schema = &self.home.schema;
        let prepared = Prepared::new(schema, &RecordBatch::try_new(schema.arrow.clone(), arrays)?)?;
        let (block, id, partition) = prepared.first_partition();
        let expected = self.started.as_ref().map_or(id, |started| &started.partition_id);
        if let Some(other) = prepared.partition_ids().find(|&id| id != expected && self.declared.is_none()) {
            bail!(INVALID_PARTITION_VALUE, "By this table's key, it has rows of partitions {expected} and {other}");
        }
        let before = self.started.iter().map(|started| (&started.last, started.last.rows - 1));
        let rows = before.chain((0..block.rows).map(|row| (block, row)));
        if !rows.map(|(block, row)| (block.key_prefix(row), block.key_rest(row))).is_sorted() {
            bail!(INCORRECT_DATA, "Its rows are not in the order of this table's sorting key");
        }
        let mut writer = match self.started.take() {
            Some(started) => started.writer,
            None => PartWriter::new(self.home, self.declared.as_deref().unwrap_or(partition), self.shape)?
                .within(self.home.room_for(self.bytes, [])?),
        };
        write_block(&mut writer, block)?;
        self.started = Some(Started { writer, partition_id: id.to_owned(), last: block.clone() });
        Ok(())
    }

    fn finish(self) -> Result<Option<Arc<Content>>> {
        self.started.map(|started| started.writer.finish()).transpose()
    }
}

pub fn convert(home: &Arc<Home>, dir: &Path, shape: Shape, complete: Complete) -> Result<Option<NewPart>> {
    let mut part = ForeignPart::open(dir, &home.schema)?;
    let key = home.schema.partition_key();
    // A rollup may round a time out of its row's partition.
    let is_declared = matches!(home.schema.rule(), Rule::Graphite(_)) && !key.is_empty();
    let declared = is_declared.then(|| partition::read_key(key, &mut &part.file(wide::PARTITION)?[..])).transpose()?;
    let mut rewriter = Rewriter { home, shape, bytes: size_of_tree(dir)?, declared, started: None };
    while let Some((arrays, rows)) = part.next_batch()? {
        if rows > 0 {
            rewriter.write(complete(arrays, rows)?)?;
        }
    }
    Ok(rewriter.finish()?.map(NewPart))
}

/// The parts that one statement makes. Small ones wait in memory, so past a limit the rest are wide.
#[derive(Default)]
pub struct Made {
    pub parts: Vec<NewPart>,
    small_bytes: u64,
}

impl Made {
    pub fn next_shape(&self) -> Shape {
        if self.small_bytes < MEMORY_BYTES_MAX { Shape::BySize } else { Shape::Wide }
    }

    pub fn push(&mut self, part: NewPart) {
        self.small_bytes += if part.is_small() { part.bytes() } else { 0 };
        self.parts.push(part);
    }
}

impl Part {
    /// Creates `target` as a directory that ClickHouse attaches, with the columns of `home`, durably, and whole or not
    /// at all. A wide part's files are hard links, unless `target` is on another file system.
    pub(crate) fn write_directory(&self, home: &Arc<Home>, target: &Path, cancelled: Cancelled) -> Result<()> {
        let Some(parent) = target.parent().filter(|_| !target.exists()) else {
            bail!(DIRECTORY_ALREADY_EXISTS, "The directory {} already exists", target.display());
        };
        let wide = match self.is_wide() {
            true => self.refreshed(home, cancelled),
            false => rewrite(home, Shape::Wide, self, home, &Vec::from_iter(0..home.schema.columns().len()), cancelled),
        };
        let wide = wide.map_err(|cause| cause.context(format_args!("Cannot read part {}", self.name)))?;
        let Some(directory) = wide.directory() else { bail!(LOGICAL_ERROR, "Part {} has no rows", self.name) };
        let staged = Token::random().path(parent);
        fs::create_dir(&staged)?;
        let written = link_files(directory, &staged)
            .and_then(|()| fs::rename(&staged, target))
            .inspect_err(|_| _ = fs::remove_dir_all(&staged));
        Ok(written.and_then(|()| durable::sync_dir(parent))?)
    }

    /// Under the revision of `home`, which is its own or a later one.
    pub(crate) fn refreshed(&self, home: &Arc<Home>, cancelled: Cancelled) -> Result<Arc<Content>> {
        if cancelled() {
            bail!(ABORTED, "The work on a part was cancelled");
        }
        match self.content.home.schema.revision().number == home.schema.revision().number {
            true => Ok(self.content.clone()),
            false => Step { home, content: &self.content, name: Some(&self.name), cancelled }.refresh(),
        }
    }
}

/// Writes a part's rows as a part of `home`, which has the same keys. `columns` are those of `source` to take, in order.
pub fn rewrite(
    home: &Arc<Home>,
    shape: Shape,
    Part { content, .. }: &Part,
    source: &Arc<Home>,
    columns: &[usize],
    cancelled: Cancelled,
) -> Result<Arc<Content>> {
    let (schema, granules) = (&home.schema, 0..content.layout.granules());
    let mut reader = PartReader::new(source, content.clone(), columns.into(), granules, READ_BUFFER_BYTES);
    let mut writer = PartWriter::new(home, &content.layout.partition, shape)?;
    // A table rewrites its own part only to give it away.
    if home.dir != source.dir {
        writer = writer.within(home.room_for(content.layout.bytes, [&**content])?);
    }
    while let Some((arrays, _)) = reader.next_batch()? {
        if cancelled() {
            bail!(ABORTED, "The work on a part was cancelled");
        }
        schema.check_rule(|column| arrays.get(column).filter(|_| home.dir != source.dir))?;
        let block = Block::new(schema, &RecordBatch::try_new(schema.arrow.clone(), arrays)?)?;
        write_block(&mut writer, &Arc::new(block))?;
    }
    writer.finish()
}

fn write_block(writer: &mut PartWriter, block: &Arc<Block>) -> Result<()> {
    let picks: Vec<_> = (0..block.rows).map(|row| (0, row)).collect();
    writer.write(&gather(std::slice::from_ref(block), &picks)?)
}

/// The files of a wide part as a part of `home`, which would have written the same.
pub fn link(home: &Arc<Home>, content: &Content) -> Result<Arc<Content>> {
    // On its own disk it takes no more room.
    let room = match home.policy()?.tier(content.disk()) {
        Some(_) => None,
        None => Some(home.room_for(content.layout.bytes, [])?),
    };
    let own_dir = || home.site.dir_named(content.disk().stored_name());
    let dir = room.as_ref().map_or_else(own_dir, |room| Ok(room.dir.clone()))?;
    durable::create_dir_all(&dir)?;
    let directory = Directory::create(&dir)?;
    link_files(content.directory().expect("a wide part"), &directory.path())?;
    durable::sync_parent(&directory.path())?;
    wide::load(home, directory, content.layout.checksum)
}

fn link_files(directory: &Directory, target: &Path) -> io::Result<()> {
    directory.with_file(".", |source| {
        for entry in fs::read_dir(source)? {
            let entry = entry?;
            link_or_copy(&entry.path(), &target.join(entry.file_name()))?;
        }
        Ok(())
    })?;
    durable::sync_dir(target)
}

/// The caller syncs the directory.
pub(super) fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
            fs::copy(from, to)?;
            durable::sync_file(&File::open(to)?)
        }
        linked => linked,
    }
}

pub fn size_of_tree(path: &Path) -> io::Result<u64> {
    match fs::symlink_metadata(path)? {
        found if found.is_dir() => fs::read_dir(path)?.map(|entry| size_of_tree(&entry?.path())).sum(),
        found => Ok(found.len()),
    }
}
