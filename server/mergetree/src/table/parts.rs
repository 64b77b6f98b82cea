//! The parts that readers see, and lookups among parts that do not overlap.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::history::History;
use crate::log::Stored;
use crate::{Part, PartName, Summary};

/// For how long a replaced part is remembered, which is how long ClickHouse keeps one, and how many are.
pub const INACTIVE_MS: i64 = 480_000;
const INACTIVE_MAX: usize = 1000;

#[derive(Default)]
pub struct Parts {
    active: BTreeMap<PartName, Arc<Part>>,
    /// Made when a reader asks, so that a publish does not pay for all the parts.
    snapshot: Option<Arc<[Arc<Part>]>>,
    pub broken: BTreeMap<PartName, Broken>,
    /// The latest parts that others have replaced.
    pub inactive: VecDeque<Summary>,
    pub history: History,
}

/// A published part that could not be loaded.
#[derive(Clone)]
pub struct Broken {
    pub stored: Stored,
    pub cause: String,
}

impl Parts {
    pub fn active(&self) -> &BTreeMap<PartName, Arc<Part>> {
        &self.active
    }

    pub fn snapshot(&mut self) -> Arc<[Arc<Part>]> {
        self.snapshot.get_or_insert_with(|| self.active.values().cloned().collect()).clone()
    }

    /// Those of the active and the broken parts.
    pub fn names(&self) -> impl Iterator<Item = &PartName> {
        self.active.keys().chain(self.broken.keys())
    }

    /// Files the mutations that no part awaits any more as finished. Returns the number of the first other.
    pub fn first_unfinished(&mut self) -> Option<u64> {
        let pending = self.history.pending.values().map(|pending| &pending.record);
        let finished = pending.filter(|record| !self.names().any(|name| record.is_due_for(name)));
        for number in finished.map(|record| record.number).collect::<Vec<_>>() {
            let pending = self.history.pending.remove(&number).expect("it was just seen");
            self.history.finish(pending.record, pending.work.home.schema.settings().finished_mutations_to_keep);
        }
        self.history.pending.keys().next().copied()
    }

    /// Returns the part, if it was active.
    pub fn remove(&mut self, name: &PartName) -> Option<Arc<Part>> {
        self.snapshot = None;
        self.broken.remove(name);
        self.active.remove(name)
    }

    /// Returns the parts that it replaces.
    pub fn activate(&mut self, part: Part) -> Vec<Arc<Part>> {
        self.snapshot = None;
        let replaced_ms = part.published_ms;
        let replaced = replace(&mut self.active, part.name.clone(), Arc::new(part));
        // One that only goes to another place keeps its name.
        let gone = replaced.iter().filter(|part| !self.active.contains_key(part.name()));
        self.inactive.extend(gone.map(|part| Summary { replaced_ms, ..part.summary() }));
        self.inactive.drain(..self.inactive.len().saturating_sub(INACTIVE_MAX));
        replaced
    }
}

/// The entries that share a block with `name`, last first.
pub fn overlapping<'a, V>(
    parts: &'a BTreeMap<PartName, V>,
    name: &PartName,
) -> impl Iterator<Item = (&'a PartName, &'a V)> {
    let last = PartName {
        min_block: name.max_block,
        max_block: u64::MAX,
        level: u32::MAX,
        mutation: u64::MAX,
        ..name.clone()
    };
    parts.range(..=last).rev().take_while(move |(other, _)| other.overlaps(name))
}

pub fn covering<'a, V>(parts: &'a BTreeMap<PartName, V>, name: &PartName) -> Option<&'a V> {
    overlapping(parts, name).next().filter(|(other, _)| other.covers(name)).map(|(_, part)| part)
}

/// Inserts an entry in place of those that it overlaps, and returns them.
pub fn replace<V>(parts: &mut BTreeMap<PartName, V>, name: PartName, part: V) -> Vec<V> {
    let names: Vec<_> = overlapping(parts, &name).map(|(name, _)| name.clone()).collect();
    let replaced = names.iter().filter_map(|name| parts.remove(name)).collect();
    parts.insert(name, part);
    replaced
}
