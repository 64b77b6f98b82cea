//! A partition holds exactly what was inserted after its last drop. So each read must fit one moment at which a drop
//! may have taken effect: after an insert of each batch that it lacks, and before an insert of each that it shows.
//! A retry counts as an insert, since a drop makes the table forget the first.

use std::collections::{BTreeMap, HashMap};

use super::{Attempts, Judgement, batches, check_sent, latest_effect, members, require, violation};
use crate::history::{Call, Ids, Micros, Operation, Reply};

/// A moment, and the operation that tells of it.
type Bound<'a> = (Micros, &'a Operation);

pub fn check(operations: &[&Operation]) -> Judgement {
    let batches = batches(operations);
    let mut lists: Vec<_> = operations.iter().copied().filter(|it| members(it).is_some()).collect();
    lists.sort_by_key(|it| it.end);
    let mut first_seen = HashMap::new();
    for list in lists {
        let (Call::ListPartition { slot }, Some(Reply::Members { ids, miscounted })) = (list.call, list.reply()) else {
            continue;
        };
        for id in ids.iter() {
            check_sent(&batches, id, list)?;
            first_seen.entry(id).or_insert(list);
        }
        if let Some((id, found, inserted)) = miscounted.first() {
            return violation(
                format!("{id} is there with {found} rows, not {inserted}"),
                batches[id].all().chain([list]),
            );
        }
        let concerns =
            |it: &&Operation| matches!(it.call, Call::Drop { slot: its } if its.is_none_or(|its| its == slot));
        let drops = Attempts(operations.iter().copied().filter(concerns).collect());
        check_list(list, ids, &batches, &drops, &first_seen)?;
    }
    require(operations.iter().any(|it| matches!(it.call, Call::Drop { .. }) && it.succeeded()), "drop")
}

fn check_list<'a>(
    list: &'a Operation,
    ids: &Ids,
    batches: &BTreeMap<i64, Attempts<'a>>,
    drops: &Attempts<'a>,
    first_seen: &HashMap<i64, &'a Operation>,
) -> Judgement {
    let stored_since = |(id, attempts): (&i64, &Attempts<'a>)| {
        let seen = first_seen.get(id).filter(|it| it.end < list.start);
        let proof = attempts.certain(list).last().or_else(|| seen.and_then(|_| attempts.possible(list).next()))?;
        Some((proof.start, proof))
    };
    let stored_by = |id: i64| {
        let attempts: Vec<_> = batches[&id].possible(list).collect();
        let bounds = attempts.iter().map(|it| (latest_effect(it), *it));
        let seen = (attempts.len() == 1).then(|| (first_seen[&id].end, first_seen[&id]));
        bounds.max_by_key(|it| it.0).into_iter().chain(seen).min_by_key(|it| it.0)
    };
    let lacking = batches.iter().filter(|(id, _)| !ids.contains(**id)).filter_map(stored_since);
    let after: Option<Bound> = lacking.chain(drops.certain(list).map(|it| (it.start, it))).max_by_key(|it| it.0);
    let Some((after, gone)) = after else { return Ok(()) };
    let before = ids.iter().filter_map(|id| Some((id, stored_by(id)?))).min_by_key(|(_, bound)| bound.0);
    if let Some((id, (_, kept))) = before.filter(|(_, bound)| bound.0 < after) {
        let explanation = match gone.call {
            Call::Add { id: later } => format!("{id} is there, and the later {later} is not"),
            _ => format!("{id} is there after its partition was dropped"),
        };
        return violation(explanation, [kept, gone, list]);
    }
    let before = before.map_or(Micros::MAX, |(_, bound)| bound.0);
    if drops.possible(list).any(|it| it.start <= before && latest_effect(it) >= after) {
        return Ok(());
    }
    violation("a batch is missing, and no drop can have taken just the missing ones", [gone, list])
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    const DROP: Call = Call::Drop { slot: Some(0) };

    fn add(id: i64) -> Call {
        Call::Add { id }
    }

    fn list(start: Micros, ids: &[i64]) -> Operation {
        ok(start, start, Call::ListPartition { slot: 0 }, Reply::members(ids.iter().copied()))
    }

    #[test]
    fn dropped_rows_are_gone_and_later_ones_stay() {
        let history = |drop, ids: &[i64]| [done(0, 1, add(1)), done(2, 3, drop), done(4, 5, add(2)), list(6, ids)];
        assert_accepts(check, &history(DROP, &[2]));
        assert_accepts(check, &history(Call::Drop { slot: None }, &[2]));
        assert_accepts(check, &history(Call::Drop { slot: Some(1) }, &[1, 2]));
        assert_rejects(check, &history(Call::Drop { slot: Some(1) }, &[2]), "is missing", &[0, 6]);
        assert_rejects(check, &history(DROP, &[1, 2]), "1 is there after", &[0, 2, 6]);
        assert_rejects(check, &history(DROP, &[]), "is missing", &[4, 6]);
        assert_rejects(check, &history(DROP, &[2, 2]), "2 rows, not 1", &[4, 6]);
        assert_rejects(check, &history(DROP, &[2, 3]), "never sent", &[6]);
    }

    #[test]
    fn a_retry_after_a_drop_stores_the_rows_again() {
        let history = |ids: &[i64]| [done(0, 1, add(1)), done(2, 3, DROP), done(4, 5, add(1)), list(6, ids)];
        assert_accepts(check, &history(&[1]));
        assert_rejects(check, &history(&[]), "is missing", &[4, 6]);
    }

    #[test]
    fn an_unknown_drop_takes_all_earlier_rows_or_none_and_a_refused_one_none() {
        let history =
            |drop, ids: &[i64]| [done(0, 0, DROP), done(1, 1, add(1)), done(2, 3, add(2)), drop, list(6, ids)];
        assert_accepts(check, &history(unknown(4, 5, DROP), &[]));
        assert_accepts(check, &history(unknown(4, 5, DROP), &[1, 2]));
        assert_rejects(check, &history(unknown(4, 5, DROP), &[1]), "the later 2 is not", &[1, 2, 6]);
        assert_rejects(check, &history(unknown(4, 5, DROP), &[2]), "just the missing", &[1, 6]);
        assert_rejects(check, &history(failed(4, 5, DROP), &[]), "is missing", &[2, 6]);
    }

    #[test]
    fn rows_that_were_seen_and_dropped_never_return() {
        let history = |ids: &[i64]| [unknown(0, 1, add(1)), list(2, &[1]), done(3, 4, DROP), list(5, ids)];
        assert_accepts(check, &history(&[]));
        assert_rejects(check, &history(&[1]), "1 is there after", &[2, 3, 5]);
    }
}
