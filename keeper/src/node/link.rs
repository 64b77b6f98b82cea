//! A node's link to the leader. It carries batches and sessions' signs of life there, and word of the quorum back.
//!
//! Whenever a batch may have been lost (a new leader, a broken link, a refusal), all unanswered ones are sent again.
//! The state machine ignores those that it has seen.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::raft::TransferLeaderRequest;
use rafthouse_common::peer::Connection;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep};

use super::Node;
use super::proposer::Proposer;
use crate::op::SessionId;
use crate::peer::{Call, FromLeader, ToLeader};
use crate::raft::types::Vote;
use crate::state::{Batch, Command};
use crate::timing::{ANSWER_TIME_MAX, TICK};

const RETRY_DELAY: Duration = Duration::from_millis(20);

pub(super) async fn run(node: Arc<Node>) -> io::Result<()> {
    let mut metrics = node.raft.server_metrics();
    loop {
        let state = metrics.borrow_and_update().clone();
        let linked = async {
            match state.current_leader {
                Some(leader) if leader == node.monitor.id => lead(&node).await,
                Some(leader) if let Some(record) = state.membership_config.get_node(&leader) => {
                    follow(&node, state.vote, &record.peer_address).await
                }
                _ => std::future::pending().await,
            }
        };
        let changed = async {
            while metrics.changed().await.is_ok() {
                let now = metrics.borrow_watched();
                let is_same_leader = (now.vote, now.current_leader) == (state.vote, state.current_leader);
                if !is_same_leader || now.membership_config.log_id() != state.membership_config.log_id() {
                    return Ok(());
                }
            }
            Err(io::Error::other("Raft has stopped"))
        };
        tokio::select! {
            biased;
            result = changed => result?,
            result = linked => result?,
        }
    }
}

fn ticks() -> Interval {
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

/// Cancel-safe.
async fn next_batch(node: &Node) -> Batch {
    loop {
        if let Some(batch) = node.shared.local.lock().outbox.next_to_send() {
            return batch;
        }
        node.shared.sendable.notified().await;
    }
}

fn take_live_sessions(node: &Node) -> Vec<SessionId> {
    let mut local = node.shared.local.lock();
    let mut sessions = local.clients.take_heard();
    sessions.extend(local.held.keys());
    sessions
}

fn note_quorum(node: &Node) {
    *node.monitor.quorum_at.lock() = Some(Instant::now());
}

/// The leader's link to itself.
async fn lead(node: &Node) -> io::Result<()> {
    let mut ticks = ticks();
    loop {
        let mut proposer = Proposer::new(node);
        node.shared.local.lock().outbox.rewind();
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => {
                    let sessions = take_live_sessions(node);
                    node.heard.lock().extend(sessions);
                    if node.monitor.leadership().is_some() {
                        note_quorum(node);
                    }
                }
                () = proposer.refused() => break,
                batch = next_batch(node) => proposer.propose(Command::Batch(batch)).await,
            }
        }
        sleep(RETRY_DELAY).await;
    }
}

async fn follow(node: &Node, vote: Vote, address: &str) -> io::Result<()> {
    let mut delay = RETRY_DELAY;
    loop {
        match node.dialer.call(address, vote.leader_id.node_id, Call::Link).await {
            Ok(connection) => {
                let result = forward(node, connection).await;
                tracing::debug!(address, ?result, "the link to the leader has ended");
                delay = RETRY_DELAY;
            }
            // Silence is left to Raft's timers: the leader may only be slow.
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
            Err(_) => {
                campaign_early(node, vote).await?;
                delay = (delay + RETRY_DELAY).min(TICK * 2);
            }
        }
        sleep(delay).await;
    }
}

/// Gives up the lease of a leader whose port is closed, and asks for pre-votes. It leads to an election only if a
/// majority has done the same. No read relies on the lease, so ending it early is safe.
async fn campaign_early(node: &Node, vote: Vote) -> io::Result<()> {
    // A transfer that names another node only ends the lease.
    let release = TransferLeaderRequest::new(vote, vote.leader_id.node_id, None);
    node.raft.handle_transfer_leader(release).await.map_err(io::Error::other)?.map_err(io::Error::other)?;
    node.raft.trigger().elect(true).await.map_err(io::Error::other)
}

/// Returns when a batch has been refused.
async fn forward(node: &Node, Connection { mut reader, mut writer }: Connection) -> io::Result<()> {
    node.shared.local.lock().outbox.rewind();
    let (mut ticks, mut answered_at) = (ticks(), Instant::now());
    loop {
        tokio::select! {
            biased;
            message = reader.receive() => match message? {
                FromLeader::Refused => return Ok(()),
                FromLeader::HasQuorum(has_quorum) => {
                    answered_at = Instant::now();
                    if has_quorum && node.monitor.is_led() {
                        note_quorum(node);
                    }
                }
            },
            _ = ticks.tick() => {
                if answered_at.elapsed() > ANSWER_TIME_MAX {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                writer.queue(&ToLeader::Report(take_live_sessions(node)))?;
            }
            // Only the process that the leader calls may write under this id: a copy's batch would displace it.
            batch = next_batch(node), if node.found.lock().is_none() => writer.queue(&ToLeader::Batch(batch))?,
            flushed = writer.flush(), if writer.queued_size() > 0 => flushed?,
        }
    }
}

/// The leader's end.
pub(super) async fn serve(node: &Node, Connection { mut reader, mut writer }: Connection) -> io::Result<()> {
    let mut proposer = Proposer::new(node);
    loop {
        tokio::select! {
            biased;
            () = proposer.refused() => writer.send(&FromLeader::Refused).await?,
            message = reader.receive() => match message? {
                ToLeader::Batch(batch) => proposer.propose(Command::Batch(batch)).await,
                ToLeader::Report(sessions) => {
                    node.heard.lock().extend(sessions);
                    writer.send(&FromLeader::HasQuorum(node.monitor.leadership().is_some())).await?;
                }
            },
        }
    }
}
