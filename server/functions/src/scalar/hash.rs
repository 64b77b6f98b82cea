//! Hashes, bit for bit as in ClickHouse since they place rows on shards, and random numbers.

use rafthouse_types::DataType;

use super::Family;
use crate::parameter::{ANY, Parameter};

pub fn register(family: &mut Family) {
    let integer = &[Parameter::new("integer", "an integer or a date", |t| t.is_integer() || t.is_date_or_date_time())];
    family.add("intHash32", integer, "A fast UInt32 hash", |call| {
        call.returns(DataType::UInt32, |input| Ok(input.map(int_hash_32)))
    });
    family.add("intHash64", integer, "A fast UInt64 hash", |call| {
        call.returns(DataType::UInt64, |input| Ok(input.map(int_hash_64)))
    });
    let ignored = &[ANY.named("ignored").optional()];
    family
        .add("rand", ignored, "A random UInt32, new for each row and each call; not for secrets", |call| {
            call.volatile().returns(DataType::UInt32, |input| {
                let mut random = fastrand::Rng::new();
                Ok(input.map_rows(|_| random.u32(..)))
            })
        })
        .any_case()
        .aliases(&["rand32"])
        .sees_nulls()
        .not_deterministic();
}

/// Thomas Wang's hash from 64 to 32 bits, with ClickHouse's salt and its rotations in place of right shifts.
fn int_hash_32(mut key: u64) -> u32 {
    key ^= 0x75D9_543D_E018_BF45;
    key = (!key).wrapping_add(key << 18);
    key ^= key.rotate_right(31);
    key = key.wrapping_mul(21);
    key ^= key.rotate_right(11);
    key = key.wrapping_add(key << 6);
    (key ^ key.rotate_right(22)) as u32
}

fn int_hash_64(key: u64) -> u64 {
    mix_64(key ^ 0x4CF2_D2BA_AE6D_A887)
}

/// MurmurHash3's finalizer.
#[inline]
pub fn mix_64(mut key: u64) -> u64 {
    key = (key ^ (key >> 33)).wrapping_mul(0xFF51_AFD7_ED55_8CCD);
    key = (key ^ (key >> 33)).wrapping_mul(0xC4CE_B9FE_1A85_EC53);
    key ^ (key >> 33)
}
