//! Stages a group of statements and commits it, again and again until it has an outcome or nobody waits for one.

use std::sync::Arc;
use std::time::Duration;

use rafthouse_keeper::{self as keeper, Tree};
use rafthouse_mergetree::{NewPart, StageId};
use rafthouse_types::{Error, Result, error};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::transaction::Transaction;
use super::{Inserted, Phase, Rows, Statement, Verdict};
use crate::log;
use crate::replica::{Activation, Replica};
use crate::roster::{Quorum, Roster};
use crate::transport::Peer;
use crate::waiting::{RETRY_DELAY, keeper_error};

/// How often a staged insert looks whether the keeper has a quorum again.
const QUORUM_POLL: Duration = Duration::from_millis(10);

enum Failure {
    /// Another attempt may succeed.
    Passing(Error),
    Final(Error),
}

impl Replica {
    pub(super) async fn see_through(self: &Arc<Self>, quorum: Quorum, mut group: Vec<Statement>) {
        // The first failure is mostly a lost race, which the next attempt need not wait out.
        let mut delay = Duration::ZERO;
        loop {
            group.retain(|statement| !statement.ticket.abandoned.is_cancelled());
            let Some(activation) = unless_abandoned(&group, self.await_writer()).await else { return };
            // This node's tree may not yet show a drop that has made an id void.
            if self.knows_an_id(&group) && unless_abandoned(&group, self.keeper().sync()).await.is_none() {
                return;
            }
            self.answer_duplicates(&mut group);
            if group.is_empty() {
                return;
            }
            let outcome = match self.attempt(&activation, quorum, &group).await {
                Ok(log_end) => Ok(Verdict { inserted: Inserted::Stored, log_end }),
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
    pub(super) fn writer(&self) -> Option<Arc<Activation>> {
        self.state.borrow().activation.clone().filter(|activation| !activation.is_lost)
    }

    async fn await_writer(&self) -> Arc<Activation> {
        loop {
            if let Some(activation) = self.writer() {
                return activation;
            }
            self.until(|state| state.activation.as_ref().is_some_and(|activation| !activation.is_lost)).await;
        }
    }

    fn knows_an_id(&self, group: &[Statement]) -> bool {
        let tree = self.tree();
        group.iter().filter_map(|statement| statement.block_id).any(|id| tree.exists(&self.layout.block(id)))
    }

    fn answer_duplicates(&self, group: &mut Vec<Statement>) {
        let tree = self.tree();
        let Ok(log_end) = log::end(&tree, &self.layout) else { return };
        let statements = group.len();
        for statement in group.extract_if(.., |statement| self.is_repeat(&tree, statement)) {
            tracing::trace!(is_shared = statements > 1, "found a duplicate");
            statement.answer(Ok(Verdict { inserted: Inserted::Duplicate, log_end }));
        }
    }

    /// Gives the log's end after the commit.
    async fn attempt(
        self: &Arc<Self>,
        activation: &Activation,
        quorum: Quorum,
        group: &[Statement],
    ) -> Result<u64, Failure> {
        let given_up = || Failure::Passing(error!(ABORTED, "a statement was given up"));
        unless_abandoned(group, self.await_revision()).await.ok_or_else(given_up)?.map_err(Failure::Passing)?;
        let roster = self.survey(&self.tree(), quorum).map_err(Failure::Passing)?;
        let parts = self.build(group).await.map_err(Failure::Final)?;
        let (parts, revision) = self.conform(&group[0].storage, parts).await.map_err(Failure::Final)?;
        let mut stage = StageId(0);
        activation.issuer.send_if_modified(|issuer| {
            stage = issuer.open();
            false
        });
        tracing::trace!(%stage, statements = group.len(), "staging an insert");
        let commit = async {
            let staged = unless_abandoned(group, self.stage(stage, &parts, &roster, quorum));
            let holders = staged.await.ok_or_else(given_up)??;
            tracing::trace!(%stage, ?holders, "staged an insert");
            // Sent without a quorum, the commit's outcome would be unknown for as long as that lasts.
            unless_abandoned(group, self.keeper_quorum()).await.ok_or_else(given_up)?;
            let opening =
                self.opening(activation.fence(), revision, group[0].prelude.as_ref()).map_err(Failure::Final)?;
            if group.iter().any(|statement| statement.ticket.enter(Phase::Committing) == Phase::Abandoned) {
                return Err(given_up());
            }
            let copies = roster.copies_required(quorum);
            let transaction = Transaction { stage, parts: &parts, group, roster: &roster, holders, copies };
            let (ops, last_entry) = transaction.ops(&self.layout, opening, self.cluster.now_ms());
            let committed = activation.session.multi(ops).await.map_err(judge)?;
            tracing::trace!(%stage, "committed an insert");
            Ok((committed.zxid, committed[last_entry].number().expect("it is sequential") + 1))
        };
        let outcome = commit.await;
        if !matches!(&outcome, Err(Failure::Final(error)) if error.code == rafthouse_types::Code::UNKNOWN_STATUS_OF_INSERT)
        {
            activation.issuer.send_modify(|issuer| issuer.settle(stage, outcome.as_ref().ok().map(|(zxid, _)| *zxid)));
        }
        outcome.map(|(_, log_end)| log_end)
    }

    /// The replicas, if enough of the replicas are active to make staging worth a try.
    fn survey(&self, tree: &Tree, quorum: Quorum) -> Result<Roster> {
        let roster = Roster::read(tree, &self.layout)?;
        let active = roster.copies_held(quorum, |name| roster.active().any(|replica| replica.name == name));
        match roster.copies_required(quorum) {
            required if active < required => Err(too_few(active, required)),
            _ => Ok(roster),
        }
    }

    async fn build(&self, group: &[Statement]) -> Result<Arc<[NewPart]>> {
        let mut pieces = Vec::new();
        for statement in group {
            match &statement.rows {
                Rows::Parts(parts) => return Ok(parts.as_slice().into()),
                Rows::Prepared(prepared) => pieces.extend_from_slice(prepared),
            }
        }
        let mut builder = group[0].storage.builder();
        self.tasks
            .blocking(move || {
                pieces.into_iter().try_for_each(|piece| builder.push(piece))?;
                Ok(builder.finish()?.into())
            })
            .await
    }

    /// Syncs the parts here and on all active peers at once. Gives the holders as soon as they are a quorum.
    async fn stage(
        self: &Arc<Self>,
        stage: StageId,
        parts: &Arc<[NewPart]>,
        roster: &Roster,
        quorum: Quorum,
    ) -> Result<Vec<String>, Failure> {
        let (decided, (report, mut reports)) = (CancellationToken::new(), mpsc::unbounded_channel());
        let _decided = decided.clone().drop_guard();
        for peer in roster.peers(self.layout.replica()) {
            let (replica, parts, decided, report) = (self.clone(), parts.clone(), decided.clone(), report.clone());
            let (name, peer) = (peer.name.clone(), Peer::new(self, peer));
            self.tasks.spawn(async move {
                let _ = report.send(peer.stage(&replica, stage, &parts, &decided).await.map(|()| name));
            });
        }
        drop(report);
        let own_parts = parts.clone();
        self.on_disk(move |storage| storage.stage(stage, &own_parts)).await.map_err(Failure::Final)?;

        let (required, mut holders, mut refusal) =
            (roster.copies_required(quorum), vec![self.layout.replica().to_owned()], None);
        loop {
            let held = roster.copies_held(quorum, |name| holders.iter().any(|holder| holder == name));
            if held >= required {
                return Ok(holders);
            }
            match reports.recv().await {
                Some(Ok(name)) => holders.push(name),
                Some(Err(error)) => refusal = Some(error.message),
                None => {
                    let Error { code, message } = too_few(held, required);
                    return Err(Failure::Passing(Error::new(
                        code,
                        format!("{message} ({})", refusal.unwrap_or_default()),
                    )));
                }
            }
        }
    }

    async fn keeper_quorum(&self) {
        while !self.keeper().status().has_quorum {
            sleep(QUORUM_POLL).await;
        }
    }
}

fn too_few(available: usize, required: usize) -> Error {
    error!(TOO_FEW_LIVE_REPLICAS, "the insert needs {required} copies, and {available} can be had")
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
