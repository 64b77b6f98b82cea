//! The cluster as this node sees it: members, macros and the keeper's tree.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use rafthouse_keeper::Stat;
use rafthouse_replication::Member;
use rafthouse_replication::shards::{Shard, Topology};
use rafthouse_types::DataType::{DateTime, Int32, Int64, String as Text, UInt8, UInt16, UInt32};
use rafthouse_types::{Result, Value, bail};
use tokio::time::timeout;

use super::SystemTable;
use crate::catalog::Table;
use crate::listing::column;
use crate::parser::Expr;
use crate::scope::Scope;
use crate::storage::{Read, possible_values};

/// How long `system.zookeeper` waits to catch up with the leader. After that it shows this node's copy as it is:
/// without a quorum an operator needs it most.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);

pub fn macros() -> Arc<Table> {
    let columns = vec![
        column("macro", Text, |(name, _): &(String, String)| name.as_str().into()),
        column("substitution", Text, |(_, value)| value.as_str().into()),
    ];
    SystemTable::new("SystemMacros", |scope| scope.engine.node.macros().into_iter().collect(), columns).named("macros")
}

struct MemberRow {
    cluster: String,
    shard_num: u32,
    shard_weight: u32,
    member: Member,
    replica_num: u32,
    is_local: bool,
}

fn members(scope: &Scope) -> Vec<MemberRow> {
    let (cluster, mut rows) = (&scope.engine.node.cluster, Vec::new());
    for Topology { name, shards } in cluster.topologies() {
        for Shard { number, weight, replicas } in shards {
            rows.extend(replicas.into_iter().zip(1..).map(|(member, replica_num)| MemberRow {
                cluster: name.clone(),
                shard_num: number,
                shard_weight: weight,
                is_local: member.name == cluster.name(),
                member,
                replica_num,
            }));
        }
    }
    rows
}

pub fn clusters() -> Arc<Table> {
    let columns = vec![
        column("cluster", Text, |row: &MemberRow| row.cluster.as_str().into()),
        column("shard_num", UInt32, |row| row.shard_num.into()),
        column("shard_weight", UInt32, |row| row.shard_weight.into()),
        column("replica_num", UInt32, |row| row.replica_num.into()),
        column("host_name", Text, |row| row.member.host.as_str().into()),
        column("host_address", Text, |row| row.member.host.as_str().into()),
        column("port", UInt16, |row| row.member.tcp_port.into()),
        column("is_local", UInt8, |row| row.is_local.into()),
        column("database_replica_name", Text, |row| row.member.name.as_str().into()),
        column("is_active", UInt8.nullable(), |row| row.member.is_active.into()),
    ];
    SystemTable::new("SystemClusters", members, columns).named("clusters")
}

struct Znode {
    /// The parent's, as the query wrote it.
    path: Arc<str>,
    name: String,
    value: Vec<u8>,
    stat: Stat,
}

async fn znodes(read: &Read<'_>) -> Result<Vec<Znode>> {
    let Some(paths) = read.conditions.first().and_then(|condition| possible_values(condition, 0)) else {
        bail!(BAD_ARGUMENTS, "A SELECT from system.zookeeper needs path = 'path' or path IN ('a', 'b') in its WHERE");
    };
    let keeper = read.scope.engine.node.cluster.keeper();
    let _ = timeout(CATCH_UP_TIMEOUT, keeper.sync()).await;
    let (tree, mut rows) = (keeper.tree(), Vec::new());
    for path in paths.into_iter().filter_map(Value::as_str).map(Arc::<str>::from) {
        let absolute = format!("/{}", path.trim_matches('/'));
        let children = tree.children_from(&absolute, "");
        rows.extend(children.map(|(name, value, stat)| Znode {
            path: path.clone(),
            name: name.into(),
            value: value.into(),
            stat,
        }));
    }
    Ok(rows)
}

fn seconds(unix_ms: i64) -> Value {
    (unix_ms / 1000).clamp(0, u32::MAX.into()).into()
}

pub fn zookeeper() -> Arc<Table> {
    let columns = vec![
        column("name", Text, |node: &Znode| node.name.as_str().into()),
        column("value", Text, |node| Value::String(node.value.clone())),
        column("path", Text, |node| (*node.path).into()),
        column("czxid", Int64, |node| node.stat.czxid.into()),
        column("mzxid", Int64, |node| node.stat.mzxid.into()),
        column("ctime", DateTime(None), |node| seconds(node.stat.ctime)),
        column("mtime", DateTime(None), |node| seconds(node.stat.mtime)),
        column("version", Int32, |node| node.stat.version.into()),
        column("cversion", Int32, |node| node.stat.cversion.into()),
        column("aversion", Int32, |node| node.stat.aversion.into()),
        column("ephemeralOwner", Int64, |node| node.stat.ephemeral_owner.into()),
        column("dataLength", Int32, |node| node.stat.data_length.into()),
        column("numChildren", Int32, |node| node.stat.num_children.into()),
        column("pzxid", Int64, |node| node.stat.pzxid.into()),
    ];
    let table = SystemTable::with_lister("SystemZooKeeper", Box::new(|read| znodes(read).boxed()), columns);
    SystemTable { keys: vec![vec![Expr::column("path")]], ..table }.named("zookeeper")
}
