//! The keeper's members and leader are changed by an operator's commands.

use anyhow::{Context, Result, ensure};

use super::{Effect, Strike};
use crate::catalog::{node_name, node_names};
use crate::clients::{keeper, patiently};
use crate::cluster::{FOUNDERS, NODES_MAX};

impl Strike<'_> {
    pub(super) async fn grow_and_shrink(&mut self) -> Result<Effect> {
        let (cluster, joiners) = (self.cluster, Vec::from_iter(FOUNDERS..NODES_MAX));
        cluster.start(&joiners).await?;
        for &node in &joiners {
            self.await_mode(node, &["leader", "follower"]).await?;
        }
        self.hold().await;
        for &node in &joiners {
            self.command(&["remove", &node_name(node)]).await?;
            cluster.kill(&[node]).await?;
            tokio::fs::remove_dir_all(cluster.data_dir(node)).await?;
        }
        Ok(Effect { is_real: true, description: format!("{} joined, voted and were removed", node_names(&joiners)) })
    }

    pub(super) async fn move_leader(&mut self) -> Result<Effect> {
        let leader = patiently(async || self.cluster.leader().await.context("no node leads")).await?;
        let heir = (leader + self.random.usize(1..FOUNDERS)) % FOUNDERS;
        self.command(&["lead", &node_name(heir)]).await?;
        self.await_mode(heir, &["leader"]).await?;
        Ok(Effect {
            is_real: true,
            description: format!("moved the lead from {} to {}", node_name(leader), node_name(heir)),
        })
    }

    /// A command may meet an election or an earlier change, and is then given again.
    async fn command(&self, arguments: &[&str]) -> Result<()> {
        patiently(async || self.cluster.members(arguments).await).await.map(drop)
    }

    async fn await_mode(&self, node: usize, wanted: &[&str]) -> Result<()> {
        patiently(async || {
            let mode = keeper::mode(self.cluster.ports(node).keeper()).await.unwrap_or("not serving".into());
            ensure!(wanted.contains(&&*mode), "{} is {mode}, not {}", node_name(node), wanted.join(" or "));
            Ok(())
        })
        .await
    }
}
