//! Workloads in ZooKeeper's protocol.

pub mod bulk;
mod connection;
mod messages;
pub mod outage;
mod steering;
pub mod traffic;

const VALUE_BYTES: usize = 100;

/// What a znode holds: the seed is its version, or its number among its siblings.
fn value(seed: u64) -> [u8; VALUE_BYTES] {
    let mut value = [0; VALUE_BYTES];
    fastrand::Rng::with_seed(seed).fill(&mut value);
    value
}

/// Spelled as ZooKeeper spells a sequence number.
fn child(parent: &str, number: u64) -> String {
    format!("{parent}/{number:010}")
}
