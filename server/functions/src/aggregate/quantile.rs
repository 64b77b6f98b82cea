//! Exact quantiles, which keep every value.

use arrow::{array::ArrayRef, buffer::NullBuffer};
use rafthouse_types::{DataType, Result, bail};

use super::{
    Call, Family, Plan,
    collections::{self, Collection, read_items, write_items},
};
use crate::{
    number::{self, Number},
    parameter::NUMBER_OR_DATE,
};

pub fn register(family: &mut Family) {
    let summary = "The value at that level, from 0 to 1, of the sorted values; the median by default. Leaves out `nan`";
    family.define("quantileExact", &[NUMBER_OR_DATE], summary, exact).aliases(&["medianExact"]).resolve.parametric =
        true;
}

fn exact(call: &Call) -> Result<Plan> {
    let level = match &call.parameters[..] {
        [] => Some(0.5),
        [level] => level.as_f64(),
        _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Function quantileExact takes one level"),
    };
    let Some(level) = level else { bail!(CANNOT_CONVERT_TYPE, "The level of a quantile must be a number") };
    if !(0.0..=1.0).contains(&level) {
        bail!(PARAMETER_OUT_OF_BOUND, "The level of a quantile must be from 0 to 1");
    }
    match &call.types[0] {
        float if float.is_float() => plan(float, level, f64::NAN),
        DataType::UInt64 => plan(&DataType::UInt64, level, 0u64),
        other => plan(other, level, 0i64),
    }
}

fn plan<T: Number>(result: &DataType, level: f64, of_nothing: T) -> Result<Plan> {
    let arrow_type = result.to_arrow();
    let finish = move |groups: Vec<Vec<T>>| -> ArrayRef {
        let nulls: NullBuffer = groups.iter().map(|values| !values.is_empty()).collect();
        let quantiles: Vec<_> = groups.into_iter().map(|values| select(values, level).unwrap_or(of_nothing)).collect();
        number::convert_with_nulls(&number::array::<T>(quantiles), &arrow_type, Some(nulls))
    };
    collections::plan(result.clone(), |args| number::values::<T>(&args[0]), finish)
}

fn select<T: Number>(mut values: Vec<T>, level: f64) -> Option<T> {
    values.retain(|value| !value.is_nan());
    let rank = ((level * values.len() as f64) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(rank, |a, b| a.compare(*b)).1)
}

impl<T: Number> Collection for Vec<T> {
    type Item = T;

    #[inline]
    fn insert(&mut self, item: T) {
        self.push(item);
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        write_items(bytes, self.iter().copied());
    }

    fn merge(&mut self, bytes: &[u8]) {
        self.extend(read_items::<T>(bytes));
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}
