//! Lets a query be stopped inside a join, and wherever it runs out of memory: see [`GateExec`].
//!
//! A task can be dropped only where it waits, and in most plans that is in the scan. But one batch of a scan can
//! keep a join busy for hours. So what multiplies rows gives way as it yields them. A join whose condition rejects
//! every pair yields nothing, so there the condition itself looks whether the statement has ended.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder};
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use rafthouse_functions::to_datafusion;

use super::gate::GateExec;
use crate::process::{Process, cancelled};

type Plan = Arc<dyn ExecutionPlan>;

/// The last change to a plan before it runs.
pub fn cooperate(plan: Plan, process: &Arc<Process>) -> Result<Plan> {
    let inputs = plan.children().into_iter().map(|input| cooperate(input.clone(), process)).collect::<Result<_>>()?;
    let mut plan = replace_children_if_necessary(plan, inputs)?;
    if plan.children().len() > 1 {
        plan = Arc::new(CooperativeExec::new(guard_condition(plan, process)?));
    }
    Ok(Arc::new(GateExec(plan)))
}

fn guard_condition(plan: Plan, process: &Arc<Process>) -> Result<Plan> {
    let guard = |filter: &JoinFilter| {
        let guarded = Guarded { condition: filter.expression().clone(), process: process.clone() };
        JoinFilter::new(Arc::new(guarded), filter.column_indices().to_vec(), filter.schema().clone())
    };
    if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
        return Ok(Arc::new(NestedLoopJoinExecBuilder::from(join).with_filter(join.filter().map(guard)).build()?));
    }
    match plan.downcast_ref::<HashJoinExec>().filter(|join| join.filter().is_some()) {
        Some(join) => join.builder().with_filter(join.filter().map(guard)).build_exec(),
        None => Ok(plan),
    }
}

/// A condition that fails once its statement is killed or has ended.
#[derive(Debug)]
struct Guarded {
    condition: Arc<dyn PhysicalExpr>,
    process: Arc<Process>,
}

impl PhysicalExpr for Guarded {
    fn data_type(&self, schema: &Schema) -> Result<DataType> {
        self.condition.data_type(schema)
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        self.condition.nullable(schema)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        if self.process.is_killed() || self.process.has_ended() {
            return Err(to_datafusion(cancelled()));
        }
        self.condition.evaluate(batch)
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        vec![&self.condition]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn PhysicalExpr>>) -> Result<Arc<dyn PhysicalExpr>> {
        Ok(Arc::new(Self { condition: children[0].clone(), process: self.process.clone() }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.condition.fmt_sql(f)
    }
}

impl fmt::Display for Guarded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.condition, f)
    }
}

impl PartialEq for Guarded {
    fn eq(&self, other: &Self) -> bool {
        *self.condition == *other.condition
    }
}

impl Eq for Guarded {}

impl Hash for Guarded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.condition.hash(state);
    }
}
