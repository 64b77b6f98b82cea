//! The directories in `detached`, and how they come and go together with a record of the log.
//!
//! A statement gathers its directories in a *batch*, `detached/<purpose>_<id>/`. The record that changes the table's
//! parts names the batch, and that decides its fate, then or at the next start:
//!
//! | Purpose | Named by the log | Not named |
//! |---|---|---|
//! | `attaching` | deleted | unpacked into `detached` |
//! | `detaching` | unpacked into `detached` | deleted |
//! | `deleting` | deleted | deleted |

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use rafthouse_common::durable;
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_types::{Result, bail};

use super::detached::{DETACHED, free_path};
use super::{Selection, Table};
use crate::PartName;

/// The words that may stand before a part's name, ours and ClickHouse's.
const REASONS: [&str; 12] = [
    "attaching",
    "broken",
    "broken-from-backup",
    "broken-on-start",
    "clone",
    "covered-by-broken",
    "deleting",
    "ignored",
    "inactive",
    "merge-not-byte-identical",
    "noquorum",
    "unexpected",
];

/// An entry of `detached`.
pub struct Detached {
    pub name: String,
    pub path: PathBuf,
    /// Why the table gave it up, which is empty if a user did, and the part's name. `None` if it is not named so.
    pub origin: Option<(&'static str, PartName)>,
}

impl Detached {
    /// The part's name, if ATTACH takes it as it is called.
    pub(super) fn attachable(&self) -> Option<PartName> {
        self.name.parse().ok()
    }

    /// The size of its files, and when it last changed.
    pub fn measure(&self) -> io::Result<(u64, SystemTime)> {
        Ok((size_of_tree(&self.path)?, fs::symlink_metadata(&self.path)?.modified()?))
    }
}

fn size_of_tree(path: &Path) -> io::Result<u64> {
    match fs::symlink_metadata(path)? {
        found if found.is_dir() => fs::read_dir(path)?.map(|entry| size_of_tree(&entry?.path())).sum(),
        found => Ok(found.len()),
    }
}

fn origin(name: &str) -> Option<(&'static str, PartName)> {
    let is_attempt = |(_, attempt): &(&str, &str)| attempt.parse::<u64>().is_ok();
    let name = name.rsplit_once("_try").filter(is_attempt).map_or(name, |(name, _)| name);
    let given_up = |reason| Some((reason, name.strip_prefix(reason)?.strip_prefix('_')?.parse().ok()?));
    REASONS.into_iter().find_map(given_up).or_else(|| Some(("", name.parse().ok()?)))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Attaching,
    Detaching,
    Deleting,
}

impl Purpose {
    fn label(self, id: u128) -> String {
        let word = match self {
            Self::Attaching => "attaching",
            Self::Detaching => "detaching",
            Self::Deleting => "deleting",
        };
        format!("{word}_{id:032x}")
    }

    fn of_batch(label: &str) -> Option<(Self, u128)> {
        let id = u128::from_str_radix(label.split_once('_')?.1, 16).ok()?;
        let purpose = [Self::Attaching, Self::Detaching, Self::Deleting].into_iter().find(|it| it.label(id) == label);
        Some((purpose?, id))
    }
}

/// Dropped, it meets the fate that the log gives it.
pub(super) struct Batch<'a> {
    table: &'a Table,
    purpose: Purpose,
    pub id: u128,
}

impl<'a> Batch<'a> {
    pub fn create(table: &'a Table, purpose: Purpose) -> Result<Self> {
        let mut id = [0; 16];
        SystemRandom.fill(&mut id);
        let batch = Self { table, purpose, id: u128::from_le_bytes(id) };
        durable::create_dir_all(&batch.path())?;
        Ok(batch)
    }

    /// Takes entries out of `detached`, durably. Of two statements that want the same entry, one fails.
    pub fn gather(table: &'a Table, entries: &[Detached]) -> Result<Self> {
        let batch = Self::create(table, Purpose::Attaching)?;
        for Detached { name, path, .. } in entries {
            match fs::rename(path, batch.path().join(name)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    bail!(BAD_DATA_PART_NAME, "Another statement has taken the detached part {name}")
                }
                moved => moved?,
            }
        }
        durable::sync_dir(&batch.path())?;
        durable::sync_parent(&batch.path())?;
        Ok(batch)
    }

    pub fn path(&self) -> PathBuf {
        self.table.dir().join(DETACHED).join(self.purpose.label(self.id))
    }

    /// Decides that it is deleted, whatever the log says.
    pub fn condemn(&mut self) -> Result<()> {
        let path = self.path();
        fs::rename(&path, path.with_file_name(Purpose::Deleting.label(self.id)))?;
        self.purpose = Purpose::Deleting;
        Ok(durable::sync_parent(&path)?)
    }

    /// Does now what dropping it would, to tell of an error.
    pub fn settle(&mut self) -> Result<()> {
        let mut journal = self.table.journal.lock();
        let (is_named, ticket) = (journal.batches.contains(&self.id), journal.written);
        if is_named {
            // If this fails, only the next start can tell whether the record is there.
            self.table.wait_until_durable(&mut journal, ticket)?;
        }
        drop(journal);
        match (self.purpose, is_named) {
            _ if !self.path().try_exists()? => {}
            (Purpose::Attaching, false) | (Purpose::Detaching, true) => self.unpack()?,
            _ => self.condemn().and_then(|()| Ok(fs::remove_dir_all(self.path())?))?,
        }
        self.table.journal.lock().batches.remove(&self.id);
        Ok(())
    }

    fn unpack(&self) -> Result<()> {
        let path = self.path();
        for name in names_in(&path)? {
            fs::rename(path.join(&name), free_path(self.table.dir(), &name)?)?;
        }
        durable::sync_parent(&path)?;
        fs::remove_dir(&path)?;
        Ok(durable::sync_parent(&path)?)
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if let Err(cause) = self.settle() {
            tracing::warn!(%cause, path = ?self.path(), "cannot finish with detached parts; the next start will");
        }
    }
}

/// In order. A directory that is not there has none.
pub(super) fn names_in(dir: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(dir) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let mut names: Vec<_> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}

impl Table {
    /// By name, without what running statements have taken.
    pub fn detached(&self) -> Result<Vec<Detached>> {
        let dir = self.dir().join(DETACHED);
        let names = names_in(&dir)?.into_iter().filter(|name| Purpose::of_batch(name).is_none());
        Ok(names.map(|name| Detached { path: dir.join(&name), origin: origin(&name), name }).collect())
    }

    /// Deletes the entry of this name, whatever it is.
    pub fn drop_detached_part(&self, name: &str) -> Result<()> {
        if name.contains('/') || ["", ".", ".."].contains(&name) {
            bail!(INCORRECT_FILE_NAME, "Invalid part name '{name}'");
        }
        self.delete(&[self.find_detached(name)?])
    }

    /// Deletes the entries that are named after these parts, all or none.
    pub fn drop_detached(&self, parts: &Selection) -> Result<()> {
        let mut entries = self.detached()?;
        entries.retain(|entry| entry.origin.as_ref().is_some_and(|(_, name)| parts.contains(name)));
        self.delete(&entries)
    }

    fn delete(&self, entries: &[Detached]) -> Result<()> {
        Batch::gather(self, entries)?.condemn()
    }

    /// The name is looked for among the entries, and never becomes a path.
    pub(super) fn find_detached(&self, name: &str) -> Result<Detached> {
        let Some(entry) = self.detached()?.into_iter().find(|entry| entry.name == name) else {
            bail!(BAD_DATA_PART_NAME, "There is no detached part {name} in {}", self.dir().join(DETACHED).display());
        };
        Ok(entry)
    }

    /// Finishes or undoes the statements that a crash cut short.
    pub(super) fn settle_batches(&self) -> Result<()> {
        let names = names_in(&self.dir().join(DETACHED))?;
        let found: Vec<_> = names.iter().filter_map(|name| Purpose::of_batch(name)).collect();
        self.journal.lock().batches.retain(|id| found.iter().any(|(_, found)| found == id));
        found.into_iter().for_each(|(purpose, id)| drop(Batch { table: self, purpose, id }));
        Ok(())
    }
}
