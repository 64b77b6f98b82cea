//! `CREATE CLUSTER` and `DROP CLUSTER` as text.

use std::fmt::{self, Display, Formatter};

use super::{flag, joined, string};
use crate::parser::{ClusterChange, CreateMode};

impl Display for ClusterChange {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            ClusterChange::Create { name, mode, shards } => {
                let replaces = flag("OR REPLACE ", mode.replaces());
                let if_not_exists = flag("IF NOT EXISTS ", *mode == CreateMode::IfNotExists);
                let shards = shards.iter().map(|(nodes, weight)| {
                    format!("SHARD ({}) WEIGHT {weight}", joined(nodes.iter().map(|node| string(node)), ", "))
                });
                write!(out, "CREATE {replaces}CLUSTER {if_not_exists}{} ({})", string(name), joined(shards, ", "))
            }
            ClusterChange::Drop { name, if_exists } => {
                write!(out, "DROP CLUSTER {}{}", flag("IF EXISTS ", *if_exists), string(name))
            }
        }
    }
}
