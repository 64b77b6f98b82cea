//! Inserts with retries into a Distributed table whose key is `rand()`, and reads where each row went.
//!
//! One shard is the last founder and the other is the rest. A fault may wipe any node, so each also keeps a replica of
//! the other shard's table, under a name that the Distributed table does not use.

use anyhow::Result;
use async_trait::async_trait;

use super::table::{RECENT_IDS, Table};
use super::{Actor, Script};
use crate::clients::{Answer, http};
use crate::cluster::FOUNDERS;

const TABLE: Table = Table::new("spread", 6, 2);
const SHARD: &str = "[_shard_num]";

pub struct Distributed;

#[async_trait(?Send)]
impl Script for Distributed {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        let create = |name: &str, engine: &str| {
            format!(
                "CREATE TABLE IF NOT EXISTS {name} ON CLUSTER default (id Int64, piece UInt64, slot UInt64) {engine}"
            )
        };
        let replica = |shard: &str| {
            let path = format!("{}/{{{shard}}}", TABLE.keeper_path());
            let engine = format!("ENGINE = ReplicatedMergeTree('{path}', '{{replica}}') PARTITION BY slot ORDER BY id");
            create(shard, &engine)
        };
        for sql in [
            "CREATE CLUSTER IF NOT EXISTS halves (SHARD (n1, n2), SHARD (n3))".into(),
            replica("own_shard"),
            replica("other_shard"),
            create(TABLE.name, "ENGINE = Distributed(halves, default, own_shard, rand())"),
        ] {
            http::change(actor.http(), "", &sql).await?;
        }
        Ok(())
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        if actor.random.u8(..3) > 0 {
            return TABLE.insert(actor).await;
        }
        actor.move_on();
        TABLE.scan(actor, actor.last_id() - RECENT_IDS, SHARD).await.map(drop)
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        TABLE.insert_on_each_node(actor).await?;
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            TABLE.scan(actor, 0, SHARD).await?;
        }
        Ok(())
    }
}
