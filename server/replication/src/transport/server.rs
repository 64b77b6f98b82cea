//! The answering side.

use std::sync::Arc;
use std::time::Duration;

use rafthouse_common::peer::Connection;
use rafthouse_mergetree::{Part, PartName, StageId};
use rafthouse_types::{Result, error};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::parts::{receive_parts, send_part};
use super::{Ask, Request, SILENCE_MAX, promptly, to_reply};
use crate::cluster::Cluster;
use crate::replica::Replica;

/// Lets go of the parts kept for a node that vanished without closing its connection.
const IDLE_MAX: Duration = Duration::from_secs(if cfg!(simulation) { 12 } else { 600 });

pub async fn serve(cluster: Arc<Cluster>, mut connections: mpsc::Receiver<Connection>) {
    while let Some(connection) = connections.recv().await {
        let cluster_ = cluster.clone();
        cluster.tasks.spawn(async move {
            if let Err(error) = (Visit { connection, listed: Arc::new([]) }).serve(&cluster_).await {
                tracing::debug!(%error, "a replica's connection ends");
            }
        });
    }
}

struct Visit {
    connection: Connection,
    listed: Arc<[Arc<Part>]>,
}

/// Shows a stage as arriving, until it is dropped.
struct Arrival<'a>(&'a Replica, StageId);

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        self.0.arriving.send_modify(|stages| _ = stages.remove(&self.1));
        self.0.news.notify_one();
    }
}

impl Visit {
    /// An error ends the connection, since frames of the failed exchange may be left in it.
    async fn serve(mut self, cluster: &Cluster) -> Result<()> {
        while let Ok(Ok(Request { replica, ask })) = timeout(IDLE_MAX, self.connection.reader.receive()).await {
            let Some(replica) = cluster.replica(&replica) else {
                return self.reply::<()>(Err(error!(NO_SUCH_REPLICA, "The replica is not open"))).await;
            };
            replica.tasks.guard(self.answer(&replica, ask)).await?;
        }
        Ok(())
    }

    async fn answer(&mut self, replica: &Replica, ask: Ask) -> Result<()> {
        let late = |_| error!(TIMEOUT_EXCEEDED, "The replica is behind");
        match ask {
            Ask::Stage { stage, parts } => {
                replica.arriving.send_if_modified(|stages| {
                    stages.insert(stage);
                    false
                });
                let arrival = Arrival(replica, stage);
                let staged = receive_parts(&mut self.connection, replica, parts, move |storage, parts| {
                    storage.stage(stage, &parts)
                });
                let outcome = staged.await;
                drop(arrival);
                self.reply(outcome).await?;
                tracing::trace!(%stage, "holding a stage");
                Ok(())
            }
            Ask::Settle(settled) => {
                replica.record_settled(settled);
                self.reply(Ok(())).await
            }
            Ask::List => {
                self.listed = replica.storage().snapshot();
                let names: Vec<_> = self.listed.iter().map(|part| part.name().clone()).collect();
                self.reply(Ok(names)).await
            }
            Ask::Fetch(name) => self.send(replica, name).await,
            Ask::Confirm(log_end) => {
                self.reply(timeout(SILENCE_MAX, replica.confirm(log_end)).await.map_err(late).flatten()).await
            }
            Ask::Optimize(asked) => {
                let assigned = replica.assign_optimize(&asked);
                self.reply(timeout(SILENCE_MAX, assigned).await.map_err(late).flatten()).await
            }
        }
    }

    async fn send(&mut self, replica: &Replica, name: PartName) -> Result<()> {
        let listed = self.listed.binary_search_by(|part| part.name().cmp(&name)).map(|at| self.listed[at].clone());
        let part = listed.ok().or_else(|| replica.storage().covering(&name).filter(|part| *part.name() == name));
        let export =
            replica.tasks.blocking(move || part.ok_or_else(|| error!(NO_SUCH_DATA_PART, "It is gone"))?.export());
        match export.await {
            Ok(export) => {
                tracing::debug!(part = %name, "sending a part");
                self.connection.writer.queue(&to_reply(Ok(())))?;
                send_part(&mut self.connection, replica, export, false).await?;
                promptly(self.connection.writer.flush()).await
            }
            Err(error) => self.reply::<()>(Err(error)).await,
        }
    }

    async fn reply<T: Serialize + Send + Sync>(&mut self, outcome: Result<T>) -> Result<()> {
        let failure = outcome.as_ref().err().cloned();
        promptly(self.connection.writer.send(&to_reply(outcome))).await?;
        failure.map_or(Ok(()), Err)
    }
}
