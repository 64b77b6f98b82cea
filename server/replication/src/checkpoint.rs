//! What a replica records of itself in the keeper: `log_pointer`, `parts` and `queue`.
//!
//! Together they describe the whole table at the pointer, so any replica's checkpoint can refill another.

use std::collections::BTreeMap;

use rafthouse_keeper::Tree;
use rafthouse_mergetree::{PartName, StageId};
use rafthouse_types::{Result, bail, error};

use crate::layout::Layout;
use crate::log::{self, Action, Task};
use crate::record::{Record, RecordWriter, sequence_number};
use crate::roster::Registration;

const PART_VERSION: u32 = 1;

/// How far a replica has come in the log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// Every commit below this index is published.
    pub applied: u64,
    /// The tasks below it that are not done, by log index.
    pub tasks: BTreeMap<u64, Task>,
}

/// A stage, and a position among its parts.
pub type Slot = (StageId, usize);

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub cursor: Cursor,
    /// The parts that were active, and those of commits that counted the replica as a holder, with their slot.
    pub parts: Vec<(PartName, Option<Slot>)>,
}

/// The content of a node under `parts`.
pub fn part_text(checksum: u128, slot: Option<Slot>) -> String {
    let record = RecordWriter::new(PART_VERSION).field("checksum", format_args!("{checksum:032x}"));
    match slot {
        Some((stage, position)) => record.field("stage", stage).field("position", position).finish(),
        None => record.finish(),
    }
}

pub fn parse_checksum(data: &[u8]) -> Result<u128> {
    let record = Record::parse(data, PART_VERSION)?;
    u128::from_str_radix(&record.field::<String>("checksum")?, 16).map_err(|_| record.lacks("checksum"))
}

fn parse_slot(data: &[u8]) -> Result<Option<Slot>> {
    let record = Record::parse(data, PART_VERSION)?;
    record.optional("stage").map(|stage| Ok((stage.parse()?, record.field("position")?))).transpose()
}

impl Checkpoint {
    pub fn read(tree: &Tree, layout: &Layout, replica: &str) -> Result<Self> {
        let applied = Registration::read(tree, layout, replica)?.log_pointer;
        let mut tasks = BTreeMap::new();
        for (name, data, _) in tree.children_from(&layout.of(replica, "queue"), "") {
            let (Some(index), Action::Task(task)) = (sequence_number(name), log::parse(data)?) else {
                bail!(UNEXPECTED_NODE_IN_ZOOKEEPER, "{}/{name} is not a task", layout.of(replica, "queue"));
            };
            tasks.insert(index, task);
        }
        let parts = tree.children_from(&layout.of(replica, "parts"), "");
        let parts = parts.map(|(name, data, _)| Ok((name.parse()?, parse_slot(data)?))).collect::<Result<_>>()?;
        Ok(Self { cursor: Cursor { applied, tasks }, parts })
    }

    /// The checkpoint of the replica that has come furthest. The log is trimmed past it only if a further one was dropped.
    pub fn newest(tree: &Tree, layout: &Layout, replicas: &[Registration]) -> Result<Self> {
        let furthest = replicas.iter().max_by_key(|replica| replica.log_pointer);
        Self::read(tree, layout, &furthest.ok_or_else(|| error!(NO_SUCH_REPLICA, "The table has no replica"))?.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_part_node_keeps_its_meaning() {
        let plain = "format version: 1\nchecksum: 000000000000000000000000000000ff\n";
        let staged = format!("{plain}stage: 00000000000000000000000000000007\nposition: 2\n");
        for (text, slot) in [(plain, None), (&staged, Some((StageId(7), 2)))] {
            assert_eq!(part_text(255, slot), text);
            assert_eq!(parse_checksum(text.as_bytes()).unwrap(), 255);
            assert_eq!(parse_slot(text.as_bytes()).unwrap(), slot);
        }
    }
}
