//! What keepers say to each other. A connection opens with a [`Hello`], which fixes what else it carries.

use std::io;
use std::sync::{Arc, OnceLock};

use openraft::raft::{TransferLeaderRequest, VoteRequest};
use rafthouse_common::net::Network;
use rafthouse_common::peer::{self, Connection, Service};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::op::SessionId;
use crate::raft::types::{MemberRecord, Types, VoteRecord};
use crate::state::Batch;
use crate::status::{ClusterId, NodeId};
use crate::timing::ANSWER_TIME_MAX;

#[derive(Serialize, Deserialize)]
pub(crate) enum Hello {
    /// Answered with a [`Card`].
    Inquire,
    /// Asks the leader to list the sender as a member, as its card describes it. Answered with a [`Card`].
    Apply(Card),
    /// Answered with an [`Admission`]. Naming the receiver keeps a wiped node from being taken for its old self.
    Member { cluster: ClusterId, to: NodeId, call: Call },
}

pub(crate) type Admission = Result<(), String>;

/// How a node describes itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Card {
    pub id: NodeId,
    pub record: MemberRecord,
    /// `None` on a disk that has never been part of a cluster.
    pub cluster: Option<ClusterId>,
    /// Its `--peers`, sorted.
    pub peers: Vec<String>,
    pub leader_address: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    /// Any number of appends follow, each answered in order.
    Appends,
    /// [`ToLeader`] and [`FromLeader`] messages follow.
    Link,
    /// A snapshot's frames follow. Answered with the receiver's vote.
    Snapshot(VoteRecord),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    Transfer(TransferLeaderRequest<Types>),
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
}

impl Dialer {
    /// Sends a [`Hello::Inquire`] or a [`Hello::Apply`].
    pub async fn ask(&self, address: &str, hello: &Hello) -> io::Result<Card> {
        timeout(ANSWER_TIME_MAX, async { self.open(address, hello).await?.reader.receive().await }).await?
    }

    pub async fn call(&self, address: &str, to: NodeId, call: Call) -> io::Result<Connection> {
        let cluster = *self.cluster.get().ok_or_else(|| io::Error::other("this node has no cluster yet"))?;
        let admitted = async {
            let mut connection = self.open(address, &Hello::Member { cluster, to, call }).await?;
            let admission: Admission = connection.reader.receive().await?;
            admission.map(|()| connection).map_err(|reason| io::Error::other(format!("{address} {reason}")))
        };
        timeout(ANSWER_TIME_MAX, admitted).await?
    }

    async fn open(&self, address: &str, hello: &Hello) -> io::Result<Connection> {
        let mut connection = peer::connect(&*self.network, address, Service::Keeper).await?;
        connection.writer.send(hello).await?;
        Ok(connection)
    }
}
