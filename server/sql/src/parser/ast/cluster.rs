//! The statements that define named clusters, which ClickHouse keeps in its configuration.

use super::CreateMode;

#[derive(Debug, Clone, PartialEq)]
pub enum ClusterChange {
    /// Each shard is the names of its nodes, and its weight.
    Create {
        name: String,
        mode: CreateMode,
        shards: Vec<(Vec<String>, u32)>,
    },
    Drop {
        name: String,
        if_exists: bool,
    },
}
