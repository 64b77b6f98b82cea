//! The way of an insert: stage on a quorum, commit in one keeper transaction, publish, acknowledge.
//!
//! The caller owns the deadline, and a background task does the work. They meet in a [`Ticket`], which settles
//! whether the caller gave up before the commit was sent, so that an error can say for certain that nothing was stored.
//!
//! A statement with materialized views has a [`Share`] for each table. All are staged, and then committed together.

mod alongside;
mod attempt;
mod duplicate;
mod group;
mod staging;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use rafthouse_mergetree::{NewPart, Prepared, Table};
use rafthouse_types::{Error, Result, bail, error};
use tokio::sync::oneshot;
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;

use self::alongside::Prelude;
pub(crate) use self::group::Queues;
use crate::blocks::Block;
use crate::replica::Replica;
use crate::roster::Quorum;
use crate::views::CheckedViews;
use crate::waiting::deadline;

/// Inserts up to this size that arrive together share their parts, their syncs and their commit.
pub const INSERT_SHARED_SIZE_MAX: usize = 1 << 20;

/// All the rows that one statement has for one table.
pub enum Rows {
    /// At most [`INSERT_SHARED_SIZE_MAX`] bytes.
    Prepared(Vec<Prepared>),
    /// One for each partition.
    Parts(Vec<NewPart>),
}

impl Rows {
    fn partition_ids(&self) -> Vec<&str> {
        match self {
            Rows::Prepared(pieces) => pieces.iter().flat_map(Prepared::partition_ids).collect(),
            Rows::Parts(parts) => parts.iter().map(NewPart::partition_id).collect(),
        }
    }
}

/// What a statement adds to one table.
pub struct Share {
    pub replica: Arc<Replica>,
    /// The table under the revision that the rows are of.
    pub storage: Arc<Table>,
    pub rows: Rows,
    /// Whether the table may be the one that keeps the statement's block id. The first such that gets rows does.
    pub keeps_id: bool,
    /// `None` for rows that no materialized view is meant to get.
    pub views: Option<CheckedViews>,
}

#[derive(Clone, Copy, Debug)]
pub struct InsertOptions {
    /// An insert with the id of an earlier one is a duplicate.
    pub block_id: Option<u128>,
    pub quorum: Quorum,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inserted {
    Stored,
    Duplicate,
}

/// What the keeper made of a statement. Its rows are in its tables' logs, below `log_ends`.
#[derive(Clone)]
struct Verdict {
    inserted: Inserted,
    log_ends: Vec<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Waiting,
    Committing,
    Abandoned,
}

#[derive(Default)]
struct Ticket {
    phase: Mutex<Phase>,
    abandoned: CancellationToken,
    /// Why the last attempt failed.
    obstacle: Mutex<Option<Error>>,
}

impl Ticket {
    /// Moves on, unless the caller has given up. Returns the phase before.
    fn enter(&self, next: Phase) -> Phase {
        let mut phase = self.phase.lock();
        let before = *phase;
        if before != Phase::Abandoned {
            *phase = next;
        }
        before
    }
}

/// The caller's end of a ticket. Dropping it abandons the statement.
#[derive(Default)]
struct Claim(Arc<Ticket>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.enter(Phase::Abandoned);
        self.0.abandoned.cancel();
    }
}

struct Statement {
    /// The first one's replica does the work.
    shares: Vec<Share>,
    block_id: Option<u128>,
    /// For each share, what its table has of the id, which a drop has made void for the rows that are left.
    known: Vec<Option<Block>>,
    prelude: Option<Prelude>,
    ticket: Arc<Ticket>,
    reply: oneshot::Sender<Result<Verdict>>,
}

impl Statement {
    /// Statements share parts only if these are equal.
    fn tables(&self) -> impl Iterator<Item = (*const Replica, u32)> {
        self.shares.iter().map(|share| (Arc::as_ptr(&share.replica), share.storage.schema().revision().number))
    }

    fn replicas(&self) -> impl Iterator<Item = &Arc<Replica>> {
        self.shares.iter().map(|share| &share.replica)
    }

    /// The position of the share whose table gets the block id.
    fn keeper_of_id(&self) -> Option<usize> {
        self.shares.iter().position(|share| share.keeps_id && !share.rows.partition_ids().is_empty())
    }

    fn answer(self, outcome: Result<Verdict>) {
        // The caller may have given up.
        let _ = self.reply.send(outcome);
    }
}

impl Replica {
    /// Stores all the rows or none. After success they are synced on a quorum. After any error but
    /// `UNKNOWN_STATUS_OF_INSERT`, this call has stored nothing. `storage` has prepared the rows.
    pub async fn insert(self: &Arc<Self>, storage: Arc<Table>, rows: Rows, options: InsertOptions) -> Result<Inserted> {
        self.submit(storage, rows, options, None).await
    }

    pub(crate) async fn submit(
        self: &Arc<Self>,
        storage: Arc<Table>,
        rows: Rows,
        options: InsertOptions,
        prelude: Option<Prelude>,
    ) -> Result<Inserted> {
        let share = Share { replica: self.clone(), storage, rows, keeps_id: true, views: None };
        Self::submit_all(vec![share], options, prelude).await
    }

    /// As [`Self::insert`], for all the tables or none. No two are replicas of one another.
    pub async fn insert_all(shares: Vec<Share>, options: InsertOptions) -> Result<Inserted> {
        Self::submit_all(shares, options, None).await
    }

    async fn submit_all(mut shares: Vec<Share>, options: InsertOptions, prelude: Option<Prelude>) -> Result<Inserted> {
        let InsertOptions { block_id, quorum, timeout } = options;
        if shares.iter().all(|share| share.rows.partition_ids().is_empty()) {
            return Ok(Inserted::Stored);
        }
        for Share { replica, storage, keeps_id, .. } in &mut shares {
            replica.check_quorum(quorum)?;
            *keeps_id &= storage.schema().settings().replicated_deduplication_window > 0;
        }
        let replicas: Vec<_> = shares.iter().map(|share| share.replica.clone()).collect();
        let (deadline, claim, (reply, verdict)) = (deadline(timeout), Claim::default(), oneshot::channel());
        let block_id = block_id.filter(|_| shares.iter().any(|share| share.keeps_id));
        let (known, ticket) = (Vec::new(), claim.0.clone());
        replicas[0].enqueue(quorum, Statement { shares, block_id, known, prelude, ticket, reply });

        let Ok(Ok(verdict)) = timeout_at(deadline, verdict).await else {
            let unready = replicas.iter().find(|replica| replica.writer().is_none());
            return Err(unready.unwrap_or(&replicas[0]).give_up(&claim.0, timeout));
        };
        let Verdict { inserted, log_ends } = verdict?;
        let logs = || replicas.iter().zip(log_ends.iter().copied());
        if inserted == Inserted::Duplicate {
            let copies = logs().map(|(replica, end)| replica.tasks.guard(replica.confirm_copies(quorum, end)));
            if !matches!(timeout_at(deadline, try_join_all(copies)).await, Ok(Ok(_))) {
                bail!(UNKNOWN_STATUS_OF_INSERT, "The table has this insert already, but too few of its copies are up");
            }
        }
        // The rows are safe whatever happens now. This only lets the client's next read here see them.
        let _ = timeout_at(deadline, join_all(logs().map(|(replica, end)| replica.show(end)))).await;
        tracing::trace!("acknowledging an insert");
        Ok(inserted)
    }

    fn check_quorum(&self, quorum: Quorum) -> Result<()> {
        if let Quorum::Exactly(copies) = quorum
            && let Ok(roster) = self.roster()
            && copies > roster.replicas.len()
        {
            let (table, replicas) = (&self.definition().table, roster.replicas.len());
            bail!(TOO_FEW_LIVE_REPLICAS, "insert_quorum is {copies}, and the table {table} has {replicas} replicas");
        }
        Ok(())
    }

    /// Waits until the commits below `log_end` are visible here.
    async fn show(&self, log_end: u64) -> Result<()> {
        let visible = async {
            self.until(|state| state.has_applied(log_end)).await;
            Ok(())
        };
        self.tasks.guard(visible).await
    }

    fn give_up(&self, ticket: &Ticket, timeout: Duration) -> Error {
        if ticket.enter(Phase::Abandoned) == Phase::Committing {
            return error!(
                UNKNOWN_STATUS_OF_INSERT,
                "The keeper did not confirm the insert within {timeout:?}. Send the same statement again: it is stored once"
            );
        }
        let cause = if self.tasks.is_stopped() {
            error!(ABORTED, "the table was closed")
        } else if !self.keeper().status().has_quorum {
            error!(NO_ZOOKEEPER, "the keeper has no quorum, since a majority of its voters is not reachable")
        } else if self.writer().is_none() {
            self.explain(error!(TABLE_IS_READ_ONLY, "this replica is not active, or is being filled from its peers"))
        } else {
            let silent = || error!(TOO_FEW_LIVE_REPLICAS, "too few replicas answered");
            ticket.obstacle.lock().take().unwrap_or_else(silent)
        };
        cause.context(format_args!("Nothing was inserted within insert_quorum_timeout ({timeout:?})"))
    }
}
