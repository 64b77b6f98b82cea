//! Single values as text, written and read as ClickHouse does. Casts, literals and the text formats all use these.
//!
//! Writers append to a buffer and allocate nothing else. Parsers take the whole text or fail, and never give another
//! value than the one written. A cast that wraps or clamps starts from [`parse_wide_integer`] or [`parse_moment`].

mod column;
mod decimal;
mod escape;
mod identifiers;
mod moment;
mod number;
mod size;
#[cfg(test)]
mod tests;

pub use column::{RowWriter, is_quoted, plain_writer, quoted_writer};
pub use decimal::{parse_decimal, write_decimal};
pub(crate) use escape::{quoted_length, unescape_csv};
pub use escape::{unescape, unescape_json, write_csv_string, write_escaped, write_json_string, write_quoted};
pub use identifiers::{parse_ipv4, parse_ipv6, parse_uuid, write_ipv4, write_ipv6, write_uuid};
pub use moment::{
    DateTimeInput, Moment, parse_date, parse_date_time, parse_date_time64, parse_date32, parse_moment,
    parse_precise_moment, write_date, write_date_time, write_date_time64, write_date32,
};
pub use number::{
    Float, parse_bool, parse_finite_float, parse_float, parse_integer, parse_wide_integer, write_bool, write_float,
    write_integer,
};
pub use size::{name_bytes, text_bytes};

use crate::{Code, DataType, Error, TimeZone, Value};

/// A message shows this much of a value.
const MAX_SHOWN_BYTES: usize = 80;

/// How dates and times are read.
#[derive(Debug, Clone, Copy, Default)]
pub struct TextInput {
    /// Serves a DateTime that has no zone of its own.
    pub zone: TimeZone,
    pub dates: DateTimeInput,
}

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
    /// Longer than its FixedString.
    TooLong,
    /// Not one of its Enum's names.
    NoSuchName,
}

impl Invalid {
    /// The error for reading `text` as `data_type`.
    #[cold]
    pub fn to_error(self, text: &[u8], data_type: &DataType) -> Error {
        let (code, range) = match data_type.non_nullable() {
            DataType::Date => (Code::CANNOT_PARSE_DATE, ", 1970-01-01 to 2149-06-06"),
            DataType::DateTime(_) => (Code::CANNOT_PARSE_DATETIME, ", 1970-01-01 00:00:00 to 2106-02-07 06:28:15 UTC"),
            DataType::Date32 => (Code::CANNOT_PARSE_DATE, ""),
            DataType::DateTime64 { .. } => (Code::CANNOT_PARSE_DATETIME, ""),
            DataType::Uuid => (Code::CANNOT_PARSE_UUID, ""),
            DataType::Ipv4 => (Code::CANNOT_PARSE_IPV4, ""),
            DataType::Ipv6 => (Code::CANNOT_PARSE_IPV6, ""),
            DataType::Array(_) | DataType::Nested(_) => (Code::CANNOT_READ_ARRAY_FROM_TEXT, ""),
            DataType::Map(..) => (Code::CANNOT_READ_MAP_FROM_TEXT, ""),
            DataType::Tuple(_) => (Code::CANNOT_PARSE_INPUT_ASSERTION_FAILED, ""),
            DataType::Bool => (Code::CANNOT_PARSE_BOOL, ""),
            _ => (Code::CANNOT_PARSE_TEXT, ""),
        };
        let what = format!("Cannot parse {} as {data_type}", shown(text));
        let why = match self {
            Self::Syntax => return Error::new(code, what),
            Self::TooLong => return Error::new(Code::TOO_LARGE_STRING_SIZE, format!("{what}: it is too long")),
            Self::NoSuchName => return Error::new(Code::UNKNOWN_ELEMENT_OF_ENUM, format!("{what}: unknown element")),
            Self::OutOfRange if data_type.non_nullable().is_decimal() => {
                return Error::new(Code::ARGUMENT_OUT_OF_BOUND.bad_request(), format!("{what}: too many digits"));
            }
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
    write_one(out, value, data_type, zone, value.is_null());
}

/// Writes the value as in the Values format: strings, dates and times are in single quotes.
pub fn write_literal(out: &mut Vec<u8>, value: &Value, data_type: &DataType, zone: TimeZone) {
    write_one(out, value, data_type, zone, true);
}

fn write_one(out: &mut Vec<u8>, value: &Value, data_type: &DataType, zone: TimeZone, quoted: bool) {
    let is_number = value.as_f64().is_some();
    // An integer keeps all its digits, even where it is called a float.
    let typed = !(data_type.non_nullable().is_float() && is_number && !matches!(value, Value::Float(_)));
    match value.to_array(data_type, 1).ok().filter(|_| typed) {
        Some(array) if quoted => quoted_writer(data_type, &array, zone)(out, 0),
        Some(array) => plain_writer(data_type, &array, zone)(out, 0),
        None => write_untyped(out, value, quoted),
    }
}

/// Writes a value that its type does not hold, as what it is.
fn write_untyped(out: &mut Vec<u8>, value: &Value, quoted: bool) {
    match value {
        Value::Null => out.extend_from_slice(b"NULL"),
        Value::String(bytes) if quoted => write_quoted(out, bytes),
        Value::String(bytes) => out.extend_from_slice(bytes),
        Value::Float(number) => write_float(out, *number),
        Value::List(items) => {
            column::write_list(out, *b"[]", items, |out, item| write_untyped(out, item, true));
        }
        integer => write_integer(out, integer.as_integer().unwrap_or_default()),
    }
}
