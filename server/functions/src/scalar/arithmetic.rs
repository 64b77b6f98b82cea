//! Arithmetic and bit operations. Results widen so that only 64-bit integers wrap.

use arrow::array::ArrayRef;
use rafthouse_types::{DataType, Result, Value, bail};

use super::{Family, date_arithmetic};
use crate::{
    Typed,
    call::Call,
    input::Input,
    number::{Number, convert, integer, is_signed, width, with_number},
    parameter::{ANY, INTEGER, NUMBER, NUMBER_OR_DATE, Parameter},
};

pub fn register(family: &mut Family) {
    let any = &[ANY.named("a"), ANY.named("b")];
    let numbers = &[NUMBER.named("a"), NUMBER.named("b")];
    let dividend_may_be_date = &[NUMBER_OR_DATE.named("a"), NUMBER.named("b")];
    family.add("plus", any, "`a + b`. Also adds an interval, or days to a Date, or seconds to a DateTime", plus);
    family.add("minus", any, "`a - b`, always signed. Also for dates, like `plus`, and between two of them", minus);
    family.add("multiply", numbers, "`a * b`", multiply);
    family.add("divide", numbers, "`a / b`, a Float64; by zero it is `inf` or `nan`", |call| {
        call.returns(DataType::Float64, |input| Ok(input.map2(|a: f64, b| a / b)))
    });
    family.add("intDiv", numbers, "`a DIV b`, rounded toward zero; by zero it fails", |call| int_div(call, false));
    family.add("intDivOrZero", numbers, "`intDiv`, but 0 for a divisor of zero", |call| int_div(call, true));
    family
        .add("modulo", dividend_may_be_date, "`a % b`, with the sign of `a`", |call| modulo(call, false))
        .sql_aliases(&["mod"]);
    family.add("moduloOrZero", dividend_may_be_date, "`modulo`, but 0 where that fails", |call| modulo(call, true));
    let negatable =
        Parameter::new("a", "a number or interval", |t| t.is_number() || matches!(t, DataType::Interval(_)));
    family.add("negate", &[negatable], "`-a`", negate);
    family.add("abs", &[NUMBER], "The absolute value; unsigned, for an integer", abs).any_case();

    let integers = &[INTEGER.named("a"), INTEGER.named("b")];
    family.add("bitAnd", integers, "The bits set in both", |call| bitwise(call, |a, b| a & b));
    family.add("bitOr", integers, "The bits set in either", |call| bitwise(call, |a, b| a | b));
    family.add("bitXor", integers, "The bits set in exactly one", |call| bitwise(call, |a, b| a ^ b));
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

fn negate(call: Call) -> Result<Typed> {
    let operand = call.type_of(0);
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
        operand => narrowed(call, integer(false, width(&operand)), |input| Ok(input.map(i64::unsigned_abs))),
    }
}

fn bitwise(call: Call, apply: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Result<Typed> {
    let (a, b) = (call.type_of(0), call.type_of(1));
    let result = integer(is_signed(a) || is_signed(b), width(a).max(width(b)));
    narrowed(call, result, move |input| Ok(input.map2(&apply)))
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
