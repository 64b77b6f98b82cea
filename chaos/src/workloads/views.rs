//! Inserts into the source of a chain of materialized views, and reads any table of the chain on any replica.

use anyhow::Result;
use async_trait::async_trait;

use super::table::{FRESH, Table};
use super::{Actor, Script};
use crate::clients::{Answer, http};
use crate::cluster::FOUNDERS;
use crate::history::{Call, Reply};

const SOURCE: Table = Table::new("viewed", 4, 2);
const TARGET: Table = Table::new("viewed_copy", 4, 2);
/// The second view fails on every batch whose id this divides.
const DOOMED: i64 = 23;

pub struct Views;

/// The source for 0, and else that view.
async fn list(actor: &Actor<'_>, view: usize) -> Answer<()> {
    let (call, sql) = match view {
        0 => (Call::List { fresh: true }, "SELECT id, count() FROM viewed GROUP BY id"),
        1 => (Call::ListView { view }, "SELECT id, count() FROM viewed_copy GROUP BY id"),
        _ => (Call::ListView { view }, "SELECT id, sum(pieces) FROM viewed_sums GROUP BY id"),
    };
    let request =
        async { Ok(Reply::counted(http::pairs(&http::query(actor.http(), FRESH, sql).await?)?, SOURCE.rows)) };
    actor.ask(call, request).await.map(drop)
}

#[async_trait(?Send)]
impl Script for Views {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        SOURCE.create(actor).await?;
        TARGET.create(actor).await?;
        let sums = format!(
            "viewed_sums ON CLUSTER default ENGINE = SummingMergeTree ORDER BY id \
             AS SELECT id, count() AS pieces FROM viewed_copy WHERE throwIf(id % {DOOMED} = 0) = 0 GROUP BY id"
        );
        for view in ["copier ON CLUSTER default TO viewed_copy AS SELECT id, piece, slot FROM viewed", &sums] {
            http::change(actor.http(), "", &format!("CREATE MATERIALIZED VIEW IF NOT EXISTS {view}")).await?;
        }
        Ok(())
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        let view = actor.random.usize(..6);
        if view >= 3 {
            return SOURCE.insert(actor).await;
        }
        actor.move_on();
        list(actor, view).await
    }

    /// A read must show what any earlier one did, so going round shows that all tables are equal on all nodes.
    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        SOURCE.insert_on_each_node(actor).await?;
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            for view in 0..3 {
                list(actor, view).await?;
            }
        }
        actor.node = Some(0);
        Ok(list(actor, 0).await?)
    }
}
