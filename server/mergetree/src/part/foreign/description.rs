//! The text files in which ClickHouse says what a part's columns are, and how it has stored them.

use std::collections::HashMap;

use rafthouse_types::codec::{Serialization, StringSizes};
use rafthouse_types::{DataType, Result, bail, error, text};
use serde::Deserialize;

/// Each column's name and the name of its type, from `columns.txt`.
pub fn columns(file: &[u8]) -> Result<Vec<(String, String)>> {
    let malformed = || error!(CORRUPTED_DATA, "It is not a list of columns of version 1");
    let file = String::from_utf8_lossy(file);
    let mut lines = file.strip_prefix("columns format version: 1\n").ok_or_else(malformed)?.split_terminator('\n');
    let count = lines.next().and_then(|line| line.strip_suffix(" columns:")?.parse().ok());
    let columns = lines.map(|line| {
        let (line, mut is_escaped) = (line.strip_prefix('`').ok_or_else(malformed)?, false);
        let end = line.bytes().position(|byte| {
            let is_end = byte == b'`' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_end
        });
        let (escaped, rest) = line.split_at(end.ok_or_else(malformed)?);
        let mut name = Vec::new();
        text::unescape(&mut name, escaped.as_bytes(), Some(b'`'))?;
        Ok((String::from_utf8_lossy(&name).into_owned(), rest.strip_prefix("` ").ok_or_else(malformed)?.to_owned()))
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    if count == Some(columns.len()) { Ok(columns) } else { Err(malformed()) }
}

/// How many streams each column of a compact part has, from `columns_substreams.txt`.
pub fn stream_counts(file: &[u8]) -> Vec<usize> {
    let mut counts = Vec::new();
    for line in file.split(|&byte| byte == b'\n').skip(2).filter(|line| !line.is_empty()) {
        match counts.last_mut() {
            Some(count) if line[0] == b'\t' => *count += 1,
            _ => counts.push(0),
        }
    }
    counts
}

/// Whether every value of a stored type is one of the table's, in the same bytes. ClickHouse changes a column's type
/// in these ways without rewriting its parts.
pub fn fits(stored: &DataType, wanted: &DataType) -> bool {
    if stored.is_nullable() && !wanted.is_nullable() {
        return false;
    }
    match (stored.non_nullable(), wanted.non_nullable()) {
        (DataType::DateTime(_), DataType::DateTime(_)) => true,
        (DataType::DateTime64 { scale, .. }, DataType::DateTime64 { scale: wanted, .. }) => scale == wanted,
        (DataType::Enum(stored), DataType::Enum(wanted)) => {
            // An item may have a new name, but no name a new value.
            let is_kept = |(name, value): &(Vec<u8>, i16)| {
                wanted.name_of(*value).is_some() && wanted.value_of(name).is_none_or(|now| now == *value)
            };
            stored.bits() == wanted.bits() && stored.items().iter().all(is_kept)
        }
        (DataType::Array(stored), DataType::Array(wanted)) => fits(stored, wanted),
        (DataType::Map(key, value), DataType::Map(wanted_key, wanted_value)) => {
            fits(key, wanted_key) && fits(value, wanted_value)
        }
        (DataType::Tuple(stored), DataType::Tuple(wanted)) => {
            stored.len() == wanted.len()
                && stored.iter().zip(wanted).all(|(a, b)| a.name == b.name && fits(&a.data_type, &b.data_type))
        }
        (stored, wanted) => stored == wanted,
    }
}

/// `serialization.json`. A field that we do not know might change what the streams mean.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Serializations {
    version: u64,
    #[serde(default)]
    columns: Vec<ColumnEntry>,
    #[serde(default)]
    types_serialization_versions: HashMap<String, u64>,
    #[serde(default)]
    propagate_types_serialization_versions_to_nested_types: bool,
}

#[derive(Deserialize)]
struct ColumnEntry {
    name: Option<String>,
    kind: String,
    #[serde(default)]
    subcolumns: Vec<ColumnEntry>,
}

impl Serializations {
    pub fn parse(file: &[u8]) -> Result<Self> {
        let parsed: Self = serde_json::from_slice(file).map_err(|cause| error!(CORRUPTED_DATA, "{cause}"))?;
        if parsed.version > 1 {
            bail!(UNKNOWN_FORMAT_VERSION, "Version {} is not supported", parsed.version);
        }
        for (family, &version) in &parsed.types_serialization_versions {
            if version > u64::from(family == "string" || family == "nullable") {
                bail!(UNKNOWN_FORMAT_VERSION, "Version {version} of the {family} serialization is not supported");
            }
        }
        Ok(parsed)
    }

    pub fn string_sizes(&self) -> StringSizes {
        match self.types_serialization_versions.get("string") {
            Some(1) if self.propagate_types_serialization_versions_to_nested_types => StringSizes::All,
            Some(1) => StringSizes::Outermost,
            _ => StringSizes::None,
        }
    }

    pub fn of(&self, column: &str) -> Result<Serialization> {
        let entry = self.columns.iter().find(|entry| entry.name.as_deref() == Some(column));
        entry.map_or_else(|| Ok(Serialization::default()), |entry| self.of_entry(entry))
    }

    fn of_entry(&self, entry: &ColumnEntry) -> Result<Serialization> {
        let is_sparse = match &entry.kind[..] {
            "Default" => false,
            "Sparse" => true,
            other => bail!(NOT_IMPLEMENTED, "The serialization {other} is not supported"),
        };
        let allows_sparse_nulls = self.types_serialization_versions.get("nullable") == Some(&1);
        let elements = entry.subcolumns.iter().map(|element| self.of_entry(element)).collect::<Result<_>>()?;
        Ok(Serialization { is_sparse, allows_sparse_nulls, elements })
    }
}
