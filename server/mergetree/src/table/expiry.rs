//! What either kind of table asks when it plans merges under TTL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::Table;
use crate::ttl::Rounds;
use crate::{Deadline, Effect, MergeCandidate, PartName, TtlChoice};

/// How often a table looks whether TTL merges are allowed again.
const PAUSE_POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Expiring {
    is_paused: AtomicBool,
    rounds: Mutex<Rounds>,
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
        let Expiring { is_paused, rounds } = &self.merges.expiring;
        if !self.has_expiry() {
            TtlChoice::Wait(None)
        } else if is_paused.load(Ordering::Relaxed) {
            TtlChoice::Wait(Some(PAUSE_POLL))
        } else {
            let (home, deadlines) = (self.latest_home(), Vec::from_iter(deadlines));
            rounds.lock().select(&home.schema, parts, &deadlines, now)
        }
    }
}
