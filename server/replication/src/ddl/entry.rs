//! What the DDL queue holds, and which entries still matter.

use std::collections::{BTreeMap, BTreeSet};

use rafthouse_keeper::Tree;
use rafthouse_types::{Code, Error, Result};

use super::QUEUE;
use crate::record::{Record, RecordWriter, sequence_number};
use crate::shards::DEFAULT_CLUSTER;

const VERSION: u32 = 1;

/// A database, or a table in it. A database sorts before its tables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DdlObject {
    pub database: String,
    pub table: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DdlAction {
    Create,
    Replace,
    Drop,
    /// Pairs of an old name and a new one, one pair after another. An old name that stands for nothing changes nothing.
    Rename(Vec<[DdlObject; 2]>),
    /// Pairs of names that trade what they stand for, one pair after another.
    Swap(Vec<[DdlObject; 2]>),
    /// Changes a table's definition.
    Alter,
    /// Leaves every definition as it is.
    Other,
}

/// A statement for every node, and the database or table that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DdlQuery {
    pub sql: String,
    pub action: DdlAction,
    pub object: DdlObject,
}

impl DdlObject {
    fn write(&self, record: RecordWriter, prefix: &str) -> RecordWriter {
        let record = record.field(&format!("{prefix}database"), &self.database);
        self.table.iter().fold(record, |record, table| record.field(&format!("{prefix}table"), table))
    }

    fn read(record: &Record, prefix: &str) -> Option<Self> {
        let database = record.optional(&format!("{prefix}database"))?;
        Some(Self { database, table: record.optional(&format!("{prefix}table")) })
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub number: u64,
    pub query: DdlQuery,
    /// Whether it is for the cluster `default`, and so also for the nodes that join later.
    pub is_for_all: bool,
    /// The nodes that were in its cluster when it was queued, each with its outcome once it has one.
    pub hosts: BTreeMap<String, Option<Result<()>>>,
}

pub fn path(number: u64) -> String {
    format!("{QUEUE}/query-{number:010}")
}

pub fn outcome_path(number: u64, node: &str) -> String {
    format!("{}/finished/{node}", path(number))
}

pub fn to_text(query: &DdlQuery, cluster: &str, hosts: &[&str], initiator: &str) -> String {
    let (action, swaps) = match &query.action {
        DdlAction::Create => ("create", &[][..]),
        DdlAction::Replace => ("replace", &[][..]),
        DdlAction::Drop => ("drop", &[][..]),
        DdlAction::Rename(pairs) => ("rename", pairs.as_flattened()),
        DdlAction::Swap(pairs) => ("swap", pairs.as_flattened()),
        DdlAction::Alter => ("alter", &[][..]),
        DdlAction::Other => ("other", &[][..]),
    };
    let record = RecordWriter::new(VERSION)
        .field("query", &query.sql)
        .field("cluster", cluster)
        // No node's name has a slash.
        .field("hosts", hosts.join("/"))
        .field("initiator", initiator)
        .field("action", action);
    let record = query.object.write(record, "");
    swaps.iter().enumerate().fold(record, |record, (index, name)| name.write(record, &swap_prefix(index))).finish()
}

fn swap_prefix(index: usize) -> String {
    format!("swap {index} ")
}

fn parse_query(record: &Record) -> Result<DdlQuery> {
    let swapped = |index| DdlObject::read(record, &swap_prefix(index));
    let pairs = || (0..).map_while(|pair| Some([swapped(2 * pair)?, swapped(2 * pair + 1)?])).collect();
    let action = match record.field::<String>("action")?.as_str() {
        "create" => DdlAction::Create,
        "replace" => DdlAction::Replace,
        "drop" => DdlAction::Drop,
        "rename" => DdlAction::Rename(pairs()),
        "swap" => DdlAction::Swap(pairs()),
        "alter" => DdlAction::Alter,
        "other" => DdlAction::Other,
        _ => return Err(record.lacks("action")),
    };
    let object = DdlObject::read(record, "").ok_or_else(|| record.lacks("database"))?;
    Ok(DdlQuery { sql: record.field("query")?, action, object })
}

/// ClickHouse's form: the error's number, or 0, and then its message.
pub fn outcome_to_text(outcome: &Result<()>) -> String {
    outcome.as_ref().map_or_else(|error| format!("{}\n{}", error.code.number, error.message), |()| "0\n".into())
}

fn parse_outcome(data: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(data);
    match text.split_once('\n').unwrap_or(("", &text)) {
        ("0", _) => Ok(()),
        (number, message) => Err(Error::new(number.parse().map_or(Code::UNFINISHED, Code::from_number), message)),
    }
}

impl Entry {
    /// `None` once it has been trimmed.
    pub fn read(tree: &Tree, number: u64) -> Result<Option<Self>> {
        let Some((data, _)) = tree.get(&path(number)) else { return Ok(None) };
        let record = Record::parse(data, VERSION)?;
        let outcome = |node: &str| tree.get(&outcome_path(number, node)).map(|(data, _)| parse_outcome(data));
        let hosts = record.field::<String>("hosts")?.split('/').map(|node| (node.to_owned(), outcome(node))).collect();
        let is_for_all = record.optional("cluster").is_none_or(|name| name == DEFAULT_CLUSTER);
        Ok(Some(Self { number, query: parse_query(&record)?, is_for_all, hosts }))
    }

    pub fn read_all(tree: &Tree) -> Result<Vec<Self>> {
        let numbers = tree.children(QUEUE).filter_map(sequence_number);
        numbers.filter_map(|number| Self::read(tree, number).transpose()).collect()
    }

    pub fn is_finished(&self) -> bool {
        self.hosts.values().all(Option::is_some)
    }

    /// A node that has yet to answer gives no evidence, unless none has answered.
    fn has_failed(&self) -> bool {
        let mut outcomes = self.hosts.values().flatten().peekable();
        outcomes.peek().is_some() && outcomes.all(Result::is_err)
    }
}

/// The name of the cluster that an entry is for.
pub fn cluster_of(tree: &Tree, number: u64) -> String {
    let named = tree.get(&path(number)).and_then(|(data, _)| Record::parse(data, VERSION).ok()?.optional("cluster"));
    named.unwrap_or_else(|| DEFAULT_CLUSTER.into())
}

/// The entries that concern a node, or any node that has yet to join.
pub fn meant_for(entries: &[Entry], node: Option<&str>) -> Vec<Entry> {
    let concerns = |entry: &&Entry| entry.is_for_all || node.is_some_and(|node| entry.hosts.contains_key(node));
    entries.iter().filter(concerns).cloned().collect()
}

/// What exists after `entries`, each with the entry that defined it and then those that renamed or altered it. A node
/// that is new, or has lost its disk, creates just these.
pub fn definitions(entries: &[Entry]) -> BTreeMap<DdlObject, Vec<&Entry>> {
    let mut defined = BTreeMap::<_, Vec<_>>::new();
    for entry in entries.iter().filter(|entry| !entry.has_failed()) {
        let object = &entry.query.object;
        match &entry.query.action {
            DdlAction::Create => _ = defined.entry(object.clone()).or_insert_with(|| vec![entry]),
            DdlAction::Replace => _ = defined.insert(object.clone(), vec![entry]),
            DdlAction::Drop => _ = take(&mut defined, object),
            action @ (DdlAction::Rename(pairs) | DdlAction::Swap(pairs)) => {
                for [one, other] in pairs {
                    let forth = take(&mut defined, one);
                    let back =
                        if matches!(action, DdlAction::Swap(_)) { take(&mut defined, other) } else { Vec::new() };
                    for (taken, to) in [(forth, other), (back, one)] {
                        for (name, mut history) in taken {
                            history.push(entry);
                            let table = to.table.clone().or(name.table);
                            defined.insert(DdlObject { database: to.database.clone(), table }, history);
                        }
                    }
                }
            }
            DdlAction::Alter => defined.get_mut(object).into_iter().for_each(|history| history.push(entry)),
            DdlAction::Other => {}
        }
    }
    defined
}

/// Removes a table, or a database with its tables.
fn take<T>(defined: &mut BTreeMap<DdlObject, T>, object: &DdlObject) -> Vec<(DdlObject, T)> {
    match object.table {
        Some(_) => defined.remove_entry(object).into_iter().collect(),
        None => defined.extract_if(.., |name, _| name.database == object.database).collect(),
    }
}

/// The entries that no node needs any more, other than the newest `kept`, whose initiators may still be reading them.
pub fn obsolete(entries: &[Entry], kept: usize) -> Vec<u64> {
    // Only a finished prefix is judged, so that a drop never goes before the definition that it ended.
    let old = &entries[..entries.len().saturating_sub(kept)];
    let finished = &old[..old.iter().take_while(|entry| entry.is_finished()).count()];
    let needed = needed(finished);
    finished.iter().map(|entry| entry.number).filter(|number| !needed.contains(number)).collect()
}

/// Entries that give every node the definitions that all of them would.
fn needed(entries: &[Entry]) -> BTreeSet<u64> {
    let singled_out = entries.iter().filter(|entry| !entry.is_for_all).flat_map(|entry| entry.hosts.keys());
    let nodes: BTreeSet<_> = singled_out.map(|node| Some(node.as_str())).chain([None]).collect();
    let histories = |entries: &[Entry]| -> Vec<Vec<(DdlObject, Vec<u64>)>> {
        let numbered = |(name, history): (_, Vec<&Entry>)| (name, history.iter().map(|it| it.number).collect());
        nodes.iter().map(|&node| definitions(&meant_for(entries, node)).into_iter().map(numbered).collect()).collect()
    };
    let wanted = histories(entries);
    let mut needed: BTreeSet<_> = wanted.iter().flatten().flat_map(|(_, history)| history).copied().collect();
    // What is kept for some nodes may have ended on others. Their drops nearly always suffice to say so.
    let remedies: [fn(&Entry) -> bool; 2] = [
        |entry| !entry.is_for_all && entry.query.action == DdlAction::Drop,
        |entry| entry.query.action != DdlAction::Other,
    ];
    for helps in remedies {
        let kept: Vec<_> = entries.iter().filter(|entry| needed.contains(&entry.number)).cloned().collect();
        if histories(&kept) == wanted {
            break;
        }
        needed.extend(entries.iter().filter(|entry| helps(entry)).map(|entry| entry.number));
    }
    needed
}

#[cfg(test)]
mod tests {
    use rafthouse_types::error;

    use super::*;

    /// `+d.t` creates, `=d.t` replaces, `-d` drops, `*d.t` alters, `>d.t~d.u` renames and `~d.t~d.u` swaps. A final
    /// `!` failed everywhere, and a final `?` has not run yet. A final `@b` is for a cluster of just that node.
    fn entries(script: &str) -> Vec<Entry> {
        let entry = |(word, number): (&str, u64)| {
            let (word, node) = word.split_once('@').map_or((word, None), |(word, node)| (word, Some(node)));
            let object = |name: &str| {
                let mut parts = name.split('.').map(str::to_owned);
                DdlObject { database: parts.next().unwrap(), table: parts.next() }
            };
            let objects: Vec<_> = word[1..].trim_end_matches(['!', '?']).split('~').map(object).collect();
            let action = match &word[..1] {
                "+" => DdlAction::Create,
                "=" => DdlAction::Replace,
                "-" => DdlAction::Drop,
                "*" => DdlAction::Alter,
                ">" => DdlAction::Rename(objects.as_chunks().0.to_vec()),
                _ => DdlAction::Swap(objects.as_chunks().0.to_vec()),
            };
            let query = DdlQuery { sql: word.into(), action, object: objects[0].clone() };
            let outcome = if word.ends_with('!') { Err(error!(BAD_ARGUMENTS, "no")) } else { Ok(()) };
            let hosts = [(node.unwrap_or("a").into(), (!word.ends_with('?')).then_some(outcome))].into();
            Entry { number, query, is_for_all: node.is_none(), hosts }
        };
        script.split(' ').zip(0..).map(entry).collect()
    }

    /// Each object with the numbers of its entries.
    fn defined(entries: &[Entry]) -> String {
        let line = |(DdlObject { database, table }, history): (_, Vec<&Entry>)| {
            let numbers: Vec<_> = history.iter().map(|entry| entry.number).collect();
            format!("{database}{}{numbers:?}", table.map(|table| format!(".{table}")).unwrap_or_default())
        };
        definitions(entries).into_iter().map(line).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_definition_lasts_until_its_object_or_database_is_dropped() {
        assert_eq!(defined(&entries("+d +d.t +d.t +d.u -d.u +d.u? +d.v! -d!")), "d[0] d.t[1] d.u[5]");
        assert_eq!(defined(&entries("+d +d.t +e.t -d +d")), "d[4] e.t[2]");
        assert_eq!(defined(&entries("+d.t =d.t =d.t!")), "d.t[1]");
    }

    #[test]
    fn a_definition_follows_its_object_to_other_names() {
        assert_eq!(defined(&entries("+d.t +d.u ~d.t~d.u -d.u ~d.t~d.v! +d.u")), "d.t[1, 2] d.u[5]");
        assert_eq!(defined(&entries("+d +d.t >d~e >e.t~f.u +d.t")), "d.t[4] e[0, 2] f.u[1, 2, 3]");
        assert_eq!(defined(&entries("+d.t ~d.t~d.t")), "d.t[0, 1]");
        assert_eq!(defined(&entries("+d +d.t >d.missing~d.t >missing~d")), "d[0] d.t[1]");
    }

    #[test]
    fn a_definition_keeps_its_alters_until_it_ends() {
        assert_eq!(defined(&entries("+d.t *d.t *d.t! >d.t~d.u *d.u *d.t +d.v *d.v =d.v")), "d.u[0, 1, 3, 4] d.v[8]");
    }

    #[test]
    fn trimming_never_changes_what_a_new_node_creates() {
        let all = entries("+d +d.t -d.t +d.t +d.u +d.v! -d.u? +d.w -d.w");
        assert_eq!(obsolete(&all, 0), [1, 2, 5]);
        assert_eq!(obsolete(&all, 7), [0_u64; 0]);
        let rebuilt = entries("+d +d.t +d.new ~d.t~d.new -d.new +d.new ~d.t~d.new -d.new ~d~e =e.v =e.v");
        assert_eq!(obsolete(&rebuilt, 0), [1, 2, 3, 4, 7, 9]);
        for all in [all, rebuilt] {
            for kept in 0..all.len() {
                let gone = obsolete(&all, kept);
                let rest: Vec<_> = all.iter().filter(|entry| !gone.contains(&entry.number)).cloned().collect();
                assert_eq!(defined(&rest), defined(&all));
            }
        }
    }

    #[test]
    fn each_node_keeps_the_definitions_of_its_own_clusters() {
        for (script, gone, of_a, of_b, of_others) in [
            ("+d.t@a +d.t@b +d.u@a -d.u@a", &[2, 3][..], "d.t[0]", "d.t[1]", ""),
            ("+d.t +d.u -d.u -d.t@a", &[1, 2], "", "d.t[0]", "d.t[0]"),
            ("+d.t >d.t~d.u@a -d.u", &[], "", "d.t[0]", "d.t[0]"),
        ] {
            let mut all = entries(script);
            assert_eq!(obsolete(&all, 0), gone, "{script}");
            all.retain(|entry| !gone.contains(&entry.number));
            let found = [Some("a"), Some("b"), None].map(|node| defined(&meant_for(&all, node)));
            assert_eq!(found, [of_a, of_b, of_others], "{script}");
        }
    }

    #[test]
    fn a_query_reads_back() {
        for Entry { query, .. } in entries("+d =d.t *d.t -d.t >d~e ~d.t~e.u~d.v~d.w") {
            let text = to_text(&query, DEFAULT_CLUSTER, &["a"], "a");
            assert_eq!(parse_query(&Record::parse(text.as_bytes(), VERSION).unwrap()).unwrap(), query);
        }
    }

    #[test]
    fn outcomes_keep_their_code_and_message() {
        for outcome in [Ok(()), Err(error!(UNKNOWN_TABLE, "two\nlines"))] {
            assert_eq!(parse_outcome(outcome_to_text(&outcome).as_bytes()), outcome);
        }
    }
}
