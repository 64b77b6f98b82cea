//! `bloom_filter`: a varint count of values, then for each element a filter with a fixed number of bits for each.
//!
//! The count is that of the element with the most distinct values. An array adds its items, and a NULL the default.

use std::f64::consts::LN_2;
use std::slice;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType as ArrowType, Float32Type};
use rafthouse_types::hash::{city_hash_64, city_hash_pair, mix_64};
use rafthouse_types::row_binary::{read_bytes, read_varint, write_varint};
use rafthouse_types::{DataType, Result, Value, array_from_values, bail, nested, uuid};

use super::{Builder, Probe};
use crate::KeyCondition;

/// ClickHouse's, one for each bit that a value sets.
const SEEDS: [u64; 13] = [
    13635471485423070496,
    10336109063487487899,
    17779957404565211594,
    8988612159822229247,
    4954614162757618085,
    12980113590177089081,
    9263883436177860930,
    3656772712723269762,
    10362091744962961274,
    7582936617938287249,
    15033938188484401405,
    18286745649494826751,
    6852245486148412312,
];
const BITS_PER_VALUE_MAX: u32 = 19;
/// From this rate of false positives up, a filter is the smallest there is.
const RATE_MAX: f64 = 0.283;

/// A filter that is asked for more values than this nearly always claims to have one.
const WANTED_MAX: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bloom {
    bits_per_value: u32,
    hashes: u32,
}

/// A condition as what filters must hold for it to be true. Each `T` is something that a filter can be asked for.
pub(super) enum Demand<T> {
    All(Vec<Demand<T>>),
    Any(Vec<Demand<T>>),
    Held { element: usize, wanted: T },
}

impl<T> Demand<T> {
    /// `None` if the condition demands nothing. `atom` gives the demand of what is neither an AND nor an OR.
    pub fn of(condition: &KeyCondition, atom: &dyn Fn(&KeyCondition) -> Option<Self>) -> Option<Self> {
        match condition {
            KeyCondition::And(operands) => Self::all(operands.iter().filter_map(|it| Self::of(it, atom)).collect()),
            KeyCondition::Or(operands) => Self::any(operands.iter().map(|it| Self::of(it, atom))),
            other => atom(other),
        }
    }

    pub fn all(demands: Vec<Self>) -> Option<Self> {
        (!demands.is_empty()).then_some(Self::All(demands))
    }

    pub fn any(demands: impl ExactSizeIterator<Item = Option<Self>>) -> Option<Self> {
        (demands.len() <= WANTED_MAX).then(|| demands.collect::<Option<_>>().map(Self::Any))?
    }

    pub fn is_met(&self, holds: &impl Fn(usize, &T) -> bool) -> bool {
        match self {
            Self::All(demands) => demands.iter().all(|demand| demand.is_met(holds)),
            Self::Any(demands) => demands.iter().any(|demand| demand.is_met(holds)),
            Self::Held { element, wanted } => holds(*element, wanted),
        }
    }
}

pub(super) fn set_bits(filter: &mut [u8], hashes: impl Iterator<Item = u64>) {
    let bits = 8 * filter.len() as u64;
    hashes.map(|hash| hash % bits).for_each(|bit| filter[(bit / 8) as usize] |= 1 << (bit % 8));
}

pub(super) fn has_bits(filter: &[u8], hashes: impl Iterator<Item = u64>) -> bool {
    hashes.map(|hash| hash % (8 * filter.len() as u64)).all(|bit| filter[(bit / 8) as usize] & 1 << (bit % 8) != 0)
}

pub fn takes(data_type: &DataType) -> bool {
    let value = value_type(data_type);
    let is_nullable_item = matches!(data_type, DataType::Array(item) if item.is_nullable());
    !value.is_composite() && !value.is_decimal() && !is_nullable_item
}

fn value_type(data_type: &DataType) -> &DataType {
    if let DataType::Array(item) = data_type.non_nullable() { item.non_nullable() } else { data_type.non_nullable() }
}

impl Bloom {
    /// The fewest bits, and then the fewest hashes, that reach a rate of false positives. ClickHouse derives both from
    /// the table's definition too, so they must be exactly its own, oddities included.
    pub fn with_rate(wanted: f64) -> Self {
        if wanted >= RATE_MAX {
            return Self { bits_per_value: 2, hashes: 2 };
        }
        // Its rates have three digits, and 0.237 as a float is just short of that.
        let digits = format!("{:.30e}", wanted.abs());
        let wanted: f64 = [&digits[..4], &digits[32..]].concat().parse().expect("a number");
        let best = |bits: u32| (f64::from(bits) * LN_2).round() as u32;
        let choices = (3..=BITS_PER_VALUE_MAX).flat_map(|bits| (1..=best(bits)).map(move |hashes| (bits, hashes)));
        let mut good = choices.filter(|&(bits, hashes)| rate(bits, hashes).max(rate(bits, best(bits))) <= wanted);
        // Where one hash would do, it takes the largest filter.
        let chosen = good.next().filter(|&(_, hashes)| hashes > 1);
        let (bits_per_value, hashes) = chosen.unwrap_or((BITS_PER_VALUE_MAX, best(BITS_PER_VALUE_MAX)));
        Self { bits_per_value, hashes }
    }

    fn filter_bytes(self, values: u64) -> usize {
        values.saturating_mul(self.bits_per_value.into()).div_ceil(8) as usize
    }

    fn bits(self, hash: u64) -> impl Iterator<Item = u64> {
        SEEDS[..self.hashes as usize].iter().map(move |&seed| city_hash_pair(hash, seed))
    }

    pub(super) fn builder(self, types: Vec<DataType>) -> Box<dyn Builder> {
        Box::new(Hashes { bloom: self, distinct: vec![Default::default(); types.len()], types })
    }

    pub(super) fn probe<'a>(self, types: Vec<DataType>, condition: &KeyCondition) -> Option<Probe<'a>> {
        let demand = Demand::of(condition, &|atom| {
            let (element, values) = match atom {
                KeyCondition::HasItem { key, values } => (*key, &values[..]),
                other => other.choices().filter(|(key, _)| !types[*key].is_composite())?,
            };
            Demand::any(values.iter().map(|value| demand_of(element, value_type(&types[element]), value)))
        })?;
        Some(Box::new(move |mut entry| {
            let bytes = self.filter_bytes(read_varint(&mut entry)?);
            if bytes == 0 {
                bail!(CORRUPTED_DATA, "A bloom filter has no bits");
            }
            let filters = types.iter().map(|_| read_bytes(&mut entry, bytes)).collect::<Result<Vec<_>>>()?;
            Ok(demand.is_met(&|element, &hash| has_bits(filters[element], self.bits(hash))))
        }))
    }
}

/// Of false positives, rounded as in ClickHouse's table of them.
fn rate(bits_per_value: u32, hashes: u32) -> f64 {
    let exact = (1.0 - (-f64::from(hashes) / f64::from(bits_per_value)).exp()).powi(hashes as i32);
    let decimals = if (bits_per_value, hashes) == (5, 3) { 1 } else { 2 };
    format!("{exact:.decimals$e}").parse().expect("a number")
}

/// That an element has a value equal to this one. `None` if the hashes of all such are not known.
fn demand_of(element: usize, data_type: &DataType, value: &Value) -> Option<Demand<u64>> {
    let zeros = [Value::Float(0.0), Value::Float(-0.0)];
    let equals = if data_type.is_float() && *value == zeros[0] { &zeros } else { slice::from_ref(value) };
    let array = array_from_values(data_type, equals).ok()?;
    let mut demands = Vec::new();
    for_each_hash(data_type, &array, |wanted| demands.push(Demand::Held { element, wanted }));
    (!value.is_nan() && Value::from_array(&array, 0) == *value).then_some(Demand::Any(demands))
}

struct Hashes {
    bloom: Bloom,
    types: Vec<DataType>,
    distinct: Vec<foldhash::HashSet<u64>>,
}

impl Builder for Hashes {
    fn add(&mut self, elements: &[ArrayRef]) -> Result<()> {
        for ((distinct, data_type), array) in self.distinct.iter_mut().zip(&self.types).zip(elements) {
            let (data_type, mut insert) = (value_type(data_type), |hash| _ = distinct.insert(hash));
            if array.null_count() > 0 {
                let blank = data_type.fixed_width().map_or(Vec::new(), |width| vec![0; width]);
                insert(hash_of(data_type, &blank));
            }
            for_each_hash(data_type, &items_of(array), insert);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let count = self.distinct.iter().map(|distinct| distinct.len() as u64).fold(1, u64::max);
        write_varint(out, count);
        for distinct in &mut self.distinct {
            let start = out.len();
            out.resize(start + self.bloom.filter_bytes(count), 0);
            // So ClickHouse marks arrays that are all empty.
            let none = distinct.is_empty().then_some(0);
            distinct.drain().chain(none).for_each(|hash| set_bits(&mut out[start..], self.bloom.bits(hash)));
        }
        Ok(())
    }
}

/// The items of all rows, if they are arrays.
pub(super) fn items_of(array: &ArrayRef) -> ArrayRef {
    if matches!(array.data_type(), ArrowType::List(_)) { nested::parts(array).1 } else { array.clone() }
}

/// Leaves out NULLs.
fn for_each_hash(data_type: &DataType, array: &ArrayRef, mut visit: impl FnMut(u64)) {
    if let Some(floats) = array.as_primitive_opt::<Float32Type>() {
        floats.iter().flatten().for_each(|float| visit(mix_64(f64::from(float).to_bits())));
    } else if let Some((bytes, width)) = nested::number_bytes(array) {
        let valid = bytes.chunks_exact(width).enumerate().filter(|(row, _)| array.is_valid(*row));
        valid.for_each(|(_, number)| visit(hash_of(data_type, number)));
    } else {
        array.as_binary_view().iter().flatten().for_each(|bytes| visit(hash_of(data_type, bytes)));
    }
}

/// From a value's bytes as an array holds them.
#[inline]
fn hash_of(data_type: &DataType, bytes: &[u8]) -> u64 {
    if matches!(data_type, DataType::String | DataType::FixedString(_)) {
        return city_hash_64(bytes);
    }
    let mut padded = [0; 16];
    padded[..bytes.len()].copy_from_slice(bytes);
    let number = u128::from_le_bytes(if matches!(data_type, DataType::Uuid) { uuid::to_wire(padded) } else { padded });
    mix_64(number as u64 ^ (number >> 64) as u64)
}
