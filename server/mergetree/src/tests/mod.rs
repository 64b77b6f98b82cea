//! Tests of whole tables, against a list of rows as the model.

mod alter;
mod crash;
mod damage;
mod exchange;
mod joint;
mod layout;
mod lifecycle;
mod partitions;
mod rows;
mod rules;
mod ttl;
mod types;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{UInt8Type, UInt32Type};
use fastrand::Rng;
use rafthouse_types::{Column, DataType, Result, Value, array_from_values};
use tempfile::TempDir;

use crate::*;

type Row = Vec<Value>;

const SMALL: u64 = 1 << 30;
const WIDE: u64 = 0;

fn columns(structure: &[(&str, &str)]) -> Vec<Column> {
    structure.iter().map(|(name, data_type)| Column::new(*name, data_type.parse().unwrap())).collect()
}

/// Partitioned by `intDiv(time, 100)` and sorted by the first three columns, with tiny granules and frames.
fn schema(min_bytes_for_wide_part: u64) -> Schema {
    let columns = columns(&[
        ("site", "Nullable(String)"),
        ("score", "Float64"),
        ("id", "Int16"),
        ("time", "UInt32"),
        ("note", "String"),
    ]);
    let evaluate = Arc::new(|batch: &RecordBatch| -> Result<ArrayRef> {
        Ok(Arc::new(batch.column(3).as_primitive::<UInt32Type>().unary::<_, UInt8Type>(|time| (time / 100) as u8)))
    });
    let century = KeyExpr { text: "intDiv(time, 100)".into(), data_type: DataType::UInt8, columns: vec![3], evaluate };
    let sorting = (0..3).map(|index| KeyExpr::column(&columns, index)).collect();
    let settings = Settings {
        index_granularity: 7,
        index_granularity_bytes: 400,
        min_compress_block_size: 100,
        max_compress_block_size: 250,
        min_bytes_for_wide_part,
        allow_nullable_key: true,
        ..Settings::default()
    };
    Schema::new(columns, vec![century], sorting, 3, settings).unwrap()
}

fn open(dir: &Path, min_bytes_for_wide_part: u64) -> Arc<Table> {
    Table::open(dir, schema(min_bytes_for_wide_part)).unwrap()
}

fn create(min_bytes_for_wide_part: u64) -> (TempDir, Arc<Table>) {
    let dir = tempfile::tempdir().unwrap();
    let table = open(dir.path(), min_bytes_for_wide_part);
    (dir, table)
}

fn random_row(rng: &mut Rng, partitions: u32) -> Row {
    let sites = [None, Some(""), Some("a"), Some("a\0"), Some("a long name of a site"), Some("a long name of a sitf")];
    let scores = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 2.0, f64::NAN, -f64::NAN];
    let note_bytes = if rng.u8(..30) == 0 { rng.usize(..600) } else { rng.usize(..20) };
    vec![
        rng.choice(sites).unwrap().into(),
        rng.choice(scores).unwrap().into(),
        rng.i16(-20..20).into(),
        rng.u32(..partitions * 100).into(),
        (0..note_bytes).map(|_| rng.u8(..)).collect::<Vec<_>>().into(),
    ]
}

fn random_rows(rng: &mut Rng, count: usize, partitions: u32) -> Vec<Row> {
    (0..count).map(|_| random_row(rng, partitions)).collect()
}

fn prepare(table: &Table, rows: &[Row]) -> Prepared {
    let columns = table.schema().columns().iter().enumerate();
    let arrays = columns.map(|(at, column)| array_from_values(&column.data_type, rows.iter().map(|row| &row[at])));
    let batch = RecordBatch::try_new(table.schema().arrow.clone(), arrays.map(Result::unwrap).collect());
    table.prepare(&batch.unwrap()).unwrap()
}

fn build(table: &Table, rows: &[Row]) -> Vec<NewPart> {
    let mut builder = table.builder();
    builder.push(prepare(table, rows)).unwrap();
    builder.finish().unwrap()
}

/// A part of partition 0.
fn random_part(table: &Table, rng: &mut Rng) -> NewPart {
    build(table, &random_rows(rng, 10, 1)).remove(0)
}

fn merge_all(table: &Table) -> NewPart {
    table.merge(&table.snapshot(), &MergeOptions::default(), &AtomicBool::new(false)).unwrap()
}

fn plan(table: &Table, filter: &ScanFilter) -> Vec<ScanTask> {
    table.scan(&Vec::from_iter(0..table.schema().columns().len()), filter, 2).unwrap()
}

fn run(tasks: Vec<ScanTask>) -> Result<Vec<Row>> {
    let (promised, mut rows) = (tasks.iter().map(ScanTask::rows).sum::<u64>(), Vec::new());
    for batch in tasks.into_iter().flatten() {
        let batch = batch?;
        let row = |row| batch.columns().iter().map(|array| Value::from_array(array, row)).collect::<Row>();
        rows.extend((0..batch.num_rows()).map(row));
    }
    assert_eq!(rows.len() as u64, promised);
    Ok(rows)
}

fn read(table: &Table) -> Result<Vec<Row>> {
    run(plan(table, &ScanFilter::default()))
}

fn partition_of(row: &Row) -> Value {
    (row[3].as_u64().unwrap() / 100).into()
}

/// As a table with one part in each partition holds them.
fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by(|a, b| (partition_of(a), &a[..3]).cmp(&(partition_of(b), &b[..3])));
    rows
}

fn name(text: &str) -> PartName {
    text.parse().unwrap()
}

fn names(table: &Table) -> Vec<String> {
    table.snapshot().iter().map(|part| part.name().to_string()).collect()
}

/// Leaves out a `detached` that is empty.
fn entries(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(dir).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name != "detached" || !entries(&dir.join(name)).is_empty());
    names.sort();
    names
}

fn copy_dir(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in entries(from) {
        let (from, to) = (from.join(&entry), to.join(&entry));
        if from.is_dir() { copy_dir(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

fn exported(mut export: Export) -> Vec<u8> {
    std::iter::from_fn(|| export.next_chunk().unwrap()).flatten().collect()
}

fn import(table: &Table, bytes: &[u8], piece_bytes: usize) -> Result<NewPart> {
    let mut import = {
        let own = table.known_revision(table.schema().revision().number).unwrap();
        crate::Import::new(move |_| Ok(own.clone()))
    };
    bytes.chunks(piece_bytes).try_for_each(|piece| import.push(piece))?;
    import.finish()
}
