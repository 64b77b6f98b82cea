//! A node's disks, and the storage policies that arrange them.
//!
//! A policy is a list of volumes, fastest first, and a volume a set of disks. A part goes to the first volume that
//! takes it, and later moves down.

mod flags;
mod registry;
mod site;

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, io};

use rafthouse_common::durable::DirectoryLock;
use rafthouse_types::{Result, bail, error};
use serde::{Deserialize, Serialize};

pub use self::flags::DiskFlags;
pub(crate) use self::site::{Room, Site};

/// Of the disk that is the data directory, and of the policy and the volume that have only that.
pub const DEFAULT_STORAGE: &str = "default";
const NAME_BYTES_MAX: usize = 32;

/// Padded with zeros.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DiskName([u8; NAME_BYTES_MAX]);

impl DiskName {
    fn new(name: &str) -> Self {
        Self(std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0)))
    }
}

impl fmt::Display for DiskName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(String::from_utf8_lossy(&self.0).trim_end_matches('\0'))
    }
}

#[derive(Default)]
pub struct Disk {
    pub name: String,
    pub path: PathBuf,
    /// The most that parts may take of it.
    pub max_size_bytes: Option<u64>,
    pub keep_free_space_bytes: u64,
    /// By the parts of open tables.
    used: Arc<AtomicU64>,
    /// For parts that are being written.
    reserved: Arc<AtomicU64>,
}

/// In bytes, as far as parts may use them.
#[derive(Clone, Copy, Default)]
pub struct Space {
    pub total: u64,
    pub free: u64,
    pub unreserved: u64,
}

impl Disk {
    fn is_limited(&self) -> bool {
        self.max_size_bytes.is_some() || self.keep_free_space_bytes > 0
    }

    /// Fails for a disk that has been unmounted, so that nothing is written to the file system under it.
    pub fn space(&self) -> io::Result<Space> {
        let probe = if self.name == DEFAULT_STORAGE { self.path.clone() } else { self.path.join(registry::MARKER) };
        let [total, free] = file_system_size(&probe)?.map(|bytes| bytes.saturating_sub(self.keep_free_space_bytes));
        let limit = self.max_size_bytes.unwrap_or(u64::MAX);
        let free = free.min(limit.saturating_sub(self.used.load(Ordering::Relaxed)));
        let unreserved = free.saturating_sub(self.reserved.load(Ordering::Relaxed));
        Ok(Space { total: total.min(limit), free, unreserved })
    }

    fn reserve(&self, bytes: u64) -> Option<Charge> {
        let (reservation, free) = (Charge::new(&self.reserved, bytes), self.space().ok()?.free);
        (self.reserved.load(Ordering::Relaxed) <= free).then_some(reservation)
    }

    pub(crate) fn charge(&self, bytes: u64) -> Charge {
        Charge::new(&self.used, bytes)
    }

    pub(crate) fn stored_name(&self) -> DiskName {
        DiskName::new(&self.name)
    }
}

/// All its bytes, and those that are free to a process without privileges.
#[allow(clippy::unnecessary_cast, reason = "the types of the fields differ between systems")]
fn file_system_size(path: &Path) -> io::Result<[u64; 2]> {
    let (path, mut stats) = (CString::new(path.as_os_str().as_bytes())?, MaybeUninit::<libc::statvfs>::uninit());
    // SAFETY: the path ends with a zero, and the call fills `stats` if it succeeds.
    let stats = unsafe { (libc::statvfs(path.as_ptr(), stats.as_mut_ptr()) == 0).then(|| stats.assume_init()) };
    let stats = stats.ok_or_else(io::Error::last_os_error)?;
    Ok([stats.f_blocks, stats.f_bavail].map(|blocks| (blocks as u64).saturating_mul(stats.f_frsize as u64)))
}

/// Bytes that count against a disk until this is dropped.
pub(crate) struct Charge {
    account: Arc<AtomicU64>,
    bytes: u64,
}

impl Charge {
    fn new(account: &Arc<AtomicU64>, bytes: u64) -> Self {
        account.fetch_add(bytes, Ordering::Relaxed);
        Self { account: account.clone(), bytes }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[derive(Clone)]
pub struct Volume {
    pub name: String,
    pub disks: Vec<Arc<Disk>>,
    /// 0 for no limit.
    pub max_data_part_size_bytes: u64,
}

impl Volume {
    fn of(disk: &Arc<Disk>) -> Self {
        Self { name: disk.name.clone(), disks: vec![disk.clone()], max_data_part_size_bytes: 0 }
    }

    pub(crate) fn has(&self, disk: &Disk) -> bool {
        self.disks.iter().any(|own| own.name == disk.name)
    }

    pub(crate) fn takes(&self, part_bytes: u64) -> bool {
        self.max_data_part_size_bytes == 0 || part_bytes <= self.max_data_part_size_bytes
    }
}

pub struct Policy {
    pub name: String,
    pub volumes: Vec<Volume>,
    /// Parts move down from a disk while less than this share of it is free.
    pub move_factor: f64,
}

/// Where parts are sent, by name.
#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Disk(String),
    Volume(String),
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disk(name) => write!(out, "disk {name}"),
            Self::Volume(name) => write!(out, "volume {name}"),
        }
    }
}

impl Policy {
    pub fn disks(&self) -> impl Iterator<Item = &Arc<Disk>> {
        self.volumes.iter().flat_map(|volume| &volume.disks)
    }

    /// The position of a disk's volume.
    pub(crate) fn tier(&self, disk: &Disk) -> Option<usize> {
        self.volumes.iter().position(|volume| volume.has(disk))
    }

    /// The volume, or as much of one as is the disk.
    pub fn find(&self, destination: &Destination) -> Result<Volume> {
        let found = self.volumes.iter().find_map(|volume| match destination {
            Destination::Volume(name) => (volume.name == *name).then(|| volume.clone()),
            Destination::Disk(name) => (volume.disks.iter().find(|disk| disk.name == *name))
                .map(|disk| Volume { disks: vec![disk.clone()], ..volume.clone() }),
        });
        let missing = format!("The storage policy {} has no {destination}", self.name);
        match (found, destination) {
            (Some(volume), _) => Ok(volume),
            (None, Destination::Disk(_)) => bail!(UNKNOWN_DISK, "{missing}"),
            (None, Destination::Volume(_)) => bail!(UNKNOWN_VOLUME, "{missing}"),
        }
    }
}

pub struct Disks {
    /// The first is the default one.
    pub all: Vec<Arc<Disk>>,
    pub policies: Vec<Policy>,
    locks: Vec<DirectoryLock>,
}

impl Disks {
    /// Refuses to go on without a disk that the node has had, whose parts would seem to be lost.
    pub fn open(data_dir: &Path, flags: &DiskFlags) -> Result<Arc<Self>> {
        let mut disks = flags.parse(&std::path::absolute(data_dir)?)?;
        disks.locks = registry::claim(&disks.all)?;
        Ok(Arc::new(disks))
    }

    pub fn policy(&self, name: &str) -> Result<&Policy> {
        let found = self.policies.iter().find(|policy| policy.name == name);
        found.ok_or_else(|| error!(UNKNOWN_POLICY, "This node has no storage policy {name}"))
    }

    fn disk(&self, name: &str) -> Result<&Arc<Disk>> {
        let found = self.all.iter().find(|disk| disk.name == name);
        found.ok_or_else(|| error!(UNKNOWN_DISK, "This node has no disk {name}"))
    }
}
