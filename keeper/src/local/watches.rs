//! Watches of in-process callers. They say that something changed, not what: the caller reads the tree again.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::Notify;

use super::Shared;
use crate::state::{Event, path};

/// Lasts until it is dropped, and needs no session.
pub struct Watch {
    shared: Arc<Shared>,
    path: String,
    recursive: bool,
    signal: Arc<Notify>,
}

impl Watch {
    pub(crate) fn new(shared: &Arc<Shared>, path: &str, recursive: bool) -> Watch {
        let signal = Arc::<Notify>::default();
        shared.local.lock().watches.table(recursive).entry(path.into()).or_default().push(signal.clone());
        Watch { shared: shared.clone(), path: path.into(), recursive, signal }
    }

    /// Resolves once there has been a change since the watch was made, or since this last resolved. Several changes
    /// may give one wake-up, and an installed snapshot gives one in any case. Cancel-safe. For one task at a time.
    pub async fn changed(&self) {
        self.signal.notified().await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut local = self.shared.local.lock();
        let table = local.watches.table(self.recursive);
        if let Some(signals) = table.get_mut(&self.path) {
            signals.retain(|signal| !Arc::ptr_eq(signal, &self.signal));
            if signals.is_empty() {
                table.remove(&self.path);
            }
        }
    }
}

type Table = HashMap<String, Vec<Arc<Notify>>>;

#[derive(Default)]
pub(crate) struct Watches {
    shallow: Table,
    recursive: Table,
}

fn fire(table: &Table, path: &str) {
    table.get(path).into_iter().flatten().for_each(|signal| signal.notify_one());
}

impl Watches {
    fn table(&mut self, recursive: bool) -> &mut Table {
        if recursive { &mut self.recursive } else { &mut self.shallow }
    }

    pub fn changed(&self, event: Event, path: &str) {
        if !self.shallow.is_empty() {
            fire(&self.shallow, path);
            if let Some(parent) = path::ancestors(path).nth(1).filter(|_| event != Event::DataChanged) {
                fire(&self.shallow, parent);
            }
        }
        if !self.recursive.is_empty() {
            path::ancestors(path).for_each(|path| fire(&self.recursive, path));
        }
    }

    /// In the order of the paths, so that a simulation can repeat it.
    pub fn fire_all(&self) {
        let mut all: Vec<_> = self.shallow.iter().chain(&self.recursive).collect();
        all.sort_by_key(|(path, _)| *path);
        all.into_iter().flat_map(|(_, signals)| signals).for_each(|signal| signal.notify_one());
    }
}
