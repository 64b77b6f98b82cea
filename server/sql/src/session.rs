//! What a client's statements leave for its later ones: settings, the current database and temporary tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rafthouse_types::Result;

use crate::catalog::Table;
use crate::settings::Settings;

/// A protocol keeps one for each connection or `session_id`. Its temporary tables go with it.
#[derive(Default)]
pub struct Session {
    state: Mutex<State>,
    queued: Option<u64>,
    route: Vec<String>,
}

#[derive(Default)]
struct State {
    database: Option<String>,
    settings: BTreeMap<String, String>,
    tables: BTreeMap<String, Arc<Table>>,
}

impl Session {
    /// For the statement that has this number in the cluster's DDL queue.
    pub(crate) fn of_queue(number: u64) -> Self {
        Self { queued: Some(number), ..Self::default() }
    }

    pub(crate) fn queued(&self) -> Option<u64> {
        self.queued
    }

    /// For this node's share of a statement that has come through these tables of clusters.
    pub(crate) fn of_shard(route: Vec<String>) -> Self {
        Self { route, ..Self::default() }
    }

    pub(crate) fn route(&self) -> &[String] {
        &self.route
    }

    /// The database that USE chose. A request's own goes before it.
    pub fn database(&self) -> Option<String> {
        self.state.lock().database.clone()
    }

    pub fn use_database(&self, name: &str) {
        self.state.lock().database = Some(name.into());
    }

    /// Gives `settings` the values that SET has checked and left here.
    pub(crate) fn restore(&self, settings: &mut Settings) -> Result<()> {
        self.state.lock().settings.iter().try_for_each(|(name, value)| settings.set(name, value))
    }

    /// `None` is the default.
    pub(crate) fn set(&self, name: &str, value: Option<String>) {
        let settings = &mut self.state.lock().settings;
        match value {
            Some(value) => settings.insert(name.into(), value),
            None => settings.remove(name),
        };
    }

    pub(crate) fn table(&self, name: &str) -> Option<Arc<Table>> {
        self.state.lock().tables.get(name).cloned()
    }

    pub(crate) fn tables(&self) -> Vec<Arc<Table>> {
        self.state.lock().tables.values().cloned().collect()
    }

    pub(crate) fn add_table(&self, table: Arc<Table>) {
        self.state.lock().tables.insert(table.id.table.clone(), table);
    }

    pub(crate) fn remove_table(&self, name: &str) {
        self.state.lock().tables.remove(name);
    }
}
