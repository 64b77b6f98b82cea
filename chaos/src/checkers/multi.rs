//! Every multi sets all of the znodes to its id. So a session that reads them in turn sees versions that never fall,
//! one value for each version, and no value of a refused multi.

use std::collections::HashMap;

use super::{Judgement, violation};
use crate::history::{Call, Operation, Reply};

pub fn check(operations: &[&Operation]) -> Judgement {
    let id_of = |operation: &Operation| if let Call::Multi { id } = operation.call { Some(id) } else { None };
    let multis: HashMap<_, _> = operations.iter().filter_map(|it| Some((id_of(it)?, *it))).collect();
    let mut values = HashMap::new();
    for &read in operations {
        let Some(Reply::Versions(znodes)) = read.reply() else { continue };
        if !znodes.is_sorted_by_key(|(version, _)| version) {
            return violation("a multi is visible in one znode and not in the next", [read]);
        }
        for &(version, value) in znodes.iter().filter(|it| **it != (0, 0)) {
            let multi = multis.get(&value).copied();
            if multi.is_none_or(Operation::failed) {
                return violation(
                    format!("{value} is there, but was refused or never sent"),
                    multi.into_iter().chain([read]),
                );
            }
            let (known, other) = *values.entry(version).or_insert((value, read));
            if known != value {
                return violation(format!("version {version} holds both {known} and {value}"), [other, read]);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    #[test]
    fn partial_and_refused_multis_are_rejected() {
        let history = |znodes: &[(i64, i64)]| {
            let multi = |id| Call::Multi { id };
            let read = ok(3, 9, Call::ReadEach, Reply::Versions(znodes.to_vec()));
            [done(0, 9, multi(1)), unknown(1, 9, multi(2)), failed(2, 9, multi(3)), read]
        };
        assert_accepts(check, &history(&[(0, 0), (1, 1), (1, 1), (2, 2)]));
        assert_rejects(check, &history(&[(1, 1), (0, 0)]), "not in the next", &[3]);
        assert_rejects(check, &history(&[(1, 1), (1, 2)]), "both 1 and 2", &[3]);
        assert_rejects(check, &history(&[(1, 3), (1, 3)]), "refused", &[2, 3]);
    }
}
