//! Background work that stops together.

use rafthouse_types::{Result, error};
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

#[derive(Clone)]
pub struct Tasks {
    runtime: Handle,
    /// Those of the enclosing groups, and last this group's own.
    trackers: Vec<TaskTracker>,
    stop: CancellationToken,
}

impl Default for Tasks {
    fn default() -> Self {
        Self { runtime: Handle::current(), trackers: vec![TaskTracker::new()], stop: CancellationToken::new() }
    }
}

impl Tasks {
    /// A group that stops with this one, and can stop alone.
    pub fn subgroup(&self) -> Self {
        let trackers = self.trackers.iter().cloned().chain([TaskTracker::new()]).collect();
        Self { runtime: self.runtime.clone(), trackers, stop: self.stop.child_token() }
    }

    /// Holds up [`stop`](Self::stop), here and in the enclosing groups, until it is dropped.
    fn membership(&self) -> impl Send + use<> {
        self.trackers.iter().map(TaskTracker::token).collect::<Vec<_>>()
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let (membership, stop) = (self.membership(), self.stop.clone());
        self.runtime.spawn(async move {
            stop.run_until_cancelled(work).await;
            drop(membership);
        });
    }

    /// Runs work that touches the disk. [`stop`](Self::stop) waits for it, and none starts afterwards.
    pub async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (membership, stop) = (self.membership(), self.stop.clone());
        let work = move || {
            let _membership = membership;
            if stop.is_cancelled() { Err(error!(ABORTED, "The table is closed")) } else { work() }
        };
        let outcome = cfg_select! {
            simulation => self.runtime.spawn(rafthouse_common::simulation::blocking(work)).await,
            _ => self.runtime.spawn_blocking(work).await,
        };
        outcome.unwrap_or_else(|failure| Err(error!(LOGICAL_ERROR, "Background work failed: {failure}")))
    }

    /// Runs `work` as a member of the group, in the caller's task. Fails if the group stops first.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _membership = self.membership();
        self.stop.run_until_cancelled(work).await.unwrap_or_else(|| Err(error!(ABORTED, "The table is closed")))
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Cancels the group, without waiting for it, when the guard is dropped.
    pub fn stop_on_drop(&self) -> DropGuard {
        self.stop.clone().drop_guard()
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        let tracker = self.trackers.last().expect("a group has a tracker");
        tracker.close();
        tracker.wait().await;
    }
}
