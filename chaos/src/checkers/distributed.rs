//! An insert into a Distributed table gives each shard the same rows at every attempt. A shard has its share once or
//! not at all, and never loses it. Once an attempt is acknowledged, the shares make up the batch.

use std::collections::{BTreeMap, BTreeSet};

use super::{Judgement, batches, check_sent, require, violation};
use crate::history::{Call, Operation, Reply};

/// The pieces of each batch on each shard.
type Shares<'a> = BTreeMap<(i64, &'a [i64]), Vec<u64>>;

pub fn check(operations: &[&Operation]) -> Judgement {
    let batches = batches(operations);
    let mut reads: Vec<_> = operations.iter().copied().filter(|it| it.succeeded()).collect();
    reads.sort_by_key(|it| it.end);
    let mut known = BTreeMap::new();
    for read in reads {
        let (Call::Scan { first }, Some(Reply::Rows { rows, batch })) = (read.call, read.reply()) else { continue };
        let (mut shares, mut counts) = (Shares::new(), BTreeMap::<_, u64>::new());
        for row in rows {
            check_sent(&batches, row.0, read)?;
            shares.entry((row.0, &row.2[..])).or_default().push(row.1);
            *counts.entry(row.0).or_default() += 1;
        }
        if let Some(pair) = rows.windows(2).find(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1)) {
            let id = pair[0].0;
            return violation(format!("a row of {id} is there twice"), batches[&id].all().chain([read]));
        }
        for (id, attempts) in batches.range(first..) {
            let found = counts.get(id).unwrap_or(&0);
            if let Some(proof) = attempts.certain(read).next().filter(|_| found != batch) {
                return violation(format!("{id} was acknowledged, and has {found} rows of {batch}"), [proof, read]);
            }
        }
        for (key @ (id, shard), pieces) in &shares {
            let (share, other) = known.entry(*key).or_insert((pieces.clone(), read));
            if share != pieces {
                return violation(format!("shard {shard:?} has two different shares of {id}"), [*other, read]);
            }
        }
        for (key @ (id, shard), (_, other)) in known.range((first, &[][..])..) {
            if other.end < read.start && !shares.contains_key(key) {
                return violation(format!("shard {shard:?} has lost its share of {id}"), [*other, read]);
            }
        }
    }
    require(known.keys().map(|(_, shard)| shard).collect::<BTreeSet<_>>().len() > 1, "read of two shards")
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::history::{Micros, Row};

    const ADD: Call = Call::Add { id: 1 };
    const WHOLE: &[(u64, i64)] = &[(0, 1), (1, 1), (2, 2)];

    /// Pieces of batch 1, each with its shard.
    fn scan(start: Micros, pieces: &[(u64, i64)]) -> Operation {
        let rows = pieces.iter().map(|(piece, shard)| Row(1, *piece, vec![*shard])).collect();
        ok(start, start, Call::Scan { first: 0 }, Reply::Rows { rows, batch: 3 })
    }

    #[test]
    fn a_retry_completes_an_insert_that_reached_one_shard() {
        let history = |seen, end| [unknown(0, 1, ADD), scan(2, seen), done(3, 4, ADD), scan(5, end)];
        assert_accepts(check, &history(&WHOLE[..2], WHOLE));
        assert_accepts(check, &history(&[], WHOLE));
        assert_rejects(check, &history(&[], &WHOLE[..2]), "has 2 rows of 3", &[3, 5]);
        assert_rejects(check, &history(&WHOLE[..1], WHOLE), "two different shares", &[2, 5]);
        assert_rejects(check, &history(&[], &[(0, 1), (0, 2), (2, 2)]), "twice", &[0, 3, 5]);
    }

    #[test]
    fn a_refused_or_lost_share_is_rejected() {
        assert_rejects(check, &[failed(0, 1, ADD), scan(2, &WHOLE[2..])], "was refused", &[0, 2]);
        assert_rejects(check, &[unknown(0, 1, ADD), scan(2, WHOLE), scan(3, &WHOLE[2..])], "has lost", &[2, 3]);
        assert_rejects(check, &[unknown(0, 1, ADD), scan(2, &WHOLE[2..])], "two shards", &[]);
    }
}
