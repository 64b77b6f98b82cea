//! The situations that a set of seeds must reach. One that is never reached is not tested.

use std::collections::BTreeMap;

use crate::faults::CRASH_POINTS;
use crate::machine::Death;

/// Each with the log message that shows it, and a text in that event's fields.
const WITNESSED: &[(&str, &str, &str)] = &[
    ("a commit finds an epoch moved", "a commit failed", "/host"),
    ("a commit finds the replicas changed", "a commit failed", "/replicas failed"),
    ("a commit finds its id taken", "a commit failed", "/blocks/"),
    ("a commit arrives after its session", "a commit failed", "expired"),
    ("inserts share a commit", "staging an insert", "statements=2"),
    ("a duplicate is taken out of a shared part", "found a duplicate", "is_shared=true"),
    ("a former leader assigns merges", "a former leader's merges were refused", ""),
    ("an insert is converted for an ALTER", "converting an insert for an ALTER", ""),
    ("a replica is marked lost", "marking a replica as lost, since it is far behind", ""),
    ("a replica refills", "refilled a replica", ""),
    ("a torn log is cut", "cutting an unfinished write off the part log", ""),
    ("a keeper installs a snapshot", "caught up by the leader's snapshot", ""),
    ("an insert finds too few replicas", "an insert fails", "TOO_FEW_LIVE_REPLICAS"),
    ("an insert finds its disk full", "an insert fails", "No space left"),
    ("an insert's sync fails", "an insert fails", "could not be synced"),
    ("an insert's table is dropped", "an insert fails", "closed"),
    ("a duplicate finds too few copies", "an insert fails", "too few of its copies"),
];

/// What the faults and clients note themselves.
const NOTED: &[&str] = &[
    "a power cut loses writes",
    "all nodes lose power",
    "a wiped disk",
    "the writer's disk is lost at the acknowledgement",
    "a holder's disk is lost after its reply",
    "a replica is dropped",
    "a part is damaged",
    "a donor dies during a refill",
    "a write finds the disk full",
    "a sync fails",
    "a node stops for its disk",
    "a clock jumps",
    "a mutation succeeds",
    "a DELETE succeeds",
    "a drop succeeds",
    "a change of type succeeds",
    "a change of type fails",
    "a retry after Unknown gives Stored",
    "a retry after Unknown gives Duplicate",
    "a retry after Refused gives Stored",
    "a sequential read succeeds during a partition",
    "a sequential read fails during a partition",
];

pub fn shown_by(message: &str, fields: &str) -> impl Iterator<Item = &'static str> {
    WITNESSED.iter().filter(move |case| case.1 == message && fields.contains(case.2)).map(|case| case.0)
}

fn all() -> impl Iterator<Item = String> {
    let crashes = CRASH_POINTS.map(|point| [Death::Kill, Death::PowerCut].map(|it| format!("{}: {point}", it.name())));
    let named = WITNESSED.iter().map(|case| case.0).chain(NOTED.iter().copied());
    crashes.into_iter().flatten().chain(named.map(String::from))
}

pub fn missed(reached: &BTreeMap<&str, usize>) -> Vec<String> {
    all().filter(|case| !reached.contains_key(case.as_str())).collect()
}

pub fn report(reached: &BTreeMap<&str, usize>) -> String {
    let lines = all().map(|case| format!("{:6}  {case}\n", reached.get(case.as_str()).unwrap_or(&0)));
    format!(" seeds  case\n{}", lines.collect::<String>())
}
