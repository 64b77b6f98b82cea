//! What the DDL queue holds, and which entries still matter.

use std::collections::{BTreeMap, BTreeSet};

use rafthouse_keeper::Tree;
use rafthouse_types::{Code, Error, Result};

use super::QUEUE;
use crate::record::{Record, RecordWriter, sequence_number};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DdlAction {
    Create,
    Drop,
}

/// A statement for every node, and the database or table that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DdlQuery {
    pub sql: String,
    pub action: DdlAction,
    pub database: String,
    pub table: Option<String>,
}

impl DdlQuery {
    pub(super) fn is_about(&self, database: &str, table: &str) -> bool {
        self.database == database && self.table.as_ref().is_none_or(|named| named == table)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub number: u64,
    pub query: DdlQuery,
    /// The nodes that were members when it was queued, each with its outcome once it has one.
    pub hosts: BTreeMap<String, Option<Result<()>>>,
}

pub fn path(number: u64) -> String {
    format!("{QUEUE}/query-{number:010}")
}

pub fn outcome_path(number: u64, node: &str) -> String {
    format!("{}/finished/{node}", path(number))
}

pub fn to_text<'a>(query: &DdlQuery, hosts: impl Iterator<Item = &'a str>, initiator: &str) -> String {
    let record = RecordWriter::new(VERSION)
        .field("query", &query.sql)
        // No node's name has a slash.
        .field("hosts", hosts.collect::<Vec<_>>().join("/"))
        .field("initiator", initiator)
        .field("action", if query.action == DdlAction::Create { "create" } else { "drop" })
        .field("database", &query.database);
    query.table.iter().fold(record, |record, table| record.field("table", table)).finish()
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
        let action = match record.field::<String>("action")?.as_str() {
            "create" => DdlAction::Create,
            "drop" => DdlAction::Drop,
            _ => return Err(record.lacks("action")),
        };
        let (sql, database, table) = (record.field("query")?, record.field("database")?, record.optional("table"));
        let outcome = |node: &str| tree.get(&outcome_path(number, node)).map(|(data, _)| parse_outcome(data));
        let hosts = record.field::<String>("hosts")?.split('/').map(|node| (node.to_owned(), outcome(node))).collect();
        Ok(Some(Self { number, query: DdlQuery { sql, action, database, table }, hosts }))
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

/// The entries that define what exists now. A node that is new, or has lost its disk, runs just these.
pub fn definitions(entries: &[Entry]) -> BTreeSet<u64> {
    let mut defined = BTreeMap::new();
    for Entry { number, query, .. } in entries.iter().filter(|entry| !entry.has_failed()) {
        let object = (&query.database, query.table.as_ref());
        match (query.action, &query.table) {
            (DdlAction::Create, _) => _ = defined.entry(object).or_insert(*number),
            (DdlAction::Drop, Some(_)) => _ = defined.remove(&object),
            (DdlAction::Drop, None) => defined.retain(|(database, _), _| **database != query.database),
        }
    }
    defined.into_values().collect()
}

/// The entries that no node needs any more, other than the newest `kept`, whose initiators may still be reading them.
pub fn obsolete(entries: &[Entry], kept: usize) -> Vec<u64> {
    // Only a finished prefix is judged, so that a drop never goes before the definition that it ended.
    let old = &entries[..entries.len().saturating_sub(kept)];
    let finished = &old[..old.iter().take_while(|entry| entry.is_finished()).count()];
    let definitions = definitions(finished);
    finished.iter().map(|entry| entry.number).filter(|number| !definitions.contains(number)).collect()
}

#[cfg(test)]
mod tests {
    use rafthouse_types::error;

    use super::*;

    /// `+d.t` creates and `-d` drops. A final `!` failed everywhere, and a final `?` has not run yet.
    fn entries(script: &str) -> Vec<Entry> {
        let entry = |(word, number): (&str, u64)| {
            let mut names = word[1..].trim_end_matches(['!', '?']).split('.').map(str::to_owned);
            let action = if word.starts_with('+') { DdlAction::Create } else { DdlAction::Drop };
            let query = DdlQuery { sql: word.into(), action, database: names.next().unwrap(), table: names.next() };
            let outcome = if word.ends_with('!') { Err(error!(BAD_ARGUMENTS, "no")) } else { Ok(()) };
            Entry { number, query, hosts: [("a".into(), (!word.ends_with('?')).then_some(outcome))].into() }
        };
        script.split(' ').zip(0..).map(entry).collect()
    }

    #[test]
    fn a_definition_lasts_until_its_object_or_database_is_dropped() {
        assert_eq!(definitions(&entries("+d +d.t +d.t +d.u -d.u +d.u? +d.v! -d!")), [0, 1, 5].into());
        assert_eq!(definitions(&entries("+d +d.t +e.t -d +d")), [2, 4].into());
    }

    #[test]
    fn trimming_never_changes_what_a_new_node_creates() {
        let all = entries("+d +d.t -d.t +d.t +d.u +d.v! -d.u? +d.w -d.w");
        assert_eq!(obsolete(&all, 0), [1, 2, 5]);
        assert_eq!(obsolete(&all, 7), [0_u64; 0]);
        for kept in 0..all.len() {
            let gone = obsolete(&all, kept);
            let rest: Vec<_> = all.iter().filter(|entry| !gone.contains(&entry.number)).cloned().collect();
            assert_eq!(definitions(&rest), definitions(&all));
        }
    }

    #[test]
    fn outcomes_keep_their_code_and_message() {
        for outcome in [Ok(()), Err(error!(UNKNOWN_TABLE, "two\nlines"))] {
            assert_eq!(parse_outcome(outcome_to_text(&outcome).as_bytes()), outcome);
        }
    }
}
