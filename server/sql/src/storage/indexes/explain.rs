//! What `EXPLAIN indexes = 1` says of one read, in ClickHouse's layout.

use rafthouse_mergetree::{KeyCondition, ScanFilter, Sieve, Stage};

use super::{Positions, is_decided_by_value};
use crate::storage::MergeTree;

impl MergeTree {
    /// `filters` are those that the stages have been through: that of a PREWHERE before FINAL, and the query's.
    pub(super) fn explain(&self, filters: &[&ScanFilter], stages: &[Stage]) -> String {
        let mut text = String::from("  Indexes:\n");
        for (before, after) in stages.iter().zip(&stages[1..]) {
            let (title, mut lines) = self.describe(after.sieve, filters);
            // The granules that FINAL brings back are some of all.
            let before = if after.sieve == Sieve::Overlaps { &stages[0] } else { before };
            lines.push(format!("Parts: {}/{}", after.parts, before.parts));
            lines.push(format!("Granules: {}/{}", after.granules, before.granules));
            text += &format!("    {title}\n      {}\n", lines.join("\n      "));
        }
        text
    }

    fn describe(&self, sieve: Sieve, filters: &[&ScanFilter]) -> (&'static str, Vec<String>) {
        let keys = &self.keys;
        let key = |key: &Positions, of: fn(&ScanFilter) -> &KeyCondition, usable: fn(&KeyCondition) -> bool| {
            let (names, all) =
                (keys.names_of(key), KeyCondition::And(filters.iter().map(|it| of(it).clone()).collect()));
            let is_used = |at: usize| all.narrows(&usable) && all.mentions(&|it| usable(it) && it.key() == Some(at));
            let mut lines: Vec<_> =
                (0..key.len()).filter(|&at| is_used(at)).map(|at| format!("  {}", names[at])).collect();
            if !lines.is_empty() {
                lines.insert(0, "Keys:".into());
            }
            lines.push(format!("Condition: {}", all.text(&names, &usable)));
            lines
        };
        match sieve {
            Sieve::Names => ("VirtualColumns", key(&keys.names, |it| &it.names, is_decided_by_value)),
            Sieve::MinMax => ("Min-Max", key(&keys.minmax, |it| &it.minmax, KeyCondition::is_ordinal)),
            Sieve::Partition => ("Partition", key(&keys.partition, |it| &it.partition, is_decided_by_value)),
            Sieve::None | Sieve::Primary => {
                ("PrimaryKey", key(&keys.primary, |it| &it.primary, KeyCondition::is_ordinal))
            }
            Sieve::Skip(at) => {
                let index = &self.table.schema().indexes()[at];
                let description = format!("Description: {} GRANULARITY {}", index.kind.name(), index.granularity);
                ("Skip", vec![format!("Name: {}", index.name), description])
            }
            Sieve::Alternatives => {
                ("Alternatives", vec!["Description: the branches of an OR, each by its indexes".into()])
            }
            Sieve::Overlaps => {
                ("PrimaryKeyExpand", vec!["Description: the other rows of those keys, for FINAL".into()])
            }
        }
    }
}
