//! SHOW, DESCRIBE, EXISTS and EXPLAIN.

use std::sync::Arc;

use rafthouse_types::{Code, DataType, Error, Result, bail};

use super::ddl::table_of_kind;
use crate::catalog::{Table, database_engine};
use crate::listing::{Listing, column, text_or_empty};
use crate::parser::{
    self, ColumnDefinition, DefaultKind, Described, ExplainKind, Expr, Listed, Select, Show, Statement, TableKind,
    TableName,
};
use crate::query::{self, Rows};
use crate::scope::Scope;

const COLUMN_FIELDS: &str = "name AS field, type, \
    toLowCardinality(if(startsWith(type, 'Nullable(') OR startsWith(type, 'LowCardinality(Nullable('), 'YES', 'NO')) \
    AS `null`, multiIf(is_in_primary_key, 'PRI SOR', is_in_sorting_key, 'SOR', materialize('')) AS key, \
    nullIf(default_expression, '') AS default, '' AS extra";

/// Answers with a query of a system table, as ClickHouse does.
pub async fn list(scope: &Arc<Scope>, Show { listed, pattern, filter, limit }: Show) -> Result<Rows> {
    let source = |table: &str, condition: String| format!("system.{table} WHERE {condition}");
    let all = |table: &str| source(table, "1".into());
    let is = |column: &str, text: &str| format!("{column} = {}", Expr::string(text));
    let (columns, source, name) = match listed {
        Listed::Databases => ("name".into(), all("databases"), "name"),
        Listed::Tables { full, temporary, database } => {
            let database = scope.engine.catalog.database(database.as_ref().unwrap_or(&scope.context.database))?.name;
            let condition = if temporary { "is_temporary".into() } else { is("database", &database) };
            (if full { "name, engine" } else { "name" }.into(), source("tables", condition), "name")
        }
        Listed::Columns { full, table } => {
            let id = scope.table(&table)?.id.clone();
            let more = if full { ", NULL AS collation, comment, '' AS privileges" } else { "" };
            let condition = format!("{} AND {}", is("database", &id.database), is("`table`", &id.table));
            (format!("{COLUMN_FIELDS}{more}"), source("columns", condition), "name")
        }
        Listed::Settings { changed } => {
            ("name, type, value".into(), source("settings", if changed { "changed" } else { "1" }.into()), "name")
        }
        Listed::Setting(name) => ("value".into(), source("settings", is("name", &name)), "name"),
        Listed::Functions => ("*".into(), all("functions"), "name"),
        Listed::Engines => ("*".into(), all("table_engines"), "name"),
        Listed::Clusters => ("DISTINCT cluster".into(), all("clusters"), "cluster"),
    };
    let pattern = pattern.map(|pattern| format!(" AND {name} {pattern}")).unwrap_or_default();
    let filter = filter.map(|filter| format!(" AND ({filter})")).unwrap_or_default();
    let limit = limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default();
    query::select(scope, parse(&format!("SELECT {columns} FROM {source}{pattern}{filter} ORDER BY {name}{limit}"))?)
        .await
}

fn parse(sql: &str) -> Result<Box<Select>> {
    match parser::parse(sql.as_bytes(), sql.len())?.statement {
        Statement::Select(select) => Ok(select),
        other => bail!(LOGICAL_ERROR, "{other} is not a query"),
    }
}

pub fn create_database(scope: &Scope, name: &str) -> Result<Rows> {
    strings("statement", &[scope.engine.catalog.database(name)?.pretty(database_engine(name))])
}

pub fn create_table(scope: &Scope, kind: TableKind, name: &TableName) -> Result<Rows> {
    strings("statement", &[defined_table(scope, kind, name)?.definition()?.pretty()])
}

/// Finds a table for the sake of its definition.
pub fn defined_table(scope: &Scope, kind: TableKind, name: &TableName) -> Result<Arc<Table>> {
    table_of_kind(scope, kind, name).map_err(|missing| {
        if missing.code == Code::UNKNOWN_TABLE && kind != TableKind::Temporary {
            Error::new(Code::CANNOT_GET_CREATE_TABLE_QUERY, missing.message)
        } else {
            missing
        }
    })
}

pub async fn describe(scope: &Arc<Scope>, described: Described) -> Result<Rows> {
    let query = match described {
        Described::Table(name) => return description(scope, scope.table(&name)?.definition()?.columns.clone()),
        Described::Query(query) => query,
        function @ Described::Function { .. } => parse(&format!("SELECT * FROM {function}"))?,
    };
    description(scope, query::describe(scope, query).await?.into_iter().map(Into::into).collect())
}

/// Clients count on exactly these seven columns.
fn description(scope: &Scope, declared: Vec<ColumnDefinition>) -> Result<Rows> {
    let type_name = |column: &ColumnDefinition| column.data_type.as_ref().map(|own| scope.context.type_name(own));
    let rows: Vec<_> = declared.into_iter().map(|column| (type_name(&column), column)).collect();
    let columns = [
        column("name", DataType::String, |(_, column): &(_, ColumnDefinition)| column.name.as_str().into()),
        column("type", DataType::String, |(name, _): &(Option<String>, _)| text_or_empty(name.as_ref())),
        column("default_type", DataType::String, |(_, column)| text_or_empty(column.kind().map(DefaultKind::keyword))),
        column("default_expression", DataType::String, |(_, column)| text_or_empty(column.expression())),
        column("comment", DataType::String, |(_, column)| text_or_empty(column.comment.as_ref())),
        column("codec_expression", DataType::String, |(_, column)| {
            text_or_empty(column.codec.as_ref().map(|codec| codec.list()))
        }),
        column("ttl_expression", DataType::String, |(_, column)| text_or_empty(column.ttl.as_ref())),
    ];
    Listing::of(&rows, &columns).map(Rows::from)
}

pub fn exists(scope: &Scope, kind: TableKind, name: &TableName) -> Result<Rows> {
    flag(match kind {
        TableKind::Any => scope.engine.catalog.table(&scope.resolve(name)).is_ok(),
        kind => table_of_kind(scope, kind, name).is_ok(),
    })
}

pub async fn explain(scope: &Arc<Scope>, kind: ExplainKind, query: Box<Select>) -> Result<Rows> {
    let text = match kind {
        ExplainKind::Syntax => {
            let text = query.to_string();
            query::describe(scope, query).await.map(|_| text)?
        }
        ExplainKind::Indexes => {
            *scope.index_report.lock() = Some(String::new());
            query::explain(scope, query).await? + &scope.index_report.lock().take().unwrap_or_default()
        }
        ExplainKind::Plan | ExplainKind::Pipeline => query::explain(scope, query).await?,
    };
    strings("explain", &text.lines().map(String::from).collect::<Vec<_>>())
}

pub fn flag(value: bool) -> Result<Rows> {
    Listing::of(&[value], &[column("result", DataType::UInt8, |&value: &bool| value.into())]).map(Rows::from)
}

fn strings(name: &str, values: &[String]) -> Result<Rows> {
    Listing::of(values, &[column(name, DataType::String, |value: &String| value.as_str().into())]).map(Rows::from)
}
