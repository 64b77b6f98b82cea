//! A replica's life: activate, work until the session or the epoch ends, and activate again.

use std::sync::Arc;

use parking_lot::Mutex;
use rafthouse_keeper::{Committed, Op, Session, Zxid};
use rafthouse_types::{Result, bail};
use tokio::sync::watch;

use super::Replica;
use crate::checkpoint::Checkpoint;
use crate::revisions;
use crate::roster::{Epoch, Registration, nomination, withdrawal};
use crate::stages::Issuer;
use crate::waiting::keeper_error;

/// An operator creates this znode to have a replica check its parts and fill itself anew.
const FORCE_RESTORE: &str = "flags/force_restore_data";

/// One spell of being active. Whatever it writes to the keeper checks its epoch, so a later one fences it off.
pub(crate) struct Activation {
    pub session: Session,
    /// The zxid that created `is_active`.
    pub id: Zxid,
    epoch: Epoch,
    host_path: String,
    pub is_lost: bool,
    /// This replica's node in the election. A lost replica has none, nor one that is not to lead.
    pub candidacy: Mutex<Option<String>>,
    pub issuer: watch::Sender<Issuer>,
}

impl Activation {
    /// The check that opens each of this activation's transactions.
    pub fn fence(&self) -> Op {
        Op::check(&self.host_path, self.epoch)
    }

    pub async fn commit(&self, ops: impl IntoIterator<Item = Op>) -> Result<Committed> {
        self.session.multi([self.fence()].into_iter().chain(ops).collect()).await.map_err(keeper_error)
    }
}

impl Replica {
    pub(super) async fn supervise(self: Arc<Self>) {
        loop {
            let activation = self.persist("activate", || self.activate()).await;
            tokio::select! {
                biased;
                () = activation.session.expired() => {}
                () = self.fenced_off(&activation) => {}
                () = self.work(&activation) => {}
            }
            self.state.send_modify(|state| state.activation = None);
        }
    }

    /// Returns when the replica has become lost, or has stopped being so.
    async fn work(self: &Arc<Self>, activation: &Arc<Activation>) {
        if activation.is_lost {
            return self.refill(activation).await;
        }
        // Tasks of their own, so that selecting merges never delays an insert's acknowledgement.
        let helpers = self.tasks.subgroup();
        let _stop = helpers.stop_on_drop();
        helpers.spawn(self.clone().work_off_queue());
        helpers.spawn(self.clone().keep_results_alike(activation.clone()));
        helpers.spawn(self.clone().keep_house(activation.clone()));
        helpers.spawn(self.clone().announce_settled(activation.clone()));
        helpers.spawn(self.clone().announce_views(activation.clone()));
        helpers.spawn(self.clone().lead(activation.clone()));
        self.follow(u64::MAX).await;
        tracing::warn!(replica = self.layout.own_path(), "the log was trimmed past this replica, which refills");
        self.state.send_modify(|state| state.is_refilling = true);
    }

    async fn activate(&self) -> Result<Arc<Activation>> {
        let session = self.cluster.session().await;
        self.keeper().sync().await.map_err(keeper_error)?;
        let (tree, layout) = (self.tree(), &self.layout);
        let registration = Registration::read(&tree, layout, layout.replica())?;
        if registration.host.node != self.cluster.name() {
            bail!(REPLICA_ALREADY_EXISTS, "{} belongs to the node {}", layout.own_path(), registration.host.node);
        }
        // A definition that has been altered is the keeper's to give.
        if revisions::latest(&tree, layout) == 0 {
            self.definition.check_schema(&tree, layout)?;
        }
        self.adopt().await?;
        let cursor = Checkpoint::read(&tree, layout, layout.replica())?.cursor;
        let was_refilling = self.state.borrow().is_refilling;
        let is_forced = tree.exists(&layout.own(FORCE_RESTORE));
        let is_lost = is_forced || self.needs_refill(&tree) || (was_refilling && self.is_behind_the_log(&tree)?);
        if is_lost {
            self.begin_refill().await?;
        }
        if is_forced {
            self.mend_damaged_parts().await?;
        }

        let mut ops = withdrawal(&tree, layout, layout.replica());
        let host = self.cluster.host_of(&self.definition).to_text();
        let host = Op::set_if_version(layout.own("host"), host, registration.epoch).push_to(&mut ops);
        ops.push(Op::delete_if_present(layout.own("is_active")));
        ops.push(Op::create_ephemeral(layout.own("is_active"), ""));
        ops.push(Op::set(layout.own("is_lost"), if is_lost { "1" } else { "0" }));
        ops.extend(is_forced.then(|| Op::delete_if_present(layout.own(FORCE_RESTORE))));
        let candidacy = (!is_lost && self.can_become_leader()).then(|| nomination(layout).push_to(&mut ops));
        let committed = session.multi(ops).await.map_err(keeper_error)?;

        let activation = Arc::new(Activation {
            session,
            id: committed.zxid,
            epoch: committed[host].stat().expect("a set gives a Stat").version,
            host_path: layout.own("host"),
            is_lost,
            candidacy: candidacy.and_then(|created| committed[created].path().map(String::from)).into(),
            issuer: watch::Sender::new(Issuer::new(committed.zxid)),
        });
        self.state.send_modify(|state| {
            state.activation = Some(activation.clone());
            if state.is_refilling {
                state.whole_from = self.revisions.number();
            }
            state.is_refilling = is_lost;
            state.cursor.get_or_insert(cursor);
        });
        Ok(activation)
    }

    /// Resolves once the keeper shows that the activation is over: the replica was marked lost, dropped, or told to restore.
    async fn fenced_off(&self, activation: &Activation) {
        let watches =
            ["host", "is_active", FORCE_RESTORE].map(|node| self.keeper().watch(&self.layout.own(node), false));
        let is_current = |own: Registration| own.epoch == activation.epoch && own.activation == Some(activation.id);
        while Registration::read(&self.tree(), &self.layout, self.layout.replica()).is_ok_and(is_current)
            && !self.tree().exists(&self.layout.own(FORCE_RESTORE))
        {
            tokio::select! {
                () = watches[0].changed() => {}
                () = watches[1].changed() => {}
                () = watches[2].changed() => {}
            }
        }
    }
}
