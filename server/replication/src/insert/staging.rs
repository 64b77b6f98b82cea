//! One table's half of an attempt: builds a group's parts, and syncs them on a quorum of its replicas.

use std::sync::Arc;

use rafthouse_keeper::{Tree, Zxid};
use rafthouse_mergetree::{NewPart, StageId};
use rafthouse_types::{Error, Result, error};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::attempt::Failure;
use super::transaction::Transaction;
use super::{Rows, Share};
use crate::replica::{Activation, Replica};
use crate::roster::{Quorum, Roster};
use crate::transport::Peer;

/// A stage that may still be committed. Dropping it tells its holders that it has been, or never will be.
pub struct OpenStage {
    pub id: StageId,
    pub activation: Arc<Activation>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    NotCommitted,
    /// Then only the end of the activation settles it.
    Unknown,
    Committed(Zxid),
}

impl OpenStage {
    fn new(activation: &Arc<Activation>) -> Self {
        let mut id = StageId(0);
        activation.issuer.send_if_modified(|issuer| {
            id = issuer.open();
            false
        });
        Self { id, activation: activation.clone(), outcome: Outcome::NotCommitted }
    }
}

impl Drop for OpenStage {
    fn drop(&mut self) {
        let committed_at = match self.outcome {
            Outcome::NotCommitted => None,
            Outcome::Unknown => return,
            Outcome::Committed(zxid) => Some(zxid),
        };
        self.activation.issuer.send_modify(|issuer| issuer.settle(self.id, committed_at));
    }
}

impl Replica {
    /// `shares` are this table's, of each statement of a group. `None` if they have no rows.
    pub(super) async fn prepare_commit(
        self: &Arc<Self>,
        activation: &Arc<Activation>,
        quorum: Quorum,
        shares: Vec<&Share>,
    ) -> Result<Option<Transaction>, Failure> {
        if shares.iter().all(|share| share.rows.partition_ids().is_empty()) {
            return Ok(None);
        }
        self.tasks.guard(self.await_revision()).await.map_err(Failure::Passing)?;
        let roster = self.survey(&self.tree(), quorum).map_err(Failure::Passing)?;
        let parts = self.build(&shares).await.map_err(Failure::Final)?;
        let (parts, revision) = self.conform(&shares[0].storage, parts).await.map_err(Failure::Final)?;
        let open = OpenStage::new(activation);
        let (stage, copies) = (open.id, roster.copies_required(quorum));
        tracing::trace!(%stage, statements = shares.len(), "staging an insert");
        let holders = self.stage(stage, &parts, &roster, quorum).await?;
        tracing::trace!(%stage, ?holders, "staged an insert");
        Ok(Some(Transaction { stage: open, parts, roster, holders, copies, revision }))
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

    async fn build(&self, shares: &[&Share]) -> Result<Arc<[NewPart]>> {
        let mut pieces = Vec::new();
        for share in shares {
            match &share.rows {
                Rows::Parts(parts) => return Ok(parts.as_slice().into()),
                Rows::Prepared(prepared) => pieces.extend_from_slice(prepared),
            }
        }
        let mut builder = shares[0].storage.builder();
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
}

fn too_few(available: usize, required: usize) -> Error {
    error!(TOO_FEW_LIVE_REPLICAS, "the insert needs {required} copies, and {available} can be had")
}
