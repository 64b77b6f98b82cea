//! Where a table and its replicas keep their state in the keeper. The names are ClickHouse's.

use rafthouse_types::{Result, bail};

/// The nodes of a table that start empty, parents first.
pub const TABLE_NODES: [&str; 13] = [
    "log",
    "blocks",
    "block_numbers",
    "nonincrement_block_numbers",
    "mutations",
    "leader_election",
    "temp",
    "replicas",
    "quorum",
    "quorum/status",
    "quorum/last_part",
    "quorum/parallel",
    "quorum/failed_parts",
];

/// Ephemeral, while a change of type checks the parts or a MOVE copies them. No merge, mutation or ALTER starts.
pub const MERGES_PAUSED: &str = "metadata/merges_paused";
/// Ephemeral, while a change of type checks the last of them. No insert commits.
pub const INSERTS_PAUSED: &str = "metadata/inserts_paused";

/// Trees that belong to the keeper or to the cluster.
const RESERVED_ROOTS: [&str; 3] = ["rafthouse", "zookeeper", "keeper"];

/// A table's path, as seen by one of its replicas.
#[derive(Clone, Debug)]
pub struct Layout {
    path: String,
    replica: String,
}

impl Layout {
    pub fn new(path: &str, replica: &str) -> Result<Self> {
        let path = path.strip_suffix('/').unwrap_or(path);
        let Some(relative) = path.strip_prefix('/').filter(|relative| relative.split('/').all(is_segment)) else {
            bail!(BAD_ARGUMENTS, "{path:?} is not a keeper path like /clickhouse/tables/1/t");
        };
        if let Some(root) = relative.split('/').next().filter(|root| RESERVED_ROOTS.contains(root)) {
            bail!(BAD_ARGUMENTS, "A table cannot live under /{root}");
        }
        check_name("replica", replica)?;
        Ok(Self { path: path.to_owned(), replica: replica.to_owned() })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn replica(&self) -> &str {
        &self.replica
    }

    pub fn table(&self, node: &str) -> String {
        format!("{}/{node}", self.path)
    }

    /// The path of a replica, which also addresses it on the peer port.
    pub fn replica_path(&self, replica: &str) -> String {
        format!("{}/replicas/{replica}", self.path)
    }

    pub fn own_path(&self) -> String {
        self.replica_path(&self.replica)
    }

    pub fn of(&self, replica: &str, node: &str) -> String {
        format!("{}/replicas/{replica}/{node}", self.path)
    }

    pub fn own(&self, node: &str) -> String {
        self.of(&self.replica, node)
    }

    pub fn log_entry(&self, index: u64) -> String {
        format!("{}/log/log-{index:010}", self.path)
    }

    /// The copy of an unfinished log entry.
    pub fn queue_entry(&self, index: u64) -> String {
        self.own(&format!("queue/queue-{index:010}"))
    }

    pub fn counter(&self, partition_id: &str) -> String {
        format!("{}/block_numbers/{partition_id}", self.path)
    }

    /// One id stands for a whole statement, so its partition is always `all`.
    pub fn block(&self, id: u128) -> String {
        format!("{}/blocks/{}", self.path, block_name(id))
    }
}

pub fn block_name(id: u128) -> String {
    format!("all_{}_{}", id as u64, (id >> 64) as u64)
}

/// Refuses a name of a node or replica that cannot be a znode's.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    if !is_segment(name) {
        bail!(BAD_ARGUMENTS, "{name:?} cannot name a {kind}: it must be text without slashes or control characters");
    }
    Ok(())
}

/// ZooKeeper's rule.
fn is_segment(name: &str) -> bool {
    let allowed = |c: char| c != '/' && !c.is_control() && !matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    !matches!(name, "" | "." | "..") && name.chars().all(allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_names_that_would_reach_other_nodes_are_refused() {
        assert_eq!(Layout::new("/clickhouse/t/", "r1").unwrap().own("host"), "/clickhouse/t/replicas/r1/host");
        for path in ["", "/", "t", "/a//b", "/a/../b", "/a\nb", "/rafthouse", "/zookeeper/t"] {
            assert!(Layout::new(path, "r1").is_err(), "{path:?}");
        }
        for replica in ["", "..", "a/b", "a\n"] {
            assert!(Layout::new("/t", replica).is_err(), "{replica:?}");
        }
    }
}
