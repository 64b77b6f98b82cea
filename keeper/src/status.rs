//! What a node reports about itself and its cluster.

use serde::{Deserialize, Serialize};

use crate::op::Zxid;

/// A node's identity in Raft: random, and drawn anew on an empty disk.
pub type NodeId = u64;

/// Random, and drawn when the cluster is founded.
pub type ClusterId = u64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub id: NodeId,
    pub name: String,
    pub peer_address: String,
    pub client_address: String,
    pub is_voter: bool,
    pub is_keeper_only: bool,
}

/// The last entry of a node's log. Of two nodes, the one with the greater has the more recent log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogEnd {
    pub term: u64,
    pub index: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Leader,
    Follower,
    Candidate,
    /// Has no vote: not yet a member, or still catching up.
    Learner,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub id: NodeId,
    /// `None` until the cluster is founded or joined.
    pub cluster: Option<ClusterId>,
    /// Why the cluster is not yet founded or joined, in words for the operator.
    pub waiting_for: Option<String>,
    pub role: Role,
    pub leader: Option<NodeId>,
    /// Whether, within the last second, a leader with a quorum has answered this node.
    pub has_quorum: bool,
    /// Ordered by name.
    pub members: Vec<Member>,
    /// On the leader: the other voters that have answered within the last second.
    pub synced_followers: u64,
    pub term: u64,
    pub last_log_index: u64,
    pub applied_index: u64,
    pub snapshot_index: u64,
    /// The log has been trimmed up to here.
    pub trimmed_index: u64,
    pub zxid: Zxid,
    pub znodes: u64,
    pub ephemerals: u64,
    pub sessions: u64,
    /// ZooKeeper clients connected to this node.
    pub connections: u64,
    /// Watches that those clients hold.
    pub watches: u64,
    /// Requests of this node that wait for their commit.
    pub outstanding_requests: u64,
    /// Raft entries applied since this node started.
    pub raft_entries: u64,
    /// Requests that those entries held.
    pub requests: u64,
    /// Syncs of the log since this node started.
    pub log_syncs: u64,
}
