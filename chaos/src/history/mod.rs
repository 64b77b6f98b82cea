//! The record of a run. Workloads and faults write it, and checkers and the report read nothing else.

mod call;
mod ids;
mod recorder;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::call::{Call, Merge, Outcome, Part, Reply, Row, Stage};
pub use self::ids::Ids;
pub use self::recorder::Recorder;
use crate::catalog::{Fault, System, Workload};

const VERSION: u32 = 1;

/// Microseconds since the run began, on the harness's monotonic clock.
pub type Micros = u64;

pub fn seconds(time: Micros) -> f64 {
    time as f64 / 1e6
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub workload: Workload,
    pub client: usize,
    /// The node that was asked. None for a client that moves between nodes.
    pub node: Option<usize>,
    pub start: Micros,
    /// When the client stopped waiting. An operation of unknown outcome may take effect later still.
    pub end: Micros,
    /// Made after the last fault had healed and the other clients had stopped.
    pub is_final: bool,
    pub call: Call,
    pub outcome: Outcome,
}

impl Operation {
    pub fn reply(&self) -> Option<&Reply> {
        match &self.outcome {
            Outcome::Succeeded(reply) => Some(reply),
            Outcome::Failed(_) | Outcome::Unknown(_) => None,
        }
    }

    pub fn number(&self) -> Option<i64> {
        match self.reply()? {
            Reply::Number(number) => Some(*number),
            _ => None,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.reply().is_some()
    }

    pub fn failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed(_))
    }
}

/// One occurrence of a fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Injection {
    pub fault: Fault,
    pub start: Micros,
    pub healed: Micros,
    /// When every node served again, if they did.
    pub recovered: Option<Micros>,
    pub took_effect: bool,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub system: System,
    pub seed: u64,
    pub workloads: Vec<Workload>,
    pub faults: Vec<Fault>,
    /// Faults that were asked for and cannot run here, with the reason.
    pub skipped: Vec<(Fault, String)>,
    pub injections: Vec<Injection>,
    /// What no fault excuses: a panic, a node that exits, a cluster that does not serve again.
    pub incidents: Vec<String>,
}

impl Run {
    pub fn last_healed(&self) -> Micros {
        self.injections.last().map_or(0, |it| it.healed)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub run: Run,
    pub operations: Vec<Operation>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    /// Lets a reader tell that the file was cut short.
    operations: usize,
}

impl History {
    pub fn of(&self, workload: Workload) -> Vec<&Operation> {
        let mut operations: Vec<_> = self.operations.iter().filter(|it| it.workload == workload).collect();
        operations.sort_by_key(|it| it.start);
        operations
    }

    /// Writes JSON lines: a header, the run, then each operation.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || -> Result<()> {
            let mut file = BufWriter::new(File::create(path)?);
            let header = Header { version: VERSION, operations: self.operations.len() };
            writeln!(file, "{}\n{}", serde_json::to_string(&header)?, serde_json::to_string(&self.run)?)?;
            for operation in &self.operations {
                writeln!(file, "{}", serde_json::to_string(operation)?)?;
            }
            Ok(file.flush()?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn load(path: &Path) -> Result<History> {
        let read = || -> Result<History> {
            let mut lines = BufReader::new(File::open(path)?).lines().zip(1..);
            let header: Header = parse(lines.next().context("it is empty")?)?;
            ensure!(header.version == VERSION, "it has version {}, and only {VERSION} is known", header.version);
            let run = parse(lines.next().context("it ends after its header")?)?;
            let operations = lines.map(parse).collect::<Result<Vec<Operation>>>()?;
            let (found, promised) = (operations.len(), header.operations);
            ensure!(found == promised, "it has {found} operations, and its header says {promised}");
            ensure!(operations.iter().all(|it| it.start <= it.end), "an operation ends before it starts");
            Ok(History { run, operations })
        };
        read().with_context(|| format!("cannot read the history {}", path.display()))
    }
}

fn parse<T: serde::de::DeserializeOwned>((line, number): (std::io::Result<String>, usize)) -> Result<T> {
    serde_json::from_str(&line?).with_context(|| format!("line {number}"))
}

#[cfg(test)]
pub mod examples {
    //! Histories made by hand.

    use super::*;

    fn operation(start: Micros, end: Micros, call: Call, outcome: Outcome) -> Operation {
        Operation { workload: Workload::Set, client: 0, node: None, start, end, is_final: false, call, outcome }
    }

    pub fn ok(start: Micros, end: Micros, call: Call, reply: Reply) -> Operation {
        operation(start, end, call, Outcome::Succeeded(reply))
    }

    pub fn done(start: Micros, end: Micros, call: Call) -> Operation {
        ok(start, end, call, Reply::Done)
    }

    pub fn failed(start: Micros, end: Micros, call: Call) -> Operation {
        operation(start, end, call, Outcome::Failed("refused".into()))
    }

    pub fn unknown(start: Micros, end: Micros, call: Call) -> Operation {
        operation(start, end, call, Outcome::Unknown("no answer".into()))
    }

    pub fn listed(start: Micros, end: Micros, ids: &[i64]) -> Operation {
        ok(start, end, Call::List { fresh: true }, Reply::members(ids.iter().copied()))
    }

    pub fn last(operation: Operation) -> Operation {
        Operation { is_final: true, ..operation }
    }

    /// A run of the set workload that passes.
    pub fn passing() -> History {
        let description = "killed n1".into();
        let kill =
            Injection { fault: Fault::Kill, start: 2, healed: 3, recovered: Some(4), took_effect: true, description };
        let run = Run {
            system: System::Rafthouse,
            seed: 7,
            workloads: vec![Workload::Set],
            faults: vec![Fault::Kill],
            skipped: Vec::new(),
            injections: vec![kill],
            incidents: Vec::new(),
        };
        History { run, operations: vec![done(3, 3, Call::Add { id: 1 }), listed(4, 4, &[1]), last(listed(5, 6, &[1]))] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_history_loads_unchanged_and_a_damaged_one_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history.jsonl");
        examples::passing().save(&path).unwrap();
        assert_eq!(History::load(&path).unwrap(), examples::passing());

        let text = std::fs::read_to_string(&path).unwrap();
        let refusal = |text: &str| {
            std::fs::write(&path, text).unwrap();
            format!("{:#}", History::load(&path).unwrap_err())
        };
        assert!(refusal("").contains("it is empty"));
        assert!(refusal(&text.replace("\"version\":1", "\"version\":2")).contains("version 2"));
        assert!(refusal(&text[..text.len() - 5]).contains("line 5"));
        assert!(refusal(text.trim_end().rsplit_once('\n').unwrap().0).contains("has 2 operations"));
    }
}
