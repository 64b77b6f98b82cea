//! The values of `rand()` in a sharding key. A repeat of an insert gets the same ones, on any node, or else its rows
//! would reach shards that have not seen them. Shards remember inserts, so none of this may change between releases.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_types::DataType;
use rafthouse_types::hash::{city_hash_64, city_hash_pair};
use rafthouse_types::row_binary::row_writer;

use crate::settings::Settings;

/// How a repeat of an insert compares with the first attempt.
#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    /// The insert has no id, so a repeat is another insert.
    Unrelated,
    SameOrder,
    /// Its rows come from a query.
    AnyOrder,
    /// Its rows come from a materialized view, whose query may give others each time.
    AnyRows,
}

impl Retry {
    /// `by_content` if the rows are the client's own data.
    pub fn of(settings: &Settings, by_content: bool) -> Self {
        match (settings.insert_deduplicate, by_content) {
            (true, true) => Self::SameOrder,
            (true, false) if !settings.insert_deduplication_token.is_empty() => Self::AnyOrder,
            _ => Self::Unrelated,
        }
    }

    /// That of the rows which a materialized view makes of the insert's.
    pub fn of_views(self) -> Self {
        if self == Self::Unrelated { self } else { Self::AnyRows }
    }
}

pub struct Spread {
    retry: Retry,
    /// Without a token, it is taken from the first row.
    seed: Option<u64>,
    rows: u64,
}

impl Spread {
    pub fn new(retry: Retry, token: &str) -> Self {
        let seed = match retry {
            Retry::Unrelated => Some(SystemRandom.next_u64()),
            Retry::SameOrder if token.is_empty() => None,
            _ => Some(city_hash_64(token.as_bytes())),
        };
        Self { retry, seed, rows: 0 }
    }

    /// A number for each of the next rows. `sent` has them as the client sent them, since defaults may differ in a
    /// repeat, with the columns in the table's order.
    pub fn next(&mut self, sent: &[(&DataType, &ArrayRef)], rows: usize) -> ArrayRef {
        let seed = *self.seed.get_or_insert_with(|| hashes(sent, 1)[0]);
        let positions = self.rows..self.rows + rows as u64;
        self.rows = positions.end;
        let mut numbers = if matches!(self.retry, Retry::AnyOrder | Retry::AnyRows) {
            hashes(sent, rows)
        } else {
            positions.collect()
        };
        numbers.iter_mut().for_each(|number| *number = city_hash_pair(seed, *number));
        Arc::new(UInt64Array::from(numbers))
    }
}

fn hashes(columns: &[(&DataType, &ArrayRef)], rows: usize) -> Vec<u64> {
    let (mut hashes, mut bytes) = (vec![0; rows], Vec::new());
    for (data_type, array) in columns {
        let write = row_writer(data_type, array);
        for (row, hash) in hashes.iter_mut().enumerate() {
            bytes.clear();
            write(&mut bytes, row);
            *hash = city_hash_pair(*hash, city_hash_64(&bytes));
        }
    }
    hashes
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;
    use arrow::datatypes::UInt64Type;

    use super::*;

    fn numbers(retry: Retry, token: &str, batches: &[&[u64]]) -> Vec<u64> {
        let mut spread = Spread::new(retry, token);
        let mut next = |values: &&[u64]| {
            let array: ArrayRef = Arc::new(UInt64Array::from(values.to_vec()));
            spread.next(&[(&DataType::UInt64, &array)], values.len()).as_primitive::<UInt64Type>().values().to_vec()
        };
        batches.iter().flat_map(&mut next).collect()
    }

    #[test]
    fn a_repeat_gets_the_same_numbers_however_it_is_cut() {
        let first = numbers(Retry::SameOrder, "", &[&[1, 1, 2]]);
        assert_eq!(numbers(Retry::SameOrder, "", &[&[1], &[1, 2]]), first);
        assert_ne!(first[0], first[1]);
        assert_ne!(numbers(Retry::SameOrder, "", &[&[2]])[0], first[0]);
        assert_eq!(numbers(Retry::SameOrder, "t", &[&[1]]), numbers(Retry::SameOrder, "t", &[&[2]]));
    }

    #[test]
    fn the_rows_of_a_query_keep_their_numbers_in_any_order() {
        let mut reversed = numbers(Retry::AnyOrder, "t", &[&[3], &[2, 1]]);
        reversed.reverse();
        assert_eq!(numbers(Retry::AnyOrder, "t", &[&[1, 2, 3]]), reversed);
    }
}
