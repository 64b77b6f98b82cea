//! One expression compiled to run on arrays, outside any query: a key, a default, a conversion or a lambda.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion_common::DFSchema;
use datafusion_expr::{
    ColumnarValue, execution_props::ExecutionProps, physical_planning_context::PhysicalPlanningContext,
};
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};
use rafthouse_types::{Column, Result, arrow_schema};

use crate::{Typed, check_computable, from_datafusion, input::Arg, memory};

pub struct Program {
    expr: Arc<dyn PhysicalExpr>,
    inputs: SchemaRef,
}

impl Program {
    /// `typed` refers to `inputs` by their names.
    pub fn compile(typed: &Typed, inputs: &[Column]) -> Result<Self> {
        check_computable(&typed.expr)?;
        let inputs = arrow_schema(inputs);
        let names = DFSchema::try_from(inputs.clone()).map_err(from_datafusion)?;
        let expr =
            create_physical_expr(&typed.expr, &names, &ExecutionProps::new(), &PhysicalPlanningContext::default());
        Ok(Self { expr: expr.map_err(from_datafusion)?, inputs })
    }

    pub fn run(&self, inputs: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        let batch = batch_of(self.inputs.clone(), inputs, rows)?;
        memory::limited(|| column_of(self.expr.evaluate(&batch).map_err(from_datafusion)?, rows))
    }
}

/// A value for every row. The copies of a constant array are weighed first.
pub fn column_of(values: ColumnarValue, rows: usize) -> Result<ArrayRef> {
    match values {
        ColumnarValue::Scalar(value) if value.data_type().is_nested() => {
            Arg(value.to_array().map_err(from_datafusion)?).expand(rows)
        }
        other => other.into_array(rows).map_err(from_datafusion),
    }
}

/// A batch that knows its row count even without columns.
pub fn batch_of(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}
