//! The sharding key: from a row to its shard, and from a query's conditions to the shards that can have its rows.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::UInt64Type;
use rafthouse_functions::{Context, Program, canonical_name, is_deterministic, resolve_scalar};
use rafthouse_mergetree::KeyCondition;
use rafthouse_replication::shards::Shard;
use rafthouse_types::{Column, DataType, Result, array_from_values, bail};

use crate::analyzer::analyze_expression;
use crate::parser::Expr;
use crate::storage::possible_values;

/// The column that stands for `rand()`, whose values must be the same when an insert is repeated.
const RANDOM: &str = "rand64()";

/// The most combinations of values whose shards are worked out.
const COMBINATIONS_MAX: usize = 65_536;

pub struct ShardingKey {
    /// Takes `inputs`, and then the random numbers if it is random. Gives a UInt64.
    program: Program,
    pub inputs: Vec<Column>,
    positions: Vec<usize>,
    pub is_random: bool,
}

impl ShardingKey {
    pub fn new(key: &Expr, columns: &[Column], context: &Context) -> Result<Self> {
        let mut key = key.clone();
        replace_random(&mut key)?;
        let all = [columns, &[Column::new(RANDOM, DataType::UInt64)]].concat();
        let analyzed = analyze_expression(&key, &all, context).map_err(|cause| cause.context("In the sharding key"))?;
        let (mut typed, mut positions) = (analyzed.typed, analyzed.columns);
        let data_type = typed.data_type.plain();
        if data_type.is_nullable() || !data_type.is_integer() {
            bail!(TYPE_MISMATCH, "The sharding key has the type {}, and must be an integer", typed.data_type);
        }
        // ClickHouse takes a negative key as an unsigned number of 32 bits, if it has no more.
        if data_type.fixed_width() < Some(8) {
            typed = resolve_scalar("toUInt32", vec![typed], context)?;
        }
        let typed = resolve_scalar("toUInt64", vec![typed], context)?;
        let mut inputs: Vec<_> = positions.iter().map(|&position| all[position].clone()).collect();
        let program = Program::compile(&typed, &inputs)?;
        let is_random = positions.pop_if(|last| *last == columns.len()).is_some();
        inputs.truncate(positions.len());
        Ok(Self { program, inputs, positions, is_random })
    }

    /// For each shard, the positions of its rows. `random` has a number for each row if the key is random.
    pub fn split(&self, batch: &RecordBatch, random: Option<ArrayRef>, shards: &[Shard]) -> Result<Vec<UInt64Array>> {
        let inputs = self.positions.iter().map(|&position| batch.column(position).clone()).chain(random).collect();
        let mut rows = vec![Vec::new(); shards.len()];
        self.place(inputs, batch.num_rows(), shards, |row, shard| rows[shard].push(row as u64))?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// The position of a shard, for a key that reads no column.
    pub fn shard_of_random(&self, random: u64, shards: &[Shard]) -> Result<usize> {
        let (random, mut found) = (self.is_random.then(|| Arc::new(UInt64Array::from_value(random, 1)) as ArrayRef), 0);
        self.place(Vec::from_iter(random), 1, shards, |_, shard| found = shard).map(|()| found)
    }

    /// The positions of the shards to which rows that meet a condition on `inputs` would go, if it pins them all down.
    pub fn shards_of(&self, condition: &KeyCondition, shards: &[Shard]) -> Option<HashSet<usize>> {
        // 0 equals -0, and has another hash.
        if self.is_random || self.inputs.iter().any(|column| column.data_type.contains(&DataType::is_float)) {
            return None;
        }
        let choices = (0..self.inputs.len()).map(|key| Some(Vec::from_iter(possible_values(condition, key)?)));
        let choices: Vec<_> = choices.collect::<Option<_>>()?;
        let count = choices.iter().try_fold(1_usize, |count, values| count.checked_mul(values.len()));
        let count = count.filter(|&count| count <= COMBINATIONS_MAX)?;
        let (mut arrays, mut stride) = (Vec::new(), 1);
        for (column, values) in self.inputs.iter().zip(choices) {
            let values_by_row = (0..count).map(|row| values[row / stride % values.len()]);
            arrays.push(array_from_values(&column.data_type, values_by_row).ok()?);
            stride *= values.len();
        }
        let mut found = HashSet::new();
        self.place(arrays, count, shards, |_, shard| _ = found.insert(shard)).ok()?;
        Some(found)
    }

    /// Each shard in turn has as many of the key's remainders as its weight.
    fn place(
        &self,
        inputs: Vec<ArrayRef>,
        rows: usize,
        shards: &[Shard],
        mut visit: impl FnMut(usize, usize),
    ) -> Result<()> {
        let mut total = 0;
        let mut end = |shard: &Shard| {
            total += u64::from(shard.weight);
            total
        };
        let ends: Vec<_> = shards.iter().map(&mut end).collect();
        let keys = self.program.run(inputs, rows)?;
        for (row, key) in keys.as_primitive::<UInt64Type>().values().iter().enumerate() {
            let remainder = key % total;
            visit(row, ends.partition_point(|&end| end <= remainder));
        }
        Ok(())
    }
}

fn replace_random(expr: &mut Expr) -> Result<()> {
    let Expr::Function(call) = expr else { return expr.children_mut().try_for_each(replace_random) };
    match canonical_name(&call.name).as_deref() {
        Some("rand") => *expr = Expr::call("toUInt32", vec![Expr::column(RANDOM)]),
        Some("rand64") => *expr = Expr::column(RANDOM),
        Some(name) if !is_deterministic(name) => {
            bail!(BAD_ARGUMENTS, "A sharding key cannot call {name}: a repeated insert would go to other shards")
        }
        _ => expr.children_mut().try_for_each(replace_random)?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow::array::Int8Array;
    use rafthouse_types::Value;

    use super::*;
    use crate::parser::parse_expression;

    fn key(text: &str) -> Result<ShardingKey> {
        let columns = [Column::new("a", DataType::Int8), Column::new("b", DataType::Int8)];
        ShardingKey::new(&parse_expression(text.as_bytes())?, &columns, &Context::default())
    }

    fn shards(weights: &[u32]) -> Vec<Shard> {
        weights.iter().zip(1..).map(|(&weight, number)| Shard { number, weight, replicas: Vec::new() }).collect()
    }

    #[test]
    fn remainders_go_to_shards_by_weight() {
        let values: ArrayRef = Arc::new(Int8Array::from(vec![0, 1, 2, 6, 7, -1]));
        let batch = RecordBatch::try_from_iter([("a", values.clone()), ("b", values)]).unwrap();
        let rows = key("a").unwrap().split(&batch, None, &shards(&[2, 0, 1, 4])).unwrap();
        // The remainder of 4294967295 is 3.
        let expected: [&[u64]; 4] = [&[0, 1, 4], &[], &[2], &[3, 5]];
        assert_eq!(Vec::from_iter(rows.iter().map(|rows| &rows.values()[..])), expected);
    }

    #[test]
    fn shards_are_skipped_only_if_every_column_is_pinned_down() {
        let is =
            |key, values: &[i64]| KeyCondition::Set { key, values: values.iter().copied().map(Value::Int).collect() };
        let found = |text, condition| {
            let mut found = Vec::from_iter(key(text).unwrap().shards_of(&condition, &shards(&[1; 10]))?);
            found.sort_unstable();
            Some(found)
        };
        assert_eq!(found("a + b", KeyCondition::And(vec![is(0, &[1, 2]), is(1, &[0, 4])])), Some(vec![1, 2, 5, 6]));
        assert_eq!(found("a", KeyCondition::Or(Vec::new())), Some(Vec::new()));
        assert_eq!(found("a + b", KeyCondition::Or(vec![is(0, &[1]), is(1, &[1])])), None);
        assert_eq!(found("a", KeyCondition::Not(Box::new(is(0, &[1])))), None);
        assert_eq!(found("a + rand()", is(0, &[1])), None);
    }

    #[test]
    fn a_key_is_an_integer_that_a_repeat_computes_alike() {
        for (text, code) in
            [("toString(a)", 53), ("toNullable(a)", 53), ("a / b", 53), ("c", 47), ("toHour(now())", 36)]
        {
            assert_eq!(key(text).err().unwrap().code.number, code, "{text}");
        }
    }
}
