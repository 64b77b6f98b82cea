//! Chooses how much of a plan over a Distributed table runs on its shards.

use crate::analyzer::plan::Step;
use crate::analyzer::{Fields, JOINS_ON_SHARDS, Terms};

/// The largest side of a join that is sent to every shard. A larger one stays here, and the shards' rows come to it.
const SENT_ROWS_MAX: f64 = 100_000.0;

pub struct Cut {
    /// How many steps run on the shards alone.
    pub steps: usize,
    /// How many branches those have.
    pub branches: usize,
    /// What the shards go on to do. Each is a weaker form of a later step, and leaves that less to do here.
    pub head_start: Vec<Step>,
}

/// `sizes` has a guess of the rows of each branch.
pub fn cut(terms: &Terms, steps: &[Step], sizes: &[f64]) -> Cut {
    let (mut done, mut branches) = (0, 0);
    while let Some(step) = steps.get(done) {
        let (sides, conditions) = match step {
            Step::Filter(_) | Step::Compute(_) | Step::Unfold { .. } => (0, &[][..]),
            Step::Product { others, conditions } => (others.len(), &conditions[..]),
            Step::Join(join) if JOINS_ON_SHARDS.iter().any(|it| (it.1, it.2) == (join.kind, join.strictness)) => {
                (1, &join.conditions[..])
            }
            _ => break,
        };
        // A cross join would multiply what the shards send back.
        let rows_max = if conditions.is_empty() { 1.0 } else { SENT_ROWS_MAX };
        if sizes[branches..][..sides].iter().any(|&rows| rows > rows_max) {
            break;
        }
        (done, branches) = (done + 1, branches + sides);
    }
    let head_start = match &steps[done..] {
        [Step::Aggregate(all), ..] if all.keys.is_empty() && all.aggregates.is_empty() => Vec::new(),
        [aggregate @ Step::Aggregate(_), ..] => vec![aggregate.clone()],
        [distinct @ Step::Distinct(keys), rest @ ..] => {
            let first = first_distinct_rows(terms, keys.iter().copied().collect(), rest);
            [distinct.clone()].into_iter().chain(first.into_iter().flatten()).collect()
        }
        rest => first_rows(rest),
    };
    Cut { steps: done, branches, head_start }
}

/// `ORDER BY`, `LIMIT BY` and `LIMIT`. No shard can tell which of its rows an offset skips, so it sends those too.
fn first_rows(mut steps: &[Step]) -> Vec<Step> {
    let mut own = Vec::new();
    if let [sort @ Step::Sort(_), rest @ ..] = steps {
        own.push(sort.clone());
        steps = rest;
    }
    if let [Step::LimitBy { keys, offset, limit }, rest @ ..] = steps {
        own.push(Step::LimitBy { keys: keys.clone(), offset: 0, limit: limit.saturating_add(*offset) });
        steps = if *offset == 0 { rest } else { &[] };
    }
    if let [Step::Limit { offset, limit: Some(limit), ties }, ..] = steps {
        own.push(Step::Limit { offset: 0, limit: Some(limit.saturating_add(*offset)), ties: ties.clone() });
    }
    own
}

/// The same after `DISTINCT`, if there is a `LIMIT` and equal rows sort alike on all shards.
fn first_distinct_rows(terms: &Terms, mut alike: Fields, mut steps: &[Step]) -> Option<Vec<Step>> {
    let mut own = Vec::new();
    if let [compute @ Step::Compute(definitions), rest @ ..] = steps {
        let follows = |term| !terms.facts(term).is_volatile && terms.reads_only(term, |field| alike.contains(field));
        definitions.iter().all(|definition| follows(definition.term)).then_some(())?;
        alike.extend(definitions.iter().map(|definition| definition.field));
        own.push(compute.clone());
        steps = rest;
    }
    let first = first_rows(steps);
    match &first[..] {
        [Step::Limit { .. }] => {}
        [Step::Sort(keys), Step::Limit { .. }] if keys.iter().all(|key| alike.contains(&key.field)) => {}
        _ => return None,
    }
    own.extend(first);
    Some(own)
}
