//! What replicas ask of each other over the peer port.
//!
//! A connection carries one exchange at a time: a [`Request`], any parts, and a [`Reply`].
//! Rows never enter the Raft log.

mod links;
mod parts;
mod peer;
mod server;

use std::time::Duration;

use rafthouse_mergetree::{PartName, StageId};
use rafthouse_types::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

pub(crate) use self::links::{Link, Links};
pub(crate) use self::peer::{Donor, Peer};
pub(crate) use self::server::serve;
use crate::replica::Optimization;
use crate::stages::Settled;

/// A peer that neither reads nor writes for this long in mid-transfer is taken for dead.
const SILENCE_MAX: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize, Deserialize)]
struct Request {
    /// The path of the replica that is asked.
    replica: String,
    ask: Ask,
}

#[derive(Debug, Serialize, Deserialize)]
enum Ask {
    /// The parts follow. Answered once they are synced.
    Stage {
        stage: StageId,
        parts: usize,
    },
    Settle(Settled),
    /// Answered with the names of the active parts, which the peer then keeps for this connection.
    List,
    /// One of the parts listed. It follows the reply.
    Fetch(PartName),
    /// Answered once every commit below this log index is synced.
    Confirm(u64),
    /// For the leader. Answered with the log's end after the merges.
    Optimize(Optimization),
}

/// An error travels as its number and message.
type Reply<T> = std::result::Result<T, (u16, String)>;

fn to_reply<T>(outcome: Result<T>) -> Reply<T> {
    outcome.map_err(|error| (error.code.number, error.message))
}

fn from_reply<T>(reply: Reply<T>) -> Result<T> {
    reply.map_err(|(number, message)| Error::new(Code::from_number(number), message))
}

async fn promptly<T>(exchange: impl Future<Output = std::io::Result<T>>) -> Result<T> {
    within(SILENCE_MAX, exchange).await
}

async fn within<T>(patience: Duration, exchange: impl Future<Output = std::io::Result<T>>) -> Result<T> {
    let outcome = timeout(patience, exchange).await.map_err(|_| Error::new(Code::SOCKET_TIMEOUT, "no answer"))?;
    outcome.map_err(|error| Error::new(Code::NETWORK_ERROR, error.to_string()))
}
