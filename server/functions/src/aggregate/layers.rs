//! The combinators that change what goes into a function, or what comes out, and leave its states alone.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, BinaryViewBuilder},
    buffer::{BooleanBuffer, OffsetBuffer},
};
use rafthouse_types::{DataType, Result, Value, bail, nested};

use super::states::{Form, Plan, Rows, States};
use crate::input::{Arg, check_length};

type Add = dyn Fn(&mut dyn States, &[ArrayRef], Rows) -> Result<()> + Send + Sync;
type Results = dyn Fn(&mut dyn States, Range<usize>) -> Result<ArrayRef> + Send + Sync;

/// `If`.
pub fn conditional(plan: Plan) -> Plan {
    with_input(plan, |inner, args, rows| {
        let (condition, values) = args.split_last().expect("the plan checked the arguments");
        rows.passing([Arg(condition.clone()).is_true(rows.batch_size)], |rows| inner.add(values, rows))
    })
}

/// `Array`.
pub fn over_items(plan: Plan) -> Plan {
    with_input(plan, |inner, args, rows| {
        let (offsets, items) = same_sized(args, rows)?;
        add_items(inner, &offsets, &items, rows)
    })
}

/// The offsets that the arrays share, and each one's items. They need to agree only in the rows that count.
pub fn same_sized(arrays: &[ArrayRef], rows: Rows) -> Result<(OffsetBuffer<i32>, Vec<ArrayRef>)> {
    let (offsets, items): (Vec<_>, Vec<_>) = arrays.iter().map(|array| nested::parts(array)).unzip();
    if offsets.iter().all(|other| other[..] == offsets[0][..]) {
        return Ok((offsets[0].clone(), items));
    }
    if rows.count() == rows.batch_size {
        bail!(SIZES_OF_ARRAYS_DONT_MATCH, "The arrays that an aggregate function takes together differ in size");
    }
    // A NULL index takes an empty array.
    let mut indexes = vec![None; rows.batch_size];
    rows.for_each(|row, _| indexes[row] = Some(row as u32));
    let indexes = arrow::array::UInt32Array::from(indexes);
    let arrays = arrays.iter().map(|array| Ok(arrow::compute::take(array, &indexes, None)?));
    same_sized(&arrays.collect::<Result<Vec<_>>>()?, Rows::ungrouped(rows.batch_size))
}

/// Adds each row's items to its group.
pub fn add_items(states: &mut dyn States, offsets: &OffsetBuffer<i32>, items: &[ArrayRef], rows: Rows) -> Result<()> {
    fn spread<T: Clone>(offsets: &OffsetBuffer<i32>, of_rows: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        offsets.lengths().zip(of_rows).flat_map(|(length, value)| std::iter::repeat_n(value, length))
    }
    let groups: Option<Vec<_>> = rows.groups.map(|groups| spread(offsets, groups.iter().copied()).collect());
    let selected: Option<BooleanBuffer> = rows.selected.map(|selected| spread(offsets, selected.iter()).collect());
    states.add(items, Rows { batch_size: items[0].len(), groups: groups.as_deref(), selected: selected.as_ref() })
}

/// `Merge`.
pub fn from_states(plan: Plan, form: Form) -> Plan {
    with_input(plan, move |inner, args, rows| {
        let states = args[0].as_binary_view();
        rows.try_for_each(|row, group| {
            let mut state = states.value(row);
            inner.read(group, form, &mut state)?;
            if !state.is_empty() {
                bail!(INCORRECT_DATA, "The state of an aggregate function has {} bytes too many", state.len());
            }
            Ok(())
        })
    })
}

/// `State`.
pub fn to_states(plan: Plan, form: Form, result: DataType) -> Plan {
    with_results(plan, result, move |inner, groups| {
        let (mut states, mut state) = (BinaryViewBuilder::with_capacity(groups.len()), Vec::new());
        for group in groups {
            state.clear();
            inner.write(group, form, &mut state)?;
            check_length(state.len())?;
            states.try_append_value(&state)?;
        }
        Ok(Arc::new(states.finish()))
    })
}

pub fn constant(plan: Plan, value: Value, result: DataType) -> Plan {
    with_results(plan, result.clone(), move |_, groups| value.to_array(&result, groups.len()))
}

pub fn with_input(
    plan: Plan,
    add: impl Fn(&mut dyn States, &[ArrayRef], Rows) -> Result<()> + Send + Sync + 'static,
) -> Plan {
    let result = plan.result.clone();
    layered(plan, result, Arc::new(add), Arc::new(|inner, groups| inner.results(groups)))
}

pub fn with_results(
    plan: Plan,
    result: DataType,
    results: impl Fn(&mut dyn States, Range<usize>) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Plan {
    layered(plan, result, Arc::new(|inner, args, rows| inner.add(args, rows)), Arc::new(results))
}

fn layered(plan: Plan, result: DataType, add: Arc<Add>, results: Arc<Results>) -> Plan {
    plan.wrap(result, move |plan| Layered { inner: plan.start(0), add: add.clone(), results: results.clone() })
}

struct Layered {
    inner: Box<dyn States>,
    add: Arc<Add>,
    results: Arc<Results>,
}

impl States for Layered {
    fn resize(&mut self, groups: usize) {
        self.inner.resize(groups);
    }

    fn add(&mut self, args: &[ArrayRef], rows: Rows) -> Result<()> {
        (self.add)(&mut *self.inner, args, rows)
    }

    fn write(&mut self, group: usize, form: Form, out: &mut Vec<u8>) -> Result<()> {
        self.inner.write(group, form, out)
    }

    fn read(&mut self, group: usize, form: Form, input: &mut &[u8]) -> Result<()> {
        self.inner.read(group, form, input)
    }

    fn results(&mut self, groups: Range<usize>) -> Result<ArrayRef> {
        (self.results)(&mut *self.inner, groups)
    }

    fn forget(&mut self, groups: usize) -> Result<()> {
        self.inner.forget(groups)
    }

    fn heap_bytes(&self) -> usize {
        self.inner.heap_bytes()
    }

    fn partial(&mut self, groups: usize) -> Result<Vec<ArrayRef>> {
        self.inner.partial(groups)
    }

    fn merge(&mut self, partials: &[ArrayRef], rows: Rows) -> Result<()> {
        self.inner.merge(partials, rows)
    }
}
