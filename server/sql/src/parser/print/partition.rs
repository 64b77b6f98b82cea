//! The partition commands, and the other statements about what a table stores, as text.

use std::fmt::{self, Display, Formatter};

use super::statement::on_cluster;
use super::ttl::to;
use super::{clause, flag, string};
use crate::parser::{AttachTable, Check, DetachTable, PartitionAction, PartitionCommand, Parts, SwitchMerges};

impl Display for Parts {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => out.write_str("PARTITION ALL"),
            Self::Partition(partition) => write!(out, "PARTITION {partition}"),
            Self::Named(name) => write!(out, "PART {}", string(name)),
        }
    }
}

fn unless_all(parts: &Parts) -> impl Display {
    clause(" ", Some(parts).filter(|parts| **parts != Parts::All))
}

impl Display for PartitionCommand {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let parts = &self.parts;
        match &self.action {
            PartitionAction::Drop => write!(out, "DROP {parts}"),
            PartitionAction::DropDetached => write!(out, "DROP DETACHED {parts}"),
            PartitionAction::Detach => write!(out, "DETACH {parts}"),
            PartitionAction::Attach => write!(out, "ATTACH {parts}"),
            PartitionAction::AttachFrom(source) => write!(out, "ATTACH {parts} FROM {source}"),
            PartitionAction::ReplaceFrom(source) => write!(out, "REPLACE {parts} FROM {source}"),
            PartitionAction::MoveTo(target) => write!(out, "MOVE {parts} TO TABLE {target}"),
            PartitionAction::Relocate(destination) => write!(out, "MOVE {parts} {}", to(destination, false)),
            PartitionAction::Freeze(name) => {
                write!(out, "FREEZE{}{}", unless_all(parts), clause(" WITH NAME ", name.as_deref().map(string)))
            }
            PartitionAction::Unfreeze(name) => write!(out, "UNFREEZE{} WITH NAME {}", unless_all(parts), string(name)),
        }
    }
}

impl Display for Check {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "CHECK TABLE {}{}", self.table, unless_all(&self.parts))
    }
}

impl Display for DetachTable {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (if_exists, permanently) = (flag("IF EXISTS ", self.if_exists), flag(" PERMANENTLY", self.permanently));
        write!(out, "DETACH {} {if_exists}{}{}{permanently}", self.kind, self.name, on_cluster(&self.cluster))
    }
}

impl Display for AttachTable {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let if_not_exists = flag("IF NOT EXISTS ", self.if_not_exists);
        write!(out, "ATTACH TABLE {if_not_exists}{}{}", self.name, on_cluster(&self.cluster))
    }
}

impl Display for SwitchMerges {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let verb = if self.stops { "STOP" } else { "START" };
        let chore = self.chore.keywords();
        write!(out, "SYSTEM {verb} {chore}{}{}", on_cluster(&self.cluster), clause(" ", self.table.as_ref()))
    }
}
