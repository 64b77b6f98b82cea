//! Inserts beside mutations that each append their id to an array, so that a row tells which it has been through, how
//! often and in what order.

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::table::{RECENT_IDS, Table};
use super::{Actor, Script};
use crate::clients::Answer;
use crate::cluster::FOUNDERS;
use crate::history::Call;

const TABLE: Table = Table { more_columns: ", marks Array(Int64)", more_values: "\t[]", ..Table::new("mutated", 2, 2) };
/// A mutation names the batches this far before and after its own id, which keeps the arrays short.
const REACH: i64 = 20;

pub struct Mutations;

async fn mutate(actor: &mut Actor<'_>) -> Answer<()> {
    let id = actor.next_id();
    let (first, last) = (id - REACH, id + REACH);
    let doom = if actor.random.u8(..10) == 0 { ", missing = 1" } else { "" };
    let sql = format!(
        "ALTER TABLE {{table}} UPDATE marks = arrayConcat(marks, [toInt64({id})]){doom} \
         WHERE id BETWEEN {first} AND {last}"
    );
    TABLE.change(actor, Call::Mutate { id, first, last }, &sql).await
}

#[async_trait(?Send)]
impl Script for Mutations {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        TABLE.create(actor).await
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        match actor.random.u8(..12) {
            0 | 1 => mutate(actor).await,
            2..5 => {
                actor.move_on();
                TABLE.scan(actor, actor.last_id() - RECENT_IDS, "marks").await.map(drop)
            }
            _ => TABLE.insert(actor).await,
        }
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        let mut ends = Vec::new();
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            TABLE.settle(actor).await?;
            ends.push(TABLE.scan(actor, 0, "marks").await?);
        }
        ensure!(ends.iter().all(|it| *it == ends[0]), "the replicas differ");
        Ok(())
    }
}
