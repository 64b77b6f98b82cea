//! Inserts batches on any replica, and counts each batch's rows on any replica.

use anyhow::Result;
use async_trait::async_trait;

use super::table::{DEADLINES, Table};
use super::{Actor, Script};
use crate::clients::{Answer, http};
use crate::cluster::FOUNDERS;
use crate::history::{Call, Reply};

pub struct Rows {
    table: Table,
    reads_sequentially: bool,
    /// Of ten rounds.
    reads: u8,
}

pub const INSERTS: Rows = Rows { table: Table::new("inserts", 3, 1), reads_sequentially: false, reads: 2 };
pub const ATOMIC_INSERTS: Rows =
    Rows { table: Table::new("atomic_inserts", 12, 6), reads_sequentially: false, reads: 6 };
pub const SEQUENTIAL_READS: Rows =
    Rows { table: Table::new("sequential_reads", 2, 2), reads_sequentially: true, reads: 6 };

impl Rows {
    async fn count(&self, actor: &Actor<'_>) -> Answer<Reply> {
        let settings = format!("{DEADLINES}&select_sequential_consistency={}", u8::from(self.reads_sequentially));
        let sql = format!("SELECT id, count() FROM {} GROUP BY id", self.table.name);
        Ok(Reply::counted(http::pairs(&http::query(actor.http(), &settings, &sql).await?)?, self.table.rows))
    }
}

#[async_trait(?Send)]
impl Script for Rows {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        self.table.create(actor).await
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        if actor.random.u8(..10) >= self.reads {
            return self.table.insert(actor).await;
        }
        actor.move_on();
        actor.ask(Call::List { fresh: self.reads_sequentially }, self.count(actor)).await.map(drop)
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        self.table.insert_on_each_node(actor).await?;
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            let request = async {
                self.table.sync(actor).await?;
                self.count(actor).await
            };
            actor.ask(Call::List { fresh: true }, request).await?;
        }
        Ok(())
    }
}
