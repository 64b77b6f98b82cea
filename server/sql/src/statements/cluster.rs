//! Named clusters, and ON CLUSTER: queuing a statement for every node, and running this node's share of the queue.

use std::fmt::Display;
use std::future::pending;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use rafthouse_replication::shards::IfExists;
use rafthouse_replication::{DdlAction, DdlExecutor, DdlObject, DdlQuery, HostStatus, Replica};
use rafthouse_types::{Code, DataType, Error, Result, bail};

use super::ddl::to_the_end;
use crate::catalog::{Definition, TableId};
use crate::engine::Engine;
use crate::listing::{Listing, column};
use crate::node::KEEPER_TIMEOUT;
use crate::parser::{self, AlterCommand, ClusterChange, CreateDatabase, CreateMode, Statement};
use crate::query::Rows;
use crate::request::{Request, whole_input};
use crate::scope::Scope;
use crate::session::Session;

pub fn database_object(name: &str) -> DdlObject {
    DdlObject { database: name.into(), table: None }
}

pub fn table_object(id: &TableId) -> DdlObject {
    DdlObject { database: id.database.clone(), table: Some(id.table.clone()) }
}

pub async fn change(scope: &Scope, change: ClusterChange) -> Result<()> {
    let cluster = &scope.engine.node.cluster;
    match change {
        ClusterChange::Create { name, mode, shards } => {
            let if_exists = match mode {
                CreateMode::Create => IfExists::Fail,
                CreateMode::IfNotExists => IfExists::Keep,
                CreateMode::OrReplace | CreateMode::Replace => IfExists::Replace,
            };
            cluster.create_topology(&name, &shards, if_exists, KEEPER_TIMEOUT).await
        }
        ClusterChange::Drop { name, if_exists } => cluster.drop_topology(&name, if_exists, KEEPER_TIMEOUT).await,
    }
}

/// `statement` has no ON CLUSTER, and names each table with its database.
pub async fn submit(
    scope: &Scope,
    cluster: &str,
    statement: &(dyn Display + Sync),
    action: DdlAction,
    object: DdlObject,
) -> Result<Option<Rows>> {
    let node = &scope.engine.node;
    let cluster = node.expand_macros(cluster)?;
    scope.release();
    let query = DdlQuery { sql: statement.to_string(), action, object };
    let timeout = scope.settings.distributed_ddl_task_timeout;
    let hosts = scope.interruptible(node.cluster.submit_ddl(&cluster, query, timeout)).await?;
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

/// Runs this node's share of ON CLUSTER statements.
pub struct QueuedDdl(pub Weak<Engine>);

impl QueuedDdl {
    /// A failure that a stop of the node causes is not the statement's outcome: it must run after the next start. So this
    /// then waits to be cancelled.
    async fn unless_stopping<F: Future<Output = Result<()>>>(&self, work: impl FnOnce(Arc<Engine>) -> F) -> Result<()> {
        let Some(engine) = self.0.upgrade() else { return pending().await };
        match work(engine.clone()).await {
            Err(_) if engine.node.stopping.is_cancelled() => pending().await,
            outcome => outcome,
        }
    }

    fn replicas_where(&self, is_wanted: impl Fn(&TableId) -> bool) -> Vec<Arc<Replica>> {
        let tables = self.0.upgrade().map(|engine| engine.catalog.tables()).unwrap_or_default();
        let wanted = tables.iter().filter(|table| is_wanted(&table.id));
        wanted.filter_map(|table| table.storage().ok()?.replica().cloned()).collect()
    }
}

#[async_trait]
impl DdlExecutor for QueuedDdl {
    async fn execute(&self, sql: &str, number: u64) -> Result<()> {
        self.unless_stopping(|engine| execute(engine, sql, number)).await
    }

    async fn define(&self, sql: &str, name: &DdlObject) -> Result<()> {
        self.unless_stopping(|engine| define(engine, sql, name)).await
    }

    async fn redefine(&self, sql: &str, number: u64, name: &DdlObject) -> Result<()> {
        let (Statement::Alter(mut alter), Some(table)) =
            (parser::parse(sql.as_bytes(), sql.len())?.statement, &name.table)
        else {
            bail!(LOGICAL_ERROR, "The DDL queue has this for an ALTER: {sql}");
        };
        // Its other commands were about rows, which a replica gets from its peers.
        alter.commands.retain(|command| matches!(command, AlterCommand::Define(_)));
        alter.table = TableId::new(&name.database, table).to_name();
        self.execute(&alter.to_string(), number).await
    }

    fn replicas(&self, DdlObject { database, table }: &DdlObject) -> Vec<Arc<Replica>> {
        self.replicas_where(|id| id.database == *database && table.as_ref().is_none_or(|name| *name == id.table))
    }

    fn has_table(&self, replica: &Arc<Replica>) -> bool {
        self.replicas_where(|_| true).iter().any(|listed| Arc::ptr_eq(listed, replica))
    }
}

async fn execute(engine: Arc<Engine>, sql: &str, number: u64) -> Result<()> {
    if engine.catalog.has_applied(number) {
        return Ok(());
    }
    let mut request = Request::new(whole_input(sql.to_owned()), None);
    // The host that queued the statement has checked its size.
    request.settings.push(("max_query_size".into(), "0".into()));
    request.session = Some(Arc::new(Session::of_queue(number)));
    engine.execute(request).await.map(drop)
}

async fn define(engine: Arc<Engine>, sql: &str, name: &DdlObject) -> Result<()> {
    let (catalog, database) = (engine.catalog.clone(), name.database.clone());
    match (parser::parse(sql.as_bytes(), sql.len())?.statement, &name.table) {
        (Statement::CreateDatabase(create), None) => {
            let create = CreateDatabase { name: database, if_not_exists: true, ..create };
            to_the_end(async move { catalog.create_database(create).await }).await
        }
        (Statement::CreateTable(create), Some(table)) => {
            let origin = TableId::new(create.name.database.as_ref().unwrap_or(&database), &create.name.table);
            let new = Definition::new(origin, *create, &engine.node)?.renamed(TableId::new(database, table)).of_queue();
            to_the_end(catalog.create_table(new, CreateMode::IfNotExists, None)).await
        }
        (other, _) => bail!(LOGICAL_ERROR, "The DDL queue has this for a definition: {other}"),
    }
}
