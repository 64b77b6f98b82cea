//! When the leader trims, and what it needs its own parts for: finished mutations, old revisions and unused counters.

use std::collections::BTreeSet;
use std::time::Duration;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::PartName;
use rafthouse_types::Result;
use tokio::time::{Instant, sleep};

use super::trimming::{DELETIONS_MAX, Sightings, trim_blocks, trim_log};
use super::{Activation, Replica};
use crate::checkpoint::Checkpoint;
use crate::layout::Layout;
use crate::log::{self, Work};
use crate::mutations::{self, Entry};
use crate::roster::Roster;
use crate::{blocks, revisions};

const TRIM_INTERVAL: Duration = Duration::from_secs(1);
const BLOCKS_TRIM_INTERVAL: Duration = Duration::from_secs(30);

/// So that a statement which waits for a mutation learns that it was killed.
const KILLED_KEPT: usize = 20;
/// So that a replica which is behind can do its own merges.
const REVISIONS_KEPT: u32 = if cfg!(simulation) { 1 } else { 20 };

impl Replica {
    pub(super) async fn keep_trimmed(&self, activation: &Activation) {
        let replicas = self.keeper().watch(&self.layout.table("replicas"), true);
        loop {
            let trim = || async {
                let ops = trim_log(&self.tree(), &self.layout)?;
                let is_done = ops.len() < DELETIONS_MAX;
                if !ops.is_empty() {
                    activation.commit(ops).await?;
                }
                Ok(is_done)
            };
            if self.persist("trim the log", trim).await {
                self.persist("tidy the keeper", || self.tidy(activation, false)).await;
                sleep(TRIM_INTERVAL).await;
                replicas.changed().await;
            }
        }
    }

    pub(super) async fn keep_blocks_trimmed(&self, activation: &Activation) {
        let (mut latest, mut sightings) = ((0, Instant::now()), Sightings::default());
        loop {
            sleep(BLOCKS_TRIM_INTERVAL).await;
            let (tree, layout) = (self.tree(), self.layout.clone());
            let zxid = tree.stat(&layout.table("quorum/status")).unwrap_or_default().mzxid;
            if zxid != latest.0 {
                latest = (zxid, Instant::now());
            }
            let (idle, old) = (latest.1.elapsed(), sightings.advance(Instant::now(), zxid));
            let trim = async {
                let ops = self
                    .on_disk(move |storage| Ok(trim_blocks(&tree, &layout, storage.schema().settings(), idle, old)));
                for ops in ops.await?.chunks(DELETIONS_MAX) {
                    activation.commit(ops.to_vec()).await?;
                }
                self.tidy(activation, true).await
            };
            if let Err(error) = trim.await {
                tracing::debug!(%error, "block ids stay until the next round");
            }
        }
    }

    /// Unless it `reads_ids`, which can be many, it leaves the counters that one of them might name.
    async fn tidy(&self, activation: &Activation, reads_ids: bool) -> Result<()> {
        let (tree, layout) = (self.tree(), self.layout.clone());
        let end = log::end(&tree, &layout)?;
        self.until(|state| state.has_applied(end)).await;
        let tasks = self.cursor().tasks;
        let merges = tasks.values().filter_map(|it| if let Work::Merge(merge) = &it.work { Some(merge) } else { None });
        let oldest_merge = merges.map(|merge| merge.revision).min();
        let plan = self.on_disk(move |storage| {
            let (roster, parts) = (Roster::read(&tree, &layout)?, storage.snapshot());
            let kept = storage.schema().settings().finished_mutations_to_keep;
            let mut ops = trim_mutations(&tree, &layout, &roster, kept)?;
            ops.extend(trim_revisions(&tree, &layout, parts.iter().map(|part| part.revision()).chain(oldest_merge)));
            let held = parts.iter().map(|part| part.name().partition_id.as_str()).collect();
            ops.extend(trim_counters(&tree, &layout, &roster, &held, reads_ids)?);
            Ok(ops)
        });
        let ops = plan.await?;
        if ops.is_empty() { Ok(()) } else { activation.commit(ops).await.map(drop) }
    }
}

/// A replica that is down holds back none. It fetches the results instead.
fn trim_mutations(tree: &Tree, layout: &Layout, roster: &Roster, kept: usize) -> Result<Vec<Op>> {
    let done_below = roster.working().map(|replica| mutations::done_below(tree, layout, &replica.name)).min();
    let mut finished = Entry::read_from(tree, layout, 0)?;
    finished.retain(|entry| entry.number < done_below.unwrap_or_default());
    let (mut ops, mut room) = (Vec::new(), [kept, KILLED_KEPT]);
    for Entry { number, killed_at, .. } in finished.into_iter().rev() {
        let (path, room) = (mutations::path(layout, number), &mut room[usize::from(killed_at.is_some())]);
        if *room == 0 {
            ops.push(Op::delete_recursive(path));
            continue;
        }
        *room -= 1;
        // The results of subqueries can be large. Small inputs stay, to spare a returning replica its fetches.
        let inputs: Vec<_> = mutations::inputs(tree, layout, number).collect();
        if inputs.iter().map(|(_, piece)| piece.len()).sum::<usize>() > 16 << 10 {
            ops.extend(inputs.iter().map(|(name, _)| Op::delete_if_present(format!("{path}/{name}"))));
        }
    }
    ops.truncate(DELETIONS_MAX);
    Ok(ops)
}

/// `used` are the revisions of the leader's parts and merges. A mutation's is no older than the parts that await it.
fn trim_revisions(tree: &Tree, layout: &Layout, used: impl Iterator<Item = u32>) -> Vec<Op> {
    let least = used.fold(revisions::latest(tree, layout).saturating_sub(REVISIONS_KEPT), u32::min);
    let numbers =
        tree.children(&layout.table("metadata")).filter_map(|name| name.strip_prefix("revision-")?.parse().ok());
    let old = numbers.filter(|number: &u32| *number < least).take(DELETIONS_MAX);
    old.map(|number| Op::delete_if_present(revisions::path(layout, number))).collect()
}

/// A partition that gets rows again counts from 0, so no replica may have anything left that goes by its old numbers.
fn trim_counters(
    tree: &Tree,
    layout: &Layout,
    roster: &Roster,
    held: &BTreeSet<&str>,
    reads_ids: bool,
) -> Result<Vec<Op>> {
    let unheld = tree.children_from(&layout.table("block_numbers"), "").filter(|(id, ..)| !held.contains(id));
    let is_passed =
        |zxid| roster.replicas.iter().all(|replica| log::has_passed(tree, layout, replica.log_pointer, zxid));
    let mut unused: Vec<_> = unheld.filter(|(.., stat)| is_passed(stat.mzxid)).collect();
    if unused.is_empty() {
        return Ok(Vec::new());
    }
    let mut named = BTreeSet::new();
    for replica in &roster.replicas {
        let Checkpoint { cursor, parts } = Checkpoint::read(tree, layout, &replica.name)?;
        let names = parts.into_iter().map(|(name, _)| name).chain(cursor.tasks.into_values().map(|task| task.into));
        named.extend(names.map(|PartName { partition_id, .. }| partition_id));
    }
    if reads_ids {
        named.extend(blocks::standing_partitions(tree, layout));
    }
    unused.retain(|(id, ..)| !named.contains(*id) && (reads_ids || blocks::ends_with_drop(tree, layout, id)));
    let removals = unused.into_iter().take(DELETIONS_MAX).flat_map(|(id, _, stat)| {
        let path = layout.counter(id);
        [Op::check_child_version(&path, stat.cversion), Op::delete_if_version(path, stat.version)]
    });
    Ok(removals.collect())
}
