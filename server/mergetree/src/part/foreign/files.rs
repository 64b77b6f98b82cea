//! The files of a part that came from elsewhere, checked against its `checksums.txt`.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow::buffer::Buffer;
use rafthouse_types::codec::Source;
use rafthouse_types::frame::{FrameReader, read_frames};
use rafthouse_types::hash::FileHasher;
use rafthouse_types::{Error, Result, bail};

use crate::part::checksums::{Checksums, Digest};
use crate::part::reader::{FileRange, StreamFile};
use crate::part::wide::CHECKSUMS;

const BUFFER_BYTES: u64 = 64 << 10;
/// Files that show a kind of part that we cannot read.
const REFUSED: [(&str, &str); 2] = [
    ("data.packed", "A part that is packed into one file (min_bytes_for_full_part_storage)"),
    ("source_parts.dat", "A patch part"),
];

pub type Frames = FrameReader<BufReader<FileRange>>;

/// A whole file's decoded bytes, whose hash is checked at their end. That shows that we read its codec as it was meant.
pub struct Stream {
    frames: Frames,
    unread: Buffer,
    hasher: FileHasher,
    expected: Option<Digest>,
}

impl Source for Stream {
    fn chunk(&mut self) -> Result<&mut Buffer> {
        if self.unread.is_empty() {
            self.unread = std::mem::take(self.frames.chunk()?);
            self.hasher.update(&self.unread);
            if self.unread.is_empty() && self.expected.is_some_and(|it| it != Digest::from_hasher(&self.hasher)) {
                bail!(
                    CHECKSUM_DOESNT_MATCH,
                    "Checksum doesn't match: a stream decodes to other bytes than were written"
                );
            }
        }
        Ok(&mut self.unread)
    }
}

pub struct Files {
    dir: PathBuf,
    checksums: Checksums,
}

impl Files {
    pub fn verify(dir: &Path) -> Result<Self> {
        if let Some((_, kind)) = REFUSED.iter().find(|(name, _)| dir.join(name).exists()) {
            bail!(NOT_IMPLEMENTED, "{kind} is not supported");
        }
        let mut files = Self { dir: dir.to_owned(), checksums: Checksums::default() };
        files.checksums = Checksums::decode(&files.read(CHECKSUMS)?).map_err(|cause| cause.context(CHECKSUMS))?;
        // A projection is a directory, and holds only what follows from the part's rows.
        for (name, entry) in files.checksums.0.iter().filter(|(name, _)| !name.ends_with(".proj")) {
            let (found, expected) = (files.with_file(name, |path| Digest::of_file(File::open(path)?))?, entry.stored);
            if found.bytes != expected.bytes {
                let (found, expected) = (found.bytes, expected.bytes);
                bail!(BAD_SIZE_OF_FILE_IN_DATA_PART, "The file {name} has {found} bytes instead of {expected}");
            }
            if found.hash != expected.hash {
                bail!(CHECKSUM_DOESNT_MATCH, "Checksum doesn't match: the file {name} is corrupted");
            }
        }
        Ok(files)
    }

    pub fn is_listed(&self, name: &str) -> bool {
        self.checksums.0.contains_key(name)
    }

    pub fn size(&self, name: &str) -> Result<u64> {
        Ok(self.checksums.entry(name)?.stored.bytes)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        self.with_file(name, fs::read)
    }

    /// The words of a stream's marks of one version, whether they are compressed or not.
    pub fn marks(&self, stream: &str, version: u8) -> Result<Option<Vec<u64>>> {
        let bytes = match [format!("{stream}.mrk{version}"), format!("{stream}.cmrk{version}")] {
            [plain, _] if self.is_listed(&plain) => self.read(&plain)?,
            [_, compressed] if self.is_listed(&compressed) => {
                read_frames(&self.read(&compressed)?).map_err(|cause| cause.context(compressed))?
            }
            _ => return Ok(None),
        };
        Ok(Some(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()))
    }

    pub fn stream(&self, name: &str) -> Result<Stream> {
        let entry = self.checksums.entry(name)?;
        let frames = self.frames(name, 0..entry.stored.bytes);
        Ok(Stream { frames, unread: Buffer::default(), hasher: FileHasher::new(), expected: entry.decoded })
    }

    pub fn frames(&self, name: &str, bytes: Range<u64>) -> Frames {
        let (capacity, file) = (BUFFER_BYTES.min(bytes.end - bytes.start), StreamFile::Foreign(self.dir.join(name)));
        FrameReader::of_column(BufReader::with_capacity(capacity as usize, FileRange { file, bytes }))
    }

    fn with_file<T>(&self, name: &str, operation: impl FnOnce(PathBuf) -> io::Result<T>) -> Result<T> {
        let path = self.dir.join(name);
        if name.contains('/') || !path.is_file() {
            bail!(NO_FILE_IN_DATA_PART, "The part has no file {name}");
        }
        operation(path).map_err(|cause| Error::from(cause).context(name))
    }
}
