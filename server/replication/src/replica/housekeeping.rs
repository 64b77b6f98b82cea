//! Records progress in the keeper, and clears away stages that no commit will name.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{Part, PartName};
use rafthouse_types::Result;
use tokio::time::sleep;

use super::donors::cover_in;
use super::{Activation, Replica};
use crate::checkpoint::{Checkpoint, Cursor, part_text};
use crate::log::Task;
use crate::mutations::{self, Entry};
use crate::record::number_at;
use crate::roster::Roster;
use crate::transport::Peer;
use crate::{log, revisions};

/// However many inserts arrive, a replica writes to the keeper at most once in this time.
const INTERVAL: Duration = Duration::from_millis(200);

/// A merged-away part that a query still reads is deleted by a later sync, which nothing else may bring about.
const IDLE_INTERVAL: Duration = Duration::from_secs(10);

impl Replica {
    pub(super) async fn keep_house(self: Arc<Self>, activation: Arc<Activation>) {
        let [replicas, mutations] =
            ["replicas", "mutations"].map(|node| self.keeper().watch(&self.layout.table(node), true));
        let mut state = self.state.subscribe();
        loop {
            state.mark_unchanged();
            self.persist("record its progress", || self.checkpoint(&activation)).await;
            sleep(INTERVAL).await;
            tokio::select! {
                () = replicas.changed() => {}
                () = mutations.changed() => {}
                _ = state.changed() => {}
                () = self.news.notified() => {}
                () = sleep(IDLE_INTERVAL) => {}
            }
        }
    }

    pub(super) async fn checkpoint(&self, activation: &Activation) -> Result<()> {
        // In this order, the parts have all that the cursor claims, and the sync makes them durable.
        let (tree, cursor) = (self.tree(), self.cursor());
        let (roster, end) = (Roster::read(&tree, &self.layout)?, log::end(&tree, &self.layout)?);
        let ops = self.checkpoint_changes(&tree, &cursor, &self.storage().snapshot())?;
        let mut finished = self.proofs.lock().finished(self.storage().stages(), &roster, tree.zxid());
        drop(tree);
        self.on_disk(|storage| storage.sync()).await?;
        if !ops.is_empty() {
            tracing::trace!(pointer = cursor.applied, "recording a checkpoint");
            activation.commit(ops).await?;
        }
        // Any commit of a finished stage is below `end`. Under load the cursor was short of it, and has passed it now.
        if self.applied() < end {
            finished.clear();
        }
        if !finished.is_empty() {
            tracing::debug!(stages = finished.len(), "discarding stages");
            self.on_disk(move |storage| {
                storage.sync()?;
                finished.into_iter().for_each(|stage| storage.discard(stage));
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    fn checkpoint_changes(&self, tree: &Tree, cursor: &Cursor, parts: &[Arc<Part>]) -> Result<Vec<Op>> {
        let layout = &self.layout;
        let recorded = Checkpoint::read(tree, layout, layout.replica())?;
        let active: Vec<_> = parts.iter().map(|part| part.name().clone()).collect();
        let listed: BTreeSet<_> = recorded.parts.iter().map(|(name, _)| name).collect();
        let path = |name: &PartName| layout.own(&format!("parts/{name}"));

        // A listed part that nothing here covers may be staged, and its commit not yet applied. Otherwise it has been
        // dropped, or is a task's result that was lost with the disk and whose sources a refill has brought back.
        let is_applied = |name: &PartName| {
            tree.stat(&path(name)).is_some_and(|listed| log::has_passed(tree, layout, cursor.applied, listed.czxid))
        };
        let gone = recorded.parts.iter().filter(|(name, slot)| match cover_in(&active, name) {
            Some(cover) => cover != name,
            None => slot.is_none() || is_applied(name),
        });
        let mut ops: Vec<_> = gone.map(|(name, _)| Op::delete_if_present(path(name))).collect();
        let new = parts.iter().filter(|part| !listed.contains(part.name()));
        ops.extend(new.map(|part| Op::create_if_absent(path(part.name()), part_text(part.checksum(), None))));

        let done = recorded.cursor.tasks.keys().filter(|index| !cursor.tasks.contains_key(index));
        ops.extend(done.map(|index| Op::delete_if_present(layout.queue_entry(*index))));
        for (index, task) in cursor.tasks.iter().filter(|(index, _)| !recorded.cursor.tasks.contains_key(index)) {
            ops.push(Op::create_if_absent(layout.queue_entry(*index), log::task_entry(layout.replica(), task)));
        }
        let pointers = self.pointers(tree, cursor, recorded.cursor.applied, &active)?.into_iter();
        let moved = pointers.filter(|(node, value)| tree.get(&layout.own(node)).is_none_or(|(old, _)| old != value));
        ops.extend(moved.map(|(node, value)| Op::set(layout.own(node), value)));
        Ok(ops)
    }

    /// The nodes that say how far this replica has come, with their values. `recorded` is its present `log_pointer`.
    fn pointers(
        &self,
        tree: &Tree,
        cursor: &Cursor,
        recorded: u64,
        parts: &[PartName],
    ) -> Result<Vec<(&str, Vec<u8>)>> {
        let (layout, revision) = (&self.layout, self.revisions.number());
        let unprocessed = log::first_insert_time(tree, layout, cursor.applied..);
        let in_tree = recorded..cursor.applied.min(log::end(tree, layout)?);
        let processed = log::first_insert_time(tree, layout, in_tree.rev());
        let mut pointers = vec![
            ("log_pointer", cursor.applied.to_string()),
            ("min_unprocessed_insert_time", unprocessed.unwrap_or_default().to_string()),
        ];
        pointers.extend(processed.map(|time| ("max_processed_insert_time", time.to_string())));

        let unfinished = Entry::unfinished(tree, layout)?;
        let first_open = unfinished.iter().find(|entry| !entry.is_done((tree, self), cursor, parts));
        let open =
            first_open.map(|entry| entry.number).into_iter().chain(cursor.tasks.values().filter_map(Task::mutation));
        let done_below = open.chain(tree.next_sequence(&layout.table("mutations"))).min().unwrap_or_default();
        self.mutators.lock().retain(|number, _| *number >= done_below);
        if done_below > mutations::done_below(tree, layout, layout.replica()) {
            pointers.push(("mutation_pointer", mutations::id(done_below - 1)));
        }

        let mut pointers = Vec::from_iter(pointers.into_iter().map(|(node, value)| (node, value.into_bytes())));
        if revision == revisions::latest(tree, layout)
            && number_at(tree, &layout.own("metadata_version")) != Some(revision)
        {
            let copy = |node| Some((node, tree.get(&layout.table(node))?.0.to_vec()));
            pointers.extend(["metadata", "columns"].into_iter().filter_map(copy));
            pointers.push(("metadata_version", revision.to_string().into()));
        }
        Ok(pointers)
    }

    /// Tells the holders, this replica included, which of its stages are settled.
    pub(super) async fn announce_settled(self: Arc<Self>, activation: Arc<Activation>) {
        let replicas = self.keeper().watch(&self.layout.table("replicas"), true);
        let mut issuer = activation.issuer.subscribe();
        // By the peer's activation, since a peer that restarts forgets.
        let mut told = HashMap::new();
        loop {
            let settled = issuer.borrow_and_update().settled();
            let mut is_pending = false;
            if !settled.is_empty()
                && let Ok(roster) = self.roster()
            {
                self.record_settled(settled);
                let peers = roster.peers(self.layout.replica());
                let (replica, known) = (&self, &told);
                let outcomes = join_all(peers.map(|peer| async move {
                    let knows = known.get(&peer.activation) == Some(&settled);
                    (knows || Peer::new(replica, peer).settle(settled).await.is_ok()).then_some(peer.activation)
                }))
                .await;
                is_pending = outcomes.contains(&None);
                told = outcomes.into_iter().flatten().map(|peer| (peer, settled)).collect();
            }
            sleep(INTERVAL).await;
            if !is_pending {
                tokio::select! {
                    () = replicas.changed() => {}
                    _ = issuer.changed() => {}
                }
            }
        }
    }

    pub(crate) fn record_settled(&self, settled: crate::stages::Settled) {
        self.proofs.lock().record(settled);
        self.news.notify_one();
    }
}
