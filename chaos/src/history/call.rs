//! What clients ask and are told: the only words that workloads and checkers share.

use serde::{Deserialize, Serialize};

use super::Ids;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Call {
    /// A register starts at 0, and no value is written twice.
    Read {
        key: u64,
    },
    Write {
        key: u64,
        value: i64,
    },
    CompareAndSet {
        key: u64,
        from: i64,
        to: i64,
    },
    /// Adds a znode or a batch of rows. Each attempt at an id is an operation of its own.
    Add {
        id: i64,
    },
    /// A fresh list must show all that was acknowledged before it began.
    List {
        fresh: bool,
    },
    Increment,
    Count,
    TakeId,
    Enqueue {
        id: i64,
    },
    Dequeue {
        id: i64,
    },
    /// Waits for a lock, and gives its fencing token.
    Acquire,
    /// Writes if the token's lock still stands, and gives the resource's new version.
    FencedWrite {
        token: i64,
    },
    /// A write that others watch.
    Change,
    /// Reads a znode, on which the session set a watch at version `armed`.
    Poll {
        armed: i64,
    },
    /// The sequence number in a persistent watch's event, and in the one before it on this connection. `Done` in
    /// place of a number says that no event came for a change that the connection itself had made.
    Event {
        after: Option<i64>,
    },
    CreateEphemeral {
        id: i64,
        timeout_ms: u64,
    },
    /// A write by the session that owns ephemeral `id`.
    Touch {
        id: i64,
    },
    CloseSession {
        id: i64,
    },
    /// Sets several znodes to `id` in one transaction.
    Multi {
        id: i64,
        /// Its last step cannot succeed.
        is_doomed: bool,
    },
    /// Reads those znodes one after another.
    ReadEach,
    Optimize,
    ReadReplica,
    ReadMerge,
    ReadLeader,
    /// Appends `id` to the marks of each row of the batches from `first` to `last`. No batch has a mutation's id.
    Mutate {
        id: i64,
        first: i64,
        last: i64,
    },
    /// Reads each row of the batches from `first` on.
    Scan {
        first: i64,
    },
    /// Drops one partition, or all. Every batch has rows in each.
    Drop {
        slot: Option<u64>,
    },
    /// A fresh list of one partition's batches.
    ListPartition {
        slot: u64,
    },
    /// A fresh list of the batches in a materialized view.
    ListView {
        view: usize,
    },
    /// Takes a column, a table or a database to a stage of its life, from the one before.
    Define {
        id: i64,
        stage: Stage,
    },
    ReadDefinitions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Created,
    Renamed,
    Dropped,
}

impl Call {
    /// Whether its success shows that the cluster takes writes.
    pub fn is_write(self) -> bool {
        use Call::*;
        match self {
            Write { .. } | CompareAndSet { .. } | Add { .. } | Increment | TakeId | Enqueue { .. } => true,
            Dequeue { .. } | Acquire | FencedWrite { .. } | Change | CreateEphemeral { .. } | Touch { .. } => true,
            CloseSession { .. } | Multi { .. } | Optimize | Mutate { .. } | Drop { .. } | Define { .. } => true,
            Read { .. } | List { .. } | Count | Poll { .. } | Event { .. } | ReadEach => false,
            ReadReplica | ReadMerge | ReadLeader | Scan { .. } | ListPartition { .. } | ListView { .. } => false,
            ReadDefinitions => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Number(i64),
    /// `miscounted` has the ids that are not there exactly once: rows found, and rows inserted.
    Members {
        ids: Ids,
        miscounted: Vec<(i64, u64, u64)>,
    },
    /// Whether the watch's event had arrived before the read was sent, and by the time of its reply.
    Polled {
        version: i64,
        notified_before: bool,
        notified_after: bool,
    },
    /// Each znode's version and value.
    Versions(Vec<(i64, i64)>),
    Replica {
        parts: Vec<Part>,
        queue_size: u64,
    },
    Merge(Merge),
    /// The replica was first in the table's election during all zxids above `since`, up to `until`.
    Leader {
        replica: String,
        since: i64,
        until: i64,
    },
    /// Rows in order, and how many a whole batch has.
    Rows {
        rows: Vec<Row>,
        batch: u64,
    },
    /// A table's columns in their order, and other objects by id.
    Definitions {
        columns: Vec<(i64, Stage)>,
        others: Vec<(i64, Stage)>,
    },
}

/// A row's batch, its number in the batch, and its marks: the mutations that it has been through, or its shard.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row(pub i64, pub u64, pub Vec<i64>);

impl Reply {
    /// A list in which an id should stand once.
    pub fn members(ids: impl IntoIterator<Item = i64>) -> Reply {
        let mut ids: Vec<_> = ids.into_iter().collect();
        ids.sort_unstable();
        Reply::counted(ids.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u64)).collect(), 1)
    }

    /// A list of ids with their counts, each of which should be `expected`.
    pub fn counted(counts: Vec<(i64, u64)>, expected: u64) -> Reply {
        let wrong = counts.iter().filter(|(_, count)| *count != expected);
        Reply::Members {
            ids: counts.iter().map(|(id, _)| *id).collect(),
            miscounted: wrong.map(|(id, count)| (*id, *count, expected)).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub checksum: String,
}

/// An entry of a table's replication log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub index: u64,
    pub zxid: i64,
    pub replica: String,
    pub sources: Vec<String>,
    pub into: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded(Reply),
    /// It certainly changed nothing.
    Failed(String),
    Unknown(String),
}
