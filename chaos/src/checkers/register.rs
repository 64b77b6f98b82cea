//! Registers are linearizable. Porcupine searches for an order; this file prepares its input and shrinks a failure.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use porcupine_rs::{CheckResult, Model, check_operations_timeout};

use super::{Judgement, violation};
use crate::history::{Call, Micros, Operation};

/// For one key's search, and again for shrinking its failure.
const SEARCH_TIME_MAX: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Register;

#[derive(Clone, Copy, Debug)]
struct Step {
    sees: Option<i64>,
    writes: Option<i64>,
}

impl Model for Register {
    type State = i64;
    type Op = Step;
    type Metadata = ();

    fn init() -> i64 {
        0
    }

    fn step(state: &i64, step: &Step) -> (bool, i64) {
        (step.sees.is_none_or(|seen| seen == *state), step.writes.unwrap_or(*state))
    }
}

type Entry<'a> = (&'a Operation, Step);

pub fn check(operations: &[&Operation]) -> Judgement {
    let mut keys: BTreeMap<u64, Vec<Entry>> = BTreeMap::new();
    for &operation in operations.iter().filter(|it| !it.failed()) {
        let (key, step) = match (operation.call, operation.number()) {
            (Call::Read { key }, Some(value)) => (key, Step { sees: Some(value), writes: None }),
            (Call::Write { key, value }, _) => (key, Step { sees: None, writes: Some(value) }),
            (Call::CompareAndSet { key, from, to }, _) => (key, Step { sees: Some(from), writes: Some(to) }),
            _ => continue,
        };
        keys.entry(key).or_default().push((operation, step));
    }
    for (key, entries) in keys {
        match search(&entries) {
            CheckResult::Ok => {}
            CheckResult::Unknown => return violation(format!("the search for an order of key {key} timed out"), []),
            CheckResult::Illegal => {
                let evidence = shrink(entries).into_iter().map(|(operation, _)| operation);
                return violation(
                    format!("no order of these operations on key {key} explains their results"),
                    evidence,
                );
            }
        }
    }
    Ok(())
}

/// Open-ended writes make the search exponential. Values are unique, so none needs to stay open: one that nobody saw
/// may as well not have happened, and one that was seen had happened by then.
fn search(entries: &[Entry]) -> CheckResult {
    let mut first_seen: HashMap<i64, Micros> = HashMap::new();
    for (operation, step) in entries {
        if let Some(value) = step.sees {
            // A compare-and-set names a value that its client has read, whatever becomes of it.
            let time = first_seen.entry(value).or_insert(operation.end);
            *time = operation.end.min(*time);
        }
    }
    let closed = entries.iter().filter_map(|(operation, step)| {
        let end = if operation.succeeded() { operation.end } else { *first_seen.get(&step.writes?)? };
        let (call_time, return_time) = (operation.start as i64, end.max(operation.start) as i64);
        Some(porcupine_rs::Operation::<Register> { client_id: None, call_time, return_time, op: *step, metadata: None })
    });
    check_operations_timeout(&closed.collect::<Vec<_>>(), SEARCH_TIME_MAX)
}

/// Drops ever smaller runs of operations for as long as the rest stays illegal.
fn shrink(mut entries: Vec<Entry>) -> Vec<Entry> {
    let deadline = Instant::now() + SEARCH_TIME_MAX;
    let mut size = entries.len().div_ceil(2);
    loop {
        let (count, mut at) = (entries.len(), 0);
        while at < entries.len() && Instant::now() < deadline {
            let rest = without(&entries, at..entries.len().min(at + size));
            if search(&rest) == CheckResult::Illegal {
                entries = rest;
            } else {
                at += size;
            }
        }
        if size == 1 && entries.len() == count {
            return entries;
        }
        size = size.div_ceil(2);
    }
}

/// Also forgets who saw the dropped writes, or dropping one would itself make the rest illegal.
fn without<'a>(entries: &[Entry<'a>], dropped: std::ops::Range<usize>) -> Vec<Entry<'a>> {
    let gone: HashSet<_> = entries[dropped.clone()].iter().filter_map(|(_, step)| step.writes).collect();
    let rest = entries[..dropped.start].iter().chain(&entries[dropped.end..]);
    rest.map(|(operation, step)| (*operation, Step { sees: step.sees.filter(|it| !gone.contains(it)), ..*step }))
        .filter(|(_, step)| step.sees.is_some() || step.writes.is_some())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::history::Reply;

    fn write(value: i64) -> Call {
        Call::Write { key: 0, value }
    }

    fn read(start: Micros, value: i64) -> Operation {
        ok(start, start + 1, Call::Read { key: 0 }, Reply::Number(value))
    }

    #[test]
    fn concurrent_writes_and_late_unknown_ones_are_accepted() {
        assert_accepts(check, &[done(0, 9, write(1)), done(1, 8, write(2)), read(2, 2), read(10, 1)]);
        assert_accepts(check, &[unknown(0, 1, write(1)), unknown(2, 3, write(2)), read(4, 0), read(6, 1)]);
    }

    #[test]
    fn a_stale_read_is_shrunk_to_three_operations() {
        let step = |n: i64| [done(n as u64 * 10, n as u64 * 10 + 1, write(n)), read(n as u64 * 10 + 5, n)];
        let mut history: Vec<_> = (1..100).flat_map(step).collect();
        history[99] = read(505, 49);
        assert_rejects(check, &history, "no order", &[490, 500, 505]);
    }

    #[test]
    fn two_winners_of_one_compare_and_set_are_rejected() {
        let swap = |to| Call::CompareAndSet { key: 0, from: 0, to };
        assert_rejects(check, &[done(0, 5, swap(1)), done(1, 6, swap(2))], "no order", &[0, 1]);
    }

    #[test]
    fn a_failed_write_that_is_read_and_an_unknown_one_that_comes_undone_are_rejected() {
        assert_rejects(check, &[failed(0, 1, write(1)), read(2, 1)], "no order", &[2]);
        assert_rejects(check, &[unknown(0, 1, write(1)), read(2, 1), read(4, 0)], "no order", &[0, 2, 4]);
    }
}
