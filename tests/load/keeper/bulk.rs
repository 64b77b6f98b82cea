//! Single requests with a large effect, and the filling of a large tree.
//!
//! A timed workload runs in rounds, and reports the median round as its seconds. The first round only warms up.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::connection::{Connection, Outbox, Script};
use super::messages::{Mode, Reply, Request};
use super::{child, value};
use crate::tally::Tally;

const ZNODES_PER_MULTI: usize = 500;
const MULTIS_IN_FLIGHT: usize = 4;
const CHILDREN_PER_FOLDER: u64 = 10_000;
/// Below the backlog of ZooKeeper's listening socket.
const CONNECTING_MAX: usize = 48;

#[derive(Args)]
pub struct Options {
    /// The servers. The first is the one that is timed
    #[arg(long, required = true, value_delimiter = ',')]
    servers: Vec<SocketAddr>,
    /// How many watchers, children or ephemerals
    #[arg(long)]
    count: u64,
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

#[derive(Args)]
pub struct FillOptions {
    #[arg(long, required = true, value_delimiter = ',')]
    servers: Vec<SocketAddr>,
    /// The znode to create, with folders of 10,000 znodes below it
    #[arg(long)]
    root: String,
    /// How many znodes the folders hold together
    #[arg(long)]
    count: u64,
}

#[derive(Default)]
struct Rounds {
    times: Vec<Duration>,
    tally: Tally,
}

impl Rounds {
    /// A round lasts as long as its slowest part.
    fn record(&mut self, round: u32, latencies: &[Duration]) {
        if round > 0 {
            self.times.extend(latencies.iter().max());
            latencies.iter().for_each(|latency| self.tally.succeed(*latency));
        }
    }

    fn report(mut self) -> Value {
        self.times.sort_unstable();
        self.tally.report(self.times.get(self.times.len() / 2).copied().unwrap_or_default())
    }
}

/// Times a set until each watcher, in a session of its own on any of the servers, has its event.
pub async fn notify_watchers(options: &Options) -> Result<Value> {
    let mut writer = Connection::open(options.servers[0]).await?;
    let path = &writer.create_own_znode().await?;
    let servers = stream::iter(options.servers.iter().copied().cycle().take(options.count as usize));
    let mut watchers: Vec<_> = servers.map(Connection::open).buffer_unordered(CONNECTING_MAX).try_collect().await?;
    let mut rounds = Rounds::default();
    for round in 0..=options.rounds {
        try_join_all(watchers.iter_mut().map(async |watcher| {
            // In the first round the session's own creation has brought its server up to date.
            let data = watcher.call(Request::GetAndWatch(path)).await?.buffer()?;
            ensure!(data == value(round.into()), "a watcher read an old value after its event");
            Ok(())
        }))
        .await?;
        let data = value(u64::from(round) + 1);
        let events = watchers.iter_mut().map(async |watcher| watcher.data_changed(path).await.map(|()| Instant::now()));
        let start = Instant::now();
        let (_, arrivals) = futures::try_join!(writer.call(Request::Set(path, &data)), try_join_all(events))?;
        rounds.record(round, &arrivals.into_iter().map(|arrival| arrival - start).collect::<Vec<_>>());
    }
    try_join_all(watchers.into_iter().map(Connection::close)).await?;
    writer.call(Request::Delete(path)).await?;
    writer.close().await?;
    Ok(rounds.report())
}

pub async fn list_children(options: &Options) -> Result<Value> {
    let mut connection = Connection::open(options.servers[0]).await?;
    let path = &connection.create_own_znode().await?;
    change_children(&mut connection, path, 0..options.count, Change::Create(Mode::Persistent)).await?;
    let mut rounds = Rounds::default();
    for round in 0..=options.rounds {
        let start = Instant::now();
        let mut reply = connection.call(Request::List(path)).await?;
        rounds.record(round, &[start.elapsed()]);
        let numbers = (0..reply.i32()?).map(|_| Ok(str::from_utf8(reply.buffer()?)?.parse()?));
        let mut numbers = numbers.collect::<Result<Vec<u64>>>()?;
        numbers.sort_unstable();
        ensure!(numbers.into_iter().eq(0..options.count), "the list of {path} is not what was created");
    }
    change_children(&mut connection, path, 0..options.count, Change::Delete).await?;
    connection.call(Request::Delete(path)).await?;
    connection.close().await?;
    Ok(rounds.report())
}

/// Times closing a session until another session on its server sees all its ephemerals gone.
pub async fn close_session(options: &Options) -> Result<Value> {
    let mut rounds = Rounds::default();
    for round in 0..=options.rounds {
        let mut owner = Connection::open(options.servers[0]).await?;
        let path = &owner.create_own_znode().await?;
        change_children(&mut owner, path, 0..options.count, Change::Create(Mode::Ephemeral)).await?;
        let mut witness = Connection::open(options.servers[0]).await?;
        ensure!(witness.read_back(path).await?.children == options.count, "{path} lacks ephemerals");
        let start = Instant::now();
        owner.close().await?;
        ensure!(witness.read_back(path).await?.children == 0, "ephemerals of {path} outlived their session");
        rounds.record(round, &[start.elapsed()]);
        witness.call(Request::Delete(path)).await?;
        witness.close().await?;
    }
    Ok(rounds.report())
}

pub async fn fill(options: &FillOptions) -> Result<Value> {
    let FillOptions { servers, root, count } = options;
    let mut connections = try_join_all(servers.iter().copied().map(Connection::open)).await?;
    connections[0].call(Request::Create(root, b"", Mode::Persistent)).await?;
    try_join_all(connections.into_iter().zip(0..).map(async |(mut connection, first)| {
        for folder in (first..count.div_ceil(CHILDREN_PER_FOLDER)).step_by(servers.len()) {
            let (path, size) = (child(root, folder), CHILDREN_PER_FOLDER.min(count - folder * CHILDREN_PER_FOLDER));
            connection.call(Request::Create(&path, b"", Mode::Persistent)).await?;
            change_children(&mut connection, &path, 0..size, Change::Create(Mode::Persistent)).await?;
        }
        connection.close().await
    }))
    .await?;
    Ok(json!({ "succeeded": count, "refused": 0 }))
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    Create(Mode),
    Delete,
}

/// Creates or deletes numbered children, many to a request.
pub(super) async fn change_children(
    connection: &mut Connection,
    parent: &str,
    numbers: Range<u64>,
    change: Change,
) -> Result<()> {
    connection.pipeline(&mut Multis { parent, numbers, change }, MULTIS_IN_FLIGHT).await
}

struct Multis<'a> {
    parent: &'a str,
    numbers: Range<u64>,
    change: Change,
}

impl Script for Multis<'_> {
    fn send(&mut self, _: u64, outbox: &mut Outbox) -> bool {
        let numbers = self.numbers.by_ref().take(ZNODES_PER_MULTI);
        let children: Vec<_> = numbers.map(|number| (child(self.parent, number), value(number))).collect();
        let items = children.iter().map(|(path, data)| match self.change {
            Change::Create(mode) => Request::Create(path, data, mode),
            Change::Delete => Request::Delete(path),
        });
        if !children.is_empty() {
            outbox.push(Request::Multi(&items.collect::<Vec<_>>()));
        }
        !children.is_empty()
    }

    /// A multi succeeds or fails as a whole, so its first item tells.
    fn check(&mut self, _: u64, mut reply: Reply, _: Instant, _: Instant) -> Result<()> {
        reply.item().map(drop)
    }
}
