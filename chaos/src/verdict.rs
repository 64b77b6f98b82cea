//! Judges a history: its workloads' operations, its faults' effects and its incidents.

use std::fmt;

use crate::catalog::{Fault, Workload, node_name};
use crate::checkers::{self, Judgement};
use crate::history::{History, Micros, Operation, Outcome, seconds};

/// A shorter pause between acknowledged writes is only the clients' own pace.
pub const OUTAGE_MIN: Micros = 1_000_000;
const RESULT_CHARS_MAX: usize = 400;

/// In the order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed,
    /// Nothing was wrong, but some fault could not be run.
    Incomplete,
    Failed,
}

impl Status {
    pub fn worst<'a>(verdicts: impl Iterator<Item = &'a Verdict>) -> Status {
        verdicts.map(Verdict::status).max().unwrap_or(Status::Incomplete)
    }

    /// 2 is for a run that could not be made.
    pub fn exit_code(self) -> u8 {
        match self {
            Status::Passed => 0,
            Status::Failed => 1,
            Status::Incomplete => 3,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Status::Passed => "passed",
            Status::Incomplete => "incomplete",
            Status::Failed => "failed",
        }
    }
}

pub struct WorkloadVerdict {
    pub workload: Workload,
    pub succeeded: usize,
    pub failed: usize,
    pub unknown: usize,
    /// Spans in which none of its writes was acknowledged.
    pub outages: Vec<(Micros, Micros)>,
    pub judgement: Judgement,
}

impl WorkloadVerdict {
    pub fn status(&self) -> Status {
        if self.judgement.is_ok() { Status::Passed } else { Status::Failed }
    }

    /// In seconds: in all, and the longest.
    pub fn time_without_service(&self) -> (f64, f64) {
        let spans = self.outages.iter().map(|(start, end)| end - start);
        (seconds(spans.clone().sum()), seconds(spans.max().unwrap_or(0)))
    }
}

pub struct Verdict {
    pub workloads: Vec<WorkloadVerdict>,
    /// Failures of the run as a whole.
    pub problems: Vec<String>,
    pub skipped: Vec<(Fault, String)>,
}

impl Verdict {
    pub fn of(history: &History) -> Verdict {
        let run = &history.run;
        let mut problems = run.incidents.clone();
        let took_effect = |fault: Fault| run.injections.iter().any(|it| it.fault == fault && it.took_effect);
        problems.extend(run.faults.iter().filter(|it| !took_effect(**it)).map(|it| format!("{it} never took effect")));
        if run.skipped.is_empty() && (run.faults.is_empty() || run.workloads.is_empty()) {
            problems.push("the run had no fault or no workload".into());
        }
        let workloads = run.workloads.iter().map(|it| judge(*it, &history.of(*it), run.last_healed())).collect();
        Verdict { workloads, problems, skipped: run.skipped.clone() }
    }

    pub fn status(&self) -> Status {
        if !self.problems.is_empty() || self.workloads.iter().any(|it| it.judgement.is_err()) {
            Status::Failed
        } else if self.skipped.is_empty() {
            Status::Passed
        } else {
            Status::Incomplete
        }
    }
}

fn judge(workload: Workload, operations: &[&Operation], healed: Micros) -> WorkloadVerdict {
    let succeeded = operations.iter().filter(|it| it.succeeded()).count();
    let failed = operations.iter().filter(|it| it.failed()).count();
    let (unknown, judgement) = (operations.len() - succeeded - failed, checkers::check(workload, operations, healed));
    WorkloadVerdict { workload, succeeded, failed, unknown, outages: outages(operations), judgement }
}

fn outages(operations: &[&Operation]) -> Vec<(Micros, Micros)> {
    let under_load = operations.iter().filter(|it| !it.is_final);
    let writes = under_load.clone().filter(|it| it.call.is_write());
    let mut times: Vec<_> = writes.clone().filter(|it| it.succeeded()).map(|it| it.end).collect();
    times.extend(under_load.map(|it| it.start).min());
    times.extend(writes.map(|it| it.end).max());
    times.sort_unstable();
    times.windows(2).map(|pair| (pair[0], pair[1])).filter(|(start, end)| end - start >= OUTAGE_MIN).collect()
}

/// The columns of an operation as evidence: time, client, call and result.
pub fn describe(operation: &Operation) -> [String; 4] {
    let mut result = match &operation.outcome {
        Outcome::Succeeded(reply) => format!("{reply:?}"),
        Outcome::Failed(reason) => format!("failed: {reason}"),
        Outcome::Unknown(reason) => format!("unknown: {reason}"),
    };
    if let Some((at, _)) = result.char_indices().nth(RESULT_CHARS_MAX) {
        result.replace_range(at.., "…");
    }
    [
        format!("{:.3} to {:.3} s", seconds(operation.start), seconds(operation.end)),
        format!("client {} on {}", operation.client, operation.node.map_or("any node".into(), node_name)),
        format!("{:?}", operation.call),
        result,
    ]
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.workloads.is_empty() {
            writeln!(f, "workload          verdict  succeeded   failed  unknown  without service")?;
        }
        for it in &self.workloads {
            let WorkloadVerdict { workload, succeeded, failed, unknown, .. } = it;
            let (word, (total, _)) = (it.status().word(), it.time_without_service());
            writeln!(f, "{workload:<17} {word:<8} {succeeded:>9} {failed:>8} {unknown:>8} {total:>14.1} s")?;
        }
        for it in &self.workloads {
            let Err(violation) = &it.judgement else { continue };
            writeln!(f, "{}: {}", it.workload, violation.explanation)?;
            for operation in &violation.evidence {
                writeln!(f, "    {}", describe(operation).join("  "))?;
            }
        }
        for problem in &self.problems {
            writeln!(f, "{problem}")?;
        }
        for (fault, reason) in &self.skipped {
            writeln!(f, "{fault} was not run: {reason}")?;
        }
        write!(f, "verdict: {}", self.status().word())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::Call;
    use crate::history::examples::*;

    fn judged(change: impl FnOnce(&mut History)) -> (Status, String) {
        let mut history = passing();
        change(&mut history);
        let verdict = Verdict::of(&history);
        (verdict.status(), verdict.to_string())
    }

    #[track_caller]
    fn assert_fails(change: impl FnOnce(&mut History), words: &str) {
        let (status, text) = judged(change);
        assert!(status == Status::Failed && text.contains(words), "{text}");
    }

    #[test]
    fn a_run_that_shows_nothing_fails() {
        assert_eq!(judged(|_| ()).0, Status::Passed);
        assert_fails(|it| it.operations[0] = unknown(0, 1, Call::Add { id: 1 }), "no write succeeded");
        assert_fails(|it| it.operations.truncate(2), "no operation after the faults");
        assert_fails(|it| drop(it.operations.remove(1)), "no read after the last fault");
        assert_fails(|it| it.run.injections[0].took_effect = false, "kill never took effect");
        assert_fails(|it| it.run.faults.clear(), "no fault");
    }

    #[test]
    fn an_incident_or_a_violation_fails() {
        assert_fails(|it| it.run.incidents.push("n1 panicked".into()), "n1 panicked");
        assert_fails(|it| it.operations.push(last(listed(8, 9, &[]))), "1 is missing");
    }

    #[test]
    fn a_skipped_fault_is_no_pass() {
        let (status, text) = judged(|it| it.run.skipped.push((Fault::PowerCut, "it needs root".into())));
        assert_eq!(status, Status::Incomplete);
        assert!(text.contains("power-cut was not run: it needs root"));
    }

    #[test]
    fn an_outage_is_a_long_gap_between_acknowledged_writes() {
        let (add, s) = (Call::Add { id: 1 }, OUTAGE_MIN);
        let history = [done(0, 1, add), listed(s, s, &[1]), done(s, 3 * s, add), unknown(3 * s, 5 * s, add)];
        assert_eq!(outages(&history.iter().collect::<Vec<_>>()), [(1, 3 * s), (3 * s, 5 * s)]);
    }
}
