//! Whole disks lose power, fill up and are replaced.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

use super::{EVERY_NODE, Effect, Strike};
use crate::catalog::{node_name, node_names};
use crate::cluster::Disk;

const REFILL_INTERVAL: Duration = Duration::from_millis(200);

impl Strike<'_> {
    /// Mostly all nodes, since a survivor would cover for a missing sync.
    pub(super) async fn cut_power(&mut self) -> Result<Effect> {
        let nodes = if self.random.u8(..4) == 0 { vec![self.victim().await] } else { EVERY_NODE.to_vec() };
        let were_running = self.cluster.kill(&nodes).await?;
        let mut has_lost_writes = false;
        // In turn: a process that is being started for one disk would briefly inherit another's open directory.
        for &node in &nodes {
            has_lost_writes |= self.cluster.on_disk(node, Disk::cut_power).await?;
        }
        if nodes.len() == 1 {
            self.hold().await;
        }
        self.cluster.start(&nodes).await?;
        let is_real = were_running && has_lost_writes;
        Ok(Effect { is_real, description: format!("cut the power of {}", node_names(&nodes)) })
    }

    /// A node may stop on a failed write. It is then started again, as its service manager would do.
    pub(super) async fn fill_disk(&mut self) -> Result<Effect> {
        let (node, end, mut is_real) = (self.victim().await, Instant::now() + self.hold, false);
        while Instant::now() < end {
            is_real |= self.cluster.on_disk(node, Disk::fill).await?;
            sleep(REFILL_INTERVAL).await;
        }
        self.cluster.on_disk(node, Disk::free).await?;
        let exit = self.cluster.exit_of(node);
        if let Some(crash) = exit.as_ref().filter(|exit| !exit.contains("(exit status: 1)")) {
            bail!("{crash}");
        }
        let sequel = if exit.is_some() { ", which stopped" } else { "" };
        self.cluster.start(&[node]).await?;
        Ok(Effect { is_real, description: format!("filled the disk of {}{sequel}", node_name(node)) })
    }

    pub(super) async fn wipe(&mut self) -> Result<Effect> {
        let node = self.victim().await;
        self.wipe_node(node).await
    }

    /// Whatever the node acknowledges while its parts reach no one else is lost with its disk.
    pub(super) async fn strand_and_wipe(&mut self) -> Result<Effect> {
        let (node, network) = (self.victim().await, &self.cluster.network);
        let hindered = network.hindered();
        network.strand(Some(node));
        self.hold().await;
        let wiped = self.wipe_node(node).await;
        network.strand(None);
        let Effect { is_real, description } = wiped?;
        let description = format!("let no part leave {}, and then {description}", node_name(node));
        Ok(Effect { is_real: is_real && network.hindered() > hindered, description })
    }

    async fn wipe_node(&self, node: usize) -> Result<Effect> {
        let is_real = self.cluster.kill(&[node]).await?;
        tokio::fs::remove_dir_all(self.cluster.data_dir(node)).await?;
        self.hold().await;
        self.cluster.start(&[node]).await?;
        Ok(Effect { is_real, description: format!("wiped {}", node_name(node)) })
    }
}
