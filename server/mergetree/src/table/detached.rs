//! Broken parts, and the `detached` directory, where whatever the table gives up is kept for its operator.

use std::fs;
use std::path::{Path, PathBuf};

use rafthouse_common::durable;
use rafthouse_types::{Result, bail};

use super::Table;
use super::journal::Journal;
use super::parts::overlapping;
use crate::PartName;
use crate::log::{Edit, Log, Stored};
use crate::part::Home;

pub const DETACHED: &str = "detached";
/// A file of this name in the table's directory makes the next start give up the broken parts.
const FORGET_FLAG: &str = "force_restore_data";

impl Table {
    /// The parts that were found damaged when the table was opened. They are in no snapshot.
    pub fn broken_parts(&self) -> Vec<PartName> {
        self.parts.lock().broken.keys().cloned().collect()
    }

    /// Fails while there are broken parts, since a read would lack their rows.
    pub fn ensure_intact(&self) -> Result<()> {
        let parts = self.parts.lock();
        let Some((name, broken)) = parts.broken.first_key_value() else { return Ok(()) };
        bail!(
            CORRUPTED_DATA,
            "Part {name} is broken ({}; broken parts in all: {}). Restore the files and restart, or create the file {} \
             and restart to go on without those rows",
            broken.cause,
            parts.broken.len(),
            self.home.dir.join(FORGET_FLAG).display()
        )
    }

    /// Moves the broken parts to `detached`, and goes on without them.
    pub fn forget_broken_parts(&self) -> Result<()> {
        let mut journal = self.journal.lock();
        let names = self.broken_parts();
        if names.is_empty() {
            return Ok(());
        }
        journal.check_writable()?;
        self.detach_broken(&journal, &names)?;
        journal.append(|appender| appender.edit(&Edit::Forget(names)))?;
        self.parts.lock().broken.clear();
        let ticket = journal.written;
        self.wait_until_durable(&mut journal, ticket)
    }

    pub(super) fn forget_if_asked(&self) -> Result<()> {
        let flag = self.home.dir.join(FORGET_FLAG);
        if flag.try_exists()? {
            self.forget_broken_parts()?;
            fs::remove_file(flag)?;
            durable::sync_dir(&self.home.dir)?;
        }
        Ok(())
    }

    /// Makes room for parts that are about to replace broken ones. Returns the names of those.
    pub(super) fn detach_overlapped<'a>(
        &self,
        journal: &Journal,
        names: impl Iterator<Item = &'a PartName>,
    ) -> Result<Vec<PartName>> {
        let (parts, mut overlapped) = (self.parts.lock(), Vec::new());
        if !parts.broken.is_empty() {
            names.for_each(|name| overlapped.extend(overlapping(&parts.broken, name).map(|(name, _)| name.clone())));
        }
        drop(parts);
        overlapped.sort();
        overlapped.dedup();
        self.detach_broken(journal, &overlapped)?;
        Ok(overlapped)
    }

    fn detach_broken(&self, journal: &Journal, names: &[PartName]) -> Result<()> {
        names.iter().try_for_each(|name| {
            let stored = self.parts.lock().broken[name].stored;
            keep_damaged(&self.home, &journal.log, stored, Some(name), &format!("broken_{name}"))
        })
    }
}

/// Where a wide part's directory is, if it is anywhere. A crash may have undone its renaming.
pub fn locate(home: &Home, stored: Stored, name: Option<&PartName>) -> Option<PathBuf> {
    let Stored::Wide { token, disk, .. } = stored else { return None };
    let table_dir = &home.site.dir_named(disk).ok()?;
    let named = name.map(|name| table_dir.join(name.to_string()));
    [token.path(table_dir)].into_iter().chain(named).find(|path| path.exists())
}

/// Puts what is left of a part into `detached`.
pub fn keep_damaged(home: &Home, log: &Log, stored: Stored, name: Option<&PartName>, label: &str) -> Result<()> {
    if let Stored::Small { offset, bytes, .. } = stored {
        durable::write_atomic(&free_path(&home.dir, label)?, &log.extent(offset).read(bytes)?)?;
    }
    locate(home, stored, name).map_or(Ok(()), |path| detach(&path, label))
}

/// The directory stays on its disk.
pub fn detach(path: &Path, label: &str) -> Result<()> {
    let table_dir = path.parent().expect("a part is in its table's directory");
    let target = free_path(table_dir, label)?;
    tracing::warn!(from = ?path, to = ?target, "detaching a part");
    fs::rename(path, &target)?;
    durable::sync_parent(&target)?;
    Ok(durable::sync_dir(table_dir)?)
}

/// An unused name in `detached`.
pub fn free_path(table_dir: &Path, label: &str) -> Result<PathBuf> {
    let dir = table_dir.join(DETACHED);
    if !dir.is_dir() {
        durable::create_dir_all(&dir)?;
    }
    let names = [label.to_owned()].into_iter().chain((1_u64..).map(|attempt| format!("{label}_try{attempt}")));
    Ok(names.map(|name| dir.join(name)).find(|path| !path.exists()).expect("there is no end of names"))
}
