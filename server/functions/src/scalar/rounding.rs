//! Rounding to a number of decimal places. The result has the argument's type.

use arrow::array::ArrayRef;
use rafthouse_types::{DataType, Result, Value, array_from_values, bail};

use super::{Family, arithmetic::narrowed};
use crate::{
    Typed,
    call::Call,
    decimal::{MAX_PRECISION, divide, power, precision_of_width},
    input::Input,
    number::{self, Number, width},
    parameter::{ARRAY, INTEGER, NUMBER, NUMERIC, is_numeric},
    supertype::common_supertype,
};

/// Up to so many places, ClickHouse rounds a float by scaling it in its own type, with the errors that brings.
const MAX_SCALED_PLACES: u16 = 19;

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
    let parameters = &[NUMERIC, INTEGER.named("places").optional()];
    let summary = "The nearest; a float's half goes to the even neighbour, an integer's or Decimal's away from zero";
    family.add("round", parameters, summary, |call| round(call, Mode::Nearest)).any_case();
    let summary = "The nearest; a half goes to the even neighbour";
    family.add("roundBankers", parameters, summary, |call| round(call, Mode::NearestEven));
    family.add("floor", parameters, "Rounds down", |call| round(call, Mode::Down)).any_case();
    family.add("ceil", parameters, "Rounds up", |call| round(call, Mode::Up)).any_case().sql_aliases(&["ceiling"]);
    family
        .add("trunc", parameters, "Rounds toward zero", |call| round(call, Mode::TowardZero))
        .any_case()
        .sql_aliases(&["truncate"]);
    family.add("roundToExp2", &[NUMBER], "Rounds down to a power of two; an integer below 1 gives 0", round_to_power);
    let summary = "Rounds down to one of the bounds; below them all, to the least";
    family.add("roundDown", &[NUMERIC, ARRAY.named("bounds").constant()], summary, round_down);
    let bounds = &[1, 10, 30, 60, 120, 180, 240, 300, 600, 1200, 1800, 3600, 7200, 18_000, 36_000];
    family.add("roundDuration", &[NUMBER], "Rounds seconds down to 0, 1, 10, 30, 60, 120, ..., 36000", move |call| {
        let round =
            move |n: f64| bounds.iter().copied().rfind(|&bound| n >= f64::from(bound) || n.is_nan()).unwrap_or(0u16);
        call.returns(DataType::UInt16, move |input| Ok(input.map(round)))
    });
    family.add("roundAge", &[NUMBER], "Rounds an age to 0, 17, 18, 25, 35, 45 or 55", |call| {
        let group =
            |age: f64| [55u8, 45, 35, 25, 18].into_iter().find(|&bound| age >= f64::from(bound) || age.is_nan());
        call.returns(DataType::UInt8, move |input| {
            Ok(input.map(|age| if age < 1.0 { 0 } else { group(age).unwrap_or(17) }))
        })
    });
}

fn round_to_power(call: Call) -> Result<Typed> {
    // A float keeps its sign and exponent.
    match call.type_of(0).clone() {
        DataType::Float32 => call.returns(DataType::Float32, |input| {
            Ok(input.map(|n: f32| if n.is_nan() { n } else { f32::from_bits(n.to_bits() >> 23 << 23) }))
        }),
        DataType::Float64 => call.returns(DataType::Float64, |input| {
            Ok(input.map(|n: f64| if n.is_nan() { n } else { f64::from_bits(n.to_bits() >> 52 << 52) }))
        }),
        operand => {
            narrowed(call, operand, |input| Ok(input.map(|n: i128| n.checked_ilog2().map_or(0, |log| 1u64 << log))))
        }
    }
}

fn round_down(mut call: Call) -> Result<Typed> {
    fn search<T: Number>(input: &Input, bounds: &ArrayRef) -> ArrayRef {
        let bounds = number::values::<T>(bounds);
        input.map(|number: T| {
            if number.is_nan() { number } else { bounds[bounds.partition_point(|&bound| bound <= number).max(1) - 1] }
        })
    }
    let item = call.type_of(1).item_type().map(|item| item.into_owned()).filter(is_numeric);
    let result = common_supertype(&[call.type_of(0).clone(), item.ok_or_else(|| call.illegal_types())?])?;
    call.cast_argument(0, result.clone())?;
    call.cast_argument(1, DataType::array(result.clone()))?;
    let mut bounds = match call.constant(1) {
        Some(Value::List(bounds)) if !bounds.is_empty() => bounds.clone(),
        _ => bail!(ILLEGAL_COLUMN, "Function roundDown needs at least one bound"),
    };
    bounds.sort();
    let (bounds, is_float) = (array_from_values(&result, &bounds)?, result.is_float());
    narrowed(call, result, move |input| {
        Ok(if is_float { search::<f64>(input, &bounds) } else { search::<i128>(input, &bounds) })
    })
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
        DataType::Decimal { scale, .. } => {
            let dropped = |places: i16| (i32::from(scale) - i32::from(places)).max(0);
            let most = precision_of_width(width(&result));
            let step = |places| u8::try_from(dropped(places)).ok().filter(|&digits| digits <= most).map(power);
            round_rows(input, step, |number: i128, _, step| {
                step.map_or(0, |step| round_integer(number, mode, step, i128::MAX, true))
            })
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
    if places.unsigned_abs() > MAX_SCALED_PLACES {
        // A number that is the nearest float to a round one counts as round.
        let rounded = |mode| T::from_float(round_digits(number.to(), mode, places));
        return if rounded(Mode::NearestEven) == number { number } else { rounded(mode) };
    }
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
        _ => Some(whole.mul_wrapping(power)).filter(|rounded| rounded.to::<f64>().is_finite()).unwrap_or(number),
    }
}

/// Rounds the number's decimal digits, so that no product loses any.
#[cold]
fn round_digits(number: f64, mode: Mode, places: i16) -> f64 {
    const PLACES: usize = 30;
    let text = format!("{number:.PLACES$e}").replace('.', "");
    let parts = text.split_once('e').and_then(|(digits, power)| digits.parse().ok().zip(power.parse::<i32>().ok()));
    let Some((digits, exponent)) = parts else { return number };
    let dropped @ 1.. = PLACES as i32 - exponent - i32::from(places) else { return number };
    let step = power(dropped.min(MAX_PRECISION.into()) as u8);
    let mode = if mode == Mode::Nearest { Mode::NearestEven } else { mode };
    let steps = round_integer(digits, mode, step, i128::MAX, true) / step;
    format!("{steps}e{}", -i32::from(places)).parse::<f64>().map_or(number, |rounded| rounded.copysign(number))
}

/// `end` is the first number past the type's range.
fn round_integer(number: i128, mode: Mode, step: i128, end: i128, signed: bool) -> i128 {
    if step >= end {
        return 0;
    }
    let steps = divide(number, step);
    let (steps, rest) = match number - steps * step {
        rest if rest < 0 => (steps - 1, rest + step),
        rest => (steps, rest),
    };
    let up = match mode {
        Mode::Down => false,
        Mode::Up => rest > 0,
        Mode::TowardZero => rest > 0 && number < 0,
        _ if rest != step - rest => rest > step - rest,
        Mode::Nearest => number > 0,
        Mode::NearestEven => steps % 2 != 0,
    };
    let rounded = (steps + i128::from(up)).wrapping_mul(step);
    // In ClickHouse a signed number wraps, but an unsigned one stays below its limit.
    if rounded >= end && !signed { rounded - step } else { rounded }
}
