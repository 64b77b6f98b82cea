//! Analysis by ClickHouse's rules. DataFusion's own SQL planner and logical optimizer are never involved.
//!
//! [`resolve`] turns expressions into [`terms`], which [`lower`] types. [`bind`] checks each clause and lays out a
//! [`plan`]. [`pushdown`] then moves its conditions towards the tables, where [`pruning`] reads them, and [`trim`]
//! drops what the result does not depend on.

mod bind;
mod catalog;
mod env;
mod export;
mod input;
pub mod kernel;
mod lower;
mod members;
pub mod plan;
mod pruning;
mod pushdown;
mod resolve;
mod row;
mod terms;
#[cfg(test)]
mod tests;
mod trim;

use std::sync::Arc;

use bind::{Binder, Role};
pub use catalog::{Collected, Options, Prewhere, Source, Tables, View};
use env::Env;
pub use export::{JOINS_ON_SHARDS, export};
pub use lower::{reference, truth};
use plan::{Plan, Selection};
use rafthouse_functions::{Context, Typed};
use rafthouse_replication::shards::fragment::Fragment;
use rafthouse_types::{Column, Result, Value};
pub use row::{Answer, RowAnalyzer};
pub use terms::{Fields, TermId, Terms};

use crate::parser::{Expr, Relation, Select, TableName, unsupported};

pub struct Query {
    pub terms: Terms,
    /// Its outputs match `columns` by position.
    pub rows: Selection,
    /// The row of `WITH TOTALS`.
    pub totals: Option<Selection>,
    /// ClickHouse's names, which may repeat, and types.
    pub columns: Vec<Column>,
}

/// An expression over the columns of one table.
pub struct Analyzed {
    /// Refers to columns by their names, unqualified.
    pub typed: Typed,
    /// The positions of the columns that it reads, ascending.
    pub columns: Vec<usize>,
}

/// Runs the subqueries that expressions hold. Without `needs_rows`, only those that the columns' types may depend on.
pub fn analyze_select(
    select: &Select,
    tables: &dyn Tables,
    context: &Context,
    options: Options,
    needs_rows: bool,
) -> Result<Query> {
    let mut binder = Binder::new(tables, context, needs_rows);
    let mut bound = binder.query(select, &Env { options, ..Env::default() }, Role::Table)?;
    bound.limit_by_settings(options);
    let mut terms = binder.terms;
    let column = |output: &resolve::Named| Ok(Column::new(&output.name, terms.type_of(output.term)?));
    let columns = bound.outputs.iter().map(column).collect::<Result<_>>()?;
    let outputs: Vec<_> = bound.outputs.iter().map(|output| output.term).collect();
    let mut finish = |plan: Plan| optimized(&mut terms, Selection { plan, outputs: outputs.clone() });
    let (rows, totals) = (finish(bound.plan), bound.totals.map(finish));
    Ok(Query { terms, rows, totals, columns })
}

/// The plan of a shard's share of a query, which reads `relation`.
pub fn analyze_fragment(
    relation: &Relation,
    fragment: Fragment,
    attachments: &[arrow::array::RecordBatch],
    shard: u32,
    tables: &dyn Tables,
    context: &Context,
    options: Options,
) -> Result<(Terms, Selection)> {
    let mut binder = Binder::new(tables, context, true);
    let selection = binder.fragment(relation, fragment, attachments, shard, &Env { options, ..Env::default() })?;
    let selection = optimized(&mut binder.terms, selection);
    Ok((binder.terms, selection))
}

fn optimized(terms: &mut Terms, mut selection: Selection) -> Selection {
    pushdown::push_down(terms, &mut selection.plan, Vec::new());
    trim::trim_selection(terms, &mut selection);
    selection
}

/// Analyzes an expression that stands alone, such as a key or a default. Aggregate functions are refused.
pub fn analyze_expression(expr: &Expr, columns: &[Column], context: &Context) -> Result<Analyzed> {
    let mut binder = Binder::new(&NoTables, context, false);
    let input = binder.input_of(columns);
    binder.analyze_alone(expr, &input, columns, Options::default())
}

struct NoTables;

impl Tables for NoTables {
    fn table(&self, _: &TableName) -> Result<Arc<dyn Source>> {
        Err(unsupported("Reading a table in this expression"))
    }

    fn table_function(&self, _: &str, _: &[Value]) -> Result<Arc<dyn Source>> {
        Err(unsupported("Reading a table in this expression"))
    }

    fn run(&self, _: &mut Terms, _: Selection) -> Result<Collected> {
        Err(unsupported("A subquery in this expression"))
    }
}
