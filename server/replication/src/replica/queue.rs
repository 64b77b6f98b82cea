//! Carries out the merges and mutations that the log asks for: each once its sources are there, and the rest in parallel.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::future::{AbortHandle, abortable};
use futures::stream::FuturesUnordered;
use rafthouse_mergetree::{MergeOptions, Mutator, NewPart, Part, PartName};
use rafthouse_types::{Result, bail};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

use super::Replica;
use super::donors::cover_in;
use crate::log::{Merge, Task, Work};
use crate::mutations::{self, Entry, Purpose};
use crate::waiting::{RETRY_DELAY, deadline};

/// Merges below this size have slots of their own, so that a long one cannot let small parts pile up.
const SMALL_MERGE_SIZE_MAX: u64 = 16 << 20;

/// How many merges and mutations a node's replicas may run at once.
pub(crate) struct MergeSlots {
    small: Semaphore,
    large: Semaphore,
}

impl Default for MergeSlots {
    fn default() -> Self {
        let cores = if cfg!(simulation) { 4 } else { std::thread::available_parallelism().map_or(1, NonZero::get) };
        let half = cores.div_ceil(2);
        Self { small: Semaphore::new(half), large: Semaphore::new(half) }
    }
}

/// Tells running work to give up once nobody awaits it.
#[derive(Default)]
pub(super) struct Cancellation(pub Arc<AtomicBool>);

impl Drop for Cancellation {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Replica {
    pub(super) async fn work_off_queue(self: Arc<Self>) {
        let (mut state, mut running) = (self.state.subscribe(), FuturesUnordered::new());
        let mut started = BTreeMap::<u64, AbortHandle>::new();
        loop {
            let waiting: Vec<_> = {
                let state = state.borrow_and_update();
                let is_queued = |index: &u64| state.cursor.iter().any(|cursor| cursor.tasks.contains_key(index));
                // A drop takes its tasks out of the queue.
                started.extract_if(.., |index, _| !is_queued(index)).for_each(|(_, task)| task.abort());
                let tasks = state.cursor.iter().flat_map(|cursor| &cursor.tasks);
                tasks
                    .filter(|(index, _)| !started.contains_key(*index))
                    .map(|(index, it)| (*index, it.clone()))
                    .collect()
            };
            // A source that is absent is the result of an earlier task, whose end changes the state.
            for (index, task) in waiting.into_iter().filter(|(_, it)| it.sources.iter().all(|name| self.covers(name))) {
                let (replica, goal) = (&self, if task.mutation().is_some() { "mutate" } else { "merge" });
                let (work, handle) = abortable(async move {
                    replica.persist(goal, || replica.carry_out(&task)).await;
                    index
                });
                started.insert(index, handle);
                running.push(work);
            }
            tokio::select! {
                Some(outcome) = running.next() => {
                    if let Ok(index) = outcome {
                        self.state.send_modify(|state| _ = state.cursor.get_or_insert_default().tasks.remove(&index));
                    }
                }
                _ = state.changed() => {}
            }
        }
    }

    async fn carry_out(&self, task: &Task) -> Result<()> {
        // Whatever covers a source, other than the source itself, covers the result.
        if self.covers(&task.into) {
            return Ok(());
        }
        self.until_merges_run().await;
        let rehearsed = self.rehearsed.lock().remove(&task.into);
        let ready = match rehearsed {
            Some(part) => Some((task.into.clone(), part)),
            None => self.await_leaders_result(task).await,
        };
        let (name, part) = match ready {
            Some(result) => result,
            None if self.covers(&task.into) => return Ok(()),
            None => match self.make(task).await {
                Ok(part) => (task.into.clone(), part),
                Err(error) if self.storage().merges_are_paused() => return Err(error),
                Err(error) => self.fetch_result(&task.into).await.ok_or(error)?,
            },
        };
        self.on_disk(|storage| storage.publish_result(name, part)).await?;
        match task.work {
            Work::Merge(_) => tracing::debug!(part = %task.into, "published a merge"),
            Work::Mutate(_) => tracing::debug!(part = %task.into, "published a mutation"),
        }
        Ok(())
    }

    /// Waits out SYSTEM STOP MERGES.
    pub(super) async fn until_merges_run(&self) {
        while self.storage().merges_are_paused() {
            sleep(RETRY_DELAY).await;
        }
    }

    /// If the table leaves merges to its leader, fetches the result once that has it. Gives up when it takes too long.
    async fn await_leaders_result(&self, task: &Task) -> Option<(PartName, NewPart)> {
        let seconds = self.storage().schema().settings().execute_merges_on_single_replica_time_threshold;
        let (started, limit) = (Instant::now(), deadline(Duration::from_secs(seconds)));
        while Instant::now() < limit && !self.is_leader() && !self.covers(&task.into) {
            if let Some(result) = self.fetch_result(&task.into).await {
                return Some(result);
            }
            sleep((started.elapsed() / 8).clamp(RETRY_DELAY / 4, 10 * RETRY_DELAY)).await;
        }
        None
    }

    async fn make(&self, task: &Task) -> Result<NewPart> {
        let storage = self.storage();
        let sources = task.sources.iter().map(|name| storage.covering(name).filter(|part| part.name() == name));
        let Some(mut sources) = sources.collect::<Option<Vec<_>>>() else {
            bail!(NO_SUCH_DATA_PART, "A source of {} is gone", task.into);
        };
        drop(storage);
        match &task.work {
            Work::Merge(merge) => self.merge_parts(sources, merge, task.time).await,
            Work::Mutate(number) => self.mutate_part(sources.remove(0), *number, task.into.clone()).await,
        }
    }

    async fn merge_parts(&self, sources: Vec<Arc<Part>>, merge: &Merge, now: i64) -> Result<NewPart> {
        let (_slot, cancellation) = (self.slot(&sources).await, Cancellation::default());
        let (revisions, cancelled) = (self.revisions.clone(), cancellation.0.clone());
        let Merge { revision, deduplicate_by, expires } = merge.clone();
        let options = MergeOptions { now, deduplicate_by, expires, ..MergeOptions::default() };
        self.tasks.blocking(move || revisions.under(revision)?.merge_as_defined(&sources, &options, &cancelled)).await
    }

    pub(super) async fn mutate_part(&self, part: Arc<Part>, number: u64, into: PartName) -> Result<NewPart> {
        let mutator = self.mutator(number).await?;
        let (_slot, cancellation) = (self.slot(std::slice::from_ref(&part)).await, Cancellation::default());
        let cancelled = cancellation.0.clone();
        self.tasks.blocking(move || mutator.apply(&part, into, &|| cancelled.load(Ordering::Relaxed))).await
    }

    async fn mutator(&self, number: u64) -> Result<Arc<Mutator>> {
        if let Some(known) = self.mutators.lock().get(&number) {
            return Ok(known.clone());
        }
        let (tree, layout, revisions) = (self.tree(), self.layout.clone(), self.revisions.clone());
        let compile = move || {
            let entry = Entry::read(&tree, &layout, number)?.ok_or_else(|| mutations::trimmed(number))?;
            let storage = revisions.under(entry.revision)?;
            match entry.purpose {
                Purpose::Refresh => Ok(storage.refresher()),
                _ => storage.mutator(&entry.with_inputs(&tree, &layout)?),
            }
        };
        let compiled = Arc::new(self.tasks.blocking(compile).await?);
        Ok(self.mutators.lock().entry(number).or_insert(compiled).clone())
    }

    async fn slot(&self, sources: &[Arc<Part>]) -> SemaphorePermit<'_> {
        let MergeSlots { small, large } = &self.cluster.merge_slots;
        let is_small = sources.iter().map(|part| part.bytes()).sum::<u64>() <= SMALL_MERGE_SIZE_MAX;
        if is_small { small } else { large }.acquire().await.expect("the slots are never closed")
    }

    /// A peer's copy of a task's result, or of a later task's that covers it. Every commit before those is published here.
    async fn fetch_result(&self, name: &PartName) -> Option<(PartName, NewPart)> {
        let mut donors = self.donors().ok()?;
        while let Some(mut donor) = donors.next().await {
            let is_queued = |cover: &&PartName| {
                let state = self.state.borrow();
                state.cursor.iter().flat_map(|cursor| cursor.tasks.values()).any(|task| task.into == **cover)
            };
            if let Some(cover) = cover_in(&donor.parts, name).filter(is_queued).cloned()
                && let Ok(part) = donor.fetch(self, &cover).await
            {
                return Some((cover, part));
            }
        }
        None
    }
}
