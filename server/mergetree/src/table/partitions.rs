//! How an unreplicated table schedules the partition commands. Each is durable, and takes effect whole or not at all.
//!
//! The caller starts no ALTER and no mutation of a table that changes, until the command has ended.

use std::time::Duration;

use parking_lot::MutexGuard;
use rafthouse_types::{Result, bail};

use super::journal::Journal;
use super::local::{Claim, State};
use super::mutations::PATIENCE;
use super::replace::Removal;
use super::{Selection, Source, Table};
use crate::{Cancelled, Complete, NewPart, PartName};

impl Table {
    /// Removes all the parts.
    pub fn truncate(&self) -> Result<()> {
        self.drop_parts(&Selection::All, &|| false)
    }

    pub fn drop_parts(&self, parts: &Selection, cancelled: Cancelled) -> Result<()> {
        self.replace_parts(parts, Vec::new(), cancelled)
    }

    /// Puts `added` in the place of the parts that are selected at that instant.
    pub fn replace_parts(&self, parts: &Selection, mut added: Vec<NewPart>, cancelled: Cancelled) -> Result<()> {
        self.check_exists(parts)?;
        let state = self.interrupt_merges(parts, cancelled)?;
        self.check_unmerged(parts)?;
        let mut journal = self.lock_for(&mut added)?;
        let added = numbered(&journal, added);
        self.replace_in(&mut journal, &|name| parts.contains(name), &added)?;
        drop(state);
        self.conclude(journal)
    }

    /// Rows that are inserted meanwhile stay in the table.
    pub fn detach_parts(&self, parts: &Selection, cancelled: Cancelled) -> Result<()> {
        self.detach(&self.claim_mutated(parts, cancelled)?.sources, cancelled)
    }

    /// Takes the rows of directories in `detached` as new parts, and deletes the directories.
    pub fn attach_parts(&self, parts: &Selection, complete: Complete, cancelled: Cancelled) -> Result<()> {
        let mut attachment = self.take_detached(parts, complete, cancelled)?;
        let mut journal = self.lock_for(&mut attachment.parts)?;
        let added = numbered(&journal, std::mem::take(&mut attachment.parts));
        self.publish_instead(&mut journal, &added, Removal { names: Vec::new(), batch: Some(attachment.batch.id) })?;
        self.conclude(journal)
    }

    /// Copies parts for `target`, as [`Self::copy_from`] does. `commit` gets the names of the parts, which stay as they
    /// are until it returns, and the copies.
    pub fn hand_over(
        &self,
        parts: &Selection,
        (target, are_twins): (&Table, bool),
        cancelled: Cancelled,
        commit: impl FnOnce(Vec<PartName>, Vec<NewPart>) -> Result<()>,
    ) -> Result<()> {
        let claim = self.claim_mutated(parts, cancelled)?;
        let copies = target.copy_parts(self, &claim.sources, are_twins, cancelled)?;
        commit(claim.sources.iter().map(|part| part.name.clone()).collect(), copies)
    }

    /// Claims the parts, once they have been through their mutations.
    fn claim_mutated(&self, parts: &Selection, cancelled: Cancelled) -> Result<Claim<'_>> {
        self.ensure_intact()?;
        self.check_exists(parts)?;
        loop {
            let mut state = self.interrupt_merges(parts, cancelled)?;
            self.check_unmerged(parts)?;
            let selected: Vec<_> = self.snapshot().iter().filter(|part| parts.contains(part.name())).cloned().collect();
            if !selected.iter().any(|part| self.awaits_mutation(part.name())) {
                return Ok(self.merges.claim(&mut state, &selected));
            }
            drop((state, selected));
            self.finish_mutations(u64::MAX, cancelled)?;
        }
    }

    /// Returns once none of the parts is claimed. A merge that went on would bring their rows back.
    fn interrupt_merges(&self, parts: &Selection, cancelled: Cancelled) -> Result<MutexGuard<'_, State>> {
        let mut state = self.merges.state.lock();
        state.waiting += 1;
        while state.claimed.iter().any(|name| parts.contains(name)) && !cancelled() {
            self.merges.activities.interrupt(parts);
            self.merges.released.wait_for(&mut state, PATIENCE);
        }
        state.waiting -= 1;
        self.merges.look_after(Duration::ZERO);
        if self.merges.is_stopped() || cancelled() {
            bail!(ABORTED, "The statement was cancelled");
        }
        Ok(state)
    }

    /// Fails if one part is selected, and the table has none of that name.
    fn check_exists(&self, parts: &Selection) -> Result<()> {
        match parts {
            Selection::Part(name) if self.parts.lock().names().all(|other| other != name) => {
                bail!(NO_SUCH_DATA_PART, "There is no active part {name}")
            }
            _ => Ok(()),
        }
    }

    fn check_unmerged(&self, parts: &Selection) -> Result<()> {
        match parts {
            Selection::Part(name) if self.covering(name).is_some_and(|part| !parts.contains(part.name())) => {
                bail!(NO_SUCH_DATA_PART, "Part {name} has just been merged")
            }
            _ => Ok(()),
        }
    }
}

/// Names the parts that have rows by the table's next block numbers.
pub(super) fn numbered(journal: &Journal, parts: Vec<NewPart>) -> Vec<(PartName, Source)> {
    let numbered = parts.into_iter().filter(|part| part.rows() > 0).zip(journal.next_block..);
    numbered.map(|(part, block)| (PartName::new(part.partition_id(), block), Source::New(part))).collect()
}
