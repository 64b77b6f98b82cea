//! Reading strings as other types, as ClickHouse's casts do. They are more lenient than the input formats: `'300'` is
//! 44 as a UInt8, and 31 February is a day in March.

use arrow::{array::ArrayRef, buffer::NullBuffer};
use rafthouse_types::{
    Code, DataType, Error, Result, TimeZone, Value,
    calendar::{CivilDate, SECONDS_PER_DAY},
    text::{self, DateTimeInput},
};

use super::date_rounding::{to_date, to_time};
use crate::{
    Context, Typed,
    call::Call,
    input::Input,
    number::{self, Number, width},
};

/// What becomes of a string that cannot be read.
#[derive(Clone, Copy, PartialEq)]
pub enum OnFailure {
    Fail,
    /// As in a cast to a Nullable type.
    Null,
    /// The functions with these suffixes also read fewer spellings of a time.
    OrNull,
    OrZero,
}

impl OnFailure {
    /// For a cast to this type.
    pub fn of(data_type: &DataType) -> Self {
        if data_type.is_nullable() { Self::Null } else { Self::Fail }
    }

    fn gives_null(self) -> bool {
        matches!(self, Self::Null | Self::OrNull)
    }
}

/// A failure is only its code, which costs nothing where it turns into NULL.
type Parsed<T> = Result<T, Code>;

/// Ends a call that reads its first argument as `target`.
pub fn parse(call: Call, target: DataType, zone: TimeZone, on_failure: OnFailure) -> Result<Typed> {
    let on_failure = if target == DataType::Bool { OnFailure::Fail } else { on_failure };
    let result = target.clone().nullable_if(on_failure.gives_null());
    let reader = Reader { target, on_failure };
    call.may_fail(on_failure == OnFailure::Fail).returns(result, move |input| match &reader.target {
        DataType::Bool => reader.read(input, |text| read_bool(text).map(u64::from)),
        DataType::Float32 => reader.read(input, |text| read_float::<f32>(text).map(f64::from)),
        DataType::Float64 => reader.read(input, read_float::<f64>),
        DataType::Date => reader.read(input, |text| read_date(text).map(u64::from)),
        DataType::DateTime(_) if matches!(on_failure, OnFailure::Fail | OnFailure::Null) => {
            reader.read(input, |text| read_time(text, zone).map(u64::from))
        }
        DataType::DateTime(_) => reader.read(input, |text| read_plain_time(text, zone).map(u64::from)),
        integer => {
            let (signed, bits) = (!integer.is_unsigned_integer(), 8 * width(integer));
            let range = if signed { -1 << (bits - 1)..1 << (bits - 1) } else { 0..1 << bits };
            reader.read(input, |text| match read_integer(text, signed)? {
                number if on_failure == OnFailure::Fail || range.contains(&number) => Ok(number as u64),
                _ => Err(Code::CANNOT_PARSE_NUMBER),
            })
        }
    })
}

struct Reader {
    target: DataType,
    on_failure: OnFailure,
}

impl Reader {
    fn read<T: Number>(&self, input: &Input, read: impl Fn(&[u8]) -> Parsed<T>) -> Result<ArrayRef> {
        let (strings, mut readable) = (input.arg(0).strings(), vec![true; input.rows]);
        let numbers = input.try_map_rows(|row| match read(strings.at(row)) {
            Ok(number) => Ok(number),
            Err(code) if self.on_failure == OnFailure::Fail => Err(unreadable(code, strings.at(row), &self.target)),
            Err(_) => {
                readable[row] = false;
                Ok(T::ZERO)
            }
        })?;
        let nulls = self.on_failure.gives_null().then(|| NullBuffer::from(readable));
        Ok(number::convert_with_nulls(&numbers, &self.target.to_arrow(), nulls))
    }
}

fn unreadable(code: Code, text: &[u8], target: &DataType) -> Error {
    Error::new(code, format!("Cannot parse {} as {target}", text::shown(text)))
}

/// A constant string that is compared with a value of type `target`. An integer keeps its value, whatever that type.
pub fn parse_for_comparison(text: &[u8], target: &DataType, context: &Context) -> Result<Typed> {
    let value = match target {
        DataType::Bool => read_bool(text).map(Value::from),
        DataType::Float32 => read_float::<f32>(text).map(Value::from),
        DataType::Float64 => read_float::<f64>(text).map(Value::from),
        DataType::Date => match read_day(text) {
            Some((day, [])) => Ok(to_date(day).into()),
            Some(_) => Err(Code::TYPE_MISMATCH),
            None => Err(Code::CANNOT_PARSE_DATE),
        },
        DataType::DateTime(zone) => read_time(text, zone.unwrap_or(context.time_zone)).map(Value::from),
        _ => {
            let number = read_integer(text, true).map_err(|_| unreadable(Code::TYPE_MISMATCH, text, target))?;
            let value = u64::try_from(number).map(Value::UInt).or(i64::try_from(number).map(Value::Int));
            return Ok(Typed::literal(value.unwrap_or(Value::Float(2.0 * number as f64))));
        }
    };
    let code = |code| if code == Code::CANNOT_PARSE_TEXT { Code::TYPE_MISMATCH } else { code };
    Typed::constant(value.map_err(|cause| unreadable(code(cause), text, target))?, target.clone())
}

fn read_bool(text: &[u8]) -> Parsed<bool> {
    text::parse_bool(text).or(Err(Code::CANNOT_PARSE_BOOL))
}

#[inline]
fn read_integer(text: &[u8], signed: bool) -> Parsed<i128> {
    match text {
        [] => Err(Code::ATTEMPT_TO_READ_AFTER_EOF),
        [b'-', ..] if !signed => Err(Code::CANNOT_PARSE_NUMBER),
        [b'-' | b'+', rest @ ..] if !rest.first().is_some_and(u8::is_ascii_digit) => Err(Code::CANNOT_PARSE_NUMBER),
        _ => text::parse_wide_integer(text).or(Err(Code::CANNOT_PARSE_TEXT)),
    }
}

#[inline]
fn read_float<F: text::Float>(text: &[u8]) -> Parsed<F> {
    // One code is for no number at all, and the other for text after a number, as short as `-.5` or `-inf`.
    let starts_with_number = || (1..text.len().min(5)).any(|end| text::parse_float::<F>(&text[..end]).is_ok());
    text::parse_float(text)
        .map_err(|_| if starts_with_number() { Code::CANNOT_PARSE_TEXT } else { Code::CANNOT_PARSE_NUMBER })
}

/// A date; a time after it is dropped.
#[inline]
fn read_date(text: &[u8]) -> Parsed<u16> {
    let (day, mut rest) = read_day(text).ok_or(Code::CANNOT_PARSE_DATE)?;
    if !rest.is_empty() {
        (_, rest) = read_clock(rest).ok_or(Code::CANNOT_PARSE_TEXT)?;
    }
    if is_fraction(rest) { Ok(to_date(day)) } else { Err(Code::CANNOT_PARSE_TEXT) }
}

/// A time in any of the usual spellings.
#[inline]
fn read_time(text: &[u8], zone: TimeZone) -> Parsed<u32> {
    let moment = text::parse_moment(text, DateTimeInput::BestEffort).or(Err(Code::CANNOT_PARSE_DATETIME))?;
    Ok(to_time(moment.to_unix(zone)))
}

/// Unix seconds, or `YYYY-MM-DD` with or without `hh:mm:ss`.
#[inline]
fn read_plain_time(text: &[u8], zone: TimeZone) -> Parsed<u32> {
    const UNREADABLE: Code = Code::CANNOT_PARSE_DATETIME;
    if text.len() > 4 && text[..5].iter().all(u8::is_ascii_digit) {
        return text::parse_integer(text).map(to_time).or(Err(UNREADABLE));
    }
    let (day, rest) = read_day(text).filter(|(_, rest)| text.len() - rest.len() == 10).ok_or(UNREADABLE)?;
    let (second, rest) = if rest.is_empty() { (0, rest) } else { read_clock(rest).ok_or(UNREADABLE)? };
    if rest.is_empty() { Ok(to_time(zone.to_unix(day * SECONDS_PER_DAY + second))) } else { Err(UNREADABLE) }
}

/// Takes from `least` to `most` digits.
#[inline]
fn take_number(text: &mut &[u8], least: usize, most: usize) -> Option<u32> {
    let count = text.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
    let digits = text.split_off(..count).filter(|_| count >= least)?;
    Some(digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
}

/// `YYYYMMDD`, or `YYYY-M-D` with any separators, and the text after it. A field past its greatest value gives day 0.
#[inline]
fn read_day(mut text: &[u8]) -> Option<(i64, &[u8])> {
    let year = take_number(&mut text, 4, 4)? as i32;
    let separated = !text.first()?.is_ascii_digit();
    let mut field = || {
        if separated {
            text.split_off_first().filter(|separator| !separator.is_ascii_digit())?;
        }
        take_number(&mut text, if separated { 1 } else { 2 }, 2)
    };
    let date = CivilDate { year, month: field()?, day: field()? };
    let in_range = year > 0 && (1..=12).contains(&date.month) && (1..=31).contains(&date.day);
    Some((if in_range { date.to_days().into() } else { 0 }, text))
}

/// ` hh:mm:ss` or `Thh:mm:ss` as seconds, and the text after it.
#[inline]
fn read_clock(mut text: &[u8]) -> Option<(i64, &[u8])> {
    let mut seconds = 0;
    for separators in [&b" T"[..], b":", b":"] {
        text.split_off_first().filter(|separator| separators.contains(separator))?;
        seconds = seconds * 60 + i64::from(take_number(&mut text, 2, 2)?);
    }
    Some((seconds, text))
}

/// Whether all that is left is at most a fraction of a second.
fn is_fraction(text: &[u8]) -> bool {
    text.split_first().is_none_or(|(&first, digits)| first == b'.' && digits.iter().all(u8::is_ascii_digit))
}
