//! What keepers say to each other. A connection opens with a [`Hello`], which fixes what else it carries.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use openraft::RaftMetrics;
use openraft::async_runtime::WatchReceiver;
use openraft::raft::{TransferLeaderRequest, VoteRequest};
use openraft::type_config::alias::WatchReceiverOf;
use rafthouse_common::net::Network;
use rafthouse_common::peer::{self, Connection, Service};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::op::SessionId;
use crate::order::Order;
use crate::raft::types::{MemberRecord, Types, VoteRecord};
use crate::state::Batch;
use crate::status::{ClusterId, LogEnd, NodeId};
use crate::timing::ANSWER_TIME_MAX;

#[derive(Serialize, Deserialize)]
pub(crate) enum Hello {
    /// Answered with a [`Card`].
    Inquire,
    /// Asks the leader to list the sender as a member, as its card describes it. Answered with a [`Card`].
    Apply(Box<Card>),
    /// Answered with an [`Admission`]. Naming the receiver keeps a wiped node from being taken for its old self.
    Member { caller: Caller, to: NodeId, call: Call },
    /// From an operator. Answered with a [`Roll`](crate::Roll).
    CallRoll,
    /// From an operator. Answered with success or a reason.
    Order(Order),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Caller {
    pub cluster: ClusterId,
    /// As in a [`Card`].
    pub replaced: Vec<ClusterId>,
    /// From a leader: its term, and how much of its log the receiver has told it is synced.
    pub acknowledged: Option<Extent>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub term: u64,
    /// The index after the last entry.
    pub end: u64,
}

pub(crate) type Admission = Result<(), String>;

/// How a node describes itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Card {
    pub id: NodeId,
    pub record: MemberRecord,
    /// `None` on a disk that has never been part of a cluster.
    pub cluster: Option<ClusterId>,
    /// Its `--peers`, sorted.
    pub peers: Vec<String>,
    /// `None` while it has no quorum.
    pub leader_address: Option<String>,
    /// The clusters that its own was recovered from.
    pub replaced: Vec<ClusterId>,
    /// Whether it knows that a cluster exists, and so will have no part in founding one.
    pub only_joins: bool,
    /// The last committed member list that it knows, and that entry's index.
    pub members: BTreeMap<NodeId, MemberRecord>,
    pub members_at: Option<u64>,
    /// The index of a committed list that had this node. A later one without it means that it has been removed.
    pub listed_at: Option<u64>,
    pub log_end: LogEnd,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    /// Any number of appends follow, each answered in order.
    Appends,
    /// [`ToLeader`] and [`FromLeader`] messages follow.
    Link,
    /// A snapshot's frames follow. Answered with `None` now and then while it is saved, then with the receiver's vote.
    Snapshot(VoteRecord),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    Transfer(TransferLeaderRequest<Types>),
    /// Answered with a [`Verdict`](crate::order::Verdict).
    Order(Order),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToLeader {
    Batch(Batch),
    /// The sessions that have shown life since the last report. Answered with [`FromLeader::HasQuorum`].
    Report(Vec<SessionId>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromLeader {
    HasQuorum(bool),
    /// A batch may not have entered the log.
    Refused,
}

#[derive(Clone)]
pub(crate) struct Dialer {
    pub network: Arc<dyn Network>,
    pub cluster: Arc<OnceLock<ClusterId>>,
    pub replaced: Vec<ClusterId>,
    /// Set once Raft exists, which itself needs a dialer.
    pub metrics: Arc<OnceLock<WatchReceiverOf<Types, RaftMetrics<Types>>>>,
    /// Asks for a snapshot at the next tick.
    pub wants_snapshot: Arc<AtomicBool>,
}

impl Dialer {
    /// One that belongs to no cluster.
    pub fn new(network: Arc<dyn Network>) -> Dialer {
        let (cluster, replaced, metrics, wants_snapshot) = Default::default();
        Dialer { network, cluster, replaced, metrics, wants_snapshot }
    }

    fn acknowledged_by(&self, member: NodeId) -> Option<Extent> {
        let metrics = self.metrics.get()?.borrow_watched();
        let matched = (*metrics.replication.as_ref()?.get(&member)?)?;
        Some(Extent { term: metrics.current_term, end: matched.index + 1 })
    }

    /// Sends a [`Hello::Inquire`] or a [`Hello::Apply`].
    pub async fn ask(&self, address: &str, hello: &Hello) -> io::Result<Card> {
        timeout(ANSWER_TIME_MAX, async { self.open(address, hello).await?.reader.receive().await }).await?
    }

    pub async fn call(&self, address: &str, to: NodeId, call: Call) -> io::Result<Connection> {
        let cluster = *self.cluster.get().ok_or_else(|| io::Error::other("this node has no cluster yet"))?;
        let caller = Caller { cluster, replaced: self.replaced.clone(), acknowledged: self.acknowledged_by(to) };
        let admitted = async {
            let mut connection = self.open(address, &Hello::Member { caller, to, call }).await?;
            let admission: Admission = connection.reader.receive().await?;
            admission.map(|()| connection).map_err(|reason| io::Error::other(format!("{address} {reason}")))
        };
        timeout(ANSWER_TIME_MAX, admitted).await?
    }

    pub async fn open(&self, address: &str, hello: &Hello) -> io::Result<Connection> {
        let mut connection = peer::connect(&*self.network, address, Service::Keeper).await?;
        connection.writer.send(hello).await?;
        Ok(connection)
    }
}
