//! The leader's care of the member list: one change at a time, each decided from the list as it then is.

use std::io;
use std::sync::Arc;

use openraft::ChangeMembers;
use openraft::async_runtime::WatchReceiver;
use tokio::time::sleep;

use super::Node;
use crate::peer::Card;
use crate::raft::types::{MemberRecord, Membership};
use crate::status::NodeId;
use crate::timing::TICK;

/// Members beyond these are learners.
pub(super) const VOTERS: usize = 3;

type Change = ChangeMembers<NodeId, MemberRecord>;

fn next_change(members: &Membership, applicant: Option<Card>, is_caught_up: impl Fn(NodeId) -> bool) -> Option<Change> {
    if members.get_joint_config().len() > 1 {
        // An earlier leader got half way. Any change completes it.
        return Some(Change::AddVoterIds([].into()));
    }
    let is_voter = |id| members.voter_ids().any(|voter| voter == id);
    if let Some(Card { id, record, .. }) = applicant {
        let old_self = members.nodes().find(|(_, listed)| listed.peer_address == record.peer_address);
        match (members.get_node(&id), old_self) {
            (Some(listed), _) if *listed == record => {}
            (Some(_), _) => return Some(Change::SetNodes([(id, record)].into())),
            // The applicant's disk was wiped. Its old id will never answer again, so no quorum is lost with it.
            (None, Some((&old, _))) if is_voter(old) => return Some(Change::RemoveVoters([old].into())),
            (None, Some((&old, _))) => return Some(Change::RemoveNodes([old].into())),
            (None, None) => return Some(Change::AddNodes([(id, record)].into())),
        }
    }
    let learner = members.nodes().map(|(id, _)| *id).find(|&id| !is_voter(id) && is_caught_up(id))?;
    (members.voter_ids().count() < VOTERS).then(|| Change::AddVoterIds([learner].into()))
}

pub(super) async fn run(node: Arc<Node>) -> io::Result<()> {
    // Under load no learner is ever level, so it counts as caught up once it has what was applied a tick ago.
    let mut applied = None;
    loop {
        sleep(TICK).await;
        let applicant = node.applicant.lock().take();
        if node.monitor.leadership().is_none() {
            applied = None;
            continue;
        }
        let metrics = node.monitor.metrics.borrow_watched().clone();
        let goal = std::mem::replace(&mut applied, metrics.last_applied);
        let matched = |id| metrics.replication.as_ref().and_then(|all| *all.get(&id)?);
        let is_caught_up = |id| goal.is_some() && matched(id) >= goal;
        if let Some(change) = next_change(metrics.membership_config.membership(), applicant, is_caught_up) {
            tracing::info!(?change, "changing the members");
            if let Err(error) = node.raft.change_membership(change, false).await {
                tracing::warn!(%error, "cannot change the members yet");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(address: NodeId) -> MemberRecord {
        MemberRecord { peer_address: address.to_string(), ..MemberRecord::default() }
    }

    /// The nodes 1 to 4, each at the address of its id.
    fn members(voters: &[&[NodeId]]) -> Membership {
        let voters = voters.iter().map(|ids| ids.iter().copied().collect()).collect();
        Membership::new(voters, (1..=4).map(|id| (id, record(id))).collect::<std::collections::BTreeMap<_, _>>())
            .unwrap()
    }

    #[test]
    fn an_applicant_displaces_only_its_old_self() {
        let change = |id, address| {
            let card = Card { id, record: record(address), cluster: None, peers: vec![], leader_address: None };
            next_change(&members(&[&[1, 2, 3]]), Some(card), |_| true)
        };
        assert_eq!(change(3, 3), None);
        assert_eq!(change(3, 2), Some(Change::SetNodes([(3, record(2))].into())));
        assert_eq!(change(9, 3), Some(Change::RemoveVoters([3].into())));
        assert_eq!(change(9, 4), Some(Change::RemoveNodes([4].into())));
        assert_eq!(change(9, 9), Some(Change::AddNodes([(9, record(9))].into())));
    }

    #[test]
    fn only_a_learner_that_has_caught_up_fills_a_vacancy() {
        assert_eq!(next_change(&members(&[&[1, 2]]), None, |id| id < 3), None);
        assert_eq!(next_change(&members(&[&[1, 2]]), None, |id| id != 3), Some(Change::AddVoterIds([4].into())));
    }
}
