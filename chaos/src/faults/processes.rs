//! Processes die, stop and freeze.

use anyhow::Result;

use super::{EVERY_NODE, Effect, Strike};
use crate::catalog::node_name;

impl Strike<'_> {
    pub(super) async fn end_one(&mut self, signal: libc::c_int, verb: &str) -> Result<Effect> {
        let node = self.victim().await;
        let is_real = self.cluster.end(&[node], signal).await?;
        self.hold().await;
        self.cluster.start(&[node]).await?;
        Ok(Effect { is_real, description: format!("{verb} {}", node_name(node)) })
    }

    /// Nothing happens while all are down, so they return at once.
    pub(super) async fn kill_all(&mut self) -> Result<Effect> {
        let is_real = self.cluster.kill(&EVERY_NODE).await?;
        self.cluster.start(&EVERY_NODE).await?;
        Ok(Effect { is_real, description: "killed all nodes".into() })
    }

    pub(super) async fn pause(&mut self) -> Result<Effect> {
        let node = self.victim().await;
        let is_real = self.cluster.signal(node, libc::SIGSTOP);
        self.hold().await;
        self.cluster.signal(node, libc::SIGCONT);
        Ok(Effect { is_real, description: format!("paused {}", node_name(node)) })
    }
}
