//! The partition commands of `ALTER TABLE`, and the other statements about what a table stores.

use rafthouse_mergetree::Destination;

use super::{Partition, TableKind, TableName};

#[derive(Debug, Clone, PartialEq)]
pub enum Parts {
    /// `PARTITION ALL`, or no clause where one may be left out.
    All,
    Partition(Partition),
    /// `PART 'name'`.
    Named(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct PartitionCommand {
    pub action: PartitionAction,
    pub parts: Parts,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PartitionAction {
    Drop,
    DropDetached,
    Detach,
    Attach,
    AttachFrom(TableName),
    ReplaceFrom(TableName),
    MoveTo(TableName),
    /// To another disk.
    Relocate(Destination),
    /// With the backup's name.
    Freeze(Option<String>),
    Unfreeze(String),
}

/// `CHECK TABLE`.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub table: TableName,
    pub parts: Parts,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DetachTable {
    pub kind: TableKind,
    pub name: TableName,
    pub if_exists: bool,
    pub cluster: Option<String>,
    pub permanently: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AttachTable {
    pub name: TableName,
    pub if_not_exists: bool,
    pub cluster: Option<String>,
}

/// What a table does in the background.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chore {
    Merges,
    TtlMerges,
    Moves,
}

impl Chore {
    pub const ALL: [Self; 3] = [Self::Merges, Self::TtlMerges, Self::Moves];

    pub fn keywords(self) -> &'static str {
        match self {
            Self::Merges => "MERGES",
            Self::TtlMerges => "TTL MERGES",
            Self::Moves => "MOVES",
        }
    }
}

/// `SYSTEM STOP MERGES` or `SYSTEM START MERGES`, or the same of another chore.
#[derive(Debug, Clone, PartialEq)]
pub struct SwitchMerges {
    pub stops: bool,
    pub chore: Chore,
    /// `None` stands for all tables.
    pub table: Option<TableName>,
    pub cluster: Option<String>,
}
