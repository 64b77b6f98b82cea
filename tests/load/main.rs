//! Puts one workload on a keeper or on a table's replicas, checks the outcome, and prints one line of JSON.
//!
//! It speaks only the public protocols, so rafthouse and its peers get the same load. It runs on one thread, to leave
//! the other cores to the system under test.

mod http;
mod inserts;
mod keeper;
mod tally;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Parser};
use futures::FutureExt;

use crate::keeper::{bulk, outage, traffic};

/// How long after its planned end a run is given up, so that a stuck server cannot hang the benchmark.
const OVERTIME_MAX: Duration = Duration::from_secs(120);
/// What a fill of millions of znodes is expected to stay within.
const FILL_TIME: Duration = Duration::from_secs(300);

#[derive(Parser)]
#[command(about)]
enum Workload {
    /// Keeps a keeper busy with one kind of request
    Keeper(traffic::Options),
    /// Times a set until every watcher of the znode has its event
    Watchers(bulk::Options),
    /// Times listing a znode's children
    Children(bulk::Options),
    /// Times closing a session that has ephemerals
    Ephemerals(bulk::Options),
    /// Creates a large tree
    Fill(bulk::FillOptions),
    /// Times the longest wait for a set while a fault is caused
    Outage(outage::Options),
    /// Inserts rows through ClickHouse's HTTP interface
    Inserts(inserts::Options),
}

#[derive(Args)]
struct Shape {
    /// The servers; clients are spread over them in this order
    #[arg(long, required = true, value_delimiter = ',')]
    servers: Vec<SocketAddr>,
    /// The number of connections
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    clients: u32,
    /// How long to keep sending
    #[arg(long = "seconds", value_name = "SECONDS", value_parser = parse_seconds)]
    duration: Duration,
}

impl Shape {
    fn server_of_each_client(&self) -> impl Iterator<Item = SocketAddr> {
        self.servers.iter().copied().cycle().take(self.clients as usize)
    }
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let workload = Workload::parse();
    let (planned, run) = match &workload {
        Workload::Keeper(options) => (options.shape.duration, traffic::run(options).boxed_local()),
        Workload::Watchers(options) => (Duration::ZERO, bulk::notify_watchers(options).boxed_local()),
        Workload::Children(options) => (Duration::ZERO, bulk::list_children(options).boxed_local()),
        Workload::Ephemerals(options) => (Duration::ZERO, bulk::close_session(options).boxed_local()),
        Workload::Fill(options) => (FILL_TIME, bulk::fill(options).boxed_local()),
        Workload::Outage(options) => (Duration::ZERO, outage::run(options).boxed_local()),
        Workload::Inserts(options) => (options.shape.duration, inserts::run(options).boxed_local()),
    };
    let report = tokio::time::timeout(planned + OVERTIME_MAX, run)
        .await
        .with_context(|| format!("the servers had not caught up {OVERTIME_MAX:?} after the run's end"))??;
    println!("{report}");
    Ok(())
}
