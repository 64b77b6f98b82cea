//! Publishes the log's commits in order, and queues its merges.

use std::time::Duration;

use rafthouse_mergetree::{NewPart, PartName, Source, StageId};
use rafthouse_types::Result;
use tokio::time::timeout;

use super::Replica;
use crate::log::{self, Action, Commit, Step};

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
        let ready = steps.iter().take_while(is_here).count();
        match steps.first().map(Step::commit) {
            None => return Ok(Pass::AtEnd),
            Some(Some(commit)) if ready == 0 => {
                if !self.stage_arrives(commit.stage).await {
                    return self.catch_up().await;
                }
            }
            Some(_) => self.apply(&steps[..ready], Vec::new()).await?,
        }
        Ok(Pass::Advanced)
    }

    /// The parts of a commit that only a peer can supply.
    pub(super) fn missing<'a>(&self, commit: &'a Commit) -> Vec<&'a PartName> {
        if self.storage.has_stage(commit.stage) {
            return Vec::new();
        }
        commit.parts.iter().filter(|name| !self.covers(name)).collect()
    }

    /// Waits out the grace period, and then for as long as a transfer of the stage runs.
    async fn stage_arrives(&self, stage: StageId) -> bool {
        let mut arriving = self.arriving.subscribe();
        if timeout(STAGE_GRACE, arriving.wait_for(|_| self.storage.has_stage(stage))).await.is_ok() {
            return true;
        }
        drop(arriving.wait_for(|stages| !stages.contains(&stage)).await);
        self.storage.has_stage(stage)
    }

    /// Publishes the steps' commits at once. Their parts are already active, staged, or covered by `fetched`.
    pub(super) async fn apply(&self, steps: &[Step], fetched: Vec<(PartName, NewPart)>) -> Result<()> {
        let mut sources = Vec::new();
        for commit in steps.iter().filter_map(Step::commit) {
            let is_new = |name: &PartName| !self.covers(name) && !fetched.iter().any(|(cover, _)| cover.covers(name));
            let new = commit.parts.iter().enumerate().filter(|(_, name)| is_new(name));
            sources.extend(new.map(|(position, name)| (name.clone(), Source::Staged(commit.stage, position))));
        }
        sources.extend(fetched.into_iter().map(|(name, part)| (name, Source::New(part))));
        if !sources.is_empty() {
            self.on_disk(|storage| storage.publish(sources)).await?;
        }
        self.state.send_modify(|state| {
            let cursor = state.cursor.get_or_insert_default();
            for Step { indexes, action } in steps {
                cursor.applied = indexes.end;
                if let Action::Merge(merge) = action {
                    cursor.merges.insert(indexes.start, merge.clone());
                }
            }
        });
        Ok(())
    }
}
