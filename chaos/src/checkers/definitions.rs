//! Columns, tables and databases are created, renamed and dropped. No read shows one twice, at a stage that was refused,
//! or a column before an older one. At the end all nodes agree, and have every stage that was acknowledged.

use std::collections::{BTreeMap, HashSet};

use super::{Judgement, agreed_ends, latest_effect, register, require, set, violation};
use crate::history::{Call, Operation, Reply, Stage};

type Statements<'a> = BTreeMap<(i64, Stage), &'a Operation>;

/// Besides columns that come and go, an altered table has rows, and one column's type and another's name as registers.
pub fn check_alters(operations: &[&Operation]) -> Judgement {
    set::check(operations)?;
    register::check(operations)?;
    check_lives(operations)?;
    let alters = |call| matches!(call, Call::Define { .. } | Call::Write { .. } | Call::CompareAndSet { .. });
    require(operations.iter().any(|it| alters(it.call) && it.succeeded()), "ALTER")
}

pub fn check_lives(operations: &[&Operation]) -> Judgement {
    let key =
        |operation: &Operation| if let Call::Define { id, stage } = operation.call { Some((id, stage)) } else { None };
    let statements: Statements = operations.iter().filter_map(|it| Some((key(it)?, *it))).collect();
    for &read in operations {
        check_read(&statements, read)?;
    }
    let end = agreed_ends(operations, |call| call == Call::ReadDefinitions)?[0];
    let found: BTreeMap<_, _> = objects(end).collect();
    for (&(id, stage), &statement) in statements.iter().filter(|(_, it)| it.succeeded()) {
        let may_be_dropped = statements.get(&(id, Stage::Dropped)).is_some_and(|it| !it.failed());
        if !found.get(&id).map_or(may_be_dropped, |found| *found >= stage) {
            return violation(format!("{id} was acknowledged as {stage:?}, and does not end so"), [statement, end]);
        }
    }
    Ok(())
}

fn objects(read: &Operation) -> impl Iterator<Item = (i64, Stage)> {
    let lists = match read.reply() {
        Some(Reply::Definitions { columns, others }) => [&columns[..], &others[..]],
        _ => [&[][..]; 2],
    };
    lists.into_iter().flatten().copied()
}

fn check_read(statements: &Statements, read: &Operation) -> Judgement {
    let Some(Reply::Definitions { columns, .. }) = read.reply() else { return Ok(()) };
    let mut seen = HashSet::new();
    for (id, stage) in objects(read) {
        for stage in [Stage::Created, stage] {
            let statement = statements.get(&(id, stage)).copied();
            if statement.is_none_or(|it| it.failed() || it.start > read.end) {
                let evidence = statement.into_iter().chain([read]);
                return violation(format!("{id} is {stage:?}, which was refused or never sent"), evidence);
            }
        }
        if !seen.insert(id) {
            return violation(format!("{id} is there twice"), [read]);
        }
    }
    let mut newest: Option<&Operation> = None;
    for (id, _) in columns {
        let creation = statements[&(*id, Stage::Created)];
        if let Some(newer) = newest.filter(|it| it.start > latest_effect(creation)) {
            return violation(format!("column {id} stands after one that was added later"), [creation, newer, read]);
        }
        newest = newest.filter(|it| it.start > creation.start).or(Some(creation));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::history::Stage::*;

    fn define(id: i64, stage: Stage) -> Call {
        Call::Define { id, stage }
    }

    fn columns(columns: &[(i64, Stage)]) -> Reply {
        Reply::Definitions { columns: columns.to_vec(), others: Vec::new() }
    }

    fn ending(history: &[Operation], end: &[(i64, Stage)]) -> Vec<Operation> {
        [history, &ends(9, Call::ReadDefinitions, columns(end))].concat()
    }

    #[test]
    fn acknowledged_statements_take_effect_once_and_in_order() {
        let history = [done(0, 1, define(1, Created)), done(2, 3, define(2, Created)), done(4, 5, define(1, Renamed))];
        let reject = |end, words, starts| assert_rejects(check_lives, &ending(&history, end), words, starts);
        assert_accepts(check_lives, &ending(&history, &[(1, Renamed), (2, Created)]));
        reject(&[(1, Renamed)], "2 was acknowledged", &[2, 9]);
        reject(&[(1, Created), (2, Created)], "1 was acknowledged as Renamed", &[4, 9]);
        reject(&[(2, Created), (1, Renamed)], "column 1 stands after", &[0, 2, 9]);
        reject(&[(1, Renamed), (2, Created), (1, Created)], "twice", &[9]);
    }

    #[test]
    fn an_unknown_statement_may_take_effect_and_a_refused_one_may_not() {
        let history = |last| [done(0, 1, define(1, Created)), last];
        for end in [&[(1, Created)][..], &[]] {
            assert_accepts(check_lives, &ending(&history(unknown(2, 3, define(1, Dropped))), end));
        }
        let reject =
            |last, end, words, starts| assert_rejects(check_lives, &ending(&history(last), end), words, starts);
        reject(failed(2, 3, define(1, Dropped)), &[], "does not end so", &[0, 9]);
        reject(done(2, 3, define(1, Dropped)), &[(1, Created)], "as Dropped", &[2, 9]);
        reject(failed(2, 3, define(1, Renamed)), &[(1, Renamed)], "refused", &[2, 9]);
    }

    #[test]
    fn nodes_must_converge() {
        let mut history = ending(&[unknown(0, 1, define(1, Created))], &[(1, Created)]);
        history.push(last(ok(10, 10, Call::ReadDefinitions, columns(&[]))));
        assert_rejects(check_lives, &history, "end differently", &[9, 10]);
    }

    #[test]
    fn an_altered_table_keeps_its_values_and_its_last_type() {
        let history = |rows, kind| {
            let list = ok(4, 5, Call::List { fresh: true }, Reply::counted(vec![(1, rows)], 2));
            let (retype, read) =
                (Call::Write { key: 0, value: 2 }, ok(6, 7, Call::Read { key: 0 }, Reply::Number(kind)));
            ending(&[done(0, 1, Call::Add { id: 1 }), done(2, 3, retype), list, read], &[])
        };
        assert_accepts(check_alters, &history(2, 2));
        assert_rejects(check_alters, &history(1, 2), "1 rows, not 2", &[0, 4]);
        let undone = history(2, 0);
        assert!(check_alters(&Vec::from_iter(&undone)).unwrap_err().explanation.contains("no order"));
    }
}
