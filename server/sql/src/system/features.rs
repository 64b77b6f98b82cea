//! What this release can do: its settings, functions, types, formats and engines.

use std::sync::Arc;

use rafthouse_functions::{FunctionName, function_names};
use rafthouse_types::DataType::{String as Text, UInt8};
use rafthouse_types::format::Format;
use rafthouse_types::{TimeZone, TypeFamily, Value, type_families};

use super::{SystemTable, parsed_type};
use crate::catalog::Table;
use crate::listing::column;
use crate::parser::KEYWORDS;
use crate::settings::Description;
use crate::storage::{TABLE_FUNCTIONS, engine_names, has_parts, is_replicated};
use crate::structure::parse_structure;

/// Tables that clients read, about features of which there is no instance here. Each has some of ClickHouse's columns.
const EMPTY: &[(&str, &str, &str)] = &[
    ("dictionaries", "SystemDictionaries", "database String, name String, uuid UUID, type String, comment String"),
    (
        "projections",
        "SystemProjections",
        "database String, table String, name String, type Enum8('Normal' = 0, 'Aggregate' = 1), \
         sorting_key Array(String), query String, settings Map(String, String)",
    ),
    ("warnings", "SystemWarnings", "message String, message_format_string LowCardinality(String)"),
];

pub fn all() -> impl Iterator<Item = Arc<Table>> {
    let listed = [settings(), functions(), data_type_families(), formats(), table_engines(), table_functions()];
    listed
        .into_iter()
        .chain([one(), time_zones(), keywords(), combinators(), merge_tree_settings()])
        .chain(EMPTY.iter().map(empty))
}

fn empty(&(name, engine, structure): &(&str, &'static str, &str)) -> Arc<Table> {
    let columns = parse_structure(structure).expect("a system table's structure is valid");
    let columns = columns.into_iter().map(|it| column(&it.name, it.data_type, |()| Value::Null));
    SystemTable::new(engine, |_| Vec::new(), columns.collect()).named(name)
}

fn one() -> Arc<Table> {
    SystemTable::new("SystemOne", |_| vec![()], vec![column("dummy", UInt8, |()| 0_u8.into())]).named("one")
}

fn settings() -> Arc<Table> {
    let columns = vec![
        column("name", Text, |setting: &Description| setting.name.into()),
        column("value", Text, |setting| setting.value.as_str().into()),
        column("changed", UInt8, |setting| setting.is_changed.into()),
        column("description", Text, |setting| setting.doc.into()),
        column("min", Text.nullable(), |_| Value::Null),
        column("max", Text.nullable(), |_| Value::Null),
        column("readonly", UInt8, |setting| setting.is_locked.into()),
        column("type", Text, |setting| setting.type_name.into()),
        column("default", Text, |setting| setting.default.as_str().into()),
        column("alias_for", Text, |_| "".into()),
        column("is_obsolete", UInt8, |_| false.into()),
    ];
    SystemTable::new("SystemSettings", |scope| scope.settings.describe(), columns).named("settings")
}

fn functions() -> Arc<Table> {
    let origin = "Enum8('System' = 0, 'SQLUserDefined' = 1, 'ExecutableUserDefined' = 2, 'WasmUserDefined' = 3)";
    let columns = vec![
        column("name", Text, |function: &FunctionName| function.name.into()),
        column("is_aggregate", UInt8, |function| function.is_aggregate.into()),
        column("case_insensitive", UInt8, |function| function.any_case.into()),
        column("alias_to", Text, |function| function.alias_to.unwrap_or_default().into()),
        column("create_query", Text, |_| "".into()),
        column("origin", parsed_type(origin), |_| Value::Int(0)),
        column("description", Text, |function| function.summary.into()),
    ];
    SystemTable::new("SystemFunctions", |_| function_names(), columns).named("functions")
}

fn data_type_families() -> Arc<Table> {
    let columns = vec![
        column("name", Text, |family: &TypeFamily| family.name.as_str().into()),
        column("case_insensitive", UInt8, |family| family.any_case.into()),
        column("alias_to", Text, |family| family.alias_to.as_str().into()),
    ];
    SystemTable::new("SystemDataTypeFamilies", |_| type_families(), columns).named("data_type_families")
}

fn formats() -> Arc<Table> {
    let columns = vec![
        column("name", Text, |format: &Format| format.name().into()),
        column("is_input", UInt8, |format| format.can_read().into()),
        column("is_output", UInt8, |format| format.can_write().into()),
        column("content_type", Text, |format| format.content_type().into()),
    ];
    SystemTable::new("SystemFormats", |_| Format::all().collect(), columns).named("formats")
}

fn table_engines() -> Arc<Table> {
    let columns = vec![
        column("name", Text, |&engine: &&str| engine.into()),
        column("supports_settings", UInt8, |engine| has_parts(engine).into()),
        column("supports_skipping_indices", UInt8, |_| false.into()),
        column("supports_projections", UInt8, |_| false.into()),
        column("supports_sort_order", UInt8, |engine| has_parts(engine).into()),
        column("supports_ttl", UInt8, |engine| has_parts(engine).into()),
        column("supports_replication", UInt8, |engine| is_replicated(engine).into()),
        column("supports_deduplication", UInt8, |engine| is_replicated(engine).into()),
    ];
    SystemTable::new("SystemTableEngines", |_| engine_names(), columns).named("table_engines")
}

fn table_functions() -> Arc<Table> {
    let columns = vec![column("name", Text, |&name: &&str| name.into())];
    SystemTable::new("SystemTableFunctions", |_| TABLE_FUNCTIONS.into(), columns).named("table_functions")
}

fn merge_tree_settings() -> Arc<Table> {
    macro_rules! defaults {
        ($($name:ident)*) => {
            |_: &_| vec![$((stringify!($name), rafthouse_mergetree::Settings::default().$name as u64)),*]
        };
    }
    let columns = vec![
        column("name", Text, |&(name, _): &(&str, u64)| name.into()),
        column("value", Text, |(_, value)| value.to_string().into()),
        column("changed", UInt8, |_| false.into()),
    ];
    let defaults = defaults! {
        index_granularity index_granularity_bytes min_index_granularity_bytes min_bytes_for_wide_part
        min_rows_for_wide_part min_compress_block_size max_compress_block_size allow_nullable_key
        allow_dimensions_outside_sorting_key allow_floating_point_partition_key max_parts_to_merge_at_once
        max_bytes_to_merge_at_max_space_in_pool replicated_deduplication_window merge_with_ttl_timeout
        replicated_deduplication_window_seconds ttl_only_drop_parts
    };
    SystemTable::new("SystemMergeTreeSettings", defaults, columns).named("merge_tree_settings")
}

fn keywords() -> Arc<Table> {
    let columns = vec![column("keyword", Text, |&word: &&str| word.into())];
    SystemTable::new("SystemKeywords", |_| KEYWORDS.split(' ').collect(), columns).named("keywords")
}

fn combinators() -> Arc<Table> {
    let columns =
        vec![column("name", Text, |&name: &&str| name.into()), column("is_internal", UInt8, |_| false.into())];
    let names = |_: &_| vec!["If", "Array", "Map", "Distinct", "OrNull", "OrDefault", "SimpleState", "State", "Merge"];
    SystemTable::new("SystemAggregateFunctionCombinators", names, columns).named("aggregate_function_combinators")
}

fn time_zones() -> Arc<Table> {
    let columns = vec![column("time_zone", Text, |&name: &&str| name.into())];
    SystemTable::new("SystemTimeZones", |_| TimeZone::names().collect(), columns).named("time_zones")
}
