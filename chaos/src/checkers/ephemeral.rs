//! An ephemeral is there while its session lives, and gone for good once the session has closed or expired.

use std::collections::BTreeMap;

use super::{Judgement, members, violation};
use crate::history::{Call, Operation};

/// Once the faults are over, a silent session must expire within this many timeouts. Each election renews it.
const EXPIRY_TIMEOUTS_MAX: u64 = 4;

#[derive(Default)]
struct Life<'a> {
    create: Option<&'a Operation>,
    timeout_ms: u64,
    /// The last successful write of the session.
    touch: Option<&'a Operation>,
    close: Option<&'a Operation>,
}

pub fn check(operations: &[&Operation]) -> Judgement {
    let mut lives: BTreeMap<i64, Life> = BTreeMap::new();
    for &operation in operations {
        match operation.call {
            Call::CreateEphemeral { id, timeout_ms } => {
                lives.insert(id, Life { create: Some(operation), timeout_ms, ..Life::default() });
            }
            Call::Touch { id } if operation.succeeded() => lives.entry(id).or_default().touch = Some(operation),
            Call::CloseSession { id } => lives.entry(id).or_default().close = Some(operation),
            _ => {}
        }
    }
    let lists: Vec<_> = operations.iter().copied().filter(|it| members(it).is_some()).collect();
    for (id, life) in &lives {
        check_life(*id, life, &lists)?;
    }
    let calm_since = operations.iter().find(|it| it.is_final).map_or(u64::MAX, |it| it.start);
    for &list in lists.iter().filter(|it| it.is_final) {
        let is_overdue = |id: &i64| {
            let timeout_ms = lives.get(id).map_or(0, |life| life.timeout_ms);
            list.start.saturating_sub(calm_since) > timeout_ms.saturating_mul(1000 * EXPIRY_TIMEOUTS_MAX)
        };
        if let Some(id) = members(list).and_then(|ids| ids.iter().find(is_overdue)) {
            return violation(format!("{id} outlived its silent session, with no fault to excuse it"), [list]);
        }
    }
    match lists.iter().rfind(|it| it.is_final).and_then(|list| Some((members(list)?.iter().next()?, *list))) {
        Some((id, list)) => violation(format!("{id} outlived its session"), [list]),
        None => Ok(()),
    }
}

fn check_life(id: i64, life: &Life, lists: &[&Operation]) -> Judgement {
    let Some(create) = life.create.filter(|it| it.succeeded()) else { return Ok(()) };
    let touch = life.touch.unwrap_or(create);
    // Half the timeout, since the leader's clock may run fast and it hears of a session's requests with a delay.
    let earliest_expiry = touch.start.saturating_add(life.timeout_ms.saturating_mul(1000) / 2);
    let alive_until = life.close.map_or(earliest_expiry, |close| close.start.min(earliest_expiry));
    let mut proof_of_end = life.close.filter(|it| it.succeeded());
    for &list in lists.iter().filter(|it| it.start > create.end) {
        if members(list).is_some_and(|ids| ids.contains(id)) {
            if let Some(end) = proof_of_end.filter(|it| it.end < list.start) {
                return violation(format!("{id} is there after its session had ended"), [end, list]);
            }
        } else if list.end < alive_until {
            return violation(format!("{id} is gone while its session lives"), [create, touch, list]);
        } else if proof_of_end.is_none_or(|it| list.end < it.end) {
            proof_of_end = Some(list);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    fn life(rest: &[Operation]) -> Vec<Operation> {
        [&[done(0, 1, Call::CreateEphemeral { id: 1, timeout_ms: 4 })], rest].concat()
    }

    #[test]
    fn closing_and_expiry_are_accepted() {
        assert_accepts(
            check,
            &life(&[listed(2, 3, &[1]), done(4, 5, Call::CloseSession { id: 1 }), listed(6, 7, &[])]),
        );
        assert_accepts(check, &life(&[listed(5000, 5001, &[1]), last(listed(6000, 6001, &[]))]));
    }

    #[test]
    fn an_early_end_is_rejected() {
        assert_rejects(check, &life(&[listed(1000, 1001, &[])]), "session lives", &[0, 1000]);
        let touch = done(9000, 9001, Call::Touch { id: 1 });
        assert_rejects(check, &life(&[listed(8000, 8001, &[]), touch]), "session lives", &[0, 8000, 9000]);
    }

    #[test]
    fn a_late_end_and_a_return_are_rejected() {
        assert_rejects(check, &life(&[done(4, 5, Call::CloseSession { id: 1 }), listed(6, 7, &[1])]), "ended", &[4, 6]);
        assert_rejects(check, &life(&[listed(5000, 5001, &[]), listed(6000, 6001, &[1])]), "ended", &[5000, 6000]);
        assert_rejects(check, &life(&[last(listed(9000, 9001, &[1]))]), "outlived", &[9000]);
        let slow = [(9000, &[1][..]), (26_000, &[1]), (27_000, &[])].map(|(at, ids)| last(listed(at, at + 1, ids)));
        assert_rejects(check, &life(&slow), "silent session", &[26_000]);
    }
}
