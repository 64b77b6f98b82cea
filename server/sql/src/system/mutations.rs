//! `system.mutations`: a row for each command of each mutation.

use std::sync::Arc;

use rafthouse_mergetree::{Failure, MutationStatus};
use rafthouse_replication::MutationProgress;
use rafthouse_types::DataType::{self, DateTime, Int64, String as Text, UInt8};
use rafthouse_types::Value;

use super::SystemTable;
use crate::catalog::{Table, TableId};
use crate::listing::{ListedColumn, column, text_or_empty};
use crate::scope::Scope;
use crate::storage::Storage;

pub struct MutationRow {
    pub table: TableId,
    pub storage: Arc<dyn Storage>,
    pub mutation: Arc<MutationProgress>,
    command: usize,
}

impl MutationRow {
    pub fn command(&self) -> &str {
        &self.mutation.status.commands[self.command].text
    }

    fn failure(&self) -> Option<&Failure> {
        self.mutation.status.failure.as_ref()
    }
}

pub fn mutation_rows(scope: &Scope) -> Vec<MutationRow> {
    let mut rows = Vec::new();
    for table in scope.engine.catalog.tables() {
        let Ok(storage) = table.storage() else { continue };
        for mutation in mutations_of(&**storage).into_iter().map(Arc::new) {
            let row = |command| MutationRow {
                table: table.id.clone(),
                storage: storage.clone(),
                mutation: mutation.clone(),
                command,
            };
            rows.extend((0..mutation.status.commands.len()).map(row));
        }
    }
    rows
}

fn mutations_of(storage: &dyn Storage) -> Vec<MutationProgress> {
    if let Some(replica) = storage.replica() {
        return replica
            .mutations()
            .inspect_err(|cause| tracing::warn!(%cause, "cannot list mutations"))
            .unwrap_or_default();
    }
    let progress = |status: MutationStatus| MutationProgress {
        id: format!("mutation_{}.txt", status.number),
        // One counter numbers the blocks of all partitions.
        block_numbers: [(String::new(), status.number)].into(),
        is_done: status.parts_to_do.is_empty(),
        status,
    };
    storage.unreplicated().iter().flat_map(|tree| tree.table.mutations()).map(progress).collect()
}

pub fn mutation_columns() -> Vec<ListedColumn<MutationRow>> {
    vec![
        column("database", Text, |row: &MutationRow| row.table.database.as_str().into()),
        column("table", Text, |row| row.table.table.as_str().into()),
        column("mutation_id", Text, |row| row.mutation.id.as_str().into()),
        column("command", Text, |row| row.command().into()),
        column("create_time", DateTime(None), |row| row.mutation.status.created.into()),
        column("block_numbers.partition_id", DataType::array(Text), |row| {
            Value::List(row.mutation.block_numbers.keys().map(|id| id.as_str().into()).collect())
        }),
        column("block_numbers.number", DataType::array(Int64), |row| {
            Value::List(row.mutation.block_numbers.values().map(|&number| number.into()).collect())
        }),
        column("parts_to_do_names", DataType::array(Text), |row| {
            Value::List(row.mutation.status.parts_to_do.iter().map(|name| name.to_string().into()).collect())
        }),
        column("parts_to_do", Int64, |row| (row.mutation.status.parts_to_do.len() as u64).into()),
        column("is_done", UInt8, |row| row.mutation.is_done.into()),
        // A killed mutation is forgotten at once.
        column("is_killed", UInt8, |_| false.into()),
        column("latest_failed_part", Text, |row| text_or_empty(row.failure().map(|failure| &failure.part))),
        column("latest_fail_time", DateTime(None), |row| row.failure().map_or(0, |failure| failure.time).into()),
        column("latest_fail_reason", Text, |row| text_or_empty(row.failure().map(|failure| &failure.cause))),
        column("latest_fail_error_code_name", Text, |row| text_or_empty(row.failure().map(|it| it.cause.code.name))),
    ]
}

pub fn table() -> Arc<Table> {
    SystemTable::new("SystemMutations", mutation_rows, mutation_columns()).named("mutations")
}
