//! A statement's settings, under ClickHouse's names. The formats' own are in [`FormatSettings`].
//!
//! A name that is neither here nor [`accepted`] is refused, so no setting that would change a result is ever ignored.

mod accepted;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use bytes::Bytes;
use rafthouse_replication::Quorum;
use rafthouse_types::format::FormatSettings;
use rafthouse_types::frame::Method;
use rafthouse_types::{Error, Result, TimeZone, bail, error};

use self::accepted::ACCEPTED;
use crate::parser::{DEFAULT_MAX_QUERY_SIZE, Expr, Parameters, parse_map};

/// Stands for "no limit", and leaves room to add it to a clock.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

/// The SQL of a statement is held in memory whole.
const QUERY_SIZE_MAX: u64 = 64 << 20;

/// A setting as `system.settings` shows it.
pub struct Description {
    pub name: &'static str,
    pub type_name: &'static str,
    pub doc: &'static str,
    pub value: String,
    pub default: String,
    pub is_changed: bool,
    /// Whether `readonly` forbids a change.
    pub is_locked: bool,
}

/// A field that is named like one of Rust's keywords has `r#` before the setting's name.
const fn name_of(field: &str) -> &str {
    if let [b'r', b'#', ..] = field.as_bytes() { field.split_at(2).1 } else { field }
}

macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $name:ident: $kind:ident = $default:expr;)*) => {
        #[derive(Clone)]
        pub struct Settings {
            $($(#[doc = $doc])+ pub $name: <$kind as Kind>::Value,)*
            pub format: FormatSettings,
            /// The values of `{name:Type}`.
            pub parameters: HashMap<String, Bytes>,
            /// The values given to accepted settings.
            accepted: BTreeMap<&'static str, String>,
        }

        impl Settings {
            pub fn new(time_zone: TimeZone) -> Self {
                Self { $($name: $default,)* format: FormatSettings::new(time_zone), parameters: HashMap::new(), accepted: BTreeMap::new() }
            }

            const NAMES: &[&str] = &[$(name_of(stringify!($name))),*];

            /// False if the name is not in the table.
            fn set_listed(&mut self, name: &str, text: &str) -> Result<bool> {
                match name {
                    $(_ if name == name_of(stringify!($name)) => self.$name = $kind::parse(text)?,)*
                    _ => return Ok(false),
                }
                Ok(true)
            }

            /// Those in the table that differ from their defaults, as another node can set them.
            pub fn changed(&self) -> Vec<(String, String)> {
                let changed = self.describe_listed().into_iter().filter(|setting| setting.is_changed);
                changed.map(|setting| (setting.name.into(), setting.value)).collect()
            }

            fn describe_listed(&self) -> Vec<Description> {
                vec![$(Description {
                    name: name_of(stringify!($name)),
                    type_name: $kind::NAME,
                    doc: concat!($($doc),+).trim_start(),
                    value: $kind::text(&self.$name),
                    default: $kind::text(&$default),
                    is_changed: $kind::text(&self.$name) != $kind::text(&$default),
                    is_locked: self.is_locked(name_of(stringify!($name))),
                }),*]
            }
        }
    };
}

settings! {
    /// How many replicas must have synced an insert before it is acknowledged; `'auto'` is a majority. 0 is a majority
    /// too, and at least two unless the table is on one node.
    insert_quorum: Replicas = Quorum::Default;
    /// The deadline of a replicated insert, in milliseconds from the end of its data.
    insert_quorum_timeout: Milliseconds = Duration::from_secs(30);
    /// Whether a replicated table stores a repeated insert only once.
    insert_deduplicate: Flag = true;
    /// If not empty, identifies the insert in place of its content.
    insert_deduplication_token: Text = String::new();
    /// Whether a read of a replicated table first waits for every insert that was acknowledged before it.
    select_sequential_consistency: Flag = false;
    /// Whether an insert applies the engine's rule to its own rows.
    optimize_on_insert: Flag = true;
    /// Whether every table whose engine has a rule is read with `FINAL`.
    r#final: Flag = false;
    /// Whether `FINAL` keeps the rows of different partitions apart.
    do_not_merge_across_partitions_select_final: Flag = false;
    /// Whether a read skips granules by the table's skip indexes.
    use_skip_indexes: Flag = true;
    /// Whether it does so with `FINAL` too.
    use_skip_indexes_if_final: Flag = true;
    /// The names of skip indexes that no read uses, with commas between them.
    ignore_data_skipping_indices: Text = String::new();
    /// The names of skip indexes, with commas between them. A read that cannot use all of them fails.
    force_data_skipping_indices: Text = String::new();
    /// Whether a read that cannot use the primary key fails.
    force_primary_key: Flag = false;
    /// Whether a read of a partitioned table fails if it cannot use the partition key.
    force_index_by_date: Flag = false;
    /// The most partitions that one insert may touch; 0 is no limit.
    max_partitions_per_insert_block: Number = 1_000;
    /// The most threads that a statement reads or parses on; 0 is one for each core.
    max_threads: Threads = 0;
    /// Seconds after which a statement is abandoned, unless it is already committing; 0 is no limit.
    max_execution_time: Seconds = Duration::ZERO;
    /// The most bytes that a query's sorts and aggregations hold before they spill or fail; 0 is no limit of its own.
    max_memory_usage: Number = 0;
    /// The most rows of a result; 0 is no limit.
    max_result_rows: Number = 0;
    /// The most bytes of a result, before it is printed; 0 is no limit.
    max_result_bytes: Number = 0;
    /// What a result past its limit does: `'throw'` an error, or `'break'` off after the block that reaches it.
    result_overflow_mode: Breaks = false;
    /// Seconds after which a query is abandoned if its client reads nothing.
    send_timeout: Seconds = Duration::from_secs(300);
    /// Whether an HTTP response is compressed when the request has `Accept-Encoding`.
    enable_http_compression: Flag = true;
    /// Whether an HTTP response has the header `X-ClickHouse-Progress`.
    send_progress_in_http_headers: Flag = false;
    /// The least time between two such headers.
    http_headers_progress_interval_ms: Milliseconds = Duration::from_millis(100);
    /// `'LZ4'`, `'ZSTD'` or `'NONE'`, for a client that asks for compressed blocks.
    network_compression_method: Compression = Method::Lz4;
    /// Whether DESCRIBE and `toTypeName` show each element of a named Tuple on a line of its own.
    print_pretty_type_names: Flag = true;
    /// Whether the statement goes into `system.query_log`.
    log_queries: Flag = true;
    /// A text for `system.query_log`.
    log_comment: Text = String::new();
    /// Whether a mutation of a replicated table may call functions such as `rand`.
    allow_nondeterministic_mutations: Flag = false;
    /// Whether ALTER TABLE waits for the mutation that it starts. With 2, also on the other replicas that are up.
    mutations_sync: Number = 1;
    /// Whether DELETE FROM waits for the mutation that it starts.
    lightweight_deletes_sync: Number = 2;
    /// Whether ALTER TABLE waits until a dropped or renamed column is so in every part's files, and on a replicated table
    /// until a TRUNCATE or a partition command is carried out. With 2, also on the other replicas that are up.
    alter_sync: Number = 1;
    /// Whether ALTER TABLE may DROP DETACHED parts.
    allow_drop_detached: Flag = false;
    /// Whether REPLACE PARTITION drops the partition when the source has no rows in it.
    allow_replace_partition_from_empty_source: Flag = false;
    /// Whether CHECK TABLE gives one value in place of a row for each part.
    check_query_single_value_result: Flag = false;
    /// Whether an ALTER that sets a TTL goes on to apply it to the parts that there are.
    materialize_ttl_after_modify: Flag = true;
    /// Whether KILL fails when it finds nothing to kill.
    kill_throw_if_noop: Flag = true;
    /// The most bytes of SQL, not counting an insert's data; 0 is the highest limit, 64 MiB. Has effect only when
    /// given with the request.
    max_query_size: Number = DEFAULT_MAX_QUERY_SIZE as u64;
    /// Whether an outer join gives NULL for a missing row, in place of each type's default.
    join_use_nulls: Flag = false;
    /// Whether ROLLUP, CUBE and GROUPING SETS give NULL for a key that they leave out, in place of its default.
    group_by_use_nulls: Flag = false;
    /// What a bare UNION means: ALL or DISTINCT. If empty, it is an error.
    union_default_mode: Quantifier = None;
    /// The most rows of a query's result, after its own LIMIT; 0 is no limit.
    limit: Number = 0;
    /// How many rows of a query's result to skip, after its own LIMIT.
    offset: Number = 0;
    /// Seconds to wait for all hosts of an ON CLUSTER statement; a negative value is no limit.
    distributed_ddl_task_timeout: SecondsOrForever = Duration::from_secs(180);
    /// Whether a query leaves out a shard of which no replica is available.
    skip_unavailable_shards: Flag = false;
    /// Whether a replica that is not current answers for its shard, if no other can.
    fallback_to_stale_replicas_for_distributed_queries: Flag = true;
    /// How long a replica may take to answer before the next is asked.
    connect_timeout_with_failover_ms: Milliseconds = Duration::from_secs(1);
    /// Whether a query asks only the shards to which the sharding key would send its rows.
    optimize_skip_unused_shards: Flag = false;
    /// With that, 1 refuses a query that does not give the sharding key's columns, and 2 also a table without a key.
    force_optimize_skip_unused_shards: Number = 0;
    /// Whether an insert into several shards without a sharding key goes to one of them.
    insert_distributed_one_random_shard: Flag = false;
    /// The most Distributed tables that a statement may pass through, one behind another; 0 is no limit.
    max_distributed_depth: Number = 5;
    /// Whether INSERT INTO FUNCTION file replaces a file that exists.
    engine_file_truncate_on_insert: Flag = false;
    /// Seconds to wait for a replica, in SYSTEM SYNC REPLICA, OPTIMIZE and reads.
    receive_timeout: Seconds = Duration::from_secs(300);
    /// Whether a table may have LowCardinality of a number, a date or a FixedString of up to 8 bytes.
    allow_suspicious_low_cardinality_types: Flag = false;
    /// Whether a table may have a FixedString of over 256 bytes.
    allow_suspicious_fixed_string_types: Flag = false;
    /// Whether a column may have codecs that are likely a mistake, such as Delta alone.
    allow_suspicious_codecs: Flag = false;
    /// 1 refuses writes and changes of settings. 2 refuses writes, except to temporary tables.
    readonly: Number = 0;
    /// The zone of a DateTime whose type names none; empty for the cluster's. Keys and defaults keep the cluster's.
    session_timezone: Zone = None;
    /// `{'table': 'condition', ...}`: a query reads only those rows of each table that meet its condition.
    additional_table_filters: TextMap = Vec::new();
}

/// Whether a statement can have this setting.
pub fn exists(name: &str) -> bool {
    Settings::NAMES.contains(&name) || FormatSettings::NAMES.contains(&name) || ACCEPTED.contains_key(name)
}

/// Whether the setting has no bearing on a query's result.
pub fn only_tunes(name: &str) -> bool {
    ["max_threads", "use_skip_indexes", "use_skip_indexes_if_final", "ignore_data_skipping_indices"].contains(&name)
        || ACCEPTED.get(name).is_some_and(|accepted| !accepted.is_fixed)
}

fn unknown(name: &str) -> Error {
    error!(UNKNOWN_SETTING, "Unknown or unsupported setting '{name}'")
}

impl Settings {
    /// Sets one setting from its unquoted text, whatever `readonly` is.
    pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
        if let Some(parameter) = name.strip_prefix("param_") {
            self.parameters.insert(parameter.into(), text.to_owned().into());
            return Ok(());
        }
        let in_setting = |cause: Error| cause.context(format_args!("Setting {name}"));
        if !(self.set_listed(name, text).map_err(in_setting)? || self.format.set(name, text)?) {
            let (name, accepted) = ACCEPTED.get_key_value(name).ok_or_else(|| unknown(name))?;
            self.accepted.insert(name, accepted.read(text).map_err(in_setting)?);
        }
        Ok(())
    }

    /// Sets what a request or a SETTINGS clause asks for, as far as the `readonly` that held before it allows.
    pub fn apply(&mut self, changes: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        let before = (self.readonly != 0).then(|| self.clone());
        changes.into_iter().try_for_each(|(name, text)| {
            before.iter().try_for_each(|before| before.check_change(&name, Some(&text)))?;
            self.set(&name, &text)
        })
    }

    /// Whether the setting may be given this value, or its default.
    pub fn check_change(&self, name: &str, text: Option<&str>) -> Result<()> {
        let mut changed = self.clone();
        match text {
            Some(text) => changed.set(name, text)?,
            None if exists(name) => changed = Self::new(self.format.time_zone),
            None => return Err(unknown(name)),
        }
        let value = |settings: &Self| settings.describe().into_iter().find(|it| it.name == name).map(|it| it.value);
        if self.is_locked(name) && value(&changed) != value(self) {
            bail!(READONLY, "Cannot modify the setting {name} in read-only mode");
        }
        Ok(())
    }

    fn is_locked(&self, name: &str) -> bool {
        self.readonly == 1 || (self.readonly != 0 && name == "readonly")
    }

    /// Every setting, by name.
    pub fn describe(&self) -> Vec<Description> {
        let mut all = self.describe_listed();
        all.extend(ACCEPTED.iter().map(|(&name, accepted)| Description {
            name,
            type_name: accepted.type_name,
            doc: accepted.doc(),
            value: self.accepted.get(name).map_or(accepted.default, String::as_str).into(),
            default: accepted.default.into(),
            is_changed: self.accepted.contains_key(name),
            is_locked: self.is_locked(name),
        }));
        all.extend(self.format.describe().into_iter().map(|(name, type_name, value, default)| Description {
            name,
            type_name,
            doc: "A setting of the formats.",
            is_changed: value != default,
            value,
            default,
            is_locked: self.is_locked(name),
        }));
        all.sort_by_key(|setting| setting.name);
        all
    }

    pub fn parameters(&self) -> Parameters<'_> {
        Parameters { values: &self.parameters, zone: self.session_timezone.unwrap_or(self.format.time_zone) }
    }

    pub fn query_size_limit(&self) -> usize {
        (if self.max_query_size == 0 { QUERY_SIZE_MAX } else { self.max_query_size.min(QUERY_SIZE_MAX) }) as usize
    }
}

/// How a setting is written.
pub trait Kind {
    type Value;
    /// ClickHouse's name for the kind.
    const NAME: &'static str;
    fn parse(text: &str) -> Result<Self::Value>;
    fn text(value: &Self::Value) -> String;
}

macro_rules! kinds {
    ($($kind:ident($value:ty, $name:literal): $parse:expr, $text:expr;)*) => {$(
        pub struct $kind;

        impl Kind for $kind {
            type Value = $value;
            const NAME: &'static str = $name;

            fn parse(text: &str) -> Result<$value> {
                $parse(text)
            }

            fn text(value: &$value) -> String {
                $text(value)
            }
        }
    )*};
}

kinds! {
    Flag(bool, "Bool"): parse_flag, |flag: &bool| u8::from(*flag).to_string();
    Text(String, "String"): |text: &str| Ok(text.into()), String::clone;
    Number(u64, "UInt64"): parse_number, u64::to_string;
    Threads(u64, "MaxThreads"): |text| if text == "auto" { Ok(0) } else { parse_number(text) }, u64::to_string;
    Replicas(Quorum, "UInt64Auto"): parse_quorum, quorum_text;
    Breaks(bool, "OverflowMode"): parse_breaks, |breaks: &bool| if *breaks { "break" } else { "throw" }.into();
    Compression(Method, "String"): parse_compression, |method: &Method| format!("{method:?}").to_uppercase();
    Zone(Option<TimeZone>, "Timezone"): parse_zone, |zone: &Option<TimeZone>| zone.map_or("", TimeZone::name).into();
    TextMap(Vec<(String, String)>, "Map"): parse_map, |entries: &Vec<_>| map_text(entries);
    Quantifier(Option<bool>, "SetOperationMode"): parse_quantifier, quantifier_text;
    Seconds(Duration, "Seconds"): parse_seconds, seconds_text;
    SecondsOrForever(Duration, "Int64"): parse_seconds_or_forever, seconds_text;
    Milliseconds(Duration, "Milliseconds"): parse_milliseconds, |wait: &Duration| wait.as_millis().to_string();
}

fn parse_flag(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" => Ok(true),
        "0" | "false" => Ok(false),
        _ => bail!(CANNOT_PARSE_BOOL, "expected 0 or 1, not '{text}'"),
    }
}

fn parse_number(text: &str) -> Result<u64> {
    // SQL prints the literal 1e9 as a float.
    let whole = |number: &f64| (0.0..u64::MAX as f64).contains(number) && number.fract() == 0.0;
    let number = text.parse().ok().or_else(|| Some(text.parse().ok().filter(whole)? as u64));
    number.ok_or_else(|| error!(CANNOT_PARSE_INPUT_ASSERTION_FAILED, "expected a whole number from 0, not '{text}'"))
}

fn parse_breaks(text: &str) -> Result<bool> {
    match text {
        "break" | "throw" => Ok(text == "break"),
        _ => bail!(UNKNOWN_OVERFLOW_MODE, "expected throw or break, not '{text}'"),
    }
}

fn parse_compression(text: &str) -> Result<Method> {
    match text.to_ascii_uppercase().as_str() {
        "LZ4" | "LZ4HC" => Ok(Method::Lz4),
        "ZSTD" => Ok(Method::Zstd),
        "NONE" => Ok(Method::None),
        _ => bail!(BAD_ARGUMENTS, "expected LZ4, ZSTD or NONE, not '{text}'"),
    }
}

/// Whether it is DISTINCT.
fn parse_quantifier(text: &str) -> Result<Option<bool>> {
    let found = [None, Some(false), Some(true)].into_iter().find(|known| quantifier_text(known) == text);
    found.ok_or_else(|| error!(BAD_ARGUMENTS, "expected 'ALL', 'DISTINCT' or '', not '{text}'"))
}

fn quantifier_text(is_distinct: &Option<bool>) -> String {
    is_distinct.map_or("", |is_distinct| if is_distinct { "DISTINCT" } else { "ALL" }).into()
}

fn parse_quorum(text: &str) -> Result<Quorum> {
    if text == "auto" {
        return Ok(Quorum::Majority);
    }
    parse_number(text).map(|replicas| if replicas == 0 { Quorum::Default } else { Quorum::Exactly(replicas as usize) })
}

fn quorum_text(quorum: &Quorum) -> String {
    match quorum {
        Quorum::Default => "0".into(),
        Quorum::Majority => "auto".into(),
        Quorum::Exactly(replicas) => replicas.to_string(),
    }
}

fn parse_zone(text: &str) -> Result<Option<TimeZone>> {
    (!text.is_empty()).then(|| TimeZone::parse(text)).transpose()
}

pub fn map_text(entries: &[(String, String)]) -> String {
    let entry = |(key, value): &(String, String)| format!("{}:{}", Expr::string(&**key), Expr::string(&**value));
    format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(","))
}

fn parse_seconds(text: &str) -> Result<Duration> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Ok(Duration::from_secs_f64(seconds.abs().min(LONGEST_WAIT.as_secs_f64()))),
        _ => bail!(CANNOT_PARSE_INPUT_ASSERTION_FAILED, "expected a number of seconds, not '{text}'"),
    }
}

fn parse_seconds_or_forever(text: &str) -> Result<Duration> {
    if text.parse::<i64>().is_ok_and(i64::is_negative) { Ok(LONGEST_WAIT) } else { parse_seconds(text) }
}

fn parse_milliseconds(text: &str) -> Result<Duration> {
    Ok(Duration::from_millis(parse_number(text)?).min(LONGEST_WAIT))
}

fn seconds_text(wait: &Duration) -> String {
    wait.as_secs_f64().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(name: &str, text: &str) -> Result<String, u16> {
        let mut settings = Settings::new(TimeZone::UTC);
        settings.set(name, text).map_err(|error| error.code.number)?;
        Ok(settings.describe().into_iter().find(|setting| setting.name == name).unwrap().value)
    }

    #[test]
    fn values_are_read_as_clickhouse_reads_them() {
        for (name, text, expected) in [
            ("insert_quorum", "auto", Ok("auto")),
            ("insert_quorum", "2", Ok("2")),
            ("insert_quorum", "x", Err(27)),
            ("insert_deduplicate", "False", Ok("0")),
            ("insert_deduplicate", "x", Err(467)),
            ("max_memory_usage", "1e9", Ok("1000000000")),
            ("max_memory_usage", "-1", Err(27)),
            ("max_execution_time", "0.25", Ok("0.25")),
            ("max_execution_time", "1e300", Ok("31536000")),
            ("max_execution_time", "nan", Err(27)),
            ("insert_quorum_timeout", "18446744073709551615", Ok("31536000000")),
            ("distributed_ddl_task_timeout", "-1", Ok("31536000")),
            ("max_block_size", "1e3", Ok("1000")),
            ("async_insert", "x", Err(467)),
            ("transform_null_in", "false", Ok("0")),
            ("transform_null_in", "1", Err(48)),
            ("session_timezone", "Mars/Olympus", Err(36)),
            ("additional_table_filters", "{ 't' : 'a = \\'x\\'' }", Ok("{'t':'a = \\'x\\''}")),
            ("no_such_setting", "1", Err(115)),
        ] {
            assert_eq!(set(name, text), expected.map(String::from), "{name} = {text}");
        }
    }

    #[test]
    fn the_manual_lists_every_setting_with_its_default() {
        let manual = include_str!("../../../docs/statements.md");
        for Description { name, default, .. } in Settings::new(TimeZone::UTC).describe_listed() {
            assert!(manual.contains(&format!("| `{name}` | {default} |")), "{name}");
        }
    }

    #[test]
    fn each_setting_is_in_one_list_and_takes_its_own_default() {
        let all = Settings::new(TimeZone::UTC).describe();
        assert_eq!(all.windows(2).find(|pair| pair[0].name == pair[1].name).map(|pair| pair[0].name), None);
        for (name, accepted) in ACCEPTED.iter() {
            assert_eq!(set(name, accepted.default).as_deref(), Ok(accepted.default), "{name}");
        }
    }
}
