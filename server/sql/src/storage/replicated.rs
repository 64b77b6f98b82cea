//! The engine ReplicatedMergeTree: its arguments, its description in the keeper, and the way to its replica.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_mergetree::{Part, Schema, escape_file_name};
use rafthouse_replication::{InsertOptions, Inserted, Replica, ReplicaDefinition, Rows};
use rafthouse_types::{Code, Column, Error, Result, bail, error};

use super::keys::{Keys, key_text};
use super::merge_tree::{Gathered, MergeTree, REPLICATED_MERGE_TREE};
use super::{Read, Storage, Writer};
use crate::catalog::TableId;
use crate::parser::{CreateTable, Expr, Literal, Optimize};
use crate::scope::Scope;
use crate::settings::Settings;

const DEFAULT_PATH: &str = "/clickhouse/tables/{shard}/{database}/{table}";
const DEFAULT_NAME: &str = "{replica}";

const NO_ELEMENTS_IN_CONFIG: Code = Code::new(139, "NO_ELEMENTS_IN_CONFIG", 500);

type Macros = BTreeMap<String, String>;

/// Where in the keeper a replica is registered.
#[derive(Debug, PartialEq, Eq)]
pub struct ReplicaAddress {
    pub path: String,
    pub name: String,
}

impl ReplicaAddress {
    /// `None` for a table that is not replicated.
    pub fn of(create: &CreateTable) -> Option<Self> {
        let engine = create.engine.as_ref().filter(|engine| engine.name == REPLICATED_MERGE_TREE)?;
        Self::from_arguments(&engine.arguments).ok()
    }

    fn from_arguments(arguments: &[Expr]) -> Result<Self> {
        let text = |argument: &Expr| match argument {
            Expr::Literal(Literal::String(bytes)) => String::from_utf8(bytes.clone()).ok(),
            _ => None,
        };
        match arguments.iter().map(text).collect::<Option<Vec<_>>>().map(<[String; 2]>::try_from) {
            Some(Ok([path, name])) => Ok(Self { path, name }),
            _ => bail!(BAD_ARGUMENTS, "{REPLICATED_MERGE_TREE} takes no arguments, or two strings: path and replica"),
        }
    }
}

impl fmt::Display for ReplicaAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/replicas/{}", self.path, self.name)
    }
}

/// The engine's two arguments, with their macros expanded.
pub fn expand_arguments(arguments: &[Expr], id: &TableId, mut macros: Macros) -> Result<Vec<Expr>> {
    let written = match arguments {
        [] => ReplicaAddress { path: DEFAULT_PATH.into(), name: DEFAULT_NAME.into() },
        arguments => ReplicaAddress::from_arguments(arguments)?,
    };
    macros.extend([("database".into(), path_component(&id.database)), ("table".into(), path_component(&id.table))]);
    let (path, name) = (expand(&written.path, &macros)?, expand(&written.name, &macros)?);
    if name.is_empty() {
        bail!(NO_REPLICA_NAME_GIVEN, "The replica's name is empty");
    }
    Ok(vec![Expr::string(path.trim_end_matches('/')), Expr::string(name)])
}

/// Keeps a name such as `t/log` or `..` from reaching into another table's nodes.
fn path_component(name: &str) -> String {
    let is_plain = name.chars().all(|character| character.is_alphanumeric() || "_-".contains(character));
    if is_plain { name.into() } else { escape_file_name(name) }
}

fn expand(template: &str, macros: &Macros) -> Result<String> {
    let mut pieces = template.split('{');
    let mut expanded = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (name, rest) =
            piece.split_once('}').ok_or_else(|| error!(SYNTAX_ERROR, "Unbalanced {{ in '{template}'"))?;
        let Some(value) = macros.get(name) else {
            let message = format!("No macro '{name}' in '{template}'; there are shard, replica, database and table");
            return Err(Error::new(NO_ELEMENTS_IN_CONFIG, message));
        };
        expanded.extend([value, rest]);
    }
    Ok(expanded)
}

/// Replicas compare `metadata` and `columns` byte for byte, so these texts must not change between releases.
pub fn definition(id: &TableId, create: &CreateTable, schema: &Schema) -> Result<ReplicaDefinition> {
    let arguments = create.engine.as_ref().map_or(&[][..], |engine| &engine.arguments);
    let ReplicaAddress { path, name } = ReplicaAddress::from_arguments(arguments)?;
    let (metadata, columns) = (metadata_text(&Keys::of(create), schema), columns_text(create, schema));
    Ok(ReplicaDefinition { path, name, database: id.database.clone(), table: id.table.clone(), metadata, columns })
}

fn metadata_text(keys: &Keys, schema: &Schema) -> String {
    let settings = schema.settings();
    let lines = [
        Some(("metadata format version", "1".into())),
        Some(("date column", String::new())),
        Some(("sampling expression", String::new())),
        Some(("index granularity", settings.index_granularity.to_string())),
        Some(("mode", "0".into())),
        Some(("sign column", String::new())),
        Some(("primary key", key_text(keys.primary))),
        Some(("data format version", "1".into())),
        Some(("partition key", key_text(keys.partition))),
        (keys.sorting != keys.primary).then(|| ("sorting key", key_text(keys.sorting))),
        Some(("granularity bytes", settings.index_granularity_bytes.to_string())),
    ];
    lines.into_iter().flatten().map(|(name, value)| format!("{name}: {value}\n")).collect()
}

/// A part's `columns.txt`, with each DEFAULT on its column's line.
fn columns_text(create: &CreateTable, schema: &Schema) -> String {
    let mut lines = schema.columns_text().lines();
    let mut text: String = lines.by_ref().take(2).flat_map(|line| [line, "\n"]).collect();
    for (line, column) in lines.zip(&create.columns) {
        text.push_str(line);
        if let Some(default) = &column.default {
            let escaped = default.to_string().replace('\\', "\\\\").replace('\'', "\\'");
            write!(text, "\tDEFAULT\t{escaped}").expect("writing to a string");
        }
        text.push('\n');
    }
    text
}

pub struct Replicated {
    pub tree: MergeTree,
    pub replica: Arc<Replica>,
}

#[async_trait]
impl Storage for Replicated {
    fn engine(&self) -> &'static str {
        REPLICATED_MERGE_TREE
    }

    fn columns(&self) -> &[Column] {
        self.tree.columns()
    }

    fn keys(&self) -> Vec<Vec<Expr>> {
        self.tree.keys.clone()
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let Settings { select_sequential_consistency, receive_timeout, .. } = read.scope.settings;
        match select_sequential_consistency {
            true => self.replica.current(receive_timeout).await?,
            false => self.replica.readable(receive_timeout).await?,
        }
        self.tree.read(read)
    }

    fn writer(&self, settings: &Settings) -> Result<Box<dyn Writer>> {
        Ok(Box::new(ReplicaWriter { replica: self.replica.clone(), rows: Gathered::new(&self.tree, settings) }))
    }

    async fn optimize(&self, scope: &Arc<Scope>, optimize: &Optimize) -> Result<()> {
        let partition_id = self.tree.partition_id(optimize.partition.as_ref(), &scope.context)?;
        self.replica.optimize(partition_id, optimize.is_final, scope.settings.receive_timeout).await
    }

    fn parts(&self) -> Option<Arc<[Arc<Part>]>> {
        Some(self.tree.table.snapshot())
    }

    fn replica(&self) -> Option<&Arc<Replica>> {
        Some(&self.replica)
    }

    async fn close(&self) {
        self.replica.close().await;
        self.tree.close().await;
    }
}

struct ReplicaWriter {
    replica: Arc<Replica>,
    rows: Gathered,
}

#[async_trait]
impl Writer for ReplicaWriter {
    fn deduplicates(&self) -> bool {
        true
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows.push(batch)
    }

    async fn commit(self: Box<Self>, scope: &Arc<Scope>, block_id: Option<u128>) -> Result<Inserted> {
        let Self { replica, mut rows } = *self;
        let rows = match rows.take_few() {
            Some(few) => Rows::Prepared(few),
            None => Rows::Parts(scope.blocking(move || rows.into_parts()).await?),
        };
        let Settings { insert_quorum: quorum, insert_quorum_timeout: timeout, .. } = scope.settings;
        replica.insert(rows, InsertOptions { block_id, quorum, timeout }).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(arguments: &[&str], table: &str) -> Result<String> {
        let arguments: Vec<_> = arguments.iter().map(|text| Expr::string(*text)).collect();
        let macros = Macros::from([("shard".into(), "2".into()), ("replica".into(), "r1".into())]);
        let arguments = expand_arguments(&arguments, &TableId::new("d", table), macros)?;
        Ok(ReplicaAddress::from_arguments(&arguments)?.to_string())
    }

    #[test]
    fn macros_are_expanded_once() {
        assert_eq!(expanded(&[], "my-t").unwrap(), "/clickhouse/tables/2/d/my-t/replicas/r1");
        assert_eq!(expanded(&["/{shard}{table}/", "{replica}_x"], "t").unwrap(), "/2t/replicas/r1_x");
        assert_eq!(expanded(&["/a/{table}", "r"], "{shard}").unwrap(), "/a/%7Bshard%7D/replicas/r");
    }

    #[test]
    fn a_table_name_stays_one_path_component() {
        assert_eq!(expanded(&["/a/{table}", "r"], "t/log").unwrap(), "/a/t%2Flog/replicas/r");
        assert_eq!(expanded(&["/a/{table}", "r"], "..").unwrap(), "/a/%2E%2E/replicas/r");
    }

    #[test]
    fn bad_arguments_have_clickhouses_codes() {
        for (arguments, code) in [(&["/a"][..], 36), (&["/{x}", "r"], 139), (&["/{shard", "r"], 62), (&["/a", ""], 237)]
        {
            assert_eq!(expanded(arguments, "t").unwrap_err().code.number, code, "{arguments:?}");
        }
    }
}
