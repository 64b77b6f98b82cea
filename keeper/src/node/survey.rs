//! What a node that is not a working member makes of its peers' answers.
//!
//! One node founds, and only once every peer reports an empty disk. The others are bound to the cluster by the first
//! call that names their id, before they vote or take an entry. So a disk that has done either never reports empty.

use std::collections::BTreeSet;
use std::io;

use super::identity::Founders;
use crate::peer::Card;
use crate::status::ClusterId;

pub(super) const SUPERSEDED: &str = "this node's cluster has been recovered on another node: to join the recovered \
    cluster, start with an empty data directory and --join";

const REMOVED: &str =
    "this node has been removed from its cluster: to add it again, start it with an empty data directory and --join";

const HOW_TO_JOIN: &str = "To join that cluster, start with an empty data directory and --join";

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Found(Founders),
    /// With the addresses of the leaders that are known.
    Apply(BTreeSet<String>),
    Wait(String),
    Stop(String),
}

pub(super) struct Survey<'a> {
    pub own: &'a Card,
    /// `--join`, while it is still to be checked against the node's own cluster.
    pub join: Option<&'a str>,
    /// What each address that the node knows of has answered.
    pub answers: &'a [(String, io::Result<Card>)],
}

impl Survey<'_> {
    fn cards(&self) -> impl Iterator<Item = &Card> {
        self.answers.iter().filter_map(|(_, card)| card.as_ref().ok())
    }

    fn cards_of(&self, cluster: ClusterId) -> impl Iterator<Item = &Card> {
        self.cards().chain([self.own]).filter(move |card| card.cluster == Some(cluster))
    }

    fn is_replaced(&self, cluster: ClusterId) -> bool {
        self.cards().chain([self.own]).any(|card| card.replaced.contains(&cluster))
    }

    /// The cluster of the node at `address`, unless that has been replaced.
    fn cluster_at(&self, address: &str) -> Option<ClusterId> {
        let (_, card) = self.answers.iter().find(|(asked, _)| asked == address)?;
        card.as_ref().ok()?.cluster.filter(|&cluster| !self.is_replaced(cluster))
    }

    /// The card with the newest member list of the node's own cluster.
    pub fn best_informed(&self) -> Option<&Card> {
        self.best_informed_of(self.own.cluster?)
    }

    fn best_informed_of(&self, cluster: ClusterId) -> Option<&Card> {
        self.cards_of(cluster).max_by_key(|card| card.members_at)
    }

    pub fn decide(&self) -> Step {
        let own = self.own;
        let running = || self.answers.iter().find_map(|(address, _)| self.cluster_at(address));
        let Some(cluster) = own.cluster.or_else(|| self.cluster_at(self.join?)).or_else(running) else {
            return self.founding();
        };
        let objection = if own.cluster.is_some() { self.estrangement(cluster) } else { self.namesake(cluster) };
        let leaders = self.cards_of(cluster).filter_map(|card| card.leader_address.clone());
        objection.map_or_else(|| Step::Apply(leaders.collect()), Step::Stop)
    }

    /// Why a node with data cannot go on.
    fn estrangement(&self, cluster: ClusterId) -> Option<String> {
        let own = self.own;
        if self.is_replaced(cluster) {
            return Some(SUPERSEDED.into());
        }
        let newest = self.best_informed()?;
        if own.listed_at.is_some() && newest.members_at > own.listed_at && !newest.members.contains_key(&own.id) {
            return Some(REMOVED.into());
        }
        // A member that was wiped and has founded a cluster of its own is the odd one out, and not this node.
        let is_member = |address: &str| newest.members.values().any(|member| member.peer_address == address);
        let foreign = |address: &str| self.cluster_at(address).filter(|&other| other != cluster);
        if let Some(join) = self.join.filter(|&join| foreign(join).is_some() && !is_member(join)) {
            return Some(format!("this node's data belongs to another cluster than {join}. {HOW_TO_JOIN} {join}"));
        }
        let is_most = |count: usize| count * 2 > own.peers.len();
        let strangers: Vec<_> = self.strangers().filter(|(peer, _)| !is_member(peer)).collect();
        let is_ours = |peer: &&String| is_member(peer) || self.cluster_at(peer) == Some(cluster);
        // Clusters of one would never all be seen at once, since each stops as soon as it has seen the others.
        let has_rival = strangers.iter().any(|(_, card)| card.peers == own.peers);
        let is_odd = is_most(strangers.len()) || (has_rival && !is_most(own.peers.iter().filter(is_ours).count()));
        let (peer, _) = strangers.first().filter(|_| is_odd)?;
        Some(format!(
            "this node's data belongs to another cluster than {peer}, one of its --peers. {HOW_TO_JOIN} {peer}"
        ))
    }

    /// Those of `--peers` that belong to another cluster than this node.
    pub fn strangers(&self) -> impl Iterator<Item = (&String, &Card)> {
        let is_foreign = |peer| self.cluster_at(peer).zip(self.own.cluster).is_some_and(|(theirs, own)| theirs != own);
        let answers = self.answers.iter().filter(move |(peer, _)| self.own.peers.contains(peer) && is_foreign(peer));
        answers.filter_map(|(peer, card)| Some((peer, card.as_ref().ok()?)))
    }

    fn namesake(&self, cluster: ClusterId) -> Option<String> {
        let (own, newest) = (&self.own.record, self.best_informed_of(cluster)?);
        let other = newest.members.values().find(|it| it.name == own.name && it.peer_address != own.peer_address)?;
        let advice = "choose another --name, or remove that member";
        Some(format!("the node at {} is already called {}: {advice}", other.peer_address, own.name))
    }

    fn founding(&self) -> Step {
        let own = self.own;
        if own.only_joins {
            let addresses: Vec<_> = self.answers.iter().map(|(address, _)| address.as_str()).collect();
            return Step::Wait(format!("a member of the cluster to answer at {}", addresses.join(" or ")));
        }
        for (address, card) in self.answers {
            match card {
                Err(error) => return Step::Wait(format!("the peer {address} to answer ({error})")),
                Ok(card) if card.only_joins => {
                    return Step::Wait(format!("the cluster that the peer {address} is trying to join"));
                }
                Ok(card) if card.peers != own.peers => {
                    let theirs = card.peers.join(",");
                    return Step::Wait(format!("the peer {address} to have the same --peers (it has \"{theirs}\")"));
                }
                Ok(_) => {}
            }
        }
        // By address, not by id, so that a disk wiped in the meantime cannot make a second founder.
        let founder = self.cards().min_by_key(|card| &card.record.peer_address).unwrap_or(own);
        if founder.id != own.id {
            return Step::Wait(format!("the peer {} to found the cluster", founder.record.peer_address));
        }
        Step::Found(self.cards().chain([own]).map(|card| (card.id, card.record.clone())).collect())
    }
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
            ..Card::default()
        }
    }

    fn step_of(own: usize, cards: [Option<Card>; 3]) -> Step {
        let answers = cards.clone().map(|card| card.ok_or(io::Error::other("down")));
        let answers: Vec<_> = ["a", "b", "c"].map(String::from).into_iter().zip(answers).collect();
        Survey { own: cards[own].as_ref().unwrap(), join: None, answers: &answers }.decide()
    }

    #[test]
    fn only_the_first_of_all_empty_peers_founds() {
        let empty = || ["a", "b", "c"].map(|address| Some(card(address, None)));
        assert!(matches!(step_of(0, empty()), Step::Found(founders) if founders.len() == 3));
        assert_eq!(step_of(1, empty()), Step::Wait("the peer a to found the cluster".into()));
        let alone = Survey { own: &card("a", None), join: None, answers: &[] };
        assert!(matches!(alone.decide(), Step::Found(founders) if founders.len() == 1));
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
    fn no_cluster_is_founded_by_or_with_a_node_that_knows_of_one() {
        let cards = || [card("a", None), card("b", None), Card { only_joins: true, ..card("c", None) }].map(Some);
        assert!((0..3).all(|own| matches!(step_of(own, cards()), Step::Wait(_))));
    }

    #[test]
    fn a_recovered_cluster_outranks_the_majority_of_the_old() {
        let with = |first| [first, card("b", Some(1)), Card { replaced: vec![1], ..card("c", Some(2)) }].map(Some);
        assert_eq!(step_of(0, with(card("a", Some(1)))), Step::Stop(SUPERSEDED.into()));
        assert_eq!(step_of(2, with(card("a", Some(1)))), Step::Apply(["leader-2".into()].into()));
        assert_eq!(step_of(0, with(card("a", None))), Step::Apply(["leader-2".into()].into()));
    }

    #[test]
    fn only_a_later_list_shows_a_removal() {
        let with = |members_at| {
            let own = Card { listed_at: Some(5), ..card("a", Some(1)) };
            step_of(0, [Some(own), Some(Card { members_at, ..card("b", Some(1)) }), None])
        };
        assert_eq!(with(Some(4)), Step::Apply(["leader-1".into()].into()));
        assert_eq!(with(Some(6)), Step::Stop(REMOVED.into()));
    }

    #[test]
    fn peers_that_are_each_a_cluster_stop_unless_they_are_members() {
        let other = |address, cluster| Some(Card { peers: Vec::new(), ..card(address, Some(cluster)) });
        let stops = |cards| matches!(step_of(0, cards), Step::Stop(_));
        let own = card("a", Some(1));
        assert!(stops([Some(own.clone()), other("b", 2), other("c", 3)]));
        assert!(stops([Some(own.clone()), Some(card("b", Some(2))), None]));
        assert!(!stops([Some(own.clone()), other("b", 2), None]));
        let members = ["a", "b", "c"].map(|address| card(address, None)).map(|it| (it.id, it.record)).into();
        assert!(!stops([Some(Card { members, ..own }), other("b", 2), other("c", 3)]));
    }

    #[test]
    fn the_odd_one_out_stops_and_the_majority_does_not() {
        let cards = || [("a", 1), ("b", 2), ("c", 2)].map(|(address, cluster)| Some(card(address, Some(cluster))));
        assert!(matches!(step_of(0, cards()), Step::Stop(_)));
        assert_eq!(step_of(1, cards()), Step::Apply(["leader-2".into()].into()));
    }
}
