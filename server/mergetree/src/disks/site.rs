//! Where one table's files are, and where its next part goes.
//!
//! A table has a directory of the same name on each disk. Its part log, and so its small parts, stay on the disk that
//! came first in its policy when it was created. A part on any other disk is wide.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rafthouse_common::durable;
use rafthouse_types::{Result, bail, error};

use super::registry::read_if_present;
use super::{Charge, DEFAULT_STORAGE, Disk, DiskName, Disks, Policy, Volume};
use crate::log;
use crate::part::{Content, Home};

/// In the table's directory on the default disk, if the log is on another. It names that one, after the header.
const POINTER: &str = "log_disk";
const POINTER_HEADER: &str = "version 1\n";

pub struct Site {
    pub disks: Arc<Disks>,
    /// From the root of any disk.
    relative: PathBuf,
    pub log_disk: Arc<Disk>,
}

/// Space for a part that is being written.
pub struct Room {
    /// The table's directory on the disk.
    pub dir: PathBuf,
    _reservation: Option<Charge>,
}

impl Site {
    /// `dir` is the table's directory on the default disk.
    pub fn open(disks: Arc<Disks>, dir: &Path, policy: &str) -> Result<Self> {
        let Ok(relative) = dir.strip_prefix(&disks.all[0].path) else {
            bail!(LOGICAL_ERROR, "{} is outside the data directory", dir.display())
        };
        let pointer = dir.join(POINTER);
        let log_disk = match read_if_present(&pointer)?.as_deref().map(|text| text.strip_prefix(POINTER_HEADER)) {
            Some(Some(name)) => disks.disk(name.trim_end())?,
            Some(None) => bail!(UNKNOWN_FORMAT_VERSION, "{} is not of version 1", pointer.display()),
            None if log::path(dir).try_exists()? => &disks.all[0],
            None => {
                let first = &disks.policy(policy)?.volumes[0].disks[0];
                if first.name != DEFAULT_STORAGE {
                    first.space().map_err(|cause| error!(UNKNOWN_DISK, "The disk {} is gone: {cause}", first.name))?;
                    durable::create_dir_all(dir)?;
                    durable::write_atomic(&pointer, format!("{POINTER_HEADER}{}\n", first.name).as_bytes())?;
                }
                first
            }
        };
        Ok(Self { relative: relative.into(), log_disk: log_disk.clone(), disks: disks.clone() })
    }

    /// A table with nothing but this directory.
    pub fn alone(dir: &Path) -> Result<Self> {
        Self::open(Arc::new(super::DiskFlags::default().parse(dir)?), dir, DEFAULT_STORAGE)
    }

    pub fn dir_on(&self, disk: &Disk) -> PathBuf {
        disk.path.iter().chain(&self.relative).collect()
    }

    pub fn dir_named(&self, disk: DiskName) -> Result<PathBuf> {
        Ok(self.dir_on(self.disks.disk(&disk.to_string())?))
    }

    /// The table's directories that exist.
    pub fn dirs(&self) -> Vec<PathBuf> {
        self.disks.all.iter().map(|disk| self.dir_on(disk)).filter(|dir| dir.exists()).collect()
    }

    /// The disk of one of the table's directories.
    pub fn disk_of(&self, dir: &Path) -> &Arc<Disk> {
        let is_there = |disk: &&Arc<Disk>| dir.strip_prefix(&disk.path) == Ok(&self.relative);
        self.disks.all.iter().find(is_there).unwrap_or(&self.log_disk)
    }

    /// On the first of `volumes` that takes the part and has room: on `preferred`, or else on the emptiest disk.
    pub fn room_in(&self, volumes: &[Volume], bytes: u64, preferred: Option<&Disk>) -> Result<Option<Room>> {
        for volume in volumes.iter().filter(|volume| volume.takes(bytes)) {
            let mut disks: Vec<_> = volume.disks.iter().collect();
            disks.sort_by_cached_key(|disk| {
                let is_preferred = preferred.is_some_and(|it| it.name == disk.name);
                Reverse((is_preferred, disk.space().unwrap_or_default().unreserved))
            });
            if let Some((disk, reservation)) = disks.into_iter().find_map(|disk| Some((disk, disk.reserve(bytes)?))) {
                let dir = self.dir_on(disk);
                durable::create_dir_all(&dir)?;
                return Ok(Some(Room { dir, _reservation: Some(reservation) }));
            }
        }
        Ok(None)
    }
}

impl Home {
    pub fn policy(&self) -> Result<&Policy> {
        self.site.disks.policy(&self.schema.settings().storage_policy)
    }

    /// Refuses a policy that would leave the parts of an earlier revision outside it.
    pub fn check_keeps_disks_of(&self, earlier: &Home) -> Result<()> {
        let policy = self.policy()?;
        match earlier.policy()?.disks().find(|disk| policy.tier(disk).is_none()) {
            Some(disk) => {
                bail!(BAD_ARGUMENTS, "The new storage policy {} must keep the disk {}", policy.name, disk.name)
            }
            None => Ok(()),
        }
    }

    /// Whether parts have nowhere else to go than the log's disk, and no limit but its size.
    fn has_no_choice(&self) -> Result<bool> {
        Ok(self.policy()?.disks().all(|disk| Arc::ptr_eq(disk, &self.site.log_disk) && !disk.is_limited()))
    }

    /// For a part that has `bytes` of its own, and else the files of `source`. On that disk it shares them.
    pub fn room_beside(&self, source: &Content, bytes: u64) -> Result<Room> {
        let dir = self.site.dir_on(source.disk());
        if bytes == 0 || self.has_no_choice()? {
            return Ok(Room { dir, _reservation: None });
        }
        match source.disk().reserve(bytes) {
            Some(reservation) => Ok(Room { dir, _reservation: Some(reservation) }),
            None => self.room_for(source.layout.bytes.max(bytes), [source]),
        }
    }

    /// For a part of about `bytes`. One that is made of `sources` stays with the slowest of them if it can, and
    /// otherwise goes further down.
    pub fn room_for<'a>(&self, bytes: u64, sources: impl IntoIterator<Item = &'a Content>) -> Result<Room> {
        let (site, unreserved) = (&self.site, || Room { dir: self.dir.clone(), _reservation: None });
        let policy = self.policy()?;
        if bytes == 0 || self.has_no_choice()? {
            return Ok(unreserved());
        }
        let near = sources.into_iter().map(Content::disk).max_by_key(|disk| policy.tier(disk));
        let may_be_small = bytes < self.schema.settings().min_bytes_for_wide_part;
        let preferred = if may_be_small && near.is_none() { Some(&site.log_disk) } else { near };
        let tier = near.and_then(|disk| policy.tier(disk)).unwrap_or(0);
        site.room_in(&policy.volumes[tier..], bytes, preferred.map(|disk| &**disk))?.ok_or_else(|| {
            error!(NOT_ENOUGH_SPACE, "No volume of the storage policy {} has room for {bytes} bytes", policy.name)
        })
    }
}

impl Content {
    pub fn disk(&self) -> &Arc<Disk> {
        let site = &self.home.site;
        self.directory().map_or(&site.log_disk, |directory| site.disk_of(directory.table_dir()))
    }
}
