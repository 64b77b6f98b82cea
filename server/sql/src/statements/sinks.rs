//! The tables that one insert writes: the one that it names, and those behind its materialized views.
//!
//! A table's rows gather into a block, and each of its views runs once for each block. No table shows any row before
//! all have theirs.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use rafthouse_mergetree::Share;
use rafthouse_replication::{self as replication, Inserted};
use rafthouse_types::format::Rows;
use rafthouse_types::hash::sip_hash_128;
use rafthouse_types::{Code, Error, Result};
use tokio::sync::{OwnedRwLockReadGuard, oneshot};

use super::ddl::to_the_end;
use super::materialized::Translation;
use crate::catalog::{Filler, Stop, Table};
use crate::node::blocking;
use crate::process::bug;
use crate::query::{self, logical_size};
use crate::scope::Scope;
use crate::shards::Retry;
use crate::storage::{Keeping, Writer, commit_replicated, keeping};

/// A block ends once it has this many rows, as in ClickHouse, or this many bytes.
const BLOCK_ROWS: u64 = 1 << 20;
const BLOCK_BYTES: u64 = 64 << 20;

pub struct Sinks {
    /// Each before those that it feeds.
    all: Vec<Sink>,
    /// Declared last: its leases keep the tables' files in place until the writers are gone.
    scope: Arc<Scope>,
}

struct Sink {
    stop: Stop,
    keeping: Keeping,
    writer: Box<dyn Writer>,
    taken: Size,
    /// What its views have not seen yet.
    block: Vec<RecordBatch>,
    block_size: Size,
}

#[derive(Clone, Copy, Default)]
struct Size {
    rows: u64,
    bytes: u64,
}

impl Sink {
    fn push(&mut self, sent: &Rows, given: &[usize], batch: RecordBatch) -> Result<()> {
        let (rows, bytes) = (batch.num_rows() as u64, logical_size(&batch));
        let grown = |size: Size| Size { rows: size.rows + rows, bytes: size.bytes + bytes };
        self.writer.preview(sent, given)?;
        self.writer.push(&batch)?;
        self.taken = grown(self.taken);
        if !self.stop.views.is_empty() {
            self.block_size = grown(self.block_size);
            self.block.push(batch);
        }
        Ok(())
    }

    fn is_block_full(&self) -> bool {
        self.block_size.rows >= BLOCK_ROWS || self.block_size.bytes >= BLOCK_BYTES
    }

    fn has_effect(&self) -> bool {
        self.taken.rows > 0 || self.writer.commits_without_rows()
    }
}

impl Sinks {
    pub fn new(scope: &Arc<Scope>, table: &Arc<Table>, retry: Retry) -> Result<Self> {
        let (stops, leases) = scope.engine.catalog.flow(table)?;
        let sink = |mut stop: Stop| {
            let (storage, keeping) = (stop.table.storage()?, keeping(stop.table.definition()?));
            let mut writer = match storage.distributed() {
                Some(shards) if stop.table.id == table.id => shards.begin_insert(scope, &stop.table, retry)?,
                Some(shards) => shards.begin_insert(scope, &stop.table, retry.of_views())?,
                None => storage.writer(&scope.settings)?,
            };
            writer.work_for(&scope.process);
            writer.check_views(std::mem::take(&mut stop.feeds))?;
            Ok(Sink { stop, keeping, writer, taken: Size::default(), block: Vec::new(), block_size: Size::default() })
        };
        let all = stops.into_iter().map(sink).collect::<Result<_>>()?;
        leases.into_iter().for_each(|lease| drop(scope.hold(lease)));
        Ok(Self { all, scope: scope.clone() })
    }

    /// Whether [`Self::commit`] has a use for a block id. A `Null` table leaves that to the tables behind it.
    pub fn deduplicates(&self) -> bool {
        let deciding = if self.all[0].keeping == Keeping::Nowhere { &self.all[..] } else { &self.all[..1] };
        deciding.iter().any(|sink| sink.writer.deduplicates())
    }

    /// Takes rows with all the columns of the first table, made of `sent`. Blocks, unless all rows so far are few.
    pub fn push(&mut self, sent: &Rows, given: &[usize], batch: RecordBatch) -> Result<()> {
        self.all[0].push(sent, given, batch)
    }

    /// Runs the first table's views, if they have a whole block to run on.
    pub async fn feed_views(self) -> Result<Self> {
        if self.all[0].is_block_full() { self.feed(0).await } else { Ok(self) }
    }

    /// Takes a table's block through its views.
    fn feed(mut self, from: usize) -> BoxFuture<'static, Result<Self>> {
        let sink = &mut self.all[from];
        let (block, views) = (sink.stop.table.holding(std::mem::take(&mut sink.block)), sink.stop.views.clone());
        sink.block_size = Size::default();
        let feeding = async move {
            let block = block?;
            for (view, to) in views {
                let fed = self.run_view(&view, &block, to).await;
                self = fed.map_err(|cause| cause.context(format_args!("In the materialized view {}", view.id)))?;
            }
            Ok(self)
        };
        feeding.boxed()
    }

    async fn run_view(mut self, view: &Table, block: &Arc<Table>, to: usize) -> Result<Self> {
        let query = view.definition()?.materialized().ok_or_else(bug)?.query.clone();
        let mut result = query::select(&self.scope.for_view(&view.id, Some(block.clone())), query).await?;
        let target = self.all[to].stop.table.clone();
        let translation = Arc::new(Translation::new(&result.columns, target.defaults()?, self.scope.table_context())?);
        let mut filler = Filler::new(target.defaults()?, &translation.given);
        while let Some(batch) = result.batches.try_next().await? {
            if batch.num_rows() == 0 {
                continue;
            }
            let (translation, target) = (translation.clone(), target.clone());
            (self, filler) = blocking(move || {
                let sent = self.scope.progress.counting(|| translation.run_without_nulls(&batch))?;
                let fill = || filler.fill(target.defaults()?, &sent, self.scope.table_context());
                let filled = self.scope.progress.counting(fill)?;
                self.all[to].push(&sent, &translation.given, filled).map(|()| (self, filler))
            })
            .await?;
            if self.all[to].is_block_full() {
                self = self.feed(to).await?;
            }
        }
        Ok(self)
    }

    /// Stores the rows of all tables or of none.
    pub async fn commit(mut self, block_id: Option<u128>) -> Result<()> {
        if !self.all[0].has_effect() {
            return Ok(());
        }
        let (scope, Size { rows, bytes }) = (self.scope.clone(), self.all[0].taken);
        let inserted = match self.all.len() {
            1 => self.all.remove(0).writer.commit(&scope, block_id).await?,
            // Boxed, so that the size of its future is no cost to other inserts.
            _ => Box::pin(self.commit_with_views(block_id)).await?,
        };
        match inserted {
            Inserted::Stored => scope.progress.add_written(rows, bytes),
            Inserted::Duplicate => scope.progress.mark_deduplicated(),
        }
        Ok(())
    }

    pub async fn finish_views(mut self) -> Result<Self> {
        let scope = self.scope.clone();
        for from in 0..self.all.len() {
            if !self.all[from].block.is_empty() {
                self = scope.interruptible(self.feed(from)).await?;
            }
        }
        Ok(self)
    }

    async fn commit_with_views(mut self, mut block_id: Option<u128>) -> Result<Inserted> {
        self = self.finish_views().await?;
        let scope = self.scope.clone();
        if self.all[0].keeping == Keeping::Nowhere {
            // The id is kept by a target, which may get the same values from elsewhere.
            let name = self.all[0].stop.table.id.to_string();
            block_id = block_id.map(|id| sip_hash_128(&[&id.to_le_bytes(), name.as_bytes()].concat()));
        }
        let gates = scope.interruptible(self.pass_gates().map(Ok)).await?;
        to_the_end(async move {
            let _gates = gates;
            self.store(block_id).await
        })
        .await
    }

    /// Leaves out the views that will still read these rows from their source, and keeps that so.
    async fn pass_gates(&mut self) -> Vec<OwnedRwLockReadGuard<bool>> {
        let mut gates: Vec<_> = self.all.iter().filter_map(|sink| sink.stop.gate.clone()).collect();
        // In one order, since whoever waits to open a gate holds up those who come later.
        gates.sort_by_key(Arc::as_ptr);
        let mut held = Vec::new();
        for gate in gates {
            let is_open = gate.clone().read_owned().await;
            self.all.retain(|sink| *is_open || sink.stop.gate.as_ref().is_none_or(|own| !Arc::ptr_eq(own, &gate)));
            held.push(is_open);
        }
        held
    }

    /// The durable tables are all of one kind. The others follow them, since they can hardly fail.
    async fn store(self, block_id: Option<u128>) -> Result<Inserted> {
        let Self { all, scope } = self;
        let has_own_id = all[0].keeping != Keeping::Nowhere;
        // A replicated table without rows may still know the block id.
        let concerned = all.into_iter().filter(|sink| sink.has_effect() || sink.keeping == Keeping::Replicated);
        let (mut durable, volatile): (Vec<_>, Vec<_>) = concerned.partition(|sink| sink.keeping.is_durable());
        let inserted = match durable.len() {
            0 => Inserted::Stored,
            1 => durable.remove(0).writer.commit(&scope, block_id).await?,
            _ if durable[0].keeping == Keeping::Replicated => {
                let mut shares = Vec::new();
                for sink in durable {
                    let share = sink.writer.into_share(&scope).await?.ok_or_else(bug)?;
                    shares.push(replication::Share { keeps_id: shares.is_empty() || !has_own_id, ..share });
                }
                commit_replicated(&scope, shares, block_id).await?
            }
            _ => commit_local(&scope, durable).await.map(|()| Inserted::Stored)?,
        };
        for sink in volatile.into_iter().filter(|_| inserted == Inserted::Stored) {
            sink.writer.commit(&scope, None).await.map_err(|cause| {
                let message =
                    format!("{} lacks rows that the insert has stored: {}", sink.stop.table.id, cause.message);
                Error::new(Code::UNKNOWN_STATUS_OF_INSERT, message)
            })?;
        }
        Ok(inserted)
    }
}

async fn commit_local(scope: &Arc<Scope>, sinks: Vec<Sink>) -> Result<()> {
    let (scope, (report, outcome)) = (scope.clone(), oneshot::channel());
    // It outlives the answer, to tidy up.
    tokio::task::spawn_blocking(move || {
        let share = |sink: Sink| {
            let rows = sink.writer.into_gathered().ok_or_else(bug)?;
            Ok(Share { table: rows.table.clone(), added: rows.into_parts()?, removed: Vec::new() })
        };
        let report = |outcome| drop(report.send(outcome));
        match sinks.into_iter().map(share).collect() {
            Ok(shares) => scope.engine.node.decisions.commit(shares, report),
            Err(cause) => report(Err(cause)),
        }
    });
    outcome.await.unwrap_or_else(|_| Err(bug()))
}
