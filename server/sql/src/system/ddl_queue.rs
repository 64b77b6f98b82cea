//! `system.distributed_ddl_queue`: the ON CLUSTER statements that the keeper still has, with a row for each host.

use std::sync::Arc;

use futures::FutureExt;
use rafthouse_replication::{DdlProgress, HostStatus};
use rafthouse_types::DataType::{DateTime, String as Text, UInt16, UInt64};
use rafthouse_types::{Result, Value};

use super::cluster::current_tree;
use super::{SystemTable, parsed_type, seconds};
use crate::catalog::Table;
use crate::listing::column;
use crate::storage::Read;

type Row = (Arc<DdlProgress>, HostStatus);

async fn rows(read: &Read<'_>) -> Result<Vec<Row>> {
    let entries = DdlProgress::read_all(&current_tree(read.scope).await)?.into_iter().map(Arc::new);
    Ok(entries.flat_map(|entry| entry.hosts.clone().into_iter().map(move |host| (entry.clone(), host))).collect())
}

fn status(host: &HostStatus) -> Value {
    Value::Int(if host.outcome.is_some() { 2 } else { host.is_running.into() })
}

pub fn table() -> Arc<Table> {
    let statuses = "Nullable(Enum8('Inactive' = 0, 'Active' = 1, 'Finished' = 2, 'Removing' = 3, 'Unknown' = 4))";
    let columns = vec![
        column("entry", Text, |(entry, _): &Row| entry.name.as_str().into()),
        column("cluster", Text, |(entry, _)| entry.cluster.as_str().into()),
        column("query", Text, |(entry, _)| entry.sql.as_str().into()),
        column("query_create_time", DateTime(None), |(entry, _)| seconds(entry.queued_ms)),
        column("host", Text.nullable(), |(_, host)| host.member.host.as_str().into()),
        column("port", UInt16.nullable(), |(_, host)| host.member.tcp_port.into()),
        column("status", parsed_type(statuses), |(_, host)| status(host)),
        column("exception_code", UInt16.nullable(), |(_, host)| {
            host.outcome.as_ref().map(|it| it.as_ref().map_or_else(|error| error.code.number, |()| 0)).into()
        }),
        column("exception_text", Text.nullable(), |(_, host)| {
            host.outcome.as_ref().map(|it| it.as_ref().map_or_else(|error| error.message.as_str(), |()| "")).into()
        }),
        column("query_finish_time", DateTime(None).nullable(), |(_, host)| host.finished_ms.map(seconds).into()),
        column("query_duration_ms", UInt64.nullable(), |(entry, host)| {
            host.finished_ms.map(|finished| (finished - entry.queued_ms).max(0) as u64).into()
        }),
    ];
    SystemTable::with_lister("SystemDDLWorkerQueue", Box::new(|read| rows(read).boxed()), columns)
        .named("distributed_ddl_queue")
}
