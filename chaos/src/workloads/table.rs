//! A replicated table that is filled in batches, each with an id of its own.

use anyhow::Result;

use super::Actor;
use crate::clients::{Answer, Failure, http};
use crate::cluster::FOUNDERS;
use crate::history::Call;

/// Deadlines under the client's own, so that it hears what the server makes of a fault.
pub const DEADLINES: &str = "insert_quorum_timeout=2500&receive_timeout=3";
/// Keeps every retry well inside the five minutes for which a table remembers an insert.
const ATTEMPTS_MAX: usize = 10;

pub struct Table {
    pub name: &'static str,
    /// Rows in a batch.
    pub rows: u64,
    /// Partitions that each batch touches.
    pub partitions: u64,
}

impl Table {
    pub fn keeper_path(&self) -> String {
        format!("/chaos/tables/{}", self.name)
    }

    /// Inserts make small parts and merges make wide ones, so faults meet both.
    pub async fn create(&self, actor: &Actor<'_>) -> Result<()> {
        let Table { name, rows, .. } = self;
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {name} ON CLUSTER default (id Int64, piece UInt64, slot UInt64) \
             ENGINE = ReplicatedMergeTree('{}', '{{replica}}') PARTITION BY slot ORDER BY (id, piece) \
             SETTINGS min_bytes_for_wide_part = 0, min_rows_for_wide_part = {}",
            self.keeper_path(),
            rows + 1
        );
        http::query(actor.http(), "", &sql).await?;
        Ok(())
    }

    fn statement(&self, id: i64) -> String {
        let rows = (0..self.rows).map(|piece| format!("{id}\t{piece}\t{}\n", piece % self.partitions));
        format!("INSERT INTO {} FORMAT TabSeparated\n{}", self.name, rows.collect::<String>())
    }

    /// One attempt at a good batch, on the actor's node.
    pub async fn insert_here(&self, actor: &Actor<'_>) -> Answer<()> {
        let id = actor.next_id();
        actor.tell(Call::Add { id }, http::query(actor.http(), DEADLINES, &self.statement(id))).await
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
            2..15 => settings += &format!("&insert_deduplication_token={id}"),
            _ => {}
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

    pub async fn sync(&self, actor: &Actor<'_>) -> Answer<()> {
        http::query(actor.http(), DEADLINES, &format!("SYSTEM SYNC REPLICA {}", self.name)).await.map(drop)
    }

    pub async fn optimize(&self, actor: &mut Actor<'_>) -> Answer<()> {
        actor.move_on();
        actor.tell(Call::Optimize, http::query(actor.http(), DEADLINES, &format!("OPTIMIZE TABLE {}", self.name))).await
    }
}
