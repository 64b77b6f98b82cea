//! A checked `SELECT` as the steps that carry it out, and their DataFusion plan.
//!
//! The plan needs neither DataFusion's analyzer nor its logical optimizer: expressions are exactly typed, only the
//! columns that the result depends on are read or carried along, and a sort knows its limit.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr as PlanExpr, Filter, LogicalPlan, LogicalPlanBuilder, Projection, Sort, SortExpr,
};
use rafthouse_functions::{Typed, from_datafusion};
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::Result;

use super::catalog::Source;
use super::input::{Input, field};

/// More rows than any query has. DataFusion adds a limit to an offset and may multiply the sum, unchecked.
const MAX_ROW_COUNT: u64 = 1 << 48;

/// A sort keeps only its first rows if they are at most this many. Past it, the sort that can spill does better.
const MAX_TOP_ROWS: usize = 1 << 20;

pub(super) enum Rows {
    /// One row with no columns.
    One,
    Scan {
        source: Arc<dyn Source>,
        conditions: Vec<KeyCondition>,
    },
    Subquery(Box<Steps>),
}

/// An expression and the field that holds its result.
pub(super) struct Named {
    pub expr: PlanExpr,
    pub name: String,
}

impl Named {
    pub fn with_expr(&self, expr: PlanExpr) -> Named {
        Named { expr, name: self.name.clone() }
    }
}

pub(super) struct Aggregation {
    pub keys: Vec<Named>,
    pub aggregates: Vec<Named>,
}

/// In the order in which they run.
pub(super) struct Steps {
    pub rows: Rows,
    pub input: Input,
    pub filter: Option<PlanExpr>,
    pub aggregation: Option<Aggregation>,
    pub having: Option<PlanExpr>,
    /// The select list and the keys of `ORDER BY`, each distinct expression once.
    pub projection: Vec<Named>,
    pub distinct: Option<Aggregation>,
    pub sort: Vec<SortExpr>,
    pub offset: u64,
    pub limit: Option<u64>,
    /// Fields of `projection`, or constants.
    pub outputs: Vec<Typed>,
    pub names: Vec<String>,
}

impl Steps {
    /// The plan of the outputs at the `wanted` positions, with the given field names.
    pub fn into_plan(mut self: Box<Self>, wanted: Vec<(usize, String)>) -> Result<LogicalPlan> {
        let outputs = wanted.into_iter().map(|(index, name)| Named { expr: self.outputs[index].expr.clone(), name });
        let outputs: Vec<Named> = outputs.collect();
        if self.distinct.is_none() {
            let users = exprs(&outputs).chain(self.sort.iter().map(|key| &key.expr));
            let used: HashSet<&str> = users.flat_map(PlanExpr::column_refs).map(|field| field.name.as_str()).collect();
            self.projection.retain(|named| used.contains(named.name.as_str()));
        }
        let plan = self.filtered_rows()?;
        self.after_filter(plan, outputs).map_err(from_datafusion)
    }

    /// The rows that pass `WHERE`, with only the columns that later steps read.
    fn filtered_rows(&mut self) -> Result<LogicalPlan> {
        let users: Vec<&PlanExpr> = match &self.aggregation {
            Some(Aggregation { keys, aggregates }) => exprs(keys).chain(exprs(aggregates)).collect(),
            None => exprs(&self.projection).chain(&self.having).collect(),
        };
        let kept = self.input.read_by(users.iter().copied());
        let read = self.input.read_by(users.into_iter().chain(&self.filter));
        let drops_columns = kept.len() < read.len();
        let field_of = |index: usize| &self.input.columns[index].field;
        let plan = match std::mem::replace(&mut self.rows, Rows::One) {
            Rows::One => LogicalPlanBuilder::empty(true).build().map_err(from_datafusion)?,
            Rows::Scan { source, conditions } => {
                let table = provider_as_source(source.scan(conditions)?);
                let scan = LogicalPlanBuilder::scan(TableReference::bare("table"), table, Some(read));
                scan.and_then(LogicalPlanBuilder::build).map_err(from_datafusion)?
            }
            Rows::Subquery(steps) => steps.into_plan(read.iter().map(|&at| (at, field_of(at).clone())).collect())?,
        };
        let plan = filter(plan, self.filter.take()).map_err(from_datafusion)?;
        if !drops_columns {
            return Ok(plan);
        }
        project(plan, kept.into_iter().map(|index| field(field_of(index))).collect()).map_err(from_datafusion)
    }

    fn after_filter(self: Box<Self>, mut plan: LogicalPlan, outputs: Vec<Named>) -> PlanResult<LogicalPlan> {
        plan = aggregate(plan, self.aggregation)?;
        plan = filter(plan, self.having)?;
        plan = project(plan, aliased(self.projection))?;
        plan = aggregate(plan, self.distinct)?;
        let bounded = |count: u64| count.min(MAX_ROW_COUNT) as usize;
        let (offset, limit) = (bounded(self.offset), self.limit.map(bounded));
        if limit == Some(0) {
            // Clients ask this to learn the columns, and it must not run the query.
            plan = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema: plan.schema().clone() });
        } else if !self.sort.is_empty() {
            let fetch = limit.map(|limit| offset + limit).filter(|&rows| rows <= MAX_TOP_ROWS);
            plan = LogicalPlan::Sort(Sort { expr: self.sort, input: Arc::new(plan), fetch });
        }
        if limit.is_some() || offset > 0 {
            plan = LogicalPlanBuilder::new(plan).limit(offset, limit)?.build()?;
        }
        project(plan, aliased(outputs))
    }
}

fn exprs(named: &[Named]) -> impl Iterator<Item = &PlanExpr> {
    named.iter().map(|named| &named.expr)
}

fn aliased(named: Vec<Named>) -> Vec<PlanExpr> {
    named.into_iter().map(|Named { expr, name }| expr.alias(name)).collect()
}

fn project(plan: LogicalPlan, exprs: Vec<PlanExpr>) -> PlanResult<LogicalPlan> {
    Projection::try_new(exprs, Arc::new(plan)).map(LogicalPlan::Projection)
}

fn filter(plan: LogicalPlan, condition: Option<PlanExpr>) -> PlanResult<LogicalPlan> {
    let Some(condition) = condition else { return Ok(plan) };
    Filter::try_new(condition, Arc::new(plan)).map(LogicalPlan::Filter)
}

fn aggregate(plan: LogicalPlan, aggregation: Option<Aggregation>) -> PlanResult<LogicalPlan> {
    let Some(Aggregation { keys, aggregates }) = aggregation else { return Ok(plan) };
    Aggregate::try_new(Arc::new(plan), aliased(keys), aliased(aggregates)).map(LogicalPlan::Aggregate)
}
