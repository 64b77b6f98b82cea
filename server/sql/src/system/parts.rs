//! The parts of this node's tables, the work on them, and what has been detached.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures::FutureExt;
use rafthouse_mergetree::{self as mergetree, Activity, ColumnSizes, Detached, Part, PartName, Summary};
use rafthouse_types::DataType::{self, Date, DateTime, Float64, Int64, String as Text, UInt8, UInt32, UInt64};
use rafthouse_types::{Result, Value};

use super::tables::directory;
use super::{Lister, SystemTable, parsed_type};
use crate::catalog::{self, Table};
use crate::listing::{ListedColumn, column, text_or_empty};
use crate::node::blocking;
use crate::scope::Scope;

/// A table of the MergeTree family.
#[derive(Clone)]
struct Owner {
    table: Arc<Table>,
    engine: &'static str,
    tree: Arc<mergetree::Table>,
}

fn owners(scope: &Scope) -> Vec<Owner> {
    let owner = |table: &Arc<Table>| {
        let tree = table.storage().ok()?.tree()?;
        Some(Owner { table: table.clone(), engine: tree.engine, tree: tree.table.clone() })
    };
    scope.engine.catalog.tables().iter().filter_map(owner).collect()
}

/// For rows that take file operations to list.
fn on_disk<R: Send + 'static>(rows_of: fn(Owner) -> Result<Vec<R>>) -> Lister<R> {
    Box::new(move |read| {
        let owners = owners(read.scope);
        let list = move || owners.into_iter().map(rows_of).collect::<Result<Vec<_>>>();
        async move { Ok(blocking(list).await?.into_iter().flatten().collect()) }.boxed()
    })
}

fn seconds(unix_ms: i64) -> Value {
    ((unix_ms / 1000) as u32).into()
}

struct PartRow {
    owner: Owner,
    summary: Summary,
    /// Present if it is active.
    part: Option<Arc<Part>>,
}

impl AsRef<Self> for PartRow {
    fn as_ref(&self) -> &Self {
        self
    }
}

fn parts_of(owner: Owner) -> Vec<PartRow> {
    let (active, inactive) = owner.tree.active_and_inactive();
    let row = |summary, part| PartRow { owner: owner.clone(), summary, part };
    let active = active.iter().map(|part| row(part.summary(), Some(part.clone())));
    let mut rows: Vec<_> = active.chain(inactive.into_iter().map(|summary| row(summary, None))).collect();
    rows.sort_by(|a, b| a.summary.name.cmp(&b.summary.name));
    rows
}

fn part_columns<R: AsRef<PartRow>>() -> Vec<ListedColumn<R>> {
    fn of(row: &impl AsRef<PartRow>) -> &Summary {
        &row.as_ref().summary
    }
    let bytes: fn(&R) -> Value = |row| of(row).on_disk().map_or(0, |(_, bytes)| bytes).into();
    let key_bytes: fn(&R) -> Value =
        |row| row.as_ref().part.as_ref().map_or(0, |part| part.primary_key_bytes_in_memory()).into();
    vec![
        column("partition", Text, |row| of(row).partition.as_str().into()),
        column("name", Text, |row| of(row).name.to_string().into()),
        column("part_type", Text, |row| of(row).part_type.into()),
        column("active", UInt8, |row: &R| row.as_ref().part.is_some().into()),
        column("marks", UInt64, |row| of(row).marks.into()),
        column("rows", UInt64, |row| of(row).rows.into()),
        column("bytes_on_disk", UInt64, bytes),
        column("data_compressed_bytes", UInt64, |row| of(row).compressed_bytes.into()),
        column("data_uncompressed_bytes", UInt64, |row| of(row).uncompressed_bytes.into()),
        column("marks_bytes", UInt64, |row| of(row).marks_bytes.into()),
        column("modification_time", DateTime(None), |row| seconds(of(row).published_ms)),
        column("remove_time", DateTime(None), |row| seconds(of(row).replaced_ms)),
        column("min_date", Date, |row| u32::from(of(row).dates[0]).into()),
        column("max_date", Date, |row| u32::from(of(row).dates[1]).into()),
        column("min_time", DateTime(None), |row| of(row).times[0].into()),
        column("max_time", DateTime(None), |row| of(row).times[1].into()),
        column("partition_id", Text, |row| of(row).name.partition_id.as_str().into()),
        column("min_block_number", Int64, |row| of(row).name.min_block.into()),
        column("max_block_number", Int64, |row| of(row).name.max_block.into()),
        column("level", UInt32, |row| of(row).name.level.into()),
        column("data_version", UInt64, |row| of(row).name.mutation.max(of(row).name.min_block).into()),
        column("primary_key_bytes_in_memory", UInt64, key_bytes),
        column("primary_key_bytes_in_memory_allocated", UInt64, key_bytes),
        column("database", Text, |row: &R| row.as_ref().owner.table.id.database.as_str().into()),
        column("table", Text, |row: &R| row.as_ref().owner.table.id.table.as_str().into()),
        column("engine", Text, |row: &R| row.as_ref().owner.engine.into()),
        column("disk_name", Text, |row| of(row).disk_name.as_str().into()),
        column("path", Text, |row| path_of(of(row))),
        column("bytes", UInt64, bytes),
        column("part_name", Text, |row| of(row).name.to_string().into()),
    ]
}

fn path_of(summary: &Summary) -> Value {
    match summary.on_disk() {
        Some((path, _)) if summary.part_type == "Wide" => directory(&path),
        found => text_or_empty(found.as_ref().map(|(path, _)| path.display())),
    }
}

fn parts() -> Arc<Table> {
    let mut columns = part_columns();
    columns.extend([
        column("hash_of_all_files", Text, |row: &PartRow| format!("{:032x}", row.summary.checksum).into()),
        column("delete_ttl_info_min", DateTime(None), |row| row.summary.delete_times[0].into()),
        column("delete_ttl_info_max", DateTime(None), |row| row.summary.delete_times[1].into()),
        // DELETE FROM rewrites a part at once.
        column("has_lightweight_delete", UInt8, |_| false.into()),
    ]);
    let list = |scope: &Scope| owners(scope).into_iter().flat_map(parts_of).collect();
    SystemTable::new("SystemParts", list, columns).named("parts")
}

struct ColumnRow {
    part: Arc<PartRow>,
    position: u64,
    sizes: ColumnSizes,
}

impl AsRef<PartRow> for ColumnRow {
    fn as_ref(&self) -> &PartRow {
        &self.part
    }
}

/// A part whose files cannot be read, as when its table has just been dropped, has no rows here.
fn columns_of(row: PartRow) -> impl Iterator<Item = ColumnRow> {
    let (sizes, part) = (row.part.as_ref().and_then(|part| part.column_sizes().ok()), Arc::new(row));
    sizes.into_iter().flatten().zip(1..).map(move |(sizes, position)| ColumnRow { part: part.clone(), position, sizes })
}

fn parts_columns() -> Arc<Table> {
    let mut columns = part_columns();
    columns.extend([
        column("column", Text, |row: &ColumnRow| row.sizes.column.name.as_str().into()),
        column("type", Text, |row| row.sizes.column.data_type.to_string().into()),
        column("column_position", UInt64, |row| row.position.into()),
        column("column_bytes_on_disk", UInt64, |row| (row.sizes.compressed_bytes + row.sizes.marks_bytes).into()),
        column("column_data_compressed_bytes", UInt64, |row| row.sizes.compressed_bytes.into()),
        column("column_data_uncompressed_bytes", UInt64, |row| row.sizes.uncompressed_bytes.into()),
        column("column_marks_bytes", UInt64, |row| row.sizes.marks_bytes.into()),
    ]);
    let list = on_disk(|owner| Ok(parts_of(owner).into_iter().flat_map(columns_of).collect()));
    SystemTable::with_lister("SystemPartsColumns", list, columns).named("parts_columns")
}

struct MergeRow {
    table: Arc<Table>,
    activity: Arc<Activity>,
}

impl MergeRow {
    fn total(&self, figure: fn(&Part) -> u64) -> u64 {
        self.activity.sources.iter().map(|part| figure(part)).sum()
    }

    fn each(&self, value: fn(&Part) -> Value) -> Value {
        Value::List(self.activity.sources.iter().map(|part| value(part)).collect())
    }
}

fn merges() -> Arc<Table> {
    fn rows_of(Owner { table, tree, .. }: Owner) -> impl Iterator<Item = MergeRow> {
        tree.activities().into_iter().map(move |activity| MergeRow { table: table.clone(), activity })
    }
    let columns = vec![
        column("database", Text, |row: &MergeRow| row.table.id.database.as_str().into()),
        column("table", Text, |row| row.table.id.table.as_str().into()),
        column("elapsed", Float64, |row| row.activity.elapsed().as_secs_f64().into()),
        column("progress", Float64, |row| {
            (row.activity.rows_read() as f64 / row.total(Part::rows).max(1) as f64).into()
        }),
        column("num_parts", UInt64, |row| row.total(|_| 1).into()),
        column("source_part_names", DataType::array(Text), |row| row.each(|part| part.name().to_string().into())),
        column("result_part_name", Text, |row| row.activity.result.to_string().into()),
        column("source_part_paths", DataType::array(Text), |row| row.each(|part| path_of(&part.summary()))),
        column("partition_id", Text, |row| row.activity.result.partition_id.as_str().into()),
        column("partition", Text, |row| row.activity.sources[0].partition_text().into()),
        column("is_mutation", UInt8, |row| row.activity.is_mutation.into()),
        column("total_size_bytes_compressed", UInt64, |row| row.total(Part::bytes).into()),
        column("total_size_bytes_uncompressed", UInt64, |row| row.total(Part::data_uncompressed_bytes).into()),
        column("total_size_marks", UInt64, |row| row.total(Part::marks).into()),
        column("rows_read", UInt64, |row| row.activity.rows_read().into()),
    ];
    let list = |scope: &Scope| owners(scope).into_iter().flat_map(rows_of).collect();
    SystemTable::new("SystemMerges", list, columns).named("merges")
}

struct DetachedRow {
    table: Arc<Table>,
    entry: Detached,
    bytes: u64,
    modified: SystemTime,
}

impl DetachedRow {
    fn of_name(&self, value: fn(&PartName) -> Value) -> Value {
        self.entry.origin.as_ref().map_or(Value::Null, |(_, name)| value(name))
    }
}

/// An entry that goes while it is measured is left out.
fn detached_of(Owner { table, tree, .. }: Owner) -> Result<Vec<DetachedRow>> {
    let row = |entry: Detached| {
        let (bytes, modified) = entry.measure().ok()?;
        Some(DetachedRow { table: table.clone(), entry, bytes, modified })
    };
    Ok(tree.detached()?.into_iter().filter_map(row).collect())
}

fn detached_parts() -> Arc<Table> {
    let columns = vec![
        column("database", Text, |row: &DetachedRow| row.table.id.database.as_str().into()),
        column("table", Text, |row| row.table.id.table.as_str().into()),
        column("partition_id", parsed_type("Nullable(String)"), |row| {
            row.of_name(|it| it.partition_id.as_str().into())
        }),
        column("name", Text, |row| row.entry.name.as_str().into()),
        column("bytes_on_disk", UInt64, |row| row.bytes.into()),
        column("modification_time", DateTime(None), |row| {
            (row.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as u32).into()
        }),
        column("disk", Text, |row| row.entry.disk.as_str().into()),
        column("path", Text, |row| row.entry.path.display().to_string().into()),
        column("reason", parsed_type("Nullable(String)"), |row| row.entry.origin.as_ref().map(|it| it.0).into()),
        column("min_block_number", parsed_type("Nullable(Int64)"), |row| row.of_name(|name| name.min_block.into())),
        column("max_block_number", parsed_type("Nullable(Int64)"), |row| row.of_name(|name| name.max_block.into())),
        column("level", parsed_type("Nullable(UInt32)"), |row| row.of_name(|name| name.level.into())),
    ];
    SystemTable::with_lister("SystemDetachedParts", on_disk(detached_of), columns).named("detached_parts")
}

fn detached_tables() -> Arc<Table> {
    let columns = vec![
        column("database", Text, |row: &catalog::Detached| row.table.id.database.as_str().into()),
        column("table", Text, |row| row.table.id.table.as_str().into()),
        column("is_permanently", UInt8, |row| row.is_permanent.into()),
    ];
    let list = |scope: &Scope| scope.engine.catalog.detached_tables();
    SystemTable::new("SystemDetachedTables", list, columns).named("detached_tables")
}

pub fn all() -> [Arc<Table>; 5] {
    [parts(), parts_columns(), merges(), detached_parts(), detached_tables()]
}
