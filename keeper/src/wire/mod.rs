//! ZooKeeper's client protocol.

mod clients;
mod connection;
mod jute;
mod output;
mod reply;
mod request;
mod watches;
mod words;

use std::io;
use std::sync::Arc;

use rafthouse_common::net::Listener;
use rafthouse_common::random::Random;
use tokio::task::JoinSet;

pub(crate) use self::clients::{ClientId, Clients};
use crate::limits::CLIENTS_MAX;
use crate::node::Monitor;

pub(crate) async fn accept(
    monitor: Arc<Monitor>,
    random: Arc<dyn Random>,
    mut listener: Box<dyn Listener>,
) -> io::Result<()> {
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
                    connections.spawn(connection::serve(monitor.clone(), random.clone(), stream));
                } else {
                    tracing::warn!(from = stream.remote_address, limit = CLIENTS_MAX, "refused one client too many");
                }
            }
        }
    }
}
