//! The way of an insert: stage on a quorum, commit in one keeper transaction, publish, acknowledge.
//!
//! The caller owns the deadline, and a background task does the work. They meet in a [`Ticket`], which settles
//! whether the caller gave up before the commit was sent, so that an error can say for certain that nothing was stored.

mod alongside;
mod attempt;
mod duplicate;
mod group;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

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
use crate::waiting::deadline;

/// Inserts up to this size that arrive together share their parts, their syncs and their commit.
pub const INSERT_SHARED_SIZE_MAX: usize = 1 << 20;

/// All the rows of one statement.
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

/// What the keeper made of a statement. Its rows are in the log below `log_end`.
#[derive(Clone, Copy)]
struct Verdict {
    inserted: Inserted,
    log_end: u64,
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
    /// The table under the revision that the rows are of.
    storage: Arc<Table>,
    rows: Rows,
    block_id: Option<u128>,
    /// What the keeper has of the id, which a drop has made void for the rows that are left.
    known: Option<Block>,
    prelude: Option<Prelude>,
    ticket: Arc<Ticket>,
    reply: oneshot::Sender<Result<Verdict>>,
}

impl Statement {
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
        let InsertOptions { block_id, quorum, timeout } = options;
        if rows.partition_ids().is_empty() {
            return Ok(Inserted::Stored);
        }
        if let (Quorum::Exactly(copies), Ok(roster)) = (quorum, self.roster())
            && copies > roster.replicas.len()
        {
            bail!(
                TOO_FEW_LIVE_REPLICAS,
                "insert_quorum is {copies}, and the table has {} replicas",
                roster.replicas.len()
            );
        }
        let (deadline, claim, (reply, verdict)) = (deadline(timeout), Claim::default(), oneshot::channel());
        let block_id = block_id.filter(|_| storage.schema().settings().replicated_deduplication_window > 0);
        self.enqueue(
            quorum,
            Statement { storage, rows, block_id, known: None, prelude, ticket: claim.0.clone(), reply },
        );

        let Ok(Ok(verdict)) = timeout_at(deadline, verdict).await else { return Err(self.give_up(&claim.0, timeout)) };
        let Verdict { inserted, log_end } = verdict?;
        if inserted == Inserted::Duplicate {
            let confirmed = timeout_at(deadline, self.tasks.guard(self.confirm_copies(quorum, log_end))).await;
            if !matches!(confirmed, Ok(Ok(()))) {
                bail!(UNKNOWN_STATUS_OF_INSERT, "The table has this insert already, but too few of its copies are up");
            }
        }
        // The rows are safe whatever happens now. This only lets the client's next read here see them.
        let visible = async {
            self.until(|state| state.has_applied(log_end)).await;
            Ok(())
        };
        let _ = timeout_at(deadline, self.tasks.guard(visible)).await;
        tracing::trace!("acknowledging an insert");
        Ok(inserted)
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
