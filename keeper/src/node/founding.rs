//! How a node comes to be a member, and learns that it no longer is one.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use futures::future::join_all;
use openraft::async_runtime::WatchReceiver;
use tokio::time::sleep;

use super::Node;
use super::survey::{Step, Survey};
use crate::peer::{Card, Hello};
use crate::raft::types::Membership;
use crate::timing::TICK;

pub(super) async fn run(node: Arc<Node>) -> io::Result<()> {
    initialize(&node).await?;
    let mut remembered = node.remembered_peers.clone();
    let mut is_first = true;
    loop {
        let own = node.card();
        note_if_listed(&node, &own).await?;
        let others: Vec<_> = other_members(&node).collect();
        if own.members.contains_key(&own.id) && remembered.as_ref() != Some(&others) {
            node.store.remember_peers(others.clone()).await?;
            remembered = Some(others.clone());
        }
        // A member outlives the node that it joined through, whose address may pass to another cluster.
        let join = node.config.join.as_deref().filter(|_| is_first || others.is_empty());
        if is_first || join.is_some() || !is_listed(&node) || !node.monitor.has_quorum() {
            let told = node.config.peers.iter().chain(&node.config.join).chain(remembered.iter().flatten());
            take_step(&node, told.cloned().chain(others).collect(), join).await?;
        } else {
            wait_for(&node, None);
        }
        is_first = false;
        sleep(TICK).await;
    }
}

fn other_members(node: &Node) -> impl Iterator<Item = String> {
    node.monitor.members().into_iter().filter(|member| member.id != node.monitor.id).map(|member| member.peer_address)
}

/// Whether the cluster knows this node by its present name and addresses.
fn is_listed(node: &Node) -> bool {
    let metrics = node.monitor.metrics.borrow_watched();
    metrics.committed_membership_config.get_node(&node.monitor.id) == Some(&node.monitor.record)
}

async fn note_if_listed(node: &Node, informant: &Card) -> io::Result<()> {
    match informant.members_at.filter(|_| informant.members.contains_key(&node.monitor.id)) {
        Some(index) => node.identity.note_listed(index).await,
        None => Ok(()),
    }
}

async fn take_step(node: &Node, addresses: BTreeSet<String>, join: Option<&str>) -> io::Result<()> {
    let answers = join_all(addresses.iter().map(|address| node.dialer.ask(address, &Hello::Inquire))).await;
    let answers: Vec<_> = addresses.into_iter().zip(answers).collect();
    let own = node.card();
    let survey = Survey { own: &own, join, answers: &answers };
    if let Some(informant) = survey.best_informed() {
        note_if_listed(node, informant).await?;
    }
    match survey.decide() {
        Step::Found(founders) => {
            tracing::info!(members = founders.len(), "founding the cluster");
            node.identity.settle(node.environment.random.next_u64(), founders).await?;
            wait_for(node, None);
            initialize(node).await?;
        }
        Step::Apply(leaders) => {
            wait_for(node, own.cluster.is_none().then(|| "the cluster's leader to admit this node".into()));
            if !is_listed(node) {
                let hello = Hello::Apply(Box::new(node.card()));
                // Whatever comes of it, it is repeated until the node is listed.
                join_all(leaders.iter().map(|address| node.dialer.ask(address, &hello))).await;
            }
        }
        Step::Wait(reason) => wait_for(node, Some(reason)),
        Step::Stop(reason) => return Err(io::Error::other(reason)),
    }
    Ok(())
}

fn wait_for(node: &Node, reason: Option<String>) {
    let mut waiting_for = node.monitor.waiting_for.lock();
    if let Some(reason) = reason.as_ref().filter(|_| reason != *waiting_for) {
        tracing::info!("waiting for {reason}");
    }
    *waiting_for = reason;
}

/// Gives Raft its first members, if this node is the founder and has not yet done so.
async fn initialize(node: &Node) -> io::Result<()> {
    let founders = node.identity.founders().await;
    if founders.is_empty() || node.raft.is_initialized().await.map_err(io::Error::other)? {
        return Ok(());
    }
    let mut ids: Vec<_> = founders.keys().copied().collect();
    ids.sort_by_key(|id| &founders[id].peer_address);
    let voters = ids.into_iter().take(node.config.voters.into()).collect();
    let membership = Membership::new(vec![voters], founders).map_err(io::Error::other)?;
    node.raft.initialize(membership).await.map_err(io::Error::other)
}
