//! What users do meanwhile: insert and retry, optimize, and read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join;
use rafthouse_mergetree::Part;
use rafthouse_replication::{InsertOptions, Inserted, Optimization, Quorum, Rows};
use rafthouse_types::{Code, Result};

use crate::changes::Ledger;
use crate::cluster::Cluster;
use crate::history::{History, Outcome, StatementId, View};
use crate::machine::{Node, Process};
use crate::table::{self, Row};
use crate::world::World;

/// Rows with their stamps.
type Stamped = Vec<(Row, u64)>;

pub struct Clients<'a> {
    cluster: &'a Cluster,
    pub world: &'a World,
    pub history: RefCell<History>,
    pub ledger: RefCell<Ledger>,
    /// A partition's rows by its parts' checksums, since every tick may bring a read.
    known: RefCell<HashMap<Vec<u128>, Stamped>>,
}

pub struct Statement {
    id: StatementId,
    rows: Vec<(u8, Row)>,
    options: InsertOptions,
    /// Whether it comes as finished parts, as a large insert does.
    is_large: bool,
}

impl<'a> Clients<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            world: &cluster.world,
            history: RefCell::default(),
            ledger: RefCell::default(),
            known: RefCell::default(),
        }
    }

    pub fn statement(&self, quorum: Quorum, timeout: Duration) -> Statement {
        let world = self.world;
        // New partitions open as time goes by.
        let oldest = (world.now().as_secs() / 8) as u8;
        let partitions = Vec::from_iter((0..world.pick(&[1, 2, 2, 4])).map(|_| oldest + world.rng().u8(..2)));
        let mut statement = self.statement_in(&partitions, quorum, timeout);
        statement.options.block_id.take_if(|_| world.one_in(8));
        Statement { is_large: world.one_in(6), ..statement }
    }

    /// A small statement with a block id, and a row for each of `partitions`.
    pub fn statement_in(&self, partitions: &[u8], quorum: Quorum, timeout: Duration) -> Statement {
        let (id, rows) = self.history.borrow_mut().begin(partitions.len() as u32);
        let options = InsertOptions { block_id: Some(id.into()), quorum, timeout };
        Statement { id, rows: partitions.iter().copied().zip(rows).collect(), options, is_large: false }
    }

    pub async fn keep_inserting(&self, until: Duration, quorums: &[Quorum]) {
        let world = self.world;
        while world.now() < until {
            world.sleep(world.millis(0..500)).await;
            let timeout = Duration::from_millis(world.pick(&[100, 1_000, 1_000, 3_000, 8_000]));
            let (statement, node) = (self.statement(world.pick(quorums), timeout), world.any_node());
            if statement.options.block_id.is_none() {
                self.send(&statement, node).await;
            } else if world.one_in(6) {
                let twin = if world.one_in(3) { node } else { world.other_node(node) };
                join(self.send(&statement, node), self.send(&statement, twin)).await;
            } else {
                self.send_and_retry(&statement, node).await;
            }
        }
    }

    async fn send_and_retry(&self, statement: &Statement, node: Node) {
        let mut outcome = self.send(statement, node).await;
        // A client may also have missed an acknowledgement.
        while self.world.one_in(if matches!(outcome, Outcome::Stored | Outcome::Duplicate) { 10 } else { 2 }) {
            let before = std::mem::replace(&mut outcome, self.send(statement, self.world.any_node()).await);
            self.world.note(&format!("a retry after {before:?} gives {outcome:?}"), format_args!("{}", statement.id));
        }
    }

    pub async fn send(&self, statement: &Statement, node: Node) -> Outcome {
        let (world, &Statement { id, options, is_large, .. }) = (self.world, statement);
        let (machine, rows, start) = (&world.machines[node], statement.rows.clone(), world.now());
        let was_open = machine.process().is_some();
        let answer = machine.ask(|Process { replica, .. }| async move {
            let table = replica.storage();
            let prepared = table.prepare(&table::batch(table.schema(), &rows))?;
            let rows = if is_large {
                let mut builder = table.builder();
                builder.push(prepared)?;
                Rows::Parts(builder.finish()?)
            } else {
                Rows::Prepared(vec![prepared])
            };
            replica.insert(table, rows, options).await
        });
        let answer: Option<Result<_>> = answer.await;
        let outcome = match &answer {
            Some(Ok(Inserted::Stored)) => Outcome::Stored,
            Some(Ok(Inserted::Duplicate)) => Outcome::Duplicate,
            Some(Err(error)) if error.code == Code::LOGICAL_ERROR => panic!("statement {id}: {error}"),
            Some(Err(error)) if error.code != Code::UNKNOWN_STATUS_OF_INSERT => Outcome::Refused,
            None if !was_open => Outcome::Refused,
            _ => Outcome::Unknown,
        };
        world.note(&format!("{outcome:?}"), format_args!("statement {id} on n{node}: {answer:?}"));
        self.history.borrow_mut().record(id, outcome);
        if let Some(Err(error)) = &answer {
            world.witness("an insert fails", &error.to_string());
        }
        // The replica may have been dropped while the answer was on its way.
        let is_prompt = matches!(answer, Some(Ok(_))) && world.now() - start < options.timeout;
        if is_prompt && let Some(view) = self.read(node).filter(|_| machine.is_replica()) {
            assert!(view.contains(&id), "n{node} has acknowledged statement {id}, and does not show it");
        }
        outcome
    }

    pub async fn keep_optimizing(&self, until: Duration) {
        while self.world.now() < until {
            self.world.sleep(self.world.millis(0..4_000)).await;
            let (machine, is_final) = (&self.world.machines[self.world.any_node()], self.world.one_in(4));
            machine
                .ask(|it| async move {
                    it.replica
                        .optimize(Optimization { is_final, ..Optimization::default() }, Duration::from_secs(2))
                        .await
                })
                .await;
        }
    }

    /// A read that waits for the log's end must show all that was acknowledged before it began.
    pub async fn keep_reading_sequentially(&self, node: Node, until: Duration) {
        let world = self.world;
        while world.now() < until {
            world.sleep(world.millis(0..2_000)).await;
            let (acknowledged, is_cut) = (self.history.borrow().acknowledged(), self.cluster.is_cut());
            let answer = world.machines[node].ask(|it| async move { it.replica.current(Duration::from_secs(2)).await });
            let Some(answer) = answer.await else { continue };
            if let (Ok(()), Some(view)) = (&answer, self.read(node)) {
                assert_eq!(&acknowledged - &view, View::new(), "a sequential read on n{node} misses these statements");
            }
            if is_cut {
                let what = if answer.is_ok() { "succeeds" } else { "fails" };
                world.note(&format!("a sequential read {what} during a partition"), format_args!("n{node}"));
            }
        }
    }

    /// Reads whenever the node's parts have changed. Like a query, it holds the last ones meanwhile.
    pub async fn keep_reading(&self, node: Node) {
        let mut seen: Option<Arc<[Arc<Part>]>> = None;
        let look = || {
            let parts = self.world.machines[node].process().map(|process| process.replica.storage().snapshot());
            if parts.as_ref().map(Arc::as_ptr) != seen.as_ref().map(Arc::as_ptr) {
                seen = parts.filter(|_| self.read(node).is_some());
            }
            false
        };
        self.world.within(Duration::from_secs(86_400), look).await;
    }

    /// `None` if the node would not answer a SELECT now.
    pub fn read(&self, node: Node) -> Option<View> {
        let (rows, scratch) = self.rows(node)?;
        let rows = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
        let verdict = self.ledger.borrow().read(node, &scratch).and_then(|()| self.history.borrow_mut().read(rows));
        Some(verdict.unwrap_or_else(|fault| panic!("n{node} at {:?}: {fault}", self.world.now())))
    }

    /// The statements' rows, and the scratch rows.
    pub fn rows(&self, node: Node) -> Option<(Stamped, Vec<Row>)> {
        let Process { runtime, replica, .. } = self.world.machines[node].process()?;
        let _runtime = runtime.enter();
        replica.readable(Duration::from_secs(1)).now_or_never()?.ok()?;
        let (table, mut rows, mut scratch, mut known) =
            (replica.storage(), Vec::new(), Vec::new(), self.known.borrow_mut());
        for parts in table.snapshot().chunk_by(|a, b| a.name().partition_id == b.name().partition_id) {
            let id = &parts[0].name().partition_id;
            let read = || table::read_partition(&table, id).unwrap();
            let found = known.entry(parts.iter().map(|part| part.checksum()).collect()).or_insert_with(read);
            if *id == table::SCRATCH.to_string() {
                scratch.extend(found.iter().map(|(row, _)| *row));
            } else {
                rows.extend_from_slice(found);
            }
        }
        Some((rows, scratch))
    }

    /// Makes the next reads come from the disk.
    pub fn forget_rows(&self) {
        self.known.borrow_mut().clear();
    }
}
