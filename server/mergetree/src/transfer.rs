//! A part as a stream of bytes, for another replica: a manifest, then a small part's bytes or a wide part's files.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use rafthouse_common::codec::Format;
use rafthouse_types::hash::FileHasher;
use rafthouse_types::{Result, bail, error};
use serde::{Deserialize, Serialize};

use crate::disks::Room;
use crate::log::decode_error;
use crate::part::{Content, Directory, Home, small, wide};
use crate::{NewPart, Table};

const FORMAT: Format = Format { name: "a part in transit", version: 1 };
const CHUNK_BYTES: usize = 1 << 20;
const MANIFEST_BYTES_MAX: usize = 16 << 20;

/// Sent after the size of both, a little-endian u32, and the number of the part's revision.
#[derive(Serialize, Deserialize)]
enum Manifest {
    Small { checksum: u128, bytes: u64 },
    Wide { checksum: u128, files: Vec<(String, u64)> },
}

/// The bytes of one part. It keeps the part's files alive.
pub struct Export {
    /// Empty once sent.
    manifest: Vec<u8>,
    body: Body,
}

enum Body {
    Small(Bytes),
    Wide { directory: Arc<Directory>, files: VecDeque<(String, u64)>, open: Option<File> },
}

impl Export {
    pub(crate) fn new(content: &Content) -> Result<Self> {
        let checksum = content.layout.checksum;
        let (manifest, body) = match content.directory() {
            None => (Manifest::Small { checksum, bytes: content.layout.bytes }, Body::Small(content.packed()?)),
            Some(directory) => {
                let sized = |name: String| Ok((name.clone(), directory.with_file(&name, fs::metadata)?.len()));
                let files = content.files().into_iter().map(sized).collect::<Result<Vec<_>>>()?;
                let body = Body::Wide { directory: directory.clone(), files: files.clone().into(), open: None };
                (Manifest::Wide { checksum, files }, body)
            }
        };
        let manifest = FORMAT.encode(&(content.home.schema.revision().number, manifest));
        Ok(Self { manifest: [&(manifest.len() as u32).to_le_bytes()[..], &manifest].concat(), body })
    }

    pub fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let mut chunk = std::mem::take(&mut self.manifest);
        match &mut self.body {
            Body::Small(packed) => {
                let piece = packed.split_to(packed.len().min(CHUNK_BYTES));
                if chunk.is_empty() {
                    return Ok((!piece.is_empty()).then_some(piece));
                }
                chunk.extend_from_slice(&piece);
            }
            Body::Wide { directory, files, open } => {
                while let Some((name, left)) = files.front_mut().filter(|_| chunk.len() < CHUNK_BYTES) {
                    let mut file = open.take().map_or_else(|| directory.open(name), Ok)?;
                    let (start, count) = (chunk.len(), (*left).min((CHUNK_BYTES - chunk.len()) as u64));
                    chunk.resize(start + count as usize, 0);
                    file.read_exact(&mut chunk[start..])?;
                    *left -= count;
                    if *left == 0 {
                        files.pop_front();
                    } else {
                        *open = Some(file);
                    }
                }
            }
        }
        Ok((!chunk.is_empty()).then(|| chunk.into()))
    }
}

/// Receives one part, in pieces of any size. Dropped unfinished, it leaves nothing on disk.
pub struct Import {
    /// By the number of a revision.
    homes: Box<dyn Fn(u32) -> Result<Arc<Home>> + Send>,
    /// Known once the manifest is.
    home: Option<Arc<Home>>,
    progress: Progress,
    /// Where a wide part goes. Unless it is set at first, the storage policy says.
    pub(crate) room: Option<Room>,
}

enum Progress {
    Manifest(Vec<u8>),
    Small { checksum: u128, bytes: u64, packed: Vec<u8> },
    Wide(WideImport),
}

struct WideImport {
    checksum: u128,
    directory: Arc<Directory>,
    expected: VecDeque<(String, u64)>,
    /// Of the first of `expected`.
    hasher: FileHasher,
    received: Vec<(String, FileHasher)>,
}

impl Import {
    /// `revisions` gives the receiving table under the revision of a number.
    pub fn new(revisions: impl Fn(u32) -> Result<Arc<Table>> + Send + 'static) -> Self {
        Self::among(move |number| Ok(revisions(number)?.home.clone()))
    }

    pub(crate) fn among(homes: impl Fn(u32) -> Result<Arc<Home>> + Send + 'static) -> Self {
        Self { homes: Box::new(homes), home: None, progress: Progress::Manifest(Vec::new()), room: None }
    }

    pub fn push(&mut self, mut input: &[u8]) -> Result<()> {
        while let Progress::Manifest(head) = &mut self.progress {
            let size = head.first_chunk().map(|&size| u32::from_le_bytes(size) as usize);
            if size.is_some_and(|size| size > MANIFEST_BYTES_MAX) {
                bail!(CORRUPTED_DATA, "A received part's manifest is over {MANIFEST_BYTES_MAX} bytes");
            }
            let missing = size_of::<u32>() + size.unwrap_or(0) - head.len();
            if missing == 0 {
                let (revision, manifest) = FORMAT.decode(&head[size_of::<u32>()..]).map_err(decode_error)?;
                self.progress = begin(self.home.insert((self.homes)(revision)?), manifest, &mut self.room)?;
            } else if input.is_empty() {
                return Ok(());
            } else {
                head.extend_from_slice(take(&mut input, missing as u64));
            }
        }
        match &mut self.progress {
            Progress::Manifest(_) => {}
            Progress::Small { bytes, packed, .. } => {
                packed.extend_from_slice(take(&mut input, *bytes - packed.len() as u64));
            }
            Progress::Wide(wide) => wide.receive(&mut input)?,
        }
        if !input.is_empty() {
            bail!(CORRUPTED_DATA, "A received part goes on after its end");
        }
        Ok(())
    }

    /// Checks that the part is whole, undamaged, and one of this table's.
    pub fn finish(self) -> Result<NewPart> {
        let content = match (&self.home, self.progress) {
            (Some(home), Progress::Small { checksum, bytes, packed }) if packed.len() as u64 == bytes => {
                small::load(home, packed.into(), checksum)
            }
            (Some(home), Progress::Wide(import)) if import.expected.is_empty() => {
                wide::accept(home, import.directory, &import.received, import.checksum)
            }
            _ => Err(error!(CANNOT_READ_ALL_DATA, "It ends early")),
        };
        content.map(NewPart).map_err(|cause| cause.context("Cannot accept a received part"))
    }
}

fn begin(home: &Home, manifest: Manifest, room: &mut Option<Room>) -> Result<Progress> {
    Ok(match manifest {
        Manifest::Small { bytes, .. } if bytes > small::PACKED_BYTES_MAX => {
            bail!(TOO_MANY_BYTES, "A received small part claims to have {bytes} bytes")
        }
        Manifest::Small { checksum, bytes } => Progress::Small { checksum, bytes, packed: Vec::new() },
        // Only names that the table itself would choose reach the file system.
        Manifest::Wide { files, .. } if !are_own(home, &files) => {
            bail!(UNEXPECTED_FILE_IN_DATA_PART, "A received part has other files than the table's columns call for")
        }
        Manifest::Wide { checksum, files } => Progress::Wide(WideImport {
            checksum,
            directory: directory_for(home, &files, room)?,
            expected: files.into(),
            hasher: FileHasher::new(),
            received: Vec::new(),
        }),
    })
}

fn are_own(home: &Home, files: &[(String, u64)]) -> bool {
    let names = || files.iter().map(|(name, _)| name);
    names().eq(&wide::files(&home.schema, &|file| names().any(|name| name == file)))
}

fn directory_for(home: &Home, files: &[(String, u64)], room: &mut Option<Room>) -> Result<Arc<Directory>> {
    let bytes = files.iter().fold(0_u64, |sum, (_, bytes)| sum.saturating_add(*bytes));
    let chosen = room.take().map_or_else(|| home.room_for(bytes, []), Ok)?;
    Directory::create(&room.insert(chosen).dir)
}

impl WideImport {
    fn receive(&mut self, input: &mut &[u8]) -> Result<()> {
        while let Some((name, bytes)) = self.expected.front() {
            let piece = take(input, bytes - self.hasher.bytes());
            self.directory.append(name, piece)?;
            self.hasher.update(piece);
            if self.hasher.bytes() < *bytes {
                break;
            }
            self.received.push((name.clone(), std::mem::take(&mut self.hasher)));
            self.expected.pop_front();
        }
        Ok(())
    }
}

fn take<'a>(input: &mut &'a [u8], at_most: u64) -> &'a [u8] {
    let (taken, rest) = input.split_at((input.len() as u64).min(at_most) as usize);
    *input = rest;
    taken
}
