//! CREATE and DROP, here or ON CLUSTER.

use std::fmt::Display;
use std::sync::Arc;

use rafthouse_replication::{DdlAction, DdlQuery, HostStatus};
use rafthouse_types::{Code, DataType, Error, Result, bail, error};

use crate::catalog::{Catalog, Definition};
use crate::listing::{Listing, column};
use crate::node::CLUSTER_NAME;
use crate::parser::{CreateDatabase, CreateTable, DropDatabase, DropTable};
use crate::query::Rows;
use crate::scope::Scope;

pub async fn create_database(scope: &Scope, mut create: CreateDatabase) -> Result<Option<Rows>> {
    if let Some(cluster) = create.cluster.take() {
        return on_cluster(scope, &cluster, query(&create, DdlAction::Create, &create.name, None)).await;
    }
    here(scope, |catalog| async move { catalog.create_database(&create.name, create.if_not_exists).await }).await
}

pub async fn drop_database(scope: &Scope, mut drop: DropDatabase) -> Result<Option<Rows>> {
    if let Some(cluster) = drop.cluster.take() {
        return on_cluster(scope, &cluster, query(&drop, DdlAction::Drop, &drop.name, None)).await;
    }
    here(scope, |catalog| async move { catalog.drop_database(&drop.name, drop.if_exists).await }).await
}

pub async fn create_table(scope: &Scope, mut create: CreateTable) -> Result<Option<Rows>> {
    let (id, if_not_exists) = (scope.resolve(&create.name), create.if_not_exists);
    if let Some(cluster) = create.cluster.take() {
        // A definition that no host would accept never enters the queue. Each host expands the macros for itself.
        Definition::new(id.clone(), create.clone(), &scope.engine.node)?;
        create.name = id.to_name();
        return on_cluster(scope, &cluster, query(&create, DdlAction::Create, &id.database, Some(&id.table))).await;
    }
    if !scope.engine.catalog.is_wanted(&id, if_not_exists)? {
        return Ok(None);
    }
    let definition = Definition::new(id, create, &scope.engine.node)?;
    here(scope, |catalog| async move { catalog.create_table(definition, if_not_exists).await }).await
}

pub async fn drop_table(scope: &Scope, mut drop: DropTable) -> Result<Option<Rows>> {
    let id = scope.resolve(&drop.name);
    if let Some(cluster) = drop.cluster.take() {
        drop.name = id.to_name();
        return on_cluster(scope, &cluster, query(&drop, DdlAction::Drop, &id.database, Some(&id.table))).await;
    }
    here(scope, |catalog| async move { catalog.drop_table(&id, drop.if_exists).await }).await
}

/// Changes this node's catalog in a task of its own, which a client that hangs up cannot stop halfway.
async fn here<F>(scope: &Scope, change: impl FnOnce(Arc<Catalog>) -> F) -> Result<Option<Rows>>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let task = tokio::spawn(change(scope.engine.catalog.clone()));
    task.await.map_err(|cause| error!(LOGICAL_ERROR, "A task failed: {cause}"))?.map(|()| None)
}

fn query(statement: &impl Display, action: DdlAction, database: &str, table: Option<&str>) -> DdlQuery {
    DdlQuery { sql: statement.to_string(), action, database: database.into(), table: table.map(String::from) }
}

async fn on_cluster(scope: &Scope, cluster: &str, query: DdlQuery) -> Result<Option<Rows>> {
    if cluster != CLUSTER_NAME {
        bail!(CLUSTER_DOESNT_EXIST, "Requested cluster '{cluster}' not found; there is only '{CLUSTER_NAME}'");
    }
    let timeout = scope.settings.distributed_ddl_task_timeout;
    let hosts = scope.interruptible(scope.engine.node.cluster.submit_ddl(query, timeout)).await?;
    check_hosts(&hosts)?;
    let rows = hosts.iter().zip((0..hosts.len() as u64).rev());
    let listing = Listing::of(
        &rows.collect::<Vec<_>>(),
        &[
            column("host", DataType::String, |(host, _): &(&HostStatus, u64)| host.member.host.as_str().into()),
            column("port", DataType::UInt16, |(host, _)| host.member.tcp_port.into()),
            column("status", DataType::Int64.nullable(), |(host, _)| host.outcome.as_ref().map(|_| 0_i64).into()),
            column("error", DataType::String.nullable(), |(host, _)| host.outcome.as_ref().map(|_| "").into()),
            column("num_hosts_remaining", DataType::UInt64, |&(_, remaining)| remaining.into()),
            column("num_hosts_active", DataType::UInt64, |_| 0_u64.into()),
        ],
    );
    listing.map(|listing| Some(listing.into()))
}

/// Fails with the first host's error, or else if a host that is up has not finished.
fn check_hosts(hosts: &[HostStatus]) -> Result<()> {
    let label =
        |HostStatus { member, .. }: &HostStatus| format!("{} [{}:{}]", member.name, member.host, member.tcp_port);
    for host in hosts {
        if let Some(Err(cause)) = &host.outcome {
            let done: Vec<_> = hosts.iter().filter(|host| host.outcome == Some(Ok(()))).map(label).collect();
            let done = if done.is_empty() { String::new() } else { format!(" (it succeeded on {})", done.join(", ")) };
            return Err(cause.clone().context(format_args!("There was an error on {}{done}", label(host))));
        }
    }
    let unfinished: Vec<_> =
        hosts.iter().filter(|host| host.outcome.is_none() && host.member.is_active).map(label).collect();
    if unfinished.is_empty() {
        return Ok(());
    }
    let message = format!(
        "The statement has not finished within distributed_ddl_task_timeout on {} of {} hosts, which will run it \
         later: {}",
        unfinished.len(),
        hosts.len(),
        unfinished.join(", ")
    );
    Err(Error::new(Code::TIMEOUT_EXCEEDED, message))
}
