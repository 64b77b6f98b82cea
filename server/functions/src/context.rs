//! What functions may know of the statement and the node.

use std::collections::BTreeMap;

use rafthouse_types::{DataType, TimeZone};

/// The surroundings of one statement.
#[derive(Debug, Clone, Default)]
pub struct Context {
    /// The zone of a DateTime whose type names none.
    pub time_zone: TimeZone,
    /// Unix seconds at the statement's start: one value for every `now()` in it.
    pub now: u32,
    /// Within the second of `now`.
    pub nanosecond: u32,
    pub uptime_seconds: u32,
    pub user: String,
    pub query_id: String,
    pub database: String,
    pub host_name: String,
    /// By name, without braces.
    pub macros: BTreeMap<String, String>,
    /// The ClickHouse version that we are compatible with. Clients choose features by it.
    pub version: String,
    /// Whether a named Tuple is shown on one line.
    pub plain_type_names: bool,
}

impl Context {
    /// As `toTypeName` and DESCRIBE show it.
    pub fn type_name(&self, data_type: &DataType) -> String {
        if self.plain_type_names { data_type.to_string() } else { data_type.pretty_name() }
    }
}
