//! When appends leave for one member.
//!
//! A write waits for a majority's syncs, and for its own node to hear of the commit. Those messages leave at once. So
//! do all others while writes are few, but in a stream of writes they are merged, which spares the member most of its
//! wake-ups and syncs. Only timing is decided here: a wrong guess costs one interval.

use std::collections::VecDeque;
use std::time::Duration;

use openraft::{EntryPayload, LogIdOptionExt, RaftMetrics};
use tokio::time::{Instant, sleep_until};

use super::types::{Append, Types, entry_size};
use crate::state::{Command, Proposal};
use crate::status::NodeId;

/// Appends that no write waits for leave this often, after a first burst.
const INTERVAL: Duration = Duration::from_millis(1);
const BURST: u32 = 4;

/// Merging gains nothing beyond this.
const HELD_SIZE_MAX: usize = 64 << 10;

/// Whether a majority can sync a batch from `origin` without `member`. The origin comes first, since it needs the
/// batch anyway, and then whoever has synced the most, which passes over a member that is down.
pub(super) fn is_spare(metrics: &RaftMetrics<Types>, member: NodeId, origin: NodeId) -> bool {
    let synced = |id| metrics.replication.as_ref().and_then(|synced| *synced.get(&id)?);
    let rank = |id| (id == metrics.id, id == origin, synced(id), id);
    metrics.membership_config.membership().get_joint_config().iter().all(|voters| {
        !voters.contains(&member) || voters.iter().filter(|id| rank(**id) > rank(member)).count() > voters.len() / 2
    })
}

pub(super) struct Pace {
    member: NodeId,
    /// The indexes of the member's own batches that it has not been told are committed.
    own: VecDeque<u64>,
    held: Option<Append>,
    held_size: usize,
    is_awaited: bool,
    /// When the next append that no one awaits may leave. How far it lies in the past is the credit for a burst.
    due: Instant,
}

impl Pace {
    pub fn new(member: NodeId, now: Instant) -> Pace {
        Pace { member, own: VecDeque::new(), held: None, held_size: 0, is_awaited: false, due: now }
    }

    /// Takes the append that follows the last. `is_spare` is [`is_spare`] for an origin.
    pub fn hold(&mut self, append: Append, is_spare: impl Fn(NodeId) -> bool) {
        for entry in &append.entries {
            self.held_size += entry_size(entry);
            let EntryPayload::Normal(Proposal { command: Command::Batch(batch), .. }) = &entry.payload else {
                self.is_awaited = true;
                continue;
            };
            if batch.origin.node == self.member {
                self.own.push_back(entry.log_id.index);
            }
            self.is_awaited = self.is_awaited || batch.origin.node == self.member || !is_spare(batch.origin.node);
        }
        while self.own.pop_front_if(|index| *index < append.leader_commit.next_index()).is_some() {
            self.is_awaited = true;
        }
        match &mut self.held {
            Some(held) => {
                held.entries.extend(append.entries);
                held.leader_commit = append.leader_commit;
            }
            None => self.held = Some(append),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_none()
    }

    /// What is held, if it should leave at once.
    pub fn take_urgent(&mut self) -> Option<Append> {
        if self.is_awaited || self.held_size >= HELD_SIZE_MAX { self.take() } else { None }
    }

    /// What is held, once it is due. Cancel-safe.
    pub async fn take_when_due(&mut self) -> Option<Append> {
        if self.due > Instant::now() {
            sleep_until(self.due).await;
        } else {
            // What other members are awaited for leaves first.
            tokio::task::yield_now().await;
        }
        let now = Instant::now();
        self.due = now + INTERVAL - (now - self.due).min(INTERVAL * (BURST - 1));
        self.take()
    }

    fn take(&mut self) -> Option<Append> {
        (self.is_awaited, self.held_size) = (false, 0);
        self.held.take()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use futures::FutureExt;
    use openraft::StoredMembership;
    use openraft::impls::leader_id_adv::LeaderId;

    use super::*;
    use crate::raft::types::{Entry, LogId, MemberRecord, Membership, Vote};
    use crate::state::{Batch, Origin};

    const LEADER: NodeId = 1;
    const MEMBER: NodeId = 2;
    const OTHER: NodeId = 3;

    fn id(index: u64) -> LogId {
        LogId::new(LeaderId { term: 1, node_id: LEADER }, index)
    }

    /// Has a batch from each of `origins`, after the entry `previous`.
    fn append(previous: u64, origins: &[NodeId], committed: u64) -> Append {
        let entry = |(index, &node)| {
            let origin = Origin { node, run: 1, token: 0 };
            let batch = Batch { origin, number: index, unanswered_from: 0, requests: "x".into() };
            let payload = EntryPayload::Normal(Proposal { time_ms: 0, command: Command::Batch(batch) });
            Entry { log_id: id(index), payload }
        };
        Append {
            vote: Vote::new_committed(1, LEADER),
            prev_log_id: Some(id(previous)),
            leader_commit: Some(id(committed)),
            entries: (previous + 1..).zip(origins).map(entry).collect(),
        }
    }

    #[test]
    fn only_what_a_write_waits_for_is_urgent_and_it_takes_the_rest_along() {
        let mut pace = Pace::new(MEMBER, Instant::now());
        let mut offer = |append, is_spare| {
            pace.hold(append, |_| is_spare);
            pace.take_urgent().map(|it| (it.prev_log_id, it.entries.len(), it.leader_commit))
        };
        let sent = |previous, count, committed| Some((Some(id(previous)), count, Some(id(committed))));
        assert_eq!(offer(append(0, &[OTHER], 0), true), None);
        assert_eq!(offer(append(1, &[], 1), true), None);
        assert_eq!(offer(append(1, &[OTHER, MEMBER], 1), true), sent(0, 3, 1));
        assert_eq!(offer(append(3, &[], 2), true), None);
        assert_eq!(offer(append(3, &[], 3), true), sent(3, 0, 3));
        assert_eq!(offer(append(3, &[LEADER], 3), false), sent(3, 1, 3));
        assert_eq!(offer(append(4, &[OTHER; 300], 4), true), sent(4, 300, 4));
    }

    #[tokio::test]
    async fn what_no_write_waits_for_leaves_when_it_is_due() {
        for (due, is_due) in [(Instant::now(), true), (Instant::now() + Duration::from_secs(3600), false)] {
            let mut pace = Pace::new(MEMBER, due);
            pace.hold(append(0, &[OTHER], 0), |_| true);
            let taken = {
                let mut taking = std::pin::pin!(pace.take_when_due());
                (0..2).find_map(|_| taking.as_mut().now_or_never())
            };
            assert_eq!((taken.flatten().is_some(), pace.is_empty()), (is_due, is_due));
        }
    }

    #[test]
    fn a_majority_is_the_leader_the_origin_and_those_that_have_synced_most() {
        let needed = |voters: &[&[NodeId]], origin| {
            let voters = voters.iter().map(|ids| BTreeSet::from_iter(ids.iter().copied())).collect();
            let members: std::collections::BTreeMap<_, _> = (1..=6).map(|id| (id, MemberRecord::default())).collect();
            let mut metrics = RaftMetrics::<Types>::new_initial(LEADER);
            metrics.membership_config = StoredMembership::new(None, Membership::new(voters, members).unwrap()).into();
            // Node 3 is down.
            metrics.replication = Some((1..=6).map(|node| (node, Some(id(if node == 3 { 5 } else { 9 })))).collect());
            (2..=6).filter(|member| !is_spare(&metrics, *member, origin)).collect::<Vec<_>>()
        };
        assert_eq!(needed(&[&[1, 2, 3]], 3), [3]);
        assert_eq!(needed(&[&[1, 2, 3]], LEADER), [2]);
        assert_eq!(needed(&[&[1, 2, 3]], 6), [2]);
        assert_eq!(needed(&[&[1, 2, 3, 4, 5]], 2), [2, 5]);
        assert_eq!(needed(&[&[1, 2, 3], &[1, 3, 4]], LEADER), [2, 4]);
        assert!(needed(&[&[1]], 2).is_empty());
    }
}
