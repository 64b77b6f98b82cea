//! Definitions of databases, tables and views. The catalog stores their text.

use rafthouse_types::frame::Codec;
use rafthouse_types::{Column, DataType};

use super::{Expr, IndexDefinition, Materialized, Select, Setting, TableName, TtlRule};

#[derive(Debug, Clone, PartialEq)]
pub struct CreateDatabase {
    pub name: String,
    pub if_not_exists: bool,
    pub cluster: Option<String>,
    pub comment: Option<String>,
}

/// `CREATE TABLE`, or the `CREATE` of a view, as its source says.
#[derive(Debug, Clone, PartialEq)]
pub struct CreateTable {
    pub name: TableName,
    pub mode: CreateMode,
    pub temporary: bool,
    pub cluster: Option<String>,
    /// Empty when they are left to the source.
    pub columns: Vec<ColumnDefinition>,
    pub indexes: Vec<IndexDefinition>,
    /// `None` when there is no `ENGINE` clause.
    pub engine: Option<TableEngine>,
    /// Keys are kept as written; [`Expr::key_elements`] gives their elements.
    pub partition_by: Option<Expr>,
    pub primary_key: Option<Expr>,
    pub order_by: Option<Expr>,
    pub sample_by: Option<Expr>,
    pub ttl: Vec<TtlRule>,
    pub settings: Vec<Setting>,
    pub comment: Option<String>,
    pub source: Option<TableSource>,
}

/// What a `CREATE` does about a table that has its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CreateMode {
    Create,
    IfNotExists,
    OrReplace,
    /// `REPLACE TABLE`: there must be one.
    Replace,
}

/// What follows `AS`.
#[derive(Debug, Clone, PartialEq)]
pub enum TableSource {
    /// Gives its definition and none of its rows.
    Table(TableName),
    /// Gives its rows too, unless `empty`.
    Query { query: Box<Select>, empty: bool },
    /// `names`, if there are any, rename the query's columns by position.
    View { query: Box<Select>, names: Vec<String> },
    /// Gives the rows of each later insert into another table.
    Materialized(Materialized),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ColumnDefinition {
    pub name: String,
    /// Already `Nullable` when the column was declared `NULL`. `None` only with a `default`, whose type it takes.
    pub data_type: Option<DataType>,
    pub default: Option<(DefaultKind, Expr)>,
    pub comment: Option<String>,
    pub codec: Option<Codec>,
    pub ttl: Option<Expr>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DefaultKind {
    /// Computed when an insert leaves it out.
    Default,
    /// Computed by every insert.
    Materialized,
    /// Computed by every read.
    Alias,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TableEngine {
    pub name: String,
    pub arguments: Vec<Expr>,
}

impl CreateTable {
    /// With no columns and no clause.
    pub fn named(name: TableName) -> Self {
        Self {
            name,
            mode: CreateMode::Create,
            temporary: false,
            cluster: None,
            columns: Vec::new(),
            indexes: Vec::new(),
            engine: None,
            partition_by: None,
            primary_key: None,
            order_by: None,
            sample_by: None,
            ttl: Vec::new(),
            settings: Vec::new(),
            comment: None,
            source: None,
        }
    }

    pub fn view_query(&self) -> Option<&Select> {
        match &self.source {
            Some(TableSource::View { query, .. }) => Some(query),
            _ => None,
        }
    }
}

impl CreateMode {
    pub fn replaces(self) -> bool {
        matches!(self, Self::OrReplace | Self::Replace)
    }
}

impl ColumnDefinition {
    pub fn kind(&self) -> Option<DefaultKind> {
        self.default.as_ref().map(|(kind, _)| *kind)
    }

    pub fn expression(&self) -> Option<&Expr> {
        self.default.as_ref().map(|(_, expr)| expr)
    }
}

impl From<Column> for ColumnDefinition {
    fn from(Column { name, data_type }: Column) -> Self {
        Self { name, data_type: Some(data_type), default: None, comment: None, codec: None, ttl: None }
    }
}

impl DefaultKind {
    pub const ALL: [Self; 3] = [Self::Default, Self::Materialized, Self::Alias];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Default => "DEFAULT",
            Self::Materialized => "MATERIALIZED",
            Self::Alias => "ALIAS",
        }
    }
}

impl TableEngine {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), arguments: Vec::new() }
    }
}
