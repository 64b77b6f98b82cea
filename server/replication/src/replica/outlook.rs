//! The parts that a table will have once its queue is done, and the tasks that can be built on them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rafthouse_keeper::Tree;
use rafthouse_mergetree::{MergeCandidate, Part, PartName, Settings, Table, TtlChoice, plan_optimize, select_merge};
use rafthouse_types::Result;

use super::Replica;
use crate::log::{Merge, Task, Work};
use crate::mutations::Entry;

pub struct Outlook {
    /// In order.
    pub parts: Vec<FuturePart>,
    /// The tasks that it counts on.
    pub pending: usize,
    /// Those that may not be done.
    pub mutations: Vec<Entry>,
    /// Unix seconds.
    pub now: i64,
    /// How long until TTL may call for a merge, once that has been asked.
    pub until_expiry: Option<Duration>,
}

pub struct FuturePart {
    pub name: PartName,
    bytes: u64,
    /// Absent if a task has yet to make it.
    pub present: Option<Arc<Part>>,
}

impl Outlook {
    pub fn candidates(&self, is_busy: impl Fn(&FuturePart) -> bool) -> Vec<MergeCandidate<'_>> {
        let age = |part: &FuturePart| part.present.as_ref().map_or(Duration::ZERO, |part| part.age());
        let parts = self.parts.iter();
        parts.map(|it| MergeCandidate { name: &it.name, bytes: it.bytes, age: age(it), busy: is_busy(it) }).collect()
    }

    pub fn find(&self, name: &PartName) -> Option<&FuturePart> {
        self.parts.binary_search_by(|part| part.name.cmp(name)).ok().map(|at| &self.parts[at])
    }

    /// The number of the mutation that a part needs next, and its name after that.
    pub fn next_mutation(&self, part: &PartName) -> Option<(u64, PartName)> {
        self.mutations.iter().find_map(|entry| Some((entry.number, entry.result_of(part)?)))
    }

    /// Whether a part can be merged now.
    pub fn is_free(&self, part: &FuturePart) -> bool {
        part.present.is_some() && self.next_mutation(&part.name).is_none()
    }

    /// Replaces the parts that `into` covers with it.
    fn promise(&mut self, into: &PartName) {
        let key = (&into.partition_id, into.min_block);
        let start = self.parts.partition_point(|part| (&part.name.partition_id, part.name.min_block) < key);
        let sources = start..start + self.parts[start..].iter().take_while(|part| into.covers(&part.name)).count();
        self.pending += 1;
        if !sources.is_empty() {
            let bytes = self.parts[sources.clone()].iter().map(|part| part.bytes).sum();
            self.parts.splice(sources, [FuturePart { name: into.clone(), bytes, present: None }]);
        }
    }

    pub fn merge(&mut self, range: Range<usize>, merge: Merge) -> Task {
        let sources: Vec<_> = self.parts[range].iter().map(|part| part.name.clone()).collect();
        let into = PartName::merged(&sources).expect("a merge is chosen inside one partition");
        self.promise(&into);
        Task { sources, into, time: self.now, work: Work::Merge(merge) }
    }

    /// The merge that TTL calls for, or else the one that is most worth doing.
    pub fn best_merge(&mut self, storage: &Table) -> Option<Range<usize>> {
        let (candidates, schema) = (self.candidates(|part| !self.is_free(part)), storage.schema());
        let deadlines =
            self.parts.iter().map(|it| it.present.as_ref().map(|part| part.deadline(schema)).unwrap_or_default());
        let (best, until_expiry) = match storage.select_ttl_merge(&candidates, deadlines, self.now) {
            TtlChoice::Merge(range) => (Some(range), None),
            TtlChoice::Wait(delay) => (select_merge(&candidates, schema.settings()), delay),
        };
        self.until_expiry = until_expiry;
        best
    }

    /// What OPTIMIZE merges, last first. It builds on pending tasks, so it waits for none.
    pub fn optimization(&self, partition_id: Option<&str>, is_final: bool, settings: &Settings) -> Vec<Range<usize>> {
        plan_optimize(&self.candidates(|_| false), partition_id, is_final, settings).into_iter().rev().collect()
    }

    /// Takes out the parts that have no rows, and gives their names.
    pub fn take_empty(&mut self) -> Vec<PartName> {
        let is_empty = |part: &mut FuturePart| part.present.as_ref().is_some_and(|part| part.rows() == 0);
        self.parts.extract_if(.., is_empty).map(|part| part.name).collect()
    }
}

impl Replica {
    /// Right for as long as the version of `log` stays, if all of `tree`'s log has been applied.
    pub(super) fn outlook(&self, tree: &Tree) -> Result<Outlook> {
        // Read first: a task's result is published before it leaves the queue, so none is missed.
        let tasks = self.cursor().tasks;
        let parts = self.storage().snapshot();
        let parts =
            parts.iter().map(|it| FuturePart { name: it.name().clone(), bytes: it.bytes(), present: Some(it.clone()) });
        let (mutations, now) = (Entry::unfinished(tree, &self.layout)?, self.cluster.now_ms() / 1000);
        let mut outlook = Outlook { parts: parts.collect(), pending: 0, mutations, now, until_expiry: None };
        tasks.values().for_each(|task| outlook.promise(&task.into));
        Ok(outlook)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outlook(names: &str) -> Outlook {
        let part = |name: &str| FuturePart { name: name.parse().unwrap(), bytes: 1, present: None };
        Outlook {
            parts: names.split(' ').map(part).collect(),
            pending: 0,
            mutations: Vec::new(),
            now: 0,
            until_expiry: None,
        }
    }

    #[test]
    fn optimize_builds_on_a_pending_merge() {
        let mut outlook = outlook("a_0_0_0 a_1_1_0 a_2_2_0 b_0_0_0 b_1_1_0");
        outlook.promise(&"a_0_1_1".parse().unwrap());
        let [range] = &outlook.optimization(Some("a"), true, &Settings::default())[..] else { panic!("not one merge") };
        let Task { sources, into, .. } = outlook.merge(range.clone(), Merge::default());
        assert_eq!(sources.iter().map(PartName::to_string).collect::<Vec<_>>(), ["a_0_1_1", "a_2_2_0"]);
        assert_eq!(into.to_string(), "a_0_2_2");
        assert_eq!(outlook.parts.iter().map(|part| part.bytes).collect::<Vec<_>>(), [3, 1, 1]);
    }

    #[test]
    fn a_task_that_a_later_part_covers_changes_nothing() {
        let mut outlook = outlook("a_0_2_2_4 a_3_3_0");
        ["a_0_1_1", "a_1_2_1", "a_0_2_2"].iter().for_each(|name| outlook.promise(&name.parse().unwrap()));
        assert_eq!(outlook.parts.iter().map(|it| it.name.to_string()).collect::<Vec<_>>(), ["a_0_2_2_4", "a_3_3_0"]);
    }
}
