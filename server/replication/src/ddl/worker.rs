//! Runs the DDL queue on this node.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rafthouse_common::{codec::Format, durable};
use rafthouse_keeper::{Op, Tree};
use rafthouse_types::{Code, Result};
use serde::{Deserialize, Serialize};

use super::entry::{self, DdlAction, Entry};
use super::{DdlExecutor, DdlObject, DdlQuery, QUEUE};
use crate::cluster::{Cluster, removal};
use crate::replica::Replica;
use crate::roster::Host;
use crate::waiting::{RETRY_DELAY, keeper_error};

const POSITION_FORMAT: Format = Format { name: "the position in the DDL queue", version: 1 };
const ENTRIES_KEPT: usize = 200;

/// Kept on this node's disk and not in the keeper, so that it is lost together with the tables that it accounts for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Position {
    next: u64,
    /// Whether entry `next` may have taken effect before a crash.
    started: bool,
}

pub async fn run(cluster: Arc<Cluster>, executor: Arc<dyn DdlExecutor>) {
    let worker = Worker { path: cluster.config.data_dir.join("ddl_position"), cluster, executor };
    let mut reported = None;
    loop {
        let Err(error) = worker.follow().await;
        if reported.as_ref() != Some(&error) {
            tracing::warn!(%error, "ON CLUSTER statements are held up on this node");
            reported = Some(error);
        }
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

struct Worker {
    cluster: Arc<Cluster>,
    executor: Arc<dyn DdlExecutor>,
    path: PathBuf,
}

impl Worker {
    async fn follow(&self) -> Result<Infallible> {
        let mut position = self.load().await?;
        let watch = self.cluster.keeper().watch(QUEUE, false);
        loop {
            let session = self.cluster.session().await;
            let all = Entry::read_all(&self.cluster.keeper().tree())?;
            let entries = entry::meant_for(&all, Some(self.cluster.name()));
            let first = position.next;
            let is_awaited = |entry: &Entry| matches!(entry.hosts.get(self.cluster.name()), Some(None));
            let missed = entries.iter().take_while(|entry| entry.number < first || !is_awaited(entry)).count();
            let definitions = entry::definitions(&entries[..missed]);
            for entry in entries.iter().filter(|entry| entry.number >= first) {
                let due =
                    definitions.iter().flat_map(|(name, history)| due_at(history, entry).map(move |it| (name, it)));
                let due: Vec<_> = due.collect();
                if is_awaited(entry) || !due.is_empty() {
                    let is_repeat = position == Position { next: entry.number, started: true };
                    self.store(Position { next: entry.number, started: true }).await?;
                    for (name, defining) in due {
                        self.define(defining, name).await?;
                    }
                    if is_awaited(entry) {
                        self.execute(entry, is_repeat).await?;
                    }
                }
                position = Position { next: entry.number + 1, started: false };
            }
            if position.next != first {
                self.store(position).await?;
                let obsolete = entry::obsolete(&all, ENTRIES_KEPT).into_iter().map(entry::path);
                let ops: Vec<_> = obsolete.map(Op::delete_recursive).collect();
                if !ops.is_empty() {
                    session.multi(ops).await.map_err(keeper_error)?;
                }
            }
            self.cluster.ddl_caught_up.store(true, Ordering::Relaxed);
            watch.changed().await;
        }
    }

    async fn define(&self, entry: &Entry, name: &DdlObject) -> Result<()> {
        let sql = &entry.query.sql;
        let outcome = match entry.query.action {
            DdlAction::Alter => self.executor.redefine(sql, entry.number, name).await,
            _ => self.executor.define(sql, name).await,
        };
        match outcome {
            Err(error) if error.code == Code::KEEPER_EXCEPTION => return Err(error),
            Err(error) => tracing::warn!(%error, query = sql, "cannot create what the cluster has"),
            Ok(()) => {}
        }
        Ok(())
    }

    async fn execute(&self, entry: &Entry, is_repeat: bool) -> Result<()> {
        let DdlQuery { sql, action, object } = &entry.query;
        let already_done: &[_] = match action {
            DdlAction::Create => &[Code::TABLE_ALREADY_EXISTS, Code::DATABASE_ALREADY_EXISTS],
            DdlAction::Drop => &[Code::UNKNOWN_TABLE, Code::UNKNOWN_DATABASE],
            _ => &[],
        };
        let ends_tables = matches!(action, DdlAction::Drop | DdlAction::Replace);
        let named = if ends_tables { self.executor.replicas(object) } else { Vec::new() };
        let outcome = match self.executor.execute(sql, entry.number).await {
            Err(error) if error.code == Code::KEEPER_EXCEPTION => return Err(error),
            Err(error) if is_repeat && already_done.contains(&error.code) => Ok(()),
            outcome => outcome,
        };
        // Success alone does not say that a table has ended: a REPLACE may be a repeat, and an IF EXISTS may miss.
        for replica in named.iter().filter(|replica| outcome.is_ok() && !self.executor.has_table(replica)) {
            self.cluster.transact(|tree| removal_for_absentees(tree, entry.number, replica)).await?;
        }
        let path = entry::outcome_path(entry.number, self.cluster.name());
        let report = Op::create_if_absent(path, entry::outcome_to_text(&outcome));
        self.cluster.session().await.multi(vec![report]).await.map_err(keeper_error).map(drop)
    }

    async fn load(&self) -> Result<Position> {
        let path = self.path.clone();
        let read = move || match std::fs::read(path) {
            Ok(bytes) => Ok(POSITION_FORMAT.decode(&bytes).map_err(io::Error::from)?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Position::default()),
            Err(error) => Err(error.into()),
        };
        self.cluster.tasks.blocking(read).await
    }

    async fn store(&self, position: Position) -> Result<()> {
        let path = self.path.clone();
        self.cluster.tasks.blocking(move || Ok(durable::write_atomic(&path, &POSITION_FORMAT.encode(&position))?)).await
    }
}

/// Those entries of an object's history that a node which has missed them runs in the place of `entry`. The object is
/// created where it got its present name, since its database exists by then, and no ALTER runs before that.
fn due_at<'a>(history: &'a [&'a Entry], entry: &Entry) -> impl Iterator<Item = &'a Entry> + use<'a> {
    let is_alter = |it: &Entry| it.query.action == DdlAction::Alter;
    let named_at = history.iter().rfind(|it| !is_alter(it)).map_or(0, |it| it.number);
    let defining = history.iter().take(1).chain(history.iter().filter(move |it| is_alter(it)));
    let here = entry.number;
    defining.copied().filter(move |it| it.number.max(named_at) == here)
}

/// Drops from the keeper the replicas of nodes that have yet to run a drop. A node that is down would otherwise keep
/// the table's nodes alive, and the next table at that path would inherit its rows.
fn removal_for_absentees(tree: &Tree, number: u64, own: &Replica) -> Result<Vec<Op>> {
    let Some(Entry { hosts, .. }) = Entry::read(tree, number)? else { return Ok(Vec::new()) };
    let absentees: Vec<_> = hosts.iter().filter(|(_, outcome)| outcome.is_none()).map(|(node, _)| node).collect();
    let mut ops = removal(tree, &own.layout, |replica| {
        let Host { node, database, table, .. } = &replica.host;
        absentees.contains(&node) && *database == own.definition().database && *table == own.definition().table
    })?;
    if !ops.is_empty() {
        // A node that has finished meanwhile may already have made the table anew.
        ops.extend(absentees.iter().map(|node| Op::check_absent(entry::outcome_path(number, node))));
    }
    Ok(ops)
}
