//! Keeper writes: each connection sets a znode of its own, with a fixed number of requests in flight.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use futures::future::try_join_all;
use serde_json::Value;
use zookeeper_client::{Acls, Client, CreateMode};

use crate::Shape;
use crate::tally::Tally;

const VALUE_BYTES: usize = 100;
/// Long enough that a saturated server does not lose its sessions.
const SESSION_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub shape: Shape,
    /// Requests that each connection has sent and not yet had answered
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    in_flight: u32,
}

pub async fn run(options: &Options) -> Result<Value> {
    let writers = try_join_all(options.shape.server_of_each_client().map(Writer::connect)).await?;

    let start = Instant::now();
    let (end, in_flight) = (start + options.shape.duration, options.in_flight as usize);
    let tasks = writers.iter().cloned().map(|writer| tokio::spawn(writer.write_until(end, in_flight)));
    let tallies = try_join_all(tasks).await?.into_iter().collect::<Result<Vec<_>>>()?;
    let elapsed = start.elapsed();

    // Each znode is read back through the next connection, which is to another server.
    for ((writer, tally), reader) in writers.iter().zip(&tallies).zip(writers.iter().cycle().skip(1)) {
        reader.client.sync(&writer.path).await?;
        let (data, stat) = reader.client.get_data(&writer.path).await?;
        let writes = tally.succeeded();
        ensure!(stat.version as u64 == writes, "{} has version {} after {writes} sets", writer.path, stat.version);
        ensure!(data == value(writes), "{} does not hold the last value set", writer.path);
    }
    Ok(tallies.into_iter().fold(Tally::default(), Tally::merge).report(elapsed))
}

/// What a znode holds at a version.
fn value(version: u64) -> [u8; VALUE_BYTES] {
    let mut value = [0; VALUE_BYTES];
    fastrand::Rng::with_seed(version).fill(&mut value);
    value
}

#[derive(Clone)]
struct Writer {
    client: Client,
    path: String,
}

impl Writer {
    async fn connect(server: SocketAddr) -> Result<Writer> {
        // The client otherwise assumes the newest server, and uses requests that older ones lack.
        let connector = Client::connector().with_session_timeout(SESSION_TIMEOUT).with_server_version(3, 4, 0);
        let client = connector.connect(&server.to_string()).await?;
        let path = format!("/load-{}", client.session_id());
        client.create(&path, &value(0), &CreateMode::Persistent.with_acls(Acls::anyone_all())).await?;
        Ok(Writer { client, path })
    }

    async fn write_until(self, end: Instant, in_flight: usize) -> Result<Tally> {
        let mut tally = Tally::default();
        // A set is sent at the call, and replies come in the order of the requests.
        let mut waiting = VecDeque::with_capacity(in_flight);
        let mut version = 0;
        loop {
            let now = Instant::now();
            while now < end && waiting.len() < in_flight {
                version += 1;
                waiting.push_back((now, self.client.set_data_internally(&self.path, &value(version), None)?));
            }
            let Some((sent, reply)) = waiting.pop_front() else { return Ok(tally) };
            reply.await?;
            tally.succeed(sent.elapsed());
        }
    }
}
