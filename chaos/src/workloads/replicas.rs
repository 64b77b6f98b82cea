//! Inserts and merges, and reads each replica's parts and queue.

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::table::Table;
use super::{Actor, Script};
use crate::clients::{Answer, Failure, http};
use crate::cluster::FOUNDERS;
use crate::history::{Call, Part, Reply};

const TABLE: Table = Table::new("replicated", 4, 2);

pub struct Replicas;

async fn read_replica(actor: &Actor<'_>) -> Answer<Reply> {
    let (server, filter) = (actor.http(), format!("WHERE database = 'default' AND table = '{}'", TABLE.name));
    let request = async {
        let queue = http::query(server, "", &format!("SELECT queue_size FROM system.replicas {filter}")).await?;
        let queue_size = queue.parse().map_err(|_| Failure::unexpected(&queue))?;
        let sql = format!("SELECT name, hash_of_all_files FROM system.parts {filter} AND active ORDER BY name");
        let parts = http::pairs(&http::query(server, "", &sql).await?)?;
        Ok(Reply::Replica {
            parts: parts.into_iter().map(|(name, checksum)| Part { name, checksum }).collect(),
            queue_size,
        })
    };
    actor.ask(Call::ReadReplica, request).await
}

#[async_trait(?Send)]
impl Script for Replicas {
    async fn set_up(&self, actor: &mut Actor) -> Result<()> {
        TABLE.create(actor).await
    }

    async fn act(&self, actor: &mut Actor) -> Answer<()> {
        match actor.random.u8(..10) {
            0 => TABLE.optimize(actor).await,
            1 | 2 => read_replica(actor).await.map(drop),
            _ => TABLE.insert(actor).await,
        }
    }

    async fn finish(&self, actor: &mut Actor) -> Result<()> {
        let mut replicas = Vec::new();
        for node in 0..FOUNDERS {
            actor.node = Some(node);
            replicas.push(read_replica(actor).await?);
        }
        let is_settled = |it: &Reply| *it == replicas[0] && matches!(it, Reply::Replica { queue_size: 0, .. });
        ensure!(replicas.iter().all(is_settled), "the replicas differ, or have work queued");
        Ok(())
    }
}
