//! Table engines and table functions, all behind [`Storage`].

mod address;
mod conditions;
mod deduplication;
mod engines;
mod family;
mod file;
mod graphite;
mod indexes;
mod keys;
mod local;
mod log;
mod memory;
mod merge;
mod merge_tree;
mod numbers;
mod replicated;
mod revisions;
mod rowless;
mod rules;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_mergetree::{KeyCondition, Mutation, Part};
use rafthouse_replication::{Feed, Inserted, Replica, Share};
use rafthouse_types::format::Rows;
use rafthouse_types::{Column, Error, Result, Value, bail, error};

pub use self::address::{ReplicaAddress, choose_path, expand_macros, expand_uuid, has_default_path};
pub use self::conditions::possible_values;
pub use self::engines::{Blueprint, Keeping, complete, engine_name, engine_names, has_parts, keeping, shown_engine};
pub use self::family::{depends_on_order, is_replicated, make_replicated};
pub use self::file::{Files, Folder};
pub use self::keys::{Keys, key_text};
pub use self::log::LOGS;
pub use self::memory::Memory;
pub use self::merge::{database_pattern, resolve_merge};
pub use self::merge_tree::{Gathered, MergeTree};
pub use self::numbers::Numbers;
pub use self::replicated::{OWN_SETTINGS, commit_replicated};
pub use self::revisions::{Change, Defined, prepare_mutation, relabels};
pub use self::rowless::replace;
use crate::analyzer::Prewhere;
use crate::catalog::TableId;
use crate::parser::{Expr, Optimize, Sample, TableName};
use crate::process::Process;
use crate::scope::Scope;
use crate::settings::Settings;
use crate::shards::Distributed;

/// What a query wants of a table.
pub struct Read<'a> {
    pub scope: &'a Arc<Scope>,
    /// Indexes of [`Storage::columns`] and then [`Storage::virtual_columns`], in the order wanted. With none, batches
    /// carry only a row count.
    pub columns: Vec<usize>,
    /// The schema of those columns.
    pub schema: SchemaRef,
    /// One for each of [`Storage::keys`]. Rows that fail one may be left out.
    pub conditions: &'a [KeyCondition],
    /// Only if [`Storage::supports_final`].
    pub is_final: bool,
    /// Only if [`Storage::supports_sample`].
    pub sample: Option<Sample>,
    /// Only with `is_final`, of a [`Storage::tree`].
    pub prewhere: Option<&'a Prewhere>,
}

#[async_trait]
pub trait Storage: Send + Sync {
    fn engine(&self) -> &'static str;

    fn columns(&self) -> &[Column];

    /// What a query can name besides [`Storage::columns`], such as `_part`. `*` leaves them out, and a column of the
    /// table hides the one of its name.
    fn virtual_columns(&self) -> Vec<Column> {
        self.tree().map_or_else(Vec::new, |_| indexes::virtual_columns())
    }

    /// The keys by which a read can skip rows, each a list of expressions over the columns.
    fn keys(&self) -> Vec<Vec<Expr>> {
        self.tree().map(|tree| tree.keys.elements.clone()).into_iter().collect()
    }

    fn supports_sample(&self) -> bool {
        self.tree().is_some_and(|tree| tree.keys.sampled.is_some())
    }

    /// Present if the table is of the MergeTree family.
    fn tree(&self) -> Option<&MergeTree> {
        self.unreplicated()
    }

    /// Whether a read can combine the rows of each key, as merges would.
    fn supports_final(&self) -> bool {
        self.tree().is_some_and(MergeTree::supports_final)
    }

    /// The tables whose rows it shows, if it has none of its own. They are read in its place. `own` is its name.
    fn members(&self, _scope: &Scope, _own: Option<&TableId>) -> Result<Option<Vec<TableName>>> {
        Ok(None)
    }

    /// Decides which rows the query sees. The plan reads them when it runs.
    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>>;

    /// Begins one INSERT.
    fn writer(&self, _settings: &Settings) -> Result<Box<dyn Writer>> {
        Err(unsupported("INSERT", self.engine()))
    }

    async fn optimize(&self, _scope: &Arc<Scope>, _optimize: &Optimize) -> Result<()> {
        Err(unsupported("OPTIMIZE", self.engine()))
    }

    /// Removes all rows, at once and durably.
    async fn truncate(&self, _scope: &Arc<Scope>) -> Result<()> {
        Err(unsupported("TRUNCATE", self.engine()))
    }

    /// Gives the table a new definition, durably, and lists its storage under that. Returns the number of the mutation
    /// that this starts, if any. Blocks.
    fn alter(&self, _blueprint: Blueprint, _change: Change) -> Result<Option<u64>> {
        Err(unsupported("ALTER", self.engine()))
    }

    /// Returns the mutation's number, unless it is done at once. Blocks.
    fn mutate(&self, _mutation: Mutation, _table: &Defined) -> Result<Option<u64>> {
        Err(unsupported("A mutation", self.engine()))
    }

    /// Present if the table is of the MergeTree family, and on this node alone.
    fn unreplicated(&self) -> Option<&MergeTree> {
        None
    }

    /// What CHECK TABLE reads. An engine may keep its rows in a tree without offering its parts.
    fn checked(&self) -> Option<&MergeTree> {
        self.tree()
    }

    /// Its rows and their bytes, if it can tell without reading them.
    fn size(&self) -> Option<(u64, u64)> {
        let parts = self.parts()?;
        Some((parts.iter().map(|part| part.rows()).sum(), parts.iter().map(|part| part.bytes()).sum()))
    }

    /// The active parts, if the engine has parts.
    fn parts(&self) -> Option<Arc<[Arc<Part>]>> {
        self.tree().map(|tree| tree.table.snapshot())
    }

    /// Its parts, if this node alone decides which they are.
    fn local_tree(&self) -> Option<Arc<rafthouse_mergetree::Table>> {
        self.unreplicated().map(|tree| tree.table.clone())
    }

    fn replica(&self) -> Option<&Arc<Replica>> {
        None
    }

    fn distributed(&self) -> Option<&Distributed> {
        None
    }

    /// Stops background work. Afterwards the engine changes none of its files.
    async fn close(&self) {}
}

/// One INSERT. Dropped without a commit, it leaves nothing behind.
#[async_trait]
pub trait Writer: Send {
    /// Whether [`Writer::commit`] has a use for a block id.
    fn deduplicates(&self) -> bool {
        false
    }

    /// Whether an insert without rows changes anything.
    fn commits_without_rows(&self) -> bool {
        false
    }

    /// Names the statement whose time and memory the writer's work takes.
    fn work_for(&mut self, _process: &Arc<Process>) {}

    /// Shows the rows of the next [`Writer::push`] before their defaults. `given` has the table's position for each column.
    fn preview(&mut self, _sent: &Rows, _given: &[usize]) -> Result<()> {
        Ok(())
    }

    /// Takes rows with all the table's columns. Blocks, unless all rows so far are few.
    fn push(&mut self, batch: &RecordBatch) -> Result<()>;

    /// The rows of an unreplicated table that has parts, for a commit together with other tables.
    fn into_gathered(self: Box<Self>) -> Option<Gathered> {
        None
    }

    /// Tells a replicated table's writer the views that the insert feeds. Fails if another replica has more.
    fn check_views(&mut self, _feeds: Vec<Feed>) -> Result<()> {
        Ok(())
    }

    /// The rows of a replicated table, for a commit together with other tables.
    async fn into_share(self: Box<Self>, _scope: &Arc<Scope>) -> Result<Option<Share>> {
        Ok(None)
    }

    /// Stores all rows or none, durably. An insert with the `block_id` of an earlier one is a duplicate.
    async fn commit(self: Box<Self>, scope: &Arc<Scope>, block_id: Option<u128>) -> Result<Inserted>;
}

pub const TABLE_FUNCTIONS: &[&str] = &[
    "cluster",
    "clusterAllReplicas",
    "file",
    "merge",
    "null",
    "numbers",
    "numbers_mt",
    "generateSeries",
    "generate_series",
    "zeros",
    "zeros_mt",
];

pub fn table_function(scope: &Scope, name: &str, arguments: &[Value]) -> Result<Arc<dyn Storage>> {
    match name {
        "file" => Ok(Arc::new(Files::new(scope, arguments, None)?)),
        "merge" => Ok(Arc::new(merge::Merge::of_function(scope, arguments)?)),
        "null" => Ok(Arc::new(rowless::Null::new(arguments)?)),
        "generateSeries" | "generate_series" => Ok(Arc::new(Numbers::series(arguments)?)),
        "zeros" | "zeros_mt" => Ok(Arc::new(Numbers::zeros(arguments)?)),
        "numbers" | "numbers_mt" => Ok(Arc::new(Numbers::new(arguments)?)),
        _ => bail!(UNKNOWN_FUNCTION, "Unknown or unsupported table function {name}"),
    }
}

fn unsupported(statement: &str, engine: &str) -> Error {
    error!(NOT_IMPLEMENTED, "{statement} is not supported by the engine {engine}")
}
