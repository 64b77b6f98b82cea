//! Arithmetic in which an operand is a Decimal and the other a Decimal or an integer.
//!
//! It is done in the integer that holds the wider Decimal, and fails where that overflows.

use arrow::{array::ArrayRef, datatypes::ArrowNativeTypeOp, error::ArrowError};
use rafthouse_types::{DataType, Error, Result, bail, error};

use crate::{
    Typed,
    call::Call,
    decimal::{self, power, precision_of_width, scale_of},
    input::Input,
    number::{self, Number, integer, width},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntDiv { or_zero: bool },
    Modulo { positive: bool },
}

pub fn resolve(mut call: Call, operation: Operation) -> Result<Typed> {
    let types = [call.type_of(0).clone(), call.type_of(1).clone()];
    let [left, right] = types.each_ref().map(scale_of);
    let held = types.iter().filter(|t| t.is_decimal()).map(width).max().unwrap_or_default();
    let both = types.iter().all(DataType::is_decimal);
    let is_sum = matches!(operation, Operation::Add | Operation::Subtract);
    let scale = match operation {
        Operation::Multiply => left + right,
        _ if both && !is_sum => left,
        _ => left.max(right),
    };
    if scale > precision_of_width(held) {
        bail!(ARGUMENT_OUT_OF_BOUND, "Function {} of {} and {} has no valid scale", call.name, types[0], types[1]);
    }
    let result = match (operation, &types) {
        (Operation::IntDiv { .. }, [dividend, _]) => {
            match if dividend.is_decimal() && scale >= right { held } else { width(dividend) } {
                16 => return Err(wide_quotient(&call)),
                width => integer(true, width),
            }
        }
        _ if both => decimal::of_width(held, scale),
        (_, [only @ DataType::Decimal { .. }, _] | [_, only]) => only.clone(),
    };
    if scale < right {
        return finer_divisor(call, result);
    }
    for (index, own) in [left, right].into_iter().enumerate() {
        call.cast_argument(index, decimal::of_width(held, if is_sum { scale } else { own }))?;
    }
    // What a dividend is multiplied by, in two steps since the product may not fit.
    let factors = [power(scale - left.min(scale)), power(right)];
    let (target, unit) = (result.to_arrow(), power(scale));
    call.may_fail(true).returns(result, move |input| {
        let results = match held {
            4 => compute::<i32>(input, operation, factors, unit),
            8 => compute::<i64>(input, operation, factors, unit),
            _ => compute::<i128>(input, operation, factors, unit),
        };
        Ok(number::convert(&results?, &target))
    })
}

/// The call has a type but no value, except that a NULL dividend still gives NULL.
fn finer_divisor(call: Call, result: DataType) -> Result<Typed> {
    let refusal = || error!(ARGUMENT_OUT_OF_BOUND, "A Decimal divisor has a greater scale than its dividend");
    if !call.args[0].data_type.is_nullable() || call.args[1].data_type.is_nullable() {
        return call.refused(result, refusal);
    }
    let target = result.to_arrow();
    call.may_fail(true)
        .returns(result, move |input| Ok(number::convert(&input.try_map_rows::<i64>(|_| Err(refusal()))?, &target)))
}

pub fn wide_quotient(call: &Call) -> Error {
    error!(NOT_IMPLEMENTED, "Function {} of {} would be an Int128, which is not supported", call.name, call.type_of(0))
}

fn compute<T: Number>(input: &Input, operation: Operation, factors: [i128; 2], unit: i128) -> Result<ArrayRef> {
    let ([first, second], unit) = (factors.map(T::from_wide), T::from_wide(unit));
    let divide = move |a: T, b: T| a.mul_checked(first)?.mul_checked(second)?.div_checked(b);
    match operation {
        Operation::Add => checked(input, T::add_checked),
        Operation::Subtract => checked(input, T::sub_checked),
        Operation::Multiply => checked(input, T::mul_checked),
        Operation::Divide => checked(input, divide),
        Operation::IntDiv { or_zero } => checked(input, |a: T, b: T| match or_zero && b.is_zero() {
            true => Ok(b),
            false => divide(a, b)?.div_checked(unit),
        }),
        Operation::Modulo { positive } => checked(input, |a: T, b: T| match a.mod_checked(b)? {
            rest if !positive || rest >= T::ZERO => Ok(rest),
            rest if b < T::ZERO => rest.sub_checked(b),
            rest => rest.add_checked(b),
        }),
    }
}

fn checked<T: Number + ArrowNativeTypeOp>(
    input: &Input,
    apply: impl Fn(T, T) -> Result<T, ArrowError>,
) -> Result<ArrayRef> {
    let (a, b) = (input.arg(0).numbers::<T>(), input.arg(1).numbers::<T>());
    input.try_map_rows(|row| {
        apply(a.at(row), b.at(row)).map_err(|cause| match cause {
            ArrowError::DivideByZero => error!(ILLEGAL_DIVISION, "Division by zero"),
            _ => error!(DECIMAL_OVERFLOW, "Decimal math overflow"),
        })
    })
}
