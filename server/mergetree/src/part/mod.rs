//! Parts: immutable sorted rows of one partition, as a stream of compressed frames for each column.
//!
//! A *wide* part is a directory in ClickHouse's classic layout. A *small* part is the same streams and indexes packed
//! into one run of bytes, which lies in memory at first and then in the table's part log.

pub(crate) mod checksums;
mod directory;
pub(crate) mod exchange;
mod foreign;
mod indexes;
mod layout;
pub(crate) mod measures;
mod reader;
pub(crate) mod small;
pub(crate) mod summary;
pub(crate) mod wide;
mod writer;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use parking_lot::Mutex;
use rafthouse_common::clock::{Clock, SystemClock};
use rafthouse_types::{Result, bail};

pub(crate) use self::directory::{Directory, TEMPORARY_PREFIX, Token};
pub(crate) use self::indexes::IndexReader;
pub use self::indexes::IndexSize;
use self::layout::Layout;
pub(crate) use self::reader::PartReader;
pub(crate) use self::writer::{PartWriter, Patch, Shape};
use crate::disks::{Charge, Site};
use crate::{Export, MergeCandidate, PartName, Schema, log, partition};

/// What all of a table's parts share.
pub(crate) struct Home {
    /// Where the log is.
    pub dir: PathBuf,
    pub site: Arc<Site>,
    pub schema: Schema,
}

impl Home {
    /// The same table under another revision.
    pub fn revised(&self, schema: Schema) -> Arc<Self> {
        Arc::new(Self { dir: self.dir.clone(), site: self.site.clone(), schema })
    }
}

/// A part, apart from its name.
pub(crate) struct Content {
    pub home: Arc<Home>,
    pub layout: Arc<Layout>,
    pub place: Place,
    _charge: Option<Charge>,
}

pub(crate) enum Place {
    Memory(Bytes),
    /// Changes when the log is compacted.
    Extent(Mutex<Extent>),
    Directory(Arc<Directory>),
}

/// Where in a file a small part starts. The file stays readable after it has lost its name.
#[derive(Clone)]
pub(crate) struct Extent {
    pub file: Arc<File>,
    pub offset: u64,
}

impl Extent {
    pub fn read(&self, bytes: u64) -> Result<Bytes> {
        let mut buffer = vec![0; bytes as usize];
        self.file.read_exact_at(&mut buffer, self.offset)?;
        Ok(buffer.into())
    }
}

impl Content {
    pub fn new(home: &Arc<Home>, layout: Arc<Layout>, place: Place) -> Arc<Self> {
        let mut content = Self { home: home.clone(), layout, place, _charge: None };
        if !matches!(content.place, Place::Memory(_)) {
            content._charge = Some(content.disk().charge(content.layout.bytes));
        }
        Arc::new(content)
    }

    pub fn directory(&self) -> Option<&Arc<Directory>> {
        match &self.place {
            Place::Directory(directory) => Some(directory),
            _ => None,
        }
    }

    /// All the bytes of a small part.
    pub fn packed(&self) -> Result<Bytes> {
        match &self.place {
            Place::Memory(packed) => Ok(packed.clone()),
            Place::Extent(extent) => Extent::clone(&extent.lock()).read(self.layout.bytes),
            Place::Directory(_) => bail!(LOGICAL_ERROR, "A wide part is not packed"),
        }
    }

    /// The same small part, read from a copy in a file.
    pub fn stored_at(&self, extent: Extent) -> Arc<Self> {
        Self::new(&self.home, self.layout.clone(), Place::Extent(extent.into()))
    }
}

/// A finished part that has no name yet. Unless it is staged or published, it vanishes with its last clone.
#[derive(Clone)]
pub struct NewPart(pub(crate) Arc<Content>);

impl NewPart {
    pub fn partition_id(&self) -> &str {
        &self.0.layout.partition_id
    }

    pub fn rows(&self) -> u64 {
        self.0.layout.rows()
    }

    pub fn bytes(&self) -> u64 {
        self.0.layout.bytes
    }

    pub fn checksum(&self) -> u128 {
        self.0.layout.checksum
    }

    pub fn is_small(&self) -> bool {
        self.0.directory().is_none()
    }

    pub fn export(&self) -> Result<Export> {
        Export::new(&self.0)
    }
}

/// A published part. It stays readable for as long as it is held, even after a merge has replaced it.
pub struct Part {
    pub(crate) name: PartName,
    pub(crate) content: Arc<Content>,
    /// Unix milliseconds.
    pub(crate) published_ms: i64,
}

impl Part {
    pub fn name(&self) -> &PartName {
        &self.name
    }

    pub fn rows(&self) -> u64 {
        self.content.layout.rows()
    }

    /// Its size on disk.
    pub fn bytes(&self) -> u64 {
        self.content.layout.bytes
    }

    /// A hash of all its bytes. For a wide part it is ClickHouse's `hash_of_all_files`.
    pub fn checksum(&self) -> u128 {
        self.content.layout.checksum
    }

    /// The number of the revision that it was written under.
    pub fn revision(&self) -> u32 {
        self.content.home.schema.revision().number
    }

    /// One for each granule, and the final one.
    pub fn marks(&self) -> u64 {
        self.content.layout.granule_starts.len() as u64
    }

    pub fn data_compressed_bytes(&self) -> u64 {
        self.content.layout.streams.iter().map(|stream| stream.bytes).sum()
    }

    pub fn data_uncompressed_bytes(&self) -> u64 {
        self.content.layout.decoded_bytes
    }

    pub fn is_wide(&self) -> bool {
        self.content.directory().is_some()
    }

    /// In ClickHouse's words, where `Compact` is a part that has no file for each column.
    pub fn part_type(&self) -> &'static str {
        if self.is_wide() { "Wide" } else { "Compact" }
    }

    /// A wide part's directory, or the log that holds a small one.
    pub fn path(&self) -> PathBuf {
        self.content.directory().map_or_else(|| log::path(&self.content.home.dir), |directory| directory.path())
    }

    pub fn disk_name(&self) -> &str {
        &self.content.disk().name
    }

    pub fn partition_text(&self) -> String {
        partition::text(self.content.home.schema.partition_key(), &self.content.layout.partition)
    }

    pub fn modification_time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.published_ms.max(0) as u64)
    }

    /// The time since it was published here.
    pub fn age(&self) -> Duration {
        Duration::from_millis(SystemClock.now_ms().saturating_sub(self.published_ms).max(0) as u64)
    }

    pub fn candidate(&self, busy: bool) -> MergeCandidate<'_> {
        MergeCandidate { name: &self.name, bytes: self.bytes(), age: self.age(), busy }
    }

    pub fn export(&self) -> Result<Export> {
        Export::new(&self.content)
    }
}
