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
//!
//! Each disk has a `detached`, and an entry never leaves its disk, so a batch may have a directory on several. It is
//! `deleting` as soon as one of them is.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use rafthouse_common::durable;
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_types::{Result, bail};

use super::detached::{DETACHED, free_path};
use super::{Selection, Table};
use crate::PartName;
use crate::part::exchange::size_of_tree;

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
    pub disk: String,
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
        for entry @ Detached { name, path, .. } in entries {
            let target = batch.path_of(entry);
            fs::create_dir_all(target.parent().expect("it is in the batch"))?;
            match fs::rename(path, target) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    bail!(BAD_DATA_PART_NAME, "Another statement has taken the detached part {name}")
                }
                moved => moved?,
            }
        }
        for path in batch.paths(Purpose::Attaching)? {
            durable::sync_dir(&path)?;
            durable::sync_parent(&path)?;
        }
        Ok(batch)
    }

    /// On the disk of the log.
    pub fn path(&self) -> PathBuf {
        self.table.dir().join(DETACHED).join(self.purpose.label(self.id))
    }

    /// Where a gathered entry is.
    pub fn path_of(&self, entry: &Detached) -> PathBuf {
        entry.path.with_file_name(self.purpose.label(self.id)).join(&entry.name)
    }

    /// Its directories that are named for a purpose.
    fn paths(&self, purpose: Purpose) -> io::Result<Vec<PathBuf>> {
        let paths = self.table.shelves().map(|shelf| shelf.join(purpose.label(self.id)));
        paths.filter_map(|path| path.try_exists().map(|exists| exists.then_some(path)).transpose()).collect()
    }

    /// Decides that it is deleted, whatever the log says.
    pub fn condemn(&mut self) -> Result<()> {
        for path in [self.paths(Purpose::Attaching)?, self.paths(Purpose::Detaching)?].concat() {
            fs::rename(&path, path.with_file_name(Purpose::Deleting.label(self.id)))?;
            self.purpose = Purpose::Deleting;
            durable::sync_parent(&path)?;
        }
        Ok(())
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
            (Purpose::Attaching, false) | (Purpose::Detaching, true) => {
                self.paths(self.purpose)?.iter().try_for_each(|path| unpack(path))?;
            }
            _ => {
                self.condemn()?;
                self.paths(Purpose::Deleting)?.into_iter().try_for_each(fs::remove_dir_all)?;
            }
        }
        self.table.journal.lock().batches.remove(&self.id);
        Ok(())
    }
}

fn unpack(batch: &Path) -> Result<()> {
    for name in names_in(batch)? {
        fs::rename(batch.join(&name), free_path(table_dir_of(batch), &name)?)?;
    }
    durable::sync_parent(batch)?;
    fs::remove_dir(batch)?;
    Ok(durable::sync_parent(batch)?)
}

pub(super) fn table_dir_of(entry: &Path) -> &Path {
    entry.ancestors().nth(2).expect("it is in a table's `detached`")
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
    /// The `detached` of each disk, which need not exist.
    fn shelves(&self) -> impl Iterator<Item = PathBuf> {
        self.home.site.dirs().into_iter().map(|dir| dir.join(DETACHED))
    }

    /// By name, without what running statements have taken.
    pub fn detached(&self) -> Result<Vec<Detached>> {
        let mut entries = Vec::new();
        for shelf in self.shelves() {
            for name in names_in(&shelf)?.into_iter().filter(|name| Purpose::of_batch(name).is_none()) {
                let path = shelf.join(&name);
                let disk = self.home.site.disk_of(table_dir_of(&path)).name.clone();
                entries.push(Detached { path, disk, origin: origin(&name), name });
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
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
        let names = self.shelves().map(|shelf| names_in(&shelf)).collect::<Result<Vec<_>>>()?;
        let mut found: Vec<_> = names.iter().flatten().filter_map(|name| Purpose::of_batch(name)).collect();
        found.sort_by_key(|&(purpose, id)| (id, purpose != Purpose::Deleting));
        found.dedup_by_key(|(_, id)| *id);
        self.journal.lock().batches.retain(|id| found.iter().any(|(_, found)| found == id));
        found.into_iter().for_each(|(purpose, id)| drop(Batch { table: self, purpose, id }));
        Ok(())
    }
}
