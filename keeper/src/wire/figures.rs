//! The four-letter words that give a node's figures and settings.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use super::Service;
use crate::limits::CLIENT_SESSION_TIMEOUT;
use crate::state::built_in::{CONFIG_PATH, server_number};
use crate::status::{Role, Status};
use crate::store::LOG_DIR;

/// Clients choose features by the leading number.
const VERSION: &str = concat!("3.9.3-rafthouse-", env!("CARGO_PKG_VERSION"));

fn lines(prefix: &str, separator: &str, pairs: &[(&str, &dyn Display)]) -> String {
    pairs.iter().map(|(key, value)| format!("{prefix}{key}{separator}{value}\n")).collect()
}

fn mode(service: &Service, status: &Status) -> &'static str {
    match status.role {
        _ if service.is_read_only() => "read-only",
        Role::Leader if status.members.len() == 1 => "standalone",
        Role::Leader => "leader",
        Role::Follower | Role::Candidate => "follower",
        Role::Learner => "observer",
    }
}

pub(super) fn srvr(service: &Service, clients: &str) -> String {
    let status = service.monitor.status();
    let traffic = service.monitor.shared.local.lock().clients.traffic;
    let (least, mean, most) = traffic.latency();
    let figures: &[(&str, &dyn Display)] = &[
        ("Latency min/avg/max", &format!("{least}/{mean:.4}/{most}")),
        ("Received", &traffic.received),
        ("Sent", &traffic.sent()),
        ("Connections", &status.connections),
        ("Outstanding", &status.outstanding_requests),
        ("Zxid", &format!("{:#x}", status.zxid)),
        ("Mode", &mode(service, &status)),
        ("Node count", &status.znodes),
    ];
    format!("Zookeeper version: {VERSION}\n{clients}{}", lines("", ": ", figures))
}

pub(super) fn mntr(service: &Service) -> String {
    let status = service.monitor.status();
    let (traffic, data_size) = {
        let local = service.monitor.shared.local.lock();
        (local.clients.traffic, local.machine.tree().data_size())
    };
    let (least, mean, most) = traffic.latency();
    let voters = status.members.iter().filter(|member| member.is_voter).count();
    let figures: &[(&str, &dyn Display)] = &[
        ("version", &VERSION),
        ("server_state", &mode(service, &status)),
        ("avg_latency", &format!("{mean:.4}")),
        ("max_latency", &most),
        ("min_latency", &least),
        ("packets_received", &traffic.received),
        ("packets_sent", &traffic.sent()),
        ("num_alive_connections", &status.connections),
        ("outstanding_requests", &status.outstanding_requests),
        ("znode_count", &status.znodes),
        ("watch_count", &status.watches),
        ("ephemerals_count", &status.ephemerals),
        ("approximate_data_size", &data_size),
        ("global_sessions", &status.sessions),
        ("uptime", &service.started.elapsed().as_millis()),
        ("quorum_size", &voters),
        ("raft_term", &status.term),
        ("raft_entries", &status.raft_entries),
        ("raft_requests", &status.requests),
        ("log_syncs", &status.log_syncs),
    ];
    let mut text = lines("zk_", "\t", figures);
    if let Some((open, most)) = file_descriptors() {
        text += &lines("zk_", "\t", &[("open_file_descriptor_count", &open), ("max_file_descriptor_count", &most)]);
    }
    if status.role == Role::Leader {
        let (followers, learners) = (voters.saturating_sub(1), status.members.len().saturating_sub(1));
        let synced = status.synced_followers;
        text +=
            &lines("zk_", "\t", &[("followers", &followers), ("synced_followers", &synced), ("learners", &learners)]);
    }
    text
}

/// Those that are open, and their limit. Only Linux tells.
fn file_descriptors() -> Option<(usize, u64)> {
    let limits = fs::read_to_string("/proc/self/limits").ok()?;
    let most = limits.split_once("Max open files")?.1.split_whitespace().next()?.parse().ok()?;
    Some((fs::read_dir("/proc/self/fd").ok()?.count(), most))
}

pub(super) fn conf(service: &Service) -> String {
    let (monitor, data_dir) = (&service.monitor, &service.config.data_dir);
    let log_dir = data_dir.join(LOG_DIR);
    let settings: &[(&str, &dyn Display)] = &[
        ("clientPort", &monitor.record.client_address.rsplit(':').next().unwrap_or_default()),
        ("dataDir", &data_dir.display()),
        ("dataLogDir", &log_dir.display()),
        ("maxCnxns", &service.config.clients_max),
        ("minSessionTimeout", &CLIENT_SESSION_TIMEOUT.start().as_millis()),
        ("maxSessionTimeout", &CLIENT_SESSION_TIMEOUT.end().as_millis()),
        ("serverId", &server_number(monitor.id)),
    ];
    let tree = monitor.shared.local.lock().machine.tree().clone();
    let members = String::from_utf8_lossy(tree.get(CONFIG_PATH).unwrap_or_default().0);
    format!("{}membership: \n{members}\n", lines("", "=", settings))
}

pub(super) fn envi(service: &Service) -> String {
    let facts: &[(&str, &dyn Display)] = &[
        ("zookeeper.version", &VERSION),
        ("rafthouse.version", &env!("CARGO_PKG_VERSION")),
        ("rafthouse.name", &service.monitor.record.name),
        ("os.name", &std::env::consts::OS),
        ("os.arch", &std::env::consts::ARCH),
    ];
    format!("Environment:\n{}", lines("", "=", facts))
}

pub(super) fn dirs(data_dir: &Path) -> String {
    // A file may go while it is looked at.
    let size = |dir: &Path| -> u64 {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        entries.flat_map(|entry| entry.metadata()).filter(fs::Metadata::is_file).map(|file| file.len()).sum()
    };
    lines("", ": ", &[("datadir_size", &size(data_dir)), ("logdir_size", &size(&data_dir.join(LOG_DIR)))])
}

pub(super) fn lgif(status: &Status) -> String {
    let positions: &[(&str, &dyn Display)] = &[
        ("first_log_idx", &(status.trimmed_index + 1)),
        ("last_log_idx", &status.last_log_index),
        ("last_committed_log_idx", &status.applied_index),
        ("last_snapshot_idx", &status.snapshot_index),
    ];
    lines("", "\t", positions)
}
