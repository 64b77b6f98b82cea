//! The writing side of a table: its log, its stages, and the syncs that concurrent writers share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::MutexGuard;
use rafthouse_common::durable;
use rafthouse_types::{Error, Result, bail};

use super::Table;
use crate::log::{Appender, Edit, Log, Stored};
use crate::part::{Content, Directory, Place};
use crate::{NewPart, StageId};

/// Counts appends to the log.
pub type Ticket = u64;

pub struct Journal {
    pub log: Log,
    pub stages: BTreeMap<StageId, Stage>,
    /// The number for an unreplicated table's next part.
    pub next_block: u64,
    /// The [batches](super::shelf) that the log names, and that are still in `detached`.
    pub batches: BTreeSet<u128>,
    pub written: Ticket,
    pub durable: Ticket,
    syncing: bool,
    /// After a failed sync nothing is known of the unsynced records, so nothing more may be built on them.
    pub failure: Option<Error>,
    pub closed: bool,
    /// Directories to unpin once the edit that let go of them is durable.
    retired: Vec<(Ticket, Arc<Directory>)>,
}

pub struct Stage {
    pub parts: Vec<Arc<Content>>,
    pub ticket: Ticket,
}

impl Journal {
    pub fn new(log: Log, stages: BTreeMap<StageId, Stage>, next_block: u64) -> Self {
        let (failure, retired, batches) = (None, Vec::new(), BTreeSet::new());
        Self {
            log,
            stages,
            next_block,
            batches,
            written: 0,
            durable: 0,
            syncing: false,
            failure,
            closed: false,
            retired,
        }
    }

    pub fn check_writable(&self) -> Result<()> {
        if self.closed {
            bail!(ABORTED, "The table is closed");
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn append<T>(&mut self, write: impl FnOnce(&mut Appender) -> Result<T>) -> Result<T> {
        self.check_writable()?;
        let value = self.log.append(write).map_err(|cause| cause.context("Cannot write the part log"))?;
        self.written += 1;
        Ok(value)
    }

    pub fn fail(&mut self, cause: Error) -> Error {
        self.failure.insert(cause.context("The part log could not be synced, and needs a restart")).clone()
    }

    /// Notes that the last edit let go of a part.
    pub fn retire(&mut self, content: &Content) {
        self.retired.extend(content.directory().map(|directory| (self.written, directory.clone())));
    }

    pub fn take_releasable(&mut self) -> Vec<Arc<Directory>> {
        let count = self.retired.partition_point(|(ticket, _)| *ticket <= self.durable);
        self.retired.drain(..count).map(|(_, directory)| directory).collect()
    }
}

/// Copies a part that is only in memory into the log. Returns the part as the table keeps it.
pub fn store(appender: &mut Appender, content: &Arc<Content>) -> Result<Arc<Content>> {
    match &content.place {
        Place::Memory(packed) => Ok(content.stored_at(appender.small_part(packed, content.layout.checksum)?)),
        _ => Ok(content.clone()),
    }
}

/// How the log refers to a part that has been through [`store`].
pub fn stored(content: &Content) -> Stored {
    let (checksum, revision) = (content.layout.checksum, content.home.schema.revision().number);
    match &content.place {
        Place::Extent(extent) => {
            Stored::Small { checksum, revision, offset: extent.lock().offset, bytes: content.layout.bytes }
        }
        Place::Directory(directory) => {
            Stored::Wide { checksum, revision, token: directory.token, disk: content.disk().stored_name() }
        }
        Place::Memory(_) => unreachable!("the table keeps no part in memory"),
    }
}

impl Table {
    /// Keeps parts durably but out of sight, until they are published or discarded. An id that is staged already
    /// keeps its parts.
    pub fn stage(&self, id: StageId, parts: &[NewPart]) -> Result<()> {
        parts.iter().try_for_each(|part| self.check_own(part))?;
        let mut journal = self.journal.lock();
        if !journal.stages.contains_key(&id) {
            let parts = journal.append(|appender| {
                let parts = parts.iter().map(|part| store(appender, &part.0)).collect::<Result<Vec<_>>>()?;
                appender.edit(&Edit::Stage(id, parts.iter().map(|part| stored(part)).collect()))?;
                Ok(parts)
            })?;
            parts.iter().filter_map(|part| part.directory()).for_each(|directory| directory.pin());
            let ticket = journal.written;
            journal.stages.insert(id, Stage { parts, ticket });
        }
        let ticket = journal.stages[&id].ticket;
        self.wait_until_durable(&mut journal, ticket)
    }

    pub fn has_stage(&self, id: StageId) -> bool {
        self.journal.lock().stages.contains_key(&id)
    }

    pub fn stages(&self) -> Vec<StageId> {
        self.journal.lock().stages.keys().copied().collect()
    }

    /// Never syncs, so the stage may be back after a crash.
    pub fn discard(&self, id: StageId) {
        let mut journal = self.journal.lock();
        if journal.closed {
            return;
        }
        let Some(stage) = journal.stages.remove(&id) else { return };
        if let Err(cause) = journal.append(|appender| appender.edit(&Edit::Discard(id))) {
            tracing::warn!(%cause, stage = %id, "cannot record that a stage was discarded");
        }
        stage.parts.iter().filter_map(|part| part.directory()).for_each(|directory| directory.unpin());
        // Its files are removed without the lock.
        drop(journal);
    }

    pub(super) fn check_own(&self, part: &NewPart) -> Result<()> {
        if part.0.home.dir != self.home.dir {
            bail!(LOGICAL_ERROR, "The part was built for another table");
        }
        Ok(())
    }

    /// One waiter syncs for all, without the lock. Those who append meanwhile share the next sync.
    pub(super) fn wait_until_durable(&self, journal: &mut MutexGuard<Journal>, ticket: Ticket) -> Result<()> {
        while journal.durable < ticket {
            if let Some(failure) = &journal.failure {
                return Err(failure.clone());
            }
            if journal.syncing {
                self.synced.wait(journal);
                continue;
            }
            let (file, bytes, written) = (journal.log.file.clone(), journal.log.bytes, journal.written);
            journal.syncing = true;
            let outcome = MutexGuard::unlocked(journal, || durable::sync_file(&file));
            journal.syncing = false;
            self.synced.notify_all();
            // A compaction may have replaced the file meanwhile, and made all of it durable.
            if Arc::ptr_eq(&file, &journal.log.file) {
                outcome.map_err(|cause| journal.fail(cause.into()))?;
                journal.durable = written;
                journal.log.note_durable(bytes);
            }
        }
        Ok(())
    }
}
