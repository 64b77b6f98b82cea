//! Clears away what a removed node has left: its replicas, its share of the DDL queue, and its registration.

use std::sync::Arc;
use std::time::Duration;

use rafthouse_keeper::{Op, Tree};
use rafthouse_types::Result;

use super::tables::{is_table, owned_nodes};
use super::{Cluster, members, removal};
use crate::ddl;
use crate::layout::Layout;
use crate::waiting::keeper_error;

const PACE: Duration = Duration::from_secs(1);

pub async fn run(cluster: Arc<Cluster>) {
    loop {
        tokio::time::sleep(PACE).await;
        for member in cluster.members() {
            if is_removed(&cluster, &cluster.keeper.tree(), &member.name)
                && let Err(error) = retire(&cluster, &member.name).await
            {
                tracing::warn!(%error, node = member.name, "cannot clear away a removed node yet");
            }
        }
    }
}

/// Holds for certain only after a sync.
fn is_removed(cluster: &Cluster, tree: &Tree, node: &str) -> bool {
    tree.exists(&members::path(node)) && !tree.exists(&members::is_active_path(node)) && !cluster.keeper.lists(node)
}

/// The registration goes last, so that any node can finish what another began.
async fn retire(cluster: &Cluster, node: &str) -> Result<()> {
    cluster.keeper.sync().await.map_err(keeper_error)?;
    let tree = cluster.keeper.tree();
    if !is_removed(cluster, &tree, node) {
        return Ok(());
    }
    let while_removed = |tree: &Tree, mut ops: Vec<Op>| {
        if ops.is_empty() || !is_removed(cluster, tree, node) {
            return Vec::new();
        }
        // A new node may take the name meanwhile.
        ops.insert(0, Op::check_absent(members::is_active_path(node)));
        ops
    };
    for path in cluster.tasks.blocking(move || Ok(tables(&tree))).await? {
        let layout = Layout::new(&path, node)?;
        cluster.transact(|tree| Ok(while_removed(tree, removal(tree, &layout, |it| it.host.node == node)?))).await?;
    }
    let unregistration = |tree: &Tree| {
        let mut ops = ddl::excusal(tree, node)?;
        ops.push(Op::delete_recursive(members::path(node)));
        Ok(while_removed(tree, ops))
    };
    cluster.transact(unregistration).await
}

/// The paths of all tables. Those of another shard are known to this node only through the tree.
fn tables(tree: &Tree) -> Vec<String> {
    let (mut found, mut open) = (Vec::new(), vec![String::new()]);
    while let Some(path) = open.pop() {
        let is_table = is_table(tree, &path);
        let children = tree.children(if path.is_empty() { "/" } else { &path });
        let children = children.filter(|&child| !is_table || owned_nodes().all(|node| node != child));
        open.extend(children.map(|child| format!("{path}/{child}")));
        found.extend(is_table.then_some(path));
    }
    found
}
