//! Changes a table's columns beside inserts. Two columns hold the batch's id: one changes its type, and one its name.
//! Others come and go. They are MATERIALIZED, so that an insert fits every definition.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::definitions::{self, column_command, life};
use super::table::{FRESH, Table};
use super::{Actor, Script};
use crate::clients::{Answer, Failure, http};
use crate::cluster::FOUNDERS;
use crate::history::{Call, Reply};

const TABLE: Table = Table {
    more_columns: ", retyped Int32 COMMENT '0', named_0 Int64",
    more_values: "\t{id}\t{id}",
    needs_tokens: true,
    ..Table::new("altered", 2, 2)
};
/// The column's comment is the id of the last change, which has chosen the type.
const TYPES: [&str; 3] = ["Int32", "String", "Int64"];
/// The two are registers, with these keys.
const TYPE: u64 = 0;
const NAME: u64 = 1;

pub struct Alters;

fn type_for(id: i64) -> &'static str {
    TYPES[id as usize % TYPES.len()]
}

/// Gives -1, which nobody writes, for a type that does not go with its comment.
async fn read_register(actor: &Actor<'_>, key: u64) -> Answer<i64> {
    let (value, pattern) = if key == TYPE { ("comment", "retyped") } else { ("substring(name, 7)", "named%") };
    let sql = format!("SELECT {value}, type FROM system.columns WHERE table = 'altered' AND name LIKE '{pattern}'");
    match &http::pairs::<i64, String>(&http::query(actor.http(), "", &sql).await?)?[..] {
        [(id, found)] => Ok(if key == NAME || found == type_for(*id) { *id } else { -1 }),
        other => Err(Failure::unexpected(other)),
    }
}

/// A row with a wrong value does not count.
async fn list(actor: &Actor<'_>) -> Answer<Reply> {
    let request = async {
        let mut counts = BTreeMap::new();
        for row in http::query(actor.http(), FRESH, "SELECT * FROM altered").await?.lines() {
            let fields: Vec<_> = row.split('\t').collect();
            let id = fields[0].parse().map_err(|_| Failure::unexpected(row))?;
            *counts.entry(id).or_default() += u64::from(fields.get(3..) == Some(&[fields[0]; 2][..]));
        }
        Ok(Reply::counted(counts.into_iter().collect(), TABLE.rows))
    };
    actor.ask(Call::List { fresh: true }, request).await
}

async fn alter(actor: &mut Actor<'_>, call: Call, command: &str) -> Answer<()> {
    TABLE.change(actor, call, &format!("ALTER TABLE {{table}} {command}")).await
}

#[async_trait(?Send)]
impl Script for Alters {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        TABLE.create(actor).await
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        actor.move_on();
        match actor.random.u8(..30) {
            0 => {
                let value = actor.next_id();
                let command = format!("MODIFY COLUMN retyped {} COMMENT '{value}'", type_for(value));
                alter(actor, Call::Write { key: TYPE, value }, &command).await
            }
            1 => {
                let (from, to) = (read_register(actor, NAME).await?, actor.next_id());
                let command = format!("RENAME COLUMN named_{from} TO named_{to}");
                alter(actor, Call::CompareAndSet { key: NAME, from, to }, &command).await
            }
            2 => {
                let id = actor.next_id();
                for &stage in life(actor) {
                    alter(actor, Call::Define { id, stage }, &column_command(id, stage)).await?;
                    actor.pause().await;
                }
                Ok(())
            }
            3..11 => list(actor).await.map(drop),
            _ => TABLE.insert(actor).await,
        }
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        TABLE.insert_on_each_node(actor).await?;
        let mut ends = Vec::new();
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            TABLE.settle(actor).await?;
            list(actor).await?;
            for key in [TYPE, NAME] {
                actor.perform(Call::Read { key }, read_register(actor, key), |id| Reply::Number(*id)).await?;
            }
            let request = async {
                let columns = definitions::read_columns(actor, TABLE.name).await?;
                Ok(Reply::Definitions { columns, others: Vec::new() })
            };
            ends.push(actor.ask(Call::ReadDefinitions, request).await?);
        }
        ensure!(ends.iter().all(|it| *it == ends[0]), "the replicas' columns differ");
        Ok(())
    }
}
