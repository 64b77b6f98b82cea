//! The syntax tree. It holds only what rafthouse carries out: the parser refuses the rest by name.
//!
//! Statements, queries and expressions print (`Display`) as canonical SQL that parses back to an equal tree.

use rafthouse_types::DataType;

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
    Optimize(Optimize),
    /// `SYSTEM SYNC REPLICA table`.
    SyncReplica(TableName),
    ShowDatabases,
    /// `SHOW TABLES [FROM database]`.
    ShowTables(Option<String>),
    ShowCreateTable(TableName),
    /// `DESCRIBE [TABLE] table`.
    Describe(TableName),
    ExistsTable(TableName),
    ExistsDatabase(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TableName {
    /// `None` stands for the current database.
    pub database: Option<String>,
    pub table: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    pub name: String,
    pub value: Literal,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Insert {
    pub table: TableName,
    /// `None` stands for all columns.
    pub columns: Option<Vec<String>>,
    pub source: InsertSource,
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
pub struct CreateDatabase {
    pub name: String,
    pub if_not_exists: bool,
    pub cluster: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CreateTable {
    pub name: TableName,
    pub if_not_exists: bool,
    pub cluster: Option<String>,
    pub columns: Vec<ColumnDefinition>,
    /// `None` when there is no `ENGINE` clause.
    pub engine: Option<TableEngine>,
    /// Keys are kept as written; [`Expr::key_elements`] gives their elements.
    pub partition_by: Option<Expr>,
    pub primary_key: Option<Expr>,
    pub order_by: Option<Expr>,
    pub settings: Vec<Setting>,
    pub comment: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ColumnDefinition {
    pub name: String,
    /// Already `Nullable` when the column was declared `NULL`. `None` only with a `default`, whose type it takes.
    pub data_type: Option<DataType>,
    pub default: Option<Expr>,
    pub comment: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TableEngine {
    pub name: String,
    pub arguments: Vec<Expr>,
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
    pub name: TableName,
    pub if_exists: bool,
    pub cluster: Option<String>,
    pub sync: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Optimize {
    pub table: TableName,
    pub partition: Option<Partition>,
    pub is_final: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Partition {
    /// `PARTITION ID '202401'`.
    Id(String),
    /// `PARTITION 202401`, `PARTITION ('a', 1)`: the key's value; [`Expr::key_elements`] gives its elements.
    Value(Expr),
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Select {
    /// `WITH expression AS name`: each is an [`Expr::Alias`].
    pub with: Vec<Expr>,
    pub distinct: bool,
    pub columns: Vec<Expr>,
    pub from: Option<Relation>,
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    pub order_by: Vec<OrderBy>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
}

/// What a `FROM` names.
#[derive(Debug, Clone, PartialEq)]
pub struct Relation {
    pub source: RelationSource,
    pub alias: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RelationSource {
    Table(TableName),
    Function { name: String, arguments: Vec<Expr> },
    Subquery(Box<Select>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum GroupBy {
    All,
    Keys(Vec<Expr>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct OrderBy {
    /// `None` is `ORDER BY ALL`.
    pub key: Option<Expr>,
    pub descending: bool,
    pub nulls_first: bool,
}

/// An expression in ClickHouse's form: operators, `CASE`, `CAST`, `INTERVAL` and tuples are all function calls.
#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Literal(Literal),
    /// `column`, `table.column` or `database.table.column`.
    Identifier(Vec<String>),
    /// `*`, with the parts of its qualifier if it has one.
    Asterisk(Vec<String>),
    Function(Box<Function>),
    Alias(Box<Expr>, String),
    Subquery(Box<Select>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Function {
    /// As written; an operator has ClickHouse's name for it (`plus`, `equals`, `and`).
    pub name: String,
    /// The first list of `quantile(0.9)(x)`.
    pub parameters: Vec<Expr>,
    pub arguments: Vec<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    UInt(u64),
    /// Always negative.
    Int(i64),
    Float(f64),
    /// Any bytes, with escapes resolved.
    String(Vec<u8>),
}

impl Expr {
    pub fn call(name: impl Into<String>, arguments: Vec<Expr>) -> Expr {
        Expr::Function(Box::new(Function { name: name.into(), parameters: Vec::new(), arguments }))
    }

    pub fn column(name: impl Into<String>) -> Expr {
        Expr::Identifier(vec![name.into()])
    }

    pub fn string(bytes: impl Into<Vec<u8>>) -> Expr {
        Expr::Literal(Literal::String(bytes.into()))
    }

    /// The elements of a key: those of a tuple (`tuple()` has none), or else the expression itself.
    pub fn key_elements(&self) -> &[Expr] {
        match self {
            Expr::Function(function) if function.name == "tuple" => &function.arguments,
            other => std::slice::from_ref(other),
        }
    }

    /// The expressions directly below this one. A subquery is a scope of its own and has none.
    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        let (first, second): (&[Expr], &[Expr]) = match self {
            Expr::Function(function) => (&function.parameters, &function.arguments),
            Expr::Alias(inner, _) => (std::slice::from_ref(inner), &[]),
            _ => (&[], &[]),
        };
        first.iter().chain(second)
    }
}

impl Select {
    /// The expressions of every clause but `WITH` and `FROM`.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let keys = match &self.group_by {
            Some(GroupBy::Keys(keys)) => keys.as_slice(),
            _ => &[],
        };
        let order = self.order_by.iter().filter_map(|order| order.key.as_ref());
        let clauses = self.columns.iter().chain(&self.filter).chain(keys).chain(&self.having);
        clauses.chain(order).chain(&self.limit).chain(&self.offset)
    }
}

impl Setting {
    /// The value as it would be written in a URL: a string without its quotes, anything else as in SQL.
    pub fn text(&self) -> String {
        match &self.value {
            Literal::String(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            other => other.to_string(),
        }
    }
}
