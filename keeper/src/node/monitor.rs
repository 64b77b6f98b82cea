//! What a node knows of itself and its cluster, readable from any thread. It keeps no file open.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::type_config::alias::WatchReceiverOf;
use openraft::{Instant as _, RaftMetrics, ServerState};
use parking_lot::Mutex;
use rafthouse_common::peer::PeerPort;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use crate::local::Shared;
use crate::order::{Order, Pending, Verdict};
use crate::peer::{Call, Dialer};
use crate::raft::types::{MemberRecord, Types, Vote};
use crate::status::{ClusterId, Member, NodeId, Role, Status};
use crate::store::Store;
use crate::timing::{ORDER_TIME_MAX, QUORUM_AGE_MAX, SERVING_AGE_MAX, TICK};

pub(crate) struct Monitor {
    pub id: NodeId,
    pub record: MemberRecord,
    pub peer_port: PeerPort,
    pub shared: Arc<Shared>,
    pub(super) cluster: Arc<OnceLock<ClusterId>>,
    pub(super) metrics: WatchReceiverOf<Types, RaftMetrics<Types>>,
    pub(super) store: Weak<dyn Store>,
    /// When a leader with a quorum last answered this node.
    pub(super) quorum_at: Mutex<Option<Instant>>,
    pub(super) waiting_for: Mutex<Option<String>>,
    pub(super) dialer: Dialer,
    pub(super) orders: mpsc::Sender<Pending>,
}

impl Monitor {
    fn had_quorum_within(&self, age: Duration) -> bool {
        self.quorum_at.lock().is_some_and(|at| at.elapsed() < age)
    }

    pub fn has_quorum(&self) -> bool {
        self.had_quorum_within(QUORUM_AGE_MAX)
    }

    /// Whether clients are served. They stay connected through a quick change of leader.
    pub fn is_serving(&self) -> bool {
        self.had_quorum_within(SERVING_AGE_MAX)
    }

    /// This node's vote, if it leads and a quorum still follows. A leader that is cut off keeps its role in Raft.
    pub(super) fn leadership(&self) -> Option<Vote> {
        let metrics = self.metrics.borrow_watched();
        // A lone voter is its own quorum, and gets no answers that would show it.
        let is_followed = metrics.membership_config.voter_ids().eq([self.id])
            || metrics.last_quorum_acked.is_some_and(|at| at.elapsed() < QUORUM_AGE_MAX);
        (metrics.state.is_leader() && is_followed).then_some(metrics.vote)
    }

    /// Whether a leader's appends reach this node.
    pub(super) fn is_led(&self) -> bool {
        self.metrics.borrow_watched().last_leader_contact.is_some_and(|at| at.elapsed() < QUORUM_AGE_MAX)
    }

    pub(super) fn leader_address(&self) -> Option<String> {
        let metrics = self.metrics.borrow_watched();
        let leader = metrics.current_leader?;
        let record = if leader == self.id { &self.record } else { metrics.membership_config.get_node(&leader)? };
        Some(record.peer_address.clone())
    }

    pub fn members(&self) -> Vec<Member> {
        let stored = self.metrics.borrow_watched().membership_config.clone();
        let member = |(&id, record): (&NodeId, &MemberRecord)| {
            let MemberRecord { name, peer_address, client_address, is_keeper_only, .. } = record.clone();
            let is_voter = stored.voter_ids().any(|voter| voter == id);
            Member { id, name, peer_address, client_address, is_voter, is_keeper_only }
        };
        let mut members: Vec<_> = stored.membership().nodes().map(member).collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        members
    }

    /// The log index of the list that [`Monitor::members`] gives.
    pub fn members_version(&self) -> u64 {
        self.metrics.borrow_watched().membership_config.log_id().map_or(0, |id| id.index)
    }

    /// Whether the committed list, or a later one, has a member of this name.
    pub fn lists(&self, name: &str) -> bool {
        let metrics = self.metrics.borrow_watched();
        metrics
            .committed_membership_config
            .nodes()
            .chain(metrics.membership_config.nodes())
            .any(|(_, it)| it.name == name)
    }

    /// The tree is saved at the next tick.
    pub fn request_snapshot(&self) {
        self.dialer.wants_snapshot.store(true, Ordering::Relaxed);
    }

    /// Has the leader carry out an order. An error is the reason, in words for the operator.
    pub fn order(self: &Arc<Self>, order: Order) -> impl Future<Output = Result<(), String>> + Send + use<> {
        let monitor = self.clone();
        let carried_out = async move {
            loop {
                let leader = monitor.metrics.borrow_watched().current_leader;
                let verdict = match leader.zip(monitor.leader_address()) {
                    Some((leader, _)) if leader == monitor.id => monitor.obey(order.clone()).await,
                    _ if matches!(order, Order::Yield) => Verdict::Done,
                    Some((leader, address)) => monitor.forward(leader, &address, order.clone()).await,
                    None => Verdict::AskAgain,
                };
                match verdict {
                    Verdict::Done => return Ok(()),
                    Verdict::Refused(reason) => return Err(reason),
                    Verdict::AskAgain => sleep(TICK).await,
                }
            }
        };
        async move {
            let late = || format!("no leader with a quorum confirmed it within {ORDER_TIME_MAX:?}");
            timeout(ORDER_TIME_MAX, carried_out).await.unwrap_or_else(|_| Err(late()))
        }
    }

    pub(super) async fn obey(&self, order: Order) -> Verdict {
        let (caller, verdict) = oneshot::channel();
        // A node that has stopped drops the order.
        let _ = self.orders.send((order, caller)).await;
        verdict.await.unwrap_or_else(|_| Verdict::Refused("the node has stopped".into()))
    }

    async fn forward(&self, leader: NodeId, address: &str, order: Order) -> Verdict {
        let verdict = async { self.dialer.call(address, leader, Call::Order(order)).await?.reader.receive().await };
        verdict.await.unwrap_or(Verdict::AskAgain)
    }

    pub fn status(&self) -> Status {
        let metrics = self.metrics.borrow_watched().clone();
        let (members, has_quorum) = (self.members(), self.has_quorum());
        let waiting_for = self.waiting_for.lock().clone();
        let log_syncs = self.store.upgrade().map_or(0, |store| store.sync_count());
        let answers = |id: &NodeId| {
            let answered_at = metrics.heartbeat.as_ref().and_then(|all| *all.get(id)?);
            *id != self.id && answered_at.is_some_and(|at| at.elapsed() < QUORUM_AGE_MAX)
        };
        let synced_followers = metrics.membership_config.voter_ids().filter(answers).count() as u64;
        let local = self.shared.local.lock();
        Status {
            id: self.id,
            cluster: self.cluster.get().copied(),
            waiting_for,
            role: match metrics.state {
                ServerState::Leader => Role::Leader,
                ServerState::Follower => Role::Follower,
                ServerState::Candidate => Role::Candidate,
                ServerState::Learner | ServerState::Shutdown => Role::Learner,
            },
            leader: metrics.current_leader,
            has_quorum,
            members,
            synced_followers,
            term: metrics.current_term,
            last_log_index: metrics.last_log_index.unwrap_or(0),
            applied_index: metrics.last_applied.map_or(0, |id| id.index),
            snapshot_index: metrics.snapshot.map_or(0, |id| id.index),
            trimmed_index: metrics.purged.map_or(0, |id| id.index),
            zxid: local.machine.tree().zxid(),
            znodes: local.machine.tree().node_count(),
            ephemerals: local.machine.ephemeral_count() as u64,
            sessions: local.machine.sessions().len() as u64,
            connections: local.clients.len() as u64,
            watches: local.clients.watch_count() as u64,
            outstanding_requests: local.outbox.len() as u64,
            raft_entries: self.shared.entries_applied.load(Ordering::Relaxed),
            requests: local.requests_applied,
            log_syncs,
        }
    }
}
