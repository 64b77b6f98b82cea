//! Checkers: each is a pure function from one workload's operations, in the order of their starts, to a judgement.

mod counter;
mod definitions;
mod distributed;
mod drops;
mod ephemeral;
mod ids;
mod lock;
mod merges;
mod multi;
mod mutations;
mod queue;
mod register;
mod replicas;
mod set;
mod watch;

use std::collections::BTreeMap;

use crate::catalog::Workload;
use crate::history::{Call, Ids, Micros, Operation, Reply};

/// Why a history is not accepted, and the fewest operations that show it.
#[derive(Debug)]
pub struct Violation {
    pub explanation: String,
    pub evidence: Vec<Operation>,
}

pub type Judgement = Result<(), Violation>;

/// `healed` is when the last fault ended.
pub fn check(workload: Workload, operations: &[&Operation], healed: Micros) -> Judgement {
    let has_written = operations.iter().any(|it| !it.is_final && it.call.is_write() && it.succeeded());
    require(has_written, "write")?;
    match workload {
        Workload::Register => register::check(operations),
        Workload::Set | Workload::Inserts | Workload::AtomicInserts | Workload::SequentialReads => {
            set::check(operations)
        }
        Workload::Counter => counter::check(operations),
        Workload::Ids => ids::check(operations),
        Workload::Queue => queue::check(operations),
        Workload::Lock => lock::check(operations),
        Workload::Watch => watch::check_polls(operations),
        Workload::WatchStream => watch::check_events(operations),
        Workload::Ephemeral => ephemeral::check(operations),
        Workload::Multi => multi::check(operations),
        Workload::Replicas => replicas::check(operations),
        Workload::Merges => merges::check(operations),
        Workload::Mutations => mutations::check(operations),
        Workload::Alters => definitions::check_alters(operations),
        Workload::Drops => drops::check(operations),
        Workload::Views => set::check(operations),
        Workload::Distributed => distributed::check(operations),
        Workload::Ddl => definitions::check_lives(operations),
    }?;
    require(operations.iter().any(|it| it.is_final && it.succeeded()), "operation after the faults")?;
    require(has_resumed(operations.iter().copied(), healed), "write or no read after the last fault")
}

/// Whether the clients that lived through the faults have both written and read since `healed`.
pub fn has_resumed<'a>(operations: impl Iterator<Item = &'a Operation> + Clone, healed: Micros) -> bool {
    let later = operations.filter(|it| it.start >= healed && !it.is_final && it.succeeded());
    later.clone().any(|it| it.call.is_write()) && later.clone().any(is_observation)
}

/// Whether it told its client anything that a checker could find fault with.
fn is_observation(operation: &Operation) -> bool {
    operation.reply() != Some(&Reply::Done)
}

fn violation<'a>(explanation: impl Into<String>, evidence: impl IntoIterator<Item = &'a Operation>) -> Judgement {
    let mut evidence: Vec<_> = evidence.into_iter().cloned().collect();
    evidence.sort_by_key(|it| it.start);
    evidence.dedup();
    Err(Violation { explanation: explanation.into(), evidence })
}

/// A history that shows nothing must not pass.
fn require(happened: bool, what: &str) -> Judgement {
    if happened { Ok(()) } else { violation(format!("no {what} succeeded, so nothing was shown"), []) }
}

fn members(operation: &Operation) -> Option<&Ids> {
    match operation.reply()? {
        Reply::Members { ids, .. } => Some(ids),
        _ => None,
    }
}

/// The attempts at each batch, in the order of their starts.
fn batches<'a>(operations: &[&'a Operation]) -> BTreeMap<i64, Attempts<'a>> {
    let mut batches = BTreeMap::<_, Attempts>::new();
    for &operation in operations {
        if let Call::Add { id } = operation.call {
            batches.entry(id).or_default().0.push(operation);
        }
    }
    batches
}

#[derive(Default)]
struct Attempts<'a>(Vec<&'a Operation>);

impl<'a> Attempts<'a> {
    fn all(&self) -> impl Iterator<Item = &'a Operation> {
        self.0.iter().copied()
    }

    /// Those that may have taken effect by the end of a read.
    fn possible(&self, read: &Operation) -> impl Iterator<Item = &'a Operation> {
        self.all().filter(|it| !it.failed() && it.start <= read.end)
    }

    /// Those that were acknowledged before a read began.
    fn certain(&self, read: &Operation) -> impl Iterator<Item = &'a Operation> {
        self.all().filter(|it| it.succeeded() && it.end < read.start)
    }
}

/// Fails unless some attempt can have stored a batch that a read shows.
fn check_sent(batches: &BTreeMap<i64, Attempts>, id: i64, read: &Operation) -> Judgement {
    let attempts = batches.get(&id);
    if attempts.is_some_and(|it| it.possible(read).next().is_some()) {
        return Ok(());
    }
    let evidence = attempts.into_iter().flat_map(Attempts::all).chain([read]);
    violation(format!("{id} is there, but was refused or never sent"), evidence)
}

/// By when an operation has taken effect, if it ever does.
fn latest_effect(operation: &Operation) -> Micros {
    if operation.succeeded() { operation.end } else { Micros::MAX }
}

/// The last of the final reads of some kind on each node, which must be several and agree.
fn agreed_ends<'a>(operations: &[&'a Operation], is_wanted: fn(Call) -> bool) -> Result<Vec<&'a Operation>, Violation> {
    let reads = operations.iter().filter(|it| it.is_final && it.succeeded() && is_wanted(it.call));
    let ends: Vec<_> = reads.map(|it| (it.node, *it)).collect::<BTreeMap<_, _>>().into_values().collect();
    require(ends.len() > 1, "comparison of nodes")?;
    if let Some(other) = ends.iter().find(|it| it.reply() != ends[0].reply()) {
        violation("two nodes end differently", [ends[0], other])?;
    }
    Ok(ends)
}

/// Walks through successful operations in the order of their ends.
struct Completions<'a> {
    /// The next to end is last.
    pending: Vec<&'a Operation>,
}

impl<'a> Completions<'a> {
    fn of(operations: &[&'a Operation]) -> Completions<'a> {
        let mut pending: Vec<_> = operations.iter().copied().filter(|it| it.succeeded()).collect();
        pending.sort_by_key(|it| std::cmp::Reverse(it.end));
        Completions { pending }
    }

    /// Those that ended before `later` started, and have not been given yet.
    fn before(&mut self, later: &Operation) -> impl Iterator<Item = &'a Operation> {
        let start = later.start;
        std::iter::from_fn(move || self.pending.pop_if(|it| it.end < start))
    }
}

#[cfg(test)]
mod tests {
    use super::testing::*;
    use super::*;

    #[test]
    fn clients_that_get_nothing_done_after_the_faults_fail_the_run() {
        let history = [done(0, 1, Call::Add { id: 1 }), listed(2, 3, &[1]), last(listed(8, 9, &[1]))];
        assert!(check(Workload::Set, &history.each_ref(), 0).is_ok());
        assert!(check(Workload::Set, &history.each_ref(), 2).unwrap_err().explanation.contains("last fault"));
    }
}

#[cfg(test)]
mod testing {
    pub use crate::history::examples::*;
    use crate::history::{Call, Micros, Operation, Reply};

    type Checker = fn(&[&Operation]) -> super::Judgement;

    #[track_caller]
    pub fn assert_accepts(check: Checker, history: &[Operation]) {
        check(&history.iter().collect::<Vec<_>>()).unwrap();
    }

    /// The same final read on two nodes.
    pub fn ends(start: Micros, call: Call, reply: Reply) -> [Operation; 2] {
        [0, 1].map(|node| Operation { node: Some(node), ..last(ok(start, start, call, reply.clone())) })
    }

    /// `starts` names the operations expected as evidence.
    #[track_caller]
    pub fn assert_rejects(check: Checker, history: &[Operation], words: &str, starts: &[Micros]) {
        let violation = check(&history.iter().collect::<Vec<_>>()).unwrap_err();
        assert!(violation.explanation.contains(words), "{violation:?}");
        assert_eq!(violation.evidence.iter().map(|it| it.start).collect::<Vec<_>>(), starts);
    }
}
