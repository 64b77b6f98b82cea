//! A part's name means the same bytes everywhere, and replicas end with equal parts and empty queues.

use std::collections::{BTreeMap, HashMap};

use super::{Judgement, require, violation};
use crate::history::{Operation, Reply};

pub fn check(operations: &[&Operation]) -> Judgement {
    let mut checksums = HashMap::new();
    let mut ends = BTreeMap::new();
    for &read in operations {
        let Some(Reply::Replica { parts, queue_size }) = read.reply() else { continue };
        for part in parts {
            let (checksum, other) = *checksums.entry(&part.name).or_insert((&part.checksum, read));
            if *checksum != part.checksum {
                return violation(format!("part {} has two checksums", part.name), [other, read]);
            }
        }
        if read.is_final {
            ends.insert(read.node, (read, parts, *queue_size));
        }
    }
    let ends: Vec<_> = ends.into_values().collect();
    for &(read, parts, queue_size) in &ends {
        let (first, first_parts, _) = ends[0];
        if queue_size > 0 {
            return violation(format!("a replica ends with {queue_size} entries in its queue"), [read]);
        } else if parts != first_parts {
            return violation("two replicas end with different parts", [first, read]);
        }
    }
    require(ends.len() > 1 && !ends[0].1.is_empty(), "comparison of replicas")
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::history::{Call, Part};

    fn end(node: usize, name: &str, checksum: &str, queue_size: u64) -> Operation {
        let parts = vec![Part { name: name.into(), checksum: checksum.into() }];
        let read = last(ok(node as u64, 9, Call::ReadReplica, Reply::Replica { parts, queue_size }));
        Operation { node: Some(node), ..read }
    }

    #[test]
    fn replicas_must_converge() {
        let first = || end(0, "all_0_1_1", "a", 0);
        assert_accepts(check, &[first(), end(1, "all_0_0_0", "b", 1), end(1, "all_0_1_1", "a", 0)]);
        assert_rejects(check, &[first(), end(1, "all_0_1_1", "b", 0)], "two checksums", &[0, 1]);
        assert_rejects(check, &[first(), end(1, "all_0_0_0", "b", 0)], "different parts", &[0, 1]);
        assert_rejects(check, &[first(), end(1, "all_0_1_1", "a", 2)], "2 entries", &[1]);
        assert_rejects(check, &[first()], "no comparison", &[]);
    }
}
