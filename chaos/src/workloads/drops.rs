//! Drops partitions beside inserts, their retries, merges and mutations.

use anyhow::Result;
use async_trait::async_trait;

use super::table::{FRESH, Table};
use super::{Actor, Script};
use crate::clients::{Answer, http};
use crate::cluster::FOUNDERS;
use crate::history::{Call, Reply};

const TABLE: Table = Table::new("dropped", 4, 2);

pub struct Drops;

async fn list(actor: &Actor<'_>, slot: u64) -> Answer<()> {
    let sql = format!("SELECT id, count() FROM {} WHERE slot = {slot} GROUP BY id", TABLE.name);
    let request = async {
        let counts = http::pairs(&http::query(actor.http(), FRESH, &sql).await?)?;
        Ok(Reply::counted(counts, TABLE.rows / TABLE.partitions))
    };
    actor.ask(Call::ListPartition { slot }, request).await.map(drop)
}

#[async_trait(?Send)]
impl Script for Drops {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        TABLE.create(actor).await
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        let slot = actor.random.u64(..TABLE.partitions);
        match actor.random.u8(..40) {
            0 => TABLE.change(actor, Call::Drop { slot: None }, "TRUNCATE TABLE {table}").await,
            1..5 => {
                let sql = format!("ALTER TABLE {{table}} DROP PARTITION {slot}");
                TABLE.change(actor, Call::Drop { slot: Some(slot) }, &sql).await
            }
            // It matches no row, and yet replaces every part, as a merge would.
            5 => TABLE.change(actor, Call::Optimize, "ALTER TABLE {table} DELETE WHERE id < 0").await,
            6 => TABLE.optimize(actor).await,
            7..20 => {
                actor.move_on();
                list(actor, slot).await
            }
            _ => TABLE.insert(actor).await,
        }
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        TABLE.insert_on_each_node(actor).await?;
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            TABLE.settle(actor).await?;
            for slot in 0..TABLE.partitions {
                list(actor, slot).await?;
            }
        }
        Ok(())
    }
}
