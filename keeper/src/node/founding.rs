//! How a node comes to be a member: it founds a cluster with its peers, or applies to the one that they have.
//!
//! One node founds, and only once every peer reports an empty disk. The others are bound to the cluster by the first
//! call that names their id, before they vote or take an entry. So a disk that has done either never reports empty.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use futures::future::join_all;
use openraft::async_runtime::WatchReceiver;
use tokio::time::sleep;

use super::Node;
use super::identity::Founders;
use super::membership::VOTERS;
use crate::peer::{Card, Hello};
use crate::raft::types::Membership;
use crate::timing::TICK;

/// What each of `--peers` answered.
type Survey<'a> = [(&'a str, io::Result<Card>)];

#[derive(Debug, PartialEq)]
enum Step {
    Found(Founders),
    /// With the addresses of the leaders that are known.
    Apply(BTreeSet<String>),
    Wait(String),
    Stop(String),
}

fn decide(own: &Card, survey: &Survey) -> Step {
    let cards = || survey.iter().filter_map(|(_, card)| card.as_ref().ok());
    if own.cluster.is_some() {
        let is_majority = |cluster| cards().filter(|card| card.cluster == cluster).count() * 2 > survey.len();
        if cards().any(|card| card.cluster.is_some() && card.cluster != own.cluster && is_majority(card.cluster)) {
            let advice = "correct --peers, or start with an empty data directory to join them";
            return Step::Stop(format!("this node's data belongs to another cluster than most of its peers: {advice}"));
        }
    }
    if let Some(cluster) = own.cluster.or_else(|| cards().find_map(|card| card.cluster)) {
        let members = cards().chain([own]).filter(|card| card.cluster == Some(cluster));
        return Step::Apply(members.filter_map(|card| card.leader_address.clone()).collect());
    }
    for (address, card) in survey {
        match card {
            Err(error) => return Step::Wait(format!("the peer {address} to answer ({error})")),
            Ok(card) if card.peers != own.peers => {
                let theirs = card.peers.join(",");
                return Step::Wait(format!("the peer {address} to have the same --peers (it has \"{theirs}\")"));
            }
            Ok(_) => {}
        }
    }
    // By address, not by id, so that a disk wiped in the meantime cannot make a second founder.
    let founder = cards().min_by_key(|card| &card.record.peer_address).unwrap_or(own);
    if founder.id != own.id {
        return Step::Wait(format!("the peer {} to found the cluster", founder.record.peer_address));
    }
    Step::Found(cards().chain([own]).map(|card| (card.id, card.record.clone())).collect())
}

pub(super) async fn run(node: Arc<Node>) -> io::Result<()> {
    initialize(&node).await?;
    loop {
        if is_listed(&node) && node.monitor.has_quorum() {
            wait_for(&node, None);
        } else {
            take_step(&node).await?;
        }
        sleep(TICK).await;
    }
}

/// Whether the cluster knows this node by its present name and addresses.
fn is_listed(node: &Node) -> bool {
    let metrics = node.monitor.metrics.borrow_watched();
    metrics.committed_membership_config.get_node(&node.monitor.id) == Some(&node.monitor.record)
}

async fn take_step(node: &Node) -> io::Result<()> {
    let answers = join_all(node.config.peers.iter().map(|address| node.dialer.ask(address, &Hello::Inquire))).await;
    let survey: Vec<_> = node.config.peers.iter().map(String::as_str).zip(answers).collect();
    let own = node.card();
    match decide(&own, &survey) {
        Step::Found(founders) => {
            tracing::info!(members = founders.len(), "founding the cluster");
            node.identity.settle(node.environment.random.next_u64(), founders).await?;
            wait_for(node, None);
            initialize(node).await?;
        }
        Step::Apply(leaders) => {
            wait_for(node, own.cluster.is_none().then(|| "the leader of the peers' cluster to admit this node".into()));
            if !is_listed(node) {
                let hello = Hello::Apply(own);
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
    let voters = ids.into_iter().take(VOTERS).collect();
    let membership = Membership::new(vec![voters], founders).map_err(io::Error::other)?;
    node.raft.initialize(membership).await.map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raft::types::MemberRecord;

    fn card(address: &str, cluster: Option<u64>) -> Card {
        Card {
            id: 1000 - u64::from(address.as_bytes()[0]),
            record: MemberRecord { peer_address: address.into(), ..MemberRecord::default() },
            cluster,
            peers: ["a", "b", "c"].map(String::from).into(),
            leader_address: cluster.map(|cluster| format!("leader-{cluster}")),
        }
    }

    fn step_of(own: usize, cards: [Option<Card>; 3]) -> Step {
        let answers = cards.clone().map(|card| card.ok_or(io::Error::other("down")));
        decide(cards[own].as_ref().unwrap(), &["a", "b", "c"].into_iter().zip(answers).collect::<Vec<_>>())
    }

    #[test]
    fn only_the_first_of_all_empty_peers_founds() {
        let empty = || ["a", "b", "c"].map(|address| Some(card(address, None)));
        assert!(matches!(step_of(0, empty()), Step::Found(founders) if founders.len() == 3));
        assert_eq!(step_of(1, empty()), Step::Wait("the peer a to found the cluster".into()));
        assert!(matches!(decide(&card("a", None), &[]), Step::Found(founders) if founders.len() == 1));
    }

    #[test]
    fn a_silent_peer_or_another_list_holds_up_the_founding() {
        let with = |third| step_of(0, [Some(card("a", None)), Some(card("b", None)), third]);
        assert_eq!(with(None), Step::Wait("the peer c to answer (down)".into()));
        let stranger = Card { peers: vec!["c".into()], ..card("c", None) };
        assert_eq!(with(Some(stranger)), Step::Wait("the peer c to have the same --peers (it has \"c\")".into()));
        assert_eq!(with(Some(card("c", Some(7)))), Step::Apply(["leader-7".into()].into()));
    }

    #[test]
    fn the_odd_one_out_stops_and_the_majority_does_not() {
        let cards = || [("a", 1), ("b", 2), ("c", 2)].map(|(address, cluster)| Some(card(address, Some(cluster))));
        assert!(matches!(step_of(0, cards()), Step::Stop(_)));
        assert_eq!(step_of(1, cards()), Step::Apply(["leader-2".into()].into()));
    }
}
