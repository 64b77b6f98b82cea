//! `minmax`: the least and the greatest value of each element, in RowBinary.
//!
//! NULL is the greatest value. NaN counts only where there is no number, so any entry of floats may hide one.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType as ArrowType, Float64Type};
use rafthouse_types::{DataType, Result, Value, row_binary};

use super::{Builder, Probe};
use crate::KeyCondition;
use crate::condition::{Matcher, closed};
use crate::part::measures::{extreme_candidates, extremes};

struct Extremes {
    types: Vec<DataType>,
    /// For each element, values among which are its extremes so far.
    candidates: Vec<Vec<Value>>,
}

pub fn builder(types: Vec<DataType>) -> Box<dyn Builder> {
    Box::new(Extremes { candidates: vec![Vec::new(); types.len()], types })
}

impl Builder for Extremes {
    fn add(&mut self, elements: &[ArrayRef]) -> Result<()> {
        for ((known, data_type), array) in self.candidates.iter_mut().zip(&self.types).zip(elements) {
            if data_type.non_nullable().is_float() {
                known.extend(float_candidates(array)?);
            } else {
                known.extend(extreme_candidates(data_type, array));
            }
            let (nans, others): (Vec<_>, Vec<_>) = known.drain(..).partition(Value::is_nan);
            known.extend(extremes(others.into_iter()).into_iter().flatten().chain(nans.into_iter().take(1)));
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        for (known, data_type) in self.candidates.iter_mut().zip(&self.types) {
            let has_number = known.iter().any(|value| !value.is_nan() && !value.is_null());
            let ends = extremes(known.drain(..).filter(|value| !has_number || !value.is_nan()));
            ends.iter().flatten().try_for_each(|value| row_binary::write_value(out, data_type, value))?;
        }
        Ok(())
    }
}

/// The least and greatest number, or else a NaN; and NULL. Of 0 and -0, the first wins.
fn float_candidates(array: &ArrayRef) -> Result<Vec<Value>> {
    let floats = cast(array, &ArrowType::Float64)?;
    let widen = |[least, greatest]: [f64; 2], number: f64| {
        [
            if number < least || least.is_nan() { number } else { least },
            if number > greatest || greatest.is_nan() { number } else { greatest },
        ]
    };
    let ends = floats.as_primitive::<Float64Type>().iter().flatten().fold([f64::NAN; 2], widen);
    let ends = ends.map(|end| Value::Float(if end.is_nan() { f64::NAN } else { end }));
    let ends = ends.into_iter().filter(|_| array.null_count() < array.len());
    Ok(ends.chain((array.null_count() > 0).then_some(Value::Null)).collect())
}

pub fn probe<'a>(types: Vec<DataType>, condition: &KeyCondition) -> Option<Probe<'a>> {
    let is_float = |key: usize| types[key].non_nullable().is_float();
    let matcher = Matcher::new(&with_hidden_nans(condition, &is_float));
    matcher.is_selective().then(|| -> Probe {
        Box::new(move |mut entry| {
            let mut read = |data_type| row_binary::read_value(&mut entry, data_type);
            let ends = types.iter().map(|it| Ok([read(it)?, read(it)?])).collect::<Result<Vec<_>>>()?;
            Ok(matcher.may_match(&Vec::from_iter(ends.iter().map(|[least, greatest]| closed(least, greatest)))))
        })
    })
}

/// Gives up on what a NaN could meet, which is a negation.
fn with_hidden_nans(condition: &KeyCondition, is_float: &dyn Fn(usize) -> bool) -> KeyCondition {
    let all = |operands: &[KeyCondition]| operands.iter().map(|it| with_hidden_nans(it, is_float)).collect();
    match condition {
        KeyCondition::And(operands) => KeyCondition::And(all(operands)),
        KeyCondition::Or(operands) => KeyCondition::Or(all(operands)),
        KeyCondition::Not(operand) if !matches!(**operand, KeyCondition::IsNull { .. }) => {
            condition.rekeyed(&|key| (!is_float(key)).then_some(key))
        }
        _ => condition.clone(),
    }
}
