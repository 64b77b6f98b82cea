//! A growing set, of znodes or of batches of rows: no list has a refused, doubled or partial member, and a fresh list
//! has all that was acknowledged or seen before it began. A table and its materialized views are lists of one set.

use super::{Completions, Judgement, members, violation};
use crate::history::{Call, Ids, Operation, Reply};

pub fn check(operations: &[&Operation]) -> Judgement {
    let attempts = |id| operations.iter().copied().filter(move |it| it.call == Call::Add { id });
    let mut lists: Vec<_> = operations.iter().filter_map(|it| Some((*it, members(it)?))).collect();
    lists.sort_by_key(|(list, _)| list.end);
    let (mut unsent, mut allowed) = (operations.iter().filter(|it| !it.failed()).peekable(), Ids::default());
    for (list, ids) in lists {
        let sent = std::iter::from_fn(|| unsent.next_if(|it| it.start <= list.end));
        allowed.add(&sent.filter_map(|it| added(it)).collect());
        if let Some(id) = ids.first_not_in(&allowed) {
            return violation(format!("{id} is there, but was refused or never sent"), attempts(id).chain([list]));
        }
    }
    let (mut completions, mut required) = (Completions::of(operations), Ids::default());
    for &list in operations {
        let Some(Reply::Members { ids, miscounted }) = list.reply() else { continue };
        if let Some(&(id, found, inserted)) = miscounted.first() {
            return violation(format!("{id} is there with {found} rows, not {inserted}"), attempts(id).chain([list]));
        }
        if !matches!(list.call, Call::List { fresh: true } | Call::ListView { .. }) {
            continue;
        }
        let earlier: Vec<_> = completions.before(list).collect();
        required.add(&earlier.iter().filter_map(|it| added(it)).collect());
        earlier.iter().filter_map(|it| members(it)).for_each(|seen| required.add(seen));
        if let Some(id) = required.first_not_in(ids) {
            let shows = |it: &&Operation| added(it) == Some(id) || members(it).is_some_and(|seen| seen.contains(id));
            let proof = operations.iter().copied().filter(|it| it.succeeded() && it.end < list.start).find(shows);
            return violation(
                format!("{id} is missing after it was acknowledged or seen"),
                proof.into_iter().chain([list]),
            );
        }
    }
    Ok(())
}

fn added(operation: &Operation) -> Option<i64> {
    match operation.call {
        Call::Add { id } => Some(id),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    const ADD: Call = Call::Add { id: 1 };

    #[test]
    fn unknown_adds_retries_and_stale_plain_reads_are_accepted() {
        assert_accepts(check, &[unknown(0, 1, ADD), listed(2, 3, &[]), failed(4, 5, ADD), listed(6, 7, &[1])]);
        assert_accepts(check, &[done(0, 1, ADD), ok(2, 3, Call::List { fresh: false }, Reply::members([]))]);
        assert_accepts(check, &[done(0, 3, ADD), listed(2, 4, &[])]);
    }

    #[test]
    fn a_lost_member_is_rejected() {
        assert_rejects(check, &[done(0, 1, ADD), listed(2, 3, &[1]), listed(4, 5, &[])], "1 is missing", &[0, 4]);
        assert_rejects(check, &[unknown(0, 1, ADD), listed(2, 3, &[1]), listed(4, 5, &[])], "1 is missing", &[2, 4]);
    }

    #[test]
    fn a_view_that_differs_from_its_source_is_rejected() {
        let view = |counts: &[_]| ok(4, 5, Call::ListView { view: 0 }, Reply::counted(counts.to_vec(), 2));
        assert_accepts(check, &[unknown(0, 1, ADD), listed(2, 3, &[1]), view(&[(1, 2)])]);
        assert_rejects(check, &[unknown(0, 1, ADD), listed(2, 3, &[1]), view(&[])], "1 is missing", &[2, 4]);
        assert_rejects(check, &[unknown(0, 1, ADD), view(&[(1, 2)]), listed(6, 7, &[])], "1 is missing", &[4, 6]);
        assert_rejects(check, &[done(0, 1, ADD), view(&[(1, 4)])], "4 rows, not 2", &[0, 4]);
        assert_rejects(check, &[failed(0, 1, ADD), view(&[(1, 2)])], "was refused", &[0, 4]);
    }

    #[test]
    fn a_refused_or_invented_member_is_rejected() {
        assert_rejects(check, &[failed(0, 1, ADD), listed(2, 3, &[1])], "was refused", &[0, 2]);
        assert_rejects(check, &[listed(2, 3, &[9])], "never sent", &[2]);
        assert_rejects(check, &[failed(0, 1, ADD), listed(2, 3, &[1]), done(4, 5, ADD)], "was refused", &[0, 2, 4]);
    }

    #[test]
    fn a_doubled_or_partial_insert_is_rejected_even_in_a_plain_read() {
        let read = |rows| ok(4, 5, Call::List { fresh: false }, Reply::counted(vec![(1, rows)], 8));
        assert_rejects(check, &[unknown(0, 1, ADD), done(2, 3, ADD), read(16)], "16 rows, not 8", &[0, 2, 4]);
        assert_rejects(check, &[unknown(0, 1, ADD), read(3)], "3 rows, not 8", &[0, 4]);
    }
}
