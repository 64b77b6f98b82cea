//! Judges what clients were told against what reads have shown. It knows nothing of the log or of parts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::table::Row;

pub type StatementId = u32;
pub type View = BTreeSet<StatementId>;
pub type Verdict<T = ()> = Result<T, String>;

pub const ROWS_MAX: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Stored,
    Duplicate,
    Unknown,
    Refused,
}

struct Statement {
    rows: Range<Row>,
    outcomes: Vec<Outcome>,
}

#[derive(Default)]
pub struct History {
    statements: Vec<Statement>,
    /// By their size. Prefixes of one order each contain the one before.
    views: BTreeMap<usize, View>,
}

impl History {
    /// A new statement, and its rows.
    pub fn begin(&mut self, rows: u32) -> (StatementId, Range<Row>) {
        let id = self.next_id();
        let rows = id * ROWS_MAX..id * ROWS_MAX + rows;
        self.statements.push(Statement { rows: rows.clone(), outcomes: Vec::new() });
        (id, rows)
    }

    pub fn next_id(&self) -> StatementId {
        self.statements.len() as StatementId
    }

    pub fn record(&mut self, id: StatementId, outcome: Outcome) {
        self.statements[id as usize].outcomes.push(outcome);
    }

    pub fn acknowledged(&self) -> View {
        self.having(|outcomes| outcomes.iter().any(|it| matches!(it, Outcome::Stored | Outcome::Duplicate)))
    }

    fn having(&self, test: impl Fn(&[Outcome]) -> bool) -> View {
        (0..).zip(&self.statements).filter(|(_, statement)| test(&statement.outcomes)).map(|(id, _)| id).collect()
    }

    /// Checks that a read has each statement once or not at all, and that it is a prefix of the same order as all others.
    pub fn read(&mut self, mut rows: Vec<Row>) -> Verdict<View> {
        rows.sort_unstable();
        let mut view = View::new();
        for rows in rows.chunk_by(|a, b| a / ROWS_MAX == b / ROWS_MAX) {
            let id = rows[0] / ROWS_MAX;
            let sent = self.statements.get(id as usize).map_or(0..0, |statement| statement.rows.clone());
            if !rows.iter().copied().eq(sent.clone()) {
                return Err(format!("statement {id} has the rows {sent:?}, and a read shows {rows:?}"));
            }
            view.insert(id);
        }
        let (smaller, larger) = (self.views.range(..=view.len()).next_back(), self.views.range(view.len()..).next());
        for (_, other) in smaller.into_iter().chain(larger) {
            if let (Some(ours), Some(theirs)) = (view.difference(other).next(), other.difference(&view).next()) {
                return Err(format!("a hole: this read shows {ours} without {theirs}, and another showed the reverse"));
            }
        }
        self.views.entry(view.len()).or_insert_with(|| view.clone());
        Ok(view)
    }

    /// Judges the run, once every client has its answers, by a replica's last view.
    pub fn conclude(&self, last: &View) -> Verdict {
        let refused = self.having(|outcomes| outcomes.iter().all(|outcome| *outcome == Outcome::Refused));
        let stored_twice = self.having(|outcomes| outcomes.iter().filter(|it| **it == Outcome::Stored).count() > 1);
        let seen = self.views.values().next_back().unwrap_or(last);
        for (fault, statements) in [
            ("were acknowledged and are lost", &self.acknowledged() - last),
            ("were read and are lost", seen - last),
            ("were refused and are stored", &refused & last),
            ("were acknowledged as new twice", stored_twice),
        ] {
            if !statements.is_empty() {
                return Err(format!("the statements {statements:?} {fault}"));
            }
        }
        Ok(())
    }
}

#[test]
fn each_broken_promise_is_noticed() {
    use Outcome::*;
    let judge = |outcomes: [&[Outcome]; 2], reads: &[&[Row]]| {
        let mut history = History::default();
        for outcomes in outcomes {
            let (id, _) = history.begin(2);
            outcomes.iter().for_each(|outcome| history.record(id, *outcome));
        }
        let views = reads.iter().map(|rows| history.read(rows.to_vec())).collect::<Verdict<Vec<_>>>()?;
        history.conclude(views.last().unwrap())
    };
    assert_eq!(judge([&[Refused, Unknown], &[Unknown, Duplicate]], &[&[], &[10, 11], &[11, 0, 1, 10]]), Ok(()));
    for (verdict, complaint) in [
        (judge([&[Stored], &[Unknown]], &[&[0, 1, 0, 1]]), "a read shows [0, 0, 1, 1]"),
        (judge([&[Stored], &[Unknown]], &[&[0, 1, 10]]), "a read shows [10]"),
        (judge([&[Stored], &[Stored]], &[&[0, 1], &[10, 11], &[0, 1, 10, 11]]), "a hole"),
        (judge([&[Stored], &[Duplicate]], &[&[0, 1]]), "acknowledged and are lost"),
        (judge([&[Stored], &[Unknown]], &[&[0, 1, 10, 11], &[0, 1]]), "read and are lost"),
        (judge([&[Stored], &[Refused]], &[&[0, 1, 10, 11]]), "refused and are stored"),
        (judge([&[Stored, Stored], &[Refused]], &[&[0, 1]]), "as new twice"),
    ] {
        assert!(verdict.as_ref().is_err_and(|error| error.contains(complaint)), "{complaint}: {verdict:?}");
    }
}
