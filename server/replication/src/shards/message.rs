//! What the node that runs a statement, its *initiator*, and a replica of a shard say to each other.
//!
//! A connection carries one exchange at a time. The initiator opens it with a [`Request`]. The replica answers at once
//! with `Progress`, repeats that while it works, and ends with `Done` or `Failed`. To hang up is to cancel.
//!
//! | Task | In between |
//! |---|---|
//! | `Describe` | The replica sends `Described` |
//! | `Read` | The initiator sends the fragment's attachments, and the replica the rows |
//! | `Insert` | The initiator sends rows and `End`, the replica `Prepared`, and the initiator `Commit` |

use rafthouse_common::codec::Format;
use rafthouse_types::{Code, Column, Error};
use serde::{Deserialize, Serialize};

use super::fragment::Fragment;

/// Also covers the messages and the aggregate states that follow a request.
pub const REQUEST_FORMAT: Format = Format { name: "a request to a shard", version: 1 };

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub caller: Caller,
    pub statement: Statement,
    /// Those that differ from their defaults.
    pub settings: Vec<(String, String)>,
    /// The tables of clusters that the statement has passed through, this one last.
    pub route: Vec<String>,
    pub shard: u32,
    /// Otherwise a replica that cannot catch up with its table's log, or cannot write to it, fails as stale.
    pub accepts_stale: bool,
    pub task: Task,
}

/// With whose rights a request runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Caller {
    User(String),
}

/// What is the same on every node that takes part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    pub query_id: String,
    /// Only for the lists of statements.
    pub text: String,
    pub database: String,
    /// Unix seconds, and the nanosecond.
    pub now: (u32, u32),
}

/// A `relation` is what may follow `FROM`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    Describe { relation: String },
    Read { relation: String, fragment: Fragment },
    Insert { database: String, table: String, columns: Vec<Column>, shard_has_other_nodes: bool },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// An error's number and text. It stays the first variant, so that any release can refuse any other.
    Failed(u16, String),
    Done {
        is_duplicate: bool,
    },
    Progress(Counts),
    /// A `CREATE TABLE` with the relation's columns.
    Described(String),
    End,
    Prepared(Repeats),
    Commit,
}

/// Since the start of the exchange.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub read_rows: u64,
    pub read_bytes: u64,
    pub total_rows_to_read: u64,
    pub rows_before_limit: u64,
}

/// What a shard's table does with an insert that it has had before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Repeats {
    /// On any replica.
    Ignored,
    Stored,
    /// To other tables, which may do either.
    PassedOn,
}

impl From<Error> for Message {
    fn from(error: Error) -> Self {
        Self::Failed(error.code.number, error.message)
    }
}

impl Message {
    pub fn unless_failed(self) -> Result<Self, Error> {
        match self {
            Self::Failed(number, text) => Err(Error::new(Code::from_number(number), text)),
            other => Ok(other),
        }
    }
}
