//! What a request can fail with. Every error but [`Error::OutcomeUnknown`] means that nothing changed.
//!
//! Snapshots hold these types: add variants at the end only.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why one op failed. The discriminants are ZooKeeper's error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[repr(i32)]
pub enum Code {
    #[error("invalid path, reference or size")]
    BadArguments = -8,
    #[error("no such node")]
    NoNode = -101,
    #[error("the version differs")]
    BadVersion = -103,
    #[error("an ephemeral node cannot have children")]
    NoChildrenForEphemerals = -108,
    #[error("the node exists")]
    NodeExists = -110,
    #[error("the node has children")]
    NotEmpty = -111,
    #[error("permission denied")]
    NoAuth = -102,
    #[error("invalid ACL")]
    InvalidAcl = -114,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    /// The op at `index` failed, and so the whole transaction changed nothing.
    #[error("keeper operation {index} on {path} failed: {code}")]
    Failed { index: usize, code: Code, path: String },
    /// The session had ended, or moved to another connection, when the request's turn came.
    #[error("the keeper session has expired")]
    SessionExpired,
    #[error("a keeper request or value of {bytes} bytes is over the limit of {limit}")]
    TooLarge { bytes: usize, limit: usize },
    /// Too many requests of this node wait for a quorum.
    #[error("too many keeper requests are waiting")]
    Overloaded,
    /// This node's keeper stopped first. The request may have taken effect, or may still.
    #[error("the keeper stopped, and the outcome of the request is unknown")]
    OutcomeUnknown,
}

impl Error {
    /// The index and code of the op that failed, if that is what happened.
    pub fn failed_op(&self) -> Option<(usize, Code)> {
        match self {
            Error::Failed { index, code, .. } => Some((*index, *code)),
            _ => None,
        }
    }
}
