//! Arithmetic. Results widen so that only 64-bit integers wrap.

use arrow::array::ArrayRef;
use rafthouse_types::{DataType, Result, Value, bail};

use super::{
    Family, cast, date_arithmetic,
    decimal_arithmetic::{self, Operation},
    vector,
};
use crate::{
    Typed,
    call::Call,
    input::{Input, set_nulls},
    number::{Number, convert, integer, is_signed, width, with_number},
    parameter::{ANY, INTEGER, NUMBER, NUMERIC, Parameter, is_numeric},
    resolve_scalar,
};

const OPERAND: Parameter = Parameter::new("a", "a number or Decimal", is_operand);
const DIVIDEND: Parameter =
    Parameter::new("a", "a number, Date or DateTime", |t| is_operand(t) || t.is_date_or_date_time());

fn is_operand(data_type: &DataType) -> bool {
    is_numeric(data_type) || matches!(data_type, DataType::Ipv4 | DataType::Tuple(_) | DataType::Array(_))
}

pub fn register(family: &mut Family) {
    let (any, numbers, dividend) =
        (&[ANY.named("a"), ANY.named("b")], &[OPERAND, OPERAND.named("b")], &[DIVIDEND, OPERAND.named("b")]);
    let mut add = |name, parameters, summary, operation, resolve: fn(Call) -> Result<Typed>, aliases| {
        family.add(name, parameters, summary, move |call| binary(call, operation, resolve)).sql_aliases(aliases);
    };
    add(
        "plus",
        any,
        "`a + b`. Also adds an interval, or days to a date, or seconds to a time",
        Operation::Add,
        plus,
        &[],
    );
    let summary = "`a - b`, always signed. Also for dates, like `plus`, and between two of them";
    add("minus", any, summary, Operation::Subtract, minus, &[]);
    add("multiply", numbers, "`a * b`. The scales of Decimals add up", Operation::Multiply, multiply, &[]);
    let summary = "`a / b`, a Float64; by zero it is `inf` or `nan`. A Decimal keeps its scale, and by zero it fails";
    add("divide", numbers, summary, Operation::Divide, divide, &[]);
    let summary = "`a DIV b`, rounded toward zero; by zero it fails";
    add("intDiv", numbers, summary, Operation::IntDiv { or_zero: false }, |call| int_div(call, false), &[]);
    let summary = "`intDiv`, but 0 for a divisor of zero";
    add("intDivOrZero", numbers, summary, Operation::IntDiv { or_zero: true }, |call| int_div(call, true), &[]);
    let summary = "`a % b`, with the sign of `a`. As in ClickHouse, Decimals must have one scale for it to be exact";
    add("modulo", dividend, summary, Operation::Modulo { positive: false }, |call| modulo(call, false), &["mod"]);
    let (summary, aliases) = ("The remainder that is not negative", &["pmod", "positive_modulo"]);
    add("positiveModulo", dividend, summary, Operation::Modulo { positive: true }, positive_modulo, aliases);
    let plain = &[
        Parameter::new("a", "a number, Date or DateTime", |t| t.is_number() || t.is_date_or_date_time()),
        NUMBER.named("b"),
    ];
    family.add("moduloOrZero", plain, "`modulo`, but 0 where that fails", |call| modulo(call, true));
    for (name, function) in [("divide", "divide"), ("intDiv", "intDivOrZero"), ("modulo", "moduloOrZero")] {
        let (parameters, summary) =
            (&[NUMBER.named("a"), NUMBER.named("b")], format!("`{name}`, but NULL for a divisor of zero"));
        family.add(&format!("{name}OrNull"), parameters, &summary, move |call| or_null(call, function));
    }
    let negatable = Parameter::new("a", "a number or interval", |t| {
        is_numeric(t) || matches!(t, DataType::Interval(_) | DataType::Tuple(_))
    });
    family.add("negate", &[negatable], "`-a`", negate);
    family.add("abs", &[NUMERIC], "The absolute value; unsigned, for an integer", abs).any_case();
    let integers = &[INTEGER.named("a"), INTEGER.named("b")];
    family.add("gcd", integers, "The greatest common divisor", |call| by_divisor(call, |_, _, divisor| divisor));
    family.add("lcm", integers, "The least common multiple", |call| {
        by_divisor(call, |a, b, divisor| (a / divisor).wrapping_mul(b))
    });
}

/// An IPv4 address counts as its UInt32.
pub fn addresses_as_integers(call: &mut Call) -> Result<()> {
    for index in 0..call.args.len() {
        if *call.type_of(index) == DataType::Ipv4 {
            call.cast_argument(index, DataType::UInt32)?;
        }
    }
    Ok(())
}

/// Leaves to `resolve` whatever is not arithmetic on Decimals. Beside a float, a Decimal is a float.
fn binary(mut call: Call, operation: Operation, resolve: fn(Call) -> Result<Typed>) -> Result<Typed> {
    if vector::applies(&call) {
        return vector::resolve(call);
    }
    let (a, b) = (call.type_of(0), call.type_of(1));
    if !matches!(operation, Operation::Add | Operation::Subtract) && (a.is_composite() || b.is_composite()) {
        return Err(call.illegal_types());
    }
    if !a.is_decimal() && !b.is_decimal() {
        if [a, b].iter().all(|t| t.is_integer() || **t == DataType::Ipv4) {
            addresses_as_integers(&mut call)?;
        } else if [a, b].contains(&&DataType::Ipv4) {
            return Err(call.illegal_types());
        }
        return resolve(call);
    }
    if !is_numeric(a) || !is_numeric(b) {
        return Err(call.illegal_types());
    }
    if !a.is_float() && !b.is_float() {
        return decimal_arithmetic::resolve(call, operation);
    }
    let quotient_width = (matches!(operation, Operation::IntDiv { .. }) && a.is_decimal()).then(|| width(a));
    if quotient_width == Some(16) {
        return Err(decimal_arithmetic::wide_quotient(&call));
    }
    call.floats(0)?;
    call.floats(1)?;
    let (context, result) = (call.context, resolve(call)?);
    if quotient_width == Some(4) {
        cast(result.clone(), &DataType::Int32.nullable_if(result.data_type.is_nullable()), context)
    } else {
        Ok(result)
    }
}

/// Applies a method of Arrow's numbers to two arguments, in the result's type.
macro_rules! in_type {
    ($call:ident, $result:expr, $method:ident) => {{
        let result = $result;
        with_number!(result.to_arrow(), T => {
            $call.returns(result, |input| Ok(input.map2(<T as arrow::datatypes::ArrowNativeTypeOp>::$method)))
        })
    }};
}

/// The type that holds any sum or product of the two arguments, as far as 64 bits do.
fn widened(call: &Call, signed: bool) -> DataType {
    let (a, b) = (call.type_of(0), call.type_of(1));
    if a.is_float() || b.is_float() {
        return DataType::Float64;
    }
    integer(signed || is_signed(a) || is_signed(b), 2 * width(a).max(width(b)))
}

fn both_numbers(call: &Call) -> bool {
    call.type_of(0).is_number() && call.type_of(1).is_number()
}

fn plus(call: Call) -> Result<Typed> {
    if both_numbers(&call) { in_type!(call, widened(&call, false), add_wrapping) } else { date_arithmetic::plus(call) }
}

fn minus(call: Call) -> Result<Typed> {
    if both_numbers(&call) { in_type!(call, widened(&call, true), sub_wrapping) } else { date_arithmetic::minus(call) }
}

fn multiply(call: Call) -> Result<Typed> {
    in_type!(call, widened(&call, false), mul_wrapping)
}

fn divide(call: Call) -> Result<Typed> {
    call.returns(DataType::Float64, |input| Ok(input.map2(|a: f64, b| a / b)))
}

fn negate(call: Call) -> Result<Typed> {
    let operand = call.type_of(0);
    if operand.is_composite() {
        return vector::resolve(call);
    }
    let result = if operand.is_unsigned_integer() { integer(true, 2 * width(operand)) } else { operand.clone() };
    with_number!(result.to_arrow(), T => {
        call.returns(result, |input| Ok(input.map(<T as arrow::datatypes::ArrowNativeTypeOp>::neg_wrapping)))
    })
}

fn abs(call: Call) -> Result<Typed> {
    match call.type_of(0).clone() {
        DataType::Float32 => call.returns(DataType::Float32, |input| Ok(input.map(f32::abs))),
        DataType::Float64 => call.returns(DataType::Float64, |input| Ok(input.map(f64::abs))),
        DataType::UInt64 => call.returns(DataType::UInt64, |input| Ok(input.map(|number: u64| number))),
        decimal @ DataType::Decimal { .. } => narrowed(call, decimal, |input| Ok(input.map(i128::wrapping_abs))),
        operand => narrowed(call, integer(false, width(&operand)), |input| Ok(input.map(i64::unsigned_abs))),
    }
}

/// `apply` gets the two magnitudes and their greatest common divisor.
fn by_divisor(call: Call, apply: fn(u64, u64, u64) -> u64) -> Result<Typed> {
    let result = widened(&call, false);
    let signed = is_signed(&result);
    narrowed(call.may_fail(true), result, move |input| {
        let (a, b) = (input.arg(0).numbers::<i64>(), input.arg(1).numbers::<i64>());
        input.try_map_rows(|row| {
            let operands = [a.at(row), b.at(row)];
            if signed && !operands.contains(&0) && operands.iter().any(|operand| [i64::MIN, i64::MAX].contains(operand))
            {
                bail!(DECIMAL_OVERFLOW, "An operand is at the end of the range of Int64");
            }
            let [a, b] = operands.map(|operand| if signed { operand.unsigned_abs() } else { operand as u64 });
            if a == 0 || b == 0 {
                bail!(ILLEGAL_DIVISION, "Division by zero");
            }
            let (mut divisor, mut rest) = (a, b);
            while rest != 0 {
                (divisor, rest) = (rest, divisor % rest);
            }
            Ok(apply(a, b, divisor))
        })
    })
}

/// A function of two numbers that never fails on a divisor of zero, but NULL there, and where the quotient overflows.
fn or_null(call: Call, function: &str) -> Result<Typed> {
    let (dividend, divisor) = (vector::copy(&call.args[0])?, vector::copy(&call.args[1])?);
    let (a, b) = (call.type_of(0), call.type_of(1));
    // As in `int_div`, an unsigned divisor that is wide enough is read as signed.
    let wraps = function == "intDivOrZero" && b.is_unsigned_integer() && width(b) >= width(a);
    let overflows = function != "divide" && a.is_signed_integer() && (b.is_signed_integer() || wraps);
    let minus_one = if wraps { *crate::number::range(b).end() as i64 } else { -1 };
    let least = *crate::number::range(call.type_of(0)).start() as i64;
    let value = resolve_scalar(function, call.args, call.context)?;
    let result = value.data_type.clone().nullable();
    Call::new("unlessZero", vec![value, dividend, divisor], call.context).returns(result, move |input| {
        let mut valid = input.arg(2).is_true(input.rows);
        if overflows {
            let (a, b) = (input.arg(1).numbers::<i64>(), input.arg(2).numbers::<i64>());
            valid = &valid & &input.test_rows(|row| (a.at(row), b.at(row)) != (least, minus_one));
        }
        set_nulls(input.arg(0).expand(input.rows)?, Some(valid.into()))
    })
}

/// Ends a call with a kernel that computes in a wider type than the result's.
pub fn narrowed(
    call: Call,
    result: DataType,
    kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Typed> {
    let target = result.to_arrow();
    call.returns(result, move |input| Ok(convert(&kernel(input)?, &target)))
}

/// A division of integers. ClickHouse reads an unsigned operand beside a signed one as signed, in widths that differ
/// between its two functions.
#[derive(Clone, Copy)]
struct Division {
    signed: bool,
    /// The bits above each operand's width, which are filled with its sign.
    spare_bits: [u32; 2],
    or_zero: bool,
}

impl Division {
    fn new(signed: bool, widths: [usize; 2], or_zero: bool) -> Self {
        Self { signed, spare_bits: widths.map(|width| 64 - 8 * width as u32), or_zero }
    }

    fn extend(self, operand: usize, number: i64) -> i64 {
        (number << self.spare_bits[operand]) >> self.spare_bits[operand]
    }

    fn resolve(
        self,
        call: Call,
        result: DataType,
        unsigned: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
        signed: impl Fn(i64, i64) -> i64 + Send + Sync + 'static,
    ) -> Result<Typed> {
        let divisor = call.constant(1).and_then(Value::as_integer).map(|divisor| self.extend(1, divisor as i64));
        let safe = self.or_zero || divisor.is_some_and(|divisor| divisor != 0 && (divisor != -1 || !self.signed));
        narrowed(call.may_fail(!safe), result, move |input| {
            let (a, b) = (input.arg(0).numbers::<i64>(), input.arg(1).numbers::<i64>());
            let least = i64::MIN >> self.spare_bits[0];
            input.try_map_rows(|row| match (self.extend(0, a.at(row)), self.extend(1, b.at(row))) {
                (_, 0) => self.fail("Division by zero"),
                _ if !self.signed => Ok(unsigned(a.at(row) as u64, b.at(row) as u64) as i64),
                (a, -1) if a == least => self.fail("Division of the least signed number by minus one"),
                (a, b) => Ok(signed(a, b)),
            })
        })
    }

    fn fail(self, reason: &str) -> Result<i64> {
        if self.or_zero { Ok(0) } else { bail!(ILLEGAL_DIVISION, "{reason}") }
    }
}

fn int_div(call: Call, or_zero: bool) -> Result<Typed> {
    let (a, b) = (call.type_of(0), call.type_of(1));
    let signed = is_signed(a) || is_signed(b);
    let result = integer(signed, width(a));
    let divisor_width = if is_signed(b) || width(b) >= width(a) { width(b) } else { width(a) };
    let division = Division::new(signed, [width(a), divisor_width], or_zero);
    if !a.is_float() && !b.is_float() {
        return division.resolve(call, result, |a, b| a / b, |a, b| a / b);
    }
    let limit = (i64::MAX >> division.spare_bits[0]) as f64;
    let in_float_64 = *a == DataType::Float64 || *b == DataType::Float64;
    let divide = move |a: f64, b: f64| if in_float_64 { a / b } else { (a as f32 / b as f32).into() };
    narrowed(call.may_fail(true), result, move |input| {
        let (a, b) = (input.arg(0).numbers::<f64>(), input.arg(1).numbers::<f64>());
        input.try_map_rows(|row| match divide(a.at(row), b.at(row)) {
            _ if b.at(row) == 0.0 => division.fail("Division by zero"),
            quotient if quotient.abs() < limit && b.at(row).is_finite() => Ok(quotient.to()),
            _ => bail!(ILLEGAL_DIVISION, "Cannot divide infinite or too large floats as integers"),
        })
    })
}

fn modulo(call: Call, or_zero: bool) -> Result<Typed> {
    let (a, b) = (call.type_of(0), call.type_of(1));
    if a.is_float() || b.is_float() {
        return call.returns(DataType::Float64, |input| Ok(input.map2(|a: f64, b| a - (a / b).trunc() * b)));
    }
    let result = integer(is_signed(a), if is_signed(a) { 2 * width(b) } else { width(b) });
    let exact = |operand: &DataType| if is_signed(operand) { width(operand) } else { 8 };
    let division = Division::new(is_signed(a) || is_signed(b), [exact(a), exact(b)], or_zero);
    // On magnitudes, so that a UInt64 beside a signed number keeps its value.
    let magnitude = |signed: bool| move |number: i64| if signed { number.unsigned_abs() } else { number as u64 };
    let (dividend, divisor, keeps_sign) = (magnitude(is_signed(a)), magnitude(is_signed(b)), is_signed(a));
    let signed = move |a: i64, b: i64| {
        let remainder = (dividend(a) % divisor(b)) as i64;
        if keeps_sign && a < 0 { remainder.wrapping_neg() } else { remainder }
    };
    division.resolve(call, result, |a, b| a % b, signed)
}

fn positive_modulo(call: Call) -> Result<Typed> {
    if call.type_of(0).is_float() || call.type_of(1).is_float() {
        return call.returns(DataType::Float64, |input| {
            Ok(input.map2(|a: f64, b| match a - (a / b).trunc() * b {
                rest if rest < 0.0 => rest + b.abs(),
                rest => rest,
            }))
        });
    }
    let (result, least) = (integer(false, width(call.type_of(1))), *crate::number::range(call.type_of(1)).start());
    let safe = call.constant(1).and_then(Value::as_integer).is_some_and(|b| b != 0 && b != least);
    narrowed(call.may_fail(!safe), result, move |input| {
        let (a, b) = (input.arg(0).numbers::<i128>(), input.arg(1).numbers::<i128>());
        input.try_map_rows(|row| match a.at(row).checked_rem_euclid(b.at(row)) {
            Some(1..) if a.at(row) < 0 && b.at(row) == least => {
                bail!(ILLEGAL_DIVISION, "Division by the most negative number")
            }
            Some(rest) => Ok(rest as u64),
            None => bail!(ILLEGAL_DIVISION, "Division by zero"),
        })
    })
}
