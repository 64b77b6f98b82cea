//! This node's replicas.

use std::sync::Arc;

use rafthouse_replication::{Replica, ReplicaStatus};
use rafthouse_types::DataType::{String as Text, UInt8, UInt32, UInt64};

use super::SystemTable;
use crate::catalog::Table;
use crate::listing::{column, text_or_empty};
use crate::scope::Scope;

struct ReplicaRow {
    table: Arc<Table>,
    engine: &'static str,
    replica: Arc<Replica>,
    status: ReplicaStatus,
}

fn replica_of(table: &Arc<Table>) -> Option<ReplicaRow> {
    let storage = table.storage().ok()?;
    let replica = storage.replica()?.clone();
    Some(ReplicaRow { table: table.clone(), engine: storage.engine(), status: replica.status(), replica })
}

pub fn replicas() -> Arc<Table> {
    let list = |scope: &Scope| scope.engine.catalog.tables().iter().filter_map(replica_of).collect();
    let columns = vec![
        column("database", Text, |row: &ReplicaRow| row.table.id.database.as_str().into()),
        column("table", Text, |row| row.table.id.table.as_str().into()),
        column("engine", Text, |row| row.engine.into()),
        column("is_leader", UInt8, |row| row.status.is_leader.into()),
        column("can_become_leader", UInt8, |row| row.status.can_become_leader.into()),
        column("is_readonly", UInt8, |row| row.status.is_readonly.into()),
        column("is_session_expired", UInt8, |row| row.status.is_session_expired.into()),
        column("zookeeper_path", Text, |row| row.replica.definition().path.as_str().into()),
        column("replica_name", Text, |row| row.replica.definition().name.as_str().into()),
        column("replica_path", Text, |row| {
            format!("{}/replicas/{}", row.replica.definition().path, row.replica.definition().name).into()
        }),
        column("queue_size", UInt32, |row| (row.status.queue_size as u64).into()),
        column("inserts_in_queue", UInt32, |row| (row.status.inserts_in_queue as u64).into()),
        column("merges_in_queue", UInt32, |row| (row.status.merges_in_queue as u64).into()),
        column("part_mutations_in_queue", UInt32, |row| (row.status.part_mutations_in_queue as u64).into()),
        column("log_max_index", UInt64, |row| row.status.log_max_index.into()),
        column("log_pointer", UInt64, |row| row.status.log_pointer.into()),
        column("total_replicas", UInt32, |row| (row.status.total_replicas as u64).into()),
        column("active_replicas", UInt32, |row| (row.status.active_replicas as u64).into()),
        column("last_queue_update_exception", Text, |row| text_or_empty(row.status.last_exception.as_ref())),
    ];
    SystemTable::new("SystemReplicas", list, columns).named("replicas")
}
