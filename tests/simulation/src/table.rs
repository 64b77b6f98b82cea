//! The one table of a run. Each row is a number that says which statement brought it.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt8Array, UInt32Array};
use arrow::datatypes::UInt32Type;
use fastrand::Rng;
use rafthouse_mergetree::{KeyCondition, KeyExpr, ScanFilter, Schema, Settings, Table};
use rafthouse_replication::ReplicaDefinition;
use rafthouse_types::{Column, DataType, Result, Value, arrow_schema};

pub const NAME: &str = "t";
pub const PATH: &str = "/tables/t";

pub type Row = u32;

/// Small limits, so that a few seconds bring merges and parts of both kinds.
pub fn settings(rng: &mut Rng) -> Settings {
    Settings {
        min_bytes_for_wide_part: 0,
        min_rows_for_wide_part: rng.choice([2, 10, 10, u64::MAX]).unwrap(),
        max_parts_to_merge_at_once: rng.usize(3..8),
        ..Settings::default()
    }
}

fn columns() -> Vec<Column> {
    vec![Column::new("partition", DataType::UInt8), Column::new("row", DataType::UInt32)]
}

pub fn schema(settings: Settings) -> Schema {
    let key = |index| vec![KeyExpr::column(&columns(), index)];
    Schema::new(columns(), key(0), key(1), 1, settings).unwrap()
}

pub fn definition(replica: &str) -> ReplicaDefinition {
    ReplicaDefinition {
        path: PATH.into(),
        name: replica.into(),
        database: "default".into(),
        table: NAME.into(),
        metadata: "partition key: partition\n".into(),
        columns: "partition UInt8, row UInt32\n".into(),
        may_be_outdated: false,
    }
}

pub fn batch(rows: &[(u8, Row)]) -> RecordBatch {
    let partitions = UInt8Array::from_iter_values(rows.iter().map(|row| row.0));
    let rows = UInt32Array::from_iter_values(rows.iter().map(|row| row.1));
    RecordBatch::try_new(arrow_schema(&columns()), vec![Arc::new(partitions), Arc::new(rows)]).unwrap()
}

pub fn read_partition(table: &Table, id: &str) -> Result<Vec<Row>> {
    let partition = KeyCondition::equals(0, Value::UInt(id.parse().unwrap()));
    let mut rows = Vec::new();
    for batch in table.scan(&[1], &ScanFilter { partition, ..ScanFilter::default() }, 1)?.into_iter().flatten() {
        rows.extend(batch?.column(0).as_primitive::<UInt32Type>().values());
    }
    Ok(rows)
}
