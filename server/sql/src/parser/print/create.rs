//! Definitions as text.

use std::fmt::{self, Display, Formatter};

use super::query::Bare;
use super::statement::on_cluster;
use super::{Name, clause, flag, joined, list, string};
use crate::parser::literal::write_quoted;
use crate::parser::{ColumnDefinition, CreateDatabase, CreateMode, CreateTable, Expr, TableEngine, TableSource};

impl Display for ColumnDefinition {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write_quoted(out, self.name.as_bytes(), '`')?;
        clause(" ", self.data_type.as_ref()).fmt(out)?;
        if let Some((kind, expr)) = &self.default {
            write!(out, " {} {}", kind.keyword(), Bare(expr))?;
        }
        clause(" COMMENT ", self.comment.as_deref().map(string)).fmt(out)?;
        clause(" ", self.codec.as_ref()).fmt(out)?;
        clause(" TTL ", self.ttl.as_ref().map(Bare)).fmt(out)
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
        let columns = self.elements().join(",\n    ");
        format!("{}\n(\n    {columns}\n){}{}", self.head(), self.engine_clauses("\n"), self.tail("\n"))
    }

    /// What stands in the brackets.
    fn elements(&self) -> Vec<String> {
        let indexes = self.indexes.iter().map(|index| format!("INDEX {index}"));
        self.columns.iter().map(ToString::to_string).chain(indexes).collect()
    }

    fn head(&self) -> String {
        let verb = match self.mode {
            CreateMode::Create | CreateMode::IfNotExists => "CREATE",
            CreateMode::OrReplace => "CREATE OR REPLACE",
            CreateMode::Replace => "REPLACE",
        };
        let kind = match &self.source {
            Some(TableSource::View { .. }) => "VIEW",
            Some(TableSource::Materialized(_)) => "MATERIALIZED VIEW",
            _ => "TABLE",
        };
        let to = clause(" TO ", self.target());
        let temporary = flag("TEMPORARY ", self.temporary);
        let if_not_exists = flag("IF NOT EXISTS ", self.mode == CreateMode::IfNotExists);
        format!("{verb} {temporary}{kind} {if_not_exists}{}{}{to}", self.name, on_cluster(&self.cluster))
    }

    /// The engine, its keys and its settings, each with `separator` before it.
    pub fn engine_clauses(&self, separator: &str) -> String {
        let key = |key: &Option<Expr>| key.as_ref().map(|key| Bare(key).to_string());
        let clauses = [
            ("ENGINE =", self.engine.as_ref().map(ToString::to_string)),
            ("PARTITION BY", key(&self.partition_by)),
            ("PRIMARY KEY", key(&self.primary_key)),
            ("ORDER BY", key(&self.order_by)),
            ("SAMPLE BY", key(&self.sample_by)),
            ("TTL", list(&self.ttl).map(|rules| rules.to_string())),
            ("SETTINGS", list(&self.settings).map(|settings| settings.to_string())),
        ];
        clauses.into_iter().filter_map(|(keywords, text)| Some(format!("{separator}{keywords} {}", text?))).collect()
    }

    fn tail(&self, separator: &str) -> String {
        let first = match &self.source {
            Some(TableSource::Materialized(view)) if view.populate => Some("POPULATE".into()),
            Some(TableSource::View { names, .. }) if !names.is_empty() => {
                Some(format!("({})", joined(names.iter().map(|name| Name(name)), ", ")))
            }
            _ => None,
        };
        let comment = self.comment.as_deref().map(|comment| format!("COMMENT {}", string(comment)));
        let source = self.source.as_ref().map(|source| match source {
            TableSource::Table(table) => format!("AS {table}"),
            TableSource::Query { query, empty } => format!("{}AS {query}", flag("EMPTY ", *empty)),
            TableSource::View { query, .. } => format!("AS {query}"),
            TableSource::Materialized(view) => format!("AS {}", view.query),
        });
        [first, comment, source].into_iter().flatten().map(|text| format!("{separator}{text}")).collect()
    }
}

impl Display for CreateTable {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.head())?;
        list(&self.elements()).map_or(Ok(()), |columns| write!(out, " ({columns})"))?;
        write!(out, "{}{}", self.engine_clauses(" "), self.tail(" "))
    }
}

impl CreateDatabase {
    /// The layout of `SHOW CREATE DATABASE`.
    pub fn pretty(&self, engine: &str) -> String {
        let comment = clause("\nCOMMENT ", self.comment.as_deref().map(string));
        format!("CREATE DATABASE {}\nENGINE = {engine}{comment}", Name(&self.name))
    }
}

impl Display for CreateDatabase {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let if_not_exists = flag("IF NOT EXISTS ", self.if_not_exists);
        let comment = clause(" COMMENT ", self.comment.as_deref().map(string));
        write!(out, "CREATE DATABASE {if_not_exists}{}{}{comment}", Name(&self.name), on_cluster(&self.cluster))
    }
}
