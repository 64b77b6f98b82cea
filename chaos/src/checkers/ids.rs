//! No sequence number is given twice, and a later request gets a higher one.

use std::collections::HashMap;

use super::{Completions, Judgement, violation};
use crate::history::Operation;

pub fn check(operations: &[&Operation]) -> Judgement {
    let mut takers = HashMap::new();
    let (mut completions, mut highest) = (Completions::of(operations), None);
    for &operation in operations {
        let Some(id) = operation.number() else { continue };
        if let Some(other) = takers.insert(id, operation) {
            return violation(format!("{id} was given twice"), [other, operation]);
        }
        highest = completions.before(operation).chain(highest).max_by_key(|it| it.number());
        if let Some(earlier) = highest.filter(|it| it.number() > Some(id)) {
            return violation(format!("{id} was given after a higher number"), [earlier, operation]);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::history::{Call, Reply};

    #[test]
    fn ids_must_be_unique_and_rise() {
        let take = |start, end, id| ok(start, end, Call::TakeId, Reply::Number(id));
        assert_accepts(check, &[take(0, 5, 2), take(1, 6, 1), take(7, 8, 9)]);
        assert_rejects(check, &[take(0, 5, 1), take(1, 6, 1)], "twice", &[0, 1]);
        assert_rejects(check, &[take(0, 1, 5), take(2, 3, 4)], "after a higher", &[0, 2]);
    }
}
