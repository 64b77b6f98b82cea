//! The operator at the bottom of every plan: it runs a table's read tasks.
//!
//! All streams take tasks from one queue, so none idles while another has work left. With one stream the rows come in
//! the tasks' order.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use rafthouse_functions::to_datafusion;
use rafthouse_types::nested::{self, Overhead};

use crate::request::Batches;
use crate::scope::Scope;

/// Fewer rows than this are not worth another thread.
const STREAM_ROWS_MIN: u64 = 65_536;

pub struct ScanExec {
    properties: Arc<PlanProperties>,
    tasks: Arc<Mutex<VecDeque<Batches>>>,
    rows: u64,
    is_exact: bool,
    /// Declared last: its leases keep the tables' files in place until the tasks are gone.
    scope: Arc<Scope>,
}

impl ScanExec {
    /// `rows` is exactly how many rows the tasks yield: `count()` is answered from it.
    pub fn plan(scope: &Arc<Scope>, schema: SchemaRef, tasks: Vec<Batches>, rows: u64) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self::new(scope, schema, tasks, rows))
    }

    /// For tasks that may yield fewer than `rows`.
    pub fn plan_at_most(
        scope: &Arc<Scope>,
        schema: SchemaRef,
        tasks: Vec<Batches>,
        rows: u64,
    ) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { is_exact: false, ..Self::new(scope, schema, tasks, rows) })
    }

    fn new(scope: &Arc<Scope>, schema: SchemaRef, tasks: Vec<Batches>, rows: u64) -> Self {
        // An endless table adds nothing to what the client waits for.
        scope.progress.add_rows_to_read(if rows == u64::MAX { 0 } else { rows });
        let worthwhile = usize::try_from(rows / STREAM_ROWS_MIN).unwrap_or(usize::MAX);
        let streams = worthwhile.min(tasks.len()).min(scope.threads()).max(1);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(streams),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            tasks: Arc::new(Mutex::new(tasks.into())),
            rows,
            is_exact: true,
            scope: scope.clone(),
        }
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (tasks, scope) = (self.tasks.clone(), self.scope.clone());
        let batches = stream::iter(std::iter::from_fn(move || tasks.lock().pop_front())).flatten();
        let batches = batches.enumerate().then(move |(index, batch)| {
            if let Ok(batch) = &batch {
                scope.progress.add_read(batch.num_rows() as u64, logical_size(batch));
            }
            async move {
                // Reading never waits, so this is where other queries get their turn and a cancelled one stops.
                if index > 0 {
                    tokio::task::yield_now().await;
                }
                batch.map_err(to_datafusion)
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        // Operators above multiply row counts by row sizes, unchecked.
        if args.partition().is_none() && self.rows <= 1 << 48 {
            statistics.num_rows = if self.is_exact { Precision::Exact } else { Precision::Inexact }(self.rows as usize);
        }
        Ok(Arc::new(statistics))
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ScanExec: rows={}", self.rows)
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A batch's bytes as ClickHouse counts them: a string and an array have an 8-byte offset, and a nullable value a
/// flag byte.
pub fn logical_size(batch: &RecordBatch) -> u64 {
    let columns = batch.columns().iter().zip(batch.schema_ref().fields());
    let sizes = columns.map(|(array, field)| {
        nested::size(array, 0..array.len(), Overhead { string: 8, list: 8 })
            + array.len() * usize::from(field.is_nullable())
    });
    sizes.sum::<usize>() as u64
}
