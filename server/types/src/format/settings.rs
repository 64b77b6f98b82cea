//! The formats' settings, under ClickHouse's names.

use crate::{
    Result, TimeZone, bail, error,
    text::{DateTimeInput, parse_bool, parse_integer, shown},
};

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr, $parse:expr;)*) => {
        #[derive(Debug, Clone)]
        pub struct FormatSettings {
            /// Serves a DateTime that has no zone of its own.
            pub time_zone: TimeZone,
            $($(#[$doc])* pub(super) $name: $type,)*
        }

        impl FormatSettings {
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            pub fn new(time_zone: TimeZone) -> Self {
                Self { time_zone, $($name: $default,)* }
            }

            /// Sets one setting from its unquoted text. False if the name is not one of [`Self::NAMES`].
            pub fn set(&mut self, name: &str, text: &str) -> Result<bool> {
                let outcome = match name {
                    $(stringify!($name) => $parse(text).map(|value| self.$name = value),)*
                    _ => return Ok(false),
                };
                outcome.map(|()| true).map_err(|cause| cause.context(format_args!("Setting {name}")))
            }
        }
    };
}

settings! {
    date_time_input_format: DateTimeInput = DateTimeInput::Unambiguous, date_time_input;
    format_csv_delimiter: u8 = b',', delimiter;
    format_csv_null_representation: String = r"\N".into(), null_text;
    format_tsv_null_representation: String = r"\N".into(), null_text;
    input_format_csv_detect_header: bool = true, flag;
    /// Unset, it is on, except for a row that has nothing but empty fields.
    input_format_csv_empty_as_default: Option<bool> = None, |text| flag(text).map(Some);
    input_format_csv_skip_first_lines: u64 = 0, count;
    input_format_csv_trim_whitespaces: bool = true, flag;
    input_format_null_as_default: bool = true, flag;
    /// Unset, it is on, except for a JSON key that is nearly a column's name, and an object with no known key.
    input_format_skip_unknown_fields: Option<bool> = None, |text| flag(text).map(Some);
    input_format_tsv_detect_header: bool = true, flag;
    input_format_tsv_empty_as_default: bool = false, flag;
    input_format_tsv_skip_first_lines: u64 = 0, count;
    input_format_with_names_use_header: bool = true, flag;
    input_format_with_types_use_header: bool = true, flag;
    output_format_csv_crlf_end_of_line: bool = false, flag;
    output_format_json_escape_forward_slashes: bool = true, flag;
    output_format_json_quote_64bit_integers: bool = false, flag;
    output_format_json_quote_denormals: bool = false, flag;
    output_format_pretty_max_rows: u64 = 1000, count;
    output_format_tsv_crlf_end_of_line: bool = false, flag;
}

fn null_text(text: &str) -> Result<String> {
    if text.len() > 1 && text.starts_with('\'') && text.ends_with('\'') {
        bail!(BAD_ARGUMENTS, "in a URL, write the value without quotes, not as {text}");
    }
    Ok(text.into())
}

fn flag(text: &str) -> Result<bool> {
    let text = text.as_bytes();
    parse_bool(text).map_err(|_| error!(CANNOT_PARSE_BOOL, "expected 0 or 1, not {}", shown(text)))
}

fn count(text: &str) -> Result<u64> {
    let text = text.as_bytes();
    parse_integer(text)
        .map_err(|_| error!(CANNOT_PARSE_INPUT_ASSERTION_FAILED, "expected a whole number from 0, not {}", shown(text)))
}

fn delimiter(text: &str) -> Result<u8> {
    match *text.as_bytes() {
        [byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        ref other => {
            bail!(BAD_ARGUMENTS, "expected one ASCII character, no double quote or line break, not {}", shown(other))
        }
    }
}

fn date_time_input(text: &str) -> Result<DateTimeInput> {
    match text {
        "basic" => Ok(DateTimeInput::Basic),
        "best_effort" => Ok(DateTimeInput::BestEffort),
        "best_effort_us" => Ok(DateTimeInput::BestEffortUs),
        _ => bail!(BAD_ARGUMENTS, "expected basic, best_effort or best_effort_us, not {}", shown(text.as_bytes())),
    }
}
