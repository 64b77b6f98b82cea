//! Functions that tell of an expression and not of its value, or that are called for their effect.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::Duration,
};

use rafthouse_types::{DataType, Result, Value, bail};

use super::Family;
use crate::{
    Typed,
    call::Call,
    parameter::{ANY, NUMBER, Parameter, STRING},
};

/// The longest sleep for one batch of rows, as in ClickHouse. A sleeping query cannot be cancelled.
const MAX_SLEEP_SECONDS: f64 = 3.0;

pub fn register(family: &mut Family) {
    let type_name = |call: Call| Ok(Typed::literal(call.context.type_name(&call.args[0].data_type)));
    family.add("toTypeName", &[ANY], "The name of its type", type_name).sees_nulls().sees_wrappers();
    let mut inspect = |name, summary, resolve: fn(Typed) -> Result<Typed>| {
        family.add(name, &[ANY], summary, move |mut call| resolve(call.args.remove(0))).sees_nulls().sees_wrappers();
    };
    inspect("materialize", "`x`, no longer treated as a constant", |x| Ok(Typed { constant: None, ..x }));
    inspect("identity", "`x`", Ok);
    inspect("isNullable", "Whether its type is Nullable", |x| Ok(Typed::literal(x.data_type.is_nullable())));
    inspect("defaultValueOfArgumentType", "The default value of its type", |x| default_of(x.data_type));
    family
        .add("isConstant", &[ANY], "Whether it is a constant", |call| Ok(Typed::literal(call.all_constant())))
        .sees_nulls()
        .sees_wrappers()
        .not_deterministic();
    let summary = "The default value of a type";
    family.add("defaultValueOfTypeName", &[STRING.named("type").constant()], summary, |call| {
        default_of(DataType::parse(&call.text(0))?)
    });
    let enumeration = Parameter::new("enum", "an Enum", |t| matches!(t, DataType::Enum(_)));
    family.add("getSizeOfEnumType", &[enumeration], "The number of its type's names", |call| match call.type_of(0) {
        DataType::Enum(names) if names.bits() == 8 => Ok(Typed::literal(names.items().len() as u8)),
        DataType::Enum(names) => Typed::constant(names.items().len() as u16, DataType::UInt16),
        _ => Err(call.illegal_types()),
    });
    family
        .add("ignore", &[ANY.repeated()], "0, once the arguments are computed", |call| {
            call.returns(DataType::UInt8, |input| Ok(input.map_rows(|_| 0u8)))
        })
        .sees_nulls()
        .sees_wrappers();
    let summary = "Numbers the rows from 0 as they arrive, which is in order if they come from a sorted subquery";
    family.add("rowNumberInAllBlocks", &[], summary, row_numbers).not_deterministic();
    let parameters = &[NUMBER.named("condition"), STRING.named("message").constant().optional()];
    family.add("throwIf", parameters, "0, or an error where the condition is true", throw_if);
    let seconds =
        Parameter::new("seconds", "an unsigned number", |t| t.is_unsigned_integer() || t.is_float()).constant();
    let summary = "0, after a sleep for each batch of rows, of at most 3 seconds";
    family.add("sleep", &[seconds], summary, |call| sleep(call, false)).not_deterministic();
    let summary = "0, after a sleep for each row, of at most 3 seconds for a batch";
    family.add("sleepEachRow", &[seconds], summary, |call| sleep(call, true)).not_deterministic();
}

fn default_of(data_type: DataType) -> Result<Typed> {
    Typed::constant(data_type.default_value(), data_type)
}

fn row_numbers(call: Call) -> Result<Typed> {
    let seen = AtomicU64::new(0);
    call.volatile().returns(DataType::UInt64, move |input| {
        let first = seen.fetch_add(input.rows as u64, Ordering::Relaxed);
        Ok(input.map_rows(|row| first + row as u64))
    })
}

fn throw_if(call: Call) -> Result<Typed> {
    let message =
        if call.args.len() > 1 { call.text(1) } else { "Value passed to 'throwIf' function is non-zero".into() };
    // Not folded, since a branch that no row takes must not fail.
    call.may_fail(true).volatile().returns(DataType::UInt8, move |input| {
        if input.arg(0).is_true(input.rows).count_set_bits() > 0 {
            bail!(FUNCTION_THROW_IF_VALUE_IS_NON_ZERO, "{message}");
        }
        Ok(input.map_rows(|_| 0u8))
    })
}

fn sleep(call: Call, for_each_row: bool) -> Result<Typed> {
    let Some(seconds) =
        call.constant(0).and_then(Value::as_f64).filter(|seconds| (0.0..f64::INFINITY).contains(seconds))
    else {
        bail!(BAD_ARGUMENTS, "Function {} cannot sleep for a negative or endless time", call.name);
    };
    call.may_fail(true).volatile().returns(DataType::UInt8, move |input| {
        let seconds = seconds * if for_each_row { input.rows } else { input.rows.min(1) } as f64;
        if seconds > MAX_SLEEP_SECONDS {
            bail!(TOO_SLOW, "The longest sleep for one batch of rows is {MAX_SLEEP_SECONDS} seconds, not {seconds}");
        }
        thread::sleep(Duration::from_secs_f64(seconds));
        Ok(input.map_rows(|_| 0u8))
    })
}
