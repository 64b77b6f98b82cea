//! Checkers: each is a pure function from one workload's operations, in the order of their starts, to a judgement.

mod counter;
mod ephemeral;
mod ids;
mod lock;
mod merges;
mod multi;
mod queue;
mod register;
mod replicas;
mod set;
mod watch;

use crate::catalog::Workload;
use crate::history::{Ids, Micros, Operation, Reply};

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
    use crate::history::Call;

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
    use crate::history::{Micros, Operation};

    type Checker = fn(&[&Operation]) -> super::Judgement;

    #[track_caller]
    pub fn assert_accepts(check: Checker, history: &[Operation]) {
        check(&history.iter().collect::<Vec<_>>()).unwrap();
    }

    /// `starts` names the operations expected as evidence.
    #[track_caller]
    pub fn assert_rejects(check: Checker, history: &[Operation], words: &str, starts: &[Micros]) {
        let violation = check(&history.iter().collect::<Vec<_>>()).unwrap_err();
        assert!(violation.explanation.contains(words), "{violation:?}");
        assert_eq!(violation.evidence.iter().map(|it| it.start).collect::<Vec<_>>(), starts);
    }
}
