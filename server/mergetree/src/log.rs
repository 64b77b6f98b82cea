//! The part log's file: an append-only run of checksummed records that says which parts a table has.
//!
//! A `DATA` record holds a small part, an `EDIT` record one atomic change, and a `SYNC` record notes how much of the
//! file was durable. A power cut may leave anything in the rest, so a bad record there is a torn tail, and is cut off
//! with all after it. A bad record that a `SYNC` vouches for is damage, and is reported.

use std::fs::{self, File};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rafthouse_common::codec::{self, DecodeError};
use rafthouse_common::durable;
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_types::hash::{city_hash_128, city_hash_128_with_seed};
use rafthouse_types::{Error, Result, bail, error};
use serde::{Deserialize, Serialize};

use crate::disks::DiskName;
use crate::part::{Extent, TEMPORARY_PREFIX, Token};
use crate::{Mutation, PartName, Revision, StageId};

const FILE_NAME: &str = "parts.log";
const MAGIC: &[u8; 7] = b"RHPARTS";
const VERSION: u8 = 1;
/// Of the file, and of each record: 16 bytes and their hash.
pub const HEADER_BYTES: u64 = 24;
/// Records smaller than this share a write.
const BUFFER_BYTES: usize = 256 << 10;

const DATA: [u8; 4] = *b"DATA";
const EDIT: [u8; 4] = *b"EDIT";
const SYNC: [u8; 4] = *b"SYNC";

#[derive(Serialize, Deserialize)]
pub enum Edit {
    Stage(StageId, Vec<Stored>),
    Discard(StageId),
    /// Each part replaces those that it overlaps.
    Publish {
        parts: Vec<Published>,
        consumed: Vec<StageId>,
    },
    Forget(Vec<PartName>),
    Alter(Alteration),
    /// Forgets the mutation of this number.
    Kill(u64),
    Replace(Replacement),
}

/// As `Forget` and then `Publish`.
#[derive(Default, Serialize, Deserialize)]
pub struct Replacement {
    pub forgotten: Vec<PartName>,
    pub parts: Vec<Published>,
    pub consumed: Vec<StageId>,
    /// The batches in `detached` whose statements take effect with it.
    pub batches: Vec<u128>,
    /// No lower number is given to a part again, so that none is taken for a detached or frozen one.
    pub next_block: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Alteration {
    pub revisions: Vec<Revision>,
    pub mutations: Vec<Numbered>,
    /// Published with them.
    pub parts: Vec<Published>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Numbered {
    pub number: u64,
    pub revision: u32,
    pub mutation: Mutation,
}

#[derive(Serialize, Deserialize)]
pub struct Published {
    pub name: PartName,
    pub stored: Stored,
    pub published_ms: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Stored {
    /// In the body of an earlier `DATA` record.
    Small {
        checksum: u128,
        revision: u32,
        offset: u64,
        bytes: u64,
    },
    Wide {
        checksum: u128,
        revision: u32,
        token: Token,
        disk: DiskName,
    },
}

impl Stored {
    pub fn revision(self) -> u32 {
        let (Self::Small { revision, .. } | Self::Wide { revision, .. }) = self;
        revision
    }
}

pub fn path(table_dir: &Path) -> PathBuf {
    table_dir.join(FILE_NAME)
}

pub fn decode_error(cause: DecodeError) -> Error {
    match cause {
        DecodeError::Version { .. } => error!(UNKNOWN_FORMAT_VERSION, "{cause}"),
        DecodeError::Malformed(_) => error!(CORRUPTED_DATA, "{cause}"),
    }
}

#[derive(Clone, Copy)]
struct Header {
    kind: [u8; 4],
    body_bytes: u32,
    /// The body's hash, or for `SYNC` the durable length.
    word: u64,
}

impl Header {
    /// The hash also covers the file's salt and the record's offset, so no user's data can pass for a record.
    fn encode(self, salt: u64, offset: u64) -> [u8; HEADER_BYTES as usize] {
        let mut bytes = [0; HEADER_BYTES as usize];
        bytes[..4].copy_from_slice(&self.kind);
        bytes[4..8].copy_from_slice(&self.body_bytes.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.word.to_le_bytes());
        let hash = city_hash_128_with_seed(&bytes[..16], u128::from(salt) << 64 | u128::from(offset)) as u64;
        bytes[16..].copy_from_slice(&hash.to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8], salt: u64, offset: u64) -> Option<Self> {
        let kind = *bytes.first_chunk().filter(|kind| [DATA, EDIT, SYNC].contains(kind))?;
        let body_bytes = u32::from_le_bytes(*bytes[4..].first_chunk()?);
        let header = Self { kind, body_bytes, word: u64::from_le_bytes(*bytes[8..].first_chunk()?) };
        (header.encode(salt, offset) == bytes).then_some(header)
    }
}

fn file_header(salt: u64) -> Vec<u8> {
    let mut bytes = [&MAGIC[..], &[VERSION], &salt.to_le_bytes()].concat();
    bytes.extend((city_hash_128(&bytes) as u64).to_le_bytes());
    bytes
}

pub struct Log {
    pub file: Arc<File>,
    pub bytes: u64,
    salt: u64,
}

impl Log {
    /// An empty log that is not the table's until it is [installed](Self::install).
    pub fn draft(table_dir: &Path) -> Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(draft_path(table_dir))?;
        let salt = SystemRandom.next_u64();
        durable::write_at(&file, &file_header(salt), 0)?;
        Ok(Self { file: Arc::new(file), bytes: HEADER_BYTES, salt })
    }

    pub fn remove_draft(table_dir: &Path) {
        // What is left is overwritten by the next draft, or removed at the next start.
        fs::remove_file(draft_path(table_dir)).ok();
    }

    /// Replaces the table's log by this draft. The caller then syncs the directory.
    pub fn install(&mut self, table_dir: &Path) -> Result<()> {
        self.note_durable(self.bytes);
        durable::sync_file(&self.file)?;
        Ok(fs::rename(draft_path(table_dir), path(table_dir))?)
    }

    /// Reads the log, cuts off a torn tail, and makes the rest durable.
    pub fn open(table_dir: &Path) -> Result<(Self, Vec<Edit>)> {
        let file = Arc::new(File::options().read(true).write(true).open(path(table_dir))?);
        let mut head = [0; HEADER_BYTES as usize];
        file.read_exact_at(&mut head, 0)?;
        if let Some(&[version, ..]) = head.strip_prefix(MAGIC).filter(|rest| rest[0] != VERSION) {
            bail!(UNKNOWN_FORMAT_VERSION, "It has format version {version}; this release reads version {VERSION}");
        }
        let salt = u64::from_le_bytes(head.as_chunks().0[1]);
        if file_header(salt) != head {
            bail!(CORRUPTED_DATA, "Its header is damaged");
        }
        let mut log = Self { bytes: file.metadata()?.len(), file, salt };
        let Contents { mut edits, parts, mut end, mut durable } = log.read()?;
        durable = durable.max(log.durable_noted_after(end)?);
        if durable > end {
            bail!(CORRUPTED_DATA, "The record at byte {end} is damaged, so the table's parts are not known");
        }
        // Damage to an older small part breaks that part alone, and is found when it is loaded.
        for (offset, header) in parts.into_iter().filter(|(offset, _)| *offset >= durable) {
            if city_hash_128(&log.extent(offset + HEADER_BYTES).read(header.body_bytes.into())?) as u64 != header.word {
                end = offset;
                break;
            }
        }
        edits.retain(|(offset, _)| *offset < end);
        if end < log.bytes {
            tracing::warn!(table = ?table_dir, bytes = log.bytes - end, "cutting an unfinished write off the part log");
            log.file.set_len(end)?;
            log.bytes = end;
        }
        durable::sync_file(&log.file)?;
        log.note_durable(end);
        Ok((log, edits.into_iter().map(|(_, edit)| edit).collect()))
    }

    pub fn extent(&self, offset: u64) -> Extent {
        Extent { file: self.file.clone(), offset }
    }

    /// Adds the records that `write` makes, or none of them.
    pub fn append<T>(&mut self, write: impl FnOnce(&mut Appender) -> Result<T>) -> Result<T> {
        let mut appender = Appender { log: self, flushed: self.bytes, buffer: Vec::new() };
        let written = write(&mut appender).and_then(|value| appender.flush().map(|()| (value, appender.flushed)));
        match written {
            Ok((value, bytes)) => {
                self.bytes = bytes;
                Ok(value)
            }
            Err(cause) => {
                // Only to free the space: an edit is the last record of its write, so what is left here has no effect.
                self.file.set_len(self.bytes).ok();
                Err(cause)
            }
        }
    }

    pub fn note_durable(&mut self, bytes: u64) {
        // Without the note nothing is lost; damage to the last records would only be taken for a torn tail.
        self.append(|appender| appender.record(SYNC, bytes, &[])).ok();
    }

    /// Reads up to the first record that is not whole, without looking into small parts.
    fn read(&self) -> Result<Contents> {
        let mut contents = Contents { edits: Vec::new(), parts: Vec::new(), end: HEADER_BYTES, durable: 0 };
        let mut input = BufReader::with_capacity(BUFFER_BYTES, &*self.file);
        input.seek(SeekFrom::Start(contents.end))?;
        while contents.end + HEADER_BYTES <= self.bytes {
            let (offset, mut head) = (contents.end, [0; HEADER_BYTES as usize]);
            input.read_exact(&mut head)?;
            let end_of = |header: &Header| offset + HEADER_BYTES + u64::from(header.body_bytes);
            let header = Header::decode(&head, self.salt, offset).filter(|header| end_of(header) <= self.bytes);
            let Some(header) = header else { break };
            match header.kind {
                SYNC => contents.durable = contents.durable.max(header.word),
                DATA => {
                    input.seek_relative(header.body_bytes.into())?;
                    contents.parts.push((offset, header));
                }
                _ => {
                    let mut body = vec![0; header.body_bytes as usize];
                    input.read_exact(&mut body)?;
                    if city_hash_128(&body) as u64 != header.word {
                        break;
                    }
                    contents.edits.push((offset, codec::decode(&body).map_err(decode_error)?));
                }
            }
            contents.end = end_of(&header);
        }
        Ok(contents)
    }

    /// The greatest durable length in any `SYNC` record from `start` on, wherever it lies.
    fn durable_noted_after(&self, start: u64) -> Result<u64> {
        let mut durable = 0;
        for offset in (start..self.bytes).step_by(BUFFER_BYTES) {
            let chunk = self.extent(offset).read((self.bytes - offset).min(BUFFER_BYTES as u64 + HEADER_BYTES))?;
            let heads = chunk.windows(HEADER_BYTES as usize).zip(offset..).filter(|(head, _)| head.starts_with(&SYNC));
            let notes = heads.filter_map(|(head, offset)| Header::decode(head, self.salt, offset));
            durable = notes.fold(durable, |durable, note| durable.max(note.word));
        }
        Ok(durable)
    }
}

fn draft_path(table_dir: &Path) -> PathBuf {
    table_dir.join(format!("{TEMPORARY_PREFIX}{FILE_NAME}"))
}

/// Records come with their offsets.
struct Contents {
    edits: Vec<(u64, Edit)>,
    parts: Vec<(u64, Header)>,
    end: u64,
    durable: u64,
}

pub struct Appender<'a> {
    log: &'a Log,
    /// Where `buffer` goes.
    flushed: u64,
    buffer: Vec<u8>,
}

impl Appender<'_> {
    pub fn small_part(&mut self, packed: &[u8], checksum: u128) -> Result<Extent> {
        let offset = self.record(DATA, checksum as u64, packed)?;
        Ok(self.log.extent(offset))
    }

    pub fn edit(&mut self, edit: &Edit) -> Result<()> {
        let body = codec::encode(edit);
        self.record(EDIT, city_hash_128(&body) as u64, &body).map(drop)
    }

    /// Returns the offset of the body.
    fn record(&mut self, kind: [u8; 4], word: u64, body: &[u8]) -> Result<u64> {
        let body_bytes = body.len().try_into().map_err(|_| error!(TOO_MANY_BYTES, "A record is over 4 GiB"))?;
        let offset = self.flushed + self.buffer.len() as u64;
        self.buffer.extend(Header { kind, body_bytes, word }.encode(self.log.salt, offset));
        if self.buffer.len() + body.len() <= BUFFER_BYTES {
            self.buffer.extend_from_slice(body);
        } else {
            self.flush()?;
            durable::write_at(&self.log.file, body, self.flushed)?;
            self.flushed += body.len() as u64;
        }
        Ok(offset + HEADER_BYTES)
    }

    fn flush(&mut self) -> Result<()> {
        durable::write_at(&self.log.file, &self.buffer, self.flushed)?;
        self.flushed += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
