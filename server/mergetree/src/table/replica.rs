//! The steps of a replicated table, whose log decides what an unreplicated one decides for itself.
//!
//! A replica *adopts* a revision before any part is converted to it, and each merge and mutation names the revision that
//! it runs under. So its parts may be of revisions that it has skipped, and for a while of types that it no longer has.

use std::sync::{Arc, Weak};

use rafthouse_types::{Result, bail};

use super::history::Work;
use super::parts::overlapping;
use super::publish::{name_parts, published};
use super::{Source, Table};
use crate::log::{Alteration, Edit};
use crate::mutation::{READ_BUFFER_BYTES, Step};
use crate::part::PartReader;
use crate::{Action, Cancelled, Command, Descent, Mutation, NewPart, Part, PartName, Revision, Schema};

/// A mutation, compiled under the revision that it was written against.
pub struct Mutator {
    table: Arc<Table>,
    actions: Vec<(Command, Action)>,
}

impl Mutator {
    /// The part after the mutation, which may have no rows. `result` is the name that it is to get.
    pub fn apply(&self, part: &Arc<Part>, result: PartName, cancelled: Cancelled) -> Result<NewPart> {
        let actions = self.actions.iter().filter(|(command, _)| command.concerns(&part.name.partition_id));
        let _listed = self.table.merges.activities.begin(std::slice::from_ref(part), result, true);
        let step = Step { home: &self.table.home, content: &part.content, name: Some(&part.name), cancelled };
        step.mutate(&Vec::from_iter(actions.map(|(_, action)| action))).map(NewPart)
    }
}

impl Table {
    /// Makes a later revision the table's, durably. `switch` gets the table under it, before any later publish.
    ///
    /// A table that was created to join others may have begun with a definition that was never their revision 0. Unless
    /// `is_origin`, that one is forgotten.
    pub fn adopt(&self, revision: Revision, is_origin: bool, switch: impl FnOnce(Arc<Table>)) -> Result<()> {
        let home = self.home.revised(self.schema().restore(revision)?);
        let mut journal = self.journal.lock();
        self.check_latest()?;
        let keeps_own = self.schema().revision().number == 0 && is_origin;
        let homes = [&self.home, &home].into_iter().skip(usize::from(!keeps_own));
        let revisions = homes.clone().map(|home| home.schema.revision().clone()).collect();
        journal.append(|appender| appender.edit(&Edit::Alter(Alteration { revisions, ..Alteration::default() })))?;
        let successor = self.take_over(&home, homes);
        self.merges.pass_on(&successor);
        switch(successor);
        let ticket = journal.written;
        self.wait_until_durable(&mut journal, ticket)
    }

    /// The table under a revision that something here still has. It is for making and receiving parts, not for reads.
    pub fn known_revision(&self, number: u32) -> Option<Arc<Table>> {
        let latest = self.latest_home();
        let parts = self.parts.lock();
        let mut homes = [latest].into_iter().chain(parts.history.revisions.iter().filter_map(Weak::upgrade));
        homes.find(|home| home.schema.revision().number == number).map(|home| self.successor(home))
    }

    /// Makes a revision before the latest a [known](Self::known_revision) one, for as long as something has it.
    pub fn recall(&self, revision: Revision) -> Result<Arc<Table>> {
        let home = self.home.revised(self.schema().restore(revision.clone())?);
        let mut journal = self.journal.lock();
        if let Some(known) = self.known_revision(revision.number) {
            return Ok(known);
        }
        let edit = Edit::Alter(Alteration { revisions: vec![revision], ..Alteration::default() });
        journal.append(|appender| appender.edit(&edit))?;
        self.parts.lock().history.note_revisions([&home].into_iter());
        Ok(self.successor(home))
    }

    /// The table as it would be under a schema that [succeeds](Schema::succeeding) its own. Nothing changes.
    pub fn propose(&self, schema: Schema) -> Result<Arc<Table>> {
        schema.check_follows(self.schema())?;
        let home = self.home.revised(schema);
        home.check_keeps_disks_of(&self.home).map(|()| self.successor(home))
    }

    /// Fails if converting a part to this table's types would change a value. Writes nothing.
    pub fn check_conversion(&self, part: &Part, cancelled: Cancelled) -> Result<()> {
        let descents = self.schema().descents_from(&part.content.home.schema).into_iter().enumerate();
        let columns = descents.filter(|(_, descent)| matches!(descent, Descent::Converted(_))).map(|(at, _)| at);
        let granules = 0..part.content.layout.granules();
        let mut reader =
            PartReader::new(&self.home, part.content.clone(), columns.collect(), granules, READ_BUFFER_BYTES);
        let blame = |cause: rafthouse_types::Error| cause.context(format_args!("Cannot convert part {}", part.name));
        while reader.next_batch().map_err(blame)?.is_some() {
            if cancelled() {
                bail!(ABORTED, "The ALTER was cancelled");
            }
        }
        Ok(())
    }

    /// Whether this revision can show every active part. A conversion means what the revision that asked for it says, so
    /// no later one can stand in.
    pub fn is_legible(&self) -> bool {
        self.check_legible(&self.snapshot()).is_ok()
    }

    pub(super) fn check_legible(&self, parts: &[Arc<Part>]) -> Result<()> {
        let (schema, number) = (self.schema(), self.schema().revision().number);
        match parts.iter().find(|part| part.revision() + 1 < number && schema.converts(&part.content.home.schema)) {
            Some(part) => bail!(TABLE_IS_READ_ONLY, "This replica has yet to convert part {} for an ALTER", part.name),
            None => Ok(()),
        }
    }

    /// An insert's part under this revision.
    pub fn conform(&self, part: &NewPart) -> Result<NewPart> {
        let (content, own) = (&part.0, &part.0.home);
        if Arc::ptr_eq(own, &self.home) {
            return Ok(part.clone());
        }
        if !self.known_revision(own.schema.revision().number).is_some_and(|known| Arc::ptr_eq(&known.home, own)) {
            bail!(INCOMPATIBLE_COLUMNS, "The table got its definition from its other replicas during the insert");
        }
        let refreshed = Step { home: &self.home, content, name: None, cancelled: &|| false }.refresh();
        refreshed.map(NewPart).map_err(|cause| cause.context("The table was altered during the insert"))
    }

    /// Compiles and checks a mutation that was written against this revision.
    pub fn mutator(&self, mutation: &Mutation) -> Result<Mutator> {
        let actions = Work::compile(&self.home, mutation)?;
        actions.iter().try_for_each(|action| action.check(self.schema()))?;
        Ok(Mutator {
            table: self.successor(self.home.clone()),
            actions: mutation.commands.iter().cloned().zip(actions).collect(),
        })
    }

    /// Brings parts of earlier revisions up to this one.
    pub fn refresher(&self) -> Mutator {
        let command = Command { text: String::new(), partition_id: None };
        Mutator { table: self.successor(self.home.clone()), actions: vec![(command, Action::Refresh)] }
    }

    /// Publishes what a merge or a mutation has made, unless its sources have been dropped meanwhile.
    pub fn publish_result(&self, name: PartName, part: NewPart) -> Result<()> {
        let mut journal = self.journal.lock();
        if overlapping(self.parts.lock().active(), &name).next().is_none() {
            return Ok(());
        }
        self.publish_in(&mut journal, &[(name, Source::New(part))])
    }

    /// Puts another replica's copy in the place of the active part of this name, if there still is one.
    pub fn substitute(&self, name: PartName, copy: NewPart) -> Result<()> {
        self.check_own(&copy)?;
        let mut journal = self.journal.lock();
        let Some(old) = self.covering(&name).filter(|old| old.name == name) else { return Ok(()) };
        let parts = journal.append(|appender| {
            let parts = name_parts(appender, [(name, copy.0)])?;
            appender.edit(&Edit::Publish { parts: parts.iter().map(published).collect(), consumed: Vec::new() })?;
            Ok(parts)
        })?;
        old.content.directory().into_iter().for_each(|directory| directory.rename(None));
        self.show(&mut journal, parts, &[]);
        Ok(())
    }
}
