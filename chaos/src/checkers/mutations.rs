//! A mutation appends its id to the marks of the rows that it names. At the end all replicas agree, and one order of
//! inserts and mutations, each within its own time, explains every row's marks. An earlier read may find a mutation
//! unfinished, so it shows a prefix of them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Judgement, agreed_ends, batches, check_sent, latest_effect, require, violation};
use crate::history::{Call, Micros, Operation, Reply, Row};

pub fn check(operations: &[&Operation]) -> Judgement {
    let end = agreed_ends(operations, |call| matches!(call, Call::Scan { .. }))?[0];
    let (batches, marks) = (batches(operations), scanned(end).map(|rows| (rows[0].0, &rows[0].2[..])));
    let marks: BTreeMap<_, _> = marks.collect();
    for &read in operations {
        let (Call::Scan { first }, Some(Reply::Rows { batch, .. })) = (read.call, read.reply()) else { continue };
        let mut seen = BTreeSet::new();
        for rows in scanned(read) {
            let id = rows[0].0;
            check_sent(&batches, id, read)?;
            if !rows.iter().map(|row| row.1).eq(0..*batch) {
                return violation(
                    format!("{id} does not have each of its rows once"),
                    batches[&id].all().chain([read]),
                );
            }
            // The last read is compared with itself too, since a batch's rows may differ only on the way.
            let leads_there = |all: &[i64], row: &Row| if read == end { all == row.2 } else { all.starts_with(&row.2) };
            if read.start <= end.start && !marks.get(&id).is_some_and(|all| rows.iter().all(|it| leads_there(all, it)))
            {
                return violation(format!("{id} does not end with the marks that it had: {rows:?}"), [read, end]);
            }
            seen.insert(id);
        }
        let mut missing = batches.range(first..).filter(|(id, _)| !seen.contains(id));
        if let Some((id, proof)) = missing.find_map(|(id, attempts)| Some((id, attempts.certain(read).next()?))) {
            return violation(format!("{id} is missing after it was acknowledged"), [proof, read]);
        }
    }
    let mut order = Order::default();
    for id in marks.keys() {
        order.add(*id, batches[id].possible(end).collect());
    }
    add_mutations(operations, &marks, end, &mut order)?;
    order.check(end)?;
    require(marks.values().any(|it| !it.is_empty()), "mutation of a row")
}

/// The rows of each batch.
fn scanned(read: &Operation) -> impl Iterator<Item = &[Row]> {
    let rows = if let Some(Reply::Rows { rows, .. }) = read.reply() { &rows[..] } else { &[] };
    rows.chunk_by(|a, b| a.0 == b.0)
}

/// A batch that a mutation names comes before it if it has the mark, and otherwise after.
fn add_mutations<'a>(
    operations: &[&'a Operation],
    marks: &BTreeMap<i64, &[i64]>,
    end: &Operation,
    order: &mut Order<'a>,
) -> Judgement {
    let named = |it: &&'a Operation| match it.call {
        Call::Mutate { id, first, last } => Some((id, (*it, first..=last))),
        _ => None,
    };
    let mutations: BTreeMap<_, _> = operations.iter().filter_map(named).collect();
    for (batch, marks) in marks {
        for (index, id) in marks.iter().enumerate() {
            let mutation = mutations.get(id);
            let evidence = mutation.map(|it| it.0).into_iter().chain([end]);
            if mutation.is_none_or(|(it, range)| it.failed() || !range.contains(batch)) {
                return violation(format!("mutation {id} changed {batch}, but was refused or not for it"), evidence);
            } else if marks[..index].contains(id) {
                return violation(format!("mutation {id} changed {batch} twice"), evidence);
            }
        }
        order.edges.extend(marks.windows(2).map(|pair| (pair[0], pair[1])));
    }
    for (id, (mutation, range)) in mutations {
        let named = marks.range(range);
        if mutation.succeeded() || named.clone().any(|(_, marks)| marks.contains(&id)) {
            order.add(id, vec![mutation]);
            order
                .edges
                .extend(named.map(|(batch, marks)| if marks.contains(&id) { (*batch, id) } else { (id, *batch) }));
        }
    }
    Ok(())
}

/// Statements by id, each with its attempts, and pairs of which the first must have taken effect before the second.
#[derive(Default)]
struct Order<'a> {
    statements: BTreeMap<i64, Vec<&'a Operation>>,
    edges: BTreeSet<(i64, i64)>,
}

impl<'a> Order<'a> {
    fn add(&mut self, id: i64, attempts: Vec<&'a Operation>) {
        self.statements.insert(id, attempts);
    }

    /// Goes along the edges, and gives each statement the earliest moment that those before it allow.
    fn check(&self, end: &Operation) -> Judgement {
        let mut awaited: BTreeMap<_, usize> = self.statements.keys().map(|id| (*id, 0)).collect();
        self.edges.iter().for_each(|(_, later)| *awaited.entry(*later).or_default() += 1);
        // Each with the statement whose start it is.
        let mut earliest: BTreeMap<_, _> = self.statements.iter().map(|(id, it)| (*id, (it[0].start, *id))).collect();
        let mut ready: Vec<_> = awaited.extract_if(.., |_, count| *count == 0).map(|(id, _)| id).collect();
        while let Some(id) = ready.pop() {
            let ((time, cause), attempts) = (earliest[&id], &self.statements[&id]);
            if time > attempts.iter().copied().map(latest_effect).min().unwrap_or(Micros::MAX) {
                let evidence = attempts.iter().copied().chain([self.statements[&cause][0], end]);
                return violation(
                    format!("the marks put {cause} before {id}, which had ended when it began"),
                    evidence,
                );
            }
            for (_, later) in self.edges.range((id, i64::MIN)..=(id, i64::MAX)) {
                earliest.entry(*later).and_modify(|it| *it = (*it).max((time, cause)));
                awaited.entry(*later).and_modify(|count| *count -= 1);
                ready.extend(awaited.extract_if(later..=later, |_, count| *count == 0).map(|(id, _)| id));
            }
        }
        match awaited.keys().next() {
            Some(id) => violation(format!("no order of inserts and mutations gives the marks, around {id}"), [end]),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    const SCAN: Call = Call::Scan { first: 0 };

    fn add(id: i64) -> Call {
        Call::Add { id }
    }

    fn mutate(id: i64) -> Call {
        Call::Mutate { id, first: 1, last: 2 }
    }

    /// The marks of batches 1, 2 and so on, which have one row.
    fn rows(marks: &[&[i64]]) -> Reply {
        Reply::Rows { rows: marks.iter().zip(1..).map(|(marks, id)| Row(id, 0, marks.to_vec())).collect(), batch: 1 }
    }

    fn ending(history: &[Operation], marks: &[&[i64]]) -> Vec<Operation> {
        [history, &ends(99, SCAN, rows(marks))].concat()
    }

    #[test]
    fn a_mutation_changes_exactly_the_earlier_rows_once() {
        let history = [done(0, 1, add(1)), done(2, 3, mutate(8)), done(4, 5, add(2)), done(6, 7, mutate(9))];
        assert_accepts(check, &ending(&history, &[&[8, 9], &[9]]));
        assert_rejects(check, &ending(&history, &[&[9], &[9]]), "put 8 before 1", &[0, 2, 99]);
        assert_rejects(check, &ending(&history, &[&[8, 9], &[8, 9]]), "put 2 before 8", &[2, 4, 99]);
        assert_rejects(check, &ending(&history, &[&[8, 8, 9], &[9]]), "twice", &[2, 99]);
        assert_rejects(check, &ending(&history, &[&[9, 8], &[9]]), "no order", &[99]);
        assert_rejects(check, &ending(&history, &[&[8, 9]]), "2 is missing", &[4, 99]);
    }

    #[test]
    fn an_unknown_mutation_takes_effect_wholly_or_not_at_all_and_a_refused_one_never() {
        let history = |last| [done(0, 1, add(1)), done(2, 3, add(2)), done(4, 5, mutate(8)), last];
        let lost = history(unknown(6, 7, mutate(9)));
        assert_accepts(check, &ending(&lost, &[&[8], &[8]]));
        assert_accepts(check, &ending(&lost, &[&[8, 9], &[8, 9]]));
        assert_rejects(check, &ending(&lost, &[&[8, 9], &[8]]), "no order", &[99]);
        assert_rejects(check, &ending(&history(failed(6, 7, mutate(9))), &[&[8, 9], &[8, 9]]), "refused", &[6, 99]);
    }

    #[test]
    fn replicas_agree_and_never_take_a_mark_back() {
        let history =
            |seen| [done(0, 1, add(1)), done(2, 3, mutate(8)), unknown(4, 5, mutate(9)), ok(6, 7, SCAN, seen)];
        assert_accepts(check, &ending(&history(rows(&[&[]])), &[&[8]]));
        assert_rejects(check, &ending(&history(rows(&[&[8, 9]])), &[&[8]]), "does not end with", &[6, 99]);
        let doubled = Reply::Rows { rows: vec![Row(1, 0, vec![]), Row(1, 0, vec![8])], batch: 1 };
        assert_rejects(check, &ending(&history(doubled), &[&[8]]), "each of its rows once", &[0, 6]);
        let mut diverged = ending(&history(rows(&[&[]])), &[&[8]]);
        diverged.push(last(ok(100, 100, SCAN, rows(&[&[8, 9]]))));
        assert_rejects(check, &diverged, "end differently", &[99, 100]);
    }
}
