//! Fills a lost replica: one that is new, damaged, wiped or too far behind.
//!
//! It takes the newest checkpoint of any replica as its goal, keeps those of its parts that still belong, and fetches the rest.
//! Meanwhile it holds stages for writers as any replica does, and answers no read.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use futures::StreamExt;
use rafthouse_common::durable;
use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{Source, Table};
use rafthouse_types::{Result, error};

use super::donors::{cover_in, nobody_has, overlapping};
use super::{Activation, Replica};
use crate::checkpoint::{Checkpoint, Slot};
use crate::log::{self, Removals, Step};
use crate::roster::{Registration, Roster};

/// Present while the parts may have holes. The keeper says so too, but after a restart its local tree may be stale.
const MARKER: &str = "refilling";

impl Replica {
    fn marker(&self) -> PathBuf {
        self.storage().dir().join(MARKER)
    }

    /// Whether the disk lacks anything that the keeper says this replica has.
    pub(super) fn needs_refill(&self, tree: &Tree) -> bool {
        let (layout, name) = (&self.layout, self.layout.replica());
        let is_staged = |slot: &Option<Slot>| slot.is_some_and(|(stage, _)| self.storage().has_stage(stage));
        // The stage is asked first: a publish moves a part from there to the active ones, and never back.
        let lacks_parts = |own: Checkpoint| {
            let lacking =
                Vec::from_iter(own.parts.iter().filter(|(part, slot)| !is_staged(slot) && !self.covers(part)));
            // The disk may have come further than the checkpoint.
            !lacking.is_empty() && {
                let removals = Removals::of(&self.steps_after(tree, &own).unwrap_or_default());
                lacking.iter().any(|(part, _)| !removals.contain(part))
            }
        };
        self.marker().exists()
            || !self.storage().broken_parts().is_empty()
            || Registration::read(tree, layout, name).is_ok_and(|own| own.is_lost)
            || Checkpoint::read(tree, layout, name).is_ok_and(lacks_parts)
    }

    fn steps_after(&self, tree: &Tree, checkpoint: &Checkpoint) -> Result<Vec<Step>> {
        let steps = log::read(tree, &self.layout, checkpoint.cursor.applied..u64::MAX)?;
        steps.ok_or_else(|| error!(ALL_REPLICAS_LOST, "Every replica that had all the table's rows has been dropped"))
    }

    /// Whether the entry that this replica needs next has been trimmed.
    pub(super) fn is_behind_the_log(&self, tree: &Tree) -> Result<bool> {
        let Some(applied) = self.state.borrow().cursor.as_ref().map(|cursor| cursor.applied) else { return Ok(false) };
        log::is_trimmed(tree, &self.layout, applied)
    }

    pub(super) async fn begin_refill(&self) -> Result<()> {
        self.state.send_modify(|state| state.is_refilling = true);
        let marker = self.marker();
        self.on_disk(move |storage| {
            durable::write_atomic(&marker, b"")?;
            storage.forget_broken_parts()
        })
        .await
    }

    pub(super) async fn refill(self: &Arc<Self>, activation: &Activation) {
        tracing::info!(replica = self.layout.own_path(), "refilling a replica");
        loop {
            let checkpoint = self.persist("refill", || self.fetch_lacking()).await;
            // Read only now: what was fetched may have rows of later commits, which a read must show whole.
            let end = self.persist("refill", || self.current_log_end()).await;
            self.state.send_modify(|state| state.cursor = Some(checkpoint.cursor));
            // A lost replica does not hold back trimming. If that has passed it, the next round has less to fetch.
            self.follow(end).await;
            if self.applied() >= end {
                return self.persist("finish refilling", || self.finish_refill(activation)).await;
            }
        }
    }

    /// With the log after it.
    fn refill_goal(&self) -> Result<(Checkpoint, Vec<Step>)> {
        let (tree, layout) = (self.tree(), &self.layout);
        let newest = Checkpoint::newest(&tree, layout, &Roster::read(&tree, layout)?.replicas)?;
        self.steps_after(&tree, &newest).map(|steps| (newest, steps))
    }

    /// Gives the checkpoint that the parts have reached.
    async fn fetch_lacking(&self) -> Result<Checkpoint> {
        self.publish_held_stages().await?;
        self.current_log_end().await?;
        let (goal, steps) = self.refill_goal()?;
        self.forget_dropped_parts(&goal, &steps).await?;
        let removals = Removals::of(&steps);
        let wanted = Vec::from_iter(goal.parts.iter().map(|(name, _)| name).filter(|name| !removals.contain(name)));
        let lacking = || wanted.iter().copied().filter(|name| !self.covers(name));
        let (mut answers, mut failure) = (self.donors()?, None);
        while lacking().next().is_some()
            && let Some(mut donor) = answers.next().await
        {
            for name in lacking() {
                let Some(cover) = cover_in(&donor.parts, name).cloned() else { continue };
                match donor.fetch(self, &cover).await {
                    Ok(part) => self.on_disk(|storage| storage.publish(vec![(cover, Source::New(part))])).await?,
                    Err(error) => failure = Some(error),
                }
            }
            self.on_disk(|storage| storage.sync()).await?;
        }
        let unfetched = lacking().next().cloned();
        unfetched.map_or(Ok(goal), |name| Err(failure.unwrap_or_else(|| nobody_has(&name))))
    }

    /// The drops themselves may have been trimmed. What they took shares no block with the goal or with a later commit.
    async fn forget_dropped_parts(&self, goal: &Checkpoint, steps: &[Step]) -> Result<()> {
        let committed = steps.iter().filter_map(Step::commit).flat_map(|commit| &commit.parts);
        let known = Vec::from_iter(goal.parts.iter().map(|(name, _)| name).chain(committed).cloned());
        let forget = move |storage: &Table| {
            let names = Vec::from_iter(storage.snapshot().iter().map(|part| part.name().clone()));
            let kept: BTreeSet<_> = known.iter().flat_map(|name| overlapping(&names, name)).collect();
            if kept.len() < names.len() { storage.replace(&|name| !kept.contains(name), &[]) } else { Ok(()) }
        };
        self.on_disk(forget).await
    }

    /// The commits that counted this replica as a holder may be in no other one that is up.
    async fn publish_held_stages(&self) -> Result<()> {
        let own = Checkpoint::read(&self.tree(), &self.layout, self.layout.replica())?;
        let slots = own.parts.into_iter().filter_map(|(name, slot)| Some((name, slot?)));
        let held = slots.filter(|(_, (stage, _))| self.storage().has_stage(*stage));
        let sources: Vec<_> = held.map(|(name, (stage, position))| (name, Source::Staged(stage, position))).collect();
        if sources.is_empty() { Ok(()) } else { self.on_disk(|storage| storage.publish(sources)).await }
    }

    async fn finish_refill(&self, activation: &Activation) -> Result<()> {
        self.adopt().await?;
        self.checkpoint(activation).await?;
        let marker = self.marker();
        self.on_disk(move |_| {
            if marker.exists() {
                std::fs::remove_file(&marker)?;
            }
            Ok(durable::sync_parent(&marker)?)
        })
        .await?;
        activation.commit([Op::set(self.layout.own("is_lost"), "0")]).await?;
        tracing::info!(replica = self.layout.own_path(), "refilled a replica");
        Ok(())
    }
}
