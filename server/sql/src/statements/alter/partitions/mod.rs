//! The partition commands. Each takes effect whole or not at all.

mod replicated;

use std::sync::Arc;

use arrow::array::ArrayRef;
use rafthouse_functions::{Context, batch_of};
use rafthouse_mergetree::{self as mergetree, Cancelled, Destination, PartName, Selection, Share};
use rafthouse_replication::Order;
use rafthouse_types::format::Rows;
use rafthouse_types::{Result, arrow_schema, bail};
use tokio::sync::oneshot;

use self::replicated::settled;
use super::shared::replica_of;
use super::{cancellable, lock};
use crate::catalog::{Defaults, Filler, Table};
use crate::parser::{CreateTable, PartitionAction, PartitionCommand, Parts, TableName, unsupported};
use crate::scope::Scope;
use crate::storage::MergeTree;

pub async fn execute(scope: &Arc<Scope>, name: &TableName, command: &PartitionCommand, order: Order) -> Result<()> {
    let PartitionCommand { action, parts } = command;
    match action {
        PartitionAction::DropDetached => drop_detached(scope, name, parts).await,
        PartitionAction::Freeze(backup) => freeze(scope, name, parts, backup.clone()).await,
        PartitionAction::Unfreeze(backup) => unfreeze(scope, name, parts, backup.clone()).await,
        PartitionAction::Relocate(destination) => relocate(scope, name, parts, destination.clone()).await,
        _ if let Some(replica) = replica_of(scope, name) => {
            replicated::execute(scope, (name, replica), command, order).await
        }
        PartitionAction::Drop => change(scope, name, parts, |it| it.tree.drop_parts(it.parts, it.cancelled)).await,
        PartitionAction::Detach => change(scope, name, parts, |it| it.tree.detach_parts(it.parts, it.cancelled)).await,
        PartitionAction::Attach => change(scope, name, parts, attach).await,
        PartitionAction::AttachFrom(source) => {
            let source = settled(scope, source, &Selection::All).await?;
            change(scope, name, parts, move |it| it.tree.commit(it.copies_of(&source)?)).await
        }
        PartitionAction::ReplaceFrom(source) => {
            let source = settled(scope, source, &Selection::All).await?;
            change(scope, name, parts, move |it| replace(it, &source)).await
        }
        PartitionAction::MoveTo(target) => move_to(scope, name, parts, target).await,
    }
}

/// The parts of a table of the MergeTree family, replicated or not.
pub fn tree_of(table: &Table) -> Result<&MergeTree> {
    let storage = table.storage()?;
    let Some(tree) = storage.tree() else {
        bail!(NOT_IMPLEMENTED, "The engine {} of table {} has no partitions or parts", storage.engine(), table.id);
    };
    Ok(tree)
}

fn local(table: &Table) -> Result<Arc<mergetree::Table>> {
    tree_of(table)?;
    table.storage()?.local_tree().ok_or_else(|| unsupported("A MOVE from an unreplicated table to a replicated one"))
}

pub fn select(scope: &Scope, table: &Table, parts: &Parts) -> Result<Selection> {
    let tree = tree_of(table)?;
    match parts {
        Parts::All => Ok(Selection::All),
        Parts::Named(name) => name.parse().map(Selection::Part),
        Parts::Partition(partition) => match tree.partition_id(Some(partition), &scope.context)? {
            Some(id) if PartName::is_partition_id(&id) => Ok(Selection::Partition(id)),
            _ => bail!(INVALID_PARTITION_VALUE, "No partition can have the {partition}"),
        },
    }
}

/// A command at work on an unreplicated table, whose definition stays as it is meanwhile.
struct Change<'a> {
    scope: &'a Scope,
    table: &'a Table,
    tree: Arc<mergetree::Table>,
    parts: &'a Selection,
    cancelled: Cancelled<'a>,
}

impl Change<'_> {
    fn copies_of(&self, source: &Table) -> Result<Vec<mergetree::NewPart>> {
        self.tree.copy_from(&tree_of(source)?.table, self.parts, are_twins(self.table, source)?, self.cancelled)
    }
}

async fn change(
    scope: &Arc<Scope>,
    name: &TableName,
    parts: &Parts,
    work: impl FnOnce(Change) -> Result<()> + Send + 'static,
) -> Result<()> {
    let (table, guard) = lock(scope, name).await?;
    let (tree, parts, own) = (local(&table)?, select(scope, &table, parts)?, scope.clone());
    let work = move |cancelled: Cancelled| {
        let _guard = guard;
        work(Change { scope: &own, table: &table, tree, parts: &parts, cancelled })
    };
    cancellable(scope, work).await
}

fn attach(Change { scope, table, tree, parts, cancelled }: Change) -> Result<()> {
    tree.attach_parts(
        parts,
        &|arrays, rows| complete(table.defaults()?, scope.table_context(), arrays, rows),
        cancelled,
    )
}

fn replace(change: Change, source: &Table) -> Result<()> {
    // An insert between the copy and the replacement would be lost.
    if change.table.is(source) {
        return Ok(());
    }
    let copies = change.copies_of(source)?;
    check_source(change.scope, source, &copies)?;
    change.tree.replace_parts(change.parts, copies, change.cancelled)
}

fn check_source(scope: &Scope, source: &Table, copies: &[mergetree::NewPart]) -> Result<()> {
    if copies.is_empty() && !scope.settings.allow_replace_partition_from_empty_source {
        bail!(
            BAD_ARGUMENTS,
            "Table {} has no rows in the partition, so this would only drop it. Use DROP PARTITION, or the setting \
             allow_replace_partition_from_empty_source",
            source.id
        );
    }
    Ok(())
}

async fn move_to(scope: &Arc<Scope>, name: &TableName, parts: &Parts, target: &TableName) -> Result<()> {
    let target = scope.table(target)?;
    let receiver = local(&target)?;
    let (report, reported) = oneshot::channel();
    let work = move |Change { scope, table, tree, parts, cancelled }: Change| {
        if table.is(&target) {
            return Ok(());
        }
        tree.hand_over(parts, (&receiver, are_twins(table, &target)?), cancelled, |removed, added| {
            let giving = Share { table: tree.clone(), added: Vec::new(), removed };
            let taking = Share { table: receiver.clone(), added, removed: Vec::new() };
            let mut outcome = Ok(());
            scope.engine.node.decisions.commit(vec![giving, taking], |decided| {
                outcome = decided.inspect_err(|cause| _ = report.send(cause.clone()));
            });
            outcome
        })
    };
    // A move that is decided, and then meets a full disk, goes on after its statement.
    tokio::select! {
        outcome = change(scope, name, parts, work) => outcome,
        Ok(cause) = reported => Err(cause),
    }
}

/// Whether the two would write the same files for the same rows, apart from their granules and codecs.
pub fn are_twins(a: &Table, b: &Table) -> Result<bool> {
    let bare = |create: &CreateTable| {
        let name = a.id.to_name();
        CreateTable { name, engine: None, settings: Vec::new(), comment: None, ..create.clone() }
    };
    Ok(bare(a.definition()?) == bare(b.definition()?))
}

/// It concerns this node alone, also for a replicated table.
async fn relocate(scope: &Arc<Scope>, name: &TableName, parts: &Parts, destination: Destination) -> Result<()> {
    let table = scope.table(name)?;
    let parts = select(scope, &table, parts)?;
    cancellable(scope, move |cancelled| tree_of(&table)?.table.move_parts(&parts, &destination, cancelled)).await
}

async fn drop_detached(scope: &Arc<Scope>, name: &TableName, parts: &Parts) -> Result<()> {
    let table = scope.table(name)?;
    let tree = tree_of(&table)?.table.clone();
    if !scope.settings.allow_drop_detached {
        bail!(SUPPORT_IS_DISABLED, "DROP DETACHED needs the setting allow_drop_detached");
    }
    if let Parts::Named(entry) = parts.clone() {
        return scope.blocking(move || tree.drop_detached_part(&entry)).await;
    }
    let parts = select(scope, &table, parts)?;
    scope.blocking(move || tree.drop_detached(&parts)).await
}

async fn freeze(scope: &Arc<Scope>, name: &TableName, parts: &Parts, backup: Option<String>) -> Result<()> {
    let (table, store) = (scope.table(name)?, scope.engine.catalog.store.clone());
    let parts = select(scope, &table, parts)?;
    let work = move |cancelled: Cancelled| {
        let backup = backup.filter(|name| !name.is_empty()).map_or_else(|| store.next_backup(), Ok)?;
        tree_of(&table)?.table.freeze(&parts, &store.backup_dir(&backup, &table)?, cancelled)
    };
    cancellable(scope, work).await
}

async fn unfreeze(scope: &Arc<Scope>, name: &TableName, parts: &Parts, backup: String) -> Result<()> {
    let (table, store) = (scope.table(name)?, scope.engine.catalog.store.clone());
    let parts = select(scope, &table, parts)?;
    scope.blocking(move || store.unfreeze(&backup, &table, &parts)).await
}

/// Fills in the stored columns that a part lacks, as an insert would.
fn complete(
    defaults: &Defaults,
    context: &Context,
    arrays: Vec<Option<ArrayRef>>,
    rows: usize,
) -> Result<Vec<ArrayRef>> {
    let given = defaults.stored().zip(arrays).filter_map(|(column, array)| Some((column, array?)));
    let (given, arrays): (Vec<_>, Vec<_>) = given.unzip();
    let batch = batch_of(arrow_schema(given.iter().map(|&column| &defaults.columns()[column])), arrays, rows)?;
    let rows = Rows { batch, absent: vec![None; given.len()] };
    Ok(Filler::new(defaults, &given).fill(defaults, &rows, context)?.columns().to_vec())
}
