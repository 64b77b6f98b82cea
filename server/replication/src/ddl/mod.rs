//! The queue behind ON CLUSTER. Every node runs its entries in order, also those that it missed while it was down.

mod entry;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use rafthouse_keeper::{Op, Tree, text};
use rafthouse_types::{Result, error};
use tokio::time::sleep_until;

use self::entry::Entry;
pub(crate) use self::entry::cluster_of;
pub use self::entry::{DdlAction, DdlObject, DdlQuery};
use crate::cluster::members::{self, NODES};
use crate::cluster::{Cluster, Member};
use crate::replica::Replica;
use crate::shards::Topology;
use crate::waiting::{keeper_error, lost_race, within};

pub(crate) const QUEUE: &str = "/rafthouse/ddl";
const QUEUEING_TIMEOUT_MIN: Duration = Duration::from_secs(5);

/// Runs a queued statement on this node.
#[async_trait]
pub trait DdlExecutor: Send + Sync + 'static {
    /// `KEEPER_EXCEPTION` is taken to pass, and the statement is run again. Any other error is its outcome.
    /// After a crash the last statement may come again, with the same `number`.
    async fn execute(&self, sql: &str, number: u64) -> Result<()>;

    /// Creates what `sql` once created on the other nodes, under the name that it has there now.
    async fn define(&self, sql: &str, name: &DdlObject) -> Result<()>;

    /// Changes the definition of what [`Self::define`] has created, as the ALTER of this number once did on the others.
    async fn redefine(&self, sql: &str, number: u64, name: &DdlObject) -> Result<()>;

    /// The replicas of a table, or of a database's tables.
    fn replicas(&self, object: &DdlObject) -> Vec<Arc<Replica>>;

    /// Whether a table, under any name, is this replica.
    fn has_table(&self, replica: &Arc<Replica>) -> bool;
}

#[derive(Clone, Debug)]
pub struct HostStatus {
    pub member: Member,
    /// `None` if the node is down, or had not run the statement by the timeout. It still will.
    pub outcome: Option<Result<()>>,
}

impl Cluster {
    /// Queues a statement for every node of a cluster, and waits until all that are up have run it or the timeout has
    /// passed.
    pub async fn submit_ddl(&self, cluster: &str, query: DdlQuery, timeout: Duration) -> Result<Vec<HostStatus>> {
        let deadline = crate::waiting::deadline(timeout);
        // A timeout of zero asks not to wait for the nodes. It cannot ask not to queue.
        let number = within(timeout.max(QUEUEING_TIMEOUT_MIN), self.queue_ddl(cluster, &query)).await?;
        let (outcomes, nodes) = (self.keeper().watch(&entry::path(number), true), self.keeper().watch(NODES, true));
        loop {
            let hosts = host_statuses(&self.keeper().tree(), number)?;
            if hosts.iter().all(|host| host.outcome.is_some() || !host.member.is_active) {
                return Ok(hosts);
            }
            tokio::select! {
                () = outcomes.changed() => {}
                () = nodes.changed() => {}
                () = sleep_until(deadline) => return Ok(hosts),
            }
        }
    }

    /// Starts running the queue on this node.
    pub fn serve_ddl(self: &Arc<Self>, executor: Arc<dyn DdlExecutor>) {
        self.tasks.spawn(worker::run(self.clone(), executor));
    }

    /// Whether this node has run all that was in the queue when it started.
    pub fn has_caught_up_with_ddl(&self) -> bool {
        self.ddl_caught_up.load(Ordering::Relaxed)
    }

    async fn queue_ddl(&self, cluster: &str, query: &DdlQuery) -> Result<u64> {
        loop {
            let session = self.session().await;
            // A statement queued without a quorum would run whenever one came back, long after its error.
            self.keeper().sync().await.map_err(keeper_error)?;
            let tree = self.keeper().tree();
            let topology = Topology::read(&tree, cluster)?;
            let hosts: Vec<_> = topology.members().map(|member| member.name.as_str()).collect();
            if hosts.is_empty() {
                return Err(error!(CLUSTER_DOESNT_EXIST, "All nodes of the cluster '{cluster}' have been removed"));
            }
            let text = entry::to_text(query, cluster, &hosts, self.name());
            let version = tree.stat(NODES).unwrap_or_default().cversion;
            let mut ops = vec![Op::check_child_version(NODES, version)];
            let number = Op::create_sequential(format!("{QUEUE}/query-"), text).push_to(&mut ops);
            ops.push(Op::create(text![QUEUE, "/query-", number.padded(), "/finished"], ""));
            match session.multi(ops).await {
                Ok(committed) => return Ok(committed[number].number().expect("it is sequential")),
                Err(error) if lost_race(&error) => {}
                Err(error) => return Err(keeper_error(error)),
            }
        }
    }
}

/// Answers, for a node that has been removed, every entry that waits for it. The queue can then be trimmed.
pub(crate) fn excusal(tree: &Tree, node: &str) -> Result<Vec<Op>> {
    let outcome = entry::outcome_to_text(&Err(error!(UNFINISHED, "The node was removed from the cluster")));
    let awaited = Entry::read_all(tree)?.into_iter().filter(|entry| matches!(entry.hosts.get(node), Some(None)));
    let answers = awaited.map(|entry| Op::create(entry::outcome_path(entry.number, node), outcome.clone()));
    Ok(answers.chain([Op::check_child_version(QUEUE, tree.stat(QUEUE).unwrap_or_default().cversion)]).collect())
}

fn host_statuses(tree: &Tree, number: u64) -> Result<Vec<HostStatus>> {
    let trimmed = || error!(UNFINISHED, "Every node has run the statement, and their outcomes are no longer kept");
    let mut hosts = Entry::read(tree, number)?.ok_or_else(trimmed)?.hosts;
    let status = |member: Member| Some(HostStatus { outcome: hosts.remove(&member.name)?, member });
    Ok(members::list(tree).into_iter().filter_map(status).collect())
}
