//! A shard's share of another node's query.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use rafthouse_functions::from_datafusion;
use rafthouse_replication::shards::fragment::{Fragment, Output};
use rafthouse_types::Result;
use tokio::sync::mpsc;

use super::build::{build, states_of};
use super::operators::Operator;
use super::{BATCHES_AHEAD, Counter, collect, forward, optimize, options_of, received, spawn, start};
use crate::analyzer::{Collected, analyze_fragment};
use crate::parser::Relation;
use crate::printing::Scales;
use crate::request::Batches;
use crate::scope::Scope;

/// What a shard is to compute.
pub struct Work {
    pub relation: Relation,
    pub fragment: Fragment,
    pub attachments: Vec<RecordBatch>,
    pub shard: u32,
}

/// Starts the work. `ready` is awaited once its tables are leased, before their parts are chosen.
pub fn run_share(scope: &Arc<Scope>, work: Work, ready: impl Future<Output = Result<()>> + Send + 'static) -> Batches {
    let ((sender, receiver), own) = (mpsc::channel(BATCHES_AHEAD), scope.clone());
    received(receiver, spawn(scope, async move { run(&own, work, ready, sender).await }))
}

async fn run(
    scope: &Arc<Scope>,
    Work { relation, fragment, attachments, shard }: Work,
    ready: impl Future<Output = Result<()>>,
    sender: mpsc::Sender<RecordBatch>,
) -> Result<()> {
    let (gives_states, options) = (matches!(fragment.output, Output::States), options_of(&scope.settings));
    let (mut terms, rows) = analyze_fragment(&relation, fragment, &attachments, shard, scope, &scope.context, options)?;
    let work = async {
        ready.await?;
        let before_limit = Counter::default();
        let operator = build(&mut terms, &rows, Some(&before_limit)).await?;
        let operator = if gives_states { states_of(&operator)? } else { operator };
        let batches = start(scope, optimized(scope, operator)?)?;
        // The initiator may need only the first rows, and never hear of the end.
        let batches = batches.inspect_ok(|_| {
            before_limit.get().inspect(|rows| scope.progress.set_rows_before_limit(rows.load(Ordering::Relaxed)));
        });
        forward(batches, &sender, &Scales::default(), scope.settings.send_timeout).await.map_err(from_datafusion)
    };
    scope.interruptible(work).await
}

/// Runs a branch of a plan apart from the rest, for shards to join.
pub async fn all_rows(scope: &Scope, operator: Operator) -> Result<Collected> {
    collect(scope, optimized(scope, operator)?).await
}

fn optimized(scope: &Scope, operator: Operator) -> Result<Operator> {
    optimize(operator, scope.engine.executor.planner.config.options()).map_err(from_datafusion)
}
