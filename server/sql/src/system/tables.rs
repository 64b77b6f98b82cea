//! What is defined on this node: databases, tables and columns.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rafthouse_mergetree::Part;
use rafthouse_types::DataType::{DateTime, String as Text, UInt8, UInt64, Uuid};
use rafthouse_types::{DataType, Value};

use super::SystemTable;
use crate::catalog::{Table, TableId, columns_named, database_engine};
use crate::listing::{column, text_or_empty};
use crate::parser::{ColumnDefinition, CreateDatabase, CreateTable, DefaultKind, Expr};
use crate::scope::Scope;
use crate::storage::{Keeping, Keys, keeping, key_text, shown_engine};

/// ClickHouse ends a directory's path with a slash.
pub fn directory(path: &Path) -> Value {
    format!("{}/", path.display()).into()
}

/// Databases and tables go by their names alone, as in ClickHouse's `Ordinary` databases.
fn no_uuid<R>(_: &R) -> Value {
    Uuid.default_value()
}

/// The catalog's tables, and then the session's.
pub fn all_tables(scope: &Scope) -> Vec<Arc<Table>> {
    [scope.engine.catalog.tables(), scope.session.tables()].concat()
}

struct DatabaseRow {
    create: CreateDatabase,
    data_path: PathBuf,
    metadata_path: PathBuf,
}

pub fn databases() -> Arc<Table> {
    let list = |scope: &Scope| {
        let catalog = &scope.engine.catalog;
        let row = |create: CreateDatabase| DatabaseRow {
            data_path: catalog.store.database_dir(&create.name),
            metadata_path: catalog.store.tables_metadata(&create.name),
            create,
        };
        catalog.databases().into_iter().map(row).collect()
    };
    let columns = vec![
        column("name", Text, |row: &DatabaseRow| row.create.name.as_str().into()),
        column("engine", Text, |row| database_engine(&row.create.name).into()),
        column("data_path", Text, |row| directory(&row.data_path)),
        column("metadata_path", Text, |row| directory(&row.metadata_path)),
        column("uuid", Uuid, no_uuid),
        column("engine_full", Text, |row| database_engine(&row.create.name).into()),
        column("comment", Text, |row| text_or_empty(row.create.comment.as_ref())),
        column("is_external", UInt8, |_| false.into()),
        column("database", Text, |row| row.create.name.as_str().into()),
    ];
    SystemTable::new("SystemDatabases", list, columns).named("databases")
}

pub struct TableRow {
    pub table: Arc<Table>,
    metadata_path: Option<PathBuf>,
    pub data_paths: Vec<PathBuf>,
    storage_policy: Option<String>,
    parts: Option<Arc<[Arc<Part>]>>,
    /// The materialized views that take its inserts.
    views: Vec<Arc<Table>>,
    /// Rows and bytes.
    pub size: Option<(u64, u64)>,
}

impl TableRow {
    pub fn list(scope: &Scope) -> Vec<Self> {
        let store = &scope.engine.catalog.store;
        let row = |table: Arc<Table>| {
            let (storage, place) = (table.storage().ok(), table.place.as_ref());
            let (parts, tree) = (storage.and_then(|storage| storage.parts()), storage.and_then(|it| it.tree()));
            let is_local = table.definition().is_ok_and(|create| keeping(create) == Keeping::Local);
            let own_dir = || Vec::from_iter(place.filter(|_| is_local).map(|place| store.table_dir(place)));
            Self {
                metadata_path: place.map(|_| store.table_metadata(&table.id)),
                data_paths: tree.map_or_else(own_dir, |tree| tree.table.data_paths()),
                storage_policy: tree.map(|tree| tree.table.schema().settings().storage_policy.clone()),
                size: storage.and_then(|storage| storage.size()),
                views: scope.engine.catalog.views_of(&table.id),
                parts,
                table,
            }
        };
        all_tables(scope).into_iter().map(row).collect()
    }

    /// Some text of the table's definition.
    pub fn defined(&self, text: fn(&CreateTable) -> Option<String>) -> Value {
        text_or_empty(self.table.definition().ok().and_then(text))
    }

    fn of_views(&self, name: fn(&TableId) -> &str) -> Value {
        Value::List(self.views.iter().map(|view| name(&view.id).into()).collect())
    }

    fn total(&self, measure: fn(&Part) -> u64) -> Value {
        self.parts.as_ref().map(|parts| parts.iter().map(|part| measure(part)).sum::<u64>()).into()
    }

    fn modified(&self) -> Option<u32> {
        let time = self.metadata_path.as_ref()?.metadata().ok()?.modified().ok()?;
        time.duration_since(UNIX_EPOCH).ok()?.as_secs().try_into().ok()
    }
}

pub fn tables() -> Arc<Table> {
    let texts = || DataType::array(Text);
    let columns = vec![
        column("database", Text, |row: &TableRow| row.table.id.database.as_str().into()),
        column("name", Text, |row| row.table.id.table.as_str().into()),
        column("uuid", Uuid, no_uuid),
        column("engine", Text, |row| row.defined(|create| shown_engine(create).map(String::from))),
        column("is_temporary", UInt8, |row| row.table.id.is_temporary().into()),
        column("data_paths", texts(), |row| Value::List(row.data_paths.iter().map(|it| directory(it)).collect())),
        column("metadata_path", Text, |row| text_or_empty(row.metadata_path.as_deref().map(Path::display))),
        column("metadata_modification_time", DateTime(None), |row| row.modified().unwrap_or(0).into()),
        column("dependencies_database", texts(), |row| row.of_views(|id| &id.database)),
        column("dependencies_table", texts(), |row| row.of_views(|id| &id.table)),
        column("create_table_query", Text, |row| text_or_empty(row.table.definition().ok())),
        column("engine_full", Text, |row| {
            row.defined(|create| create.engine_clauses(" ").strip_prefix(" ENGINE = ").map(String::from))
        }),
        column("as_select", Text, |row| row.defined(|create| create.query().map(ToString::to_string))),
        column("partition_key", Text, |row| row.defined(|create| Some(key_text(Keys::of(create).partition)))),
        column("sorting_key", Text, |row| row.defined(|create| Some(key_text(&Keys::of(create).sorting)))),
        column("primary_key", Text, |row| row.defined(|create| Some(key_text(Keys::of(create).primary)))),
        column("sampling_key", Text, |row| row.defined(|create| Some(key_text(Keys::of(create).sampling)))),
        column("storage_policy", Text, |row| text_or_empty(row.storage_policy.as_ref())),
        column("total_rows", UInt64.nullable(), |row| row.size.map(|(rows, _)| rows).into()),
        column("total_bytes", UInt64.nullable(), |row| row.size.map(|(_, bytes)| bytes).into()),
        column("total_bytes_uncompressed", UInt64.nullable(), |row| row.total(Part::data_uncompressed_bytes)),
        column("parts", UInt64.nullable(), |row| row.total(|_| 1)),
        column("active_parts", UInt64.nullable(), |row| row.total(|_| 1)),
        column("total_marks", UInt64.nullable(), |row| row.total(Part::marks)),
        column("comment", Text, |row| row.defined(|create| create.comment.clone())),
        column("target_database", Text, |row| text_or_empty(row.table.target_id().map(|id| id.database))),
        column("target_table", Text, |row| text_or_empty(row.table.target_id().map(|id| id.table))),
        column("table", Text, |row| row.table.id.table.as_str().into()),
    ];
    SystemTable::new("SystemTables", TableRow::list, columns).named("tables")
}

pub struct ColumnRow {
    pub table: Arc<Table>,
    pub declared: ColumnDefinition,
    pub position: u64,
    /// Whether the partition, sorting, primary and sampling keys read the column.
    pub in_keys: [bool; 4],
}

impl ColumnRow {
    pub fn list(scope: &Scope) -> Vec<Self> {
        all_tables(scope).iter().flat_map(Self::of).collect()
    }

    fn of(table: &Arc<Table>) -> Vec<Self> {
        let Ok(create) = table.definition() else { return Vec::new() };
        let positions: HashMap<_, _> =
            create.columns.iter().zip(0..).map(|(column, index)| (&*column.name, index)).collect();
        let row = |(declared, position): (&ColumnDefinition, u64)| Self {
            table: table.clone(),
            declared: declared.clone(),
            position,
            in_keys: [false; 4],
        };
        let mut rows: Vec<_> = create.columns.iter().zip(1..).map(row).collect();
        let Keys { partition, sorting, primary, sampling } = Keys::of(create);
        for (key, elements) in [partition, &sorting, primary, sampling].into_iter().enumerate() {
            for index in elements.iter().flat_map(|element: &Expr| columns_named(element, &positions)) {
                rows[index].in_keys[key] = true;
            }
        }
        rows
    }

    fn values_type(&self) -> &DataType {
        self.declared.data_type.as_ref().map_or(&DataType::Nothing, DataType::non_nullable)
    }

    pub fn octet_length(&self) -> Value {
        match self.values_type() {
            DataType::FixedString(length) => (*length as u64).into(),
            _ => Value::Null,
        }
    }

    /// Precision, its radix, and scale.
    pub fn numeric(&self, fact: usize) -> Value {
        let facts: [u64; 3] = match self.values_type() {
            DataType::UInt8 | DataType::Int8 | DataType::Bool => [8, 2, 0],
            DataType::UInt16 | DataType::Int16 => [16, 2, 0],
            DataType::UInt32 | DataType::Int32 => [32, 2, 0],
            DataType::UInt64 | DataType::Int64 => [64, 2, 0],
            DataType::Decimal { precision, scale } => [(*precision).into(), 10, (*scale).into()],
            _ => return Value::Null,
        };
        facts[fact].into()
    }

    pub fn datetime_precision(&self) -> Value {
        match self.values_type() {
            DataType::Date | DataType::Date32 | DateTime(_) => 0_u64.into(),
            DataType::DateTime64 { scale, .. } => u64::from(*scale).into(),
            _ => Value::Null,
        }
    }
}

pub fn columns() -> Arc<Table> {
    let columns = vec![
        column("database", Text, |row: &ColumnRow| row.table.id.database.as_str().into()),
        column("table", Text, |row| row.table.id.table.as_str().into()),
        column("name", Text, |row| row.declared.name.as_str().into()),
        column("type", Text, |row| text_or_empty(row.declared.data_type.as_ref())),
        column("position", UInt64, |row| row.position.into()),
        column("default_kind", Text, |row| text_or_empty(row.declared.kind().map(DefaultKind::keyword))),
        column("default_expression", Text, |row| text_or_empty(row.declared.expression())),
        column("comment", Text, |row| text_or_empty(row.declared.comment.as_ref())),
        column("is_in_partition_key", UInt8, |row| row.in_keys[0].into()),
        column("is_in_sorting_key", UInt8, |row| row.in_keys[1].into()),
        column("is_in_primary_key", UInt8, |row| row.in_keys[2].into()),
        column("is_in_sampling_key", UInt8, |row| row.in_keys[3].into()),
        column("compression_codec", Text, |row| text_or_empty(row.declared.codec.as_ref())),
        column("character_octet_length", UInt64.nullable(), ColumnRow::octet_length),
        column("numeric_precision", UInt64.nullable(), |row| row.numeric(0)),
        column("numeric_precision_radix", UInt64.nullable(), |row| row.numeric(1)),
        column("numeric_scale", UInt64.nullable(), |row| row.numeric(2)),
        column("datetime_precision", UInt64.nullable(), ColumnRow::datetime_precision),
        column("column", Text, |row| row.declared.name.as_str().into()),
    ];
    SystemTable::new("SystemColumns", ColumnRow::list, columns).named("columns")
}
