//! Gives an unreplicated table the next revision of its definition.
//!
//! Most changes leave the parts as they are. A change of type converts them first, out of sight, and one record of the
//! log then holds the revision together with the converted parts. So a value that cannot be converted, like a crash,
//! leaves the table as it was. Merges pause meanwhile, and inserts and reads go on.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::MutexGuard;
use rafthouse_types::{Result, bail};

use super::Table;
use super::history::{Work, now_seconds};
use super::journal::Journal;
use super::local::Claim;
use super::mutations::PATIENCE;
use super::publish::{name_parts, published};
use crate::log::{Alteration, Edit, Numbered};
use crate::mutation::Step;
use crate::part::{Content, Home};
use crate::{Cancelled, Command, Descent, Mutation, NewPart, Part, PartName, Schema};

/// Each round converts the parts that were inserted during the one before. Inserts wait only for the very last.
const ROUNDS_MAX: usize = 4;

/// An ALTER that is ready to commit. Dropped, it leaves nothing behind.
pub struct Revising<'a> {
    table: &'a Table,
    home: Arc<Home>,
    cancelled: Cancelled<'a>,
    /// Present if a type changes.
    conversions: Option<Conversions<'a>>,
}

struct Conversions<'a> {
    /// Holds every part that has been looked at.
    claim: Claim<'a>,
    done: HashMap<PartName, Arc<Content>>,
}

impl Drop for Conversions<'_> {
    fn drop(&mut self) {
        self.claim.merges.state.lock().waiting -= 1;
    }
}

impl Table {
    /// Does the long part of an ALTER. `schema` [succeeds](Schema::succeeding) this table's, which is the latest.
    /// Until the end, the caller starts no other ALTER and no mutation.
    pub fn revise<'a>(&'a self, schema: Schema, cancelled: Cancelled<'a>) -> Result<Revising<'a>> {
        self.ensure_intact()?;
        schema.check_follows(self.schema())?;
        let home = self.home.revised(schema);
        home.check_keeps_disks_of(&self.home)?;
        let mut revising = Revising { table: self, home, cancelled, conversions: None };
        if revising.home.schema.converts(self.schema()) {
            self.finish_mutations(u64::MAX, cancelled)?;
            let mut state = self.merges.state.lock();
            state.waiting += 1;
            revising.conversions =
                Some(Conversions { claim: self.merges.claim(&mut state, &[]), done: HashMap::new() });
            drop(state);
            for _ in 0..ROUNDS_MAX {
                let parts = revising.claim_new_parts(|| ())?.0;
                revising.convert(&parts)?;
            }
        }
        Ok(revising)
    }

    pub(super) fn check_latest(&self) -> Result<()> {
        if !Arc::ptr_eq(&self.home, &self.latest_home()) {
            bail!(LOGICAL_ERROR, "The table has been altered meanwhile");
        }
        Ok(())
    }

    /// Locks the journal, once the parts of an insert have the types that the table has by then.
    pub(super) fn lock_for(&self, parts: &mut [NewPart]) -> Result<MutexGuard<'_, Journal>> {
        loop {
            let (journal, home) = (self.journal.lock(), self.latest_home());
            let mut stale = parts.iter_mut().filter(|part| home.schema.converts(&part.0.home.schema)).peekable();
            if stale.peek().is_none() {
                return Ok(journal);
            }
            drop(journal);
            for NewPart(content) in stale {
                let converted = Step { home: &home, content, name: None, cancelled: &|| false }.refresh();
                *content = converted.map_err(|cause| cause.context("The table was altered during the insert"))?;
            }
        }
    }
}

impl Revising<'_> {
    /// Makes the revision the table's, durably. `switch` gets the table under it, before any later insert is visible.
    ///
    /// `commands` are listed as a mutation if a type changes. Otherwise they become one, of [`Action::Tidy`], if a
    /// column is dropped or renamed. Returns its number.
    ///
    /// [`Action::Tidy`]: crate::Action::Tidy
    pub fn commit(mut self, commands: Vec<String>, switch: impl FnOnce(Arc<Table>)) -> Result<Option<u64>> {
        let (table, home) = (self.table, self.home.clone());
        let commands = commands.into_iter().map(|text| Command { text, partition_id: None }).collect();
        let mutation = Mutation { commands, created: now_seconds(), inputs: Vec::new() };
        let is_listed = self.conversions.is_some() || home.schema.needs_tidying_after(table.schema());
        let work = is_listed.then(|| Work::new(&home, &mutation));

        let (late, (_alone, mut journal)) =
            self.claim_new_parts(|| (table.merges.joining.write(), table.journal.lock()))?;
        table.check_latest()?;
        self.convert(&late)?;
        let (number, revision) = (journal.next_block, home.schema.revision().number);
        let record = is_listed.then_some(Numbered { number, revision, mutation });
        let converted = self.conversions.iter_mut().flat_map(|conversions| conversions.done.drain());
        let converted = converted.map(|(name, content)| (PartName { mutation: number, ..name }, content));
        // The first ALTER also records the table as it was created.
        let homes = [&table.home, &home].into_iter().skip(usize::from(revision > 1));
        let new_parts = journal.append(|appender| {
            let parts = name_parts(appender, converted)?;
            appender.edit(&Edit::Alter(Alteration {
                revisions: homes.clone().map(|home| home.schema.revision().clone()).collect(),
                mutations: record.iter().cloned().collect(),
                parts: parts.iter().map(published).collect(),
            }))?;
            Ok(parts)
        })?;

        journal.next_block += u64::from(is_listed);
        let successor = table.take_over(&home, homes);
        record.into_iter().zip(work).for_each(|(record, work)| table.parts.lock().history.add(record, work));
        table.show(&mut journal, new_parts, &[]);
        table.merges.pass_on(&successor);
        switch(successor);
        let ticket = journal.written;
        table.wait_until_durable(&mut journal, ticket)?;
        Ok(is_listed.then_some(number))
    }

    /// Waits until no merge runs, takes `lock`, and claims the parts that have not been looked at.
    fn claim_new_parts<L>(&mut self, lock: impl FnOnce() -> L) -> Result<(Vec<Arc<Part>>, L)> {
        let Some(Conversions { claim, .. }) = &mut self.conversions else { return Ok((Vec::new(), lock())) };
        let merges = claim.merges;
        let mut state = merges.state.lock();
        while state.claimed.len() > claim.sources.len() && !(self.cancelled)() {
            merges.released.wait_for(&mut state, PATIENCE);
        }
        if merges.is_stopped() || (self.cancelled)() {
            bail!(ABORTED, "The ALTER was cancelled");
        }
        let locked = lock();
        let new = self.table.snapshot().iter().filter(|part| !state.claimed.contains(part.name())).cloned().collect();
        claim.extend(&mut state, Vec::as_slice(&new));
        Ok((new, locked))
    }

    fn convert(&mut self, parts: &[Arc<Part>]) -> Result<()> {
        let Some(Conversions { done, .. }) = &mut self.conversions else { return Ok(()) };
        let cancelled = || (self.cancelled)() || self.table.merges.is_stopped();
        for part in parts {
            // Its new name is not known before the commit.
            let _listed = self.table.merges.activities.begin(std::slice::from_ref(part), part.name().clone(), true);
            let refresh = |home: &Arc<Home>, content: &Arc<Content>| {
                let refreshed = Step { home, content, name: Some(part.name()), cancelled: &cancelled }.refresh();
                refreshed.map_err(|cause| cause.context(format_args!("Cannot convert part {}", part.name())))
            };
            let mut content = part.content.clone();
            if shows_other_values(&content.home.schema, self.table.schema(), &self.home.schema) {
                content = refresh(&self.table.home, &content)?;
            }
            if self.home.schema.converts(&content.home.schema) {
                content = refresh(&self.home, &content)?;
            }
            if !Arc::ptr_eq(&content, &part.content) {
                done.insert(part.name().clone(), content);
            }
        }
        Ok(())
    }
}

/// Whether what `current` shows of a part is not what that stores, in a column that the change to `next` bears on.
/// Those values are stored first, so that they are converted and checked like any other.
fn shows_other_values(part: &Schema, current: &Schema, next: &Schema) -> bool {
    let (stored, descents) = (current.descents_from(part), next.descents_from(current));
    let is_converted = |column: &usize| matches!(descents[*column], Descent::Converted(_));
    descents.iter().enumerate().any(|(column, descent)| {
        let (Descent::Kept(before) | Descent::Converted(before)) = *descent else { return false };
        match (stored[before], &current.lineage.defaults[before], &next.lineage.defaults[column]) {
            (Descent::Kept(own), ..) => {
                is_converted(&column) && part.columns()[own].data_type != current.columns()[before].data_type
            }
            (_, Some(old), Some(new)) => {
                old.text == new.text && (is_converted(&column) || new.reads.iter().any(is_converted))
            }
            _ => false,
        }
    })
}

impl Table {
    /// Makes `home` the latest revision, and gives the table under it. The caller holds the journal, whose last record
    /// has the revisions of `recorded`.
    pub(super) fn take_over<'a>(&self, home: &Arc<Home>, recorded: impl Iterator<Item = &'a Arc<Home>>) -> Arc<Self> {
        let mut parts = self.parts.lock();
        self.last_parts.get_or_init(|| parts.snapshot());
        parts.history.note_revisions(recorded);
        drop(parts);
        *self.latest.lock() = home.clone();
        self.successor(home.clone())
    }

    pub(super) fn successor(&self, home: Arc<Home>) -> Arc<Self> {
        Arc::new(Self {
            home,
            last_parts: OnceLock::new(),
            latest: self.latest.clone(),
            journal: self.journal.clone(),
            synced: self.synced.clone(),
            parts: self.parts.clone(),
            tidying: self.tidying.clone(),
            merges: self.merges.clone(),
        })
    }
}
