//! One commit over several unreplicated tables.
//!
//! Each table first stages its share, durably and out of sight. One file then decides for all: while it exists, a
//! table that is opened with the stage publishes it, and without the file it discards it. The file goes once every
//! table's log has the outcome.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rafthouse_common::codec::Format;
use rafthouse_common::durable;
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_types::{Code, Error, Result};

use super::replace::Removal;
use super::{Source, Table};
use crate::log::decode_error;
use crate::{NewPart, PartName, StageId};

/// The parts that each share removes. A decision that removes none is an empty file, which takes one sync less.
const FORMAT: Format = Format { name: "a commit over several tables", version: 1 };

/// The low bits of a stage's id are its share's position, and the others name the decision.
const POSITION_BITS: u32 = 32;

/// How often a full disk is tried again, once a commit is decided.
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// What a joint commit does to one table.
pub struct Share {
    pub table: Arc<Table>,
    pub added: Vec<NewPart>,
    /// Active parts, which the caller keeps from being merged.
    pub removed: Vec<PartName>,
}

/// The directory of a node's decisions.
pub struct Decisions {
    dir: PathBuf,
}

impl Decisions {
    pub fn open(dir: PathBuf) -> Result<Self> {
        durable::create_dir_all(&dir)?;
        Ok(Self { dir })
    }

    /// Changes all the tables or none, durably. Each table has one share. `report` gets the outcome as soon as it is
    /// known and visible, and the call goes on to tidy up.
    pub fn commit(&self, mut shares: Vec<Share>, report: impl FnOnce(Result<()>)) {
        shares.iter_mut().for_each(|share| share.added.retain(|part| part.rows() > 0));
        shares.retain(|share| !(share.added.is_empty() && share.removed.is_empty()));
        match &mut shares[..] {
            [] => return report(Ok(())),
            [only] if only.removed.is_empty() => return report(only.table.commit(std::mem::take(&mut only.added))),
            _ => {}
        }
        // In one order, since a waiting ALTER holds up those who come after it.
        shares.sort_by(|a, b| a.table.dir().cmp(b.table.dir()));
        let tables: Vec<_> = shares.iter().map(|share| share.table.clone()).collect();
        let unaltered: Vec<_> = tables.iter().map(|table| table.merges.joining.read()).collect();
        let random = u128::from(SystemRandom.next_u64()) << 64 | u128::from(SystemRandom.next_u64());
        let first = random >> POSITION_BITS << POSITION_BITS;
        let shares: Vec<_> = (first..).map(StageId).zip(shares).collect();

        if let Err(cause) = self.decide(&shares) {
            return report(Err(cause));
        }
        let complete_all = || {
            let outcomes = shares.iter().map(|(id, share)| share.table.complete(*id, &share.removed));
            outcomes.collect::<Vec<_>>().into_iter().collect::<Result<()>>()
        };
        let mut outcome = complete_all();
        report(outcome.clone().map_err(unknown));
        // A table that is being closed waits for the claim on the parts that it gives up.
        let is_open = |table: &Arc<Table>| !table.merges.is_stopped() && table.journal.lock().check_writable().is_ok();
        while outcome.is_err() && tables.iter().all(is_open) {
            thread::sleep(RETRY_DELAY);
            outcome = complete_all();
        }
        drop(unaltered);
        let synced = outcome.and_then(|()| tables.iter().try_for_each(|table| table.make_durable()));
        if let Err(cause) = synced.and_then(|()| Ok(fs::remove_file(self.path(StageId(first)))?)) {
            tracing::warn!(%cause, "a commit over several tables is left for the next start to finish");
            shares.iter().for_each(|(id, share)| share.table.leave_unsettled(*id, &cause));
        }
    }

    /// Finishes or undoes the commits in which a crash caught an unreplicated table. Comes before any other change.
    pub fn settle(&self, table: &Table) -> Result<()> {
        let stages = table.stages();
        for &id in &stages {
            match fs::read(self.path(id)) {
                Ok(content) if content.is_empty() => table.complete(id, &[])?,
                Ok(content) => {
                    let removed: Vec<Vec<PartName>> = FORMAT.decode(&content).map_err(decode_error)?;
                    let position = (id.0 % (1 << POSITION_BITS)) as usize;
                    table.complete(id, removed.get(position).map_or(&[], Vec::as_slice))?;
                }
                Err(cause) if cause.kind() == ErrorKind::NotFound => table.discard(id),
                Err(cause) => return Err(cause.into()),
            }
        }
        if stages.is_empty() { Ok(()) } else { table.sync() }
    }

    /// Removes the decisions that a crash left, once every table has been [settled](Self::settle).
    pub fn forget_all(&self) -> Result<()> {
        fs::read_dir(&self.dir)?.try_for_each(|entry| Ok(fs::remove_file(entry?.path())?))
    }

    fn path(&self, stage: StageId) -> PathBuf {
        self.dir.join(format!("{:024x}", stage.0 >> POSITION_BITS))
    }

    /// After any error but `UNKNOWN_STATUS_OF_INSERT`, nothing is left of the commit.
    fn decide(&self, shares: &[(StageId, Share)]) -> Result<()> {
        let path = self.path(shares[0].0);
        let discard = || shares.iter().for_each(|(id, share)| share.table.discard(*id));
        stage_all(shares).inspect_err(|_| discard())?;
        let removed: Vec<_> = shares.iter().map(|(_, share)| &share.removed).collect();
        let written = match removed.iter().all(|names| names.is_empty()) {
            true => File::create(&path).and_then(|_| durable::sync_dir(&self.dir)),
            false => durable::write_atomic(&path, &FORMAT.encode(&removed)),
        };
        let Err(cause) = written.map_err(Error::from) else { return Ok(()) };
        let withdrawn = match fs::remove_file(&path) {
            Err(missing) if missing.kind() == ErrorKind::NotFound => Ok(()),
            removal => removal.and_then(|()| durable::sync_dir(&self.dir)),
        };
        if withdrawn.is_err() {
            shares.iter().for_each(|(id, share)| share.table.leave_unsettled(*id, &cause));
            return Err(unknown(cause));
        }
        discard();
        Err(cause.context("Cannot record the commit"))
    }
}

/// The tables' syncs run side by side.
fn stage_all(shares: &[(StageId, Share)]) -> Result<()> {
    let stage = |(id, Share { table, added, .. }): &(StageId, Share)| {
        let mut parts = added.clone();
        drop(table.lock_for(&mut parts)?);
        table.stage(*id, &parts)
    };
    thread::scope(|scope| {
        let spawn = |share| thread::Builder::new().spawn_scoped(scope, move || stage(share));
        let others: Vec<_> = shares[1..].iter().map(spawn).collect();
        stage(&shares[0])?;
        others.into_iter().try_for_each(|other| other?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn unknown(cause: Error) -> Error {
    let message = format!("The change will be in all of its tables or in none, and is not yet: {}", cause.message);
    Error::new(Code::UNKNOWN_STATUS_OF_INSERT, message)
}

impl Table {
    /// Carries out a decided share, unless that is done. The stage goes last, so a crash has all of this repeated.
    fn complete(&self, id: StageId, removed: &[PartName]) -> Result<()> {
        let mut journal = self.journal.lock();
        let Some(stage) = journal.stages.get(&id) else { return Ok(()) };
        let numbered = stage.parts.iter().zip(journal.next_block..).enumerate();
        let named = numbered
            .map(|(index, (part, block))| (PartName::new(&part.layout.partition_id, block), Source::Staged(id, index)));
        let named: Vec<_> = named.collect();
        self.publish_instead(&mut journal, &named, Removal { names: removed.to_vec(), batch: None })?;
        drop(journal);
        // One without parts is still there.
        self.discard(id);
        self.merges.look_after(super::local::INSERT_PAUSE);
        Ok(())
    }

    /// Unlike [`Self::sync`], this succeeds on a table that was closed meanwhile.
    fn make_durable(&self) -> Result<()> {
        let mut journal = self.journal.lock();
        let ticket = journal.written;
        self.wait_until_durable(&mut journal, ticket)?;
        drop(journal);
        let _tidying = self.tidying.lock();
        self.release_retired();
        Ok(())
    }

    /// Nothing may be built on a table that still has the stage, since its next start may publish it.
    fn leave_unsettled(&self, id: StageId, cause: &Error) {
        let mut journal = self.journal.lock();
        if journal.stages.contains_key(&id) {
            journal.fail(cause.clone());
        }
    }
}
