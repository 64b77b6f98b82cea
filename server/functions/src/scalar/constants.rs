//! Reads a constant as the type that it is compared with.

use rafthouse_types::{Code, DataType, Element, Error, Result, Value, calendar::SECONDS_PER_DAY, text::shown};

use super::cast;
use crate::{
    Context, Typed,
    call::Call,
    compare::Comparator,
    convert::{ipv4_as_ipv6, parsing, without_padding},
    decimal::{is_scaled, power, rescale, scale_of},
    moment::{nominal_nanoseconds, showable},
    parameter::{is_day, is_text, is_time, zone_between},
};

/// Up to here, different Decimals of one scale are different Float64s.
const DISTINCT_AS_FLOATS: f64 = 1e15;

/// Gives the argument at `index`, if it is a constant, the type of the one at `other` where that changes no answer.
pub fn adapt_constant(call: &mut Call, index: usize, other: usize) -> Result<()> {
    let target = call.type_of(other).clone();
    if call.constant(index).is_none() || target == DataType::Nothing {
        return Ok(());
    }
    call.args[index] = read_strings(call.args[index].clone(), &target, call.context)?;
    let constant = &call.args[index];
    if call.constant(other).is_none()
        && Comparator::of(&constant.data_type, &target, call.context.time_zone).is_ok()
        && let Some(value) = exact_value(constant, &target, call.context)?
    {
        call.args[index] = Typed::constant(value, target.nullable_if(constant.data_type.is_nullable()))?;
    }
    Ok(())
}

/// Reads a constant string, or those in a constant tuple, as what `target` has in their place.
fn read_strings(constant: Typed, target: &DataType, context: &Context) -> Result<Typed> {
    let (nullable, target) = (constant.data_type.is_nullable(), target.non_nullable());
    let read = match (constant.data_type.non_nullable(), target, &constant.constant) {
        (_, DataType::String | DataType::FixedString(_) | DataType::Nothing, _) => return Ok(constant),
        (DataType::FixedString(16), DataType::Ipv6, _) => return Ok(constant),
        (DataType::FixedString(_), _, _) => {
            let text = cast(constant, &DataType::String.nullable_if(nullable), context)?;
            return read_strings(text, target, context);
        }
        (DataType::String, DataType::Enum(items), Some(Value::String(name))) => match items.value_of(name) {
            Some(value) => Typed::constant(value, target.clone())?,
            None => return Ok(constant),
        },
        (DataType::String, _, Some(Value::String(text))) => read_string(text, target, context)?,
        (DataType::String, _, _) if target.can_be_nullable() => {
            Typed::constant(Value::Null, target.clone().nullable())?
        }
        (DataType::Tuple(own), DataType::Tuple(wanted), Some(Value::List(values))) if own.len() == wanted.len() => {
            let (mut types, mut read) = (Vec::new(), Vec::new());
            for ((value, own), wanted) in values.iter().zip(own).zip(wanted) {
                let element = Typed::constant(value.clone(), own.data_type.clone())?;
                let element = read_strings(element, &wanted.data_type, context)?;
                types.push(element.data_type);
                read.extend(element.constant);
            }
            Typed::constant(Value::List(read), DataType::tuple(types))?
        }
        _ => return Ok(constant),
    };
    Ok(Typed { data_type: read.data_type.nullable_if(nullable), ..read })
}

/// An integer keeps its value, whatever the target's width.
fn read_string(text: &[u8], target: &DataType, context: &Context) -> Result<Typed> {
    let mismatch = || Error::new(Code::TYPE_MISMATCH, format!("Cannot parse {} as {target}", shown(text)));
    if (target.is_integer() && *target != DataType::Bool) || matches!(target, DataType::Interval(_)) {
        let number = parsing::read_integer(text, true).map_err(|_| mismatch())?;
        let value = u64::try_from(number).map(Value::UInt).or(i64::try_from(number).map(Value::Int));
        return Ok(Typed::literal(value.unwrap_or(Value::Float(2.0 * number as f64))));
    }
    if is_day(target) && parsing::read_day(text).is_some_and(|(_, rest)| !rest.is_empty()) {
        return Err(mismatch());
    }
    let read = cast(Typed::literal(text), target, context);
    read.map_err(|cause| if cause.code == Code::CANNOT_PARSE_TEXT { mismatch() } else { cause })
}

/// A constant as the value of another type that compares equal to it: `'2024-01-02'` as a Date, `1.0` as an Int8.
///
/// `None` if there is no such value, and for NULL and what is not a constant. Fails on a string that cannot be read.
pub fn exact_value(constant: &Typed, data_type: &DataType, context: &Context) -> Result<Option<Value>> {
    if constant.constant.as_ref().is_none_or(Value::is_null) {
        return Ok(None);
    }
    let constant = read_strings(constant.clone(), data_type, context)?;
    Ok(constant.constant.and_then(|value| equal_value(value, &constant.data_type, data_type, context)))
}

fn equal_value(value: Value, own: &DataType, target: &DataType, context: &Context) -> Option<Value> {
    use DataType::*;
    let items = |items: Vec<Value>, own: &DataType, target: &DataType| {
        let item = |item: Value| match item {
            Value::Null => target.is_nullable().then_some(item),
            _ => equal_value(item, own, target, context),
        };
        items.into_iter().map(item).collect::<Option<_>>().map(Value::List)
    };
    let pair = |key: &DataType, value: &DataType| DataType::tuple([key.clone(), value.clone()]);
    match (value, own.non_nullable(), target.non_nullable()) {
        (Value::Null, ..) => None,
        (Value::List(values), Array(own), Array(target)) => items(values, own, target),
        (Value::List(entries), Map(a, x), Map(b, y)) => items(entries, &pair(a, x), &pair(b, y)),
        (Value::List(values), Tuple(own), Tuple(target)) if own.len() == target.len() => {
            let element = |((value, own), target): ((Value, &Element), &Element)| {
                equal_value(value, &own.data_type, &target.data_type, context)
            };
            values.into_iter().zip(own).zip(target).map(element).collect::<Option<_>>().map(Value::List)
        }
        (value, own, target) if own == target => Some(value),
        (Value::String(bytes), own, &FixedString(length)) if is_text(own) => {
            let mut bytes = without_padding(&bytes).to_vec();
            (bytes.len() <= length).then(|| bytes.resize(length, 0))?;
            Some(bytes.into())
        }
        (Value::Int(number), Enum(items), String) => items.name_of(number as i16).map(Value::from),
        (Value::UInt(address), Ipv4, Ipv6) => Some(ipv4_as_ipv6(address as u32).to_vec().into()),
        (Value::String(_) | Value::List(_), ..) => None,
        (value, own, target) => {
            let value = equal_number(value, own, target, context)?;
            let stored = value.to_array(target, 1).ok().map(|array| Value::from_array(&array, 0));
            stored.filter(|stored| *stored == value)
        }
    }
}

/// The number that the target would hold, if its width allows.
fn equal_number(value: Value, own: &DataType, target: &DataType, context: &Context) -> Option<Value> {
    let (from, to) = (scale_of(own), scale_of(target));
    let zone = zone_between(own, target).unwrap_or(context.time_zone);
    let exactly =
        |number: i128, from, to| rescale(number, from, to).filter(|&new| rescale(new, to, from) == Some(number));
    let number = match (own, target) {
        _ if own.is_float() && is_scaled(target) => {
            let (float, unit) = (value.as_f64()?, power(to) as f64);
            let scaled = (float * unit).round();
            (scaled.abs() < DISTINCT_AS_FLOATS && scaled / unit == float).then_some(scaled as i128)?
        }
        _ if target.is_float() && is_scaled(own) => return Some(Value::Float(value.as_f64()? / power(from) as f64)),
        _ if target.is_float() => return Some(value),
        (&DataType::Interval(from), &DataType::Interval(to)) => {
            let (length, unit) =
                (value.as_integer()? * i128::from(nominal_nanoseconds(from)), i128::from(nominal_nanoseconds(to)));
            (length % unit == 0).then(|| length / unit)?
        }
        _ if is_day(own) && is_time(target) => i128::from(zone.start_of_day(value.as_i64()? as i32)) * power(to),
        _ if is_time(own) && is_day(target) => {
            let seconds = exactly(value.as_integer()?, from, 0)? as i64;
            let day = zone.to_local(showable(seconds)).div_euclid(SECONDS_PER_DAY);
            (zone.start_of_day(day as i32) == seconds).then_some(day.into())?
        }
        _ => exactly(value.as_integer()?, from, to)?,
    };
    Some(
        u64::try_from(number).map(Value::UInt).or(i64::try_from(number).map(Value::Int)).unwrap_or(Value::Wide(number)),
    )
}
