//! `/metrics`, for Prometheus.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use rafthouse_common::durable;
use rafthouse_keeper::Role;
use rafthouse_sql::Progress;

use super::Service;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Default)]
pub struct Counters {
    queries: Counter,
    failed_queries: Counter,
    inserted_rows: Counter,
    deduplicated_inserts: Counter,
}

impl Counters {
    pub fn record(&self, progress: &Progress, succeeded: bool) {
        self.queries.inc();
        self.failed_queries.inc_by((!succeeded).into());
        self.inserted_rows.inc_by(progress.written_rows());
        self.deduplicated_inserts.inc_by(progress.deduplicated().into());
    }
}

pub(super) async fn render(State(service): State<Arc<Service>>) -> impl IntoResponse {
    let (keeper, counters) = (service.node.keeper.status(), &service.counters);
    let mut registry = Registry::with_prefix("rafthouse");
    for (name, help, value) in [
        ("queries", "Statements received", counters.queries.get()),
        ("failed_queries", "Statements refused", counters.failed_queries.get()),
        ("inserted_rows", "Rows inserted through this node", counters.inserted_rows.get()),
        ("deduplicated_inserts", "Inserts that the table already had", counters.deduplicated_inserts.get()),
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
