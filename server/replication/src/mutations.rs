//! A table's mutations as the keeper has them: `mutations/N`, with children for its inputs, its failure and its kill.
//!
//! A mutation takes a block number in each partition, and applies to the parts below it. It names no part itself: the
//! leader logs a `mutate` entry for each.

use std::collections::BTreeMap;

use rafthouse_keeper::{Op, Ref, Text, Tree, Zxid, text};
use rafthouse_mergetree::{Command, Failure, Mutation, PartName};
use rafthouse_types::{Code, Error, Result, bail, error};

use crate::blocks::ends_with_drop;
use crate::layout::Layout;
use crate::record::{Record, RecordWriter, time_text};

const VERSION: u32 = 1;
const SEPARATOR: &str = ", ";

/// A znode holds 1 MiB, and a transaction 16.
const INPUTS_PIECE_SIZE: usize = 512 << 10;
const INPUTS_SIZE_MAX: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// What a statement asks of the rows.
    Rows,
    /// Brings the parts' files into line with an ALTER.
    Tidy,
    /// The same for a change of type. Later revisions rely on it, so it cannot be killed.
    Convert,
    /// Stores what the parts show, before a change of type is checked against that.
    Refresh,
}

impl Purpose {
    const NAMES: [(Self, &'static str); 4] =
        [(Self::Rows, "rows"), (Self::Tidy, "tidy"), (Self::Convert, "convert"), (Self::Refresh, "refresh")];
}

#[derive(Clone)]
pub struct Entry {
    pub number: u64,
    pub zxid: Zxid,
    /// By partition id.
    pub blocks: BTreeMap<String, u64>,
    pub revision: u32,
    pub purpose: Purpose,
    /// Without its inputs.
    pub mutation: Mutation,
    pub killed_at: Option<Zxid>,
    /// The leader's latest.
    pub failure: Option<Failure>,
}

/// The name of a mutation's node.
pub fn id(number: u64) -> String {
    format!("{number:010}")
}

pub fn path(layout: &Layout, number: u64) -> String {
    layout.table(&format!("mutations/{}", id(number)))
}

/// Adds the ops that start a mutation of all the rows committed before them. Gives the one that numbers it.
pub fn start(
    ops: &mut Vec<Op>,
    (tree, layout): (&Tree, &Layout),
    mutation: &Mutation,
    revision: u32,
    purpose: Purpose,
) -> Result<Ref> {
    if mutation.inputs.len() > INPUTS_SIZE_MAX {
        let limit = format!("{INPUTS_SIZE_MAX} bytes on a replicated table");
        bail!(SET_SIZE_LIMIT_EXCEEDED, "The results of a mutation's subqueries may have {limit}");
    }
    let counters = layout.table("block_numbers");
    ops.push(Op::check_child_version(&counters, tree.stat(&counters).unwrap_or_default().cversion));
    let (mut blocks, mut count) = (Text::default(), 0);
    for id in tree.children(&counters).filter(|id| mutation.commands.iter().any(|command| command.concerns(id))) {
        // An emptied partition's counter stays as it is, so that it can be removed.
        if let Some(counter) = tree.stat(&layout.counter(id)).filter(|_| ends_with_drop(tree, layout, id)) {
            ops.push(Op::check_child_version(layout.counter(id), counter.cversion));
            continue;
        }
        blocks.push(text![format!("{id}\t"), Op::next(layout.counter(id)).push_to(ops), "\n"]);
        count += 1;
    }
    let [head, tail] = texts(layout.replica(), count, mutation, revision, purpose);
    let number = Op::create_sequential(layout.table("mutations/"), text![head, blocks, tail]).push_to(ops);
    for (index, piece) in mutation.inputs.chunks(INPUTS_PIECE_SIZE).enumerate() {
        ops.push(Op::create(text![layout.table("mutations/"), number.padded(), format!("/inputs-{index:02}")], piece));
    }
    Ok(number)
}

/// What comes before the block numbers, and what after.
fn texts(source: &str, blocks: usize, mutation: &Mutation, revision: u32, purpose: Purpose) -> [String; 2] {
    let head = RecordWriter::new(VERSION)
        .field("create time", time_text(mutation.created.into()))
        .field("source replica", source)
        .field("block numbers count", blocks);
    let commands: Vec<_> = mutation.commands.iter().map(|command| command.text.as_str()).collect();
    let sizes: Vec<_> = commands.iter().map(|text| text.len().to_string()).collect();
    let is_of_alter = matches!(purpose, Purpose::Tidy | Purpose::Convert);
    let mut tail = RecordWriter::default()
        .field("commands", commands.join(SEPARATOR))
        .field("alter version", if is_of_alter { i64::from(revision) } else { -1 })
        .field("revision", revision)
        .field("purpose", Purpose::NAMES[purpose as usize].1)
        .field("command sizes", sizes.join(" "));
    for (index, command) in mutation.commands.iter().enumerate() {
        tail = command.partition_id.iter().fold(tail, |tail, id| tail.field(&format!("partition {index}"), id));
    }
    [head.finish(), tail.finish()]
}

pub fn kill(layout: &Layout, number: u64) -> Op {
    Op::create_if_absent(format!("{}/killed", path(layout, number)), "")
}

pub fn failure_path(layout: &Layout, number: u64) -> String {
    format!("{}/failure", path(layout, number))
}

pub fn failure_text(Failure { part, time, cause }: &Failure) -> String {
    let record = RecordWriter::new(VERSION).field("part", part).field("time", time).field("code", cause.code.number);
    record.field("reason", format_args!("{:.4000}", cause.message)).finish()
}

fn parse_failure(data: &[u8]) -> Result<Failure> {
    let record = Record::parse(data, VERSION)?;
    let cause = Error::new(Code::from_number(record.field("code")?), record.field::<String>("reason")?);
    Ok(Failure { part: record.field("part")?, time: record.field("time")?, cause })
}

impl Entry {
    fn parse(number: u64, zxid: Zxid, data: &[u8]) -> Result<Self> {
        let record = Record::parse(data, VERSION)?;
        let lines = record.lines().skip_while(|line| !line.starts_with("block numbers count")).skip(1);
        let block = |line: &str| line.split_once('\t').and_then(|(id, block)| Some((id.into(), block.parse().ok()?)));
        let blocks = lines.take(record.field("block numbers count")?).map(block).collect::<Option<_>>();

        let (joined, sizes, mut start) =
            (record.field::<String>("commands")?, record.field::<String>("command sizes")?, 0);
        let commands = sizes.split(' ').enumerate().map(|(index, size)| {
            let text = joined.get(start..)?.get(..size.parse().ok()?)?;
            start += text.len() + SEPARATOR.len();
            Some(Command { text: text.into(), partition_id: record.optional(&format!("partition {index}")) })
        });
        let commands = commands.collect::<Option<_>>().ok_or_else(|| record.lacks("commands"))?;
        let purpose = record.field::<String>("purpose")?;
        let purpose = Purpose::NAMES.iter().find(|(_, name)| *name == purpose);
        Ok(Self {
            number,
            zxid,
            blocks: blocks.ok_or_else(|| record.lacks("block numbers"))?,
            revision: record.field("revision")?,
            purpose: purpose.ok_or_else(|| record.lacks("purpose"))?.0,
            mutation: Mutation { commands, created: record.time("create time")? as u32, inputs: Vec::new() },
            killed_at: None,
            failure: None,
        })
    }

    /// `None` once it has been trimmed.
    pub fn read(tree: &Tree, layout: &Layout, number: u64) -> Result<Option<Self>> {
        let path = path(layout, number);
        let Some((data, stat)) = tree.get(&path) else { return Ok(None) };
        let mut entry = Self::parse(number, stat.czxid, data)?;
        // A counter that has been removed and made again numbers other rows.
        entry.blocks.retain(|id, _| tree.stat(&layout.counter(id)).is_some_and(|counter| counter.czxid < stat.czxid));
        entry.killed_at = tree.stat(&format!("{path}/killed")).map(|killed| killed.czxid);
        entry.failure = tree.get(&failure_path(layout, number)).map(|(data, _)| parse_failure(data)).transpose()?;
        Ok(Some(entry))
    }

    /// Those from the number `first` on, in order.
    pub fn read_from(tree: &Tree, layout: &Layout, first: u64) -> Result<Vec<Self>> {
        let first = id(first);
        let numbers = tree.children_from(&layout.table("mutations"), &first).filter_map(|(name, ..)| name.parse().ok());
        numbers.filter_map(|number| Self::read(tree, layout, number).transpose()).collect()
    }

    /// Those that this replica has not recorded as done.
    pub fn unfinished(tree: &Tree, layout: &Layout) -> Result<Vec<Self>> {
        Self::read_from(tree, layout, done_below(tree, layout, layout.replica()))
    }

    /// The mutation with its inputs, unless those have been trimmed.
    pub fn with_inputs(&self, tree: &Tree, layout: &Layout) -> Result<Mutation> {
        let mut mutation = self.mutation.clone();
        inputs(tree, layout, self.number).for_each(|(_, piece)| mutation.inputs.extend_from_slice(piece));
        if self.purpose == Purpose::Rows && mutation.inputs.is_empty() {
            return Err(trimmed(self.number));
        }
        Ok(mutation)
    }

    /// The name that a part gets from this mutation, if it awaits it. No such part is merged, so none has blocks on both
    /// sides of it.
    pub fn result_of(&self, part: &PartName) -> Option<PartName> {
        let block = *self.blocks.get(&part.partition_id).filter(|_| self.killed_at.is_none())?;
        (part.max_block.max(part.mutation) < block).then(|| PartName { mutation: block, ..part.clone() })
    }
}

/// The pieces of a mutation's inputs, with their names.
pub fn inputs<'a>(tree: &'a Tree, layout: &Layout, number: u64) -> impl Iterator<Item = (&'a str, &'a [u8])> + use<'a> {
    let children: Vec<_> = tree.children_from(&path(layout, number), "").collect();
    children.into_iter().filter(|(name, ..)| name.starts_with("inputs-")).map(|(name, piece, _)| (name, piece))
}

pub fn trimmed(number: u64) -> Error {
    error!(
        NO_REPLICA_HAS_PART,
        "The other replicas have finished mutation {}, and the keeper no longer has it",
        id(number)
    )
}

/// By a replica's `mutation_pointer`, the number of the first mutation that it may not have done.
pub fn done_below(tree: &Tree, layout: &Layout, replica: &str) -> u64 {
    crate::record::number_at::<u64>(tree, &layout.of(replica, "mutation_pointer")).map_or(0, |last| last + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_mutation_keeps_its_meaning() {
        let command = |text: &str, id: Option<&str>| Command { text: text.into(), partition_id: id.map(Into::into) };
        let commands = vec![command("(DELETE WHERE s = 'é, \n')", None), command("(CLEAR COLUMN c)", Some("b"))];
        let mutation = Mutation { commands, created: 1_585_063_288, inputs: Vec::new() };
        let [head, tail] = texts("r1", 2, &mutation, 3, Purpose::Rows);
        let text = format!("{head}a\t5\nb\t1\n{tail}");
        let stored = "format version: 1|create time: 2020-03-24 15:21:28|source replica: r1|block numbers count: 2|a\t5|b\t1|\
            commands: (DELETE WHERE s = 'é, \\n'), (CLEAR COLUMN c)|alter version: -1|revision: 3|purpose: rows|\
            command sizes: 26 16|partition 1: b|";
        assert_eq!(text, stored.replace('|', "\n"));

        let entry = Entry::parse(7, 1, text.as_bytes()).unwrap();
        assert_eq!(texts("r1", 2, &entry.mutation, entry.revision, entry.purpose), [head, tail]);
        let results = ["a_0_4_1", "a_0_4_1_5", "a_6_6_0", "b_0_0_0", "c_0_0_0"]
            .map(|name| entry.result_of(&name.parse().unwrap()).map(|into| into.to_string()));
        assert_eq!(results, [Some("a_0_4_1_5".into()), None, None, Some("b_0_0_0_1".into()), None]);
    }
}
