//! A small part's packed form: a header with its keys and marks, then the frames of each stream in turn.

use std::sync::Arc;

use bytes::Bytes;
use rafthouse_types::hash::city_hash_128;
use rafthouse_types::row_binary::{read_array, read_string, read_varint, write_string, write_varint};
use rafthouse_types::{Result, bail};

use super::indexes::{StoredIndex, complete_marks};
use super::layout::{Layout, Mark, StoredKeys, Stream, check_marks};
use super::writer::{IndexWriter, StreamWriter};
use super::{Content, Home, Place};
use crate::{Schema, ttl};

const VERSION: u8 = 1;

/// No part that the writer leaves small is larger.
pub const PACKED_BYTES_MAX: u64 = 256 << 20;

pub(super) fn pack(
    home: &Arc<Home>,
    keys: &StoredKeys,
    streams: &[StreamWriter],
    indexes: &[IndexWriter],
) -> Result<Arc<Content>> {
    let mut packed = vec![VERSION];
    packed.extend(home.schema.columns_hash.to_le_bytes());
    write_varint(&mut packed, streams.iter().map(StreamWriter::decoded_bytes).sum());
    for stored in [&keys.partition, &keys.index].into_iter().chain(&keys.minmax) {
        write_string(&mut packed, stored);
    }
    write_varint(&mut packed, keys.granule_rows.len() as u64);
    keys.granule_rows.iter().for_each(|&rows| write_varint(&mut packed, rows));
    packed.extend(ttl::pack(&keys.ttl));
    streams.iter().for_each(|stream| describe(&mut packed, stream));
    for index in 0..home.schema.indexes().len() {
        let writer = indexes.iter().find(|writer| writer.index == index);
        packed.push(writer.is_some().into());
        if let Some(IndexWriter { stream, .. }) = writer {
            write_varint(&mut packed, stream.decoded_bytes());
            describe(&mut packed, stream);
        }
    }
    let streams = streams.iter().chain(indexes.iter().map(|writer| &writer.stream));
    packed.reserve_exact(streams.clone().map(|stream| stream.frames.len()).sum());
    streams.for_each(|stream| packed.extend_from_slice(&stream.frames));
    let checksum = city_hash_128(&packed);
    parse(home, packed.into(), checksum)
}

fn describe(packed: &mut Vec<u8>, stream: &StreamWriter) {
    write_varint(packed, stream.frames.len() as u64);
    for mark in &stream.marks {
        write_varint(packed, mark.frame);
        write_varint(packed, mark.offset);
    }
}

/// A part in memory, from bytes that were stored or sent.
pub fn load(home: &Arc<Home>, packed: Bytes, checksum: u128) -> Result<Arc<Content>> {
    verify(&packed, checksum)?;
    parse(home, packed, checksum)
}

fn verify(packed: &[u8], checksum: u128) -> Result<()> {
    if city_hash_128(packed) != checksum {
        bail!(CHECKSUM_DOESNT_MATCH, "Checksum doesn't match: a small part is corrupted");
    }
    Ok(())
}

fn parse(home: &Arc<Home>, packed: Bytes, checksum: u128) -> Result<Arc<Content>> {
    let (schema, input) = (&home.schema, &mut &packed[..]);
    if let [version] = read_array(input)?
        && version != VERSION
    {
        bail!(UNKNOWN_FORMAT_VERSION, "A small part has format version {version}; this release reads {VERSION}");
    }
    if u64::from_le_bytes(read_array(input)?) != schema.columns_hash {
        bail!(INCOMPATIBLE_COLUMNS, "The part has other columns than the table");
    }
    let decoded_bytes = read_varint(input)?;
    let keys = read_keys(schema, input)?;
    let granules = keys.granule_rows.len();
    let mut streams = Vec::with_capacity(schema.stream_names.len());
    let mut start = 0_u64;
    for _ in &schema.stream_names {
        let (bytes, marks) = (read_varint(input)?, read_marks(input, granules + 1)?);
        check_marks(&marks, granules, bytes)?;
        streams.push(Stream { start, bytes, marks: marks.into(), marks_hash: 0 });
        start = start.saturating_add(bytes);
    }
    let mut indexes = Vec::new();
    for index in schema.indexes() {
        if read_array(input)? == [0] {
            indexes.push(None);
            continue;
        }
        let (decoded_bytes, bytes, entries) = (read_varint(input)?, read_varint(input)?, index.entries(granules));
        let marks = complete_marks(read_marks(input, entries)?, entries, bytes)?.into();
        indexes.push(Some(StoredIndex { stream: Stream { start, bytes, marks, marks_hash: 0 }, decoded_bytes }));
        start = start.saturating_add(bytes);
    }
    if start != input.len() as u64 {
        bail!(CORRUPTED_DATA, "A small part has {} bytes of frames, and its header says {start}", input.len());
    }
    let header_bytes = (packed.len() - input.len()) as u64;
    let of_indexes = indexes.iter_mut().flatten().map(|index| &mut index.stream);
    streams.iter_mut().chain(of_indexes).for_each(|stream| stream.start += header_bytes);
    let layout = Arc::new(Layout::new(schema, &keys, streams, indexes, decoded_bytes, packed.len() as u64, checksum)?);
    Ok(Content::new(home, layout, Place::Memory(packed)))
}

fn read_marks(input: &mut &[u8], count: usize) -> Result<Vec<Mark>> {
    (0..count).map(|_| Ok(Mark { frame: read_varint(input)?, offset: read_varint(input)? })).collect()
}

fn read_keys(schema: &Schema, input: &mut &[u8]) -> Result<StoredKeys> {
    Ok(StoredKeys {
        partition: read_string(input)?.to_vec(),
        index: read_string(input)?.to_vec(),
        minmax: schema.minmax_columns().iter().map(|_| Ok(read_string(input)?.to_vec())).collect::<Result<_>>()?,
        granule_rows: (0..read_varint(input)?).map(|_| read_varint(input)).collect::<Result<_>>()?,
        ttl: ttl::unpack(schema, input)?,
    })
}
