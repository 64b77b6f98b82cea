//! Reads a type's name. A ClickHouse type that we lack is refused by name, apart from a name that is no type at all.

use crate::{DataType, IntervalUnit, Result, TimeZone, bail, error};

/// How deep type names may nest.
const MAX_TYPE_DEPTH: usize = 32;

const EXACT_NAMES: &[DataType] = {
    use DataType::*;
    &[Nothing, UInt8, UInt16, UInt32, UInt64, Int8, Int16, Int32, Int64, Float32, Float64, String]
};

/// Names that match in any case.
const ALIASES: &[(DataType, &str)] = &[
    (DataType::Bool, "BOOL,BOOLEAN"),
    (DataType::Date, "DATE"),
    (DataType::DateTime(None), "DATETIME,DATETIME32,TIMESTAMP"),
    (DataType::Float32, "FLOAT,REAL,SINGLE"),
    (DataType::Float64, "DOUBLE,DOUBLE PRECISION"),
    (DataType::Int8, "BYTE,INT1,INT1 SIGNED,TINYINT,TINYINT SIGNED"),
    (DataType::Int16, "SMALLINT,SMALLINT SIGNED"),
    (DataType::Int32, "INT,INT SIGNED,INTEGER,INTEGER SIGNED,MEDIUMINT,MEDIUMINT SIGNED"),
    (DataType::Int64, "BIGINT,BIGINT SIGNED,SIGNED"),
    (DataType::UInt8, "INT1 UNSIGNED,TINYINT UNSIGNED"),
    (DataType::UInt16, "SMALLINT UNSIGNED,YEAR"),
    (DataType::UInt32, "INT UNSIGNED,INTEGER UNSIGNED,MEDIUMINT UNSIGNED"),
    (DataType::UInt64, "BIGINT UNSIGNED,BIT,SET,UNSIGNED"),
    (DataType::String, "TEXT,TINYTEXT,MEDIUMTEXT,LONGTEXT,BLOB,TINYBLOB,MEDIUMBLOB,LONGBLOB,CLOB,BYTEA"),
    (DataType::String, "CHAR,CHARACTER,NCHAR,VARCHAR,VARCHAR2,NVARCHAR,VARBINARY,NATIONAL CHAR,NATIONAL CHARACTER"),
    (DataType::String, "BINARY VARYING,CHAR VARYING,CHARACTER VARYING,NCHAR VARYING,NATIONAL CHAR VARYING"),
    (DataType::String, "NATIONAL CHARACTER VARYING,BINARY LARGE OBJECT,CHAR LARGE OBJECT,CHARACTER LARGE OBJECT"),
    (DataType::String, "NCHAR LARGE OBJECT,NATIONAL CHARACTER LARGE OBJECT"),
];

const UNSUPPORTED: &str = "AggregateFunction,Array,BFloat16,Binary,Date32,DateTime64,Dec,Decimal,Decimal32,Decimal64,\
    Decimal128,Decimal256,Dynamic,Enum,Enum8,Enum16,Fixed,FixedString,Geometry,Inet4,Inet6,Int128,Int256,IPv4,IPv6,\
    JSON,LineString,LowCardinality,Map,MultiLineString,MultiPoint,MultiPolygon,Nested,Numeric,Point,Polygon,QBit,Ring,\
    SimpleAggregateFunction,Time,Time64,Tuple,UInt128,UInt256,UUID,Variant";

pub(crate) fn parse(text: &str) -> Result<DataType> {
    parse_nested(text, 0)
}

fn parse_nested(text: &str, depth: usize) -> Result<DataType> {
    if depth > MAX_TYPE_DEPTH {
        bail!(TOO_DEEP_RECURSION, "A type may nest at most {MAX_TYPE_DEPTH} levels deep");
    }
    let (name, arguments) = split(text)?;
    if name == "Nullable" {
        if arguments.is_empty() {
            bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Nullable must have exactly one argument, the nested type");
        }
        let inner = parse_nested(arguments, depth + 1)?;
        if inner.is_nullable() {
            bail!(ILLEGAL_TYPE_OF_ARGUMENT, "Nested type {inner} cannot be inside Nullable type");
        }
        return Ok(inner.nullable());
    }
    match family(&name)? {
        data_type if arguments.is_empty() => Ok(data_type),
        DataType::DateTime(_) => match arguments.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
            Some(zone) => Ok(DataType::DateTime(Some(TimeZone::parse(zone)?))),
            None if arguments == "0" => Ok(DataType::DateTime(None)),
            None => bail!(NOT_IMPLEMENTED, "{name}({arguments}) is not supported: DateTime takes only a time zone"),
        },
        // As in VARCHAR(10) or INT(11): ClickHouse takes MySQL's display widths and ignores them.
        data_type if takes_width(&data_type) && arguments.split(',').all(|n| n.trim().parse::<u64>().is_ok()) => {
            Ok(data_type)
        }
        data_type => bail!(DATA_TYPE_CANNOT_HAVE_ARGUMENTS, "Data type {data_type} cannot have arguments"),
    }
}

fn takes_width(data_type: &DataType) -> bool {
    *data_type != DataType::Bool && (data_type.is_number() || *data_type == DataType::String)
}

/// Splits `INT(11) UNSIGNED` into `INT UNSIGNED` and `11`.
fn split(text: &str) -> Result<(String, &str)> {
    let (before, arguments, after) = match text.split_once('(') {
        None => (text, "", ""),
        Some((before, rest)) => {
            let (arguments, after) =
                rest.rsplit_once(')').ok_or_else(|| error!(SYNTAX_ERROR, "Unmatched parenthesis in type {text}"))?;
            (before, arguments, after)
        }
    };
    let words: Vec<_> = before.split_whitespace().chain(after.split_whitespace()).collect();
    Ok((words.join(" "), arguments.trim()))
}

fn family(name: &str) -> Result<DataType> {
    let lists = |names: &str| names.split(',').any(|listed| listed.eq_ignore_ascii_case(name));
    let intervals = IntervalUnit::ALL.map(DataType::Interval);
    let exact = EXACT_NAMES.iter().chain(&intervals).find(|data_type| data_type.to_string() == name);
    match exact.or_else(|| ALIASES.iter().find(|(_, names)| lists(names)).map(|(data_type, _)| data_type)) {
        Some(data_type) => Ok(data_type.clone()),
        None if lists(UNSUPPORTED) || name.starts_with("Interval") => {
            bail!(NOT_IMPLEMENTED, "Data type {name} is not supported")
        }
        None => match EXACT_NAMES.iter().find(|data_type| data_type.to_string().eq_ignore_ascii_case(name)) {
            Some(meant) => bail!(UNKNOWN_TYPE, "Unknown data type family: {name}. Maybe you meant: {meant}"),
            None => bail!(UNKNOWN_TYPE, "Unknown data type family: {name}"),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;

    #[test]
    fn names_and_aliases_print_as_clickhouse_prints_them() {
        for (written, printed) in [
            ("UInt8", "UInt8"),
            ("boolean", "Bool"),
            ("int(11)  unsigned", "UInt32"),
            ("VarChar(255)", "String"),
            ("DOUBLE PRECISION", "Float64"),
            ("timestamp", "DateTime"),
            ("Nullable( DateTime( 'Asia/Tokyo' ) )", "Nullable(DateTime('Asia/Tokyo'))"),
            ("Nullable(Nothing)", "Nullable(Nothing)"),
        ] {
            assert_eq!(parse(written).unwrap().to_string(), printed);
        }
    }

    #[test]
    fn other_names_are_refused() {
        for (written, code) in [
            ("uint8", Code::UNKNOWN_TYPE),
            ("Array(UInt8)", Code::NOT_IMPLEMENTED),
            ("Nullable(Decimal(9, 2))", Code::NOT_IMPLEMENTED),
            ("DateTime(3)", Code::NOT_IMPLEMENTED),
            ("Nullable(Nullable(UInt8))", Code::ILLEGAL_TYPE_OF_ARGUMENT),
            ("DateTime('Mars/Olympus')", Code::BAD_ARGUMENTS),
            ("Date(1)", Code::DATA_TYPE_CANNOT_HAVE_ARGUMENTS),
            ("Nullable(UInt8", Code::SYNTAX_ERROR),
            (&format!("{}UInt8{}", "Nullable(".repeat(9999), ")".repeat(9999)), Code::TOO_DEEP_RECURSION),
        ] {
            assert_eq!(parse(written).unwrap_err().code, code, "{written}");
        }
    }
}
