//! Connections to other nodes, kept for reuse.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use rafthouse_common::net::Network;
use rafthouse_common::peer::{self, Connection, Service};
use rafthouse_types::Result;
use tokio::sync::Semaphore;

use super::promptly;

/// The stages on their way to one node. It bounds the memory and sockets that a slow node can tie up.
const STAGES_MAX: usize = 64;
const IDLE_CONNECTIONS_MAX: usize = 16;

pub struct Links {
    network: Arc<dyn Network>,
    service: Service,
    by_address: Mutex<HashMap<String, Arc<Link>>>,
}

impl Links {
    pub fn new(network: Arc<dyn Network>, service: Service) -> Self {
        Self { network, service, by_address: Mutex::default() }
    }

    pub fn to(&self, address: &str) -> Arc<Link> {
        let new = || Link {
            network: self.network.clone(),
            service: self.service,
            address: address.to_owned(),
            idle: Mutex::default(),
            stages: Semaphore::new(STAGES_MAX),
        };
        self.by_address.lock().entry(address.to_owned()).or_insert_with(|| Arc::new(new())).clone()
    }
}

pub struct Link {
    network: Arc<dyn Network>,
    service: Service,
    address: String,
    idle: Mutex<Vec<Connection>>,
    pub stages: Semaphore,
}

impl Link {
    pub async fn take(&self) -> Result<Connection> {
        while let Some(mut connection) = self.pop_idle() {
            // An idle connection has nothing to read, unless the other node has closed it.
            if connection.reader.receive_bytes().now_or_never().is_none() {
                return Ok(connection);
            }
        }
        promptly(peer::connect(&*self.network, &self.address, self.service)).await
    }

    /// Only for a connection whose last exchange ran to its end.
    pub fn put_back(&self, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.len() < IDLE_CONNECTIONS_MAX {
            idle.push(connection);
        }
    }

    /// After one connection has failed, the idle ones are likely dead too.
    pub fn reset(&self) {
        self.idle.lock().clear();
    }

    fn pop_idle(&self) -> Option<Connection> {
        self.idle.lock().pop()
    }
}
