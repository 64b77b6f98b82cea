//! What the analyzer needs of the node: its tables, and a way to run subqueries.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_mergetree::{Formula, KeyCondition};
use rafthouse_types::{Column, Result, Value};

use super::plan::Selection;
use super::terms::Terms;
use crate::parser::{Expr, Sample, Select, Setting, TableName};

/// Finds what a `FROM` names.
pub trait Tables {
    /// Fails with `UNKNOWN_DATABASE` or `UNKNOWN_TABLE`. A query without `FROM` does not ask.
    fn table(&self, name: &TableName) -> Result<Arc<dyn Source>>;

    /// In the query of a materialized view, what a name means in place of its table: the rows of an insert.
    fn stand_in(&self, _name: &TableName) -> Result<Option<Arc<dyn Source>>> {
        Ok(None)
    }

    /// A table function such as `numbers(10)`, with its arguments evaluated. Fails with `UNKNOWN_FUNCTION`.
    fn table_function(&self, name: &str, arguments: &[Value]) -> Result<Arc<dyn Source>>;

    /// `cluster(...)` or `clusterAllReplicas(...)`, whose arguments are not all values. Blocks while it asks a shard.
    fn cluster_function(&self, name: &str, _arguments: &[Expr]) -> Result<Arc<dyn Source>> {
        Err(crate::parser::unsupported(&format!("In this expression, {name}()")))
    }

    /// A condition on a table's columns that the request adds to every read of it.
    fn filter(&self, _name: &TableName, _alias: Option<&str>) -> Result<Option<Expr>> {
        Ok(None)
    }

    /// `options` as a query's own `SETTINGS` change them. Refuses a setting that cannot differ from the request's.
    fn options(&self, options: Options, _settings: &[Setting]) -> Result<Options> {
        Ok(options)
    }

    /// Runs a subquery to its end, and blocks meanwhile.
    fn run(&self, terms: &mut Terms, selection: Selection) -> Result<Collected>;
}

/// The settings that may differ from one subquery to the next.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub join_use_nulls: bool,
    pub group_by_use_nulls: bool,
    /// Whether a bare `UNION` is `UNION DISTINCT`. With `None` it is an error.
    pub union_is_distinct: Option<bool>,
    /// Whether every table that can be is read with `FINAL`.
    pub is_final: bool,
    /// 0 is no limit. Unlike the others, this and `offset` do not reach the query's subqueries.
    pub limit: u64,
    pub offset: u64,
}

/// All the rows of a subquery.
pub struct Collected {
    pub rows: RecordBatch,
    /// Counts them against the query's memory.
    pub reservation: MemoryReservation,
}

/// Something that can be read.
#[async_trait]
pub trait Source: Send + Sync {
    fn columns(&self) -> Vec<Column>;

    /// Those of [`Source::columns`] that `*` leaves out.
    fn materialized(&self) -> Vec<String> {
        Vec::new()
    }

    /// Columns that are computed from [`Source::columns`] and from earlier aliases. `*` leaves them out.
    fn aliases(&self) -> Vec<(Column, Expr)> {
        Vec::new()
    }

    /// A read numbers them after [`Source::columns`]. `*` leaves them out, and a column or alias hides its namesake.
    fn virtual_columns(&self) -> Vec<Column> {
        Vec::new()
    }

    /// Present if the rows are on shards, which are then given a part of the plan in place of [`Source::read`].
    fn shards(&self) -> Option<crate::shards::Reading> {
        None
    }

    /// A view is never read: its query takes its place.
    fn view(&self) -> Option<View<'_>> {
        None
    }

    /// The tables whose rows it shows, if it has none of its own. They are read in its place.
    fn members(&self) -> Result<Option<Vec<TableName>>> {
        Ok(None)
    }

    /// The source as `FINAL` reads it, if its engine has a rule for rows with one key.
    fn with_final(&self) -> Option<Arc<dyn Source>> {
        None
    }

    fn is_final(&self) -> bool {
        false
    }

    /// `None` if the source has no sampling key.
    fn with_sample(&self, _sample: Sample) -> Option<Arc<dyn Source>> {
        None
    }

    /// For a source that [`Source::is_final`]. `None` if it cannot filter its rows before it combines them.
    fn with_prewhere(&self, _prewhere: Prewhere) -> Option<Arc<dyn Source>> {
        None
    }

    /// The keys by which the source can skip rows, each a list of expressions over its columns, such as `[path]` for
    /// `system.zookeeper`. `None` stands for an element that this query has no way to spell.
    fn keys(&self) -> Vec<Vec<Option<Expr>>> {
        Vec::new()
    }

    /// Reads the columns at the given positions, of which there may be none. `conditions` has one condition for each
    /// of [`Source::keys`], over that key's elements by position. Every row that the query accepts meets them all.
    async fn read(&self, columns: Vec<usize>, conditions: &[KeyCondition]) -> Result<Arc<dyn ExecutionPlan>>;
}

/// A condition on the stored rows, before `FINAL`.
pub struct Prewhere {
    /// Gives Booleans.
    pub condition: Formula,
    /// As for [`Source::read`].
    pub conditions: Vec<KeyCondition>,
}

pub struct View<'a> {
    pub query: &'a Select,
    /// Whether the view's columns are those of the query by position, rather than by name.
    pub by_position: bool,
    /// Where the query's unqualified tables are.
    pub database: &'a str,
}
