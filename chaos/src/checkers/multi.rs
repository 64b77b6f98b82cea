//! Every multi sets all of the znodes to its id. So a session that reads them in turn sees versions that never fall,
//! one value for each version, and no value of a refused multi.

use std::collections::HashMap;

use super::{Judgement, violation};
use crate::history::{Call, Operation, Reply};

pub fn check(operations: &[&Operation]) -> Judgement {
    let id_of = |operation: &Operation| if let Call::Multi { id, .. } = operation.call { Some(id) } else { None };
    let multis: HashMap<_, _> = operations.iter().filter_map(|it| Some((id_of(it)?, *it))).collect();
    let is_doomed = |it: &&Operation| matches!(it.call, Call::Multi { is_doomed: true, .. });
    if let Some(doomed) = operations.iter().copied().find(|it| is_doomed(it) && it.succeeded()) {
        return violation("a multi succeeded although its last step could not", [doomed]);
    }
    let least = multis.values().filter(|it| it.succeeded()).count() as i64;
    let most = multis.values().filter(|it| !it.failed() && !is_doomed(it)).count() as i64;
    let mut values = HashMap::new();
    for &read in operations {
        let Some(Reply::Versions(znodes)) = read.reply() else { continue };
        if !znodes.is_sorted_by_key(|(version, _)| version) {
            return violation("a multi is visible in one znode and not in the next", [read]);
        }
        if let Some((version, _)) = znodes.iter().find(|it| read.is_final && !(least..=most).contains(&it.0)) {
            return violation(format!("the last version is {version}, after {least} to {most} multis"), [read]);
        }
        for &(version, value) in znodes.iter().filter(|it| **it != (0, 0)) {
            let multi = multis.get(&value).copied();
            if multi.is_none_or(|it| it.failed() || is_doomed(&it)) {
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
            let multi = |id| Call::Multi { id, is_doomed: false };
            let read = ok(3, 9, Call::ReadEach, Reply::Versions(znodes.to_vec()));
            [done(0, 9, multi(1)), unknown(1, 9, multi(2)), failed(2, 9, multi(3)), read]
        };
        assert_accepts(check, &history(&[(0, 0), (1, 1), (1, 1), (2, 2)]));
        assert_rejects(check, &history(&[(1, 1), (0, 0)]), "not in the next", &[3]);
        assert_rejects(check, &history(&[(1, 1), (1, 2)]), "both 1 and 2", &[3]);
        assert_rejects(check, &history(&[(1, 3), (1, 3)]), "refused", &[2, 3]);
    }

    #[test]
    fn lost_and_doomed_multis_are_rejected() {
        let multi = |is_doomed| done(0, 1, Call::Multi { id: 1, is_doomed });
        let end = |znode| last(ok(2, 3, Call::ReadEach, Reply::Versions(vec![znode])));
        assert_accepts(check, &[multi(false), end((1, 1))]);
        assert_rejects(check, &[multi(false), end((0, 0))], "last version is 0", &[2]);
        assert_rejects(check, &[multi(true)], "could not", &[0]);
    }
}
