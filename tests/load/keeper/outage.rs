//! One client that keeps writing through a fault, and reports its longest wait as its seconds.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::connection::{Connection, Session};
use super::messages::Request;
use super::steering::Span;
use crate::tally::Tally;

/// A signal takes a moment to act, so a few writes may still pass after it was sent.
const WRITES_AFTER_FAULT: u32 = 200;
/// Far more eager than real clients, so that the figure is the servers' own.
const RETRY_INTERVAL: Duration = Duration::from_millis(5);
/// During an election ZooKeeper may take a connection and never answer it.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Options {
    /// The servers that the fault spares. Close standard input once the fault has begun
    #[arg(long, required = true, value_delimiter = ',')]
    servers: Vec<SocketAddr>,
}

pub async fn run(options: &Options) -> Result<Value> {
    let mut connection = Connection::open(options.servers[0]).await?;
    let path = connection.create_own_znode().await?;
    let mut tally = Tally::default();
    let (mut version, mut longest, mut last_reply) = (0, Duration::ZERO, Instant::now());
    let (span, mut writes_left) = (Span::steered(), WRITES_AFTER_FAULT);
    while writes_left > 0 {
        match connection.call(Request::Set(&path, &super::value(0))).await {
            Ok(mut reply) => {
                // A set whose connection was lost may have taken effect, so versions may be skipped.
                let previous = std::mem::replace(&mut version, reply.stat()?.version);
                ensure!(version > previous, "{path} went from version {previous} to {version}");
                let wait = std::mem::replace(&mut last_reply, Instant::now()).elapsed();
                tally.succeed(wait);
                longest = longest.max(wait);
                writes_left -= u32::from(span.has_ended());
            }
            Err(error) if error.is::<io::Error>() => connection = reconnect(options, &connection.session).await?,
            Err(error) => return Err(error),
        }
    }
    connection.call(Request::Delete(&path)).await?;
    connection.close().await?;
    Ok(tally.report(longest))
}

async fn reconnect(options: &Options, session: &Session) -> Result<Connection> {
    for server in options.servers.iter().cycle() {
        match timeout(HANDSHAKE_TIMEOUT, Connection::resume(*server, session.clone())).await {
            Ok(Err(error)) if error.is::<io::Error>() => sleep(RETRY_INTERVAL).await,
            Ok(outcome) => return outcome,
            Err(_) => {}
        }
    }
    unreachable!("there is at least one server")
}
