//! ZooKeeper's client protocol.

mod clients;
pub(crate) mod codes;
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
use tokio::time::{Instant, MissedTickBehavior, interval};

pub(crate) use self::clients::{ClientId, Clients};
use crate::acl::{Identity, permission};
use crate::config::Config;
use crate::node::Monitor;
use crate::state::built_in::ZOOKEEPER_PATH;
use crate::timing::TICK;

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
    let (limit, mut ticks) = (service.config.clients_max, interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            _ = ticks.tick() => service.monitor.shared.local.lock().clients.sweep(Instant::now()),
            Some(ended) = connections.join_next() => {
                if let Ok(Err(error)) = ended {
                    tracing::debug!(%error, "a client's connection has ended");
                }
            }
            stream = listener.accept() => {
                if connections.len() < limit {
                    connections.spawn(connection::serve(service.clone(), stream));
                } else {
                    tracing::warn!(from = stream.remote_address, limit, "refused one client too many");
                }
            }
        }
    }
}
