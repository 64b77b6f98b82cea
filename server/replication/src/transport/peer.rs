//! The asking side.

use std::sync::Arc;
use std::time::Duration;

use rafthouse_common::peer::Connection;
use rafthouse_mergetree::{NewPart, PartName, StageId};
use rafthouse_types::{Error, Result, bail};
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::links::Link;
use super::parts::{receive_parts, send_part};
use super::{Ask, Request, SILENCE_MAX, from_reply, promptly, within};
use crate::replica::{Optimization, Replica};
use crate::roster::Registration;
use crate::stages::Settled;

/// A peer syncs a stage before it answers, and gets a second more for each of this many bytes.
const SYNC_BYTES_PER_SECOND: u64 = 4 << 20;

/// Another replica of the same table.
pub struct Peer {
    path: String,
    link: Arc<Link>,
}

/// A peer's active parts, which it keeps for as long as this lives.
pub struct Donor {
    peer: Peer,
    /// Absent after a transfer that broke off.
    connection: Option<Connection>,
    pub parts: Vec<PartName>,
}

impl Peer {
    pub fn new(replica: &Replica, peer: &Registration) -> Self {
        Self { path: replica.layout.replica_path(&peer.name), link: replica.cluster.links.to(&peer.host.peer_address) }
    }

    /// Has the peer sync the parts. A transfer that has begun runs on after `decided`, which saves the peer a fetch.
    pub async fn stage(
        &self,
        from: &Replica,
        stage: StageId,
        parts: &[NewPart],
        decided: &CancellationToken,
    ) -> Result<()> {
        let _turn = tokio::select! {
            biased;
            turn = self.link.stages.acquire() => turn,
            () = decided.cancelled() => bail!(ABORTED, "{} is too slow", self.path),
        };
        let exchange = async {
            let mut connection = self.open(None, Ask::Stage { stage, parts: parts.len() }).await?;
            for part in parts {
                send_part(&mut connection, from, part.export()?, part.is_small()).await?;
            }
            let seconds = parts.iter().map(NewPart::bytes).sum::<u64>() / SYNC_BYTES_PER_SECOND;
            self.finish(connection, SILENCE_MAX + Duration::from_secs(seconds)).await
        };
        exchange.await.map_err(|error| self.blame(error))
    }

    pub async fn settle(self, settled: Settled) -> Result<()> {
        self.ask(Ask::Settle(settled)).await
    }

    pub async fn confirm(self, log_end: u64) -> Result<()> {
        self.ask(Ask::Confirm(log_end)).await
    }

    pub async fn optimize(self, asked: Optimization) -> Result<u64> {
        self.ask(Ask::Optimize(asked)).await
    }

    pub async fn donor(self) -> Result<Donor> {
        let exchange = async {
            let mut connection = self.open(None, Ask::List).await?;
            Ok((reply(&mut connection, SILENCE_MAX).await?, connection))
        };
        let (parts, connection) = exchange.await.map_err(|error| self.blame(error))?;
        Ok(Donor { peer: self, connection: Some(connection), parts })
    }

    async fn ask<T: DeserializeOwned>(&self, ask: Ask) -> Result<T> {
        let exchange = async { self.finish(self.open(None, ask).await?, SILENCE_MAX).await };
        exchange.await.map_err(|error| self.blame(error))
    }

    /// Queues a request, on a connection from the link unless one is given.
    async fn open(&self, held: Option<Connection>, ask: Ask) -> Result<Connection> {
        let mut connection = match held {
            Some(connection) => connection,
            None => self.link.take().await?,
        };
        connection.writer.queue(&Request { replica: self.path.clone(), ask })?;
        Ok(connection)
    }

    /// Reads the last answer of an exchange, and gives the connection back.
    async fn finish<T: DeserializeOwned>(&self, mut connection: Connection, patience: Duration) -> Result<T> {
        let value = reply(&mut connection, patience).await?;
        self.link.put_back(connection);
        Ok(value)
    }

    fn blame(&self, error: Error) -> Error {
        self.link.reset();
        error.context(&self.path)
    }
}

/// Sends what is queued, and reads the answer.
async fn reply<T: DeserializeOwned>(connection: &mut Connection, patience: Duration) -> Result<T> {
    promptly(connection.writer.flush()).await?;
    from_reply(within(patience, connection.reader.receive()).await?)
}

impl Donor {
    pub async fn fetch(&mut self, into: &Replica, name: &PartName) -> Result<NewPart> {
        let exchange = async {
            let mut connection = self.peer.open(self.connection.take(), Ask::Fetch(name.clone())).await?;
            reply::<()>(&mut connection, SILENCE_MAX).await?;
            let part = receive_parts(&mut connection, into, 1, |_, mut parts| Ok(parts.remove(0))).await?;
            Ok((part, connection))
        };
        let (part, connection) = exchange.await.map_err(|error: Error| self.peer.blame(error.context(name)))?;
        self.connection = Some(connection);
        Ok(part)
    }
}
