//! Starting a mutation, following it, and killing it.

use std::collections::BTreeMap;
use std::time::Duration;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{Failure, Mutation, MutationStatus, PartName};
use rafthouse_types::{Error, Result, bail, error};
use tokio::time::{Instant, sleep};

use super::{Awaited, Order};
use crate::checkpoint::Cursor;
use crate::log;
use crate::mutations::{self, Entry, Purpose};
use crate::replica::Replica;
use crate::roster::{Registration, candidates};
use crate::waiting::RETRY_DELAY;

/// A mutation as one replica sees it.
pub struct MutationProgress {
    /// The name of its znode.
    pub id: String,
    /// By partition id.
    pub block_numbers: BTreeMap<String, u64>,
    /// It may have no part to do and yet not be done, on a replica that is behind.
    pub is_done: bool,
    pub status: MutationStatus,
}

impl Entry {
    /// Whether a replica has nothing left to do for it. `parts` were read after `cursor`.
    pub(crate) fn is_done(&self, (tree, replica): (&Tree, &Replica), cursor: &Cursor, parts: &[PartName]) -> bool {
        log::has_passed(tree, &replica.layout, cursor.applied, self.killed_at.unwrap_or(self.zxid))
            && cursor.tasks.values().all(|task| task.mutation().is_none_or(|number| number > self.number))
            && parts.iter().all(|part| self.result_of(part).is_none())
    }
}

impl Replica {
    /// Starts a mutation of all rows committed so far, and gives its number. It fails with `CANNOT_ASSIGN_ALTER` unless
    /// `revision`, which it was written against, is the table's latest.
    pub async fn mutate(&self, mutation: Mutation, revision: u32, order: &Order) -> Result<u64> {
        let (revisions, checked) = (self.revisions.clone(), mutation.clone());
        self.tasks.blocking(move || revisions.under(revision)?.mutator(&checked).map(drop)).await?;
        self.tasks.guard(self.between_pauses(|| self.start_mutation(&mutation, revision, Purpose::Rows, order))).await
    }

    pub(super) async fn start_mutation(
        &self,
        mutation: &Mutation,
        revision: u32,
        purpose: Purpose,
        order: &Order,
    ) -> Result<u64> {
        let plan = |tree: &Tree, ops: &mut Vec<Op>| {
            self.build_on(tree, ops, revision, purpose == Purpose::Refresh)?;
            mutations::start(ops, (tree, &self.layout), mutation, revision, purpose)
        };
        let (created, committed) = self.decide(order, false, plan).await?;
        Ok(committed[created].number().expect("it is sequential"))
    }

    /// Returns once a mutation is done where the order asks for it. It fails if that one is killed, or if it or an
    /// earlier one fails.
    pub async fn await_mutation(&self, number: u64, order: &Order) -> Result<()> {
        if order.awaited == Awaited::Nobody {
            return Ok(());
        }
        self.tasks.guard(self.until_mutated(number, order.patience)).await?;
        match Entry::read(&self.tree(), &self.layout, number)? {
            Some(Entry { killed_at: Some(_), .. }) => {
                bail!(UNFINISHED, "Mutation {} was killed", mutations::id(number))
            }
            Some(_) => {}
            // It was trimmed while this replica was away.
            None => self.sync(order.patience).await?,
        }
        if order.awaited == Awaited::All {
            let is_done = |tree: &Tree, it: &Registration| mutations::done_below(tree, &self.layout, &it.name) > number;
            self.tasks.guard(self.until_all(is_done)).await?;
        }
        Ok(())
    }

    /// Waits until every mutation that was started before the call is done here, and fails if one of them does.
    pub async fn finish_mutations(&self, patience: Duration) -> Result<()> {
        let next = self.synced_tree().await?.next_sequence(&self.layout.table("mutations")).unwrap_or_default();
        match next.checked_sub(1) {
            Some(last) => self.tasks.guard(self.until_mutated(last, patience)).await,
            None => Ok(()),
        }
    }

    /// A mutation may take any time, so `patience` bounds only a spell in which none can advance.
    pub(super) async fn until_mutated(&self, last: u64, patience: Duration) -> Result<()> {
        let (watch, mut state) = (self.keeper().watch(&self.layout.table("mutations"), true), self.state.subscribe());
        let mut led_at = Instant::now();
        while !self.check_mutations(last)? {
            if self.keeper().status().has_quorum && !candidates(&self.tree(), &self.layout).is_empty() {
                led_at = Instant::now();
            } else if led_at.elapsed() >= patience {
                bail!(UNFINISHED, "The table has had no leader for {patience:?}, and its mutations wait for one");
            }
            sleep(RETRY_DELAY / 40).await;
            tokio::select! {
                () = watch.changed() => {}
                _ = state.changed() => {}
                () = sleep(5 * RETRY_DELAY) => {}
            }
        }
        Ok(())
    }

    /// Whether the mutations up to `last` are done here. Fails if one of them is failing.
    pub(crate) fn check_mutations(&self, last: u64) -> Result<bool> {
        let tree = self.tree();
        let mut unfinished = self.progress(&tree, Entry::unfinished(&tree, &self.layout)?);
        unfinished.retain(|it| it.status.number <= last && !it.is_done);
        match unfinished.iter().find_map(|it| Some((&it.id, it.status.failure.as_ref()?))) {
            None => Ok(unfinished.is_empty()),
            Some((id, Failure { part, cause: Error { code, message }, .. })) => {
                let failed = format!("Mutation {id} failed on part {part}: {message} ({})", code.name);
                Err(error!(UNFINISHED, "{failed}. It is tried again until KILL MUTATION ends it"))
            }
        }
    }

    /// The unfinished mutations and the latest finished ones, by number.
    pub fn mutations(&self) -> Result<Vec<MutationProgress>> {
        let tree = self.tree();
        let mut entries = Entry::read_from(&tree, &self.layout, 0)?;
        entries.retain(|entry| entry.killed_at.is_none());
        Ok(self.progress(&tree, entries))
    }

    fn progress(&self, tree: &Tree, entries: Vec<Entry>) -> Vec<MutationProgress> {
        // One borrow at a time: a second would wait behind a writer that waits for the first.
        let is_refilling = self.state.borrow().is_refilling;
        let cursor = self.cursor();
        let parts = Vec::from_iter(self.storage().snapshot().iter().map(|part| part.name().clone()));
        let progress = entries.into_iter().map(|entry| {
            let is_done = !is_refilling && entry.is_done((tree, self), &cursor, &parts);
            let parts_to_do = Vec::from_iter(parts.iter().filter(|part| entry.result_of(part).is_some()).cloned());
            let Entry { number, blocks, mutation: Mutation { commands, created, .. }, failure, .. } = entry;
            let failure = failure.filter(|failure| parts_to_do.contains(&failure.part));
            let status = MutationStatus { number, commands, created, parts_to_do, failure };
            MutationProgress { id: mutations::id(number), block_numbers: blocks, is_done, status }
        });
        progress.collect()
    }

    /// Assigns a mutation no further part. Those that it has been through on the leader are changed on every replica.
    pub async fn kill_mutation(&self, number: u64, patience: Duration) -> Result<()> {
        let plan = |tree: &Tree, ops: &mut Vec<Op>| {
            let Some(entry) = Entry::read(tree, &self.layout, number)? else { return Ok(()) };
            if entry.purpose == Purpose::Convert {
                if self.progress(tree, vec![entry]).iter().all(|it| it.is_done) {
                    return Ok(());
                }
                bail!(
                    BAD_ARGUMENTS,
                    "Mutation {} finishes a change of type, and cannot be killed",
                    mutations::id(number)
                );
            }
            ops.extend([log::move_version(&self.layout), mutations::kill(&self.layout, number)]);
            Ok(())
        };
        let order = Order { queued: None, awaited: Awaited::Nobody, patience };
        self.tasks.guard(self.decide(&order, false, plan)).await.map(drop)
    }
}
