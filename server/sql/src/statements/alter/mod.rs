//! ALTER TABLE and DELETE FROM.
//!
//! Neighbouring commands of one kind take effect together, and such runs one after another.

mod define;
mod editor;
mod indexes;
mod mutate;
mod partitions;
mod views;

use std::sync::Arc;

use futures::FutureExt;
use rafthouse_mergetree::Cancelled;
use rafthouse_replication::DdlAction;
use rafthouse_types::{Result, bail};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

pub use self::mutate::kill;
pub use self::partitions::{select, tree_of};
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
        // A node that crashes runs its entry of the queue again, and would mutate twice.
        if alter.commands.iter().any(|command| matches!(command, AlterCommand::Mutate(_))) {
            return Err(unsupported("A mutation ON CLUSTER"));
        }
        for command in &mut alter.commands {
            let AlterCommand::Partition(PartitionCommand { action, .. }) = command else { continue };
            match action {
                PartitionAction::AttachFrom(_) => return Err(unsupported("ATTACH PARTITION FROM ... ON CLUSTER")),
                PartitionAction::ReplaceFrom(other) | PartitionAction::MoveTo(other) => _ = qualify(scope, other),
                _ => {}
            }
        }
        let id = qualify(scope, &mut alter.table);
        return submit(scope, &cluster, &alter, DdlAction::Other, table_object(&id)).await;
    }
    for run in alter.commands.chunk_by(AlterCommand::goes_with) {
        carry_out(scope, &alter.table, run).await?;
    }
    Ok(None)
}

/// `run` has commands of one kind.
async fn carry_out(scope: &Arc<Scope>, name: &TableName, run: &[AlterCommand]) -> Result<()> {
    macro_rules! all {
        ($kind:ident) => {
            run.iter().filter_map(|it| if let AlterCommand::$kind(it) = it { Some(it.clone()) } else { None }).collect()
        };
    }
    match &run[0] {
        AlterCommand::Define(_) => define_and_apply(scope, name, all!(Define)).await,
        AlterCommand::Mutate(_) => mutate::execute(scope, name, all!(Mutate), scope.settings.mutations_sync != 0).await,
        AlterCommand::Partition(command) => partitions::execute(scope, name, command).await,
    }
}

/// A new TTL is applied to the parts that there are by a mutation of its own.
async fn define_and_apply(scope: &Arc<Scope>, name: &TableName, commands: Vec<DefineCommand>) -> Result<()> {
    let materializes = scope.settings.materialize_ttl_after_modify && commands.iter().any(DefineCommand::sets_ttl);
    define::execute(scope, name, commands).await?;
    if !materializes || !scope.engine.catalog.table(&scope.resolve(name)).is_ok_and(|it| has_ttl(&it)) {
        return Ok(());
    }
    let command = MutateCommand { action: Mutate::MaterializeTtl, partition: None };
    let applied = mutate::execute(scope, name, vec![command], scope.settings.alter_sync != 0).await;
    applied.map_err(|cause| cause.context("The table has its new TTL, which is not yet applied to all its parts"))
}

fn has_ttl(table: &Table) -> bool {
    table.definition().is_ok_and(|create| create.has_ttl())
}

pub async fn delete(scope: &Arc<Scope>, delete: Delete) -> Result<Option<Rows>> {
    let Delete { table: name, cluster, partition, condition } = delete;
    if cluster.is_some() {
        return Err(unsupported("DELETE FROM ... ON CLUSTER"));
    }
    let table = scope.table(&name)?;
    if table.storage()?.parts().is_none() {
        bail!(BAD_ARGUMENTS, "DELETE FROM needs a table of the MergeTree family, and {} is none", table.id);
    }
    let command = MutateCommand { action: Mutate::Delete(condition), partition };
    mutate::execute(scope, &name, vec![command], scope.settings.lightweight_deletes_sync != 0).await.map(|()| None)
}

/// A table under its latest definition, which stays so while the guard is held.
async fn lock(scope: &Scope, name: &TableName) -> Result<(Arc<Table>, OwnedMutexGuard<()>)> {
    loop {
        let found = scope.table(name)?;
        if is_built_in(&found.id.database) {
            return Err(unsupported(&format!("ALTER of the system table {}", found.id)));
        }
        if found.storage()?.replica().is_some() {
            return Err(unsupported("ALTER or DELETE of a replicated table"));
        }
        let guard = scope.interruptible(found.altering.clone().lock_owned().map(Ok)).await?;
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
