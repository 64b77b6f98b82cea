//! The entries of a table's replication log, in ClickHouse's text.

use std::fmt::Write;
use std::ops::Range;

use rafthouse_keeper::{Op, Text, Tree, Zxid, text};
use rafthouse_mergetree::{PartName, StageId};
use rafthouse_types::{Result, error};

use crate::layout::Layout;
use crate::record::{Record, RecordWriter, time_text};

const VERSION: u32 = 4;

/// The level and the mutation of a range that stands for a partition.
const WHOLE: &str = "999999999_999999999";

/// One part to be made of others. Every replica makes the same bytes of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub sources: Vec<PartName>,
    pub into: PartName,
    /// Unix seconds: the `create_time` of its entry, so that all replicas work as of one time.
    pub time: i64,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    Merge(Merge),
    /// Takes the one source through the mutation of this number.
    Mutate(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Merge {
    pub revision: u32,
    /// Positions among that revision's columns.
    pub deduplicate_by: Option<Vec<usize>>,
    /// Whether the table's TTL is applied.
    pub expires: bool,
}

impl Task {
    pub fn mutation(&self) -> Option<u64> {
        if let Work::Mutate(number) = self.work { Some(number) } else { None }
    }
}

/// The parts within some blocks of a partition leave the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removal {
    pub range: PartName,
    /// Whether each replica keeps them in `detached`.
    pub detaches: bool,
}

impl Removal {
    pub fn contains(&self, name: &PartName) -> bool {
        let PartName { partition_id, min_block, max_block, .. } = &self.range;
        *min_block <= name.min_block && name.max_block <= *max_block && *partition_id == name.partition_id
    }
}

/// One transaction's `drop`, `detach` and `get` entries, which are adjacent in the log and are applied together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commit {
    pub removals: Vec<Removal>,
    /// Present if there are parts.
    pub stage: Option<StageId>,
    /// In the order of the stage's parts.
    pub parts: Vec<PartName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Commit(Commit),
    Task(Task),
    /// The table has a new revision, which is under `metadata`.
    Alter,
}

/// An action, and the log entries that it takes up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub indexes: Range<u64>,
    pub action: Action,
}

impl Step {
    pub fn commit(&self) -> Option<&Commit> {
        if let Action::Commit(commit) = &self.action { Some(commit) } else { None }
    }

    pub fn task(&self) -> Option<&Task> {
        if let Action::Task(task) = &self.action { Some(task) } else { None }
    }

    pub fn removals(&self) -> &[Removal] {
        self.commit().map_or(&[], |commit| &commit.removals)
    }
}

/// The removals of some steps, for asking about many parts.
#[derive(Clone, Default)]
pub struct Removals(Vec<(Removal, usize)>);

impl Removals {
    pub fn of(steps: &[Step]) -> Self {
        let all =
            steps.iter().enumerate().flat_map(|(at, step)| step.removals().iter().map(move |it| (it.clone(), at)));
        let mut all: Vec<_> = all.collect();
        all.sort_by(|(a, _), (b, _)| a.range.partition_id.cmp(&b.range.partition_id));
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The position of the first step that removes a part.
    pub fn step_of(&self, name: &PartName) -> Option<usize> {
        let start = self.0.partition_point(|(removal, _)| removal.range.partition_id < name.partition_id);
        let mut own = self.0[start..].iter().take_while(|(removal, _)| removal.range.partition_id == name.partition_id);
        own.find(|(removal, _)| removal.contains(name)).map(|(_, at)| *at)
    }

    pub fn contain(&self, name: &PartName) -> bool {
        self.step_of(name).is_some()
    }
}

/// The lines that open every entry.
pub fn header(now_ms: i64, source_replica: &str, block_id: &str) -> String {
    RecordWriter::new(VERSION)
        .field("create_time", time_text(now_ms / 1000))
        .field("source replica", source_replica)
        .field("block_id", block_id)
        .finish()
}

pub fn append(layout: &Layout, entry: impl Into<Text>) -> Op {
    Op::create_sequential(layout.table("log/log-"), entry)
}

/// Every transaction that logs anything but `get`, or starts a mutation, has this op or [`move_version_from`]. So a
/// choice among the parts that checks the version fails for those, and never for inserts.
pub fn move_version(layout: &Layout) -> Op {
    Op::set(layout.table("log"), "")
}

/// Fails unless the version is still that of `tree`.
pub fn move_version_from(tree: &Tree, layout: &Layout) -> Op {
    let path = layout.table("log");
    Op::set_if_version(&path, "", tree.stat(&path).unwrap_or_default().version)
}

pub fn get_entry(header: &str, part: &Text, quorum: usize, stage: StageId) -> Text {
    text![format!("{header}get\n"), part, format!("\nquorum: {quorum}\nstage: {stage}\n")]
}

pub fn task_entry(source_replica: &str, Task { sources, into, time, work }: &Task) -> String {
    let header = header(time * 1000, source_replica, "");
    let sources: String = sources.iter().map(|source| format!("{source}\n")).collect();
    match work {
        Work::Mutate(number) => format!("{header}mutate\n{sources}to\n{into}\nmutation: {number}\n"),
        Work::Merge(Merge { revision, deduplicate_by, expires }) => {
            let (deduplicate, expires) = (u8::from(deduplicate_by.is_some()), u8::from(*expires));
            let mut entry = format!("{header}merge\n{sources}into\n{into}\ndeduplicate: {deduplicate}\n");
            if let Some(columns) = deduplicate_by {
                let columns: Vec<_> = columns.iter().map(usize::to_string).collect();
                writeln!(entry, "deduplicate by: {}", columns.join(" ")).expect("a String takes any text");
            }
            format!("{entry}revision: {revision}\nexpires: {expires}\n")
        }
    }
}

/// The name of a partition's blocks up to `last`.
pub fn partition_range(partition_id: &str, last: impl Into<Text>) -> Text {
    text![format!("{partition_id}_0_"), last, format!("_{WHOLE}")]
}

pub fn removal_entry(header: &str, range: impl Into<Text>, detaches: bool) -> Text {
    text![header, if detaches { "detach\n" } else { "drop\n" }, range, "\n"]
}

pub fn alter_entry(header: &str, revision: u32, has_mutation: bool, columns: &str, metadata: &str) -> String {
    let sized = |name, text: &str| format!("{name}_str_size:\n{}\n{text}\n", text.len());
    let (flag, columns, metadata) = (u8::from(has_mutation), sized("columns", columns), sized("metadata", metadata));
    format!("{header}alter\nalter_version\n{revision}\nhave_mutation\n{flag}\n{columns}{metadata}")
}

pub fn parse(data: &[u8]) -> Result<Action> {
    let record = Record::parse(data, VERSION)?;
    let mut body = record.lines().skip_while(|line| line.contains(':'));
    let kind = body.next();
    let mut next_line = || body.next().ok_or_else(|| record.lacks("part name"));
    let work = match kind {
        Some("get") => {
            let (stage, parts) = (Some(record.field("stage")?), vec![next_line()?.parse()?]);
            return Ok(Action::Commit(Commit { stage, parts, removals: Vec::new() }));
        }
        Some("drop" | "detach") => {
            let removal = Removal { range: next_line()?.parse()?, detaches: kind == Some("detach") };
            return Ok(Action::Commit(Commit { removals: vec![removal], ..Commit::default() }));
        }
        Some("alter") => return Ok(Action::Alter),
        Some("merge") => Work::Merge(parse_merge(&record)?),
        Some("mutate") => Work::Mutate(record.field("mutation")?),
        _ => return Err(record.lacks("log entry type")),
    };
    let (mut sources, time) = (Vec::new(), record.time("create_time")?);
    loop {
        match next_line()? {
            "into" | "to" => return Ok(Action::Task(Task { sources, into: next_line()?.parse()?, time, work })),
            source => sources.push(source.parse()?),
        }
    }
}

fn parse_merge(record: &Record) -> Result<Merge> {
    let positions = |text: String| text.split_whitespace().map(str::parse).collect::<Result<_, _>>();
    let deduplicate_by = record.optional("deduplicate by").map(positions).transpose();
    Ok(Merge {
        revision: record.field("revision")?,
        deduplicate_by: deduplicate_by.map_err(|_| record.lacks("deduplicate by"))?,
        expires: record.field::<u8>("expires")? != 0,
    })
}

/// The steps from the start of `indexes` to its end, or past it as far as finishes a commit.
/// `None` if the log has been trimmed past the start.
pub fn read(tree: &Tree, layout: &Layout, indexes: Range<u64>) -> Result<Option<Vec<Step>>> {
    let (mut steps, mut last_zxid) = (Vec::<Step>::new(), 0);
    for index in indexes.start..end(tree, layout)? {
        let Some((data, stat)) = tree.get(&layout.log_entry(index)) else { return Ok(None) };
        match (steps.last_mut(), parse(data)?) {
            (Some(Step { indexes, action: Action::Commit(commit) }), Action::Commit(more))
                if stat.czxid == last_zxid && commit.stage.is_none_or(|stage| Some(stage) == more.stage) =>
            {
                commit.stage = more.stage;
                commit.parts.extend(more.parts);
                commit.removals.extend(more.removals);
                indexes.end += 1;
            }
            _ if index >= indexes.end => break,
            (_, action) => steps.push(Step { indexes: index..index + 1, action }),
        }
        last_zxid = stat.czxid;
    }
    Ok(Some(steps))
}

/// Whether a replica that is to apply `pointer` next has applied all that was logged up to `zxid`, which `tree` shows.
pub fn has_passed(tree: &Tree, layout: &Layout, pointer: u64, zxid: Zxid) -> bool {
    match tree.stat(&layout.log_entry(pointer)) {
        Some(next) => next.czxid > zxid,
        None => end(tree, layout).is_ok_and(|end| pointer >= end),
    }
}

/// When the first insert among these entries was committed, in Unix seconds.
pub fn first_insert_time(tree: &Tree, layout: &Layout, indexes: impl Iterator<Item = u64>) -> Option<i64> {
    let is_insert = |data| matches!(parse(data), Ok(Action::Commit(Commit { stage: Some(_), .. })));
    let mut entries = indexes.map_while(|index| tree.get(&layout.log_entry(index)));
    entries.find(|(data, _)| is_insert(data)).map(|(_, stat)| stat.ctime / 1000)
}

/// Whether the entry at `index` has been written and removed.
pub fn is_trimmed(tree: &Tree, layout: &Layout, index: u64) -> Result<bool> {
    Ok(index < end(tree, layout)? && !tree.exists(&layout.log_entry(index)))
}

/// The index that the next entry will take.
pub fn end(tree: &Tree, layout: &Layout) -> Result<u64> {
    let path = layout.table("log");
    tree.next_sequence(&path).ok_or_else(|| error!(TABLE_IS_READ_ONLY, "The keeper has no {path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "format version: 4\ncreate_time: 2020-03-24 15:21:28\nsource replica: r1\nblock_id: \n";

    fn name(text: &str) -> PartName {
        text.parse().unwrap()
    }

    fn parsed(body: &str) -> Action {
        parse(format!("{HEAD}{body}").as_bytes()).unwrap()
    }

    #[test]
    fn stored_commits_keep_their_meaning() {
        assert_eq!(header(1_585_063_288_000, "r1", ""), HEAD);
        let (stage, parts) = (Some(StageId((42 << 64) | 3)), vec![PartName::new("202003", 7)]);
        let get = parsed("get\n202003_7_7_0\nquorum: 2\nstage: 000000000000002a0000000000000003\n");
        assert_eq!(get, Action::Commit(Commit { stage, parts, removals: Vec::new() }));

        for (kind, detaches) in [("drop", false), ("detach", true)] {
            let Action::Commit(commit) = parsed(&format!("{kind}\na_0_9_999999999_999999999\n")) else { panic!() };
            let [removal] = &commit.removals[..] else { panic!("not one removal") };
            let held = ["a_0_8_3_2000000000", "a_10_10_0", "b_1_1_0"].map(|text| removal.contains(&name(text)));
            assert_eq!((held, removal.detaches), ([true, false, false], detaches));
        }
        assert_eq!(parse(alter_entry(HEAD, 3, true, "a: b\n", "c\n").as_bytes()).unwrap(), Action::Alter);
    }

    #[test]
    fn stored_tasks_keep_their_meaning() {
        let distinct = Merge { revision: 2, deduplicate_by: Some(vec![0, 3]), expires: true };
        for (work, into, body) in [
            (
                Work::Merge(Merge::default()),
                "a_0_0_1",
                "merge|a_0_0_0|into|a_0_0_1|deduplicate: 0|revision: 0|expires: 0|",
            ),
            (
                Work::Merge(distinct),
                "a_0_0_1",
                "merge|a_0_0_0|into|a_0_0_1|deduplicate: 1|deduplicate by: 0 3|revision: 2|expires: 1|",
            ),
            (Work::Mutate(4), "a_0_0_0_7", "mutate|a_0_0_0|to|a_0_0_0_7|mutation: 4|"),
        ] {
            let task = Task { sources: vec![name("a_0_0_0")], into: name(into), time: 1_585_063_288, work };
            let body = body.replace('|', "\n");
            assert_eq!(task_entry("r1", &task), format!("{HEAD}{body}"));
            assert_eq!(parsed(&body), Action::Task(task));
        }
    }

    #[test]
    fn an_entry_that_is_not_understood_is_never_skipped() {
        for body in ["clone\nall_0_9_9\n", "drop\n", "get\nall_0_0_0\n", "merge\nall_0_0_0\n", ""] {
            assert!(parse(format!("{HEAD}{body}").as_bytes()).is_err(), "{body}");
        }
    }
}
