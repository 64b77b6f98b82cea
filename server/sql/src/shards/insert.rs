//! An INSERT through a Distributed table.
//!
//! Each shard first takes its rows without storing them, so that a missing shard or a refused row leaves nothing
//! behind. Then all commit, each under a token made of the insert's id: a repeat completes what an attempt began.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::take_record_batch;
use async_trait::async_trait;
use futures::future::{join_all, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_functions::{canonical_name, is_deterministic};
use rafthouse_replication::Inserted;
use rafthouse_replication::shards::Shard;
use rafthouse_replication::shards::message::{Message, Repeats, Request, Task};
use rafthouse_types::format::Rows;
use rafthouse_types::{Code, Error, Result, bail, error};

use super::call::{self, Call};
use super::channel::{Packet, out_of_turn};
use super::failover::{Failover, is_lost};
use super::key::ShardingKey;
use super::spool::Spool;
use super::spread::{Retry, Spread};
use super::table::Distributed;
use crate::catalog::{Table, columns_named};
use crate::parser::{DefaultKind, Expr, quote_identifier, unsupported};
use crate::query::logical_size;
use crate::scope::Scope;
use crate::statements::to_the_end;
use crate::storage::{Storage, Writer};

/// An insert's rows past these wait in files.
const HELD_BYTES_MAX: u64 = 8 << 20;

struct ShardsWriter {
    /// `None` if there is one shard, or the table has none.
    key: Option<Arc<ShardingKey>>,
    /// Whether all rows go to one shard, which the insert's id chooses. They wait in the first spool.
    is_undivided: bool,
    spread: Spread,
    /// For the rows that are about to be pushed.
    random: Option<ArrayRef>,
    shards: Vec<Shard>,
    spools: Vec<Spool>,
    bytes: u64,
    /// The positions of the columns that shards get. They compute the MATERIALIZED ones themselves.
    forwarded: Vec<usize>,
    /// For each of the table's columns, whether a row has left it to its default.
    is_filled: Vec<bool>,
    request: Request,
    table: Arc<Table>,
    scope: Arc<Scope>,
}

impl Distributed {
    pub fn begin_insert(&self, scope: &Arc<Scope>, table: &Arc<Table>, retry: Retry) -> Result<Box<dyn Writer>> {
        let id = self.target.table().ok_or_else(|| unsupported("INSERT into a table function on shards"))?;
        let shards = self.target.topology(&scope.engine.node)?.shards;
        if shards.len() > 1 && self.key.is_none() && !scope.settings.insert_distributed_one_random_shard {
            bail!(STORAGE_REQUIRES_PARAMETER, "An INSERT into {} shards needs a sharding key", shards.len());
        }
        let defaults = table.defaults()?;
        let kinds = defaults.stored().map(|column| defaults.kind(column)).enumerate();
        let forwarded = Vec::from_iter(kinds.filter(|it| it.1 != Some(DefaultKind::Materialized)).map(|it| it.0));
        let columns = forwarded.iter().map(|&position| self.columns()[position].clone()).collect();
        let task = Task::Insert { database: id.database, table: id.table, columns, shard_has_other_nodes: false };
        let key = self.key.clone().filter(|_| shards.len() > 1);
        Ok(Box::new(ShardsWriter {
            is_undivided: key.as_ref().is_none_or(|key| retry == Retry::AnyRows && key.inputs.is_empty()),
            key,
            spread: Spread::new(retry, &scope.settings.insert_deduplication_token),
            random: None,
            spools: shards.iter().map(|_| Spool::default()).collect(),
            shards,
            bytes: 0,
            forwarded,
            is_filled: vec![false; defaults.columns().len()],
            request: call::request(scope, &self.target, task)?,
            table: table.clone(),
            scope: scope.clone(),
        }))
    }
}

#[async_trait]
impl Writer for ShardsWriter {
    fn deduplicates(&self) -> bool {
        true
    }

    fn preview(&mut self, sent: &Rows, given: &[usize]) -> Result<()> {
        let places: HashMap<_, _> = given.iter().copied().zip(0..).collect();
        let mut columns = Vec::new();
        for (position, column) in self.table.defaults()?.columns().iter().enumerate() {
            let has_gaps = |&place: &usize| sent.absent[place].as_ref().is_some_and(|it| it.count_set_bits() > 0);
            self.is_filled[position] |= places.get(&position).is_none_or(has_gaps);
            columns.extend(places.get(&position).map(|&place| (&column.data_type, sent.batch.column(place))));
        }
        if !self.is_undivided && self.key.as_ref().is_some_and(|key| key.is_random) {
            self.random = Some(self.spread.next(&columns, sent.batch.num_rows()));
        }
        Ok(())
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.project(&self.forwarded)?;
        let shares = match self.key.as_ref().filter(|_| !self.is_undivided) {
            Some(key) => {
                let positions = key.split(batch, self.random.take(), &self.shards)?;
                positions.iter().map(|own| take_record_batch(&rows, own)).collect::<Result<_, _>>()?
            }
            None => vec![rows],
        };
        self.bytes += logical_size(batch);
        let (directory, method) =
            (&self.scope.engine.temporary_directory, self.scope.settings.network_compression_method);
        for (spool, share) in self.spools.iter_mut().zip(shares).filter(|(_, share)| share.num_rows() > 0) {
            if self.bytes <= HELD_BYTES_MAX { spool.hold(share) } else { spool.write(&share, directory, method)? }
        }
        Ok(())
    }

    async fn commit(mut self: Box<Self>, scope: &Arc<Scope>, block_id: Option<u128>) -> Result<Inserted> {
        // Even an insert that has no id must be known again by the replica that takes over from another.
        let id =
            block_id.unwrap_or_else(|| u128::from(SystemRandom.next_u64()) << 64 | u128::from(SystemRandom.next_u64()));
        let mut spools = std::mem::take(&mut self.spools);
        if self.is_undivided {
            spools.swap(0, self.only_shard(id as u64)?);
        }
        let shares = self.shards.iter().zip(spools).filter(|(_, spool)| !spool.is_empty());
        let mut deliveries: Vec<_> = shares.map(|(shard, spool)| self.delivery(shard, spool, id)).collect();
        let preparing = try_join_all(deliveries.iter_mut().map(Delivery::prepare));
        let calls = scope.interruptible(preparing).await.map_err(|cause| cause.context("Nothing was inserted"))?;
        let all_repeat = |wanted| deliveries.iter().all(|delivery| delivery.repeats == wanted);
        if block_id.is_some() && !all_repeat(Repeats::Stored) {
            self.check_key_repeats()?;
        }
        let is_safe_to_repeat = block_id.is_some() && all_repeat(Repeats::Ignored);
        let commits = deliveries.into_iter().zip(calls).map(|(delivery, call)| delivery.commit(call));
        let commits = join_all(commits);
        verdict(to_the_end(async { Ok(commits.await) }).await?, is_safe_to_repeat)
    }
}

impl ShardsWriter {
    fn only_shard(&self, random: u64) -> Result<usize> {
        match &self.key {
            Some(key) => key.shard_of_random(random, &self.shards),
            None => Ok((random % self.shards.len() as u64) as usize),
        }
    }

    fn delivery(&self, shard: &Shard, spool: Spool, id: u128) -> Delivery {
        let mut request = self.request.clone();
        if let Task::Insert { shard_has_other_nodes, .. } = &mut request.task {
            *shard_has_other_nodes = shard.replicas.len() > 1;
        }
        // Two shards' rows may meet again in one table, further on.
        request.settings.push(("insert_deduplication_token".into(), format!("{id:032x} for shard {}", shard.number)));
        request.settings.push(("insert_deduplicate".into(), "1".into()));
        let failover = call::failover(&self.scope, shard, true);
        Delivery { request, spool, failover, repeats: Repeats::Stored, scope: self.scope.clone() }
    }

    /// Refuses an insert whose shards depend on a default such as `now()`. A repeat would go to others.
    fn check_key_repeats(&self) -> Result<()> {
        let declared = &self.table.definition()?.columns;
        let positions: HashMap<_, _> = declared.iter().zip(0..).map(|(column, at)| (&*column.name, at)).collect();
        let inputs = self.key.iter().flat_map(|key| &key.inputs);
        let (mut pending, mut seen) = (Vec::from_iter(inputs.map(|input| positions[&*input.name])), HashSet::new());
        while let Some(position) = pending.pop() {
            let column = &declared[position];
            let Some(default) = column.expression().filter(|_| self.is_filled[position] && seen.insert(position))
            else {
                continue;
            };
            if varies(default) {
                bail!(
                    BAD_ARGUMENTS,
                    "The sharding key depends on the column {}, which this insert leaves to {default}, so a repeat \
                     could be stored twice. Send the column, or set insert_deduplicate = 0",
                    quote_identifier(&column.name)
                );
            }
            pending.extend(columns_named(default, &positions));
        }
        Ok(())
    }
}

fn varies(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if canonical_name(&call.name).is_some_and(|name| !is_deterministic(&name)))
        || expr.children().any(varies)
}

/// One shard's rows on their way.
struct Delivery {
    request: Request,
    spool: Spool,
    failover: Failover,
    repeats: Repeats,
    scope: Arc<Scope>,
}

/// What became of a shard's rows.
struct Outcome {
    shard: u32,
    /// An error is `UNKNOWN_STATUS_OF_INSERT` if they may be stored all the same.
    inserted: Result<Inserted>,
}

impl Delivery {
    /// A call to a replica that has the rows, and waits to commit them.
    async fn prepare(&mut self) -> Result<Call> {
        while let Some(attempt) = self.failover.attempt() {
            let exchange = async {
                let mut call = Call::open(&self.scope, attempt, self.failover.shard, &self.request).await?;
                let end = stream::iter([Ok(Packet::Message(Message::End))]);
                call.send(self.spool.blocks().map_ok(Packet::Rows).chain(end)).await?;
                let Message::Prepared(repeats) = call.answer().await? else { return Err(out_of_turn()) };
                Ok((call, repeats))
            };
            match exchange.await {
                Ok((call, repeats)) => {
                    self.repeats = repeats;
                    return Ok(call);
                }
                Err(cause) => self.failover.note(cause)?,
            }
        }
        Err(self.failover.failure())
    }

    async fn commit(mut self, mut call: Call) -> Outcome {
        let mut is_in_doubt = false;
        let inserted = loop {
            let cause = match commit(call).await {
                Ok(inserted) => break Ok(if is_in_doubt { Inserted::Stored } else { inserted }),
                Err(cause) => cause,
            };
            is_in_doubt |= is_lost(&cause) || cause.code == Code::UNKNOWN_STATUS_OF_INSERT;
            if is_in_doubt && self.repeats != Repeats::Ignored {
                break Err(self.failover.blame(cause));
            }
            if let Err(cause) = self.failover.note(cause) {
                break Err(cause);
            }
            call = match self.prepare().await {
                Ok(call) => call,
                Err(cause) => break Err(cause),
            };
        };
        let code = |own| if is_in_doubt { Code::UNKNOWN_STATUS_OF_INSERT } else { own };
        let inserted = inserted.map_err(|cause| Error::new(code(cause.code), cause.message));
        Outcome { shard: self.failover.shard, inserted }
    }
}

async fn commit(mut call: Call) -> Result<Inserted> {
    call.send(stream::iter([Ok(Packet::Message(Message::Commit))])).await?;
    let Message::Done { is_duplicate } = call.answer().await? else { return Err(out_of_turn()) };
    call.finish();
    Ok(if is_duplicate { Inserted::Duplicate } else { Inserted::Stored })
}

fn verdict(outcomes: Vec<Outcome>, is_safe_to_repeat: bool) -> Result<Inserted> {
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.inserted.as_ref().err()).collect();
    let Some(&first) = failures.first() else {
        let is_duplicate = outcomes.iter().all(|outcome| outcome.inserted == Ok(Inserted::Duplicate));
        return Ok(if is_duplicate { Inserted::Duplicate } else { Inserted::Stored });
    };
    let done = Vec::from_iter(outcomes.iter().filter(|it| it.inserted.is_ok()).map(|it| it.shard.to_string()));
    if done.is_empty() && failures.iter().all(|cause| cause.code != Code::UNKNOWN_STATUS_OF_INSERT) {
        return Err(first.clone());
    }
    let reached = match &done[..] {
        [] => "No shard has confirmed its rows".into(),
        done => format!("Only these shards have confirmed their rows: {}", done.join(", ")),
    };
    let advice = match is_safe_to_repeat {
        true => "Send the same statement again: it is stored once",
        false => "A repeat could store rows twice, since the insert has no id or a shard's table remembers none",
    };
    let reasons = Vec::from_iter(failures.iter().map(|cause| cause.message.as_str())).join("; ");
    Err(error!(UNKNOWN_STATUS_OF_INSERT, "{reached}. {advice}. {reasons}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_definite_only_if_no_shard_can_have_rows() {
        let (refused, unknown) = (Code::TOO_FEW_LIVE_REPLICAS, Code::UNKNOWN_STATUS_OF_INSERT);
        let (stored, duplicate) = (Ok(Inserted::Stored), Ok(Inserted::Duplicate));
        for (each, whole) in [
            ([duplicate, duplicate], duplicate),
            ([duplicate, stored], stored),
            ([Err(refused), Err(refused)], Err(refused)),
            ([Err(refused), Err(unknown)], Err(unknown)),
            ([Err(refused), stored], Err(unknown)),
            ([duplicate, Err(refused)], Err(unknown)),
        ] {
            let outcome = |(own, shard): (Result<_, Code>, _)| Outcome {
                shard,
                inserted: own.map_err(|code| Error::new(code, "no")),
            };
            let outcomes = each.into_iter().zip(1..).map(outcome).collect();
            assert_eq!(verdict(outcomes, true).map_err(|cause| cause.code), whole, "{each:?}");
        }
    }
}
