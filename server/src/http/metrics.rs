//! `/metrics`, for Prometheus.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use rafthouse_common::durable;
use rafthouse_keeper::Role;

use super::Service;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn render(State(service): State<Arc<Service>>) -> impl IntoResponse {
    let keeper = service.node.keeper.status();
    let tally = service.node.tables.as_ref().map(|tables| tables.engine.tally()).unwrap_or_default();
    let shard_bytes = service.node.tables.as_ref().map_or(0, |tables| tables.engine.shard_bytes_received());
    let mut registry = Registry::with_prefix("rafthouse");
    for (name, help, value) in [
        ("queries", "Statements ended", tally.queries),
        ("failed_queries", "Statements that ended in an error", tally.failed_queries),
        ("inserted_rows", "Rows inserted through this node", tally.inserted_rows),
        ("deduplicated_inserts", "Inserts that the table already had", tally.deduplicated_inserts),
        ("shard_bytes_received", "Bytes from other nodes for statements on shards", shard_bytes),
        ("file_syncs", "Syncs of files and directories, other than the Raft log", durable::sync_count()),
        ("keeper_log_syncs", "Syncs of the Raft log", keeper.log_syncs),
        ("keeper_raft_entries", "Raft entries applied", keeper.raft_entries),
        ("keeper_requests", "Keeper writes that those entries held", keeper.requests),
    ] {
        registry.register(name, help, ConstCounter::new(value));
    }
    for (name, help, value) in [
        ("ready", "Whether the node takes writes", service.node.unready().is_none().into()),
        ("keeper_is_leader", "Whether this node is the Raft leader", (keeper.role == Role::Leader).into()),
        ("keeper_term", "The Raft term", keeper.term),
        ("keeper_applied_index", "The last Raft entry applied", keeper.applied_index),
        ("keeper_znodes", "Znodes", keeper.znodes),
        ("keeper_sessions", "Sessions in the cluster", keeper.sessions),
        ("keeper_connections", "ZooKeeper clients on this node", keeper.connections),
        ("keeper_watches", "Watches of those clients", keeper.watches),
        ("keeper_outstanding_requests", "Writes that wait for their commit", keeper.outstanding_requests),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("a String takes any text");
    ([(CONTENT_TYPE, OPEN_METRICS)], text)
}
