//! Counting distinct values. Floats are told apart by their bits, so 0 and -0 are two values.

use std::hash::Hash;

use arrow::{
    array::{Array, ArrayRef, AsArray},
    buffer::ScalarBuffer,
    datatypes::{ArrowNativeType, DataType as ArrowType},
};
use datafusion_expr::EmitTo;
use foldhash::HashSet;
use rafthouse_types::{
    DataType, Result, bail,
    hash::{city_hash_64, sip_hash_128},
};

use super::{
    Call, Family, Plan,
    collections::{self, Collection, read_items, write_items},
    states::Rows,
};
use crate::{number, parameter::ANY, scalar::mix_64};

/// A string up to this long lies in its Arrow view, padded with zeros.
const MAX_INLINE_BYTES: u32 = 12;
/// ClickHouse's size of the sample.
const MAX_SAMPLED_HASHES: usize = 1 << 16;

pub fn register(family: &mut Family) {
    let summary = "`count(DISTINCT x, ...)`: the number of different values, or combinations of them";
    family.define("uniqExact", &[ANY, ANY.repeated()], summary, uniq_exact).sees_nulls();
    let summary = "An estimate of `uniqExact` in bounded memory, usually within 1%. Takes one argument";
    family.define("uniq", &[ANY, ANY.repeated()], summary, uniq).sees_nulls();
}

fn uniq_exact(call: &Call) -> Result<Plan> {
    fn sizes<T>(sets: Vec<HashSet<T>>) -> ArrayRef {
        number::array::<u64>(sets.iter().map(|set| set.len() as u64).collect::<Vec<_>>())
    }
    match &call.types[..] {
        [DataType::String] => collections::plan(DataType::UInt64, |args| string_keys(&args[0]), sizes),
        [_] => collections::plan(DataType::UInt64, |args| number_keys(&args[0]), sizes),
        _ => collections::plan(DataType::UInt64, row_keys, sizes),
    }
}

/// The `Distinct` combinator: collects each group's values, and then gives them to `inner`.
pub fn once_each(name: &str, call: &Call, inner: Plan) -> Result<Plan> {
    let arrow_type = match &call.types[..] {
        [only] if *only != DataType::String => only.to_arrow(),
        _ => bail!(NOT_IMPLEMENTED, "Function {name} is not supported for strings or several arguments"),
    };
    let finish = move |sets: Vec<HashSet<u64>>| {
        let (mut keys, mut groups) = (Vec::new(), Vec::new());
        for (group, set) in sets.iter().enumerate() {
            // A set's order is random, and would show in a sum of floats.
            keys.extend(set);
            keys[groups.len()..].sort_unstable();
            groups.resize(keys.len(), group);
        }
        let mut states = (inner.start)();
        states.resize(sets.len());
        let rows = Rows { batch_size: groups.len(), groups: Some(&groups), selected: None };
        states.add(&[from_number_keys(keys, &arrow_type)], rows);
        states.finish(EmitTo::All)
    };
    collections::plan(inner.result, |args| number_keys(&args[0]), finish)
}

fn from_number_keys(keys: Vec<u64>, arrow_type: &ArrowType) -> ArrayRef {
    match arrow_type {
        ArrowType::Float32 => {
            number::array(ScalarBuffer::from_iter(keys.iter().map(|&key| f32::from_bits(key as u32))))
        }
        ArrowType::Float64 => number::array(ScalarBuffer::from_iter(keys.into_iter().map(f64::from_bits))),
        _ => number::convert(&number::array::<u64>(keys), arrow_type),
    }
}

fn number_keys(numbers: &ArrayRef) -> ScalarBuffer<u64> {
    match numbers.data_type() {
        ArrowType::Float32 => number::values::<f32>(numbers).iter().map(|float| u64::from(float.to_bits())).collect(),
        ArrowType::Float64 => number::values::<f64>(numbers).into_inner().into(),
        _ => number::values(numbers),
    }
}

/// A short string stands for itself, and a longer one is known by a 128-bit hash, as all are in ClickHouse.
fn string_keys(strings: &ArrayRef) -> ScalarBuffer<u128> {
    let strings = strings.as_binary_view();
    let key = |(row, &view)| if view as u32 <= MAX_INLINE_BYTES { view } else { sip_hash_128(strings.value(row)) };
    strings.views().iter().enumerate().map(key).collect()
}

fn row_keys(args: &[ArrayRef]) -> ScalarBuffer<u128> {
    let keys = |arg: &ArrayRef| match arg.data_type() {
        ArrowType::BinaryView => string_keys(arg),
        _ => number_keys(arg).iter().map(|&key| u128::from(key)).collect(),
    };
    let (columns, mut bytes): (Vec<_>, _) = (args.iter().map(keys).collect(), Vec::new());
    let key = |row| {
        bytes.clear();
        write_items(&mut bytes, columns.iter().map(|column| column[row]));
        sip_hash_128(&bytes)
    };
    (0..args[0].len()).map(key).collect()
}

impl<T: ArrowNativeType + Eq + Hash> Collection for HashSet<T> {
    type Item = T;

    #[inline]
    fn insert(&mut self, item: T) {
        HashSet::insert(self, item);
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        write_items(bytes, self.iter().copied());
    }

    fn merge(&mut self, bytes: &[u8]) {
        self.extend(read_items::<T>(bytes));
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        // Each slot has a control byte, and an eighth of the slots stay free.
        self.capacity() * (size_of::<T>() + 1) * 8 / 7
    }
}

fn uniq(call: &Call) -> Result<Plan> {
    let items: fn(&[ArrayRef]) -> ScalarBuffer<u32> = match &call.types[..] {
        [DataType::String] => |args| {
            let strings = args[0].as_binary_view();
            (0..strings.len()).map(|row| mix_64(city_hash_64(strings.value(row))) as u32).collect()
        },
        [_] => |args| number_keys(&args[0]).iter().map(|&key| mix_64(key) as u32).collect(),
        _ => bail!(NOT_IMPLEMENTED, "Function uniq with several arguments is not supported: use uniqExact"),
    };
    collections::plan(DataType::UInt64, items, |samples: Vec<Sample>| {
        number::array::<u64>(samples.iter().map(Sample::estimate).collect::<Vec<_>>())
    })
}

/// The hashes that end in enough zero bits. The result depends on neither the order of the rows nor how they are split.
#[derive(Default)]
struct Sample {
    hashes: HashSet<u32>,
    zero_bits: u8,
}

impl Sample {
    fn thin(&mut self, zero_bits: u8) {
        self.zero_bits = zero_bits;
        self.hashes.retain(|hash| hash.trailing_zeros() >= zero_bits.into());
    }

    fn estimate(&self) -> u64 {
        let sampled = self.hashes.len() as u64;
        if self.zero_bits == 0 {
            return sampled;
        }
        // ClickHouse fills the unknown low bits from a checksum, and then corrects for collisions of 32-bit hashes.
        let hashes = (sampled << self.zero_bits) + (u64::from(crc32c(sampled)) & ((1 << self.zero_bits) - 1));
        let space = f64::from(u32::MAX) + 1.0;
        (space * (space.ln() - (space - hashes as f64).max(1.0).ln())).round() as u64
    }
}

impl Collection for Sample {
    type Item = u32;

    #[inline]
    fn insert(&mut self, hash: u32) {
        if hash.trailing_zeros() >= self.zero_bits.into() && self.hashes.insert(hash) {
            while self.hashes.len() > MAX_SAMPLED_HASHES {
                self.thin(self.zero_bits + 1);
            }
        }
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.zero_bits);
        self.hashes.write(bytes);
    }

    fn merge(&mut self, bytes: &[u8]) {
        if bytes[0] > self.zero_bits {
            self.thin(bytes[0]);
        }
        read_items(&bytes[1..]).for_each(|hash| self.insert(hash));
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.hashes.heap_bytes()
    }
}

/// Castagnoli's CRC of eight bytes, without the final inversion.
fn crc32c(number: u64) -> u32 {
    (0..64).fold(u32::MAX, |crc, bit| (crc >> 1) ^ (0x82F6_3B78 * ((crc ^ (number >> bit) as u32) & 1)))
}
