//! Analysis by ClickHouse's rules, straight to a DataFusion plan. DataFusion's own SQL planner is never involved.
//!
//! A query passes through [`resolve`] (names and aliases, giving [`terms`]), [`clauses`], [`lower`] (types and
//! functions), [`bind`] (grouping, ordering and the conditions of [`pruning`]) and [`steps`] (the plan).

mod bind;
mod catalog;
mod clauses;
mod input;
mod lower;
mod order;
mod pruning;
mod resolve;
mod steps;
mod terms;
#[cfg(test)]
mod tests;

use bind::Binder;
pub use catalog::{Source, Tables};
use datafusion::logical_expr::LogicalPlan;
use input::Input;
use lower::Lowering;
use rafthouse_functions::{Context, Typed};
use rafthouse_types::{Column, Result};
use resolve::{Aliases, Expansion, Resolver};
use terms::Terms;

use crate::parser::{Expr, Select};

pub struct Query {
    /// Ready for the physical planner. Its fields match `columns` by position, not by name.
    pub plan: LogicalPlan,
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

pub fn analyze_select(select: &Select, tables: &dyn Tables, context: &Context) -> Result<Query> {
    let steps = Binder { tables, context, expansion: Expansion::default() }.select(select, None)?;
    let columns = steps.names.iter().zip(&steps.outputs);
    let columns: Vec<Column> = columns.map(|(name, output)| Column::new(name, output.data_type.clone())).collect();
    let plan = steps.into_plan((0..columns.len()).map(|index| (index, format!("result {index}"))).collect())?;
    Ok(Query { plan, columns })
}

/// Analyzes an expression that stands alone, such as a key or a default. Aggregate functions are refused.
pub fn analyze_expression(expr: &Expr, columns: &[Column], context: &Context) -> Result<Analyzed> {
    let input = Input::stored(columns);
    let typed = lower_alone(expr, &input, &Aliases::collect([expr], None), &Expansion::default(), context)?;
    Ok(Analyzed { columns: input.read_by([&typed.expr]), typed })
}

fn lower_alone(
    expr: &Expr,
    input: &Input,
    aliases: &Aliases,
    expansion: &Expansion,
    context: &Context,
) -> Result<Typed> {
    let mut resolver = Resolver::new(Terms::default(), input, aliases, expansion);
    let term = resolver.resolve(expr)?;
    Lowering::new(&resolver.terms, input, context).lower(term)
}
