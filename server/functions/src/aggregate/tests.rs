use std::slice;

use arrow::{
    array::{ArrayRef, BooleanArray},
    compute::concat,
};
use datafusion_expr::{Accumulator, EmitTo, Expr, GroupsAccumulator, col};
use fastrand::Rng;
use rafthouse_types::array_from_values;

use super::*;
use crate::{
    number,
    parameter::Occurs,
    tests::{edge_values, types},
};

fn bind(name: &str, types: &[DataType]) -> Option<Udaf> {
    let args = types.iter().map(|data_type| Typed::new(col("c"), data_type.clone())).collect();
    let Expr::AggregateFunction(call) = resolve_aggregate(name, vec![], args, &Context::default()).ok()?.expr else {
        return None;
    };
    call.func.inner().downcast_ref().cloned()
}

fn values(array: &ArrayRef) -> Vec<Value> {
    (0..array.len()).map(|row| Value::from_array(array, row)).collect()
}

/// DataFusion chooses among these ways by the data's size and order, so a SQL script reaches only some.
#[test]
fn every_way_of_aggregating_gives_the_same_results() {
    const ROWS: usize = 40;
    const GROUPS: usize = 6;
    let mut random = Rng::with_seed(2);
    for function in AGGREGATES.families.iter().flat_map(|family| &family.functions) {
        let arity = function.parameters.iter().filter(|parameter| parameter.occurs != Occurs::Repeated).count();
        let variants =
            |plain: DataType| [("", plain.clone().nullable()), ("", plain.clone()), ("Distinct", plain.nullable())];
        for (suffix, data_type) in types().into_iter().flat_map(variants) {
            let name = format!("{}{suffix}", function.name);
            let Some(udaf) = bind(&name, &vec![data_type.clone(); arity]) else { continue };
            let mut column = || {
                let values: Vec<_> = (0..ROWS).map(|_| random.choice(edge_values(&data_type)).unwrap()).collect();
                array_from_values(&data_type, &values).unwrap()
            };
            let args: Vec<_> = (0..arity).map(|_| column()).collect();
            // The last group stays empty.
            let groups: Vec<_> = (0..ROWS).map(|_| random.usize(..GROUPS - 1)).collect();
            let passes: Vec<_> = (0..ROWS).map(|_| random.u8(..4) > 0).collect();
            let filter = BooleanArray::from(passes.clone());
            let case = format!("{name} of {data_type}");

            let mut direct = udaf.start(0);
            GroupsAccumulator::update_batch(&mut direct, &args, &groups, Some(&filter), GROUPS).unwrap();
            let parts =
                [EmitTo::First(2), EmitTo::All].map(|part| GroupsAccumulator::evaluate(&mut direct, part).unwrap());
            let expected = values(&concat(&[&parts[0], &parts[1]]).unwrap());

            let mut merged = udaf.start(0);
            let partials = merged.convert_to_state(&args, Some(&filter)).unwrap();
            GroupsAccumulator::merge_batch(&mut merged, &partials, &groups, GROUPS).unwrap();
            assert_eq!(values(&GroupsAccumulator::evaluate(&mut merged, EmitTo::All).unwrap()), expected, "{case}");

            for (group, expected) in expected.iter().enumerate() {
                let (mut partial, mut last) = (udaf.start(1), udaf.start(1));
                for row in (0..ROWS).filter(|&row| groups[row] == group && passes[row]) {
                    let args: Vec<_> = args.iter().map(|arg| arg.slice(row, 1)).collect();
                    Accumulator::update_batch(&mut partial, &args).unwrap();
                }
                let state = Accumulator::state(&mut partial).unwrap();
                let state: Vec<_> = state.iter().map(|part| part.to_array().unwrap()).collect();
                Accumulator::merge_batch(&mut last, &state).unwrap();
                let result = Accumulator::evaluate(&mut last).unwrap().to_array().unwrap();
                assert_eq!(values(&result), slice::from_ref(expected), "{case}");
            }
        }
    }
}

#[test]
fn uniq_gives_clickhouses_estimate_however_the_rows_are_split() {
    let udaf = bind("uniq", &[DataType::UInt64]).unwrap();
    let mut merged = udaf.start(1);
    for numbers in [0..10_000, 5_000..100_000] {
        let mut partial = udaf.start(1);
        Accumulator::update_batch(&mut partial, &[number::array::<u64>(Vec::from_iter(numbers))]).unwrap();
        Accumulator::merge_batch(&mut merged, &GroupsAccumulator::state(&mut partial, EmitTo::All).unwrap()).unwrap();
    }
    assert_eq!(Accumulator::evaluate(&mut merged).unwrap(), 100_315u64.into());
}
