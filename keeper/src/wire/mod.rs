//! ZooKeeper's client protocol.

mod clients;
mod codes;
mod connection;
mod figures;
mod handshake;
pub(crate) mod jute;
mod listings;
mod output;
mod query;
mod reconfig;
mod reply;
mod request;
#[cfg(test)]
mod tests;
mod traffic;
mod watches;
mod words;
mod write;

use std::io;
use std::sync::Arc;

use rafthouse_common::net::Listener;
use rafthouse_common::random::Random;
use tokio::task::JoinSet;
use tokio::time::Instant;

pub(crate) use self::clients::{ClientId, Clients};
use crate::acl::{Identity, permission};
use crate::config::Config;
use crate::limits::CLIENTS_MAX;
use crate::node::Monitor;
use crate::state::built_in::ZOOKEEPER_PATH;

/// What all connections to the client port share.
struct Service {
    monitor: Arc<Monitor>,
    random: Arc<dyn Random>,
    config: Config,
    started: Instant,
}

impl Service {
    /// A node that has never been a member has nothing to read.
    fn is_read_only(&self) -> bool {
        self.config.read_only_mode && !self.monitor.is_serving() && !self.monitor.members().is_empty()
    }

    /// Whether a client may change the members, move leadership or have a snapshot saved.
    fn may_administer(&self, who: &Identity) -> bool {
        let local = self.monitor.shared.local.lock();
        local.machine.tree().find(ZOOKEEPER_PATH).is_some_and(|node| node.acl.allows(who, permission::ADMIN))
    }
}

pub(crate) async fn accept(
    monitor: Arc<Monitor>,
    random: Arc<dyn Random>,
    config: Config,
    mut listener: Box<dyn Listener>,
) -> io::Result<()> {
    let service = Arc::new(Service { monitor, random, config, started: Instant::now() });
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(ended) = connections.join_next() => {
                if let Ok(Err(error)) = ended {
                    tracing::debug!(%error, "a client's connection has ended");
                }
            }
            stream = listener.accept() => {
                if connections.len() < CLIENTS_MAX {
                    connections.spawn(connection::serve(service.clone(), stream));
                } else {
                    tracing::warn!(from = stream.remote_address, limit = CLIENTS_MAX, "refused one client too many");
                }
            }
        }
    }
}
