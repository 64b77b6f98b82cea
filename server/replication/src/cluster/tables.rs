//! Adds replicas to the keeper and removes them. The first one makes the table's nodes, and the last takes them away.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::Table;
use rafthouse_types::{Result, bail};

use super::Cluster;
use crate::layout::{Layout, TABLE_NODES};
use crate::replica::Replica;
use crate::roster::{Host, Registration, Roster, withdrawal};
use crate::waiting::{keeper_error, lost_race, within};
use crate::{log, revisions};

/// Ends `metadata`. It versions the whole layout, and keeps out ClickHouse servers, which number blocks differently.
const LAYOUT_VERSION_LINE: &str = "rafthouse layout version: 1\n";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaDefinition {
    /// The table's path in the keeper, with macros expanded.
    pub path: String,
    /// The replica's name, with macros expanded.
    pub name: String,
    /// The table's name when it was created. A RENAME does not change it.
    pub database: String,
    pub table: String,
    /// The keys and the columns in ClickHouse's text. All replicas must give the same.
    pub metadata: String,
    pub columns: String,
    /// Whether it is from the DDL queue, and so may be from before the table was altered.
    pub may_be_outdated: bool,
}

impl ReplicaDefinition {
    /// The nodes that hold the schema, with their content.
    pub(crate) fn schema_nodes(&self) -> [(&'static str, String); 2] {
        let metadata = format!("{}\n{LAYOUT_VERSION_LINE}", self.metadata.trim_end_matches('\n'));
        [("metadata", metadata), ("columns", self.columns.clone())]
    }

    pub(crate) fn check_schema(&self, tree: &Tree, layout: &Layout) -> Result<()> {
        for (node, ours) in self.schema_nodes() {
            let path = layout.table(node);
            let theirs = String::from_utf8_lossy(tree.get(&path).map_or(&[], |(data, _)| data));
            if theirs == ours {
                continue;
            }
            let differs = theirs.lines().zip(ours.lines()).position(|(a, b)| a != b).unwrap_or(0);
            let [theirs, ours] = [&*theirs, &ours].map(|text| text.lines().nth(differs).unwrap_or_default());
            let message = format!("The table differs from its other replicas: {path} has {theirs:?}, not {ours:?}");
            match node {
                "columns" => bail!(INCOMPATIBLE_COLUMNS, "{message}"),
                _ => bail!(METADATA_MISMATCH, "{message}"),
            }
        }
        Ok(())
    }
}

impl Cluster {
    /// Registers a replica. One that this node registered for the same table before is taken over: that is a retry
    /// after a crash, or a wiped disk, which activation then notices.
    pub async fn create_replica(&self, definition: &ReplicaDefinition, timeout: Duration) -> Result<()> {
        let layout = Layout::new(&definition.path, &definition.name)?;
        let host = self.host_of(definition);
        within(timeout, self.transact(|tree| creation(tree, &layout, definition, &host))).await
    }

    /// Starts a registered replica on its local parts. Never waits for the keeper.
    pub fn open_replica(self: &Arc<Self>, definition: ReplicaDefinition, storage: Arc<Table>) -> Result<Arc<Replica>> {
        let layout = Layout::new(&definition.path, &definition.name)?;
        match self.replicas.lock().entry(layout.own_path()) {
            Entry::Occupied(open) => bail!(REPLICA_ALREADY_EXISTS, "Replica {} is already open", open.key()),
            Entry::Vacant(slot) => Ok(slot.insert(Replica::start(self.clone(), definition, layout, storage)).clone()),
        }
    }

    /// Closes the replica if it is open, and removes it from the keeper if it is there. Its local parts may be deleted
    /// once this has succeeded. Without a quorum at the start, the replica stays open.
    pub async fn drop_replica(&self, path: &str, name: &str, timeout: Duration) -> Result<()> {
        let layout = Layout::new(path, name)?;
        within(timeout, async { self.keeper.sync().await.map_err(keeper_error) }).await?;
        if let Some(replica) = self.replica(&layout.own_path()) {
            replica.close().await;
        }
        // After an interrupted drop, another node may have taken the name.
        let is_ours = |replica: &Registration| replica.name == name && replica.host.node == self.name();
        within(timeout, self.transact(|tree| removal(tree, &layout, is_ours))).await
    }

    pub(crate) fn host_of(&self, definition: &ReplicaDefinition) -> Host {
        Host {
            node: self.name().to_owned(),
            peer_address: self.keeper.peer_port().address().to_owned(),
            database: definition.database.clone(),
            table: definition.table.clone(),
        }
    }

    /// Commits what `plan` makes of the current tree, planning again if the tree has changed meanwhile.
    pub(crate) async fn transact(&self, plan: impl Fn(&Tree) -> Result<Vec<Op>>) -> Result<()> {
        loop {
            let session = self.session().await;
            self.keeper.sync().await.map_err(keeper_error)?;
            let ops = plan(&self.keeper.tree())?;
            if ops.is_empty() {
                return Ok(());
            }
            let Err(error) = session.multi(ops.clone()).await else { return Ok(()) };
            if !lost_race(&error) && plan(&self.keeper.tree())? == ops {
                bail!(UNEXPECTED_ZOOKEEPER_ERROR, "The keeper refused the change: {error}");
            }
        }
    }
}

fn creation(tree: &Tree, layout: &Layout, definition: &ReplicaDefinition, host: &Host) -> Result<Vec<Op>> {
    let mut ops = Vec::new();
    let mut has_history = false;
    if let Some(metadata) = tree.stat(&layout.table("metadata")) {
        if metadata.version == 0 || !definition.may_be_outdated {
            definition.check_schema(tree, layout)?;
        }
        if tree.exists(&layout.own_path()) {
            let Host { node, database, table, .. } = Registration::read(tree, layout, layout.replica())?.host;
            if (&node, &database, &table) == (&host.node, &host.database, &host.table) {
                return Ok(ops);
            }
            let path = layout.own_path();
            bail!(REPLICA_ALREADY_EXISTS, "Replica {path} already exists: it is {database}.{table} on node {node}");
        }
        // The table may be dropped and made anew meanwhile, with the same versions. Activation checks the schema again.
        ops.push(Op::check(layout.table("metadata"), metadata.version));
        has_history = log::end(tree, layout)? > 0;
    } else {
        check_outside_other_tables(tree, layout.path())?;
        if let Some(taken) = owned_nodes().map(|node| layout.table(node)).find(|path| tree.exists(path)) {
            bail!(BAD_ARGUMENTS, "A table at {} would need the znode {taken}, which is in use", layout.path());
        }
        ops.extend(Op::create_path(layout.path()));
        ops.extend(definition.schema_nodes().map(|(node, data)| Op::create(layout.table(node), data)));
        ops.extend(TABLE_NODES.map(|node| Op::create(layout.table(node), "")));
        ops.push(Op::create(layout.table("lost_part_count"), "0"));
    }
    ops.push(Op::create(layout.own_path(), ""));
    let present = |node, own: String| tree.get(&layout.table(node)).map_or(own.into_bytes(), |(data, _)| data.to_vec());
    ops.extend(definition.schema_nodes().map(|(node, data)| Op::create(layout.own(node), present(node, data))));
    let nodes = [
        ("host", host.to_text().as_str()),
        // A replica that joins late is filled from a peer, and answers no read until then.
        ("is_lost", if has_history { "1" } else { "0" }),
        ("log_pointer", "0"),
        ("metadata_version", revisions::latest(tree, layout).to_string().as_str()),
        ("mutation_pointer", ""),
        ("min_unprocessed_insert_time", "0"),
        ("max_processed_insert_time", "0"),
        ("flags", ""),
        ("parts", ""),
        ("queue", ""),
    ]
    .map(|(node, data)| Op::create(layout.own(node), data));
    ops.extend(nodes);
    Ok(ops)
}

/// A table under another's `log` or `replicas` would be taken for an entry or a replica, and be dropped with it.
fn check_outside_other_tables(tree: &Tree, path: &str) -> Result<()> {
    for (end, _) in path.match_indices('/') {
        let (ancestor, below) = (&path[..end], path[end + 1..].split('/').next().unwrap_or_default());
        if owned_nodes().any(|node| node == below) && tree.exists(&format!("{ancestor}/quorum/last_part")) {
            bail!(BAD_ARGUMENTS, "{path} is inside the nodes of the table at {ancestor}");
        }
    }
    Ok(())
}

/// Whether the path is that of a table of ours, and not of a ClickHouse server's.
pub(super) fn is_table(tree: &Tree, path: &str) -> bool {
    tree.get(&format!("{path}/metadata")).is_some_and(|(text, _)| text.ends_with(LAYOUT_VERSION_LINE.as_bytes()))
}

pub(super) fn owned_nodes() -> impl Iterator<Item = &'static str> {
    TABLE_NODES.into_iter().filter(|node| !node.contains('/')).chain(["metadata", "columns", "lost_part_count"])
}

/// Removes the replicas that `is_dropped` picks, and with the last one the table.
pub(crate) fn removal(tree: &Tree, layout: &Layout, is_dropped: impl Fn(&Registration) -> bool) -> Result<Vec<Op>> {
    if !tree.exists(&layout.table("replicas")) {
        return Ok(Vec::new());
    }
    let roster = Roster::read(tree, layout)?;
    let dropped: Vec<_> = roster.replicas.iter().filter(|replica| is_dropped(replica)).map(|it| &it.name).collect();
    if dropped.is_empty() {
        return Ok(Vec::new());
    }
    let mut ops = vec![Op::check_child_version(layout.table("replicas"), roster.version)];
    if dropped.len() < roster.replicas.len() {
        for name in dropped {
            ops.extend(withdrawal(tree, layout, name));
            ops.push(Op::delete_recursive(layout.replica_path(name)));
        }
    } else {
        // Whatever else is under the path, such as another table, is not ours to delete.
        ops.extend(owned_nodes().map(|node| Op::delete_recursive(layout.table(node))));
        if tree.children(layout.path()).all(|child| owned_nodes().any(|node| node == child)) {
            ops.push(Op::delete(layout.path()));
        }
    }
    Ok(ops)
}
