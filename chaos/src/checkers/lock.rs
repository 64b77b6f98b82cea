//! No token is granted twice, and once the lock has passed on, its earlier holders can no longer write.

use std::collections::HashMap;

use super::{Completions, Judgement, require, violation};
use crate::history::{Call, Operation};

pub fn check(operations: &[&Operation]) -> Judgement {
    let mut holders = HashMap::new();
    let mut writes = Vec::new();
    let (mut completions, mut newest) = (Completions::of(operations), None);
    for &operation in operations {
        let grants = completions.before(operation).filter(|it| it.call == Call::Acquire);
        newest = grants.chain(newest).max_by_key(|it| it.number());
        match (operation.call, operation.number()) {
            (Call::Acquire, Some(token)) => {
                if let Some(other) = holders.insert(token, operation) {
                    return violation(format!("token {token} was granted twice"), [other, operation]);
                }
            }
            (Call::FencedWrite { token }, Some(version)) => {
                if let Some(grant) = newest.filter(|it| it.number() > Some(token)) {
                    return violation(format!("token {token} wrote after the lock had passed on"), [grant, operation]);
                }
                writes.push((version, token, operation));
            }
            _ => {}
        }
    }
    writes.sort_by_key(|(version, ..)| *version);
    for (&(version, token, first), &(next_version, next_token, second)) in writes.iter().zip(writes.iter().skip(1)) {
        if version == next_version {
            return violation(format!("two writes made version {version} of the resource"), [first, second]);
        } else if next_token < token {
            return violation(format!("token {next_token} overwrote token {token}"), [first, second]);
        }
    }
    require(!writes.is_empty(), "fenced write")
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::history::Reply;

    #[test]
    fn a_second_holder_is_rejected() {
        let grant = |start, token| ok(start, start + 1, Call::Acquire, Reply::Number(token));
        let write = |start, token, version| ok(start, 20, Call::FencedWrite { token }, Reply::Number(version));
        assert_accepts(check, &[grant(0, 1), write(2, 1, 1), grant(4, 2), write(6, 2, 2)]);
        assert_rejects(check, &[grant(0, 1), grant(2, 1)], "granted twice", &[0, 2]);
        assert_rejects(check, &[grant(0, 1), grant(2, 2), write(4, 1, 1)], "passed on", &[2, 4]);
        assert_rejects(check, &[grant(0, 1), write(2, 1, 2), grant(4, 2), write(6, 2, 1)], "overwrote", &[2, 6]);
        assert_rejects(check, &[grant(0, 1), write(2, 1, 1), write(3, 1, 1)], "two writes", &[2, 3]);
    }
}
