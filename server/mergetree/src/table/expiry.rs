//! What either kind of table asks when it plans merges under TTL.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::Table;
use super::history::now_seconds;
use super::mutations::PATIENCE;
use crate::ttl::Rounds;
use crate::{Action, Cancelled, Deadline, Effect, MergeCandidate, PartName, TtlChoice};

/// How often a table looks whether TTL merges are allowed again.
const PAUSE_POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Expiring {
    is_paused: AtomicBool,
    rounds: Mutex<Rounds>,
    /// The number of the latest mutation that leaves its expired rows to merges.
    deferring: AtomicU64,
}

impl Table {
    /// SYSTEM STOP TTL MERGES, or START. Meanwhile no merge that this node chooses lets anything expire.
    pub fn pause_ttl_merges(&self, is_paused: bool) {
        self.merges.expiring.is_paused.store(is_paused, Ordering::Relaxed);
        self.merges.look_after(Duration::ZERO);
    }

    /// Whether rows or values of the table expire at all.
    pub fn has_expiry(&self) -> bool {
        self.latest_home().schema.ttl().iter().any(|rule| !matches!(rule.effect, Effect::Move(_)))
    }

    /// What [`MergeOptions::expires`](crate::MergeOptions::expires) is to be for a merge with this first source.
    pub fn expires(&self, first: &PartName) -> bool {
        let is_older = |name: &PartName| name.partition_id == first.partition_id && name.max_block < first.min_block;
        self.has_expiry()
            && !self.merges.expiring.is_paused.load(Ordering::Relaxed)
            && !(self.latest_home().schema.expires_in_order() && self.parts.lock().names().any(is_older))
    }

    /// The merge that TTL calls for among `parts`, which are in name order. `deadlines` has an entry for each.
    pub fn select_ttl_merge(
        &self,
        parts: &[MergeCandidate],
        deadlines: impl Iterator<Item = Deadline>,
        now: i64,
    ) -> TtlChoice {
        let Expiring { is_paused, rounds, .. } = &self.merges.expiring;
        if !self.has_expiry() {
            TtlChoice::Wait(None)
        } else if is_paused.load(Ordering::Relaxed) {
            TtlChoice::Wait(Some(PAUSE_POLL))
        } else {
            let (home, deadlines) = (self.latest_home(), Vec::from_iter(deadlines));
            rounds.lock().select(&home.schema, parts, &deadlines, now)
        }
    }

    /// Tells [`Self::expire_after`] of a mutation that starts.
    pub(super) fn note_mutation(&self, number: u64, actions: &[Action]) {
        if self.schema().expires_in_order() && actions.iter().any(|it| it.applies_ttl(self.schema()).is_some()) {
            self.merges.expiring.deferring.store(number, Ordering::Relaxed);
        }
    }

    /// If a finished mutation has left expired rows to merges, runs a round of those without waiting for its turn.
    pub(super) fn expire_after(&self, mutation: u64, cancelled: Cancelled) {
        let Expiring { is_paused, deferring, .. } = &self.merges.expiring;
        let is_stopped = || is_paused.load(Ordering::Relaxed) || self.merges_are_paused() || self.merges.is_stopped();
        let now = now_seconds().into();
        while mutation <= deferring.load(Ordering::Relaxed) && !is_stopped() && !cancelled() {
            let mut state = self.merges.state.lock();
            let (parts, home) = (self.snapshot(), self.latest_home());
            let deadlines: Vec<_> = parts.iter().map(|part| part.deadline(&home.schema)).collect();
            let choice = Rounds::default().select(&home.schema, &self.candidates(&state, &parts), &deadlines, now);
            if let (TtlChoice::Merge(range), 0) = (&choice, state.waiting) {
                let claim = self.merges.claim(&mut state, &parts[range.clone()]);
                drop((state, parts));
                self.merge_claimed(&claim);
                continue;
            }
            let holds_up = |due: &PartName| {
                state.claimed.iter().any(|it| it.partition_id == due.partition_id && it.min_block <= due.min_block)
            };
            let mut due = parts.iter().zip(&deadlines).filter(|(_, it)| it.first.min(it.whole) <= now);
            if matches!(choice, TtlChoice::Wait(_)) && !due.any(|(part, _)| holds_up(part.name())) {
                return;
            }
            drop(parts);
            self.merges.released.wait_for(&mut state, PATIENCE);
        }
    }
}
