//! The syntax tree as canonical SQL, laid out as ClickHouse lays it out. Stored definitions are this text, so it must
//! always parse back to the tree it came from.

use std::fmt::{self, Display, Formatter, Write};

use super::cursor::{is_one_of, is_reserved};
use super::literal::write_quoted;
use super::{
    ColumnDefinition, CreateDatabase, CreateTable, DropDatabase, DropTable, Expr, Function, GroupBy, Insert,
    InsertSource, Literal, Optimize, OrderBy, Partition, Relation, RelationSource, Select, Setting, Statement,
    TableEngine, TableName,
};

/// Names that are not reserved, but that some place in the grammar would take for a keyword.
const AMBIGUOUS: &[&str] = &[
    "BOTH",
    "CASE",
    "DATABASE",
    "DISTINCT",
    "FUNCTION",
    "INTERVAL",
    "LEADING",
    "RECURSIVE",
    "TABLE",
    "TOP",
    "TRAILING",
    "VALUES",
];

/// Functions that are written between their two arguments.
const INFIX: &[(&str, &str)] = &[
    ("plus", "+"),
    ("minus", "-"),
    ("multiply", "*"),
    ("divide", "/"),
    ("modulo", "%"),
    ("equals", "="),
    ("notEquals", "!="),
    ("less", "<"),
    ("greater", ">"),
    ("lessOrEquals", "<="),
    ("greaterOrEquals", ">="),
    ("like", "LIKE"),
    ("notLike", "NOT LIKE"),
    ("ilike", "ILIKE"),
    ("notILike", "NOT ILIKE"),
    ("in", "IN"),
    ("notIn", "NOT IN"),
];

fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && Literal::named_float(name).is_none()
}

/// A name as SQL: in backquotes unless it is a plain word that cannot be misread.
pub fn quote_identifier(name: &str) -> String {
    Name(name).to_string()
}

struct Name<'a>(&'a str);

impl Display for Name<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Name(name) = *self;
        if is_word(name) && !is_reserved(name) && !is_one_of(name, AMBIGUOUS) && Literal::named(name).is_none() {
            return out.write_str(name);
        }
        write_quoted(out, name.as_bytes(), '`')
    }
}

fn string(text: &str) -> impl Display {
    fmt::from_fn(move |out| write_quoted(out, text.as_bytes(), '\''))
}

fn joined<T: Display>(items: impl IntoIterator<Item = T> + Clone, separator: &str) -> impl Display {
    fmt::from_fn(move |out| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(index, item)| write!(out, "{}{item}", if index == 0 { "" } else { separator }))
    })
}

fn list<T: Display>(items: &[T]) -> Option<impl Display> {
    (!items.is_empty()).then(|| joined(items, ", "))
}

/// `keywords` and `value`, or nothing.
fn clause(keywords: &str, value: Option<impl Display>) -> impl Display {
    fmt::from_fn(move |out| value.as_ref().map_or(Ok(()), |value| write!(out, "{keywords}{value}")))
}

fn flag(keywords: &str, present: bool) -> &str {
    if present { keywords } else { "" }
}

fn on_cluster(cluster: &Option<String>) -> impl Display {
    clause(" ON CLUSTER ", cluster.as_deref().map(Name))
}

enum Notation<'a> {
    Infix(&'static str),
    Prefix(&'static str, &'a Expr),
    Postfix(&'a Expr, &'static str),
}

impl Function {
    fn notation(&self) -> Option<Notation<'_>> {
        // `* LIKE 'x'` is a pattern for column names.
        if !self.parameters.is_empty() || self.arguments.iter().any(|argument| matches!(argument, Expr::Asterisk(_))) {
            return None;
        }
        match (self.name.as_str(), self.arguments.as_slice()) {
            ("and", [_, _, ..]) => Some(Notation::Infix("AND")),
            ("or", [_, _, ..]) => Some(Notation::Infix("OR")),
            ("not", [operand]) => Some(Notation::Prefix("NOT ", operand)),
            // `-1` would be a literal.
            ("negate", [operand]) if !matches!(operand, Expr::Literal(_)) => Some(Notation::Prefix("-", operand)),
            ("isNull", [operand]) => Some(Notation::Postfix(operand, " IS NULL")),
            ("isNotNull", [operand]) => Some(Notation::Postfix(operand, " IS NOT NULL")),
            (name, [_, _]) => {
                INFIX.iter().find(|(function, _)| *function == name).map(|(_, sign)| Notation::Infix(sign))
            }
            _ => None,
        }
    }
}

/// An expression in brackets if it would otherwise mix with the operator around it.
struct Operand<'a>(&'a Expr);

impl Display for Operand<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Expr::Function(function) if function.notation().is_some() => write!(out, "({function})"),
            other => Bare(other).fmt(out),
        }
    }
}

/// An expression where an alias needs brackets.
struct Bare<'a>(&'a Expr);

impl Display for Bare<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if matches!(self.0, Expr::Alias(..)) { write!(out, "({})", self.0) } else { self.0.fmt(out) }
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.notation() {
            Some(Notation::Infix(sign)) => joined(self.arguments.iter().map(Operand), &format!(" {sign} ")).fmt(out),
            Some(Notation::Prefix(sign, operand)) => write!(out, "{sign}{}", Operand(operand)),
            Some(Notation::Postfix(operand, sign)) => write!(out, "{}{sign}", Operand(operand)),
            None => {
                if !self.reads_back_bare() {
                    write_quoted(out, self.name.as_bytes(), '`')?;
                } else if self.name != "tuple" || self.arguments.len() < 2 || !self.parameters.is_empty() {
                    out.write_str(&self.name)?;
                }
                if let Some(parameters) = list(&self.parameters) {
                    write!(out, "({parameters})")?;
                }
                write!(out, "({})", joined(&self.arguments, ", "))
            }
        }
    }
}

impl Function {
    /// Whether the name, unquoted and with a bracket after it, is read as a call of this very function.
    fn reads_back_bare(&self) -> bool {
        let keywords = ["ALL", "CASE", "DISTINCT", "FROM", "INTERVAL", "NOT", "SELECT", "WITH"];
        is_word(&self.name) && !is_one_of(&self.name, &keywords) && super::special::keeps_its_form(self)
    }
}

impl Display for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Expr::Literal(literal) => literal.fmt(out),
            Expr::Identifier(parts) => joined(parts.iter().map(|part| Name(part)), ".").fmt(out),
            Expr::Asterisk(parts) => {
                parts.iter().try_for_each(|part| write!(out, "{}.", Name(part)))?;
                out.write_char('*')
            }
            Expr::Function(function) => function.fmt(out),
            Expr::Alias(inner, alias) => write!(out, "{} AS {}", Bare(inner), Name(alias)),
            Expr::Subquery(select) => write!(out, "({select})"),
        }
    }
}

impl Display for TableName {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        joined(self.database.iter().chain([&self.table]).map(|part| Name(part)), ".").fmt(out)
    }
}

impl Display for Setting {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} = {}", Name(&self.name), self.value)
    }
}

impl Display for Relation {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.source {
            RelationSource::Table(table) => table.fmt(out),
            RelationSource::Function { name, arguments } => write!(out, "{}({})", Name(name), joined(arguments, ", ")),
            RelationSource::Subquery(select) => write!(out, "({select})"),
        }?;
        clause(" AS ", self.alias.as_deref().map(Name)).fmt(out)
    }
}

impl Display for GroupBy {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            GroupBy::All => out.write_str("ALL"),
            GroupBy::Keys(keys) => joined(keys, ", ").fmt(out),
        }
    }
}

impl Display for OrderBy {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => key.fmt(out),
            None => out.write_str("ALL"),
        }?;
        write!(out, " {}{}", if self.descending { "DESC" } else { "ASC" }, flag(" NULLS FIRST", self.nulls_first))
    }
}

impl Display for Select {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if let Some(with) = list(&self.with) {
            write!(out, "WITH {with} ")?;
        }
        write!(out, "SELECT {}{}", flag("DISTINCT ", self.distinct), joined(&self.columns, ", "))?;
        clause(" FROM ", self.from.as_ref()).fmt(out)?;
        clause(" WHERE ", self.filter.as_ref()).fmt(out)?;
        clause(" GROUP BY ", self.group_by.as_ref()).fmt(out)?;
        clause(" HAVING ", self.having.as_ref()).fmt(out)?;
        clause(" ORDER BY ", list(&self.order_by)).fmt(out)?;
        clause(" LIMIT ", self.limit.as_ref()).fmt(out)?;
        clause(" OFFSET ", self.offset.as_ref()).fmt(out)
    }
}

impl Display for ColumnDefinition {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write_quoted(out, self.name.as_bytes(), '`')?;
        clause(" ", self.data_type.as_ref()).fmt(out)?;
        clause(" DEFAULT ", self.default.as_ref().map(Bare)).fmt(out)?;
        clause(" COMMENT ", self.comment.as_deref().map(string)).fmt(out)
    }
}

impl Display for TableEngine {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        Name(&self.name).fmt(out)?;
        list(&self.arguments).map_or(Ok(()), |arguments| write!(out, "({arguments})"))
    }
}

impl CreateTable {
    /// The layout of `SHOW CREATE TABLE`: a line for each column and clause.
    pub fn pretty(&self) -> String {
        let columns = joined(&self.columns, ",\n    ");
        format!("{}\n(\n    {columns}\n){}", self.head(), self.clauses("\n"))
    }

    fn head(&self) -> String {
        let if_not_exists = flag("IF NOT EXISTS ", self.if_not_exists);
        format!("CREATE TABLE {if_not_exists}{}{}", self.name, on_cluster(&self.cluster))
    }

    /// The clauses after the columns, each with `separator` before it.
    pub fn clauses(&self, separator: &str) -> String {
        let key = |key: &Option<Expr>| key.as_ref().map(|key| Bare(key).to_string());
        let clauses = [
            ("ENGINE =", self.engine.as_ref().map(ToString::to_string)),
            ("PARTITION BY", key(&self.partition_by)),
            ("PRIMARY KEY", key(&self.primary_key)),
            ("ORDER BY", key(&self.order_by)),
            ("SETTINGS", list(&self.settings).map(|settings| settings.to_string())),
            ("COMMENT", self.comment.as_deref().map(|comment| string(comment).to_string())),
        ];
        clauses.into_iter().filter_map(|(keywords, text)| Some(format!("{separator}{keywords} {}", text?))).collect()
    }
}

impl Display for CreateTable {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({}){}", self.head(), joined(&self.columns, ", "), self.clauses(" "))
    }
}

impl Display for CreateDatabase {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let if_not_exists = flag("IF NOT EXISTS ", self.if_not_exists);
        write!(out, "CREATE DATABASE {if_not_exists}{}{}", Name(&self.name), on_cluster(&self.cluster))
    }
}

impl Display for DropDatabase {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (if_exists, sync) = (flag("IF EXISTS ", self.if_exists), flag(" SYNC", self.sync));
        write!(out, "DROP DATABASE {if_exists}{}{}{sync}", Name(&self.name), on_cluster(&self.cluster))
    }
}

impl Display for DropTable {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (if_exists, sync) = (flag("IF EXISTS ", self.if_exists), flag(" SYNC", self.sync));
        write!(out, "DROP TABLE {if_exists}{}{}{sync}", self.name, on_cluster(&self.cluster))
    }
}

impl Display for Optimize {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "OPTIMIZE TABLE {}", self.table)?;
        match &self.partition {
            Some(Partition::Id(id)) => write!(out, " PARTITION ID {}", string(id)),
            Some(Partition::Value(value)) => write!(out, " PARTITION {}", Bare(value)),
            None => Ok(()),
        }?;
        out.write_str(flag(" FINAL", self.is_final))
    }
}

/// Without the data.
impl Display for Insert {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "INSERT INTO {}", self.table)?;
        if let Some(columns) = &self.columns {
            write!(out, " ({})", joined(columns.iter().map(|column| Name(column)), ", "))?;
        }
        match &self.source {
            InsertSource::Data { format, .. } => write!(out, " FORMAT {}", Name(format)),
            InsertSource::Select(select) => write!(out, " {select}"),
        }
    }
}

impl Display for Statement {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Statement::Select(select) => select.fmt(out),
            Statement::Insert(insert) => insert.fmt(out),
            Statement::CreateDatabase(create) => create.fmt(out),
            Statement::CreateTable(create) => create.fmt(out),
            Statement::DropDatabase(drop) => drop.fmt(out),
            Statement::DropTable(drop) => drop.fmt(out),
            Statement::Optimize(optimize) => optimize.fmt(out),
            Statement::SyncReplica(table) => write!(out, "SYSTEM SYNC REPLICA {table}"),
            Statement::ShowDatabases => out.write_str("SHOW DATABASES"),
            Statement::ShowTables(database) => {
                write!(out, "SHOW TABLES{}", clause(" FROM ", database.as_deref().map(Name)))
            }
            Statement::ShowCreateTable(table) => write!(out, "SHOW CREATE TABLE {table}"),
            Statement::Describe(table) => write!(out, "DESCRIBE TABLE {table}"),
            Statement::ExistsTable(table) => write!(out, "EXISTS TABLE {table}"),
            Statement::ExistsDatabase(database) => write!(out, "EXISTS DATABASE {}", Name(database)),
        }
    }
}
