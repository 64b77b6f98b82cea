//! The asking side.

use std::sync::Arc;

use rafthouse_common::peer::Connection;
use rafthouse_mergetree::{NewPart, PartName, StageId};
use rafthouse_types::{Code, Error, Result, bail};
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::links::Link;
use super::parts::{receive_parts, send_part};
use super::{Ask, Request, SILENCE_MAX, from_reply, promptly};
use crate::replica::Replica;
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
            let mut connection = self.open(Ask::Stage { stage, parts: parts.len() }).await?;
            for part in parts {
                send_part(&mut connection, from, part.export()?, part.is_small()).await?;
            }
            let seconds = parts.iter().map(NewPart::bytes).sum::<u64>() / SYNC_BYTES_PER_SECOND;
            let patience = SILENCE_MAX + std::time::Duration::from_secs(seconds);
            let silent = |_| Error::new(Code::SOCKET_TIMEOUT, "no answer");
            timeout(patience, self.finish(connection)).await.map_err(silent)?
        };
        exchange.await.map_err(|error| self.blame(error))
    }

    pub async fn settle(self, settled: Settled) -> Result<()> {
        self.ask(Ask::Settle(settled)).await
    }

    pub async fn confirm(self, log_end: u64) -> Result<()> {
        self.ask(Ask::Confirm(log_end)).await
    }

    pub async fn optimize(self, partition_id: Option<String>, is_final: bool) -> Result<u64> {
        self.ask(Ask::Optimize { partition_id, is_final }).await
    }

    pub async fn donor(self) -> Result<Donor> {
        let exchange = async {
            let mut connection = self.open(Ask::List).await?;
            Ok((reply(&mut connection).await?, connection))
        };
        let (parts, connection) = exchange.await.map_err(|error| self.blame(error))?;
        Ok(Donor { peer: self, connection: Some(connection), parts })
    }

    async fn ask<T: DeserializeOwned>(&self, ask: Ask) -> Result<T> {
        let exchange = async {
            let mut connection = self.open(ask).await?;
            let value = reply(&mut connection).await?;
            self.link.put_back(connection);
            Ok(value)
        };
        exchange.await.map_err(|error| self.blame(error))
    }

    async fn open(&self, ask: Ask) -> Result<Connection> {
        let mut connection = self.link.take().await?;
        connection.writer.queue(&Request { replica: self.path.clone(), ask })?;
        Ok(connection)
    }

    /// Like [`reply`], but the caller bounds the wait.
    async fn finish(&self, mut connection: Connection) -> Result<()> {
        promptly(connection.writer.flush()).await?;
        from_reply::<()>(connection.reader.receive().await?)?;
        self.link.put_back(connection);
        Ok(())
    }

    fn blame(&self, error: Error) -> Error {
        self.link.reset();
        error.context(&self.path)
    }
}

/// Sends what is queued, and reads the answer.
async fn reply<T: DeserializeOwned>(connection: &mut Connection) -> Result<T> {
    promptly(connection.writer.flush()).await?;
    from_reply(promptly(connection.reader.receive()).await?)
}

impl Donor {
    pub async fn fetch(&mut self, into: &Replica, name: &PartName) -> Result<NewPart> {
        let exchange = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => self.peer.link.take().await?,
            };
            connection.writer.queue(&Request { replica: self.peer.path.clone(), ask: Ask::Fetch(name.clone()) })?;
            reply::<()>(&mut connection).await?;
            let part = receive_parts(&mut connection, into, 1, |_, mut parts| Ok(parts.remove(0))).await?;
            Ok((part, connection))
        };
        let (part, connection) = exchange.await.map_err(|error: Error| self.peer.blame(error.context(name)))?;
        self.connection = Some(connection);
        Ok(part)
    }
}
