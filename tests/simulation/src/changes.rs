//! What an administrator does meanwhile: mutate, change a column's type, and drop rows. And what that promises.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use rafthouse_mergetree::{Command, Descent, Mutation, Selection};
use rafthouse_replication::{Alteration, Awaited, InsertOptions, Order, Quorum, Rows};
use rafthouse_types::{Code, Result};

use crate::clients::Clients;
use crate::history::{ROWS_MAX, StatementId, Verdict};
use crate::machine::{Node, Process};
use crate::table::{self, Row, SCRATCH};
use crate::world::World;

const ORDER: Order = Order { queued: None, awaited: Awaited::Own, patience: Duration::from_secs(2) };
/// A statement that has not ended by then is given up, as by a client that hangs up.
const PATIENCE: Duration = Duration::from_secs(4);

/// One mutation that adds 1 to every row's stamp.
struct Stamping {
    /// Acknowledged before it began.
    covered: Vec<StatementId>,
    /// The first statement that began after it was acknowledged, if it was.
    spared_from: Option<StatementId>,
}

#[derive(Default)]
pub struct Ledger {
    stampings: Vec<Stamping>,
    /// The scratch rows so far. Each insert has the next ones.
    scratch: Row,
    /// Acknowledged since the last attempt to remove scratch rows.
    kept: Vec<Row>,
    /// Whether such an attempt may still take effect.
    is_uncertain: bool,
    /// Acknowledged before a removal that was acknowledged too.
    removed: Vec<Row>,
    /// For each node, how many of those it has said are gone.
    gone_on: BTreeMap<Node, usize>,
}

impl Ledger {
    fn stamps_of(&self, id: StatementId) -> RangeInclusive<u64> {
        let count = |counts: &dyn Fn(&Stamping) -> bool| self.stampings.iter().filter(|it| counts(it)).count() as u64;
        count(&|it| it.spared_from.is_some() && it.covered.contains(&id))..=count(&|it| {
            it.spared_from.is_none_or(|first| id < first)
        })
    }

    /// Judges the scratch rows of any read.
    pub fn read(&self, node: Node, scratch: &[Row]) -> Verdict {
        let gone = &self.removed[..self.gone_on.get(&node).copied().unwrap_or_default()];
        scratch
            .iter()
            .find(|row| gone.contains(row))
            .map_or(Ok(()), |row| Err(format!("the dropped row {row} is back")))
    }

    /// Judges a replica at rest, by its rows with their stamps.
    pub fn conclude(&self, rows: &[(Row, u64)], scratch: &[Row]) -> Verdict {
        let mut stamps = BTreeMap::new();
        for &(row, stamp) in rows {
            let (id, allowed) = (row / ROWS_MAX, self.stamps_of(row / ROWS_MAX));
            if !allowed.contains(&stamp) || *stamps.entry(id).or_insert(stamp) != stamp {
                return Err(format!("row {row} was mutated {stamp} times, not {allowed:?} like all of its statement"));
            }
        }
        if let Some(row) = scratch.iter().find(|row| self.removed.contains(row)) {
            return Err(format!("the dropped row {row} is there"));
        }
        let lost = self.kept.iter().find(|row| !self.is_uncertain && !scratch.contains(row));
        lost.map_or(Ok(()), |row| Err(format!("row {row} was inserted after the last drop, and is lost")))
    }
}

impl Clients<'_> {
    pub async fn keep_changing(&self, until: Duration) {
        let world = self.world;
        while world.now() < until {
            world.sleep(world.millis(0..1_200)).await;
            let node = world.any_node();
            match world.rng().u8(..7) {
                0 | 1 => self.stamp(node).await,
                2 => self.alter(node, !world.one_in(3)).await,
                3 => self.remove_scratch(node, world.one_in(3)).await,
                _ => self.insert_scratch(node).await,
            }
        }
    }

    async fn stamp(&self, node: Node) {
        let covered = Vec::from_iter(self.history.borrow().acknowledged());
        let is_acknowledged =
            ask(self.world, node, "a mutation", |it| async move { start(&it, table::STAMP, None).await.map(drop) })
                .await;
        let spared_from = is_acknowledged.then(|| self.history.borrow().next_id());
        self.ledger.borrow_mut().stampings.push(Stamping { covered, spared_from });
    }

    async fn alter(&self, node: Node, converts: bool) {
        let alter = move |Process { replica, cluster, .. }| async move {
            replica.catch_up_with_alters().await?;
            let before = replica.storage();
            let stamp = if converts { Descent::Converted(2) } else { Descent::Kept(2) };
            let schema = table::altered(before.schema(), converts);
            let schema = schema.succeeding(before.schema(), &[Descent::Kept(0), Descent::Kept(1), stamp])?;
            let (definition, commands) = (table::definition(cluster.name()), vec!["alter".into()]);
            replica.alter(Alteration { before, schema, definition, commands }, &ORDER).await.map(drop)
        };
        ask(self.world, node, if converts { "a change of type" } else { "an ALTER" }, alter).await;
    }

    pub async fn insert_scratch(&self, node: Node) {
        let first = self.ledger.borrow().scratch;
        let rows: Range<Row> = first..first + self.world.pick(&[1, 3]);
        self.ledger.borrow_mut().scratch = rows.end;
        let placed = Vec::from_iter(rows.clone().map(|row| (SCRATCH, row)));
        let insert = move |Process { replica, .. }| async move {
            let (storage, timeout) = (replica.storage(), ORDER.patience);
            let prepared = storage.prepare(&table::batch(storage.schema(), &placed))?;
            let options = InsertOptions { block_id: None, quorum: Quorum::Default, timeout };
            replica.insert(storage, Rows::Prepared(vec![prepared]), options).await.map(drop)
        };
        if ask(self.world, node, "a scratch insert", insert).await {
            self.ledger.borrow_mut().kept.extend(rows);
        }
    }

    pub async fn remove_scratch(&self, node: Node, by_mutation: bool) {
        let rows = std::mem::take(&mut self.ledger.borrow_mut().kept);
        let remove = move |process: Process| async move {
            let id = SCRATCH.to_string();
            if by_mutation {
                return start(&process, table::DELETE, Some(id)).await.map(drop);
            }
            process.replica.remove(&Selection::Partition(id), false, &ORDER).await
        };
        let is_acknowledged = ask(self.world, node, if by_mutation { "a DELETE" } else { "a drop" }, remove).await;
        let ledger = &mut *self.ledger.borrow_mut();
        ledger.is_uncertain |= !is_acknowledged;
        ledger.removed.extend(rows.into_iter().filter(|_| is_acknowledged));
        if is_acknowledged && !by_mutation {
            ledger.gone_on.insert(node, ledger.removed.len());
        }
    }
}

async fn start(Process { replica, .. }: &Process, text: &str, partition_id: Option<String>) -> Result<u64> {
    replica.catch_up_with_alters().await?;
    let commands = vec![Command { text: text.into(), partition_id }];
    let revision = replica.storage().schema().revision().number;
    replica.mutate(Mutation { commands, created: 0, inputs: vec![0] }, revision, &ORDER).await
}

/// Whether a statement was acknowledged.
async fn ask<F>(world: &World, node: Node, what: &str, statement: impl FnOnce(Process) -> F) -> bool
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let answer = world.machines[node].ask(|process| {
        let work = statement(process);
        async move { tokio::time::timeout(PATIENCE, work).await.ok() }
    });
    let answer = answer.await.flatten();
    if let Some(Err(error)) = &answer {
        assert!(error.code != Code::LOGICAL_ERROR, "{what} on n{node}: {error}");
    }
    let is_acknowledged = answer == Some(Ok(()));
    world.note(
        &format!("{what} {}", if is_acknowledged { "succeeds" } else { "fails" }),
        format_args!("n{node}: {answer:?}"),
    );
    is_acknowledged
}

#[test]
fn each_broken_promise_is_noticed() {
    let stampings =
        vec![Stamping { covered: vec![0], spared_from: Some(2) }, Stamping { covered: vec![0, 1], spared_from: None }];
    let ledger = Ledger { stampings, kept: vec![7], removed: vec![5], gone_on: [(1, 1)].into(), ..Ledger::default() };
    assert_eq!(ledger.conclude(&[(0, 1), (1, 1), (10, 2), (20, 0)], &[6, 7]), Ok(()));
    assert_eq!(ledger.read(0, &[5]), Ok(()));
    for (verdict, complaint) in [
        (ledger.conclude(&[(0, 0)], &[7]), "mutated 0 times"),
        (ledger.conclude(&[(20, 2)], &[7]), "mutated 2 times"),
        (ledger.conclude(&[(0, 1), (1, 2)], &[7]), "row 1 was"),
        (ledger.conclude(&[], &[5, 7]), "is there"),
        (ledger.conclude(&[], &[]), "is lost"),
        (ledger.read(1, &[5]), "is back"),
    ] {
        assert!(verdict.as_ref().is_err_and(|error| error.contains(complaint)), "{complaint}: {verdict:?}");
    }
}
