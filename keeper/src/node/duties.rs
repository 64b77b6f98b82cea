//! What a node does at every tick.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use tokio::time::{Instant, sleep};

use super::Node;
use super::expiry::Expiry;
use super::proposer::Proposer;
use crate::raft::types::Vote;
use crate::state::Command;
use crate::timing::{ELECTION_TIMEOUT_MAX, TICK};

pub(super) async fn run(node: Arc<Node>) -> io::Result<()> {
    let mut duties = Duties { node: &node, leading: None, unfollowed: Duration::ZERO, snapshot_index: None };
    let mut served_under = None;
    loop {
        let start = Instant::now();
        sleep(TICK).await;
        // Time in which this node was stalled, and could hear no one, counts against no one.
        let elapsed = start.elapsed().min(TICK * 3);
        node.monitor.metrics.borrow_watched().running_state.clone().map_err(io::Error::other)?;
        if node.shared.local.lock().machine.has_displaced(node.identity.origin) {
            node.condemn("the keeper's directory is older than one that this node has run with").await?;
        }
        let is_serving = node.monitor.is_serving();
        node.shared.local.lock().clients.set_serving(is_serving);
        let leader = node.monitor.leader_address().or(served_under.clone()).filter(|_| node.monitor.is_serving());
        match &leader {
            _ if leader == served_under => {}
            Some(leader) => tracing::info!("the keeper's leader is {leader}"),
            None => tracing::warn!("the keeper has no quorum, and serves no clients"),
        }
        served_under = leader;
        node.log.write_committed();
        duties.expire_sessions(elapsed).await;
        duties.reap().await;
        duties.pause_heartbeats(elapsed);
        duties.save_and_trim().await?;
    }
}

struct Duties<'a> {
    node: &'a Node,
    leading: Option<(Vote, Expiry)>,
    /// How long this node has been a leader without a quorum.
    unfollowed: Duration,
    snapshot_index: Option<u64>,
}

impl Duties<'_> {
    async fn expire_sessions(&mut self, elapsed: Duration) {
        let heard = std::mem::take(&mut *self.node.heard.lock());
        let leadership = self.node.monitor.leadership();
        if leadership != self.leading.as_ref().map(|(vote, _)| *vote) {
            self.leading = leadership.map(|vote| (vote, Expiry::default()));
        }
        let Some((_, expiry)) = &mut self.leading else { return };
        let expired = {
            let local = self.node.shared.local.lock();
            let sessions =
                local.machine.sessions().iter().map(|(id, record)| (*id, record.generation, record.timeout()));
            expiry.advance(elapsed, sessions, &heard)
        };
        if !expired.is_empty() {
            tracing::debug!(?expired, "expiring sessions");
            // Proposed again at each tick until it is applied.
            Proposer::new(self.node).propose(Command::Expire(expired)).await;
        }
    }

    /// Like an expiry, a reaping is proposed again at each tick until it is applied.
    async fn reap(&self) {
        if self.leading.is_none() {
            return;
        }
        let now_ms = self.node.environment.clock.now_ms();
        let due = self.node.shared.local.lock().machine.reapable(now_ms);
        if !due.is_empty() {
            Proposer::new(self.node).propose(Command::Reap(due)).await;
        }
    }

    /// A leader that reaches only a minority would keep it from voting for anyone else, so it falls silent by turns.
    /// openraft's own probe does so as soon as the lease ends, which would make an election of every short stall.
    fn pause_heartbeats(&mut self, elapsed: Duration) {
        let is_unfollowed = self.node.raft.is_leader() && self.leading.is_none();
        self.unfollowed = if is_unfollowed { self.unfollowed + elapsed } else { Duration::ZERO };
        let turn = self.unfollowed.as_millis() / (ELECTION_TIMEOUT_MAX * 3).as_millis();
        let (switches, is_on) = (self.node.raft.runtime_config(), turn.is_multiple_of(2));
        if switches.is_heartbeat_enabled() != is_on {
            switches.heartbeat(is_on);
        }
    }

    /// The log is kept back to the snapshot before the last, so that a slight lag costs no transfer.
    async fn save_and_trim(&mut self) -> io::Result<()> {
        let Node { raft, monitor, snapshots, config, .. } = self.node;
        let index = monitor.metrics.borrow_watched().snapshot.map(|id| id.index);
        if index != self.snapshot_index
            && let Some(previous) = std::mem::replace(&mut self.snapshot_index, index)
        {
            raft.trigger().purge_log(previous).await.map_err(io::Error::other)?;
        }
        let is_wanted = monitor.dialer.wants_snapshot.swap(false, Ordering::Relaxed);
        if is_wanted || snapshots.is_due(config.snapshot_after_bytes) {
            raft.trigger().snapshot().await.map_err(io::Error::other)?;
        }
        Ok(())
    }
}
