//! Steady traffic: each connection works on a znode of its own, with a fixed number of requests in flight.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use futures::future::try_join_all;
use serde_json::Value;

use super::bulk::{self, Change};
use super::connection::{Connection, Outbox, Script};
use super::messages::{Mode, Reply, Request};
use super::steering::Span;
use super::{VALUE_BYTES, value};
use crate::Shape;
use crate::tally::Tally;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub shape: Shape,
    #[arg(long, value_enum, default_value_t = Operation::Set)]
    operation: Operation,
    /// Requests that each connection has sent and not yet had answered
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    in_flight: u32,
    /// Count from the first line of standard input, and stop at its end. --seconds is then only a limit
    #[arg(long)]
    steered: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Operation {
    Set,
    /// Of sequential children, which are deleted after the run
    Create,
    /// Of a create, a set and a delete
    Multi,
    /// Nine gets to one set
    Mixed,
    Get,
}

impl Operation {
    /// What a connection's request of this number is.
    fn at(self, number: u64) -> Operation {
        match self {
            Operation::Mixed if number % 10 == 9 => Operation::Set,
            Operation::Mixed => Operation::Get,
            other => other,
        }
    }
}

pub async fn run(options: &Options) -> Result<Value> {
    let servers: Vec<_> = options.shape.server_of_each_client().collect();
    let clients = try_join_all(servers.iter().copied().map(connect)).await?;

    let span = if options.steered { Span::steered() } else { Span::timed(options.shape.duration) };
    let in_flight = options.in_flight as usize;
    let tasks = clients.into_iter().map(|(mut connection, path)| {
        let mut traffic = Traffic::new(options.operation, path, span.clone());
        tokio::spawn(async move { connection.pipeline(&mut traffic, in_flight).await.map(|()| (connection, traffic)) })
    });
    let clients = try_join_all(tasks).await?.into_iter().collect::<Result<Vec<_>>>()?;
    let elapsed = span.elapsed()?;

    // Each znode is read back through the next connection, which is to another server.
    let (mut connections, traffic): (Vec<_>, Vec<_>) = clients.into_iter().unzip();
    connections.rotate_left(1);
    let tallies = try_join_all(traffic.into_iter().zip(connections).map(|(traffic, reader)| traffic.finish(reader)));
    Ok(tallies.await?.into_iter().fold(Tally::default(), Tally::merge).report(elapsed))
}

async fn connect(server: SocketAddr) -> Result<(Connection, String)> {
    let mut connection = Connection::open(server).await?;
    let path = connection.create_own_znode().await?;
    Ok((connection, path))
}

struct Traffic {
    operation: Operation,
    path: String,
    /// The prefix of sequential children, or the child that a multi creates and deletes.
    child: String,
    span: Arc<Span>,
    sets_sent: u64,
    /// The znode after the last reply.
    version: u64,
    data: [u8; VALUE_BYTES],
    children: u64,
    tally: Tally,
}

impl Traffic {
    fn new(operation: Operation, path: String, span: Arc<Span>) -> Traffic {
        let child = if operation == Operation::Create { format!("{path}/") } else { format!("{path}/child") };
        let (data, tally) = (value(0), Tally::default());
        Traffic { operation, path, child, span, sets_sent: 0, version: 0, data, children: 0, tally }
    }

    fn next_value(&mut self) -> [u8; VALUE_BYTES] {
        self.sets_sent += 1;
        value(self.sets_sent)
    }

    fn check_version(&self, reply: &mut Reply) -> Result<()> {
        let version = reply.stat()?.version;
        ensure!(version == self.version, "{} has version {version} after {} sets", self.path, self.version);
        Ok(())
    }

    fn check_set(&mut self, reply: &mut Reply) -> Result<()> {
        self.version += 1;
        self.data = value(self.version);
        self.check_version(reply)
    }

    /// Checks the outcome, and leaves the tree as it was, so that no workload weighs on the next.
    async fn finish(self, mut reader: Connection) -> Result<Tally> {
        let Traffic { path, version, children, .. } = &self;
        let stat = reader.read_back(path).await?;
        ensure!((stat.version, stat.children) == (*version, *children), "{path} lacks acknowledged writes");
        bulk::change_children(&mut reader, path, 0..*children, Change::Delete).await?;
        reader.call(Request::Delete(path)).await?;
        reader.close().await?;
        Ok(self.tally)
    }
}

impl Script for Traffic {
    fn send(&mut self, number: u64, outbox: &mut Outbox) -> bool {
        if self.span.has_ended() {
            return false;
        }
        match self.operation.at(number) {
            Operation::Set => {
                let data = self.next_value();
                outbox.push(Request::Set(&self.path, &data));
            }
            Operation::Create => outbox.push(Request::Create(&self.child, &value(number), Mode::Sequential)),
            Operation::Multi => {
                let data = self.next_value();
                let create = Request::Create(&self.child, &data, Mode::Persistent);
                outbox.push(Request::Multi(&[create, Request::Set(&self.path, &data), Request::Delete(&self.child)]));
            }
            Operation::Get | Operation::Mixed => outbox.push(Request::Get(&self.path)),
        }
        true
    }

    fn check(&mut self, number: u64, mut reply: Reply, sent: Instant, received: Instant) -> Result<()> {
        match self.operation.at(number) {
            Operation::Set => self.check_set(&mut reply)?,
            Operation::Create => {
                let created = str::from_utf8(reply.buffer()?)?;
                let suffix = created.strip_prefix(&self.child).and_then(|suffix| suffix.parse().ok());
                ensure!(suffix == Some(number), "child {number} of {} is named {created}", self.path);
                self.children += 1;
            }
            Operation::Multi => {
                ensure!(reply.item()?.buffer()? == self.child.as_bytes(), "a multi did not create {}", self.child);
                self.check_set(reply.item()?)?;
                reply.item()?;
            }
            Operation::Get | Operation::Mixed => {
                ensure!(reply.buffer()? == self.data, "{} does not hold the last value set", self.path);
                self.check_version(&mut reply)?;
            }
        }
        if self.span.has_started() {
            self.tally.succeed(received - sent);
        }
        Ok(())
    }
}
