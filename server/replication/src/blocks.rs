//! Block numbers, and what a drop does to the ids of inserts.
//!
//! A partition's counter holds the number up to which it was last dropped. An id lists its insert's parts, and is void
//! for each of those: a repeat stores just those partitions. So a drop need not find the ids, nor race with
//! new ones.

use std::collections::BTreeSet;

use rafthouse_keeper::{Op, Text, Tree, Zxid, text};
use rafthouse_mergetree::PartName;

use crate::layout::Layout;
use crate::log::{self, Removal};
use crate::record::number_at;

/// Follows the name of a part that is void although its counter does not say so.
const DROPPED: &str = " dropped";

/// An id that the keeper has.
pub struct Block {
    pub version: i32,
    /// Each with whether it is void.
    parts: Vec<(PartName, bool)>,
}

impl Block {
    pub fn read(tree: &Tree, layout: &Layout, path: &str) -> Option<Self> {
        let (data, stat) = tree.get(path)?;
        let part = |line: &str| {
            let name: PartName = line.trim_end_matches(DROPPED).parse().ok()?;
            let is_void = line.ends_with(DROPPED) || is_dropped(tree, layout, &name, stat.mzxid);
            Some((name, is_void))
        };
        Some(Self { version: stat.version, parts: String::from_utf8_lossy(data).lines().filter_map(part).collect() })
    }

    /// All ids, with their paths.
    pub fn all<'a>(tree: &'a Tree, layout: &'a Layout) -> impl Iterator<Item = (String, Self)> + 'a {
        let paths = tree.children(&layout.table("blocks")).map(|name| layout.table(&format!("blocks/{name}")));
        paths.filter_map(|path| Self::read(tree, layout, &path).map(|block| (path, block)))
    }

    /// Whether all of its parts have been dropped.
    pub fn is_void(&self) -> bool {
        self.parts.iter().all(|(_, is_void)| *is_void) && !self.parts.is_empty()
    }

    /// Whether a repeat stores its rows of this partition. It may have others than the first time, as with `now()`.
    pub fn admits(&self, partition_id: &str) -> bool {
        self.is_void() || self.parts.iter().any(|(name, is_void)| *is_void && name.partition_id == partition_id)
    }

    /// The partitions in which it stands.
    pub fn partition_ids(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter(|(_, is_void)| !is_void).map(|(name, _)| name.partition_id.as_str())
    }

    /// Its lines, less those of the partitions that a repeat has stored again.
    pub fn listing_without(&self, stored: &[&str]) -> String {
        let kept = self.parts.iter().filter(|(name, _)| !stored.contains(&name.partition_id.as_str()));
        kept.map(|(name, is_void)| format!("{name}{}\n", if *is_void { DROPPED } else { "" })).collect()
    }
}

/// `listed_at` is when the part's id was last written. A counter that is younger has been removed and made again.
fn is_dropped(tree: &Tree, layout: &Layout, name: &PartName, listed_at: Zxid) -> bool {
    let path = layout.counter(&name.partition_id);
    tree.stat(&path).is_none_or(|counter| counter.czxid > listed_at)
        || number_at::<u64>(tree, &path).is_some_and(|last_drop| name.max_block <= last_drop)
}

/// Adds the ops that drop all that a partition has when they are applied.
pub fn drop_partition(ops: &mut Vec<Op>, layout: &Layout, header: &str, partition_id: &str) {
    let counter = layout.counter(partition_id);
    ops.push(Op::create_if_absent(&counter, ""));
    let number = Op::next(&counter).push_to(ops);
    ops.push(Op::set(counter, number));
    ops.push(log::append(layout, log::removal_entry(header, log::partition_range(partition_id, number), false)));
}

/// The ops that remove a partition's blocks up to `last`. They need the log's version checked.
pub fn remove_up_to(layout: &Layout, header: &str, partition_id: &str, last: u64, detaches: bool) -> [Op; 2] {
    let range = log::partition_range(partition_id, last.to_string());
    let entry = log::append(layout, log::removal_entry(header, range, detaches));
    [Op::set(layout.counter(partition_id), last.to_string()), entry]
}

/// The ops that remove one part, and leave the ids of its rows as they are. They need the log's version checked.
pub fn remove_part(tree: &Tree, layout: &Layout, header: &str, Removal { range, detaches }: &Removal) -> [Op; 2] {
    // The counter's time of change is that of the partition's latest removal.
    let counter = layout.counter(&range.partition_id);
    let unchanged: Text = tree.get(&counter).map_or(text![], |(data, _)| data.into());
    [Op::set(counter, unchanged), log::append(layout, log::removal_entry(header, range.to_string(), *detaches))]
}

/// The ops that make the ids of one part's rows void.
pub fn forget_part(tree: &Tree, layout: &Layout, removal: &Removal) -> Vec<Op> {
    let changed = Block::all(tree, layout).filter_map(|(path, mut block)| {
        let (_, is_void) = block.parts.iter_mut().find(|(name, is_void)| !is_void && removal.contains(name))?;
        *is_void = true;
        Some(Op::set_if_version(path, block.listing_without(&[]), block.version))
    });
    changed.collect()
}

/// Whether a partition has given no number since its last drop, which leaves it no part and no standing id.
pub fn ends_with_drop(tree: &Tree, layout: &Layout, partition_id: &str) -> bool {
    let path = layout.counter(partition_id);
    number_at::<u64>(tree, &path).zip(tree.next_sequence(&path)).is_some_and(|(last_drop, next)| last_drop + 1 == next)
}

/// The partitions in which some id stands.
pub fn standing_partitions(tree: &Tree, layout: &Layout) -> BTreeSet<String> {
    let blocks = Block::all(tree, layout);
    blocks.flat_map(|(_, block)| block.partition_ids().map(String::from).collect::<Vec<_>>()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(parts: &[(&str, bool)]) -> Block {
        Block { version: 0, parts: parts.iter().map(|(name, is_void)| (name.parse().unwrap(), *is_void)).collect() }
    }

    #[test]
    fn a_repeat_stores_only_what_was_dropped() {
        let admitted = |block: Block| ["a", "b", "new"].map(|id| block.admits(id));
        assert_eq!(admitted(block(&[("a_0_0_0", false), ("b_3_3_0", false)])), [false; 3]);
        assert_eq!(admitted(block(&[("a_0_0_0", true), ("b_3_3_0", false)])), [true, false, false]);
        assert_eq!(admitted(block(&[("a_0_0_0", true), ("b_3_3_0", true)])), [true; 3]);
        assert_eq!(admitted(block(&[])), [false; 3]);
        let mixed = block(&[("a_0_0_0", true), ("b_3_3_0", false), ("c_1_1_0", true)]);
        assert_eq!(mixed.listing_without(&["a"]), "b_3_3_0\nc_1_1_0 dropped\n");
    }
}
