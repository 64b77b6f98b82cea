//! Lets a statement of the DDL queue, which every replica runs, change the table once.
//!
//! Nodes run the queue in order, so the table needs to remember only the last statement, and how that ended. It does
//! so for each cluster, since a replica runs nothing of one that it is not in.

use rafthouse_keeper::{Op, Tree};
use rafthouse_types::{Code, Error, Result, bail};

use super::{KEEPER_PATIENCE, Order};
use crate::ddl::cluster_of;
use crate::layout::Layout;
use crate::mutations::Entry;
use crate::record::{Record, RecordWriter};
use crate::replica::Replica;
use crate::waiting::within;

const VERSION: u32 = 1;

/// A statement's number in the DDL queue, and one of its steps. Each step is a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queued {
    pub number: u64,
    pub step: u32,
}

fn pointer(tree: &Tree, layout: &Layout, number: u64) -> String {
    layout.table(&format!("metadata/ddl_pointer_{}", cluster_of(tree, number)))
}

/// `None` unless some replica has run the step. The outcome of one before the last is no longer known.
fn outcome(tree: &Tree, layout: &Layout, queued: Queued) -> Result<Option<Result<()>>> {
    let Some((data, _)) = tree.get(&pointer(tree, layout, queued.number)) else { return Ok(None) };
    let record = Record::parse(data, VERSION)?;
    let last = Queued { number: record.field("query")?, step: record.field("step")? };
    Ok(match record.optional("error") {
        Some(message) if last == queued => Some(Err(Error::new(Code::from_number(record.field("code")?), message))),
        _ => (queued <= last).then_some(Ok(())),
    })
}

fn recording(tree: &Tree, layout: &Layout, Queued { number, step }: Queued, outcome: &Result<()>) -> Op {
    let (path, record) =
        (pointer(tree, layout, number), RecordWriter::new(VERSION).field("query", number).field("step", step));
    let record = match outcome {
        Ok(()) => record,
        Err(error) => record.field("code", error.code.number).field("error", format_args!("{:.4000}", error.message)),
    };
    match tree.stat(&path) {
        Some(stat) => Op::set_if_version(path, record.finish(), stat.version),
        None => Op::create(path, record.finish()),
    }
}

/// The newest unfinished mutation that is no later than the queue's last step. Those after it are other statements', and
/// must neither hold up the node's queue nor fail this one.
fn last_mutation_by(tree: &Tree, layout: &Layout, queued: Queued) -> Result<Option<u64>> {
    let recorded = tree.stat(&pointer(tree, layout, queued.number)).unwrap_or_default().mzxid;
    Ok(Entry::unfinished(tree, layout)?.iter().rfind(|entry| entry.zxid <= recorded).map(|entry| entry.number))
}

/// The op by which a transaction becomes the one that carries out a step.
pub fn claim(tree: &Tree, layout: &Layout, queued: Option<Queued>) -> Result<Option<Op>> {
    let Some(queued) = queued else { return Ok(None) };
    if outcome(tree, layout, queued)?.is_some() {
        bail!(ABORTED, "Another replica has run the statement");
    }
    Ok(Some(recording(tree, layout, queued, &Ok(()))))
}

impl Replica {
    /// Runs a step of a statement, unless it is from the DDL queue and another replica runs it. One that fails, or finds
    /// nothing to do, is recorded too: a replica that comes to it later must not find otherwise.
    pub async fn once(&self, order: &Order, mutates: bool, work: impl Future<Output = Result<()>>) -> Result<()> {
        let (Some(queued), layout) = (order.queued, &self.layout) else { return work.await };
        if outcome(&self.synced_tree().await?, layout, queued)?.is_none() {
            let own = work.await;
            if own.as_ref().is_err_and(|error| error.code == Code::KEEPER_EXCEPTION) || self.tasks.is_stopped() {
                return own;
            }
            let plan = |tree: &Tree| {
                let is_open = tree.exists(&layout.own_path()) && outcome(tree, layout, queued)?.is_none();
                Ok(Vec::from_iter(is_open.then(|| recording(tree, layout, queued, &own))))
            };
            within(KEEPER_PATIENCE, self.cluster.transact(plan)).await?;
        }
        let tree = self.synced_tree().await?;
        outcome(&tree, layout, queued)?.unwrap_or(Ok(()))?;
        let awaited = if mutates { last_mutation_by(&tree, layout, queued)? } else { None };
        drop(tree);
        self.adopt().await?;
        // A replica that is being filled answers no read anyway, and must not hold up the node's other tables.
        if self.state.borrow().is_refilling {
            return Ok(());
        }
        self.await_log(order).await?;
        let Some(last) = awaited else { return Ok(()) };
        self.tasks.guard(self.until_mutated(last, order.patience)).await
    }
}
