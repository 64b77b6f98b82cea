//! The operator above every other. It ends a query that is past its memory, and passes on no batch that is too large.
//!
//! An operator gathers a batch by its rows, and all of them may share one long string. The next may copy it for each.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use rafthouse_functions::memory::admit;
use rafthouse_functions::to_datafusion;

use super::batch_size::Pieces;
use super::operators::{BATCH_BYTES, BATCH_ROWS, Operator};

#[derive(Debug)]
pub struct GateExec(pub Operator);

impl ExecutionPlan for GateExec {
    fn name(&self) -> &str {
        "GateExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Operator> {
        vec![&self.0]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Operator>) -> Result<Operator> {
        Ok(Arc::new(Self(inputs.remove(0))))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        // Batches keep their rows, unless the plan asks for fewer than usual.
        let rows_max =
            Some(context.session_config().batch_size()).filter(|&rows| rows < BATCH_ROWS).unwrap_or(usize::MAX);
        let gate = Gate { input: self.0.execute(partition, context)?, pieces: Pieces::new(rows_max, BATCH_BYTES) };
        let batches = stream::try_unfold(gate, |mut gate| async { Ok(gate.next().await?.map(|batch| (batch, gate))) });
        // Some operators ask again after the end.
        let batches = batches.fuse();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

struct Gate {
    input: SendableRecordBatchStream,
    pieces: Pieces,
}

impl Gate {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let (piece, bytes) = match self.pieces.next() {
            Some(piece) => {
                // It waits for no input, so this is where other queries get their turn.
                tokio::task::yield_now().await;
                piece
            }
            None => {
                let Some(batch) = self.input.try_next().await? else { return Ok(None) };
                self.pieces.first_of(batch)
            }
        };
        // A single row cannot be cut, so there must be room for a copy of it.
        admit(if bytes > BATCH_BYTES { bytes } else { 0 }).map_err(to_datafusion)?;
        Ok(Some(piece))
    }
}

impl DisplayAs for GateExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
