//! A table's part of the one keeper transaction that commits an insert.

use std::collections::HashMap;
use std::sync::Arc;

use rafthouse_keeper::{Op, Ref, Text, text};
use rafthouse_mergetree::NewPart;

use super::staging::OpenStage;
use super::{Share, Statement};
use crate::checkpoint::part_text;
use crate::layout::{INSERTS_PAUSED, block_name};
use crate::record::RecordWriter;
use crate::roster::Roster;
use crate::{log, revisions};

const STATUS_VERSION: u32 = 1;

pub struct Transaction {
    pub stage: OpenStage,
    /// At least one.
    pub parts: Arc<[NewPart]>,
    /// As it was before staging began.
    pub roster: Roster,
    pub holders: Vec<String>,
    pub copies: usize,
    /// That of the parts.
    pub revision: u32,
}

impl Transaction {
    /// `share` is the table's position among each statement's shares. Returns the op that writes its last log entry.
    pub fn push_to(&self, ops: &mut Vec<Op>, group: &[Statement], share: usize, now_ms: i64) -> Ref {
        let (layout, stage) = (&group[0].shares[share].replica.layout, self.stage.id);
        let own_id = |statement: &Statement| statement.block_id.filter(|_| statement.keeper_of_id() == Some(share));
        ops.push(self.stage.activation.fence());
        ops.extend([revisions::check(layout, self.revision), Op::check_absent(layout.table(INSERTS_PAUSED))]);
        // A replica that was dropped and made again has lost its stages, yet may be at the same epoch.
        ops.push(Op::check_child_version(layout.table("replicas"), self.roster.version));
        let holders = || self.roster.replicas.iter().filter(|replica| self.holders.contains(&replica.name));
        ops.extend(holders().map(|holder| Op::check(layout.of(&holder.name, "host"), holder.epoch)));

        let block_id = match group {
            [statement] => own_id(statement).map(block_name).unwrap_or_default(),
            _ => String::new(),
        };
        let header = log::header(now_ms, layout.replica(), &block_id);
        let (mut names, mut last_entry) = (HashMap::new(), Ref(0));
        for (position, part) in self.parts.iter().enumerate() {
            let counter = layout.counter(part.partition_id());
            ops.push(Op::create_if_absent(&counter, ""));
            let number = Op::next(counter).push_to(ops);
            let name = text![format!("{}_", part.partition_id()), number, "_", number, "_0"];
            let entry = log::get_entry(&header, &name, self.copies, stage);
            last_entry = log::append(layout, entry).push_to(ops);
            let held = Text::from(part_text(part.checksum(), Some((stage, position))));
            ops.extend(holders().map(|holder| Op::create(text![layout.of(&holder.name, "parts/"), &name], &held)));
            names.insert(part.partition_id(), name);
        }

        let listing = |partition_ids: Vec<&str>| lines(partition_ids, &names);
        for statement in group {
            let Some(path) = own_id(statement).map(|id| layout.block(id)) else { continue };
            let stored = statement.shares[share].rows.partition_ids();
            ops.push(match statement.known.get(share).and_then(Option::as_ref) {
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
        last_entry
    }
}

/// Keeps a concurrent retry, whose views gave other rows, from leaving the statement's id with this other table.
pub fn check_not_kept(statement: &Statement, share: usize) -> Option<Op> {
    let Share { replica, keeps_id, .. } = &statement.shares[share];
    let id = statement.block_id.filter(|_| *keeps_id && statement.keeper_of_id() != Some(share))?;
    Some(match statement.known.get(share).and_then(Option::as_ref) {
        Some(void) => Op::check(replica.layout.block(id), void.version),
        None => Op::check_absent(replica.layout.block(id)),
    })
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
