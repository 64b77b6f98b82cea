//! What a statement needs to span shards: which nodes they are, connections to those, and the messages on them.

pub mod fragment;
pub mod message;
mod topology;

use std::sync::Arc;

use rafthouse_common::peer::{Connection, Service};
use rafthouse_types::{Result, error};
use tokio::sync::{mpsc, oneshot};

pub use self::topology::{DEFAULT_CLUSTER, IfExists, Shard, Topology};
use crate::cluster::{Cluster, Member};
use crate::transport::Link;

/// Where a connection came from.
pub struct Pool(Arc<Link>);

impl Pool {
    /// Only for a connection whose last exchange ran to its end.
    pub fn put_back(self, connection: Connection) {
        self.0.put_back(connection);
    }

    /// After one connection has failed, the idle ones are likely dead too.
    pub fn reset(&self) {
        self.0.reset();
    }
}

impl Cluster {
    /// The connections on which other nodes ask this one for its share of their statements.
    pub fn serve_shards(&self) -> mpsc::Receiver<Connection> {
        self.keeper().peer_port().serve(Service::Shards)
    }

    /// A connection to what [`Cluster::serve_shards`] serves. The caller's runtime need not poll sockets.
    pub async fn dial(&self, member: &Member) -> Result<(Connection, Pool)> {
        let (link, (sender, receiver)) = (self.shard_links.to(&member.peer_address), oneshot::channel());
        self.tasks.spawn(async move {
            let taken = link.take().await;
            let _ = sender.send(taken.map(|connection| (connection, Pool(link))));
        });
        receiver.await.map_err(|_| error!(ABORTED, "The server is shutting down"))?
    }
}
