//! The formats' settings, under ClickHouse's names.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use arrow::ipc::CompressionType;
use parquet::basic::Compression;

use crate::{
    Result, TimeZone, bail, error,
    text::{DateTimeInput, parse_bool, parse_integer, shown},
};

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:literal, $parse:expr;)*) => {
        #[derive(Debug, Clone)]
        pub struct FormatSettings {
            /// Serves a DateTime that has no zone of its own.
            pub time_zone: TimeZone,
            /// The protocol revision at which Native is written. It is always read at revision 0.
            pub client_protocol_version: u64,
            /// The settings that were set, with their texts.
            given: BTreeMap<&'static str, String>,
            $($(#[$doc])* pub(super) $name: $type,)*
        }

        impl FormatSettings {
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];
            /// Each setting's Rust type and default.
            const DEFAULTS: &[(&str, &str)] = &[$((stringify!($type), $default)),*];

            pub fn new(time_zone: TimeZone) -> Self {
                static UNSET: LazyLock<FormatSettings> = LazyLock::new(|| FormatSettings {
                    time_zone: TimeZone::UTC,
                    client_protocol_version: 0,
                    given: BTreeMap::new(),
                    $($name: $parse($default).expect("a valid default"),)*
                });
                Self {
                    time_zone,
                    date_time_input_format: DateTimeInput::Unambiguous,
                    input_format_csv_empty_as_default: None,
                    input_format_skip_unknown_fields: None,
                    ..UNSET.clone()
                }
            }

            /// Sets one setting from its unquoted text. False if the name is not a format's setting.
            pub fn set(&mut self, name: &str, text: &str) -> Result<bool> {
                let outcome = match name {
                    $(stringify!($name) => $parse(text).map(|value| {
                        self.$name = value;
                        self.given.insert(stringify!($name), text.into());
                        true
                    }),)*
                    _ => accept(name, text),
                };
                outcome.map_err(|cause| cause.context(format_args!("Setting {name}")))
            }
        }
    };
}

settings! {
    /// Unset, it refuses a date whose order of day and month would be a guess.
    date_time_input_format: DateTimeInput = "best_effort", date_time_input;
    date_time_output_format: DateTimeOutput = "simple", date_time_output;
    format_csv_delimiter: u8 = ",", delimiter;
    format_csv_null_representation: Arc<str> = r"\N", null_text;
    format_tsv_null_representation: Arc<str> = r"\N", null_text;
    input_format_arrow_allow_missing_columns: bool = "1", flag;
    input_format_csv_allow_variable_number_of_columns: bool = "0", flag;
    input_format_csv_detect_header: bool = "1", flag;
    /// Unset, it is on, except for a row that has nothing but empty fields.
    input_format_csv_empty_as_default: Option<bool> = "1", |text| flag(text).map(Some);
    input_format_csv_skip_first_lines: u64 = "0", count;
    input_format_csv_trim_whitespaces: bool = "1", flag;
    input_format_import_nested_json: bool = "0", flag;
    input_format_max_rows_to_read_for_schema_inference: u64 = "25000", count;
    input_format_null_as_default: bool = "1", flag;
    input_format_parquet_allow_missing_columns: bool = "1", flag;
    /// Unset, it is on, except for a name that is nearly a column's, and a row with no known name.
    input_format_skip_unknown_fields: Option<bool> = "1", |text| flag(text).map(Some);
    input_format_try_infer_dates: bool = "1", flag;
    input_format_try_infer_datetimes: bool = "1", flag;
    input_format_try_infer_integers: bool = "1", flag;
    input_format_tsv_allow_variable_number_of_columns: bool = "0", flag;
    input_format_tsv_detect_header: bool = "1", flag;
    input_format_tsv_empty_as_default: bool = "0", flag;
    input_format_tsv_skip_first_lines: u64 = "0", count;
    input_format_with_names_use_header: bool = "1", flag;
    input_format_with_types_use_header: bool = "1", flag;
    output_format_arrow_compression_method: Option<CompressionType> = "lz4_frame", arrow_compression;
    output_format_arrow_string_as_string: bool = "1", flag;
    output_format_csv_crlf_end_of_line: bool = "0", flag;
    output_format_decimal_trailing_zeros: bool = "0", flag;
    output_format_json_array_of_rows: bool = "0", flag;
    output_format_json_escape_forward_slashes: bool = "1", flag;
    output_format_json_named_tuples_as_objects: bool = "1", flag;
    output_format_json_quote_64bit_floats: bool = "0", flag;
    output_format_json_quote_64bit_integers: bool = "0", flag;
    output_format_json_quote_decimals: bool = "0", flag;
    output_format_json_quote_denormals: bool = "0", flag;
    output_format_json_validate_utf8: bool = "0", flag;
    output_format_parquet_compression_method: Compression = "zstd", parquet_compression;
    output_format_parquet_row_group_size: u64 = "1000000", count;
    output_format_parquet_string_as_string: bool = "1", flag;
    output_format_pretty_fallback_to_vertical: bool = "1", flag;
    output_format_pretty_max_rows: u64 = "1000", count;
    output_format_pretty_row_numbers: bool = "1", flag;
    output_format_pretty_single_large_number_tip_threshold: u64 = "1000000", count;
    output_format_tsv_crlf_end_of_line: bool = "0", flag;
    output_format_write_statistics: bool = "1", flag;
    /// `None` leaves it to the format: Nullable, unless the file says that a column has no NULLs.
    schema_inference_make_columns_nullable: Option<bool> = "3", nullability;
}

/// Switches that we have in one position only, which is the one given here.
pub(super) const FIXED: &[(&str, bool)] = &[
    ("format_csv_allow_double_quotes", true),
    ("format_csv_allow_single_quotes", false),
    ("input_format_allow_errors_num", false),
    ("input_format_allow_errors_ratio", false),
    ("input_format_arrow_case_insensitive_column_matching", true),
    ("input_format_csv_allow_cr_end_of_line", true),
    ("input_format_csv_allow_whitespace_or_tab_as_delimiter", true),
    ("input_format_csv_skip_trailing_empty_lines", true),
    ("input_format_defaults_for_omitted_fields", true),
    ("input_format_json_read_arrays_as_strings", true),
    ("input_format_json_read_bools_as_numbers", true),
    ("input_format_json_read_numbers_as_strings", true),
    ("input_format_json_read_objects_as_strings", true),
    ("input_format_native_allow_types_conversion", true),
    ("input_format_parquet_case_insensitive_column_matching", true),
    ("input_format_parquet_preserve_order", true),
    ("input_format_tsv_crlf_end_of_line", true),
    ("input_format_tsv_skip_trailing_empty_lines", true),
    ("input_format_values_interpret_expressions", true),
    ("output_format_arrow_fixed_string_as_fixed_byte_array", true),
    ("output_format_arrow_low_cardinality_as_dictionary", false),
    ("output_format_pretty_color", false),
    ("output_format_pretty_named_tuples_as_json", false),
    ("output_format_pretty_named_tuples_as_subcolumns", false),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DateTimeOutput {
    Simple,
    Iso,
    UnixTimestamp,
}

impl FormatSettings {
    /// The longest text that a format writes for NULL at a user's wish.
    pub fn null_bytes(&self) -> usize {
        self.format_csv_null_representation.len().max(self.format_tsv_null_representation.len())
    }

    /// Each setting's name, type, value and default.
    pub fn describe(&self) -> Vec<(&'static str, &'static str, String, String)> {
        let describe = |(&name, &(held_in, default)): (&&'static str, &(&str, &str))| {
            let type_name = match (held_in, default) {
                ("u64", _) => "UInt64",
                (_, "0" | "1") => "Bool",
                _ => "String",
            };
            (name, type_name, self.given.get(name).map_or(default, String::as_str).into(), default.into())
        };
        Self::NAMES.iter().zip(Self::DEFAULTS).map(describe).collect()
    }
}

fn accept(name: &str, text: &str) -> Result<bool> {
    let Some(&(_, position)) = FIXED.iter().find(|(fixed, _)| *fixed == name) else { return Ok(false) };
    if flag(text).ok() != Some(position) {
        bail!(NOT_IMPLEMENTED, "only the value {} is supported", u8::from(position));
    }
    Ok(true)
}

fn null_text(text: &str) -> Result<Arc<str>> {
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

fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(name, _)| *name == text).map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        error!(BAD_ARGUMENTS, "expected one of {}, not {}", names.join(", "), shown(text.as_bytes()))
    })
}

fn date_time_input(text: &str) -> Result<DateTimeInput> {
    use DateTimeInput::*;
    choice(text, &[("basic", Basic), ("best_effort", BestEffort), ("best_effort_us", BestEffortUs)])
}

fn date_time_output(text: &str) -> Result<DateTimeOutput> {
    use DateTimeOutput::*;
    choice(text, &[("simple", Simple), ("iso", Iso), ("unix_timestamp", UnixTimestamp)])
}

fn nullability(text: &str) -> Result<Option<bool>> {
    choice(text, &[("0", Some(false)), ("1", Some(true)), ("3", None)])
}

fn arrow_compression(text: &str) -> Result<Option<CompressionType>> {
    let (lz4, zstd) = (CompressionType::LZ4_FRAME, CompressionType::ZSTD);
    choice(text, &[("none", None), ("lz4_frame", Some(lz4)), ("zstd", Some(zstd))])
}

fn parquet_compression(text: &str) -> Result<Compression> {
    let methods = [
        ("none", Compression::UNCOMPRESSED),
        ("snappy", Compression::SNAPPY),
        ("lz4", Compression::LZ4_RAW),
        ("zstd", Compression::ZSTD(Default::default())),
        ("gzip", Compression::GZIP(Default::default())),
        ("brotli", Compression::BROTLI(Default::default())),
    ];
    choice(text, &methods)
}
