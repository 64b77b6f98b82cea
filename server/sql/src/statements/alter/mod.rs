//! ALTER TABLE and DELETE FROM.
//!
//! Neighbouring commands of one kind take effect together, and such runs one after another.

mod define;
mod editor;
mod indexes;
mod mutate;
mod partitions;
mod shared;
mod views;

use std::sync::Arc;

use futures::FutureExt;
use rafthouse_mergetree::Cancelled;
use rafthouse_replication::{DdlAction, Order};
use rafthouse_types::{Result, bail};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

pub use self::mutate::kill;
pub use self::partitions::{select, tree_of};
pub use self::shared::order;
use self::shared::{check_queueable, is_own, persevere, replica_of};
use super::cluster::{submit, table_object};
use super::ddl::qualify;
use crate::catalog::{Table, is_built_in};
use crate::parser::{Alter, AlterCommand, DefineCommand, Delete, Mutate, MutateCommand, TableName, unsupported};
use crate::parser::{PartitionAction, PartitionCommand};
use crate::query::Rows;
use crate::scope::Scope;

pub async fn execute(scope: &Arc<Scope>, mut alter: Alter) -> Result<Option<Rows>> {
    for command in &mut alter.commands {
        if let AlterCommand::Define(DefineCommand::ModifyQuery(query)) = command {
            super::materialized::qualify(scope, query);
        }
    }
    if let Some(cluster) = alter.cluster.take() {
        check_queueable(scope, &alter.table, &alter.commands)?;
        for command in &mut alter.commands {
            let AlterCommand::Partition(PartitionCommand { action, .. }) = command else { continue };
            if let PartitionAction::AttachFrom(other)
            | PartitionAction::ReplaceFrom(other)
            | PartitionAction::MoveTo(other) = action
            {
                qualify(scope, other);
            }
        }
        let id = qualify(scope, &mut alter.table);
        let defines = alter.commands.iter().any(|command| matches!(command, AlterCommand::Define(_)));
        let action = if defines { DdlAction::Alter } else { DdlAction::Other };
        return submit(scope, &cluster, &alter, action, table_object(&id)).await;
    }
    for (run, step) in alter.commands.chunk_by(AlterCommand::goes_with).zip((0..).step_by(2)) {
        let mutates = matches!(run[0], AlterCommand::Mutate(_));
        let sync = if mutates { scope.settings.mutations_sync } else { scope.settings.alter_sync };
        carry_out_once(scope, &alter.table, run, order(scope, step, sync)).await?;
        apply_new_ttl(scope, &alter.table, run, order(scope, step + 1, sync)).await?;
    }
    Ok(None)
}

/// On a replicated table, a statement of the DDL queue takes effect once for all the replicas.
async fn carry_out_once(scope: &Arc<Scope>, name: &TableName, run: &[AlterCommand], mut order: Order) -> Result<()> {
    if order.queued.is_some() {
        check_queueable(scope, name, run)?;
    }
    let Some(replica) = replica_of(scope, name) else { return carry_out(scope, name, run, order).await };
    order.queued.take_if(|_| run.iter().all(is_own));
    let work = persevere(|| carry_out(scope, name, run, order));
    replica.once(&order, matches!(run[0], AlterCommand::Mutate(_)), work).await
}

/// `run` has commands of one kind.
async fn carry_out(scope: &Arc<Scope>, name: &TableName, run: &[AlterCommand], order: Order) -> Result<()> {
    macro_rules! all {
        ($kind:ident) => {
            run.iter().filter_map(|it| if let AlterCommand::$kind(it) = it { Some(it.clone()) } else { None }).collect()
        };
    }
    match &run[0] {
        AlterCommand::Define(_) => define::execute(scope, name, all!(Define), order).await,
        AlterCommand::Mutate(_) => mutate::execute(scope, name, all!(Mutate), order).await,
        AlterCommand::Partition(command) => partitions::execute(scope, name, command, order).await,
    }
}

/// A new TTL is applied to the parts that there are by a mutation of its own.
async fn apply_new_ttl(scope: &Arc<Scope>, name: &TableName, run: &[AlterCommand], order: Order) -> Result<()> {
    let sets_ttl = run.iter().any(|command| matches!(command, AlterCommand::Define(command) if command.sets_ttl()));
    let is_wanted = sets_ttl && scope.settings.materialize_ttl_after_modify;
    if !is_wanted || !scope.engine.catalog.table(&scope.resolve(name)).is_ok_and(|it| has_ttl(&it)) {
        return Ok(());
    }
    let command = AlterCommand::Mutate(MutateCommand { action: Mutate::MaterializeTtl, partition: None });
    let applied = carry_out_once(scope, name, &[command], order).await;
    applied.map_err(|cause| cause.context("The table has its new TTL, which is not yet applied to all its parts"))
}

fn has_ttl(table: &Table) -> bool {
    table.definition().is_ok_and(|create| create.has_ttl())
}

pub async fn delete(scope: &Arc<Scope>, delete: Delete) -> Result<Option<Rows>> {
    let Delete { table: name, cluster, partition, condition } = delete;
    let commands = vec![AlterCommand::Mutate(MutateCommand { action: Mutate::Delete(condition), partition })];
    if cluster.is_some() {
        return execute(scope, Alter { table: name, cluster, commands }).await;
    }
    let table = scope.table(&name)?;
    if table.storage()?.parts().is_none() {
        bail!(BAD_ARGUMENTS, "DELETE FROM needs a table of the MergeTree family, and {} is none", table.id);
    }
    carry_out_once(scope, &name, &commands, order(scope, 0, scope.settings.lightweight_deletes_sync))
        .await
        .map(|()| None)
}

/// A table under its latest definition, which only another replica can change while the guard is held.
async fn lock(scope: &Scope, name: &TableName) -> Result<(Arc<Table>, OwnedMutexGuard<()>)> {
    loop {
        let found = scope.table(name)?;
        if is_built_in(&found.id.database) {
            return Err(unsupported(&format!("ALTER of the system table {}", found.id)));
        }
        let guard = scope.interruptible(found.altering.clone().lock_owned().map(Ok)).await?;
        if let Some(replica) = found.storage()?.replica() {
            scope.interruptible(replica.catch_up_with_alters()).await?;
        }
        let table = scope.table(name)?;
        if Arc::ptr_eq(&table.altering, &found.altering) {
            return Ok((table, guard));
        }
    }
}

/// Runs work that blocks, and tells it when the statement is killed or its client has gone.
pub async fn cancellable<T: Send + 'static>(
    scope: &Arc<Scope>,
    work: impl FnOnce(Cancelled) -> Result<T> + Send + 'static,
) -> Result<T> {
    let token = CancellationToken::new();
    let _cancels = token.clone().drop_guard();
    let watched = token.clone();
    let mut work = std::pin::pin!(scope.blocking(move || work(&|| watched.is_cancelled())));
    match scope.interruptible(work.as_mut().map(Ok)).await {
        Ok(outcome) => outcome,
        // It may be past the point where it can stop, and an error must mean that nothing was done.
        Err(interruption) => {
            token.cancel();
            work.await.map_err(|_| interruption)
        }
    }
}
