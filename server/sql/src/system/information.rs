//! SQL's INFORMATION_SCHEMA. As in ClickHouse, every name is there in lower and in upper case.

use std::sync::Arc;

use rafthouse_types::DataType::{String as Text, UInt64};
use rafthouse_types::Value;

use super::tables::{ColumnRow, TableRow};
use super::{SystemTable, parsed_type};
use crate::catalog::{DEFAULT_DATABASE, INFORMATION_SCHEMAS, SYSTEM_DATABASE, Table, TableId};
use crate::listing::{ListedColumn, column, text_or_empty};
use crate::parser::{CreateDatabase, DefaultKind};
use crate::scope::Scope;
use crate::storage::{Storage, engine_name};

pub fn all() -> Vec<Arc<Table>> {
    let mut all = Vec::new();
    for (name, storage) in [("columns", columns()), ("schemata", schemata()), ("tables", tables()), ("views", views())]
    {
        for database in INFORMATION_SCHEMAS {
            let named = |name| Table::over(TableId::new(database, name), storage.clone());
            all.extend([name.to_owned(), name.to_uppercase()].map(named));
        }
    }
    all
}

/// `nulls` are the standard's text columns for what ClickHouse does not have.
fn view<R: Send + 'static>(
    list: fn(&Scope) -> Vec<R>,
    mut listed: Vec<ListedColumn<R>>,
    nulls: &str,
) -> Arc<dyn Storage> {
    listed.extend(nulls.split_whitespace().map(|name| column(name, Text.nullable(), |_| Value::Null)));
    let upper: Vec<_> = listed.iter().map(|listed| listed.renamed(listed.column.name.to_uppercase())).collect();
    listed.extend(upper);
    Arc::new(SystemTable::new("View", list, listed))
}

fn schemata() -> Arc<dyn Storage> {
    let listed = vec![
        column("catalog_name", Text, |database: &CreateDatabase| database.name.as_str().into()),
        column("schema_name", Text, |database| database.name.as_str().into()),
        column("schema_owner", Text, |_| DEFAULT_DATABASE.into()),
    ];
    let nulls = "default_character_set_catalog default_character_set_schema default_character_set_name sql_path";
    view(|scope| scope.engine.catalog.databases(), listed, nulls)
}

fn table_type(TableRow { table, data_paths, .. }: &TableRow) -> Value {
    match table.id.database.as_str() {
        "" => "LOCAL TEMPORARY",
        SYSTEM_DATABASE => "SYSTEM VIEW",
        database if table.has_query() || INFORMATION_SCHEMAS.contains(&database) => "VIEW",
        _ if data_paths.is_empty() => "FOREIGN TABLE",
        _ => "BASE TABLE",
    }
    .into()
}

fn table_names() -> Vec<ListedColumn<TableRow>> {
    vec![
        column("table_catalog", Text, |row: &TableRow| row.table.id.database.as_str().into()),
        column("table_schema", Text, |row| row.table.id.database.as_str().into()),
        column("table_name", Text, |row| row.table.id.table.as_str().into()),
    ]
}

fn tables() -> Arc<dyn Storage> {
    let mut listed = table_names();
    listed.extend([
        column("table_type", Text, table_type),
        column("table_rows", UInt64.nullable(), |row| row.size.map(|(rows, _)| rows).into()),
        column("data_length", UInt64.nullable(), |row| row.size.map(|(_, bytes)| bytes).into()),
        column("table_collation", Text.nullable(), |_| "utf8mb4_0900_ai_ci".into()),
        column("table_comment", Text.nullable(), |row| row.defined(|create| create.comment.clone())),
        column("engine", Text.nullable(), |row| {
            row.table.definition().ok().filter(|_| !row.table.has_query()).and_then(engine_name).into()
        }),
    ]);
    view(TableRow::list, listed, "")
}

fn views() -> Arc<dyn Storage> {
    let mut listed = table_names();
    listed.extend([
        column("view_definition", Text, |row: &TableRow| row.defined(|create| create.query().map(ToString::to_string))),
        column("check_option", Text, |_| "NONE".into()),
    ]);
    let abilities =
        ["updatable", "insertable_into", "trigger_updatable", "trigger_deletable", "trigger_insertable_into"];
    let answer = parsed_type("Enum8('NO' = 0, 'YES' = 1)");
    listed.extend(abilities.map(|ability| column(&format!("is_{ability}"), answer.clone(), |_| Value::Int(0))));
    view(|scope| TableRow::list(scope).into_iter().filter(|row| row.table.has_query()).collect(), listed, "")
}

fn columns() -> Arc<dyn Storage> {
    let listed = vec![
        column("table_catalog", Text, |row: &ColumnRow| row.table.id.database.as_str().into()),
        column("table_schema", Text, |row| row.table.id.database.as_str().into()),
        column("table_name", Text, |row| row.table.id.table.as_str().into()),
        column("column_name", Text, |row| row.declared.name.as_str().into()),
        column("ordinal_position", UInt64, |row| row.position.into()),
        column("column_default", Text, |row| text_or_empty(row.declared.expression())),
        column("is_nullable", Text, |row| {
            text_or_empty(row.declared.data_type.as_ref().map(|data_type| u8::from(data_type.is_nullable())))
        }),
        column("data_type", Text, |row| text_or_empty(row.declared.data_type.as_ref())),
        column("character_maximum_length", UInt64.nullable(), ColumnRow::octet_length),
        column("character_octet_length", UInt64.nullable(), ColumnRow::octet_length),
        column("numeric_precision", UInt64.nullable(), |row| row.numeric(0)),
        column("numeric_precision_radix", UInt64.nullable(), |row| row.numeric(1)),
        column("numeric_scale", UInt64.nullable(), |row| row.numeric(2)),
        column("datetime_precision", UInt64.nullable(), ColumnRow::datetime_precision),
        column("extra", Text.nullable(), |row| {
            text_or_empty(row.declared.kind().map(|kind| match kind {
                DefaultKind::Default => "DEFAULT_GENERATED",
                DefaultKind::Materialized => "STORED GENERATED",
                DefaultKind::Alias => "VIRTUAL GENERATED",
            }))
        }),
        column("column_comment", Text, |row| text_or_empty(row.declared.comment.as_ref())),
        column("column_type", Text, |row| text_or_empty(row.declared.data_type.as_ref())),
        column("column_key", Text, |row| if row.in_keys[2] { "PRI" } else { "" }.into()),
    ];
    let nulls = "character_set_catalog character_set_schema character_set_name collation_catalog collation_schema \
        collation_name domain_catalog domain_schema domain_name";
    view(ColumnRow::list, listed, nulls)
}
