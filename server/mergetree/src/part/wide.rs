//! A wide part's files, in ClickHouse's classic layout.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread;

use rafthouse_common::durable;
use rafthouse_types::hash::FileHasher;
use rafthouse_types::{Result, bail};

use super::checksums::{Checksums, Digest, Entry};
use super::indexes::StoredIndex;
use super::layout::{Layout, Mark, StoredKeys, Stream, check_marks};
use super::writer::{IndexWriter, StreamWriter};
use super::{Content, Directory, Home, Place};
use crate::ttl::{self, Bounds, TTL_FILE};
use crate::{Cancelled, Schema};

pub(super) const CHECKSUMS: &str = "checksums.txt";
pub(super) const COLUMNS: &str = "columns.txt";
pub(super) const COUNT: &str = "count.txt";
pub(super) const PARTITION: &str = "partition.dat";
const PRIMARY_INDEX: &str = "primary.idx";

/// The frame, the offset in it, and the granule's rows.
pub(super) const MARK_BYTES: usize = 3 * size_of::<u64>();
/// Syncs that are in flight together share the file system's journal commits.
const SYNC_THREADS: usize = if cfg!(simulation) { 1 } else { 8 };

pub fn frames_file(stream_name: &str) -> String {
    format!("{stream_name}.bin")
}

pub(super) fn marks_file(stream_name: &str) -> String {
    format!("{stream_name}.mrk2")
}

/// The files that depend only on the keys of a part's rows.
pub(super) fn key_files(schema: &Schema) -> impl Iterator<Item = String> {
    let partition = (!schema.partition_key().is_empty()).then_some(PARTITION);
    let primary = (!schema.primary_key().is_empty()).then_some(PRIMARY_INDEX);
    let fixed = [Some(COUNT), partition, primary].into_iter().flatten().map(String::from);
    fixed.chain(schema.minmax_files().map(|(name, _)| name))
}

/// The files that `checksums.txt` lists.
fn listed_files(schema: &Schema, has: &dyn Fn(&str) -> bool) -> BTreeSet<String> {
    let streams = schema.stream_names.iter().flat_map(|name| [frames_file(name), marks_file(name)]);
    let indexes = schema.indexes().iter().map(|index| index.files()).filter(|[frames, _]| has(frames));
    let ttl = (!schema.ttl().is_empty()).then(|| TTL_FILE.into());
    key_files(schema).chain(indexes.flatten()).chain(streams).chain(ttl).collect()
}

/// Every file of a part, in a fixed order. `has` is asked for the frames of each skip index, which a part may lack.
pub fn files(schema: &Schema, has: &dyn Fn(&str) -> bool) -> Vec<String> {
    listed_files(schema, has).into_iter().chain([CHECKSUMS, COLUMNS].map(String::from)).collect()
}

/// Writes everything but the frames, which are in their files already, and makes the part durable.
pub(super) fn complete(
    home: &Arc<Home>,
    directory: Arc<Directory>,
    keys: &StoredKeys,
    streams: &[StreamWriter],
    indexes: &[IndexWriter],
) -> Result<Arc<Content>> {
    let schema = &home.schema;
    let mut checksums = Checksums::default();
    let mut write = |name: &str, content: &[u8]| {
        checksums.0.insert(name.into(), Entry { stored: Digest::of(content), decoded: None });
        directory.append(name, content).map(drop)
    };
    write(COUNT, keys.granule_rows.iter().sum::<u64>().to_string().as_bytes())?;
    if !schema.partition_key().is_empty() {
        write(PARTITION, &keys.partition)?;
    }
    if !schema.primary_key().is_empty() {
        write(PRIMARY_INDEX, &keys.index)?;
    }
    for ((name, _), stored) in schema.minmax_files().zip(&keys.minmax) {
        write(&name, stored)?;
    }
    for (name, stream) in schema.stream_names.iter().zip(streams) {
        complete_stream(&directory, name, stream, &keys.granule_rows, &mut checksums)?;
    }
    complete_indexes(schema, &directory, indexes, &mut checksums)?;
    complete_ttl(&directory, schema, &keys.ttl, &mut checksums)?;
    seal(home, &directory, &checksums)?;
    assemble(home, directory, keys, &checksums)
}

/// Writes the marks of a stream whose frames are in their file, and lists both files.
pub(super) fn complete_stream(
    directory: &Directory,
    name: &str,
    stream: &StreamWriter,
    granule_rows: &[u64],
    checksums: &mut Checksums,
) -> Result<()> {
    complete_files(directory, [frames_file(name), marks_file(name)], stream, granule_rows, checksums)
}

/// The same for skip indexes, whose marks each count one entry.
pub(super) fn complete_indexes(
    schema: &Schema,
    directory: &Directory,
    indexes: &[IndexWriter],
    checksums: &mut Checksums,
) -> Result<()> {
    indexes.iter().try_for_each(|IndexWriter { index, stream, .. }| {
        complete_files(directory, schema.indexes()[*index].files(), stream, &vec![1; stream.marks.len()], checksums)
    })
}

fn complete_files(
    directory: &Directory,
    [frames_file, marks_file]: [String; 2],
    stream: &StreamWriter,
    granule_rows: &[u64],
    checksums: &mut Checksums,
) -> Result<()> {
    let marks = stream.marks.iter().zip(granule_rows.iter().chain([&0]));
    let marks: Vec<_> =
        marks.flat_map(|(mark, &rows)| [mark.frame, mark.offset, rows]).flat_map(u64::to_le_bytes).collect();
    directory.append(&marks_file, &marks)?;
    checksums.0.insert(marks_file, Entry { stored: Digest::of(&marks), decoded: None });
    let (stored, decoded) = (Digest::from_hasher(&stream.stored), Digest::from_hasher(&stream.decoded));
    checksums.0.insert(frames_file, Entry { stored, decoded: Some(decoded) });
    Ok(())
}

/// Writes and lists the times of the table's TTL rules, if it has any.
pub(super) fn complete_ttl(
    directory: &Directory,
    schema: &Schema,
    bounds: &[Bounds],
    checksums: &mut Checksums,
) -> Result<()> {
    if !bounds.is_empty() {
        let file = ttl::print_file(schema, bounds);
        directory.append(TTL_FILE, &file)?;
        checksums.0.insert(TTL_FILE.into(), Entry { stored: Digest::of(&file), decoded: None });
    }
    Ok(())
}

/// Writes the two files that describe the others, and makes the part durable.
pub(super) fn seal(home: &Home, directory: &Directory, checksums: &Checksums) -> Result<()> {
    directory.append(COLUMNS, home.schema.columns_text().as_bytes())?;
    directory.append(CHECKSUMS, &checksums.encode())?;
    Ok(sync(home, directory, checksums)?)
}

/// Checks files that came from elsewhere, each with what was hashed as it came, and makes the part durable.
pub fn accept(
    home: &Arc<Home>,
    directory: Arc<Directory>,
    received: &[(String, FileHasher)],
    checksum: u128,
) -> Result<Arc<Content>> {
    let checksums = read_checksums(&directory)?;
    for (name, hasher) in received {
        if checksums.0.get(name).is_some_and(|entry| entry.stored != Digest::from_hasher(hasher)) {
            bail!(CHECKSUM_DOESNT_MATCH, "Checksum doesn't match: the file {name} is corrupted");
        }
    }
    let content = load(home, directory.clone(), checksum)?;
    sync(home, &directory, &checksums)?;
    Ok(content)
}

/// Checks the size of every file and the hash of those that it reads. Frames and marks are checked as they are read.
pub fn load(home: &Arc<Home>, directory: Arc<Directory>, checksum: u128) -> Result<Arc<Content>> {
    let (schema, checksums) = (&home.schema, read_checksums(&directory)?);
    if checksums.total() != checksum {
        bail!(CHECKSUM_DOESNT_MATCH, "Checksum doesn't match: {CHECKSUMS} is that of another part");
    }
    if directory.with_file(COLUMNS, fs::read)? != schema.columns_text().as_bytes() {
        bail!(INCOMPATIBLE_COLUMNS, "The part has other columns than the table");
    }
    if !listed_files(schema, &|file| checksums.0.contains_key(file)).iter().eq(checksums.0.keys()) {
        bail!(UNEXPECTED_FILE_IN_DATA_PART, "The part has other files than the table's columns and keys call for");
    }
    for (name, entry) in &checksums.0 {
        let (found, expected) = (directory.with_file(name, fs::metadata)?.len(), entry.stored.bytes);
        if found != expected {
            bail!(BAD_SIZE_OF_FILE_IN_DATA_PART, "The file {name} has {found} bytes instead of {expected}");
        }
    }
    let read = |name: &str| match checksums.0.get(name) {
        Some(entry) => read_verified(&directory, name, entry.stored.hash),
        None => Ok(Vec::new()),
    };
    let mut granule_rows: Vec<_> = parse_marks(&read(&marks_file(&schema.stream_names[0]))?).map(|m| m.1).collect();
    granule_rows.pop();
    let minmax = schema.minmax_files().map(|(name, _)| read(&name)).collect::<Result<_>>()?;
    let ttl = ttl::parse_file(schema, &read(TTL_FILE)?)?;
    let keys = StoredKeys { partition: read(PARTITION)?, minmax, index: read(PRIMARY_INDEX)?, granule_rows, ttl };
    let count = read(COUNT)?;
    let content = assemble(home, directory, &keys, &checksums)?;
    if count != content.layout.rows().to_string().as_bytes() {
        bail!(CORRUPTED_DATA, "{COUNT} disagrees with the marks");
    }
    Ok(content)
}

/// As [`load`], but checks the hash of every file.
pub fn verify(home: &Arc<Home>, directory: &Arc<Directory>, checksum: u128, cancelled: Cancelled) -> Result<()> {
    load(home, directory.clone(), checksum)?;
    for (name, entry) in read_checksums(directory)?.0.iter().take_while(|_| !cancelled()) {
        if Digest::of_file(directory.open(name)?)? != entry.stored {
            bail!(CHECKSUM_DOESNT_MATCH, "Checksum doesn't match: the file {name} is corrupted");
        }
    }
    Ok(())
}

/// The checksum of the part in `path`, if it has a readable one.
pub fn checksum_of(path: &Path) -> Option<u128> {
    Some(Checksums::decode(&fs::read(path.join(CHECKSUMS)).ok()?).ok()?.total())
}

pub(super) fn load_marks(content: &Content, directory: &Directory, stream: usize) -> Result<Vec<Mark>> {
    let (name, stream) = (marks_file(&content.home.schema.stream_names[stream]), &content.layout.streams[stream]);
    let marks = read_marks(directory, &name, stream.marks_hash)?;
    check_marks(&marks, content.layout.granules(), stream.bytes)?;
    Ok(marks)
}

pub(super) fn read_marks(directory: &Directory, file: &str, hash: u128) -> Result<Vec<Mark>> {
    Ok(parse_marks(&read_verified(directory, file, hash)?).map(|m| m.0).collect())
}

fn assemble(home: &Arc<Home>, directory: Arc<Directory>, keys: &StoredKeys, sums: &Checksums) -> Result<Arc<Content>> {
    let (mut streams, mut decoded_bytes) = (Vec::new(), 0_u64);
    for name in &home.schema.stream_names {
        let (frames, marks) = (sums.entry(&frames_file(name))?, sums.entry(&marks_file(name))?);
        decoded_bytes = decoded_bytes.saturating_add(frames.decoded.map_or(0, |decoded| decoded.bytes));
        let (bytes, marks_hash) = (frames.stored.bytes, marks.stored.hash);
        streams.push(Stream { start: 0, bytes, marks: OnceLock::new(), marks_hash });
    }
    let indexes = home.schema.indexes().iter().map(|index| {
        let [frames, marks] = index.files().map(|file| sums.0.get(&file));
        let (bytes, marks_hash) = (frames?.stored.bytes, marks?.stored.hash);
        let stream = Stream { start: 0, bytes, marks: OnceLock::new(), marks_hash };
        Some(StoredIndex { stream, decoded_bytes: frames?.decoded?.bytes })
    });
    let bytes = sums.0.values().map(|entry| entry.stored.bytes).sum();
    let layout =
        Arc::new(Layout::new(&home.schema, keys, streams, indexes.collect(), decoded_bytes, bytes, sums.total())?);
    Ok(Content::new(home, layout, Place::Directory(directory)))
}

fn parse_marks(file: &[u8]) -> impl Iterator<Item = (Mark, u64)> {
    file.as_chunks::<MARK_BYTES>().0.iter().map(|entry| {
        let word = |index: usize| u64::from_le_bytes(entry.as_chunks().0[index]);
        (Mark { frame: word(0), offset: word(1) }, word(2))
    })
}

pub(super) fn read_checksums(directory: &Directory) -> Result<Checksums> {
    Checksums::decode(&directory.with_file(CHECKSUMS, fs::read)?).map_err(|cause| cause.context(CHECKSUMS))
}

fn read_verified(directory: &Directory, name: &str, hash: u128) -> Result<Vec<u8>> {
    let content = directory.with_file(name, fs::read)?;
    if FileHasher::hash(&content) != hash {
        bail!(CHECKSUM_DOESNT_MATCH, "Checksum doesn't match: the file {name} is corrupted");
    }
    Ok(content)
}

fn sync(home: &Home, directory: &Directory, checksums: &Checksums) -> io::Result<()> {
    let names = files(&home.schema, &|file| checksums.0.contains_key(file));
    let sync_all = |names: &[String]| names.iter().try_for_each(|name| durable::sync_file(&directory.open(name)?));
    let (own, others) = names.split_at(names.len().div_ceil(SYNC_THREADS));
    thread::scope(|scope| {
        let spawn =
            |names| thread::Builder::new().name("part-sync".into()).spawn_scoped(scope, move || sync_all(names));
        let threads = others.chunks(own.len()).map(spawn).collect::<io::Result<Vec<_>>>()?;
        sync_all(own)?;
        threads.into_iter().try_for_each(|thread| thread.join().expect("syncing does not panic"))
    })?;
    durable::sync_dir(&directory.path())?;
    durable::sync_dir(directory.table_dir())
}
