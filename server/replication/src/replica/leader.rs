//! What only the table's leader does: it assigns merges and mutations through the log, and trims.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::next_selection;
use rafthouse_types::{Code, Result, bail, error};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::outlook::Outlook;
use super::{Activation, Replica};
use crate::layout::MERGES_PAUSED;
use crate::log::{self, Merge, Removal, Task};
use crate::roster::{Registration, candidates, nomination, withdrawal};
use crate::transport::Peer;
use crate::waiting::{RETRY_DELAY, keeper_error, lost_race};
use crate::{blocks, revisions};

/// Under a stream of inserts, merges are selected this often.
pub(super) const SELECTION_INTERVAL: Duration = Duration::from_millis(50);
/// More would only fix, too early, which parts go together.
const PENDING_MERGES_MAX: usize = 64;
/// A leader that applies no entry for this long, although some wait, steps down.
const STALL_MAX: Duration = Duration::from_secs(10);

/// What an OPTIMIZE asks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Optimization {
    /// `None` stands for all partitions.
    pub partition_id: Option<String>,
    pub is_final: bool,
    /// A revision, and positions among its columns.
    pub deduplicate_by: Option<(u32, Vec<usize>)>,
}

impl Replica {
    pub(super) async fn lead(self: Arc<Self>, activation: Arc<Activation>) {
        loop {
            tokio::select! {
                () = self.lead_in_turn(&activation) => {}
                () = self.candidacy_is_outdated(&activation) => {}
            }
            self.persist("step down", || self.step_down(&activation)).await;
        }
    }

    /// No later candidate can come before this one, so it leads until it stalls or its activation ends.
    async fn lead_in_turn(&self, activation: &Activation) {
        let election = self.keeper().watch(&self.layout.table("leader_election"), false);
        while !self.leads(&self.tree(), activation) {
            election.changed().await;
        }
        tokio::select! {
            () = self.assign_merges(activation) => {}
            () = self.assign_mutations(activation) => {}
            () = self.keep_trimmed(activation) => {}
            () = self.keep_blocks_trimmed(activation) => {}
            () = self.stalled() => {}
        }
    }

    pub(super) fn can_become_leader(&self) -> bool {
        self.storage().schema().settings().replicated_can_become_leader
    }

    async fn candidacy_is_outdated(&self, activation: &Activation) {
        let mut revisions = self.revisions.adopted.subscribe();
        while self.can_become_leader() == activation.candidacy.lock().is_some() {
            revisions.changed().await.expect("the sender is ours");
        }
    }

    /// Resolves once this replica has stopped following the log, say for a full disk. It can then assign no merge.
    async fn stalled(&self) {
        loop {
            let (applied, end) = (self.applied(), log::end(&self.tree(), &self.layout).unwrap_or_default());
            sleep(STALL_MAX).await;
            if applied < end && self.applied() == applied {
                return tracing::info!(replica = self.layout.own_path(), "a stalled leader lets the next replica lead");
            }
        }
    }

    /// Leaves the election's line, and joins it at the end unless the replica is not to lead.
    async fn step_down(&self, activation: &Activation) -> Result<()> {
        let mut ops = withdrawal(&self.tree(), &self.layout, self.layout.replica());
        let stands = self.can_become_leader();
        ops.extend(stands.then(|| nomination(&self.layout)));
        let committed = activation.commit(ops).await?;
        let created = committed.results.last().filter(|_| stands);
        *activation.candidacy.lock() = created.and_then(|created| created.path().map(String::from));
        Ok(())
    }

    async fn assign_merges(&self, activation: &Activation) {
        let mut state = self.state.subscribe();
        let [metadata, mutations] =
            ["metadata", "mutations"].map(|node| self.keeper().watch(&self.layout.table(node), true));
        loop {
            state.mark_unchanged();
            let select = || self.assign(activation, |outlook, tree| Ok(self.select(outlook, tree)));
            let (outlook, _) = self.persist("assign merges", select).await;
            let ripening = next_selection(&outlook.candidates(|_| false)).into_iter().chain(outlook.until_expiry).min();
            // It holds the parts' files.
            drop(outlook);
            sleep(SELECTION_INTERVAL).await;
            tokio::select! {
                _ = state.changed() => {}
                () = metadata.changed() => {}
                () = mutations.changed() => {}
                () = sleep(ripening.unwrap_or_default()), if ripening.is_some() => {}
            }
        }
    }

    /// The entries of the merges that are worth doing, and of the removal of parts without rows.
    fn select(&self, outlook: &mut Outlook, tree: &Tree) -> Vec<Op> {
        let (layout, storage, mut ops) = (&self.layout, self.storage(), Vec::new());
        if tree.exists(&layout.table(MERGES_PAUSED)) {
            return ops;
        }
        for range in outlook.take_empty() {
            ops.extend(blocks::remove_part(tree, layout, &self.header(), &Removal { range, detaches: false }));
        }
        while outlook.pending < PENDING_MERGES_MAX
            && let Some(range) = outlook.best_merge(&storage)
        {
            ops.push(self.merging(outlook, range, revisions::latest(tree, layout), None));
        }
        ops
    }

    fn merging(
        &self,
        outlook: &mut Outlook,
        range: Range<usize>,
        revision: u32,
        deduplicate_by: Option<Vec<usize>>,
    ) -> Op {
        let expires = self.storage().expires(&outlook.parts[range.start].name);
        self.logging(&outlook.merge(range, Merge { revision, deduplicate_by, expires }))
    }

    pub(super) fn logging(&self, task: &Task) -> Op {
        log::append(&self.layout, log::task_entry(self.layout.replica(), task))
    }

    /// Commits the ops that `choose` gives, the last of which logs an entry, unless anything but inserts has happened to
    /// the table since it looked. Gives the outlook that it left, and the log's end after the ops.
    pub(super) async fn assign(
        &self,
        activation: &Activation,
        choose: impl Fn(&mut Outlook, &Tree) -> Result<Vec<Op>>,
    ) -> Result<(Outlook, u64)> {
        let _assigning = self.assigning.lock().await;
        loop {
            let tree = self.tree();
            if !self.leads(&tree, activation) {
                bail!(NOT_A_LEADER, "{} is not the table's leader", self.layout.replica());
            }
            let end = log::end(&tree, &self.layout)?;
            self.until(|state| state.has_applied(end)).await;
            let mut outlook = self.outlook(&tree)?;
            let chosen = choose(&mut outlook, &tree)?;
            if chosen.is_empty() {
                return Ok((outlook, end));
            }
            let mut ops = vec![activation.fence(), log::move_version_from(&tree, &self.layout)];
            drop(tree);
            ops.extend(activation.candidacy.lock().iter().map(Op::check_exists));
            tracing::debug!(ops = chosen.len(), "assigning merges");
            match activation.session.multi(ops.into_iter().chain(chosen).collect()).await {
                Ok(committed) => {
                    let last = committed.results.last().and_then(|entry| entry.number()).expect("it is sequential");
                    return Ok((outlook, last + 1));
                }
                Err(error) if lost_race(&error) && error.failed_op().is_some_and(|(index, _)| index == 1) => {}
                Err(error) => {
                    tracing::debug!(%error, "a former leader's merges were refused");
                    return Err(keeper_error(error));
                }
            }
        }
    }

    /// The leader's side of OPTIMIZE. Gives the log's end after its merges.
    pub(crate) async fn assign_optimize(&self, asked: &Optimization) -> Result<u64> {
        self.keeper().sync().await.map_err(keeper_error)?;
        let activation = self.state.borrow().activation.clone();
        let activation = activation.ok_or_else(|| error!(NOT_A_LEADER, "{} is not active", self.layout.replica()))?;
        Ok(self.assign(&activation, |outlook, tree| self.optimizing(asked, outlook, tree)).await?.1)
    }

    fn optimizing(&self, asked: &Optimization, outlook: &mut Outlook, tree: &Tree) -> Result<Vec<Op>> {
        let (revision, storage) = (revisions::latest(tree, &self.layout), self.storage());
        if asked.deduplicate_by.as_ref().is_some_and(|(written_for, _)| *written_for != revision) {
            bail!(CANNOT_ASSIGN_OPTIMIZE, "The table was altered while it was being deduplicated");
        }
        let ranges = outlook.optimization(asked.partition_id.as_deref(), asked.is_final, storage.schema().settings());
        let mut sources = ranges.iter().flat_map(|range| &outlook.parts[range.clone()]);
        if tree.exists(&self.layout.table(MERGES_PAUSED)) || sources.any(|it| outlook.next_mutation(&it.name).is_some())
        {
            bail!(PART_IS_TEMPORARILY_LOCKED, "The parts await a mutation or a change of type");
        }
        let columns = asked.deduplicate_by.as_ref().map(|(_, columns)| columns);
        Ok(ranges.into_iter().map(|range| self.merging(outlook, range, revision, columns.cloned())).collect())
    }

    /// Outlasts changes of leader, and mutations that do not fail.
    pub(super) async fn ask_leader_to_optimize(&self, asked: &Optimization) -> Result<u64> {
        loop {
            let leader = candidates(&self.tree(), &self.layout).into_iter().next();
            let outcome = match leader {
                None => Err(error!(NOT_A_LEADER, "The table has no leader")),
                Some((_, name)) if name == self.layout.replica() => self.assign_optimize(asked).await,
                Some((_, name)) => {
                    let leader = Registration::read(&self.tree(), &self.layout, &name)?;
                    Peer::new(self, &leader).optimize(asked.clone()).await
                }
            };
            let is_final = |code| [Code::TABLE_IS_READ_ONLY, Code::CANNOT_ASSIGN_OPTIMIZE].contains(&code);
            match outcome {
                Err(error) if error.code == Code::PART_IS_TEMPORARILY_LOCKED => _ = self.check_mutations(u64::MAX)?,
                Err(error) if !is_final(error.code) => {}
                outcome => return outcome,
            }
            sleep(RETRY_DELAY).await;
        }
    }
}
