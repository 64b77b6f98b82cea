//! openraft, fitted with our log, state machine and network.

pub(crate) mod appends;
pub(crate) mod log;
pub(crate) mod machine;
pub(crate) mod network;
mod pace;
#[cfg(test)]
mod tests;
pub(crate) mod types;

use openraft::{Config, SnapshotPolicy};

use crate::timing::{ELECTION_TIMEOUT_MAX, ELECTION_TIMEOUT_MIN, INSTALL_TIME_MAX, TICK};

pub(crate) fn config() -> Config {
    let config = Config {
        cluster_name: "rafthouse".into(),
        heartbeat_interval: TICK.as_millis() as u64,
        election_timeout_min: ELECTION_TIMEOUT_MIN.as_millis() as u64,
        election_timeout_max: ELECTION_TIMEOUT_MAX.as_millis() as u64,
        install_snapshot_timeout: INSTALL_TIME_MAX.as_millis() as u64,
        enable_pre_vote: Some(true),
        // The log's reader also caps an append by its size.
        max_payload_entries: 4096,
        // Entries differ too much in size to be counted, so the node's duties save and trim by bytes.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        backoff: Some("20ms 40ms ...250ms".into()),
        ..Config::default()
    };
    config.validate().expect("the timing constants fit together")
}
