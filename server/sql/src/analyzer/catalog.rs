//! What the analyzer needs to know about tables.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::{Column, Result, Value};

use crate::parser::Expr;

/// Finds what a `FROM` names.
pub trait Tables {
    /// Fails with `UNKNOWN_DATABASE` or `UNKNOWN_TABLE`. A query without `FROM` does not ask.
    fn table(&self, database: &str, table: &str) -> Result<Arc<dyn Source>>;

    /// A table function such as `numbers(10)`, with its arguments evaluated. Fails with `UNKNOWN_FUNCTION`.
    fn table_function(&self, name: &str, arguments: &[Value]) -> Result<Arc<dyn Source>>;
}

/// Something that can be read.
pub trait Source {
    /// In the order, and with the names, of the fields of the provider that [`Source::scan`] returns.
    fn columns(&self) -> Vec<Column>;

    /// The keys by which the source can skip rows, each a list of expressions over its columns. A MergeTree table has
    /// three (primary key, partition key, the partition key's columns); `system.zookeeper` has `[path]`.
    fn keys(&self) -> Vec<Vec<Expr>> {
        Vec::new()
    }

    /// `conditions` has one condition for each of [`Source::keys`], over that key's elements by position. Every row
    /// that the `WHERE` accepts meets them all. The plan still applies the whole `WHERE`, and passes the provider a
    /// projection, which may be empty.
    fn scan(&self, conditions: Vec<KeyCondition>) -> Result<Arc<dyn TableProvider>>;
}
