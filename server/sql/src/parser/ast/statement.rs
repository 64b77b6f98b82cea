//! Statements.

use super::{Alter, CreateDatabase, CreateTable, Delete, Expr, Literal, Select, Setting, TableName};
use super::{AttachTable, Check, DetachTable, SwitchMerges};

/// One statement with the clauses that belong to the request rather than to the statement.
#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    pub statement: Statement,
    /// The format of the result. The format of an insert's data is in [`InsertSource::Data`].
    pub format: Option<String>,
    /// Every query-level `SETTINGS` clause, in the order written. A table's own are in [`CreateTable::settings`].
    pub settings: Vec<Setting>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Statement {
    Select(Box<Select>),
    Insert(Insert),
    CreateDatabase(CreateDatabase),
    CreateTable(Box<CreateTable>),
    DropDatabase(DropDatabase),
    DropTable(DropTable),
    RenameDatabase(RenameDatabase),
    RenameTables(RenameTables),
    Alter(Alter),
    Delete(Delete),
    Check(Check),
    DetachTable(DetachTable),
    AttachTable(AttachTable),
    SwitchMerges(SwitchMerges),
    Truncate(Truncate),
    Optimize(Optimize),
    SyncReplica(SyncReplica),
    Cluster(super::ClusterChange),
    Set(Vec<Assignment>),
    Use(String),
    /// `SYSTEM FLUSH LOGS`.
    FlushLogs,
    /// `SYSTEM FLUSH DISTRIBUTED table`.
    FlushDistributed(TableName),
    /// `KILL QUERY WHERE condition`.
    KillQuery(Expr, KillMode),
    KillMutation(Expr, KillMode),
    ShowProcesslist,
    Show(Box<Show>),
    ShowCreateDatabase(String),
    ShowCreateTable(TableKind, TableName),
    Describe(Described),
    ExistsDatabase(String),
    ExistsTable(TableKind, TableName),
    Explain(ExplainKind, Box<Select>),
}

/// The words before a table's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableKind {
    /// `TABLE`, which a view and a temporary table answer to as well.
    Any,
    Temporary,
    View,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KillMode {
    Async,
    /// Waits for the statements to end.
    Sync,
    /// Only lists them.
    Test,
}

impl KillMode {
    pub const ALL: [Self; 3] = [Self::Async, Self::Sync, Self::Test];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Async => "ASYNC",
            Self::Sync => "SYNC",
            Self::Test => "TEST",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Insert {
    pub target: InsertTarget,
    pub columns: InsertColumns,
    pub source: InsertSource,
}

#[derive(Debug, Clone, PartialEq)]
pub enum InsertTarget {
    Table(TableName),
    Function { name: String, arguments: Vec<Expr> },
}

#[derive(Debug, Clone, PartialEq)]
pub enum InsertColumns {
    Listed(Vec<String>),
    /// `(* EXCEPT (a, b))`. With no names it is an insert without a list.
    AllExcept(Vec<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum InsertSource {
    /// Rows in `format` (`VALUES` is the format `Values`), which start at byte `offset` of the parser's input.
    Data {
        format: String,
        offset: usize,
    },
    Select(Box<Select>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct DropDatabase {
    pub name: String,
    pub if_exists: bool,
    pub cluster: Option<String>,
    pub sync: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DropTable {
    pub kind: TableKind,
    pub names: Vec<TableName>,
    pub if_exists: bool,
    pub cluster: Option<String>,
    pub sync: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RenameDatabase {
    pub from: String,
    pub to: String,
    pub if_exists: bool,
    pub cluster: Option<String>,
}

/// `RENAME TABLE` or `EXCHANGE TABLES`.
#[derive(Debug, Clone, PartialEq)]
pub struct RenameTables {
    pub exchange: bool,
    /// Each applies to the names that those before it have left.
    pub renamings: Vec<Renaming>,
    pub cluster: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Renaming {
    pub from: TableName,
    pub to: TableName,
    pub if_exists: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Truncate {
    pub kind: TableKind,
    pub name: TableName,
    pub if_exists: bool,
    pub cluster: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Optimize {
    pub table: TableName,
    pub cluster: Option<String>,
    pub partition: Option<Partition>,
    pub is_final: bool,
    /// What follows `DEDUPLICATE BY`: names and matchers. Empty for a bare `DEDUPLICATE`.
    pub deduplicate: Option<Vec<Expr>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Partition {
    /// `PARTITION ID '202401'`.
    Id(String),
    /// `PARTITION 202401`, `PARTITION ('a', 1)`: the key's value; [`Expr::key_elements`] gives its elements.
    Value(Expr),
}

/// `SYSTEM SYNC REPLICA`.
#[derive(Debug, Clone, PartialEq)]
pub struct SyncReplica {
    pub table: TableName,
    pub cluster: Option<String>,
}

/// One element of a `SET`.
#[derive(Debug, Clone, PartialEq)]
pub struct Assignment {
    pub name: String,
    /// `None` is `DEFAULT`.
    pub value: Option<Literal>,
}

/// A `SHOW` that lists things.
#[derive(Debug, Clone, PartialEq)]
pub struct Show {
    pub listed: Listed,
    pub pattern: Option<Pattern>,
    pub filter: Option<Expr>,
    pub limit: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Listed {
    Databases,
    Tables { full: bool, temporary: bool, database: Option<String> },
    Columns { full: bool, table: TableName },
    Settings { changed: bool },
    Setting(String),
    Functions,
    Engines,
    Clusters,
}

/// `[NOT] LIKE 'text'` or `[NOT] ILIKE 'text'`.
#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    pub negated: bool,
    pub any_case: bool,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Described {
    Table(TableName),
    Function { name: String, arguments: Vec<Expr> },
    Query(Box<Select>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExplainKind {
    Syntax,
    Plan,
    /// The plan, with `indexes = 1`.
    Indexes,
    Pipeline,
}
