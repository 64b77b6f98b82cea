//! What the log holds. These types are a stored format: add variants at the end only.

use std::fmt;
use std::net::IpAddr;

use bytes::Bytes;
use rafthouse_common::codec;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::op::{Committed, Op, SessionId, Zxid};
use crate::status::NodeId;

pub(crate) type Password = [u8; 16];

/// One Raft entry. The leader adds the time, so that applying it needs no clock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub time_ms: i64,
    pub command: Command,
}

impl Proposal {
    /// Roughly what it takes in memory and on disk.
    pub fn size(&self) -> usize {
        match &self.command {
            Command::Batch(batch) => batch.requests.len(),
            Command::Expire(sessions) => size_of_val(sessions.as_slice()),
            Command::Reap(paths) => paths.iter().map(String::len).sum(),
        }
    }
}

/// Shows no content: requests hold users' data and passwords.
impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.size())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Command {
    Batch(Batch),
    Expire(Vec<SessionId>),
    /// Deletes those of the containers and TTL nodes that are still due.
    Reap(Vec<String>),
}

/// One run of one node's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub node: NodeId,
    /// Counts the node's starts.
    pub run: u64,
    /// Drawn at each start. A directory that is rolled back counts the same runs again.
    pub token: u64,
}

/// Requests that reached one node at about the same time.
///
/// An origin numbers its batches from 1 and resends them until it sees them applied. Only the batch that follows the
/// last one applied takes effect, which gives every request exactly one turn, in order, across changes of leader.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub origin: Origin,
    pub number: u64,
    /// The origin has the outcomes of all batches below this number.
    pub unanswered_from: u64,
    /// What [`Request::encode`] gave, back to back. Only the state machine looks inside.
    pub requests: Bytes,
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "batch {} of {:?}", self.number, self.origin)
    }
}

/// A session's *generation* is the zxid at which it was opened or last resumed. A request that names an older one
/// comes from a connection that the client has left, and is refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Request {
    Write {
        session: SessionId,
        generation: Zxid,
        ops: Vec<Op>,
    },
    /// Without a password the session is in-process: it cannot be resumed, and no ACL applies to it.
    OpenSession {
        timeout_ms: u32,
        password: Option<Password>,
        address: Option<IpAddr>,
    },
    ResumeSession {
        session: SessionId,
        timeout_ms: u32,
        password: Password,
        address: Option<IpAddr>,
    },
    CloseSession {
        session: SessionId,
        generation: Option<Zxid>,
    },
    /// Changes nothing. Whoever has applied it has applied all that was committed before it was made.
    Sync,
    /// Holds for the generation's later writes, which so need not carry it.
    Authenticate {
        session: SessionId,
        generation: Zxid,
        digest: String,
    },
}

impl Request {
    /// With `remember`, the state machine keeps the outcome until the origin has it. An origin that catches up by a
    /// snapshot never applies the request itself, and has no other way to learn the outcome.
    pub fn encode(&self, remember: bool, out: &mut Vec<u8>) {
        codec::encode_into(&(remember, self), out);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Done {
    Committed(Committed),
    /// Any other request was applied at this zxid. It is the id of an opened session.
    At(Zxid),
}

impl Done {
    pub fn zxid(&self) -> Zxid {
        match self {
            Done::Committed(Committed { zxid, .. }) | Done::At(zxid) => *zxid,
        }
    }
}

pub(crate) type Outcome = Result<Done, Error>;
