//! Which stages may still be committed.
//!
//! A stage's id is its writer's activation and a serial number, so no two are alike. A holder discards a stage only
//! on proof that no commit is still to name it: the writer has said so, or the writer's activation has ended.

use std::collections::{BTreeSet, HashMap};

use rafthouse_keeper::Zxid;
use rafthouse_mergetree::StageId;
use serde::{Deserialize, Serialize};

use crate::roster::Roster;

fn stage_id(activation: Zxid, serial: u64) -> StageId {
    StageId((activation as u128) << 64 | u128::from(serial))
}

fn activation_of(stage: StageId) -> Zxid {
    (stage.0 >> 64) as Zxid
}

/// A writer's word that each of its stages below `below` was committed by `zxid`, or never will be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settled {
    below: StageId,
    zxid: Zxid,
}

impl Settled {
    /// Whether it speaks of no stage at all.
    pub fn is_empty(&self) -> bool {
        self.below.0 as u64 == 0
    }
}

/// The stages of one activation of a writer.
pub struct Issuer {
    next: StageId,
    open: BTreeSet<StageId>,
    last_commit: Zxid,
}

impl Issuer {
    pub fn new(activation: Zxid) -> Self {
        Self { next: stage_id(activation, 0), open: BTreeSet::new(), last_commit: activation }
    }

    pub fn open(&mut self) -> StageId {
        let stage = self.next;
        self.next.0 += 1;
        self.open.insert(stage);
        stage
    }

    /// Call only once the outcome is certain.
    pub fn settle(&mut self, stage: StageId, committed_at: Option<Zxid>) {
        self.open.remove(&stage);
        self.last_commit = self.last_commit.max(committed_at.unwrap_or_default());
    }

    pub fn settled(&self) -> Settled {
        Settled { below: self.open.first().copied().unwrap_or(self.next), zxid: self.last_commit }
    }
}

/// What a holder has heard from writers.
#[derive(Default)]
pub struct Proofs(HashMap<Zxid, Settled>);

impl Proofs {
    pub fn record(&mut self, settled: Settled) {
        let known = self.0.entry(activation_of(settled.below)).or_insert(settled);
        if settled.below > known.below {
            *known = settled;
        }
    }

    /// Those of `staged` that no commit after `zxid` will name. `roster` is the table's at that zxid.
    pub fn finished(&mut self, mut staged: Vec<StageId>, roster: &Roster, zxid: Zxid) -> Vec<StageId> {
        // An activation newer than the tree has not ended: it is only not yet known here.
        let ended = |id| id <= zxid && roster.replicas.iter().all(|replica| replica.activation != Some(id));
        self.0.retain(|activation, _| !ended(*activation));
        staged.retain(|stage| {
            let activation = activation_of(*stage);
            ended(activation) || self.0.get(&activation).is_some_and(|word| *stage < word.below && word.zxid <= zxid)
        });
        staged
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::roster::tests::roster;

    #[test]
    fn a_stage_stays_until_its_writer_has_settled_it_and_the_tree_shows_that_much() {
        let (roster, mut issuer, mut proofs) = (roster("ab"), Issuer::new(10), Proofs::default());
        let (first, second) = (issuer.open(), issuer.open());
        issuer.settle(second, None);
        proofs.record(issuer.settled());
        assert_eq!(proofs.finished(vec![first, second], &roster, 99), []);

        let late = issuer.settled();
        issuer.settle(first, Some(50));
        proofs.record(issuer.settled());
        proofs.record(late);
        let third = issuer.open();
        assert_eq!(proofs.finished(vec![first, second, third], &roster, 49), []);
        assert_eq!(proofs.finished(vec![first, second, third], &roster, 50), [first, second]);
    }

    #[test]
    fn an_ended_activation_is_proof_and_an_unknown_one_is_not() {
        let [ended, live, future] = [5, 11, 30].map(|activation| Issuer::new(activation).open());
        assert_eq!(Proofs::default().finished(vec![ended, live, future], &roster("ab"), 20), [ended]);
    }
}
