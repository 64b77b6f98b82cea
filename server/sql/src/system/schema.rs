//! What is defined on this node: databases, tables, columns and settings.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rafthouse_mergetree::Part;
use rafthouse_types::DataType::{String as Text, UInt8, UInt64};
use rafthouse_types::Value;

use super::SystemTable;
use crate::catalog::{SYSTEM_DATABASE, Table, columns_named};
use crate::listing::{column, text_or_empty};
use crate::parser::{ColumnDefinition, Expr};
use crate::scope::Scope;
use crate::settings::Description;
use crate::storage::{Keys, key_text};

pub fn one() -> Arc<Table> {
    SystemTable::new("SystemOne", |_| vec![()], vec![column("dummy", UInt8, |()| 0_u8.into())]).named("one")
}

pub fn settings() -> Arc<Table> {
    let columns = vec![
        column("name", Text, |setting: &Description| setting.name.into()),
        column("value", Text, |setting| setting.value.as_str().into()),
        column("changed", UInt8, |setting| (setting.value != setting.default).into()),
        column("description", Text, |setting| setting.doc.into()),
        column("readonly", UInt8, |_| false.into()),
        column("type", Text, |setting| setting.type_name.into()),
        column("default", Text, |setting| setting.default.as_str().into()),
    ];
    SystemTable::new("SystemSettings", |scope| scope.settings.describe(), columns).named("settings")
}

/// ClickHouse ends a directory's path with a slash.
pub fn directory(path: &Path) -> Value {
    format!("{}/", path.display()).into()
}

struct DatabaseRow {
    name: String,
    data_path: PathBuf,
    metadata_path: PathBuf,
}

pub fn databases() -> Arc<Table> {
    let list = |scope: &Scope| {
        let catalog = &scope.engine.catalog;
        let row = |name: String| DatabaseRow {
            data_path: catalog.store.database_dir(&name),
            metadata_path: catalog.store.tables_metadata(&name),
            name,
        };
        catalog.database_names().into_iter().map(row).collect()
    };
    let columns = vec![
        column("name", Text, |row: &DatabaseRow| row.name.as_str().into()),
        // Ordinary is ClickHouse's engine that keeps tables in directories of their names, without UUIDs.
        column("engine", Text, |row| if row.name == SYSTEM_DATABASE { "Memory" } else { "Ordinary" }.into()),
        column("data_path", Text, |row| directory(&row.data_path)),
        column("metadata_path", Text, |row| directory(&row.metadata_path)),
        column("comment", Text, |_| "".into()),
    ];
    SystemTable::new("SystemDatabases", list, columns).named("databases")
}

struct TableRow {
    table: Arc<Table>,
    metadata_path: Option<PathBuf>,
    parts: Option<Arc<[Arc<Part>]>>,
}

impl TableRow {
    fn key(&self, choose: for<'a> fn(Keys<'a>) -> &'a [Expr]) -> Value {
        text_or_empty(self.table.definition().ok().map(|create| key_text(choose(Keys::of(create)))))
    }

    fn engine_full(&self) -> Option<String> {
        let create = self.table.definition().ok()?.clone();
        let clauses = crate::parser::CreateTable { comment: None, ..create }.clauses(" ");
        clauses.strip_prefix(" ENGINE = ").map(String::from)
    }

    fn total(&self, measure: fn(&Part) -> u64) -> Value {
        self.parts.as_ref().map(|parts| parts.iter().map(|part| measure(part)).sum::<u64>()).into()
    }
}

pub fn tables() -> Arc<Table> {
    let list = |scope: &Scope| {
        let catalog = &scope.engine.catalog;
        let row = |table: Arc<Table>| TableRow {
            metadata_path: (table.id.database != SYSTEM_DATABASE).then(|| catalog.store.table_metadata(&table.id)),
            parts: table.storage().ok().and_then(|storage| storage.parts()),
            table,
        };
        catalog.tables().into_iter().map(row).collect()
    };
    let columns = vec![
        column("database", Text, |row: &TableRow| row.table.id.database.as_str().into()),
        column("name", Text, |row| row.table.id.table.as_str().into()),
        column("engine", Text, |row| {
            text_or_empty(row.table.definition().ok().and_then(|create| Some(&create.engine.as_ref()?.name)))
        }),
        column("is_temporary", UInt8, |_| false.into()),
        column("metadata_path", Text, |row| text_or_empty(row.metadata_path.as_deref().map(Path::display))),
        column("create_table_query", Text, |row| text_or_empty(row.table.definition().ok())),
        column("engine_full", Text, |row| text_or_empty(row.engine_full())),
        column("partition_key", Text, |row| row.key(|keys| keys.partition)),
        column("sorting_key", Text, |row| row.key(|keys| keys.sorting)),
        column("primary_key", Text, |row| row.key(|keys| keys.primary)),
        column("total_rows", UInt64.nullable(), |row| row.total(Part::rows)),
        column("total_bytes", UInt64.nullable(), |row| row.total(Part::bytes)),
        column("active_parts", UInt64.nullable(), |row| row.total(|_| 1)),
        column("total_marks", UInt64.nullable(), |row| row.total(Part::marks)),
        column("comment", Text, |row| {
            text_or_empty(row.table.definition().ok().and_then(|create| create.comment.as_ref()))
        }),
    ];
    SystemTable::new("SystemTables", list, columns).named("tables")
}

struct ColumnRow {
    table: Arc<Table>,
    declared: ColumnDefinition,
    position: u64,
    /// Whether the partition, sorting and primary keys read the column.
    in_keys: [bool; 3],
}

fn columns_of(table: &Arc<Table>) -> Vec<ColumnRow> {
    let Ok(create) = table.definition() else { return Vec::new() };
    let positions: HashMap<_, _> =
        create.columns.iter().zip(0..).map(|(column, index)| (&*column.name, index)).collect();
    let row = |(declared, position): (&ColumnDefinition, u64)| ColumnRow {
        table: table.clone(),
        declared: declared.clone(),
        position,
        in_keys: [false; 3],
    };
    let mut rows: Vec<_> = create.columns.iter().zip(1..).map(row).collect();
    let Keys { partition, sorting, primary } = Keys::of(create);
    for (key, elements) in [partition, sorting, primary].into_iter().enumerate() {
        for index in elements.iter().flat_map(|element| columns_named(element, &positions)) {
            rows[index].in_keys[key] = true;
        }
    }
    rows
}

pub fn columns() -> Arc<Table> {
    let list = |scope: &Scope| scope.engine.catalog.tables().iter().flat_map(columns_of).collect();
    let columns = vec![
        column("database", Text, |row: &ColumnRow| row.table.id.database.as_str().into()),
        column("table", Text, |row| row.table.id.table.as_str().into()),
        column("name", Text, |row| row.declared.name.as_str().into()),
        column("type", Text, |row| text_or_empty(row.declared.data_type.as_ref())),
        column("position", UInt64, |row| row.position.into()),
        column("default_kind", Text, |row| text_or_empty(row.declared.default.as_ref().map(|_| "DEFAULT"))),
        column("default_expression", Text, |row| text_or_empty(row.declared.default.as_ref())),
        column("comment", Text, |row| text_or_empty(row.declared.comment.as_ref())),
        column("is_in_partition_key", UInt8, |row| row.in_keys[0].into()),
        column("is_in_sorting_key", UInt8, |row| row.in_keys[1].into()),
        column("is_in_primary_key", UInt8, |row| row.in_keys[2].into()),
    ];
    SystemTable::new("SystemColumns", list, columns).named("columns")
}
