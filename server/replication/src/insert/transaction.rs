//! The one keeper transaction that commits a stage.

use std::collections::HashMap;

use rafthouse_keeper::{Op, Ref, Text, text};
use rafthouse_mergetree::{NewPart, StageId};

use super::Statement;
use crate::checkpoint::part_text;
use crate::layout::{Layout, block_name};
use crate::log;
use crate::record::RecordWriter;
use crate::roster::Roster;

const STATUS_VERSION: u32 = 1;

pub struct Transaction<'a> {
    pub stage: StageId,
    /// At least one.
    pub parts: &'a [NewPart],
    pub group: &'a [Statement],
    /// As it was before staging began.
    pub roster: &'a Roster,
    pub holders: Vec<String>,
    pub copies: usize,
}

impl Transaction<'_> {
    /// The ops after those given, and which of them writes the last log entry.
    pub fn ops(&self, layout: &Layout, mut ops: Vec<Op>, now_ms: i64) -> (Vec<Op>, Ref) {
        // A replica that was dropped and made again has lost its stages, yet may be at the same epoch.
        ops.push(Op::check_child_version(layout.table("replicas"), self.roster.version));
        let holders = || self.roster.replicas.iter().filter(|replica| self.holders.contains(&replica.name));
        ops.extend(holders().map(|holder| Op::check(layout.of(&holder.name, "host"), holder.epoch)));

        let block_id = match self.group {
            [Statement { block_id: Some(id), .. }] => block_name(*id),
            _ => String::new(),
        };
        let header = log::header(now_ms, layout.replica(), &block_id);
        let (mut names, mut last_entry) = (HashMap::new(), Ref(0));
        for (position, part) in self.parts.iter().enumerate() {
            let counter = layout.counter(part.partition_id());
            ops.push(Op::create_if_absent(&counter, ""));
            let number = Op::next(counter).push_to(&mut ops);
            let name = text![format!("{}_", part.partition_id()), number, "_", number, "_0"];
            let entry = log::get_entry(&header, &name, self.copies, self.stage);
            last_entry = log::append(layout, entry).push_to(&mut ops);
            let held = Text::from(part_text(part.checksum(), Some((self.stage, position))));
            ops.extend(holders().map(|holder| Op::create(text![layout.of(&holder.name, "parts/"), &name], &held)));
            names.insert(part.partition_id(), name);
        }

        let listing = |partition_ids: Vec<&str>| lines(partition_ids, &names);
        for Statement { block_id, rows, known, .. } in self.group {
            let Some(path) = block_id.map(|id| layout.block(id)) else { continue };
            let stored = rows.partition_ids();
            ops.push(match known {
                None => Op::create(path, listing(stored)),
                Some(known) => {
                    Op::set_if_version(path, text![known.listing_without(&stored), listing(stored)], known.version)
                }
            });
        }
        let status = RecordWriter::new(STATUS_VERSION).field("required", self.copies);
        let status = status.field("holders", self.holders.join("/")).finish();
        let all = listing(names.keys().copied().collect());
        ops.push(Op::set(layout.table("quorum/status"), text![status, all]));
        let last = self.parts.last().expect("an insert has a part");
        ops.push(Op::set(layout.table("quorum/last_part"), &names[last.partition_id()]));
        (ops, last_entry)
    }
}

/// The names of the parts in these partitions, a line each.
fn lines(mut partition_ids: Vec<&str>, names: &HashMap<&str, Text>) -> Text {
    partition_ids.sort_unstable();
    partition_ids.dedup();
    let mut lines = Text::default();
    for id in partition_ids {
        lines.push(&names[id]);
        lines.push("\n");
    }
    lines
}
