//! What an unreplicated table decides for itself: the numbers of its parts, and which of them to merge.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};
use rafthouse_common::clock::{Clock, SystemClock};
use rafthouse_types::{Code, Error, Result, bail};

use super::activity::Activities;
use super::expiry::Expiring;
use super::moves::Moves;
use super::partitions::numbered;
use super::{Source, Table};
use crate::pool::Alarm;
use crate::{
    MergeCandidate, MergeOptions, NewPart, Part, PartName, TtlChoice, next_selection, plan_optimize, select_merge,
};

/// How long the sources of a failed merge are left alone, so that one bad part does not stop all merges.
const REST: Duration = Duration::from_secs(30);
/// Inserts that come within this time share one look at the parts.
pub const INSERT_PAUSE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Merges {
    pub state: Mutex<State>,
    /// Signalled when a claim ends.
    pub released: Condvar,
    /// Read by each commit over several tables, whose staged parts must keep their types. Written by ALTER.
    pub joining: RwLock<()>,
    pub activities: Activities,
    stopped: AtomicBool,
    alarm: Mutex<Option<Alarm>>,
    pub expiring: Expiring,
    pub moves: Moves,
}

#[derive(Default)]
pub struct State {
    pub claimed: HashSet<PartName>,
    /// Until when.
    pub resting: HashMap<PartName, Instant>,
    /// While a statement waits for running merges or converts the parts, no merge or mutation starts.
    pub waiting: usize,
}

type Snapshot = Arc<[Arc<Part>]>;

/// The right to replace some parts.
pub struct Claim<'a> {
    pub merges: &'a Merges,
    pub sources: Vec<Arc<Part>>,
}

impl Merges {
    pub fn claim(&self, state: &mut State, sources: &[Arc<Part>]) -> Claim<'_> {
        let mut claim = Claim { merges: self, sources: Vec::new() };
        claim.extend(state, sources);
        claim
    }

    pub fn look_after(&self, delay: Duration) {
        if let Some(alarm) = &*self.alarm.lock() {
            alarm.ring_after(delay);
        }
    }

    /// Has the pool look at the table's next revision from now on.
    pub fn pass_on(&self, successor: &Arc<Table>) {
        for alarm in [&self.alarm, &self.moves.alarm] {
            if let Some(alarm) = &mut *alarm.lock() {
                alarm.table = Arc::downgrade(successor);
                alarm.ring_after(Duration::ZERO);
            }
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    /// Cancels the running merges and waits for them.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        self.stopped.store(true, Ordering::Relaxed);
        self.released.wait_while(&mut state, |state| !state.claimed.is_empty());
    }
}

impl Claim<'_> {
    pub fn extend(&mut self, state: &mut State, sources: &[Arc<Part>]) {
        state.claimed.extend(sources.iter().map(|part| part.name.clone()));
        self.sources.extend_from_slice(sources);
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = self.merges.state.lock();
        self.sources.iter().for_each(|part| _ = state.claimed.remove(part.name()));
        self.merges.released.notify_all();
        self.merges.look_after(Duration::ZERO);
    }
}

fn merge_now() -> MergeOptions {
    MergeOptions { now: SystemClock.now_ms() / 1000, ..MergeOptions::default() }
}

impl Table {
    /// Numbers and publishes the parts of one insert into an unreplicated table, atomically and durably.
    pub fn commit(&self, mut parts: Vec<NewPart>) -> Result<()> {
        let mut journal = self.lock_for(&mut parts)?;
        let named = numbered(&journal, parts);
        self.publish_in(&mut journal, &named)?;
        let ticket = journal.written;
        let outcome = self.wait_until_durable(&mut journal, ticket);
        drop(journal);
        self.merges.look_after(INSERT_PAUSE);
        outcome.map_err(|cause| Error::new(Code::UNKNOWN_STATUS_OF_INSERT, cause.message))
    }

    /// Carries out OPTIMIZE on an unreplicated table. See [`plan_optimize`].
    pub fn optimize(&self, partition_id: Option<&str>, is_final: bool) -> Result<()> {
        self.optimize_with(partition_id, is_final, None)
    }

    /// As [`Self::optimize`]. See [`MergeOptions::deduplicate_by`].
    pub fn optimize_with(
        &self,
        partition_id: Option<&str>,
        is_final: bool,
        deduplicate_by: Option<Vec<usize>>,
    ) -> Result<()> {
        self.ensure_intact()?;
        let (mut state, parts) = self.wait_for_rest(partition_id)?;
        let candidates: Vec<_> = parts.iter().map(|part| part.candidate(false)).collect();
        let plan = plan_optimize(&candidates, partition_id, is_final, self.schema().settings());
        let claims: Vec<_> = plan.into_iter().map(|range| self.merges.claim(&mut state, &parts[range])).collect();
        drop(state);
        drop(parts);

        let options = MergeOptions { deduplicate_by, is_wide: is_final, ..merge_now() };
        for claim in claims {
            self.replace_by_merge(&claim.sources, &options)?;
            // Frees the space of wide sources before the next merge needs as much again.
            if claim.sources.iter().any(|part| part.is_wide()) {
                self.sync()?;
            }
        }
        self.sync()
    }

    /// Waits until no part of a partition, or of any, is claimed or awaits a mutation. Returns all the active parts.
    fn wait_for_rest(&self, partition_id: Option<&str>) -> Result<(MutexGuard<'_, State>, Snapshot)> {
        let in_the_way = |name: &PartName| partition_id.is_none_or(|id| id == name.partition_id);
        loop {
            let mut state = self.merges.state.lock();
            state.waiting += 1;
            self.merges.released.wait_while(&mut state, |state| state.claimed.iter().any(in_the_way));
            state.waiting -= 1;
            self.merges.look_after(Duration::ZERO);
            if self.merges.is_stopped() {
                bail!(ABORTED, "The table is closed");
            }
            let parts = self.snapshot();
            if !parts.iter().any(|part| in_the_way(part.name()) && self.awaits_mutation(part.name())) {
                return Ok((state, parts));
            }
            drop((state, parts));
            self.finish_mutations(u64::MAX, &|| false)?;
        }
    }

    pub(crate) fn schedule_with(&self, alarm: Alarm) {
        self.merges.alarm.lock().get_or_insert(alarm).ring_after(Duration::ZERO);
    }

    /// Mutates a part or else runs the best merge, if there is one, and sets the time of the next look.
    pub(crate) fn merge_in_background(&self) {
        let mut state = self.merges.state.lock();
        // A merge across a broken part would cover it, as if it had its rows.
        if state.waiting > 0 || self.merges.is_stopped() || self.merges_are_paused() || self.ensure_intact().is_err() {
            return;
        }
        let now = Instant::now();
        state.resting.retain(|_, until| *until > now);
        if let Some(task) = self.claim_mutation(&mut state, |state, _, name| !state.resting.contains_key(name)) {
            drop(state);
            self.attempt(&task.claim, || self.carry_out(&task, &|| self.merges_are_paused()));
        } else if let Some(claim) = self.claim_best_merge(&mut state, now) {
            drop(state);
            self.merge_claimed(&claim);
        }
    }

    pub(super) fn merge_claimed(&self, claim: &Claim) {
        self.attempt(claim, || self.replace_by_merge(&claim.sources, &merge_now()));
    }

    pub(super) fn candidates<'a>(&self, state: &State, parts: &'a [Arc<Part>]) -> Vec<MergeCandidate<'a>> {
        let is_busy =
            |name| state.claimed.contains(name) || state.resting.contains_key(name) || self.awaits_mutation(name);
        parts.iter().map(|part| part.candidate(is_busy(part.name()))).collect()
    }

    fn attempt(&self, claim: &Claim, replace: impl FnOnce() -> Result<()>) {
        // Another thread may find more to do.
        self.merges.look_after(Duration::ZERO);
        if let Err(cause) = replace().and_then(|()| self.sync())
            && cause.code != Code::ABORTED
        {
            tracing::error!(%cause, table = ?self.home.dir, "a merge or a mutation failed");
            let until = Instant::now() + REST;
            self.merges.state.lock().resting.extend(claim.sources.iter().map(|part| (part.name.clone(), until)));
        }
    }

    fn claim_best_merge(&self, state: &mut State, now: Instant) -> Option<Claim<'_>> {
        let parts = self.snapshot();
        let candidates = self.candidates(state, &parts);
        let home = self.latest_home();
        let deadlines = parts.iter().map(|part| part.deadline(&home.schema));
        let until_expiry = match self.select_ttl_merge(&candidates, deadlines, merge_now().now) {
            TtlChoice::Merge(range) => return Some(self.merges.claim(state, &parts[range])),
            TtlChoice::Wait(delay) => delay,
        };
        if let Some(range) = select_merge(&candidates, self.schema().settings()) {
            return Some(self.merges.claim(state, &parts[range]));
        }
        let rested = state.resting.values().map(|until| *until - now);
        if let Some(delay) = rested.chain(next_selection(&candidates)).chain(until_expiry).min() {
            self.merges.look_after(delay);
        }
        None
    }

    fn replace_by_merge(&self, sources: &[Arc<Part>], options: &MergeOptions) -> Result<()> {
        // A mutation that has started since the claim may give the rows more time.
        let expires = self.expires(sources[0].name()) && !self.awaits_mutation(sources[0].name());
        let options = &MergeOptions { expires, ..options.clone() };
        let merged = self.merge(sources, options, &self.merges.stopped)?;
        // An empty part would stay for ever in a partition that has run out.
        if options.expires && merged.rows() == 0 {
            return self.replace(&|name| sources.iter().any(|part| part.name() == name), &[]);
        }
        let name = PartName::merged(sources.iter().map(|part| part.name())).expect("they have been merged");
        self.publish(vec![(name, Source::New(merged))])
    }
}
