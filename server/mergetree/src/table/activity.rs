//! The merges and mutations that are running, and the ways to stop them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Selection, Table};
use crate::{Part, PartName};

/// It is listed for as long as it is held.
pub struct Activity {
    pub sources: Vec<Arc<Part>>,
    pub result: PartName,
    pub is_mutation: bool,
    started: Instant,
    rows_read: AtomicU64,
    interrupted: AtomicBool,
}

impl Activity {
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Only a merge counts them.
    pub fn rows_read(&self) -> u64 {
        self.rows_read.load(Ordering::Relaxed)
    }

    pub(super) fn count(&self, rows: usize) {
        self.rows_read.fetch_add(rows as u64, Ordering::Relaxed);
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub struct Activities {
    running: Mutex<Vec<Weak<Activity>>>,
    paused: AtomicBool,
}

impl Activities {
    pub fn begin(&self, sources: &[Arc<Part>], result: PartName, is_mutation: bool) -> Arc<Activity> {
        let (sources, started) = (sources.to_vec(), Instant::now());
        let activity =
            Activity { sources, result, is_mutation, started, rows_read: 0.into(), interrupted: false.into() };
        let (activity, mut running) = (Arc::new(activity), self.running.lock());
        running.retain(|other| other.strong_count() > 0);
        running.push(Arc::downgrade(&activity));
        activity
    }

    fn list(&self) -> Vec<Arc<Activity>> {
        self.running.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// Tells those that read any of the parts to give up.
    pub fn interrupt(&self, parts: &Selection) {
        let reading = self.list().into_iter().filter(|it| it.sources.iter().any(|part| parts.contains(part.name())));
        reading.for_each(|activity| activity.interrupted.store(true, Ordering::Relaxed));
    }
}

impl Table {
    pub fn activities(&self) -> Vec<Arc<Activity>> {
        self.merges.activities.list()
    }

    /// While they are paused, [`Self::merge`] fails, and only a statement that waits for a mutation carries it out.
    pub fn pause_merges(&self, paused: bool) {
        self.merges.activities.paused.store(paused, Ordering::Relaxed);
        match paused {
            true => self.merges.activities.interrupt(&Selection::All),
            false => self.merges.look_after(Duration::ZERO),
        }
    }

    pub fn merges_are_paused(&self) -> bool {
        self.merges.activities.paused.load(Ordering::Relaxed)
    }
}
