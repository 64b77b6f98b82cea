//! Creates, renames and drops things ON CLUSTER. The columns of an unreplicated table show each node's own order.

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::definitions::{self, column_command, life, names};
use super::table::DEADLINES;
use super::{Actor, Script};
use crate::clients::{Answer, http};
use crate::cluster::FOUNDERS;
use crate::history::{Call, Reply, Stage};

const CREATE_DATABASE: &str = "CREATE DATABASE IF NOT EXISTS ddl ON CLUSTER default";
const CREATE_JOURNAL: &str =
    "CREATE TABLE IF NOT EXISTS ddl.journal ON CLUSTER default (id Int64) ENGINE = MergeTree ORDER BY id";

pub struct Ddl;

/// Whether no node has run the fifth newest statement. A client that times out and sends more would otherwise outrun the
/// queue on a busy machine. A node that cannot tell is sent the statement, since it is the one that a fault has struck.
pub async fn ddl_queue_is_long(actor: &Actor<'_>) -> bool {
    let children = async |path: &str, rest: &str| {
        let sql = format!("SELECT name FROM system.zookeeper WHERE path = '/rafthouse/ddl{path}' {rest}");
        http::query(actor.http(), "", &sql).await
    };
    match children("", "ORDER BY name DESC LIMIT 1 OFFSET 4").await {
        Ok(entry) if !entry.is_empty() => {
            children(&format!("/{entry}/finished"), "").await.is_ok_and(|it| it.is_empty())
        }
        _ => false,
    }
}

/// None has IF EXISTS or IF NOT EXISTS, so one that runs twice or out of turn fails.
fn statement(id: i64, stage: Stage) -> String {
    let [created, renamed] = names(id);
    let replicated = format!("ReplicatedMergeTree('/chaos/ddl/{id}', '{{replica}}')");
    match (id % 5, stage) {
        (0 | 1, _) => format!("ALTER TABLE ddl.journal ON CLUSTER default {}", column_command(id, stage)),
        (2, Stage::Created) => format!("CREATE DATABASE {created} ON CLUSTER default"),
        (2, Stage::Renamed) => format!("RENAME DATABASE {created} TO {renamed} ON CLUSTER default"),
        (2, Stage::Dropped) => format!("DROP DATABASE {renamed} ON CLUSTER default"),
        (kind, Stage::Created) => {
            let engine = if kind == 3 { "MergeTree" } else { &replicated };
            format!("CREATE TABLE ddl.{created} ON CLUSTER default (id Int64) ENGINE = {engine} ORDER BY id")
        }
        (_, Stage::Renamed) => format!("RENAME TABLE ddl.{created} TO ddl.{renamed} ON CLUSTER default"),
        (_, Stage::Dropped) => format!("DROP TABLE ddl.{renamed} ON CLUSTER default"),
    }
}

async fn read(actor: &Actor<'_>) -> Answer<Reply> {
    let request = async {
        let columns = definitions::read_columns(actor, "journal").await?;
        let mut others = definitions::read(actor, "SELECT name FROM system.tables WHERE database = 'ddl'").await?;
        others.extend(definitions::read(actor, "SHOW DATABASES").await?);
        others.sort();
        Ok(Reply::Definitions { columns, others })
    };
    actor.ask(Call::ReadDefinitions, request).await
}

#[async_trait(?Send)]
impl Script for Ddl {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        for sql in [CREATE_DATABASE, CREATE_JOURNAL] {
            http::change(actor.http(), "", sql).await?;
        }
        Ok(())
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        actor.move_on();
        if ddl_queue_is_long(actor).await {
            return read(actor).await.map(drop);
        }
        let id = actor.next_id();
        for &stage in life(actor) {
            actor.move_on();
            let sql = statement(id, stage);
            let _recorded = actor.tell(Call::Define { id, stage }, http::change(actor.http(), DEADLINES, &sql)).await;
            actor.move_on();
            let _recorded = read(actor).await;
            if actor.is_over() {
                break;
            }
            actor.pause().await;
        }
        Ok(())
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        // A node that has run this has run all before it.
        actor.node = Some(0);
        let hosts = http::change(actor.http(), DEADLINES, CREATE_DATABASE).await?;
        let has_run = |host: &&str| host.split('\t').nth(2) == Some("0");
        ensure!(hosts.lines().filter(has_run).count() == FOUNDERS, "not all nodes follow the queue: {hosts}");
        let mut ends = Vec::new();
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            ends.push(read(actor).await?);
        }
        ensure!(ends.iter().all(|it| *it == ends[0]), "the nodes differ");
        Ok(())
    }
}
