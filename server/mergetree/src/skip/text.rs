//! `tokenbf_v1` and `ngrambf_v1`: for each element a bloom filter of a fixed size, which holds the terms of its strings.

use arrow::array::{ArrayRef, AsArray};
use rafthouse_types::hash::{city_hash_64, city_hash_pair};
use rafthouse_types::row_binary::read_bytes;
use rafthouse_types::{DataType, Result, bail};

use super::bloom::{Demand, has_bits, items_of, set_bits};
use super::{Builder, Probe};
use crate::{Fragment, KeyCondition};

const FILTER_BYTES_MAX: u64 = 16 << 20;
const HASHES_MAX: u64 = 1024;
const GRAM_LENGTH_MAX: u64 = 256;

/// What CityHash64 takes from a hash before it mixes a seed in.
const CITY_OFFSET: u64 = 0x9ae1_6a3b_2f90_404f;
/// ClickHouse's second seed is the first times one of these, plus the other.
const SECOND_SEED: (u64, u64) = (845_897_321, 217_728_422);

#[derive(Clone, Copy, PartialEq)]
pub enum Terms {
    /// The runs of ASCII letters and digits, and of bytes beyond ASCII.
    Tokens,
    /// Every run of this many UTF-8 characters.
    Grams(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub struct TextFilter {
    pub(super) terms: Terms,
    bytes: usize,
    hashes: u64,
    seed: u64,
}

pub fn takes(data_type: &DataType) -> bool {
    let text = if let DataType::Array(item) = data_type { item } else { data_type };
    !text.is_nullable() && matches!(text.non_nullable(), DataType::String | DataType::FixedString(_) | DataType::Ipv6)
}

impl TextFilter {
    pub fn new(terms: Terms, bytes: u64, hashes: u64, seed: u64) -> Result<Self> {
        let length = if let Terms::Grams(length) = terms { length } else { 1 };
        let limits = [
            ("size of a bloom filter", bytes, FILTER_BYTES_MAX),
            ("number of hash functions", hashes, HASHES_MAX),
            ("length of an n-gram", length, GRAM_LENGTH_MAX),
        ];
        match limits.into_iter().find(|(_, given, most)| !(1..=*most).contains(given)) {
            Some((what, given, most)) => bail!(BAD_ARGUMENTS, "The {what} must be from 1 to {most}, not {given}"),
            None => Ok(Self { terms, bytes: bytes as usize, hashes, seed }),
        }
    }

    fn bits(self, term_hash: u64) -> impl Iterator<Item = u64> {
        let seeds = [self.seed, self.seed.wrapping_mul(SECOND_SEED.0).wrapping_add(SECOND_SEED.1)];
        let [first, step] = seeds.map(|seed| city_hash_pair(term_hash.wrapping_sub(CITY_OFFSET), seed));
        (0..self.hashes).map(move |nth| first.wrapping_add(nth.wrapping_mul(step)).wrapping_add(nth * nth))
    }

    pub(super) fn builder(self, elements: usize) -> Box<dyn Builder> {
        Box::new(Filters { filter: self, bits: vec![0; elements * self.bytes] })
    }

    pub(super) fn probe<'a>(self, elements: usize, condition: &KeyCondition) -> Option<Probe<'a>> {
        let demand_of = |element: usize, text: &[u8], is_bounded: [bool; 2]| {
            let mut demands = Vec::new();
            let demand = |term: &[u8]| demands.push(Demand::Held { element, wanted: city_hash_64(term) });
            self.terms.certain_in(text, is_bounded, demand);
            Demand::all(demands)
        };
        let demand = Demand::of(condition, &|atom| {
            let (element, values) = match atom {
                KeyCondition::HasText { key, fragment: Fragment { text, is_bounded } } => {
                    return demand_of(*key, text, *is_bounded);
                }
                KeyCondition::HasItem { key, values } => (*key, &values[..]),
                other => other.choices()?,
            };
            Demand::any(values.iter().map(|value| demand_of(element, value.as_bytes()?, [true; 2])))
        })?;
        Some(Box::new(move |mut entry| {
            let filters = read_bytes(&mut entry, elements * self.bytes)?;
            Ok(demand.is_met(&|at, &hash| has_bits(&filters[at * self.bytes..][..self.bytes], self.bits(hash))))
        }))
    }
}

struct Filters {
    filter: TextFilter,
    bits: Vec<u8>,
}

impl Builder for Filters {
    fn add(&mut self, elements: &[ArrayRef]) -> Result<()> {
        let filter = self.filter;
        for (bits, array) in self.bits.chunks_mut(filter.bytes).zip(elements) {
            for text in items_of(array).as_binary_view().iter().flatten() {
                filter.terms.all_of(text, |term| set_bits(bits, filter.bits(city_hash_64(term))));
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&self.bits);
        self.bits.fill(0);
        Ok(())
    }
}

impl Terms {
    /// The terms that a filter gets for a string.
    ///
    /// In bad UTF-8, ClickHouse's steps pass over bytes at which a needle may start. Their n-grams are added too.
    fn all_of(self, text: &[u8], mut visit: impl FnMut(&[u8])) {
        let Self::Grams(length) = self else { return self.certain_in(text, [true; 2], visit) };
        let mut next_step = 0;
        for (start, &byte) in text.iter().enumerate() {
            if start == next_step {
                next_step += character_bytes(byte);
            } else if continues_character(byte) {
                continue;
            }
            gram_end(text, start, length).into_iter().for_each(|end| visit(&text[start..end.min(text.len())]));
        }
    }

    /// Terms that every string has in which `text` occurs. `is_bounded` is as in a [`Fragment`].
    fn certain_in(self, text: &[u8], is_bounded: [bool; 2], mut visit: impl FnMut(&[u8])) {
        let Self::Grams(length) = self else {
            let mut tokens = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
            if !is_bounded[0] {
                tokens.next();
            }
            if !is_bounded[1] {
                tokens.next_back();
            }
            return tokens.filter(|token| !token.is_empty()).for_each(visit);
        };
        let starts = (0..text.len()).filter(|&start| !continues_character(text[start]));
        starts.filter_map(|start| text.get(start..gram_end(text, start, length)?)).for_each(&mut visit);
    }
}

fn continues_character(byte: u8) -> bool {
    byte.leading_ones() == 1
}

fn character_bytes(first: u8) -> usize {
    if let ones @ 2..=4 = first.leading_ones() { ones as usize } else { 1 }
}

/// Lies past the end of the text if that cuts the last character short.
fn gram_end(text: &[u8], start: usize, length: u64) -> Option<usize> {
    (0..length).try_fold(start, |at, _| Some(at + character_bytes(*text.get(at)?)))
}
