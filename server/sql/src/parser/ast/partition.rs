//! The partition commands of `ALTER TABLE`, and the other statements about what a table stores.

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

/// `SYSTEM STOP MERGES` or `SYSTEM START MERGES`.
#[derive(Debug, Clone, PartialEq)]
pub struct SwitchMerges {
    pub stops: bool,
    /// `None` stands for all tables.
    pub table: Option<TableName>,
    pub cluster: Option<String>,
}
