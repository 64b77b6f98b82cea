//! The clocks of single processes jump and drift.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::{EVERY_NODE, Effect, Strike};
use crate::catalog::node_name;
use crate::clients::{http, patiently};
use crate::cluster::{Clock, FOUNDERS};

/// Past a session's timeout, past the time for which a table remembers an insert, and a month.
const JUMPS_S: [i64; 3] = [30, 7_200, 2_592_000];
const FAST: f64 = 1.25;
const SLOW: f64 = 0.8;
/// Long enough for the drift to be measured with a clock of whole seconds.
const DRIFT_TIME: Duration = Duration::from_secs(8);

impl Strike<'_> {
    pub(super) async fn jump_clocks(&mut self) -> Result<Effect> {
        let mut jumps = Vec::new();
        for node in EVERY_NODE {
            let seconds = JUMPS_S[self.random.usize(..JUMPS_S.len())] * if self.random.bool() { 1 } else { -1 };
            self.cluster.move_clock(node, seconds)?;
            jumps.push((node, seconds));
        }
        let mut is_real = true;
        for &(node, seconds) in &jumps {
            let has_jumped = async || {
                ensure!((self.clock_error(node).await? - seconds as f64).abs() < 10.0);
                Ok(())
            };
            is_real &= patiently(has_jumped).await.is_ok();
        }
        self.hold().await;
        EVERY_NODE.iter().try_for_each(|node| self.cluster.move_clock(*node, 0))?;
        let jumps: Vec<_> =
            jumps.iter().map(|(node, seconds)| format!("{} by {seconds:+} s", node_name(*node))).collect();
        Ok(Effect { is_real, description: format!("moved the clock of {}", jumps.join(", ")) })
    }

    /// A monotonic clock cannot be set back, so a node is restarted into its drift and out of it.
    pub(super) async fn drift_clocks(&mut self) -> Result<Effect> {
        let fast = self.random.usize(..FOUNDERS);
        let slow = (fast + 1) % FOUNDERS;
        for (node, rate) in [(fast, FAST), (slow, SLOW)] {
            self.cluster.kill(&[node]).await?;
            self.cluster.start_with(node, Some(Clock::Rate(rate))).await?;
            self.cluster.await_service().await?;
        }
        sleep(DRIFT_TIME).await;
        let lead = patiently(async || Ok(self.clock_error(fast).await? - self.clock_error(slow).await?)).await?;
        self.cluster.kill(&[fast, slow]).await?;
        self.cluster.start(&[fast, slow]).await?;
        let (fast, slow) = (node_name(fast), node_name(slow));
        let description = format!("ran {fast} at {FAST} times the speed and {slow} at {SLOW}, to {lead:.0} s apart");
        Ok(Effect { is_real: lead > 1.5, description })
    }

    /// How far ahead the node's wall clock is, to a second.
    async fn clock_error(&self, node: usize) -> Result<f64> {
        let theirs = http::query(self.cluster.ports(node).http(), "", "SELECT toUnixTimestamp(now())").await?;
        Ok(theirs.parse::<f64>()? - SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64())
    }
}
