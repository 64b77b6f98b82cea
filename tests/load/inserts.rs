//! Replicated inserts into a new table, timed until every replica has every acknowledged row.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use clap::Args;
use futures::future::try_join_all;
use serde_json::Value;

use crate::Shape;
use crate::http::Connection;
use crate::tally::Tally;

const COLUMNS: &str = "batch UInt64, time DateTime, user UInt32, url String, value Float64";
/// Batch numbers all have as many digits, so that one can be written over another.
const FIRST_BATCH: u64 = 1_000_000_000;
/// 2024-01-01 00:00:00 UTC.
const FIRST_DAY: u32 = 1_704_067_200;
const DAY_SECONDS: u32 = 86_400;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub shape: Shape,
    /// The table to create on every server, and to drop afterwards
    #[arg(long)]
    table: String,
    /// Rows in each insert
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rows: u32,
    /// Partitions that each insert touches
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    partitions: u32,
    /// The `insert_quorum` setting; 0 is the server's default
    #[arg(long, default_value_t = 0)]
    quorum: u32,
}

pub async fn run(options: &Options) -> Result<Value> {
    let Options { shape, table, .. } = options;
    let engine = format!("ReplicatedMergeTree('/clickhouse/tables/{{shard}}/{table}', '{{replica}}')");
    let create = format!(
        "CREATE TABLE {table} ({COLUMNS}) ENGINE = {engine} PARTITION BY toYYYYMMDD(time) ORDER BY (user, time)"
    );
    on_each(&shape.servers, &create).await?;
    // A replica may become active only some time after its CREATE has returned.
    let active = format!("SELECT active_replicas FROM system.replicas WHERE table = '{table}'");
    wait_for_count(&shape.servers, &active, shape.servers.len() as u64).await?;

    let inserts = Arc::new(Inserts::new(options));
    let connections = try_join_all(shape.server_of_each_client().map(Connection::open)).await?;
    let start = Instant::now();
    let tasks = connections.into_iter().zip(FIRST_BATCH..).map(|(connection, first)| {
        let batches = (first..).step_by(shape.clients as usize);
        tokio::spawn(insert_until(start + shape.duration, connection, inserts.clone(), batches))
    });
    let (mut tally, mut batch_sum) = (Tally::default(), 0);
    for client in try_join_all(tasks).await? {
        let (client_tally, client_sum) = client?;
        tally = tally.merge(client_tally);
        batch_sum += client_sum;
    }
    let rows = tally.succeeded() * u64::from(options.rows);
    wait_for_count(&shape.servers, &format!("SELECT count() FROM {table}"), rows).await?;
    let elapsed = start.elapsed();

    let expected = format!("{rows}\t{}", batch_sum * u64::from(options.rows));
    for answer in on_each(&shape.servers, &format!("SELECT count(), sum(batch) FROM {table}")).await? {
        ensure!(answer == expected, "a replica's count and checksum are {answer:?}, not {expected:?}");
    }
    on_each(&shape.servers, &format!("DROP TABLE {table}")).await?;
    Ok(tally.report(elapsed))
}

async fn on_each(servers: &[SocketAddr], sql: &str) -> Result<Vec<String>> {
    let mut answers = Vec::new();
    for &server in servers {
        answers.push(Connection::open(server).await?.query(sql).await?);
    }
    Ok(answers)
}

/// Also returns the sum of the acknowledged batches' numbers.
async fn insert_until(
    end: Instant,
    mut connection: Connection,
    inserts: Arc<Inserts>,
    batches: impl Iterator<Item = u64>,
) -> Result<(Tally, u64)> {
    let (mut tally, mut batch_sum) = (Tally::default(), 0);
    for batch in batches.take_while(|_| Instant::now() < end) {
        let body = inserts.body(batch);
        let sent = Instant::now();
        match connection.post(&inserts.target, body).await? {
            Ok(_) => {
                tally.succeed(sent.elapsed());
                batch_sum += batch;
            }
            Err(reason) => tally.refuse(reason),
        }
    }
    Ok((tally, batch_sum))
}

async fn wait_for_count(servers: &[SocketAddr], sql: &str, count: u64) -> Result<()> {
    for &server in servers {
        let mut connection = Connection::open(server).await?;
        while connection.query(sql).await?.parse::<u64>()? < count {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
    Ok(())
}

/// Requests that differ only in the batch number of their rows: cheap to make, and never deduplicated.
struct Inserts {
    target: String,
    template: Vec<u8>,
    row_starts: Vec<usize>,
}

impl Inserts {
    fn new(options: &Options) -> Inserts {
        let mut random = fastrand::Rng::with_seed(1);
        let mut template = format!("INSERT INTO {} FORMAT TabSeparated\n", options.table).into_bytes();
        let mut row_starts = Vec::new();
        for row in 0..options.rows {
            let time = FIRST_DAY + row % options.partitions * DAY_SECONDS + random.u32(..DAY_SECONDS);
            let (user, page, value) = (random.u32(..1_000_000), random.u32(..10_000), random.f64() * 100.0);
            row_starts.push(template.len());
            template.extend(format!("{FIRST_BATCH}\t{time}\t{user}\t/catalog/item/{page}\t{value:.2}\n").bytes());
        }
        Inserts { target: format!("/?insert_quorum={}", options.quorum), template, row_starts }
    }

    fn body(&self, batch: u64) -> Bytes {
        let digits = batch.to_string();
        let mut body = self.template.clone();
        for &start in &self.row_starts {
            body[start..start + digits.len()].copy_from_slice(digits.as_bytes());
        }
        body.into()
    }
}
