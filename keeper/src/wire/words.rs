//! The four-letter words, in the layout that ZooKeeper's health checks and exporters parse.

use crate::node::Monitor;
use crate::status::{Role, Status};

/// Clients choose features by the leading number.
const VERSION: &str = concat!("3.4.0-rafthouse-", env!("CARGO_PKG_VERSION"));

const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";

/// `None` unless the word is known.
pub(super) fn answer(word: &[u8; 4], monitor: &Monitor) -> Option<String> {
    let report = |write: fn(&Status) -> String| {
        if monitor.is_serving() { write(&monitor.status()) } else { NOT_SERVING.into() }
    };
    Some(match word {
        b"ruok" => "imok".into(),
        b"isro" => if monitor.is_serving() { "rw" } else { "null" }.into(),
        b"srvr" => report(srvr),
        b"mntr" => report(mntr),
        _ => return None,
    })
}

fn mode(status: &Status) -> &'static str {
    match status.role {
        Role::Leader if status.members.len() == 1 => "standalone",
        Role::Leader => "leader",
        Role::Follower | Role::Candidate => "follower",
        Role::Learner => "observer",
    }
}

fn srvr(status: &Status) -> String {
    let (Status { connections, outstanding_requests, zxid, znodes, .. }, mode) = (status, mode(status));
    format!(
        "Zookeeper version: {VERSION}\nConnections: {connections}\nOutstanding: {outstanding_requests}\n\
         Zxid: {zxid:#x}\nMode: {mode}\nNode count: {znodes}\n"
    )
}

fn mntr(status: &Status) -> String {
    let figures = [
        ("num_alive_connections", status.connections),
        ("outstanding_requests", status.outstanding_requests),
        ("znode_count", status.znodes),
        ("watch_count", status.watches),
        ("ephemerals_count", status.ephemerals),
        ("global_sessions", status.sessions),
        ("quorum_size", status.members.iter().filter(|member| member.is_voter).count() as u64),
        ("raft_term", status.term),
        ("raft_entries", status.raft_entries),
        ("raft_requests", status.requests),
        ("log_syncs", status.log_syncs),
    ];
    let figures: String = figures.iter().map(|(key, value)| format!("zk_{key}\t{value}\n")).collect();
    format!("zk_version\t{VERSION}\nzk_server_state\t{}\n{figures}", mode(status))
}
