//! Whether the cluster serves, as a client can tell.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use futures::future::{join_all, try_join_all};

use super::{Cluster, FOUNDERS};
use crate::catalog::{System, node_name};
use crate::clients::{http, keeper, patiently};

impl Cluster {
    /// The founder that says it leads.
    pub async fn leader(&self) -> Option<usize> {
        let modes = join_all((0..FOUNDERS).map(|node| keeper::mode(self.ports(node).keeper()))).await;
        modes.iter().position(|mode| mode.as_deref() == Some("leader"))
    }

    /// Waits until every founder votes, takes writes and has caught up on every table.
    pub async fn await_service(&self) -> Result<()> {
        let serves = async |node| self.await_node(node).await.with_context(|| node_name(node));
        let exit = patiently(async || (0..FOUNDERS).find_map(|node| self.exit_of(node)).context("all nodes run"));
        tokio::select! {
            served = try_join_all((0..FOUNDERS).map(serves)) => served.map(drop),
            Ok(exit) = exit => bail!(exit),
        }
    }

    async fn await_node(&self, node: usize) -> Result<()> {
        let ports = self.ports(node);
        patiently(async || {
            let mode = keeper::mode(ports.keeper()).await.context("its keeper does not serve")?;
            ensure!(mode == "leader" || mode == "follower", "its keeper is an {mode}");
            keeper::write_through(ports.keeper(), "probe", b"").await.context("its keeper takes no write")
        })
        .await?;
        if self.options.system == System::Zookeeper {
            return Ok(());
        }
        patiently(async || http::get(ports.http(), "/ready").await.context("it is not ready")).await?;
        let sync = async |table: String| {
            let sql = format!("SYSTEM SYNC REPLICA {table}");
            patiently(async || Ok(http::query(ports.http(), "receive_timeout=3", &sql).await?)).await.context(sql)
        };
        try_join_all(patiently(async || self.tables().await).await?.into_iter().map(sync)).await.map(drop)
    }

    /// The replicated tables that hold rows. Those of any founder, since one that was wiped may not have them yet.
    async fn tables(&self) -> Result<BTreeSet<String>> {
        let sql = "SELECT table FROM system.replicas WHERE database = 'default'";
        let lists = (0..FOUNDERS).map(|node| http::query(self.ports(node).http(), "", sql));
        Ok(try_join_all(lists).await?.iter().flat_map(|list| list.lines()).map(String::from).collect())
    }
}
