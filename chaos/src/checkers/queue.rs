//! Every enqueued item is taken once or remains, nothing else is, and none overtakes an earlier one.

use std::collections::BTreeMap;

use super::{Completions, Judgement, members, violation};
use crate::history::{Call, Micros, Operation, Reply};

#[derive(Default)]
struct Item<'a> {
    enqueue: Option<&'a Operation>,
    /// Successful dequeues, and the final list if it has the item.
    takers: Vec<&'a Operation>,
    /// The start of the first dequeue that may have taken it.
    first_attempt: Option<Micros>,
}

pub fn check(operations: &[&Operation]) -> Judgement {
    let mut items: BTreeMap<i64, Item> = BTreeMap::new();
    let rest = operations.iter().copied().rfind(|it| it.is_final && members(it).is_some());
    for &operation in operations {
        match operation.call {
            Call::Enqueue { id } => items.entry(id).or_default().enqueue = Some(operation),
            Call::Dequeue { id } if !operation.failed() => {
                let item = items.entry(id).or_default();
                item.first_attempt.get_or_insert(operation.start);
                item.takers.extend(operation.succeeded().then_some(operation));
            }
            _ => {}
        }
    }
    if let Some(Reply::Members { ids, miscounted }) = rest.and_then(Operation::reply) {
        for id in ids.iter().chain(miscounted.iter().map(|(id, ..)| *id)) {
            items.entry(id).or_default().takers.extend(rest);
        }
    }
    for (id, item) in &items {
        let evidence = item.enqueue.into_iter().chain(item.takers.iter().copied());
        let is_gone = rest.is_some() && item.takers.is_empty() && item.first_attempt.is_none();
        if item.takers.len() > 1 {
            return violation(format!("{id} came out twice"), evidence);
        } else if !item.takers.is_empty() && item.enqueue.is_none_or(Operation::failed) {
            return violation(format!("{id} came out, but was refused or never sent"), evidence);
        } else if is_gone && item.enqueue.is_some_and(Operation::succeeded) {
            return violation(format!("{id} was lost"), evidence.chain(rest));
        }
    }
    check_order(operations, &items)
}

fn check_order(operations: &[&Operation], items: &BTreeMap<i64, Item>) -> Judgement {
    let item_of = |operation: &Operation| match operation.call {
        Call::Enqueue { id } => items.get(&id).map(|item| (id, item)),
        _ => None,
    };
    let waits_until = |item: &Item| item.first_attempt.unwrap_or(Micros::MAX);
    let (mut completions, mut slowest) = (Completions::of(operations), None);
    for &enqueue in operations {
        let Some((id, item)) = item_of(enqueue) else { continue };
        slowest = completions.before(enqueue).filter_map(item_of).chain(slowest).max_by_key(|it| waits_until(it.1));
        if let Some((earlier_id, earlier)) = slowest
            && let Some(&taker) = item.takers.iter().find(|it| !it.is_final && it.end < waits_until(earlier))
        {
            let evidence = earlier.enqueue.into_iter().chain(earlier.takers.iter().copied()).chain([enqueue, taker]);
            return violation(format!("{id} overtook {earlier_id}"), evidence);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    fn put(start: Micros, id: i64) -> Operation {
        done(start, start + 1, Call::Enqueue { id })
    }

    fn take(start: Micros, id: i64) -> Operation {
        done(start, start + 1, Call::Dequeue { id })
    }

    fn rest(ids: &[i64]) -> Operation {
        last(listed(20, 21, ids))
    }

    #[test]
    fn an_unknown_dequeue_accounts_for_an_item() {
        let maybe = unknown(6, 7, Call::Dequeue { id: 1 });
        assert_accepts(check, &[put(0, 1), put(2, 2), put(4, 3), maybe, take(8, 2), rest(&[3])]);
    }

    #[test]
    fn lost_doubled_invented_and_overtaking_items_are_rejected() {
        assert_rejects(check, &[put(0, 1), rest(&[])], "lost", &[0, 20]);
        assert_rejects(check, &[put(0, 1), take(2, 1), take(4, 1), rest(&[])], "twice", &[0, 2, 4]);
        assert_rejects(check, &[put(0, 1), take(2, 1), rest(&[1])], "twice", &[0, 2, 20]);
        assert_rejects(check, &[put(0, 1), rest(&[1, 1])], "twice", &[0, 20]);
        assert_rejects(check, &[take(2, 1), rest(&[])], "never sent", &[2]);
        assert_rejects(check, &[put(0, 1), put(2, 2), take(4, 2), take(6, 1), rest(&[])], "overtook", &[0, 2, 4, 6]);
    }
}
