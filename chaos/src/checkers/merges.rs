//! Only the table's leader assigns merges. Two leaders would also show by merging one part twice.

use std::collections::{BTreeMap, HashMap};

use super::{Judgement, require, violation};
use crate::history::{Operation, Reply};

pub fn check(operations: &[&Operation]) -> Judgement {
    let mut merges = BTreeMap::new();
    let mut consumers = HashMap::new();
    for &read in operations {
        let Some(Reply::Merge(merge)) = read.reply() else { continue };
        match merges.insert((merge.zxid, merge.index), (merge, read)) {
            Some((known, _)) if known == merge => continue,
            Some((_, other)) => return violation(format!("log entry {} changed", merge.index), [other, read]),
            None => {}
        }
        for source in &merge.sources {
            if let Some(other) = consumers.insert(source, read) {
                return violation(format!("part {source} is a source of two merges"), [other, read]);
            }
        }
    }
    for &election in operations {
        let Some(Reply::Leader { replica, since, until }) = election.reply() else { continue };
        let during = merges.range((since.saturating_add(1), 0)..).take_while(|((zxid, _), _)| zxid <= until);
        if let Some((merge, read)) = during.map(|(_, found)| *found).find(|(merge, _)| merge.replica != *replica) {
            return violation(format!("{} assigned a merge while {replica} led", merge.replica), [read, election]);
        }
    }
    require(!merges.is_empty(), "merge")
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::history::{Call, Merge};

    fn merge(index: u64, replica: &str, sources: [&str; 2]) -> Operation {
        let (replica, sources, into) = (replica.into(), sources.map(String::from).into(), format!("merged_{index}"));
        ok(index, 99, Call::ReadMerge, Reply::Merge(Merge { index, zxid: index as i64, replica, sources, into }))
    }

    #[test]
    fn a_second_leader_is_rejected() {
        let leader = |since| ok(9, 99, Call::ReadLeader, Reply::Leader { replica: "n2".into(), since, until: 5 });
        let first = || merge(1, "n1", ["a", "b"]);
        assert_accepts(check, &[first(), first(), merge(3, "n2", ["merged_1", "c"]), leader(2)]);
        assert_rejects(check, &[first(), merge(3, "n2", ["b", "c"])], "part b", &[1, 3]);
        assert_rejects(check, &[first(), leader(0)], "n1 assigned a merge while n2 led", &[1, 9]);
        assert_rejects(check, &[leader(0)], "no merge", &[]);
    }
}
