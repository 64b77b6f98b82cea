//! What a table remembers besides its parts: the revisions of its definition, and its mutations.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use rafthouse_common::clock::{Clock, SystemClock};
use rafthouse_types::{Error, Result, error};

use crate::log::{Alteration, Edit, Numbered};
use crate::part::Home;
use crate::{Action, Mutation, PartName, Revision};

#[derive(Default)]
pub struct History {
    /// Empty until the first ALTER. One that anything in memory still has stays in the log, since a part that is being
    /// written under it may yet be published.
    pub revisions: Vec<Weak<Home>>,
    pub pending: BTreeMap<u64, Pending>,
    /// Without their inputs.
    pub finished: VecDeque<Numbered>,
    /// Those that were killed unfinished since the table was opened.
    pub killed: BTreeSet<u64>,
}

pub struct Pending {
    pub record: Numbered,
    pub work: Arc<Work>,
    pub failure: Option<Failure>,
}

pub struct Work {
    pub home: Arc<Home>,
    /// One for each command. A mutation that no longer compiles fails, and can be killed like any other.
    pub actions: Result<Vec<Action>>,
    pub killed: AtomicBool,
}

#[derive(Clone)]
pub struct Failure {
    pub part: PartName,
    /// Unix seconds.
    pub time: u32,
    pub cause: Error,
}

pub fn now_seconds() -> u32 {
    (SystemClock.now_ms() / 1000) as u32
}

impl Work {
    pub fn new(home: &Arc<Home>, mutation: &Mutation) -> Arc<Self> {
        Arc::new(Self { home: home.clone(), actions: Self::compile(home, mutation), killed: AtomicBool::new(false) })
    }

    pub fn compile(home: &Home, mutation: &Mutation) -> Result<Vec<Action>> {
        home.schema.compiler()?.actions(&home.schema.revision().definition, mutation)
    }
}

impl Numbered {
    /// No part is merged while it awaits a mutation, so none has blocks on both sides of one.
    pub fn is_due_for(&self, part: &PartName) -> bool {
        part.max_block.max(part.mutation) < self.number
            && self.mutation.commands.iter().any(|command| command.concerns(&part.partition_id))
    }
}

impl History {
    pub fn note_revisions<'a>(&mut self, homes: impl Iterator<Item = &'a Arc<Home>>) {
        self.revisions.retain(|home| home.strong_count() > 0);
        self.revisions.extend(homes.map(Arc::downgrade));
    }

    pub fn add(&mut self, record: Numbered, work: Arc<Work>) {
        self.pending.insert(record.number, Pending { record, work, failure: None });
    }

    /// The mutation that a part needs next.
    pub fn next_for(&self, part: &PartName) -> Option<&Pending> {
        self.pending.values().find(|pending| pending.record.is_due_for(part))
    }

    /// Only the latest `kept` are remembered.
    pub fn finish(&mut self, mut record: Numbered, kept: usize) {
        record.mutation.inputs = Vec::new();
        self.finished.push_back(record);
        self.finished.drain(..self.finished.len().saturating_sub(kept));
    }

    /// About what it takes in the log.
    pub fn bytes(&self) -> u64 {
        let revisions = self.revisions.iter().filter_map(Weak::upgrade);
        let mutations = self.records().map(|record| &record.mutation);
        let texts = mutations.clone().flat_map(|mutation| &mutation.commands).map(|command| command.text.len());
        let sizes = revisions.map(|home| home.schema.revision().definition.len()).chain(texts);
        sizes.chain(mutations.map(|mutation| mutation.inputs.len())).sum::<usize>() as u64
    }

    fn records(&self) -> impl Iterator<Item = &Numbered> + Clone {
        self.finished.iter().chain(self.pending.values().map(|pending| &pending.record))
    }

    /// All of it, for a new log.
    pub fn edit(&self) -> Edit {
        let revisions = self.revisions.iter().filter_map(Weak::upgrade).map(|home| home.schema.revision().clone());
        let mutations = self.records();
        Edit::Alter(Alteration {
            revisions: revisions.collect(),
            mutations: mutations.cloned().collect(),
            parts: Vec::new(),
        })
    }
}

/// A history as the log tells it.
#[derive(Default)]
pub struct Recorded {
    pub revisions: BTreeMap<u32, Revision>,
    pub mutations: BTreeMap<u64, Numbered>,
}

/// The revisions that are still of use, compiled.
pub struct Homes(BTreeMap<u32, Arc<Home>>);

impl Homes {
    pub fn get(&self, revision: u32) -> Result<&Arc<Home>> {
        self.0.get(&revision).ok_or_else(|| error!(CORRUPTED_DATA, "The part log lacks revision {revision}"))
    }

    pub fn latest(&self) -> &Arc<Home> {
        self.0.values().next_back().expect("there is always one")
    }
}

impl Recorded {
    /// `created` is the table's revision if it was never altered. `used` are the revisions of parts, and `names` those
    /// of the published ones.
    pub fn restore(
        mut self,
        created: &Arc<Home>,
        used: impl Iterator<Item = u32>,
        names: &[&PartName],
    ) -> Result<(Homes, History)> {
        let is_pending = |record: &Numbered| names.iter().any(|name| record.is_due_for(name));
        let (pending, finished): (Vec<_>, Vec<_>) = self.mutations.into_values().partition(is_pending);
        let (mut homes, mut history) = (Homes(BTreeMap::new()), History::default());
        let latest = self.revisions.keys().next_back().copied().unwrap_or_default();
        if self.revisions.is_empty() {
            homes.0.insert(0, created.clone());
        }
        for number in used.chain([latest]).chain(pending.iter().map(|record| record.revision)) {
            if let Some(revision) = self.revisions.remove(&number) {
                let restored = created.schema.restore(revision);
                let schema = restored.map_err(|cause| cause.context(format_args!("Revision {number} of the table")))?;
                let home = created.revised(schema);
                history.revisions.push(Arc::downgrade(&home));
                homes.0.insert(number, home);
            }
        }
        let kept = homes.latest().schema.settings().finished_mutations_to_keep;
        finished.into_iter().for_each(|record| history.finish(record, kept));
        for record in pending {
            let work = Work::new(homes.get(record.revision)?, &record.mutation);
            history.add(record, work);
        }
        Ok((homes, history))
    }
}
