//! What an engine that looks rows up by their keys can learn from a query's conditions.

use std::collections::BTreeSet;
use std::ops::Bound;

use rafthouse_mergetree::KeyCondition;
use rafthouse_types::Value;

/// A list that holds every value of a key's `element` for which the condition can be true, if there is such a list.
pub fn possible_values(condition: &KeyCondition, element: usize) -> Option<BTreeSet<&Value>> {
    let of = |part| possible_values(part, element);
    match condition {
        KeyCondition::Set { key, values } if *key == element => Some(values.iter().collect()),
        KeyCondition::Range { key, low: Bound::Included(low), high: Bound::Included(high) }
            if *key == element && low == high =>
        {
            Some([low].into())
        }
        KeyCondition::And(all) => all.iter().filter_map(of).min_by_key(BTreeSet::len),
        KeyCondition::Or(any) => Some(any.iter().map(of).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect()),
        _ => None,
    }
}
