//! Stages a group of statements and commits it, again and again until it has an outcome or nobody waits for one.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use rafthouse_keeper::{self as keeper, Op, Ref, Session};
use rafthouse_types::{Error, Result, error};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::staging::{OpenStage, Outcome};
use super::transaction::check_not_kept;
use super::{Inserted, Phase, Share, Statement, Verdict};
use crate::log;
use crate::replica::{Activation, Replica};
use crate::roster::Quorum;
use crate::waiting::{RETRY_DELAY, keeper_error};

/// How often a staged insert looks whether the keeper has a quorum again.
const QUORUM_POLL: Duration = Duration::from_millis(10);

pub(super) enum Failure {
    /// Another attempt may succeed.
    Passing(Error),
    Final(Error),
}

impl Replica {
    pub(super) async fn see_through(self: &Arc<Self>, quorum: Quorum, mut group: Vec<Statement>) {
        // The first failure is mostly a lost race, which the next attempt need not wait out.
        let mut delay = Duration::ZERO;
        let replicas: Vec<_> = group[0].replicas().cloned().collect();
        loop {
            group.retain(|statement| !statement.ticket.abandoned.is_cancelled());
            let writers = try_join_all(replicas.iter().map(|replica| replica.tasks.guard(replica.await_writer())));
            // Without one, a table was closed. The callers see that for themselves.
            let Some(Ok(activations)) = unless_abandoned(&group, writers).await else { return };
            // This node's tree may not yet show a drop that has made an id void.
            if self.knows_an_id(&group) && unless_abandoned(&group, self.keeper().sync()).await.is_none() {
                return;
            }
            self.answer_at_once(&replicas, &activations, &mut group);
            if group.is_empty() {
                return;
            }
            let outcome = match self.attempt(&replicas, &activations, quorum, &group).await {
                Ok(log_ends) => Ok(Verdict { inserted: Inserted::Stored, log_ends }),
                Err(Failure::Final(error)) => Err(error),
                Err(Failure::Passing(error)) => {
                    for Statement { ticket, .. } in &group {
                        ticket.enter(Phase::Waiting);
                        *ticket.obstacle.lock() = Some(error.clone());
                    }
                    sleep(delay).await;
                    delay = (2 * delay + QUORUM_POLL).min(RETRY_DELAY);
                    continue;
                }
            };
            return group.into_iter().for_each(|statement| statement.answer(outcome.clone()));
        }
    }

    /// The activation under which this replica takes inserts, if it does.
    pub(crate) fn writer(&self) -> Option<Arc<Activation>> {
        self.state.borrow().activation.clone().filter(|activation| !activation.is_lost)
    }

    async fn await_writer(&self) -> Result<Arc<Activation>> {
        loop {
            if let Some(activation) = self.writer() {
                return Ok(activation);
            }
            self.until(|state| state.activation.as_ref().is_some_and(|activation| !activation.is_lost)).await;
        }
    }

    fn knows_an_id(&self, group: &[Statement]) -> bool {
        let tree = self.tree();
        let is_known = |id, replica: &Arc<Self>| tree.exists(&replica.layout.block(id));
        group.iter().any(|it| it.block_id.is_some_and(|id| it.replicas().any(|replica| is_known(id, replica))))
    }

    /// Answers the duplicates, and the statements that lack a materialized view which this node has since learnt of.
    fn answer_at_once(&self, replicas: &[Arc<Self>], activations: &[Arc<Activation>], group: &mut Vec<Statement>) {
        let (tree, statements) = (self.tree(), group.len());
        let log_ends = replicas.iter().map(|replica| log::end(&tree, &replica.layout));
        let Ok(log_ends) = log_ends.collect::<Result<Vec<_>>>() else { return };
        let check_views = |(Share { replica, views, .. }, activation): (&Share, &Arc<Activation>)| {
            views.as_ref().map_or(Ok(()), |views| replica.recheck_views(views, activation))
        };
        for mut statement in std::mem::take(group) {
            let checked = statement.shares.iter().zip(activations).try_for_each(check_views);
            match (statement.is_repeat(&tree), checked) {
                (Ok(true), _) => {
                    tracing::trace!(is_shared = statements > 1, "found a duplicate");
                    statement.answer(Ok(Verdict { inserted: Inserted::Duplicate, log_ends: log_ends.clone() }));
                }
                (Err(cause), _) | (_, Err(cause)) => statement.answer(Err(cause)),
                (Ok(false), Ok(())) => group.push(statement),
            }
        }
    }

    /// Gives the end of each table's log after the commit, or 0 for one that got no rows.
    async fn attempt(
        &self,
        replicas: &[Arc<Self>],
        activations: &[Arc<Activation>],
        quorum: Quorum,
        group: &[Statement],
    ) -> Result<Vec<u64>, Failure> {
        // The end of a session lets the holders discard its stages, so only that session may commit them.
        let session = &activations[0].session;
        if activations.iter().any(|activation| activation.session.id() != session.id()) {
            return Err(Failure::Passing(error!(TABLE_IS_READ_ONLY, "a replica has yet to activate again")));
        }
        let given_up = || Failure::Passing(error!(ABORTED, "a statement was given up"));
        let staging = replicas.iter().zip(activations).enumerate().map(|(position, (replica, activation))| {
            let shares = group.iter().map(|statement| &statement.shares[position]);
            replica.prepare_commit(activation, quorum, shares.collect())
        });
        let transactions = unless_abandoned(group, try_join_all(staging)).await.ok_or_else(given_up)??;
        // Sent without a quorum, the commit's outcome would be unknown for as long as that lasts.
        unless_abandoned(group, self.keeper_quorum()).await.ok_or_else(given_up)?;
        let (mut ops, mut stages, mut last_entries) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(prelude) = &group[0].prelude {
            prelude(&self.tree(), &mut ops).map_err(Failure::Final)?;
        }
        if group.iter().any(|statement| statement.ticket.enter(Phase::Committing) == Phase::Abandoned) {
            return Err(given_up());
        }
        let now_ms = self.cluster.now_ms();
        for (position, transaction) in transactions.into_iter().enumerate() {
            last_entries.push(transaction.as_ref().map(|it| it.push_to(&mut ops, group, position, now_ms)));
            stages.extend(transaction.map(|transaction| transaction.stage));
            ops.extend(group.iter().filter_map(|statement| check_not_kept(statement, position)));
        }
        let committing = commit(session.clone(), ops, stages, last_entries);
        if replicas.len() == 1 {
            return committing.await;
        }
        // Should this table be closed meanwhile, the stages of the others must still be settled.
        let (report, outcome) = oneshot::channel();
        self.cluster.tasks.spawn(async move { drop(report.send(committing.await)) });
        outcome.await.unwrap_or_else(|_| Err(judge(keeper::Error::OutcomeUnknown)))
    }

    async fn keeper_quorum(&self) {
        while !self.keeper().status().has_quorum {
            sleep(QUORUM_POLL).await;
        }
    }
}

/// `last_entries` are the ops that write each table's last log entry.
async fn commit(
    session: Session,
    ops: Vec<Op>,
    mut stages: Vec<OpenStage>,
    last_entries: Vec<Option<Ref>>,
) -> Result<Vec<u64>, Failure> {
    stages.iter_mut().for_each(|stage| stage.outcome = Outcome::Unknown);
    let committed = session.multi(ops).await;
    for OpenStage { id: stage, outcome, .. } in &mut stages {
        *outcome = match &committed {
            Ok(committed) => {
                tracing::trace!(%stage, "committed an insert");
                Outcome::Committed(committed.zxid)
            }
            Err(keeper::Error::OutcomeUnknown) => Outcome::Unknown,
            Err(_) => Outcome::NotCommitted,
        };
    }
    let committed = committed.map_err(judge)?;
    let end = |entry: Ref| committed[entry].number().expect("it is sequential") + 1;
    Ok(last_entries.into_iter().map(|entry| entry.map_or(0, end)).collect())
}

fn judge(error: keeper::Error) -> Failure {
    tracing::debug!(%error, "a commit failed");
    match error {
        keeper::Error::OutcomeUnknown => Failure::Final(error!(UNKNOWN_STATUS_OF_INSERT, "The keeper stopped")),
        keeper::Error::TooLarge { .. } => Failure::Final(error!(TOO_MANY_PARTS, "Too many partitions: {error}")),
        _ => Failure::Passing(keeper_error(error)),
    }
}

/// `None` if every caller gives up first.
async fn unless_abandoned<T>(group: &[Statement], work: impl Future<Output = T>) -> Option<T> {
    let all_abandoned = async {
        for statement in group {
            statement.ticket.abandoned.cancelled().await;
        }
    };
    tokio::select! {
        biased;
        value = work => Some(value),
        () = all_abandoned => None,
    }
}
