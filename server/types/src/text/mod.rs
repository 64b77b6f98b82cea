//! Single values as text, written and read as ClickHouse does. Casts, literals and the text formats all use these.
//!
//! Writers append to a buffer and allocate nothing else. Parsers take the whole text or fail, and never give another
//! value than the one written. A cast that wraps or clamps starts from [`parse_wide_integer`] or [`parse_moment`].

mod escape;
mod moment;
mod number;
#[cfg(test)]
mod tests;

pub use escape::{unescape, write_csv_string, write_escaped, write_json_string, write_quoted};
pub(crate) use escape::{unescape_csv, unescape_json};
pub use moment::{DateTimeInput, Moment, parse_date, parse_date_time, parse_moment, write_date, write_date_time};
pub use number::{
    Float, parse_bool, parse_finite_float, parse_float, parse_integer, parse_wide_integer, write_bool, write_float,
    write_integer,
};

use crate::{Code, DataType, Error, TimeZone, Value};

/// A message shows this much of a value.
const MAX_SHOWN_BYTES: usize = 80;

/// Why a text is not a value. It costs nothing to make, for the casts that turn it into NULL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Invalid {
    Syntax,
    OutOfRange,
    NoSuchDate,
    /// The zone's clocks jumped over this time.
    SkippedTime,
    /// Either number could be the month.
    AmbiguousDate,
    /// A Date was given a time other than midnight.
    TimeOfDay,
}

impl Invalid {
    /// The error for reading `text` as `data_type`.
    #[cold]
    pub fn to_error(self, text: &[u8], data_type: &DataType) -> Error {
        let (code, range) = match data_type.non_nullable() {
            DataType::Date => (Code::CANNOT_PARSE_DATE, ", 1970-01-01 to 2149-06-06"),
            DataType::DateTime(_) => (Code::CANNOT_PARSE_DATETIME, ", 1970-01-01 00:00:00 to 2106-02-07 06:28:15 UTC"),
            DataType::Bool => (Code::CANNOT_PARSE_BOOL, ""),
            _ => (Code::CANNOT_PARSE_TEXT, ""),
        };
        let what = format!("Cannot parse {} as {data_type}", shown(text));
        let why = match self {
            Self::Syntax => return Error::new(code, what),
            Self::OutOfRange => {
                let message = format!("{what}: it is outside the type's range{range}");
                return Error::new(Code::VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE, message);
            }
            Self::NoSuchDate => "there is no such date or time",
            Self::SkippedTime => "the time zone's clocks skipped that time",
            Self::AmbiguousDate => {
                "the order of day and month is unclear. Set date_time_input_format='best_effort' if the day comes \
                 first, or 'best_effort_us' if the month does"
            }
            Self::TimeOfDay => "it has a time of day, which only a DateTime can hold",
        };
        Error::new(code, format!("{what}: {why}"))
    }
}

/// A user's bytes as a message shows them: quoted, escaped and cut short.
pub fn shown(text: &[u8]) -> String {
    let mut quoted = Vec::new();
    write_quoted(&mut quoted, &text[..text.len().min(MAX_SHOWN_BYTES)]);
    if text.len() > MAX_SHOWN_BYTES {
        quoted.extend_from_slice(b"...");
    }
    String::from_utf8_lossy(&quoted).replace(char::is_control, "\u{fffd}")
}

/// Writes what `toString` gives, and `NULL` for NULL. `zone` serves a DateTime that has none.
pub fn write_value(out: &mut Vec<u8>, value: &Value, data_type: &DataType, zone: TimeZone) {
    match (value, data_type.non_nullable()) {
        (Value::Null, _) => out.extend_from_slice(b"NULL"),
        (Value::String(bytes), _) => out.extend_from_slice(bytes),
        (&Value::UInt(truth), DataType::Bool) => write_bool(out, truth != 0),
        (&Value::UInt(days), DataType::Date) => write_date(out, days as u16),
        (&Value::UInt(seconds), DataType::DateTime(own)) => write_date_time(out, seconds as u32, own.unwrap_or(zone)),
        (&Value::UInt(number), _) => write_integer(out, number),
        (&Value::Int(number), _) => write_integer(out, number),
        (&Value::Float(number), DataType::Float32) => write_float(out, number as f32),
        (&Value::Float(number), _) => write_float(out, number),
    }
}

/// Writes the value as in the Values format: strings, dates and times are in single quotes.
pub fn write_literal(out: &mut Vec<u8>, value: &Value, data_type: &DataType, zone: TimeZone) {
    match value {
        Value::String(bytes) => write_quoted(out, bytes),
        Value::UInt(_) if data_type.non_nullable().is_date_or_date_time() => {
            out.push(b'\'');
            write_value(out, value, data_type, zone);
            out.push(b'\'');
        }
        _ => write_value(out, value, data_type, zone),
    }
}
