//! A set of ids as ranges, so that a read of thousands of them takes a few bytes of history.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Inclusive ranges: sorted, and neither overlapping nor adjacent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(i64, i64)>")]
pub struct Ids(Vec<(i64, i64)>);

impl Ids {
    pub fn contains(&self, id: i64) -> bool {
        self.range_of(id).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = i64> {
        self.0.iter().flat_map(|(first, last)| *first..=*last)
    }

    pub fn first_not_in(&self, other: &Ids) -> Option<i64> {
        self.0.iter().find_map(|&(first, last)| match other.range_of(first) {
            Some((_, end)) => (end < last).then(|| end + 1),
            None => Some(first),
        })
    }

    pub fn add(&mut self, other: &Ids) {
        *self = Ids::from([&self.0[..], &other.0[..]].concat());
    }

    fn range_of(&self, id: i64) -> Option<(i64, i64)> {
        self.0.get(self.0.partition_point(|(_, last)| *last < id)).copied().filter(|(first, _)| *first <= id)
    }
}

impl From<Vec<(i64, i64)>> for Ids {
    fn from(mut ranges: Vec<(i64, i64)>) -> Ids {
        ranges.sort();
        ranges.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1.saturating_add(1);
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        Ids(ranges)
    }
}

impl FromIterator<i64> for Ids {
    fn from_iter<I: IntoIterator<Item = i64>>(ids: I) -> Ids {
        Ids::from(ids.into_iter().map(|id| (id, id)).collect::<Vec<_>>())
    }
}

impl fmt::Debug for Ids {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text =
            |&(first, last): &(i64, i64)| if first == last { first.to_string() } else { format!("{first}-{last}") };
        write!(f, "[{}]", self.0.iter().map(text).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn ranges_behave_as_a_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let [a, b] = [(); 2].map(|()| (0..random.usize(..20)).map(|_| random.i64(0..12)).collect::<BTreeSet<_>>());
            let [mut x, y] = [&a, &b].map(|set| set.iter().copied().collect::<Ids>());
            assert_eq!(x.first_not_in(&y), a.difference(&b).next().copied());
            assert!((0..12).all(|id| x.contains(id) == a.contains(&id)));
            x.add(&y);
            assert!(x.iter().eq(a.union(&b).copied()));
        }
    }
}
