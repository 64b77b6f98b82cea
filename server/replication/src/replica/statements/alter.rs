//! Gives a table the next revision of its definition.
//!
//! A change of type must change no value, so the replica that takes it first checks every part. Merges are paused
//! meanwhile, and inserts for the last round. Then the revision is committed, and a mutation converts the parts.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{Command, Mutation, PartName, Schema, Table};
use rafthouse_types::Result;

use super::pauses::Pauses;
use super::{Awaited, Order};
use crate::cluster::ReplicaDefinition;
use crate::mutations::{self, Purpose};
use crate::record::number_at;
use crate::replica::Replica;
use crate::replica::queue::Cancellation;
use crate::{log, revisions};

/// Each round checks the parts that were inserted during the one before.
const ROUNDS_MAX: usize = 4;

pub struct Alteration {
    /// The table under the revision that the statement was written against.
    pub before: Arc<Table>,
    /// It [succeeds](Schema::succeeding) that one's.
    pub schema: Schema,
    pub definition: ReplicaDefinition,
    /// As `system.mutations` shows them.
    pub commands: Vec<String>,
}

impl Replica {
    /// Commits the revision and adopts it. Gives the number of the mutation that this starts, if any. It fails with
    /// `CANNOT_ASSIGN_ALTER` if another ALTER has come first.
    pub async fn alter(&self, alteration: Alteration, order: &Order) -> Result<Option<u64>> {
        let Alteration { before, schema, definition, commands } = alteration;
        let commands = commands.into_iter().map(|text| Command { text, partition_id: None }).collect();
        let mutation = Mutation { commands, created: (self.cluster.now_ms() / 1000) as u32, inputs: Vec::new() };
        let change = Change { after: before.propose(schema)?, before, definition, mutation };
        let committed = self.tasks.guard(async {
            self.until_converted(order).await?;
            match change.converts() {
                true => self.between_pauses(|| self.retype(&change, order)).await,
                false => self.between_pauses(|| self.commit_revision(&change, None, order)).await,
            }
        });
        let number = committed.await?;
        self.adopt()
            .await
            .map_err(|cause| cause.context("The table is altered, but this replica has yet to follow"))?;
        Ok(number)
    }

    /// Waits until the replicas that the order asks for have adopted what this one has.
    pub async fn await_adoption(&self, order: &Order) -> Result<()> {
        let own = Some(self.revisions.number());
        let adopted =
            |tree: &Tree, name: &str| number_at::<u32>(tree, &self.layout.of(name, "metadata_version")) >= own;
        if order.awaited < Awaited::All {
            return Ok(());
        }
        let all = self.until_all(|tree, replica| adopted(tree, &replica.name));
        let outcome = self.bounded(order.patience, "see the others follow", all).await;
        outcome.map_err(|cause| cause.context("The table is altered"))
    }

    /// No revision after the next can show the parts that a change of type has yet to convert.
    async fn until_converted(&self, order: &Order) -> Result<()> {
        let unfinished = mutations::Entry::unfinished(&self.tree(), &self.layout)?;
        match unfinished.iter().rfind(|entry| entry.purpose == Purpose::Convert) {
            Some(entry) => self.await_mutation(entry.number, &Order { awaited: Awaited::Own, ..*order }).await,
            None => Ok(()),
        }
    }

    async fn retype(&self, change: &Change, order: &Order) -> Result<Option<u64>> {
        let pauses = self.pause_merges(change.revision(), order).await?;
        self.store_shown_values(change, &order.preliminary()).await?;
        let mut checked = HashSet::new();
        for _ in 0..ROUNDS_MAX {
            self.current(order.patience).await?;
            if self.check_new_parts(&change.after, &mut checked).await? == 0 {
                break;
            }
        }
        self.pause_inserts(&pauses, order).await?;
        self.current(super::KEEPER_PATIENCE).await?;
        self.check_new_parts(&change.after, &mut checked).await?;
        self.commit_revision(change, Some(&pauses), order).await
    }

    /// Has the values written that parts show but do not store, so that they are checked and converted like any other.
    async fn store_shown_values(&self, change: &Change, step: &Order) -> Result<()> {
        if self.storage().snapshot().iter().all(|part| part.revision() == change.revision()) {
            return Ok(());
        }
        let command = Command { text: "(REWRITE PARTS)".into(), partition_id: None };
        let refresh = Mutation { commands: vec![command], ..change.mutation.clone() };
        let number = self.start_mutation(&refresh, change.revision(), Purpose::Refresh, step).await?;
        let outcome = self.await_mutation(number, step).await;
        if outcome.is_err() {
            self.kill_mutation(number, step.patience).await?;
        }
        outcome
    }

    /// Gives how many there were.
    async fn check_new_parts(&self, after: &Arc<Table>, checked: &mut HashSet<PartName>) -> Result<usize> {
        let parts = self.storage().snapshot();
        let new = Vec::from_iter(parts.iter().filter(|part| checked.insert(part.name().clone())).cloned());
        let (after, cancellation) = (after.clone(), Cancellation::default());
        let cancelled = cancellation.0.clone();
        let check = move || {
            new.iter().try_for_each(|part| after.check_conversion(part, &|| cancelled.load(Ordering::Relaxed)))?;
            Ok(new.len())
        };
        self.tasks.blocking(check).await
    }

    async fn commit_revision(&self, change: &Change, pauses: Option<&Pauses>, order: &Order) -> Result<Option<u64>> {
        let (layout, before, after) = (&self.layout, change.before.schema(), change.after.schema());
        let [(_, metadata), (_, columns)] = change.definition.schema_nodes();
        let purpose = if change.converts() { Purpose::Convert } else { Purpose::Tidy };
        let (number, has_mutation) = (after.revision().number, change.converts() || after.needs_tidying_after(before));
        let plan = |tree: &Tree, ops: &mut Vec<Op>| {
            self.build_on(tree, ops, change.revision(), pauses.is_some())?;
            pauses.map_or(Ok(()), |pauses| pauses.end(tree, ops, 2))?;
            ops.extend([Op::set(layout.table("metadata"), &metadata), Op::set(layout.table("columns"), &columns)]);
            // The first ALTER also records the table as it was created.
            let recorded = [before, after].into_iter().skip(usize::from(number > 1));
            ops.extend(recorded.map(|schema| revisions::record(layout, schema.revision())));
            ops.push(log::append(layout, log::alter_entry(&self.header(), number, has_mutation, &columns, &metadata)));
            has_mutation.then(|| mutations::start(ops, (tree, layout), &change.mutation, number, purpose)).transpose()
        };
        let (mutation, committed) = self.decide(order, false, plan).await?;
        Ok(mutation.and_then(|created| committed[created].number()))
    }
}

struct Change {
    before: Arc<Table>,
    after: Arc<Table>,
    definition: ReplicaDefinition,
    mutation: Mutation,
}

impl Change {
    fn revision(&self) -> u32 {
        self.before.schema().revision().number
    }

    fn converts(&self) -> bool {
        self.after.schema().converts(self.before.schema())
    }
}
