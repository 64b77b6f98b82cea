//! Publishes the log's commits and carries out its drops in order, and queues its tasks.

use std::time::Duration;

use rafthouse_mergetree::{NewPart, PartName, Source, StageId, Table};
use rafthouse_types::Result;
use tokio::time::timeout;

use super::Replica;
use crate::log::{self, Action, Commit, Removals, Step, Task};

/// The most entries that are read and published in one go.
const ENTRIES_PER_PASS: u64 = 2048;

/// A commit needs only a quorum, so it may overtake the stage that is on its way here.
const STAGE_GRACE: Duration = Duration::from_millis(200);

pub(super) enum Pass {
    Advanced,
    AtEnd,
    Trimmed,
}

impl Replica {
    /// Follows the log until `goal` is applied, or until the log turns out to be trimmed past this replica.
    pub(super) async fn follow(&self, goal: u64) {
        let log = self.keeper().watch(&self.layout.table("log"), false);
        while self.applied() < goal {
            match self.persist("follow the log", || self.pass()).await {
                Pass::Advanced => {}
                Pass::AtEnd => log.changed().await,
                Pass::Trimmed => return,
            }
        }
    }

    pub(super) fn applied(&self) -> u64 {
        self.state.borrow().cursor.as_ref().map_or(0, |cursor| cursor.applied)
    }

    async fn pass(&self) -> Result<Pass> {
        let applied = self.applied();
        let Some(steps) = log::read(&self.tree(), &self.layout, applied..applied + ENTRIES_PER_PASS)? else {
            return Ok(Pass::Trimmed);
        };
        let is_here = |step: &&Step| step.commit().is_none_or(|commit| self.missing(commit).is_empty());
        // What is to be detached is published first.
        let detaches = |step: &Step| step.removals().iter().any(|removal| removal.detaches);
        let before_detach = steps.iter().skip(1).position(detaches).map_or(steps.len(), |at| at + 1);
        let ready = steps[..before_detach].iter().take_while(is_here).count();
        match steps.first().map(Step::commit) {
            None => return Ok(Pass::AtEnd),
            Some(Some(commit)) if ready == 0 => {
                if !self.stage_arrives(commit.stage.expect("it has parts")).await {
                    return self.catch_up().await;
                }
            }
            Some(_) => {
                if detaches(&steps[0]) {
                    // The queue of a lost replica does not run.
                    let removals = Removals::of(&steps[..1]);
                    let is_in_the_way = |task: &Task| task.mutation().is_some() && removals.contain(&task.into);
                    self.until(|state| state.is_refilling || !state.tasks().any(is_in_the_way)).await;
                }
                self.apply(&steps[..ready], Vec::new()).await?;
            }
        }
        Ok(Pass::Advanced)
    }

    /// The parts of a commit that only a peer can supply.
    pub(super) fn missing<'a>(&self, commit: &'a Commit) -> Vec<&'a PartName> {
        if commit.stage.is_none_or(|stage| self.storage().has_stage(stage)) {
            return Vec::new();
        }
        commit.parts.iter().filter(|name| !self.covers(name)).collect()
    }

    /// Waits out the grace period, and then for as long as a transfer of the stage runs.
    async fn stage_arrives(&self, stage: StageId) -> bool {
        let mut arriving = self.arriving.subscribe();
        if timeout(STAGE_GRACE, arriving.wait_for(|_| self.storage().has_stage(stage))).await.is_ok() {
            return true;
        }
        drop(arriving.wait_for(|stages| !stages.contains(&stage)).await);
        self.storage().has_stage(stage)
    }

    /// Applies the steps' commits at once. Their parts are already active, staged, covered by `fetched`, or removed by
    /// one of the steps.
    pub(super) async fn apply(&self, steps: &[Step], fetched: Vec<(PartName, NewPart)>) -> Result<()> {
        if steps.iter().any(|step| step.action == Action::Alter) {
            self.adopt().await?;
        }
        let (removals, mut sources) = (Removals::of(steps), Vec::new());
        let staged = steps.iter().filter_map(Step::commit).filter_map(|commit| Some((commit.stage?, &commit.parts)));
        for (stage, parts) in staged {
            let is_fetched = |name: &PartName| fetched.iter().any(|(cover, _)| cover.covers(name));
            let is_new = |name: &PartName| !self.covers(name) && !is_fetched(name) && !removals.contain(name);
            let new = parts.iter().enumerate().filter(|(_, name)| is_new(name));
            sources.extend(new.map(|(position, name)| (name.clone(), Source::Staged(stage, position))));
        }
        sources.extend(fetched.into_iter().map(|(name, part)| (name, Source::New(part))));
        if !removals.is_empty() {
            let (steps, queued) = (steps.to_vec(), Vec::from_iter(self.cursor().tasks.into_values()));
            self.on_disk(move |storage| replace(storage, &steps, &queued, &sources)).await?;
        } else if !sources.is_empty() {
            self.on_disk(|storage| storage.publish(sources)).await?;
        }
        self.state.send_modify(|state| {
            let cursor = state.cursor.get_or_insert_default();
            cursor.applied = steps.last().map_or(cursor.applied, |last| last.indexes.end);
            cursor.tasks.extend(steps.iter().filter_map(|step| Some((step.indexes.start, step.task()?.clone()))));
            if !removals.is_empty() {
                cursor.tasks.retain(|_, task| !removals.contain(&task.into));
            }
        });
        Ok(())
    }
}

/// Publishes parts in place of those that the steps remove. It is durable at once, so that no crash brings rows back.
fn replace(storage: &Table, steps: &[Step], queued: &[Task], sources: &[(PartName, Source)]) -> Result<()> {
    // A replica that skips ahead keeps no rows that a mutation was to change.
    let mutations = queued.iter().chain(steps.iter().filter_map(Step::task)).filter(|task| task.mutation().is_some());
    let is_outdated = |name: &PartName| mutations.clone().any(|task| task.into.covers(name) && task.into != *name);
    for removal in steps.iter().flat_map(Step::removals).filter(|removal| removal.detaches) {
        let is_kept = |name: &PartName| removal.contains(name) && !is_outdated(name);
        let parts = Vec::from_iter(storage.snapshot().iter().filter(|part| is_kept(part.name())).cloned());
        storage.detach(&parts, &|| false)?;
    }
    let removals = Removals::of(steps);
    storage.replace(&|name| removals.contain(name), sources)?;
    steps.iter().filter_map(|step| step.commit()?.stage).for_each(|stage| storage.discard(stage));
    storage.sync()?;
    tracing::debug!("carried out a drop");
    Ok(())
}
