//! `ALTER TABLE` and `DELETE FROM`.

use super::{
    ColumnDefinition, DefaultKind, Expr, IndexDefinition, Partition, PartitionCommand, Select, Setting, TableName,
    TtlRule,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Alter {
    pub table: TableName,
    pub cluster: Option<String>,
    pub commands: Vec<AlterCommand>,
}

/// Neighbouring commands of one kind take effect together.
#[derive(Debug, Clone, PartialEq)]
pub enum AlterCommand {
    Define(DefineCommand),
    Mutate(MutateCommand),
    Partition(PartitionCommand),
}

impl AlterCommand {
    pub fn goes_with(&self, next: &Self) -> bool {
        matches!((self, next), (Self::Define(_), Self::Define(_)) | (Self::Mutate(_), Self::Mutate(_)))
    }
}

/// Changes the table's definition.
#[derive(Debug, Clone, PartialEq)]
pub enum DefineCommand {
    AddColumn {
        column: ColumnDefinition,
        if_not_exists: bool,
        position: Option<ColumnPosition>,
    },
    Column {
        name: String,
        if_exists: bool,
        change: ColumnChange,
    },
    AddIndex {
        index: IndexDefinition,
        if_not_exists: bool,
        position: Option<ColumnPosition>,
    },
    DropIndex {
        name: String,
        if_exists: bool,
    },
    /// `None` is `REMOVE SAMPLE BY`.
    ModifySampleBy(Option<Expr>),
    ModifySettings(Vec<Setting>),
    ResetSettings(Vec<String>),
    ModifyOrderBy(Expr),
    ModifyComment(String),
    ModifyQuery(Box<Select>),
    ModifyTtl(Vec<TtlRule>),
    RemoveTtl,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ColumnChange {
    Drop,
    Rename(String),
    /// What the definition leaves out stays as it is.
    Modify(ColumnDefinition, Option<ColumnPosition>),
    Remove(ColumnProperty),
    Comment(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum ColumnPosition {
    First,
    After(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnProperty {
    Default(DefaultKind),
    Comment,
    Codec,
    Ttl,
}

/// Changes the rows that the table has now.
#[derive(Debug, Clone, PartialEq)]
pub struct MutateCommand {
    pub action: Mutate,
    /// `IN PARTITION`.
    pub partition: Option<Partition>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Mutate {
    Update { assignments: Vec<(String, Expr)>, condition: Expr },
    Delete(Expr),
    MaterializeIndex { name: String, if_exists: bool },
    ClearIndex { name: String, if_exists: bool },
    ClearColumn { name: String, if_exists: bool },
    MaterializeColumn(String),
    MaterializeTtl,
}

/// `DELETE FROM`.
#[derive(Debug, Clone, PartialEq)]
pub struct Delete {
    pub table: TableName,
    pub cluster: Option<String>,
    pub partition: Option<Partition>,
    pub condition: Expr,
}

impl ColumnProperty {
    pub const ALL: [Self; 6] = [
        Self::Default(DefaultKind::Default),
        Self::Default(DefaultKind::Materialized),
        Self::Default(DefaultKind::Alias),
        Self::Comment,
        Self::Codec,
        Self::Ttl,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Default(kind) => kind.keyword(),
            Self::Comment => "COMMENT",
            Self::Codec => "CODEC",
            Self::Ttl => "TTL",
        }
    }
}
