//! The operator at the bottom of a query on shards. Each of its streams is one shard's answer to a fragment of the plan.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result as PlanResult;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryStreamExt, stream};
use rafthouse_functions::{batch_of, to_datafusion};
use rafthouse_mergetree::KeyCondition;
use rafthouse_replication::shards::Shard;
use rafthouse_replication::shards::fragment::{Fragment, Step};
use rafthouse_replication::shards::message::{Counts, Message, Request, Task};
use rafthouse_types::{Result, Value, bail};

use super::block::Block;
use super::call::{self, Call};
use super::channel::{Packet, out_of_turn};
use super::failover::Failover;
use super::table::Distributed;
use crate::analyzer::Collected;
use crate::parser::{Relation, Sample};
use crate::query;
use crate::scope::Scope;
use crate::storage::possible_values;

type Operator = Arc<dyn ExecutionPlan>;

/// One mention of a Distributed table in a query.
pub struct Reading {
    pub scope: Arc<Scope>,
    pub table: Distributed,
    /// What each shard reads.
    relation: Relation,
}

impl Reading {
    pub fn new(scope: &Arc<Scope>, table: &Distributed, is_final: bool, sample: Option<Sample>) -> Self {
        // The setting, which shards get too, passes over a table that has no FINAL.
        let relation = Relation { is_final: is_final && !scope.settings.r#final, sample, ..table.target.relation() };
        Self { scope: scope.clone(), table: table.clone(), relation }
    }

    /// A guess from this node's own share, if it has one.
    pub fn rows(&self) -> Option<f64> {
        let own = self.scope.engine.catalog.table(&self.table.target.table()?).ok()?;
        let shards = self.table.target.topology(&self.scope.engine.node).ok()?.shards;
        Some(own.storage().ok()?.size()?.0 as f64 * shards.len() as f64)
    }

    /// The shards that may have rows which meet `conditions`, one for each of the table's keys, and how many there
    /// are in all.
    fn shards(&self, conditions: &[KeyCondition]) -> Result<(Vec<Shard>, usize)> {
        let (settings, all) = (&self.scope.settings, self.table.target.topology(&self.scope.engine.node)?.shards);
        let numbers = conditions.first().and_then(|condition| possible_values(condition, 0));
        let key = self.table.key.as_ref().filter(|_| settings.optimize_skip_unused_shards);
        let placed = key.zip(conditions.get(1)).and_then(|(key, condition)| key.shards_of(condition, &all));
        let is_forced = settings.force_optimize_skip_unused_shards >= if self.table.key.is_some() { 1 } else { 2 };
        if is_forced && settings.optimize_skip_unused_shards && placed.is_none() {
            bail!(UNABLE_TO_SKIP_UNUSED_SHARDS, "The query does not give the sharding key's columns by = or IN");
        }
        let is_wanted = |(position, shard): &(usize, &Shard)| {
            numbers.as_ref().is_none_or(|numbers| numbers.contains(&Value::UInt(shard.number.into())))
                && placed.as_ref().is_none_or(|placed| placed.contains(position))
        };
        Ok((all.iter().enumerate().filter(is_wanted).map(|(_, shard)| shard.clone()).collect(), all.len()))
    }

    /// `None` if the conditions leave no shard. The fragment's attachments are the rows of `sides`, and then `sets`.
    /// `counter` gets the rows that reach the shards' `LIMIT`.
    pub fn operator(
        &self,
        conditions: &[KeyCondition],
        fragment: Fragment,
        (sides, sets): (Vec<Operator>, Vec<RecordBatch>),
        schema: SchemaRef,
        counter: Option<Arc<AtomicU64>>,
    ) -> Result<Option<Operator>> {
        let (shards, total) = self.shards(conditions)?;
        if shards.is_empty() {
            return Ok(None);
        }
        let task = Task::Read { relation: self.relation.to_string(), fragment };
        let (request, scope) = (call::request(&self.scope, &self.table.target, task)?, self.scope.clone());
        let sides = async move {
            let mut collected = Vec::new();
            for side in sides {
                collected.push(query::all_rows(&scope, side).await?);
            }
            Ok(Arc::from(collected))
        };
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema.clone()),
            Partitioning::UnknownPartitioning(shards.len()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let (sides, unskipped, scope) = (sides.boxed().shared(), total.into(), self.scope.clone());
        let job = Arc::new(Job { request, sides, sets, schema, counter, unskipped, scope });
        Ok(Some(Arc::new(ShardsExec { properties: Arc::new(properties), shards, job })))
    }
}

/// What the streams share.
struct Job {
    request: Request,
    /// Computed once, when the first stream starts.
    sides: Shared<BoxFuture<'static, Result<Arc<[Collected]>>>>,
    sets: Vec<RecordBatch>,
    schema: SchemaRef,
    counter: Option<Arc<AtomicU64>>,
    /// The cluster's shards that have not been found unavailable.
    unskipped: AtomicUsize,
    scope: Arc<Scope>,
}

/// One shard's answer. It is read only as fast as it is wanted, which holds the shard back.
struct Answer {
    job: Arc<Job>,
    failover: Failover,
    call: Option<Call>,
    /// After that no other replica can take over: its rows would come in another order.
    has_given_rows: bool,
    /// What the statement's progress has of it, over all attempts.
    counted: Counts,
}

impl Answer {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let sides = self.job.sides.clone().await?;
        while self.failover.attempt().is_some() {
            match self.receive(&sides).await {
                Ok(batch) => return Ok(batch),
                Err(cause) if self.has_given_rows => return Err(self.failover.blame(cause)),
                Err(cause) => self.failover.note(cause)?,
            }
        }
        let (failure, may_skip) = (self.failover.failure(), self.failover.may_skip());
        // With no shard left, an empty result would hide a mistyped name.
        if may_skip
            && self.job.scope.settings.skip_unavailable_shards
            && self.job.unskipped.fetch_sub(1, Ordering::Relaxed) > 1
        {
            tracing::debug!(%failure, "a query skips a shard");
            return Ok(None);
        }
        Err(failure)
    }

    async fn receive(&mut self, sides: &[Collected]) -> Result<Option<RecordBatch>> {
        let mut call = match self.call.take() {
            Some(call) => call,
            None => self.open(sides).await?,
        };
        loop {
            match call.receive().await? {
                Packet::Message(Message::Progress(counts)) => self.count(counts),
                Packet::Message(Message::Done { .. }) => {
                    call.finish();
                    return Ok(None);
                }
                Packet::Rows(block) => {
                    let (_, columns, rows) = block.into_batch()?.into_parts();
                    (self.call, self.has_given_rows) = (Some(call), true);
                    return batch_of(self.job.schema.clone(), columns, rows).map(Some);
                }
                _ => return Err(out_of_turn()),
            }
        }
    }

    async fn open(&self, sides: &[Collected]) -> Result<Call> {
        let (Job { request, sets, scope, .. }, failover) = (&*self.job, &self.failover);
        let attempt = failover.attempt().expect("the caller has checked");
        let mut call = Call::open(scope, attempt, failover.shard, request).await?;
        let attachments = sides.iter().map(|side| &side.rows).chain(sets);
        let packets: Vec<_> = attachments.map(|rows| Ok(Packet::Rows(Block::Batch(rows.clone())))).collect();
        call.send(stream::iter(packets)).await?;
        Ok(call)
    }

    fn count(&mut self, counts: Counts) {
        let gain = |counted: &mut u64, now: u64| {
            let gain = now.saturating_sub(*counted);
            *counted += gain;
            gain
        };
        let (progress, counted) = (&self.job.scope.progress, &mut self.counted);
        progress.add_rows_to_read(gain(&mut counted.total_rows_to_read, counts.total_rows_to_read));
        progress
            .add_read(gain(&mut counted.read_rows, counts.read_rows), gain(&mut counted.read_bytes, counts.read_bytes));
        if let Some(counter) = &self.job.counter {
            counter.fetch_add(gain(&mut counted.rows_before_limit, counts.rows_before_limit), Ordering::Relaxed);
        }
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        if let Some((call, runtime)) = self.call.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(call.wind_down());
        }
    }
}

struct ShardsExec {
    properties: Arc<PlanProperties>,
    shards: Vec<Shard>,
    job: Arc<Job>,
}

impl ExecutionPlan for ShardsExec {
    fn name(&self) -> &str {
        "ShardsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Operator> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Operator>) -> PlanResult<Operator> {
        Ok(self)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let scope = &self.job.scope;
        let falls_back = scope.settings.fallback_to_stale_replicas_for_distributed_queries;
        let failover = call::failover(scope, &self.shards[partition], falls_back);
        let answer =
            Answer { job: self.job.clone(), failover, call: None, has_given_rows: false, counted: Counts::default() };
        let batches = stream::try_unfold(answer, |mut answer| async {
            Result::Ok(answer.next().await?.map(|batch| (batch, answer)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(to_datafusion))))
    }
}

impl fmt::Debug for ShardsExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Task::Read { relation, fragment } = &self.job.request.task else { return Ok(()) };
        let name = |step: &Step| match step {
            Step::Filter(_) => "Filter",
            Step::Compute(_) => "Compute",
            Step::Unfold { .. } => "ArrayJoin",
            Step::Product { .. } | Step::Join { .. } => "Join",
            Step::Aggregate { .. } => "PartialAggregate",
            Step::Distinct(_) => "Distinct",
            Step::Sort(_) => "Sort",
            Step::LimitBy { .. } => "LimitBy",
            Step::Limit { .. } => "Limit",
        };
        let steps = Vec::from_iter(fragment.steps.iter().map(name)).join(", ");
        let shards = Vec::from_iter(self.shards.iter().map(|shard| shard.number));
        write!(f, "ShardsExec: table={relation}, shards={shards:?}, steps=[{steps}]")
    }
}

impl DisplayAs for ShardsExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
