//! `CAST` and the `toType` functions. As in ClickHouse, an integer that does not fit wraps and a date clamps.

use arrow::array::ArrayRef;
use rafthouse_types::{DataType, Result, TimeZone, Value, bail, text};

use super::{
    Entry, Family,
    date_parts::local_day,
    date_rounding::{midnight, to_date},
    parsing::{self, OnFailure},
};
use crate::{
    Context, Typed,
    call::Call,
    input::{Input, set_nulls},
    number::{self, Number},
    parameter::{ANY, Parameter, STRING, ZONE},
};

pub fn register(family: &mut Family) {
    use DataType::*;
    let summary =
        "`CAST(x AS type)`, `x::type`. A string that cannot be read fails, or is NULL if the type is Nullable";
    family.add("CAST", &[ANY, STRING.named("type").constant()], summary, cast_by_name).any_case().sees_nulls();
    for target in [UInt8, UInt16, UInt32, UInt64, Int8, Int16, Int32, Int64, Float32, Float64] {
        converter(family, target, &[ANY]);
    }
    family
        .add("toBool", &[ANY], "Whether a number is not zero, or a string such as `'true'` or `'no'`", |mut call| {
            let target = Bool.nullable_if(call.any_nullable());
            cast(call.args.remove(0), &target, call.context)
        })
        .sees_nulls();
    converter(family, Date, &[ANY, ZONE]).sql_aliases(&["DATE"]).monotonic(DataType::is_date_or_date_time);
    converter(family, DateTime(None), &[ANY, ZONE]).monotonic(|t| matches!(t, DateTime(_)));
    family.add("toString", &[ANY, ZONE], "The text of a value", |call| {
        if call.args.len() > 1 && !matches!(call.type_of(0), DateTime(_)) {
            return Err(call.illegal_types());
        }
        convert_call(call, String, OnFailure::Fail)
    });
    family
        .add("toUnixTimestamp", &[ANY, ZONE], "The seconds since 1970, as a UInt32", to_unix_timestamp)
        .monotonic(|t| matches!(t, DateTime(_)));
}

/// Adds `toType`, and its two forms for strings that may be unreadable.
fn converter<'a>(family: &'a mut Family, target: DataType, parameters: &[Parameter]) -> Entry<'a> {
    let from_string = if target == DataType::DateTime(None) { vec![STRING, ZONE] } else { vec![STRING] };
    for (suffix, instead, on_failure) in [("OrNull", "NULL", OnFailure::OrNull), ("OrZero", "zero", OnFailure::OrZero)]
    {
        let (name, summary) = (format!("to{target}{suffix}"), format!("Reads a string, or gives {instead}"));
        let target = target.clone();
        family.add(&name, &from_string, &summary, move |call| convert_call(call, target.clone(), on_failure));
    }
    let summary = match target {
        DataType::Date => "Converts to a Date. A number is days if it fits, and else Unix seconds".into(),
        _ => format!("Converts to {target}"),
    };
    family.add(&format!("to{target}"), parameters, &summary, move |call| {
        let on_failure = OnFailure::of(&call.args[0].data_type);
        convert_call(call, target.clone(), on_failure)
    })
}

/// For a function whose second argument, if there is one, is a zone.
fn convert_call(call: Call, target: DataType, on_failure: OnFailure) -> Result<Typed> {
    let target = if target == DataType::DateTime(None) { DataType::DateTime(call.named_zone(0, 1)?) } else { target };
    let zone = call.zone(0, 1)?;
    convert(call, target, zone, on_failure)
}

fn to_unix_timestamp(call: Call) -> Result<Typed> {
    match call.type_of(0) {
        DataType::Date => call.returns(DataType::UInt32, |input| Ok(input.map(|day: u32| day.wrapping_mul(86_400)))),
        DataType::String => {
            let on_failure = OnFailure::of(&call.args[0].data_type);
            let time = convert_call(call, DataType::DateTime(None), on_failure)?;
            Ok(Typed { data_type: DataType::UInt32.nullable_if(time.data_type.is_nullable()), ..time })
        }
        _ => convert_call(call, DataType::UInt32, OnFailure::Fail),
    }
}

fn cast_by_name(mut call: Call) -> Result<Typed> {
    let mut target = DataType::parse(&call.text(1))?;
    if let (DataType::DateTime(None), own @ DataType::DateTime(_)) = (target.non_nullable(), call.type_of(0)) {
        target = own.clone().nullable_if(target.is_nullable());
    }
    cast(call.args.remove(0), &target, call.context)
}

/// `CAST(value AS target)`. The result has exactly that type.
pub fn cast(value: Typed, target: &DataType, context: &Context) -> Result<Typed> {
    if value.data_type == *target {
        return Ok(value);
    }
    if *target.non_nullable() == DataType::Nothing || (value.is_null_literal() && !target.is_nullable()) {
        bail!(CANNOT_CONVERT_TYPE, "Cannot convert {} to {target}", value.data_type);
    }
    if value.is_null_literal() {
        return Typed::constant(Value::Null, target.clone());
    }
    let value =
        if value.data_type.is_nullable() && !target.is_nullable() { refuse_nulls(value, context)? } else { value };
    let zone = match (value.data_type.non_nullable(), target.non_nullable()) {
        (DataType::DateTime(Some(zone)), _) | (_, DataType::DateTime(Some(zone))) => *zone,
        _ => context.time_zone,
    };
    let on_failure = OnFailure::of(target);
    let converted = convert(Call::new("CAST", vec![value], context), target.non_nullable().clone(), zone, on_failure)?;
    Ok(Typed { data_type: target.clone(), ..converted })
}

fn refuse_nulls(value: Typed, context: &Context) -> Result<Typed> {
    let result = value.data_type.non_nullable().clone();
    Call::new("refuseNulls", vec![value], context).seeing_nulls().may_fail(true).returns(result, |input| {
        if input.rows > 0 && input.arg(0).nulls(input.rows).is_some() {
            bail!(CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN, "Cannot convert NULL to a type that is not Nullable");
        }
        set_nulls(input.arg(0).expand(input.rows)?, None)
    })
}

/// Converts the first argument to a type that is not Nullable. `on_failure` applies only to strings.
fn convert(mut call: Call, target: DataType, zone: TimeZone, on_failure: OnFailure) -> Result<Typed> {
    let source = call.type_of(0).clone();
    match (&source, &target) {
        (DataType::Interval(from), DataType::Interval(to)) if from != to => {
            bail!(NOT_IMPLEMENTED, "Converting {source} to {target} is not supported")
        }
        _ if source == target || (source.to_arrow() == target.to_arrow() && target != DataType::Bool) => {
            let data_type = target.nullable_if(call.any_nullable());
            Ok(Typed { data_type, ..call.args.remove(0) })
        }
        (DataType::String, _) => parsing::parse(call, target, zone, on_failure),
        (_, DataType::String) => call.returns(target, move |input| print(input, &source, zone)),
        (_, DataType::Bool) => call.returns(target, |input| Ok(input.map(|number: f64| u8::from(number != 0.0)))),
        _ => {
            let truncates = source.is_float() && !target.is_float();
            call.may_fail(truncates).returns(target.clone(), move |input| {
                if truncates {
                    refuse_non_finite(input, &target)?;
                }
                convert_numbers(input, &source, &target, zone)
            })
        }
    }
}

fn refuse_non_finite(input: &Input, target: &DataType) -> Result<()> {
    let floats = input.arg(0).numbers::<f64>();
    if (&input.test_rows(|row| !floats.at(row).is_finite()) & &input.arg(0).is_not_null(input.rows)).count_set_bits()
        > 0
    {
        bail!(CANNOT_CONVERT_TYPE, "Cannot convert inf or nan to {target}");
    }
    Ok(())
}

fn convert_numbers(input: &Input, source: &DataType, target: &DataType, zone: TimeZone) -> Result<ArrayRef> {
    let day_of = move |time: u32| to_date(local_day(zone, time.into()).into());
    // A Float64 holds every number that is in range for a date or a time, and `as` clamps the others.
    Ok(match (source, target) {
        (DataType::DateTime(_), DataType::Date) => input.map(day_of),
        (_, DataType::Date) => input.map(|n: f64| if n <= u16::MAX.into() { n as u16 } else { day_of(n as u32) }),
        (DataType::Date, DataType::DateTime(_)) => input.map(|day: u16| midnight(zone, day.into()) as u32),
        (_, DataType::DateTime(_)) => input.map(|number: f64| number as u32),
        _ => number::convert(&input.arg(0).expand(input.rows)?, &target.to_arrow()),
    })
}

fn print(input: &Input, source: &DataType, zone: TimeZone) -> Result<ArrayRef> {
    fn each<T: Number>(input: &Input, write: impl Fn(&mut Vec<u8>, T)) -> Result<ArrayRef> {
        let values = input.arg(0).numbers::<T>();
        input.write_rows(|row, text| {
            write(text, values.at(row));
            Ok(())
        })
    }
    match source {
        DataType::Bool => each(input, |out, truth: u8| text::write_bool(out, truth != 0)),
        DataType::Date => each(input, text::write_date),
        DataType::DateTime(_) => each(input, |out, time| text::write_date_time(out, time, zone)),
        DataType::Float32 => each::<f32>(input, text::write_float),
        DataType::Float64 => each::<f64>(input, text::write_float),
        DataType::UInt64 => each::<u64>(input, text::write_integer),
        _ => each::<i64>(input, text::write_integer),
    }
}
