//! One replica of one table: its state, and what statements ask of it.

mod activation;
mod catch_up;
mod donors;
mod follower;
mod housekeeping;
mod leader;
mod mending;
mod outlook;
mod queue;
mod refill;
mod rehearsal;
mod statements;
mod tidying;
mod trimming;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rafthouse_keeper::{Keeper, Tree};
use rafthouse_mergetree::{Mutator, NewPart, PartName, StageId, Table};
use rafthouse_types::{Error, Result, error};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::activation::Activation;
pub use self::leader::Optimization;
pub(crate) use self::queue::MergeSlots;
pub use self::statements::{Addition, Alteration, Awaited, MutationProgress, Order, Queued};
use crate::checkpoint::Cursor;
use crate::cluster::{Cluster, ReplicaDefinition};
use crate::insert::Queues;
use crate::layout::Layout;
use crate::log::{self, Step, Task};
use crate::revisions::Revisions;
use crate::roster::{Roster, candidates};
use crate::stages::Proofs;
use crate::tasks::Tasks;
use crate::views::Feed;
use crate::waiting::{RETRY_DELAY, keeper_error};

/// A failure that passes sooner than this is part of normal life, such as a peer's restart, and is not logged.
const REPORT_AFTER: Duration = Duration::from_secs(3);

pub struct Replica {
    pub(crate) cluster: Arc<Cluster>,
    definition: ReplicaDefinition,
    pub(crate) layout: Layout,
    pub(crate) revisions: Arc<Revisions>,
    pub(crate) tasks: Tasks,
    pub(crate) state: watch::Sender<State>,
    pub(crate) inserts: Queues,
    /// The stages that a peer is sending at present.
    pub(crate) arriving: watch::Sender<HashSet<StageId>>,
    pub(crate) proofs: Mutex<Proofs>,
    /// Wakes housekeeping for what neither the keeper nor the state shows: a stage or a proof has arrived.
    pub(crate) news: Notify,
    /// Held by whoever assigns as the leader, since two at once would only make each other fail.
    assigning: tokio::sync::Mutex<()>,
    /// The results of mutations that the leader has made before their entries, by name.
    rehearsed: Mutex<BTreeMap<PartName, NewPart>>,
    /// The unfinished mutations that have been compiled, by number.
    mutators: Mutex<BTreeMap<u64, Arc<Mutator>>>,
    /// Its materialized views, once they are known.
    pub(crate) views: watch::Sender<Option<Vec<Feed>>>,
    last_exception: Mutex<Option<String>>,
}

#[derive(Default)]
pub(crate) struct State {
    pub activation: Option<Arc<Activation>>,
    /// The local parts may have holes, so they answer no read.
    pub is_refilling: bool,
    /// The parts that a revision before this one was left with may have such holes for good.
    pub whole_from: u32,
    /// Unknown until the first activation.
    pub cursor: Option<Cursor>,
}

impl State {
    /// Whether every commit below `index` is visible here.
    pub fn has_applied(&self, index: u64) -> bool {
        !self.is_refilling && self.cursor.as_ref().is_some_and(|cursor| cursor.applied >= index)
    }

    /// Whether the tasks below `index` are done as well.
    fn has_finished(&self, index: u64) -> bool {
        self.has_applied(index) && self.cursor.iter().all(|cursor| cursor.tasks.range(..index).next().is_none())
    }

    fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.cursor.iter().flat_map(|cursor| cursor.tasks.values())
    }
}

/// The exception that some work has put on show. It is taken down when that work ends, also by being cancelled.
struct Shown<'a>(&'a Mutex<Option<String>>, Option<String>);

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        if let Some(own) = &self.1 {
            self.0.lock().take_if(|exception| exception == own);
        }
    }
}

/// A row of `system.replicas`.
#[derive(Clone, Debug)]
pub struct ReplicaStatus {
    pub is_leader: bool,
    pub can_become_leader: bool,
    pub is_readonly: bool,
    pub is_session_expired: bool,
    pub queue_size: usize,
    pub inserts_in_queue: usize,
    pub merges_in_queue: usize,
    pub part_mutations_in_queue: usize,
    pub log_max_index: u64,
    pub log_pointer: u64,
    pub total_replicas: usize,
    pub active_replicas: usize,
    /// Why background work is held up, if it is.
    pub last_exception: Option<String>,
}

impl Replica {
    pub(crate) fn start(
        cluster: Arc<Cluster>,
        definition: ReplicaDefinition,
        layout: Layout,
        storage: Arc<Table>,
    ) -> Arc<Self> {
        let revisions = Revisions::new(cluster.clone(), layout.clone(), definition.columns.clone(), storage);
        let replica = Arc::new(Self {
            tasks: cluster.tasks.subgroup(),
            cluster,
            definition,
            layout,
            revisions: Arc::new(revisions),
            state: watch::Sender::default(),
            inserts: Queues::default(),
            arriving: watch::Sender::default(),
            proofs: Mutex::default(),
            news: Notify::new(),
            assigning: Default::default(),
            rehearsed: Mutex::default(),
            mutators: Mutex::default(),
            views: watch::Sender::default(),
            last_exception: Mutex::default(),
        });
        let is_refilling = replica.needs_refill(&replica.tree());
        replica.state.send_modify(|state| state.is_refilling = is_refilling);
        replica.tasks.spawn(replica.clone().supervise());
        replica
    }

    /// As it was opened, whatever ALTER has changed since.
    pub fn definition(&self) -> &ReplicaDefinition {
        &self.definition
    }

    /// Whether it knows an insert's id when that comes again.
    pub fn deduplicates(&self) -> bool {
        self.storage().schema().settings().replicated_deduplication_window > 0
    }

    /// The local parts, under the latest revision that this replica has adopted.
    pub fn storage(&self) -> Arc<Table> {
        self.revisions.storage()
    }

    /// Adopts the latest revision that this node's copy of the keeper shows.
    pub async fn adopt(&self) -> Result<()> {
        let revisions = self.revisions.clone();
        if revisions.is_behind() { self.tasks.blocking(move || revisions.adopt()).await } else { Ok(()) }
    }

    /// Whether the parts that a revision was left with, when a later one took over, are a whole prefix of the log.
    pub fn was_whole_at(&self, revision: u32) -> bool {
        self.state.borrow().whole_from <= revision
    }

    /// Waits until the local parts are a whole prefix of the log. That needs no keeper unless parts are missing.
    pub async fn readable(&self, patience: Duration) -> Result<()> {
        if !self.state.borrow().is_refilling {
            return self.legible(patience).await;
        }
        let refilled = timeout(patience, self.until(|state| !state.is_refilling));
        let refused = || self.explain(error!(TABLE_IS_READ_ONLY, "This replica is still being filled from its peers"));
        self.tasks.guard(async { refilled.await.map_err(|_| refused()) }).await?;
        self.legible(patience).await
    }

    /// A replica that is behind may adopt a revision while it is still converting its parts for the one before.
    async fn legible(&self, patience: Duration) -> Result<()> {
        if self.storage().is_legible() {
            return Ok(());
        }
        let converted = async {
            self.until(|_| self.storage().is_legible()).await;
            Ok(())
        };
        self.bounded(patience, "convert its parts", converted).await
    }

    /// Waits until every insert that was acknowledged before the call, on any replica, is visible here.
    pub async fn current(&self, patience: Duration) -> Result<()> {
        self.reach_log_end(patience, State::has_applied).await?;
        self.legible(patience).await
    }

    /// Waits until all that the log held at the call is done here, merges and mutations too.
    pub async fn sync(&self, patience: Duration) -> Result<()> {
        self.reach_log_end(patience, State::has_finished).await
    }

    async fn reach_log_end(&self, patience: Duration, has_reached: fn(&State, u64) -> bool) -> Result<()> {
        self.bounded(patience, "catch up", async {
            let end = self.current_log_end().await?;
            self.until(|state| has_reached(state, end)).await;
            Ok(())
        })
        .await
    }

    /// Has the leader merge a partition, or all, and waits until the result is here.
    pub async fn optimize(&self, asked: Optimization, patience: Duration) -> Result<()> {
        self.bounded(patience, "finish the merges", async {
            let end = self.ask_leader_to_optimize(&asked).await?;
            self.until(|state| state.has_finished(end)).await;
            Ok(())
        })
        .await
    }

    pub fn status(&self) -> ReplicaStatus {
        let tree = self.tree();
        let end = log::end(&tree, &self.layout).unwrap_or_default();
        let roster = Roster::read(&tree, &self.layout).ok();
        let (activation, is_refilling, cursor) = {
            let state = self.state.borrow();
            (state.activation.clone(), state.is_refilling, state.cursor.clone().unwrap_or_default())
        };
        let waiting = log::read(&tree, &self.layout, cursor.applied..end).ok().flatten().unwrap_or_default();
        let inserts_in_queue = waiting.iter().filter_map(Step::commit).map(|commit| commit.parts.len()).sum();
        let tasks = waiting.iter().filter_map(Step::task).chain(cursor.tasks.values());
        let part_mutations_in_queue = tasks.clone().filter_map(Task::mutation).count();
        let is_usable = activation.is_some() && self.keeper().status().has_quorum;
        ReplicaStatus {
            is_leader: is_usable && activation.is_some_and(|activation| self.leads(&tree, &activation)),
            can_become_leader: self.can_become_leader(),
            is_readonly: !is_usable || is_refilling,
            is_session_expired: !self.cluster.is_registered(),
            queue_size: end.saturating_sub(cursor.applied) as usize + cursor.tasks.len(),
            inserts_in_queue,
            merges_in_queue: tasks.clone().count() - part_mutations_in_queue,
            part_mutations_in_queue,
            log_max_index: end.saturating_sub(1),
            log_pointer: cursor.applied,
            total_replicas: roster.as_ref().map_or(0, |roster| roster.replicas.len()),
            active_replicas: roster.as_ref().map_or(0, |roster| roster.active().count()),
            last_exception: self.last_exception.lock().clone(),
        }
    }

    /// Stops all work. Afterwards nothing here touches the table's directory.
    pub async fn close(&self) {
        self.tasks.stop().await;
        self.inserts.clear();
        self.mutators.lock().clear();
        self.state.send_modify(|state| state.activation = None);
        self.cluster.forget_replica(self);
    }

    pub(crate) fn keeper(&self) -> &Keeper {
        self.cluster.keeper()
    }

    pub(crate) fn tree(&self) -> Tree {
        self.keeper().tree()
    }

    pub(crate) fn roster(&self) -> Result<Roster> {
        Roster::read(&self.tree(), &self.layout)
    }

    pub(crate) async fn until(&self, condition: impl FnMut(&State) -> bool) {
        drop(self.state.subscribe().wait_for(condition).await.expect("the sender is ours"));
    }

    /// Runs work on the local parts, off the async threads.
    pub(crate) async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Table) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let storage = self.storage();
        self.tasks.blocking(move || work(&storage)).await
    }

    /// Adds to an error why background work is held up, if it is.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match &*self.last_exception.lock() {
            Some(cause) => Error::new(error.code, format!("{}: {cause}", error.message)),
            None => error,
        }
    }

    /// Past every entry that was committed before the call.
    async fn current_log_end(&self) -> Result<u64> {
        self.keeper().sync().await.map_err(keeper_error)?;
        log::end(&self.tree(), &self.layout)
    }

    fn covers(&self, name: &PartName) -> bool {
        self.storage().covering(name).is_some()
    }

    fn cursor(&self) -> Cursor {
        self.state.borrow().cursor.clone().unwrap_or_default()
    }

    /// The lines that open an entry which this replica logs now.
    fn header(&self) -> String {
        log::header(self.cluster.now_ms(), self.layout.replica(), "")
    }

    fn is_leader(&self) -> bool {
        let activation = self.state.borrow().activation.clone();
        activation.is_some_and(|activation| self.leads(&self.tree(), &activation))
    }

    fn leads(&self, tree: &Tree, activation: &Activation) -> bool {
        let own = activation.candidacy.lock().clone();
        candidates(tree, &self.layout).first().is_some_and(|(path, _)| Some(path) == own.as_ref())
    }

    async fn bounded(&self, patience: Duration, goal: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
        let late = |_| self.explain(error!(TIMEOUT_EXCEEDED, "The replica did not {goal} within {patience:?}"));
        self.tasks.guard(async { timeout(patience, work).await.map_err(late)? }).await
    }

    /// Repeats background work until it succeeds, and meanwhile shows the operator why it does not.
    pub(crate) async fn persist<T, F: Future<Output = Result<T>>>(
        &self,
        goal: &str,
        mut attempt: impl FnMut() -> F,
    ) -> T {
        let (started, mut shown, mut is_logged) = (Instant::now(), Shown(&self.last_exception, None), false);
        loop {
            match attempt().await {
                Ok(value) => return value,
                Err(error) => {
                    let exception = format!("cannot {goal}: {}", error.message);
                    if !is_logged && started.elapsed() > REPORT_AFTER {
                        tracing::warn!(replica = self.layout.own_path(), "{exception}");
                        is_logged = true;
                    }
                    *self.last_exception.lock() = Some(shown.1.insert(exception).clone());
                    // A fault that lasts is tried less and less often.
                    sleep((started.elapsed() / 8).clamp(RETRY_DELAY / 4, 10 * RETRY_DELAY)).await;
                }
            }
        }
    }
}
