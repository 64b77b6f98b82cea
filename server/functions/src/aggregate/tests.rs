//! What must hold of every aggregate function. Their answers and states are checked against ClickHouse's in
//! `tests/sql/aggregates`.

use std::{ops::Range, slice};

use arrow::array::{ArrayRef, BooleanArray};
use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};
use fastrand::Rng;
use rafthouse_types::{AggregateSignature, Code, DataType, StateLayout, array_from_values};

use super::{states::Rows, *};
use crate::{number, parameter::Occurs};

const TYPES: &str = "UInt8;Int16;UInt64;Float32;Float64;String;FixedString(2);Date;DateTime64(3);Decimal(9, 2);\
    Decimal(30, 2);Enum8('a' = 1, 'b' = 2);UUID;IPv4;Nullable(Int16);Nullable(String);Array(UInt8);\
    Array(Nullable(Int16));Tuple(UInt8, String);Map(String, Nullable(UInt8))";
const ROWS: usize = 12;

/// Few and small, so that they repeat and their sums are exact in any order.
fn random_value(data_type: &DataType, random: &mut Rng) -> Value {
    match data_type {
        DataType::Nullable(_) if random.u8(..3) == 0 => Value::Null,
        DataType::Nullable(inner) => random_value(inner, random),
        DataType::String => "x".repeat(random.usize(..3) * 9).into(),
        DataType::FixedString(_) | DataType::Uuid => vec![random.u8(..4); data_type.fixed_width().unwrap()].into(),
        DataType::Tuple(elements) => Value::List(elements.iter().map(|e| random_value(&e.data_type, random)).collect()),
        _ if let Some(item) = data_type.item_type() => {
            Value::List((0..2).map(|_| random_value(&item, random)).collect())
        }
        DataType::Decimal { .. } => Value::Int(random.i64(-3..4) * 100),
        signed if number::is_signed(signed) => Value::Int(random.i64(-3..4)),
        _ => Value::UInt(random.u64(1..3)),
    }
}

struct Case {
    name: String,
    plan: Plan,
    signature: Option<AggregateSignature>,
    args: Vec<ArrayRef>,
}

/// Every function on every type that it takes, alone and under one random combinator.
fn cases() -> Vec<Case> {
    let (mut random, mut cases) = (Rng::with_seed(2), Vec::new());
    for function in AGGREGATES.families.iter().flat_map(|family| &family.functions) {
        let required = function.parameters.iter().filter(|parameter| parameter.occurs == Occurs::Once).count();
        let arity = if function.name.ends_with("Map") { 2 } else { required.max(1) };
        let parameters = match function.resolve.parameters {
            "(level, ...)" => vec![0.25.into(), 0.5.into()],
            "(limit)" => vec![3u8.into()],
            // Enough that none are joined, which depends on the order.
            "(bins)" => vec![250u8.into()],
            _ if function.name == "windowFunnel" => vec![1u8.into()],
            _ => Vec::new(),
        };
        let before = cases.len();
        for data_type in TYPES.split(';').map(|name| DataType::parse(name).unwrap()) {
            for suffix in ["", random.choice(["If", "Array", "Map", "Distinct", "OrNull", "OrDefault"]).unwrap()] {
                let mut types = vec![data_type.clone(); arity];
                match suffix {
                    "If" => types.push(DataType::UInt8.nullable()),
                    "Array" => types = types.into_iter().map(DataType::array).collect(),
                    "Map" => types[0] = DataType::Map(DataType::UInt8.into(), data_type.clone().into()),
                    _ => {}
                }
                let found = Aggregate::find(&format!("{}{suffix}", function.name), &parameters).unwrap();
                let found = if random.bool() { found.for_stored_states() } else { found };
                let Ok(plan) = found.plan(&types) else { continue };
                let stored = found.clone().for_stored_states().plan(&types).unwrap();
                let mut column = |data_type| {
                    array_from_values(
                        data_type,
                        &Vec::from_iter((0..ROWS).map(|_| random_value(data_type, &mut random))),
                    )
                };
                let args = types.iter().map(|data_type| column(data_type).unwrap()).collect();
                let name = format!("{} of {types:?}", found.name());
                cases.push(Case { name, plan, signature: found.signature(types, &stored).ok(), args });
            }
        }
        assert!(cases.len() > before, "{} takes none of the types", function.name);
    }
    cases
}

fn values(array: &ArrayRef) -> Vec<Value> {
    (0..array.len()).map(|row| Value::from_array(array, row)).collect()
}

fn of_rows(case: &Case, rows: impl IntoIterator<Item = usize>) -> Value {
    let mut state = case.plan.start(1);
    for row in rows {
        state.add(&case.args.iter().map(|arg| arg.slice(row, 1)).collect::<Vec<_>>(), Rows::ungrouped(1)).unwrap();
    }
    Value::from_array(&state.results(0..1).unwrap(), 0)
}

/// DataFusion chooses among these ways by the data's size and order, so a SQL script reaches only some.
#[test]
fn every_way_of_aggregating_gives_the_same_results() {
    const GROUPS: usize = 4;
    let mut random = Rng::with_seed(3);
    for case in cases() {
        let (udaf, name) = (Udaf::new("", case.plan.clone(), false), &case.name);
        // The last group stays empty.
        let groups: Vec<_> = (0..ROWS).map(|_| random.usize(..GROUPS - 1)).collect();
        let filter: BooleanArray = (0..ROWS).map(|_| Some(random.u8(..4) > 0)).collect();
        let rows_of = |group| (0..ROWS).filter(|&row| groups[row] == group && filter.value(row)).collect::<Vec<_>>();
        let expected: Vec<_> = (0..GROUPS).map(|group| of_rows(&case, rows_of(group))).collect();

        let mut direct = udaf.start(0);
        GroupsAccumulator::update_batch(&mut direct, &case.args, &groups, Some(&filter), GROUPS).unwrap();
        let parts = [EmitTo::First(2), EmitTo::All].map(|part| GroupsAccumulator::evaluate(&mut direct, part).unwrap());
        assert_eq!([values(&parts[0]), values(&parts[1])].concat(), expected, "{name}");
        assert_eq!(parts[0].data_type(), &case.plan.result.to_arrow(), "{name}");
        assert!(case.plan.result.is_nullable() || parts[1].null_count() == 0, "{name}");
        assert_eq!(GroupsAccumulator::size(&direct), 0, "{name} keeps memory after its last group");

        let (mut merged, mut last) = (udaf.start(0), udaf.start(1));
        let partials = merged.convert_to_state(&case.args, Some(&filter)).unwrap();
        GroupsAccumulator::merge_batch(&mut merged, &partials, &groups, GROUPS).unwrap();
        let first = GroupsAccumulator::state(&mut merged, EmitTo::First(1)).unwrap();
        Accumulator::merge_batch(&mut last, &first).unwrap();
        let mut results = values(&Accumulator::evaluate(&mut last).unwrap().to_array().unwrap());
        results.extend(values(&GroupsAccumulator::evaluate(&mut merged, EmitTo::All).unwrap()));
        assert_eq!(results, expected, "{name}");
    }
}

#[test]
fn a_stored_state_is_measured_and_read_back_and_a_damaged_one_never_panics() {
    let mut random = Rng::with_seed(4);
    for case in cases() {
        let (Some(signature), name) = (&case.signature, &case.name) else { continue };
        let (layout, form) = (StateLayout::of(signature).expect(name), stored::form_of(signature));
        let function = Aggregate::find(&signature.name, &signature.parameters).unwrap().for_stored_states();
        let mut states = function.plan(&signature.arguments).unwrap().start(2);
        states.add(&case.args, Rows::ungrouped(ROWS)).unwrap();
        let [state, empty] = [0, 1].map(|group| {
            let mut state = Vec::new();
            states.write(group, form, &mut state).unwrap();
            state
        });
        assert_eq!(empty, layout.empty(), "{name}");
        assert_eq!(layout.measure(&[&state[..], &empty].concat()), Ok(state.len()), "{name}");
        assert_eq!(layout.measure(&state[..state.len() - 1]).unwrap_err().code, Code::CANNOT_READ_ALL_DATA, "{name}");

        let merger = stored::merger(signature).unwrap();
        let finalize = |state: &[u8]| stored::by_row(&merger, &[Value::from(state).to_array(&DataType::String, 1)?], 1);
        assert_eq!(values(&finalize(&state).expect(name)), [of_rows(&case, 0..ROWS)], "{name}");
        assert!(finalize(&state[..state.len() - 1]).is_err(), "{name}");
        for _ in 0..8 {
            let mut damaged = state.clone();
            damaged[random.usize(..state.len().min(40))] = random.choice([0, 1, 2, 3, 0x7f, 0x80, 0xff]).unwrap();
            if finalize(&damaged).is_ok() && !name.contains("Distinct") {
                assert!(layout.measure(&damaged).map_or(true, |length| length == damaged.len()), "{name}");
            }
        }
    }
}

#[test]
fn frames_give_what_their_rows_give_however_they_are_computed() {
    let shapes: [fn(usize) -> Range<usize>; 4] =
        [|row| 0..row + 1, |row| row..ROWS, |row| row.saturating_sub(3)..row, |row| row / 5 * 5..ROWS.min(row + 2)];
    for (case, shape) in cases().iter().zip(shapes.iter().cycle()) {
        let frames: Vec<_> = (0..ROWS).map(shape).collect();
        let expected: Vec<_> = frames.iter().map(|frame| of_rows(case, frame.clone())).collect();
        for way in [frames::separately, frames::by_growing, frames::by_merging] {
            assert_eq!(values(&way(&case.plan, &case.args, &frames).unwrap()), expected, "{}", case.name);
        }
    }
}

#[test]
fn memory_is_reported_and_that_of_estimates_is_bounded() {
    const COUNT: u64 = 150_000;
    let numbers = number::array::<u64>(Vec::from_iter(0..COUNT));
    for (name, least, most) in [
        ("uniqExact", 8 * COUNT, 32 * COUNT),
        ("groupArray", 8 * COUNT, 16 * COUNT),
        ("sumDistinct", 16 * COUNT, 48 * COUNT),
        ("quantileExact", 8 * COUNT, 16 * COUNT),
        ("uniq", 4 << 15, 1 << 20),
        ("uniqCombined", 1 << 17, 1 << 18),
        ("quantile", 8 << 13, 8 << 14),
        ("quantileTiming", 20_000, 30_000),
        ("quantileTDigest", 8 << 11, 8 << 13),
        ("topK", 500, 8000),
    ] {
        let mut state = Aggregate::find(name, &[]).unwrap().plan(&[DataType::UInt64]).unwrap().start(1);
        state.add(slice::from_ref(&numbers), Rows::ungrouped(numbers.len())).unwrap();
        assert!((least..most).contains(&(state.heap_bytes() as u64)), "{name} takes {} bytes", state.heap_bytes());
    }
}

#[test]
fn uniq_gives_clickhouses_estimate_however_the_rows_are_split() {
    let plan = Aggregate::find("uniq", &[]).unwrap().plan(&[DataType::UInt64]).unwrap();
    let mut merged = plan.start(1);
    for numbers in [0..10_000, 5_000..100_000] {
        let (mut partial, numbers) = (plan.start(1), number::array::<u64>(Vec::from_iter(numbers)));
        partial.add(slice::from_ref(&numbers), Rows::ungrouped(numbers.len())).unwrap();
        merged.merge(&partial.partial(1).unwrap(), Rows::ungrouped(1)).unwrap();
    }
    assert_eq!(values(&merged.results(0..1).unwrap()), [100_315u64.into()]);
}

/// The figures are ClickHouse's for the same states.
#[test]
fn uniq_turns_to_its_wide_sample_at_two_billion() {
    let plan = Aggregate::find("uniq", &[]).unwrap().plan(&[DataType::UInt64]).unwrap();
    for (zero_bits, count, expected) in [(18, 8191, 177_983u64), (18, 8192, 2_147_536_584), (20, 8200, 8_598_833_682)] {
        let mut state = vec![1, 16, 2, 0, 0, 1, 0, 0, 0, 2, 0, zero_bits];
        rafthouse_types::row_binary::write_varint(&mut state, count);
        state.extend((1..=count).flat_map(|index| (index << zero_bits).to_le_bytes()));
        let mut states = plan.start(1);
        states.read(0, states::Form::Stored { version: 1 }, &mut &state[..]).unwrap();
        assert_eq!(values(&states.results(0..1).unwrap()), [expected.into()]);
    }
}
