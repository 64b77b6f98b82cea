//! The statements that change databases and existing tables, here or ON CLUSTER.

use std::sync::Arc;

use rafthouse_replication::DdlAction;
use rafthouse_types::{Code, Result, bail, error};

use super::cluster::{database_object, submit, table_object};
use crate::catalog::{Catalog, Move, Table, TableId};
use crate::parser::{
    CreateDatabase, DropDatabase, DropTable, Optimize, RenameDatabase, RenameTables, Renaming, SyncReplica, TableKind,
    TableName, Truncate,
};
use crate::query::Rows;
use crate::scope::Scope;

pub async fn create_database(scope: &Scope, mut create: CreateDatabase) -> Result<Option<Rows>> {
    if let Some(cluster) = create.cluster.take() {
        return submit(scope, &cluster, &create, DdlAction::Create, database_object(&create.name)).await;
    }
    here(scope, |catalog| async move { catalog.create_database(create).await }).await.map(|()| None)
}

pub async fn drop_database(scope: &Scope, mut drop: DropDatabase) -> Result<Option<Rows>> {
    if let Some(cluster) = drop.cluster.take() {
        return submit(scope, &cluster, &drop, DdlAction::Drop, database_object(&drop.name)).await;
    }
    here(scope, |catalog| async move { catalog.drop_database(&drop.name, drop.if_exists).await }).await.map(|()| None)
}

pub async fn rename_database(scope: &Scope, mut rename: RenameDatabase) -> Result<Option<Rows>> {
    if let Some(cluster) = rename.cluster.take() {
        let action = DdlAction::Rename(vec![[&rename.from, &rename.to].map(|name| database_object(name))]);
        return submit(scope, &cluster, &rename, action, database_object(&rename.from)).await;
    }
    let (RenameDatabase { from, to, if_exists, .. }, queued) = (rename, scope.session.queued());
    here(scope, |catalog| async move { catalog.rename_database(&from, &to, if_exists, queued).await }).await?;
    Ok(None)
}

/// Drops the tables one after another. ON CLUSTER, the rows are those of the last.
pub async fn drop_tables(scope: &Scope, drop: DropTable) -> Result<Option<Rows>> {
    let DropTable { kind, if_exists, sync, .. } = drop;
    let mut rows = None;
    for name in &drop.names {
        let id = scope.resolve(name);
        if let Some(cluster) = &drop.cluster {
            check_shared(kind)?;
            let one = DropTable { kind, names: vec![id.to_name()], if_exists, cluster: None, sync };
            rows = submit(scope, cluster, &one, DdlAction::Drop, table_object(&id)).await?;
        } else if kind != TableKind::View && scope.temporary_table(name).is_some() {
            scope.session.remove_table(&name.table);
        } else if kind != TableKind::Temporary {
            here(scope, |catalog| async move { catalog.drop_table(&id, kind, if_exists).await }).await?;
        } else if !if_exists {
            return Err(no_temporary_table(name));
        }
    }
    Ok(rows)
}

pub async fn rename_tables(scope: &Scope, mut rename: RenameTables) -> Result<Option<Rows>> {
    let exchange = rename.exchange;
    let resolve = |Renaming { from, to, if_exists }: &mut Renaming| {
        let step = Move { from: scope.resolve(from), to: scope.resolve(to), exchange, if_exists: *if_exists };
        (*from, *to) = (step.from.to_name(), step.to.to_name());
        step
    };
    let moves: Vec<_> = rename.renamings.iter_mut().map(resolve).collect();
    if let Some(cluster) = rename.cluster.take() {
        let pairs = moves.iter().map(|step| [&step.from, &step.to].map(table_object)).collect();
        let action = if exchange { DdlAction::Swap(pairs) } else { DdlAction::Rename(pairs) };
        return submit(scope, &cluster, &rename, action, table_object(&moves[0].from)).await;
    }
    let queued = scope.session.queued();
    here(scope, |catalog| async move { catalog.move_tables(moves, queued).await }).await.map(|()| None)
}

pub async fn truncate(scope: &Arc<Scope>, mut truncate: Truncate) -> Result<Option<Rows>> {
    if let Some(cluster) = truncate.cluster.take() {
        check_shared(truncate.kind)?;
        let id = qualify(scope, &mut truncate.name);
        return submit(scope, &cluster, &truncate, DdlAction::Other, table_object(&id)).await;
    }
    match table_of_kind(scope, truncate.kind, &truncate.name) {
        Err(cause) if truncate.if_exists && is_absence(cause.code) => Ok(None),
        found => found?.storage()?.truncate(scope).await.map(|()| None),
    }
}

pub async fn optimize(scope: &Arc<Scope>, mut optimize: Optimize) -> Result<Option<Rows>> {
    if let Some(cluster) = optimize.cluster.take() {
        let id = qualify(scope, &mut optimize.table);
        return submit(scope, &cluster, &optimize, DdlAction::Other, table_object(&id)).await;
    }
    let table = scope.table(&optimize.table)?;
    scope.interruptible(table.storage()?.optimize(scope, &optimize)).await.map(|()| None)
}

pub async fn sync_replica(scope: &Scope, mut sync: SyncReplica) -> Result<Option<Rows>> {
    let id = qualify(scope, &mut sync.table);
    if let Some(cluster) = sync.cluster.take() {
        return submit(scope, &cluster, &sync, DdlAction::Other, table_object(&id)).await;
    }
    let table = scope.lease(&id)?;
    let Some(replica) = table.storage()?.replica() else { bail!(BAD_ARGUMENTS, "Table {id} is not replicated") };
    scope.interruptible(replica.sync(scope.settings.receive_timeout)).await.map(|()| None)
}

fn check_shared(kind: TableKind) -> Result<()> {
    if kind == TableKind::Temporary {
        bail!(INCORRECT_QUERY, "A temporary table belongs to one session, and takes no ON CLUSTER");
    }
    Ok(())
}

pub fn qualify(scope: &Scope, name: &mut TableName) -> TableId {
    let id = scope.resolve(name);
    *name = id.to_name();
    id
}

pub fn table_of_kind(scope: &Scope, kind: TableKind, name: &TableName) -> Result<Arc<Table>> {
    match kind {
        TableKind::Any => scope.table(name),
        TableKind::Temporary => scope.temporary_table(name).ok_or_else(|| no_temporary_table(name)),
        TableKind::View => match scope.lease(&scope.resolve(name))? {
            table if table.has_query() => Ok(table),
            table => bail!(BAD_ARGUMENTS, "{} is not a view", table.id),
        },
    }
}

fn is_absence(code: Code) -> bool {
    [Code::UNKNOWN_TABLE, Code::UNKNOWN_DATABASE].contains(&code)
}

fn no_temporary_table(name: &TableName) -> rafthouse_types::Error {
    error!(UNKNOWN_TABLE, "Temporary table {name} does not exist")
}

/// Changes this node's catalog.
pub async fn here<T, F>(scope: &Scope, change: impl FnOnce(Arc<Catalog>) -> F) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    // A DROP that has its turn may be waiting for one of this statement's leases.
    scope.release();
    to_the_end(change(scope.engine.catalog.clone())).await
}

/// Runs a change in a task of its own, which a client that hangs up cannot stop halfway.
pub async fn to_the_end<T: Send + 'static>(change: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(change).await.map_err(|cause| error!(LOGICAL_ERROR, "A task failed: {cause}"))?
}
