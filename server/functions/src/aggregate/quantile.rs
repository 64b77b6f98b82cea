//! Exact quantiles, which keep every value.

use arrow::{array::ArrayRef, buffer::NullBuffer};
use rafthouse_types::{DataType, Result, bail};

use super::{
    Call, Family, Plan,
    collections::{self, Collection, read_items, write_items},
};
use crate::{
    number::{self, Number},
    parameter::{NUMBER, NUMBER_OR_DATE},
};

pub fn register(family: &mut Family) {
    let summary = "The value at that level, from 0 to 1, of the sorted values; the median by default. Leaves out `nan`";
    family.define("quantileExact", &[NUMBER_OR_DATE], summary, exact).aliases(&["medianExact"]).resolve.parametric =
        true;
    let summary = "Like `quantileExact`, but a Float64 between the two nearest values. ClickHouse samples 8,192 values, \
                   and this keeps all";
    family.define("quantile", &[NUMBER], summary, interpolated).aliases(&["median"]).resolve.parametric = true;
}

fn level(call: &Call) -> Result<f64> {
    let level = match &call.parameters[..] {
        [] => Some(0.5),
        [level] => level.as_f64(),
        _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "A quantile takes one level"),
    };
    let Some(level) = level else { bail!(CANNOT_CONVERT_TYPE, "The level of a quantile must be a number") };
    if !(0.0..=1.0).contains(&level) {
        bail!(PARAMETER_OUT_OF_BOUND, "The level of a quantile must be from 0 to 1");
    }
    Ok(level)
}

fn exact(call: &Call) -> Result<Plan> {
    let level = level(call)?;
    match &call.types[0] {
        float if float.is_float() => plan(float, level, select, f64::NAN),
        DataType::UInt64 => plan(&DataType::UInt64, level, select, 0u64),
        other => plan(other, level, select, 0i64),
    }
}

fn interpolated(call: &Call) -> Result<Plan> {
    plan(&DataType::Float64, level(call)?, interpolate, f64::NAN)
}

fn plan<T: Number>(result: &DataType, level: f64, select: fn(Vec<T>, f64) -> Option<T>, of_nothing: T) -> Result<Plan> {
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

fn interpolate(mut values: Vec<f64>, level: f64) -> Option<f64> {
    values.retain(|value| !value.is_nan());
    let place = level * values.len().checked_sub(1)? as f64;
    let (_, &mut below, greater) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = greater.iter().copied().min_by(f64::total_cmp);
    Some(above.map_or(below, |above| below * (place.floor() + 1.0 - place) + above * place.fract()))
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
