//! Rounding to a number of decimal places. The result has the argument's type.

use arrow::array::ArrayRef;
use rafthouse_types::{DataType, Result, Value, bail};

use super::{Family, arithmetic::narrowed};
use crate::{
    Typed,
    call::Call,
    input::Input,
    number::{Number, width},
    parameter::{INTEGER, NUMBER},
};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Halves go to the even neighbour for floats, and away from zero for integers.
    Nearest,
    NearestEven,
    Down,
    Up,
    TowardZero,
}

pub fn register(family: &mut Family) {
    let parameters = &[NUMBER, INTEGER.named("places").optional()];
    let summary = "The nearest; a float's half goes to the even neighbour, an integer's away from zero";
    family.add("round", parameters, summary, |call| round(call, Mode::Nearest)).any_case();
    let summary = "The nearest; a half goes to the even neighbour";
    family.add("roundBankers", parameters, summary, |call| round(call, Mode::NearestEven));
    family.add("floor", parameters, "Rounds down", |call| round(call, Mode::Down)).any_case();
    family.add("ceil", parameters, "Rounds up", |call| round(call, Mode::Up)).any_case().sql_aliases(&["ceiling"]);
    family
        .add("trunc", parameters, "Rounds toward zero", |call| round(call, Mode::TowardZero))
        .any_case()
        .sql_aliases(&["truncate"]);
}

fn round(mut call: Call, mode: Mode) -> Result<Typed> {
    if call.args.len() == 1 {
        call.args.push(Typed::literal(0u8));
    }
    let result = call.type_of(0).clone();
    let fits = |places: &Value| places.as_i64().is_some_and(|places| i16::try_from(places).is_ok());
    let may_fail = !call.constant(1).is_some_and(fits);
    narrowed(call.may_fail(may_fail), result.clone(), move |input| match result {
        DataType::Float32 => round_rows(input, power_of_ten, |number: f32, places, power| {
            round_float(number, mode, places, power as f32)
        }),
        DataType::Float64 => {
            round_rows(input, power_of_ten, |number: f64, places, power| round_float(number, mode, places, power))
        }
        _ => {
            let signed = result.is_signed_integer();
            let end = 1 << (8 * width(&result) - usize::from(signed));
            let step = |places: i16| 10i128.saturating_pow(places.min(0).unsigned_abs().into());
            round_rows(input, step, |bits: i64, _, step| {
                let number = if signed { bits.into() } else { (bits as u64).into() };
                if step == 1 { bits } else { round_integer(number, mode, step, end, signed) as i64 }
            })
        }
    })
}

/// `prepare` runs once for each run of rows with the same number of places.
fn round_rows<T: Number, P: Copy>(
    input: &Input,
    prepare: impl Fn(i16) -> P,
    round: impl Fn(T, i16, P) -> T,
) -> Result<ArrayRef> {
    let (numbers, all_places) = (input.arg(0).numbers::<T>(), input.arg(1).numbers::<f64>());
    let mut last = (0, prepare(0));
    input.try_map_rows(|row| {
        let places = all_places.at(row) as i16;
        if f64::from(places) != all_places.at(row) {
            bail!(ARGUMENT_OUT_OF_BOUND, "The number of places to round to is too large");
        }
        if places != last.0 {
            last = (places, prepare(places));
        }
        Ok(round(numbers.at(row), places, last.1))
    })
}

/// Exact as far as a Float64 is, which repeated multiplication is not.
fn power_of_ten(places: i16) -> f64 {
    format!("1e{}", places.unsigned_abs()).parse().unwrap_or(f64::INFINITY)
}

fn round_float<T: Number>(number: T, mode: Mode, places: i16, power: T) -> T {
    let scaled: f64 = if places < 0 { number.div_wrapping(power) } else { number.mul_wrapping(power) }.to();
    if !scaled.is_finite() {
        return number;
    }
    let whole = T::from_float(match mode {
        Mode::Nearest | Mode::NearestEven => scaled.round_ties_even(),
        Mode::Down => scaled.floor(),
        Mode::Up => scaled.ceil(),
        Mode::TowardZero => scaled.trunc(),
    });
    match places {
        0.. => whole.div_wrapping(power),
        _ if whole == T::ZERO => whole,
        _ => whole.mul_wrapping(power),
    }
}

/// `end` is the first number past the type's range.
fn round_integer(number: i128, mode: Mode, step: i128, end: i128, signed: bool) -> i128 {
    if step >= end {
        return 0;
    }
    let (steps, rest) = (number.div_euclid(step), number.rem_euclid(step));
    let up = match mode {
        Mode::Down => false,
        Mode::Up => rest > 0,
        Mode::TowardZero => rest > 0 && number < 0,
        _ if 2 * rest != step => 2 * rest > step,
        Mode::Nearest => number > 0,
        Mode::NearestEven => steps % 2 != 0,
    };
    let rounded = (steps + i128::from(up)) * step;
    // In ClickHouse a signed number wraps, but an unsigned one stays below its limit.
    if rounded >= end && !signed { rounded - step } else { rounded }
}
