//! A replicated table that is filled in batches, each with an id of its own.

use anyhow::{Result, ensure};

use super::Actor;
use super::ddl::ddl_queue_is_long;
use crate::clients::{Answer, Failure, http};
use crate::cluster::FOUNDERS;
use crate::history::{Call, Reply, Row};

/// Deadlines under the client's own, so that it hears what the server makes of a fault.
pub const DEADLINES: &str = "insert_quorum_timeout=2500&receive_timeout=3&distributed_ddl_task_timeout=3";
/// For a read that misses nothing that was acknowledged.
pub const FRESH: &str =
    "receive_timeout=3&select_sequential_consistency=1&fallback_to_stale_replicas_for_distributed_queries=0";
/// How many ids back a scan under load reads, so that the history grows no faster than the run.
pub const RECENT_IDS: i64 = 40;
/// Keeps every retry well inside the five minutes for which a table remembers an insert.
const ATTEMPTS_MAX: usize = 10;
/// A client starts no mutation behind this many. Parts that await one are not merged, so a backlog feeds itself.
const BACKLOG_MAX: usize = 2;

pub struct Table {
    pub name: &'static str,
    /// Rows in a batch.
    pub rows: u64,
    /// Partitions that each batch touches.
    pub partitions: u64,
    /// Further columns, each after a comma.
    pub more_columns: &'static str,
    /// Their values, each after a tab. `{id}` stands for the batch's.
    pub more_values: &'static str,
    /// A hash of an insert's content does not outlast a change of its columns.
    pub needs_tokens: bool,
}

impl Table {
    pub const fn new(name: &'static str, rows: u64, partitions: u64) -> Table {
        Table { name, rows, partitions, more_columns: "", more_values: "", needs_tokens: false }
    }

    pub fn keeper_path(&self) -> String {
        format!("/chaos/tables/{}", self.name)
    }

    /// Inserts make small parts and merges make wide ones, so faults meet both.
    pub async fn create(&self, actor: &Actor<'_>) -> Result<()> {
        let Table { name, rows, more_columns, .. } = self;
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {name} ON CLUSTER default (id Int64, piece UInt64, slot UInt64{more_columns}) \
             ENGINE = ReplicatedMergeTree('{}', '{{replica}}') PARTITION BY slot ORDER BY (id, piece) \
             SETTINGS min_bytes_for_wide_part = 0, min_rows_for_wide_part = {}",
            self.keeper_path(),
            rows + 1
        );
        http::query(actor.http(), "", &sql).await?;
        Ok(())
    }

    fn statement(&self, id: i64) -> String {
        let more = self.more_values.replace("{id}", &id.to_string());
        let rows = (0..self.rows).map(|piece| format!("{id}\t{piece}\t{}{more}\n", piece % self.partitions));
        format!("INSERT INTO {} FORMAT TabSeparated\n{}", self.name, rows.collect::<String>())
    }

    /// One attempt at a good batch on each.
    pub async fn insert_on_each_node(&self, actor: &mut Actor<'_>) -> Answer<()> {
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            let id = actor.next_id();
            actor.tell(Call::Add { id }, http::query(actor.http(), DEADLINES, &self.statement(id))).await?;
        }
        Ok(())
    }

    /// Inserts a batch, trying other replicas as a client would. Some batches are bad, and some are sent again
    /// although they were acknowledged.
    pub async fn insert(&self, actor: &mut Actor<'_>) -> Answer<()> {
        let id = actor.next_id();
        let mut sql = self.statement(id);
        let mut settings = DEADLINES.to_owned();
        match actor.random.u8(..30) {
            0 => sql += "a last row\tthat is\tnot numbers\n",
            1 => settings += &format!("&insert_quorum={}", FOUNDERS + 1),
            _ => {}
        }
        if self.needs_tokens || actor.random.bool() {
            settings += &format!("&insert_deduplication_token={id}");
        }
        let mut attempts = 0;
        loop {
            actor.move_on();
            attempts += 1;
            let answer = actor.tell(Call::Add { id }, http::query(actor.http(), &settings, &sql)).await;
            let tries_again = match answer {
                Ok(()) => actor.random.u8(..6) == 0,
                Err(Failure::Refused(_)) => actor.random.bool(),
                Err(Failure::Unknown(_)) => true,
            };
            if !tries_again || attempts == ATTEMPTS_MAX || actor.is_over() {
                return answer;
            }
        }
    }

    /// Records a statement that changes the table, on any node. `{table}` stands for its name, at times ON CLUSTER.
    pub async fn change(&self, actor: &mut Actor<'_>, call: Call, sql: &str) -> Answer<()> {
        actor.move_on();
        if !matches!(call, Call::Drop { .. }) && self.unfinished_mutations(actor).await?.len() >= BACKLOG_MAX {
            return Err(Failure::Refused("it was not sent".into()));
        }
        let is_queued = actor.random.u8(..4) == 0 && !ddl_queue_is_long(actor).await;
        let cluster = if is_queued { " ON CLUSTER default" } else { "" };
        let sql = sql.replace("{table}", &format!("{}{cluster}", self.name));
        let settings = format!("{DEADLINES}&mutations_sync={0}&alter_sync={0}", actor.random.u8(..3));
        actor.tell(call, http::change(actor.http(), &settings, &sql)).await
    }

    /// Records the rows of the batches from `first` on. `marks` is an expression of an array.
    pub async fn scan(&self, actor: &Actor<'_>, first: i64, marks: &str) -> Answer<Reply> {
        let sql = format!("SELECT id, piece, {marks} FROM {} WHERE id >= {first} FORMAT JSONCompactEachRow", self.name);
        let request = async {
            let settings = format!("{FRESH}&output_format_json_quote_64bit_integers=0");
            let text = http::query(actor.http(), &settings, &sql).await?;
            let rows = text.lines().map(|line| serde_json::from_str(line).map_err(|_| Failure::unexpected(line)));
            let mut rows = rows.collect::<Answer<Vec<Row>>>()?;
            rows.sort();
            Ok(Reply::Rows { rows, batch: self.rows })
        };
        actor.ask(Call::Scan { first }, request).await
    }

    /// Fails unless the actor's replica has followed the log and finished every mutation.
    pub async fn settle(&self, actor: &Actor<'_>) -> Result<()> {
        self.sync(actor).await?;
        let unfinished = self.unfinished_mutations(actor).await?;
        ensure!(unfinished.is_empty(), "mutations are unfinished: {unfinished:?}");
        Ok(())
    }

    async fn unfinished_mutations(&self, actor: &Actor<'_>) -> Answer<Vec<String>> {
        let sql = format!("SELECT command FROM system.mutations WHERE table = '{}' AND NOT is_done", self.name);
        Ok(http::query(actor.http(), "", &sql).await?.lines().map(String::from).collect())
    }

    pub async fn sync(&self, actor: &Actor<'_>) -> Answer<()> {
        http::query(actor.http(), DEADLINES, &format!("SYSTEM SYNC REPLICA {}", self.name)).await.map(drop)
    }

    pub async fn optimize(&self, actor: &mut Actor<'_>) -> Answer<()> {
        actor.move_on();
        actor.tell(Call::Optimize, http::query(actor.http(), DEADLINES, &format!("OPTIMIZE TABLE {}", self.name))).await
    }
}
