//! The one table of a run. Each row is a number that says which statement brought it, and a stamp that counts its
//! mutations.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt8Array, UInt32Array, UInt64Array};
use arrow::compute::cast;
use arrow::compute::kernels::numeric::add;
use arrow::datatypes::{DataType as ArrowType, UInt32Type, UInt64Type};
use fastrand::Rng;
use rafthouse_mergetree::{
    Action, Compiler, Conversion, Formula, KeyCondition, KeyExpr, Mutation, ScanFilter, Schema, Settings, Table,
};
use rafthouse_replication::ReplicaDefinition;
use rafthouse_types::{Column, DataType, Result, Value, arrow_schema};

pub const NAME: &str = "t";
pub const PATH: &str = "/tables/t";

/// The partition whose rows are dropped again. They belong to no statement.
pub const SCRATCH: u8 = 255;

/// The commands of mutations.
pub const STAMP: &str = "stamp";
pub const DELETE: &str = "delete";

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

/// A definition is the type of the stamps.
struct Definitions(Settings);

impl Compiler for Definitions {
    fn schema(&self, definition: &str) -> Result<Schema> {
        let columns = [("partition", DataType::UInt8), ("row", DataType::UInt32), ("stamp", definition.parse()?)];
        let columns = Vec::from(columns.map(|(name, data_type)| Column::new(name, data_type)));
        let [partition, row] = [0, 1].map(|index| vec![KeyExpr::column(&columns, index)]);
        let schema = Schema::new(columns, partition, row, 1, self.0.clone())?;
        Ok(schema.defined_by(definition.into(), Arc::new(Self(self.0.clone()))))
    }

    fn defaults(&self, _: &str) -> Result<Vec<Option<Formula>>> {
        Ok(vec![None; 3])
    }

    fn actions(&self, _: &str, mutation: &Mutation) -> Result<Vec<Action>> {
        let always = || formula(|stamps| Ok(Arc::new(BooleanArray::from(vec![true; stamps.len()]))));
        let next =
            formula(|stamps| Ok(add(stamps, &cast(&UInt8Array::from(vec![1; stamps.len()]), stamps.data_type())?)?));
        Ok(vec![match mutation.commands[0].text.as_str() {
            STAMP => Action::Update { condition: always(), assignments: vec![(2, next)], consequences: vec![], now: 0 },
            DELETE => Action::Delete(always()),
            _ => Action::Tidy,
        }])
    }

    fn conversion(&self, _: &DataType, to: &Column) -> Result<Conversion> {
        let to = to.data_type.to_arrow();
        Ok(Box::new(move |stamps| Ok(cast(stamps, &to)?)))
    }
}

/// Of the stamps.
fn formula(evaluate: fn(&ArrayRef) -> Result<ArrayRef>) -> Formula {
    Formula { text: String::new(), reads: vec![2], evaluate: Arc::new(move |arrays, _| evaluate(&arrays[0])) }
}

pub fn schema(settings: Settings) -> Schema {
    Definitions(settings).schema("UInt32").unwrap()
}

pub fn altered(schema: &Schema, converts: bool) -> Schema {
    let is_narrow = (schema.revision().definition == "UInt32") != converts;
    Definitions(schema.settings().clone()).schema(if is_narrow { "UInt32" } else { "UInt64" }).unwrap()
}

pub fn definition(replica: &str) -> ReplicaDefinition {
    ReplicaDefinition {
        path: PATH.into(),
        name: replica.into(),
        database: "default".into(),
        table: NAME.into(),
        metadata: "partition key: partition\n".into(),
        columns: "partition UInt8, row UInt32\n".into(),
        may_be_outdated: true,
    }
}

pub fn batch(schema: &Schema, rows: &[(u8, Row)]) -> RecordBatch {
    let partitions = UInt8Array::from_iter_values(rows.iter().map(|row| row.0));
    let stamps = cast(&UInt64Array::from(vec![0; rows.len()]), &schema.columns()[2].data_type.to_arrow()).unwrap();
    let rows = UInt32Array::from_iter_values(rows.iter().map(|row| row.1));
    RecordBatch::try_new(arrow_schema(schema.columns()), vec![Arc::new(partitions), Arc::new(rows), stamps]).unwrap()
}

/// The rows with their stamps.
pub fn read_partition(table: &Table, id: &str) -> Result<Vec<(Row, u64)>> {
    let partition = KeyCondition::equals(0, Value::UInt(id.parse().unwrap()));
    let mut found = Vec::new();
    for batch in table.scan(&[1, 2], &ScanFilter { partition, ..ScanFilter::default() }, 1)?.into_iter().flatten() {
        let batch = batch?;
        let (rows, stamps) = (batch.column(0).as_primitive::<UInt32Type>(), cast(batch.column(1), &ArrowType::UInt64)?);
        found.extend(rows.values().iter().copied().zip(stamps.as_primitive::<UInt64Type>().values().iter().copied()));
    }
    Ok(found)
}
