//! Converts a column to another type, and fails where a value would change.

use std::{borrow::Cow, ops::RangeInclusive, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray, PrimitiveArray, Scalar},
    array::{make_array, new_null_array},
    buffer::{BooleanBuffer, NullBuffer},
    compute::{cast, kernels::zip::zip},
    datatypes::{DataType as ArrowType, *},
};

use super::{builder::parse_texts, names::Names};
use crate::{
    Column, DataType, Error, Result, Value, bail,
    calendar::{FIRST_DAY, LAST_DAY, SECONDS_PER_DAY},
    error,
    format::{FormatSettings, flatten::elements_of},
    nested, primitive_array,
    text::{self, shown},
    uuid,
};

/// What the names of Enum values may take as text: so many bytes, and so many more for each byte of the values.
const NAME_BYTES_MAX: usize = 256 << 20;
const NAME_GROWTH_MAX: usize = 64;

/// The column in the type `to`, and the rows whose NULL has become that type's default. The array may have NULLs
/// even if its type has none, as a list from Parquet does.
pub(super) fn convert(
    array: &ArrayRef,
    from: &DataType,
    to: &DataType,
    settings: &FormatSettings,
) -> Result<(ArrayRef, Option<BooleanBuffer>)> {
    let values = convert_values(array, from.non_nullable(), to.non_nullable(), settings)?;
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    match nulls {
        _ if *to.non_nullable() == DataType::Nothing => Ok((values, None)),
        Some(nulls) if !to.is_nullable() => {
            if !settings.input_format_null_as_default {
                bail!(
                    CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN,
                    "{to} cannot hold NULL. To store the default instead, set input_format_null_as_default=1"
                );
            }
            let (absent, default) = (!nulls.inner(), Scalar::new(to.default_value().to_array(to, 1)?));
            let filled = zip(&BooleanArray::from(absent.clone()), &default, &values)?;
            Ok((with_nulls(&filled, None)?, Some(absent)))
        }
        _ => Ok((with_nulls(&values, nulls)?, None)),
    }
}

pub fn with_nulls(array: &ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    if nulls.as_ref() == array.nulls() || array.data_type().is_null() {
        return Ok(array.clone());
    }
    Ok(make_array(array.to_data().into_builder().nulls(nulls).build()?))
}

/// What a NULL row holds afterwards is undefined.
fn convert_values(array: &ArrayRef, from: &DataType, to: &DataType, settings: &FormatSettings) -> Result<ArrayRef> {
    use DataType::*;
    if let (Some(own), Some(wanted)) = (item_type(from), item_type(to)) {
        let (offsets, items) = nested::parts(array);
        return Ok(nested::list(offsets, convert(&items, &own, &wanted, settings)?.0));
    }
    match (from, to) {
        (Nothing, Nothing) => Ok(new_null_array(&ArrowType::Null, array.len())),
        (Nothing, _) => to.default_value().to_array(to, array.len()),
        (Tuple(_), Tuple(_)) => convert_tuple(array, from, to, settings),
        (Date32 | DateTime64 { .. } | Decimal { .. } | Enum(_) | Bool, _) if from == to => {
            convert_integers(array, from, to, settings)
        }
        _ if from == to => Ok(array.clone()),
        (String | FixedString(_) | AggregateFunction(_), String)
        | (FixedString(16), Ipv6)
        | (Ipv6, FixedString(16)) => Ok(array.clone()),
        (FixedString(16), Uuid) => Ok(to_uuids(array.as_binary_view())),
        (String | FixedString(_), _) => parse_texts(array.as_binary_view(), to, settings),
        (_, String) | (Enum(_), Enum(_) | FixedString(_)) | (Ipv4, Ipv6) => {
            parse_texts(&texts(array, from, settings)?, to, settings)
        }
        (Float32 | Float64, _) if to.is_float() => convert_floats(array, from, to, settings),
        (Float32 | Float64, _) if Unit::of(to).is_some() => convert_from_floats(array, from, to, settings),
        _ => convert_integers(array, from, to, settings),
    }
}

/// A Map's pairs have no names here, so that they match any by place.
fn item_type(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Map(key, value) => Some(DataType::tuple([(**key).clone(), (**value).clone()])),
        other => other.item_type().map(Cow::into_owned),
    }
}

/// Elements go by name if both types have names, and otherwise by place.
fn convert_tuple(array: &ArrayRef, from: &DataType, to: &DataType, settings: &FormatSettings) -> Result<ArrayRef> {
    let (own, wanted, rows) = (elements_of(from), elements_of(to), array.len());
    let has_names = |elements: &[Column]| elements.iter().zip(1..).any(|(it, place)| it.name != place.to_string());
    let names = (has_names(&own) && has_names(&wanted)).then(|| Names::new(&own));
    let place_of = |(place, element): (usize, &Column)| match &names {
        Some(names) => names.find(element.name.as_bytes()),
        None => Some(place).filter(|_| own.len() == wanted.len()),
    };
    let places: Vec<_> = wanted.iter().enumerate().map(place_of).collect();
    let (found, skip_unknown) = (places.iter().flatten().count(), settings.input_format_skip_unknown_fields);
    // With elements left over on both sides, one was likely meant for another.
    if found < own.len() && !skip_unknown.unwrap_or(found == wanted.len()) || found == 0 && !wanted.is_empty() {
        return Err(mismatch(from, to));
    }
    let element = |(place, to): (Option<usize>, &Column)| match place {
        Some(place) => {
            let values = array.as_struct().column(place);
            // What a NULL tuple holds need not convert.
            let values = with_nulls(values, NullBuffer::union(array.nulls(), values.nulls()))?;
            let mut settings = settings.clone();
            settings.input_format_null_as_default |= array.null_count() > 0;
            Ok(convert(&values, &own[place].data_type, &to.data_type, &settings)?.0)
        }
        None => to.data_type.default_value().to_array(&to.data_type, rows),
    };
    Ok(nested::tuple(places.into_iter().zip(&wanted).map(element).collect::<Result<_>>()?, rows))
}

/// From 16 bytes in the order of the text.
pub fn to_uuids(bytes: &BinaryViewArray) -> ArrayRef {
    let held = bytes.iter().map(|bytes| uuid::to_held(bytes.unwrap_or_default().try_into().unwrap_or_default()));
    Arc::new(BinaryViewArray::from_iter_values(held))
}

fn texts(array: &ArrayRef, from: &DataType, settings: &FormatSettings) -> Result<BinaryViewArray> {
    // A byte of the input may stand for a name of any length.
    let (names, allowed) =
        (text::name_bytes(from, array), NAME_BYTES_MAX + NAME_GROWTH_MAX * nested::value_bytes(array));
    if names > allowed {
        bail!(
            TOO_LARGE_STRING_SIZE,
            "The names in one block of a column would take {names} bytes, of {allowed} at most"
        );
    }
    let (write, mut text) = (text::plain_writer(from, array, settings.time_zone), Vec::new());
    let mut texts = BinaryViewBuilder::with_capacity(array.len());
    for row in 0..array.len() {
        text.clear();
        texts.append_option(array.is_valid(row).then(|| write(&mut text, row)).map(|()| &text));
    }
    Ok(texts.finish())
}

/// A Float32 takes the nearest value, as it does from text.
fn convert_floats(array: &ArrayRef, from: &DataType, to: &DataType, settings: &FormatSettings) -> Result<ArrayRef> {
    let overflows = |number: Option<f64>| number.is_some_and(|it| it.is_finite() && (it as f32).is_infinite());
    match array.as_primitive_opt::<Float64Type>().and_then(|floats| floats.iter().position(overflows)) {
        Some(row) => Err(inexact(array, row, from, to, settings)),
        None => Ok(cast(array, &to.to_arrow())?),
    }
}

/// A float counts as the shortest decimal that stands for it, so 0.1 fits a Decimal with one digit after the point.
fn convert_from_floats(
    array: &ArrayRef,
    from: &DataType,
    to: &DataType,
    settings: &FormatSettings,
) -> Result<ArrayRef> {
    let scale = Unit::of(to).map_or(0, |(_, scale)| scale);
    let (floats, write) = (cast(array, &ArrowType::Float64)?, text::plain_writer(from, array, settings.time_zone));
    let (floats, range, mut text) = (floats.as_primitive::<Float64Type>().values(), range_of(to), Vec::new());
    let number = |row: usize| {
        let unscaled = if floats[row].fract() == 0.0 {
            (floats[row] as i128).checked_mul(10i128.pow(scale.into()))?
        } else {
            text.clear();
            write(&mut text, row);
            let (digits, exponent) = str::from_utf8(&text).ok().map(|it| it.split_once('e').unwrap_or((it, "0")))?;
            let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
            (decimals - exponent.parse::<i32>().ok()? <= scale.into()).then_some(())?;
            text::parse_decimal(&text, 38, scale).ok()?
        };
        Some(unscaled).filter(|&unscaled| range.contains(&unscaled) && is_member(unscaled, to))
    };
    Ok(from_integers(to, &each_valid(array, number).map_err(|row| inexact(array, row, from, to, settings))?))
}

/// What the integer that holds a value counts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Number,
    Day,
    Second,
}

impl Unit {
    /// With the digits after the point.
    fn of(data_type: &DataType) -> Option<(Self, u8)> {
        match *data_type {
            DataType::Decimal { scale, .. } => Some((Self::Number, scale)),
            DataType::Date | DataType::Date32 => Some((Self::Day, 0)),
            DataType::DateTime(_) => Some((Self::Second, 0)),
            DataType::DateTime64 { scale, .. } => Some((Self::Second, scale)),
            DataType::Enum(_) | DataType::Ipv4 | DataType::Interval(_) => Some((Self::Number, 0)),
            _ => data_type.is_integer().then_some((Self::Number, 0)),
        }
    }
}

/// The integers that hold a type's values.
pub(super) fn range_of(data_type: &DataType) -> RangeInclusive<i128> {
    let bits = 8 * data_type.to_arrow().primitive_width().unwrap_or(0).min(8) as u32;
    match *data_type {
        DataType::Bool => 0..=1,
        DataType::Decimal { precision, .. } => 1 - 10i128.pow(precision.into())..=10i128.pow(precision.into()) - 1,
        DataType::Date32 => FIRST_DAY.into()..=LAST_DAY.into(),
        DataType::DateTime64 { scale, .. } => {
            // A day more at each end leaves room for any zone.
            let ticks = |days: i32| i128::from(days) * i128::from(SECONDS_PER_DAY) * 10i128.pow(scale.into());
            ticks(FIRST_DAY - 1).max(i64::MIN.into())..=ticks(LAST_DAY + 2).min(i64::MAX.into())
        }
        _ if data_type.to_arrow().is_signed_integer() => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        _ => 0..=(1 << bits) - 1,
    }
}

#[inline]
fn is_member(number: i128, to: &DataType) -> bool {
    !matches!(to, DataType::Enum(names) if names.name_of(number as i16).is_none())
}

fn convert_integers(array: &ArrayRef, from: &DataType, to: &DataType, settings: &FormatSettings) -> Result<ArrayRef> {
    let (own_unit, own_scale) = Unit::of(from).ok_or_else(|| mismatch(from, to))?;
    let (numbers, refuse) = (to_integers(array), |row| inexact(array, row, from, to, settings));
    if to.is_float() && own_scale > 0 {
        let decimals = DataType::Decimal { precision: 38, scale: own_scale };
        let array = with_nulls(&from_integers(&decimals, &numbers), array.nulls().cloned())?;
        return parse_texts(&texts(&array, &decimals, settings)?, to, settings);
    }
    if to.is_float() {
        let is_single = *to == DataType::Float32;
        let is_held = |number: i128| number == if is_single { number as f32 as i128 } else { number as f64 as i128 };
        each_valid(array, |row| is_held(numbers[row]).then_some(0)).map_err(refuse)?;
        return Ok(cast(array, &to.to_arrow())?);
    }
    let (unit, scale) = Unit::of(to).ok_or_else(|| mismatch(from, to))?;
    if matches!(from, DataType::Int64 | DataType::UInt64) && unit == Unit::Second && scale > 0 {
        bail!(TYPE_MISMATCH, "A value of type {from} for {to} could count seconds or ticks. Send it as a timestamp");
    }
    let zone_of = |data_type: &DataType| match *data_type {
        DataType::DateTime(Some(zone)) | DataType::DateTime64 { zone: Some(zone), .. } => zone,
        _ => settings.time_zone,
    };
    let (own_zone, zone, range) = (zone_of(from), zone_of(to), range_of(to));
    let up = 10i128.pow(scale.saturating_sub(own_scale).into());
    let down = 10i128.pow(own_scale.saturating_sub(scale).into());
    let number = |row: usize| {
        let mut number = numbers[row];
        if (own_unit, unit) == (Unit::Day, Unit::Second) {
            let days = i32::try_from(number).ok().filter(|days| (FIRST_DAY..=LAST_DAY).contains(days))?;
            number = zone.start_of_day(days).into();
        }
        number = if down == 1 { number.checked_mul(up)? } else { (number % down == 0).then_some(number / down)? };
        if (own_unit, unit) == (Unit::Second, Unit::Day) {
            let local =
                own_zone.to_local(i64::try_from(number).ok().filter(|seconds| seconds.unsigned_abs() < 1 << 40)?);
            number = (local % SECONDS_PER_DAY == 0).then_some(local / SECONDS_PER_DAY)?.into();
        }
        (range.contains(&number) && is_member(number, to)).then_some(number)
    };
    Ok(from_integers(to, &each_valid(array, number).map_err(refuse)?))
}

/// What `number` gives for each row that is not NULL, or the first row for which it gives nothing.
#[inline]
fn each_valid(array: &ArrayRef, mut number: impl FnMut(usize) -> Option<i128>) -> Result<Vec<i128>, usize> {
    let nulls = array.nulls();
    let is_null = |row| nulls.is_some_and(|nulls| nulls.is_null(row));
    (0..array.len()).map(|row| if is_null(row) { Ok(0) } else { number(row).ok_or(row) }).collect()
}

/// Runs `$body` with `$t` naming the Arrow type of integers that `$arrow_type` is.
macro_rules! with_integers {
    ($arrow_type:expr, $t:ident => $body:expr) => {
        with_integers!(@match $arrow_type, $t, $body; UInt8 UInt8Type, UInt16 UInt16Type, UInt32 UInt32Type,
            UInt64 UInt64Type, Int8 Int8Type, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type)
    };
    (@match $arrow_type:expr, $t:ident, $body:expr; $($variant:ident $arrow:ident),*) => {
        match $arrow_type {
            $(ArrowType::$variant => {
                type $t = $arrow;
                $body
            })*
            _ => {
                type $t = Decimal128Type;
                $body
            }
        }
    };
}

fn to_integers(array: &dyn Array) -> Vec<i128> {
    fn widen<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array) -> Vec<i128> {
        array.as_primitive::<T>().values().iter().map(|&number| number.into()).collect()
    }
    with_integers!(array.data_type(), T => widen::<T>(array))
}

/// The numbers are in the type's range.
fn from_integers(to: &DataType, numbers: &[i128]) -> ArrayRef {
    fn narrow<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(numbers: &[i128]) -> ArrayRef {
        let narrow = numbers.iter().map(|&number| number.try_into().unwrap_or_default());
        primitive_array(PrimitiveArray::<T>::from_iter_values(narrow))
    }
    with_integers!(to.to_arrow(), T => narrow::<T>(numbers))
}

#[cold]
fn mismatch(from: &DataType, to: &DataType) -> Error {
    error!(TYPE_MISMATCH, "A value of type {from} cannot be converted to {to}")
}

#[cold]
fn inexact(array: &ArrayRef, row: usize, from: &DataType, to: &DataType, settings: &FormatSettings) -> Error {
    let mut text = Vec::new();
    text::write_value(&mut text, &Value::from_array(array, row), from, settings.time_zone);
    error!(VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE, "{to} cannot hold {}, of type {from}, exactly", shown(&text))
}
