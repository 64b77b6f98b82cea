//! Runs SELECTs, on threads of their own: however heavy, they delay no connection, insert or keeper heartbeat.

mod batch_size;
mod build;
mod cooperate;
mod distribute;
mod gate;
mod memory;
mod operators;
mod planner;
mod projections;
mod scan;
mod share;
mod source;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::{displayable, execute_stream};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use rafthouse_functions::memory::{NodeAccount, admit};
use rafthouse_functions::{from_datafusion, to_datafusion};
use rafthouse_types::{Code, Column, Result, error};
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc::error::SendTimeoutError;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::build::build;
use self::cooperate::cooperate;
pub use self::memory::node_limit;
pub(crate) use self::operators::BATCH_ROWS;
use self::operators::Operator;
use self::planner::Planner;
pub(crate) use self::planner::optimize;
pub use self::scan::{ScanExec, logical_size};
pub use self::share::{Work, all_rows, run_share};
pub use self::source::options_of;
use crate::analyzer::plan::Selection;
use crate::analyzer::{Collected, Query, Terms, analyze_select};
use crate::node::shutting_down;
use crate::parser::Select;
use crate::printing::Scales;
use crate::process::{bug, without_panic};
use crate::request::Batches;
use crate::scope::Scope;

/// How many batches a query may be ahead of its client.
const BATCHES_AHEAD: usize = 2;

/// How often a query is planned before the ALTERs of others make it fail.
const PLANS_MAX: usize = 5;

/// A query that waits for a subquery holds a thread, and another takes over its share of the work. If none could,
/// nothing would run the subquery.
const BLOCKING_THREADS_MAX: usize = 16_384;

/// The stack that a thread needs to run statements, blocking threads included: planning and evaluation recurse once
/// for each level of an expression and of a subquery.
pub const STACK_SIZE: usize = 32 << 20;

/// How many rows have reached a query's last `LIMIT`, if it has one.
type Counter = OnceLock<Arc<AtomicU64>>;

/// A result that is being computed.
pub struct Rows {
    pub columns: Vec<Column>,
    pub batches: Batches,
}

pub struct Executor {
    pub account: Arc<NodeAccount>,
    planner: Planner,
    /// Taken only when dropped.
    runtime: Option<Runtime>,
}

impl Executor {
    /// Empties `spill_dir`.
    pub fn start(spill_dir: &Path, threads: usize, memory: Option<usize>) -> Result<Self> {
        if spill_dir.try_exists()? {
            fs::remove_dir_all(spill_dir)?;
        }
        fs::create_dir_all(spill_dir)?;
        let memory = memory.unwrap_or_else(node_limit);
        memory::count_spawned_tasks();
        let planner = Planner::new(spill_dir, memory).map_err(from_datafusion)?;
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("query")
            .thread_stack_size(STACK_SIZE)
            .max_blocking_threads(BLOCKING_THREADS_MAX)
            .enable_time()
            .build()?;
        Ok(Self { account: Arc::new(NodeAccount::new(memory)), planner, runtime: Some(runtime) })
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // The last owner may be a task, where waiting for a runtime is not allowed.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Plans a query and starts it. Dropping the future or the batches cancels it.
pub async fn select(scope: &Arc<Scope>, select: Box<Select>) -> Result<Rows> {
    let select = Arc::from(select);
    // A replica may adopt another definition while the plan waits for it.
    for _ in 1..PLANS_MAX {
        match select_once(scope, Arc::clone(&select)).await {
            Err(cause) if cause.code == Code::METADATA_MISMATCH => {}
            outcome => return outcome,
        }
    }
    select_once(scope, select).await
}

async fn select_once(scope: &Arc<Scope>, select: Arc<Select>) -> Result<Rows> {
    let (planned, columns) = oneshot::channel();
    let (sender, receiver) = mpsc::channel(BATCHES_AHEAD);
    let outcome = spawn(scope, run(scope.clone(), select, planned, sender));
    let Ok(columns) = scope.process.interruptible(columns.map(Ok)).await? else {
        return Err(outcome.await.err().unwrap_or_else(bug));
    };
    Ok(Rows { columns, batches: received(receiver, outcome) })
}

/// The channel closes on success and on failure alike: only the task's outcome says that the result is whole.
fn received(
    receiver: mpsc::Receiver<RecordBatch>,
    outcome: impl Future<Output = Result<()>> + Send + 'static,
) -> Batches {
    let batches = stream::unfold(receiver, async |mut receiver| Some((Ok(receiver.recv().await?), receiver)));
    let failure = stream::once(outcome).filter_map(async |outcome| outcome.err().map(Err));
    batches.chain(failure).boxed()
}

/// The columns of a query's result.
pub async fn describe(scope: &Arc<Scope>, select: Box<Select>) -> Result<Vec<Column>> {
    let own = scope.clone();
    spawn(scope, async move { Ok(analyze(&own, &select, false)?.columns) }).await
}

/// A query's operators, one a line, each above its inputs.
pub async fn explain(scope: &Arc<Scope>, select: Box<Select>) -> Result<String> {
    let own = scope.clone();
    let work = async move {
        let mut query = analyze(&own, &select, true)?;
        let operator = own.interruptible(plan(&own, &mut query.terms, &query.rows, None)).await?;
        Ok(displayable(operator.as_ref()).indent(false).to_string())
    };
    spawn(scope, work).await
}

/// Starts `work` on the query threads. Dropping the future cancels it.
pub fn spawn<T: Send + 'static, W: Future<Output = Result<T>> + Send + 'static>(
    scope: &Scope,
    work: W,
) -> impl Future<Output = Result<T>> + use<T, W> {
    let runtime = scope.engine.executor.runtime.as_ref().expect("present until dropped");
    let task =
        AbortOnDropHandle::new(runtime.spawn(memory::counted(scope.progress.account.clone(), without_panic(work))));
    async move { task.await.unwrap_or_else(|_| Err(shutting_down())) }
}

fn analyze(scope: &Arc<Scope>, select: &Select, needs_rows: bool) -> Result<Query> {
    analyze_select(select, scope, &scope.context, options_of(&scope.settings), needs_rows)
}

async fn plan(scope: &Scope, terms: &mut Terms, rows: &Selection, counter: Option<&Counter>) -> Result<Operator> {
    let operator = build(terms, rows, counter).await?;
    optimize(operator, scope.engine.executor.planner.config.options()).map_err(from_datafusion)
}

fn start(scope: &Scope, operator: Operator) -> Result<SendableRecordBatchStream> {
    let batch_rows = batch_size::rows_max(&operator).map_err(from_datafusion)?;
    let operator = cooperate(operator, &scope.process).map_err(from_datafusion)?;
    execute_stream(operator, scope.engine.executor.planner.task_context(scope, batch_rows)).map_err(from_datafusion)
}

/// All of an operator's rows, which count against the query's memory.
async fn collect(scope: &Scope, operator: Operator) -> Result<Collected> {
    let context = scope.engine.executor.planner.task_context(scope, usize::MAX);
    let reservation = MemoryConsumer::new("subquery").register(context.memory_pool());
    let (mut stream, mut batches) = (start(scope, operator)?, Vec::new());
    while let Some(batch) = stream.try_next().await.map_err(from_datafusion)? {
        reservation.try_grow(logical_size(&batch) as usize).map_err(from_datafusion)?;
        batches.push(batch);
    }
    admit(reservation.size())?;
    Ok(Collected { rows: concat_batches(&stream.schema(), &batches)?, reservation })
}

async fn run(
    scope: Arc<Scope>,
    select: Arc<Select>,
    planned: oneshot::Sender<Vec<Column>>,
    sender: mpsc::Sender<RecordBatch>,
) -> Result<()> {
    let Query { mut terms, rows, totals, columns } = analyze(&scope, &select, true)?;
    let work = async {
        let before_limit = Counter::default();
        let operator = plan(&scope, &mut terms, &rows, Some(&before_limit)).await?;
        // Planned before any row is read, so that both read the same parts.
        let totals = match &totals {
            Some(totals) => Some(plan(&scope, &mut terms, totals, None).await?),
            None => None,
        };
        let batches = start(&scope, operator)?;
        let scales = Scales::new(&columns, &scope.settings.format);
        let _ = planned.send(columns);
        forward(batches, &sender, &scales, scope.settings.send_timeout).await.map_err(from_datafusion)?;
        if let Some(rows) = before_limit.get() {
            scope.progress.set_rows_before_limit(rows.load(Ordering::Relaxed));
        }
        if let Some(totals) = totals {
            let totals = collect(&scope, totals).await?.rows;
            if totals.num_rows() > 0 {
                scope.progress.set_totals(totals.slice(0, 1));
            }
        }
        Ok(())
    };
    let outcome = scope.interruptible(work).await;
    // A client that has stopped reading would otherwise keep its statement listed.
    if outcome.is_err() && sender.capacity() == 0 {
        scope.engine.processes.end(&scope.process, outcome.as_ref().err());
    }
    outcome
}

/// Gives up the query's memory and parts once the client has read nothing for the time of `patience`.
async fn forward(
    mut batches: impl futures::Stream<Item = datafusion::common::Result<RecordBatch>> + Unpin,
    sender: &mpsc::Sender<RecordBatch>,
    scales: &Scales,
    patience: Duration,
) -> datafusion::common::Result<()> {
    while let Some(batch) = batches.try_next().await? {
        for piece in batch_size::printable(batch, scales) {
            match sender.send_timeout(piece, patience).await {
                Ok(()) => {}
                Err(SendTimeoutError::Closed(_)) => return Ok(()),
                Err(SendTimeoutError::Timeout(_)) => {
                    return Err(to_datafusion(error!(SOCKET_TIMEOUT, "The client read nothing for {patience:?}")));
                }
            }
        }
    }
    Ok(())
}
