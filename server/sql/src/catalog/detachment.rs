//! DETACH TABLE and ATTACH TABLE. A detached table is closed and hidden, and keeps its name, its files and its replica.

use std::sync::Arc;

use rafthouse_types::{Error, Result, bail, error};

use super::changes::{check_writable, table_exists};
use super::store::Stored;
use super::views::check_listable;
use super::{Catalog, Databases, Table, TableId, list, open_table, parse, unlist};
use crate::parser::TableKind;

#[derive(Clone)]
pub struct Detached {
    pub table: Arc<Table>,
    /// Whether it stays detached when the server starts.
    pub is_permanent: bool,
}

pub(super) fn find_detached<'a>(databases: &'a Databases, id: &TableId) -> Option<&'a Detached> {
    databases.get(&id.database)?.detached.get(&id.table)
}

pub(super) fn list_detached(databases: &mut Databases, detached: Detached) {
    let TableId { database, table } = detached.table.id.clone();
    databases.entry(database).or_default().detached.insert(table, detached);
}

pub(super) fn name_is_detached(id: &TableId) -> Error {
    error!(TABLE_ALREADY_EXISTS, "Table {id} already exists, and is detached")
}

impl Detached {
    pub(super) fn found(Stored { id, place, sql }: Stored) -> Self {
        let closed = Err(name_is_detached(&id));
        Self { table: Table::new(id, place, parse(sql), closed), is_permanent: true }
    }
}

impl Catalog {
    /// By database and name.
    pub fn detached_tables(&self) -> Vec<Detached> {
        self.databases.read().values().flat_map(|database| database.detached.values()).cloned().collect()
    }

    /// All the tables that have a place or a replica of their own, attached or not.
    pub fn stored_tables(&self) -> Vec<Arc<Table>> {
        self.tables().into_iter().chain(self.detached_tables().into_iter().map(|detached| detached.table)).collect()
    }

    /// Interrupts the table's statements, and returns once nothing touches its files.
    pub async fn detach_table(&self, id: &TableId, kind: TableKind, if_exists: bool, is_permanent: bool) -> Result<()> {
        check_writable(id)?;
        let _turn = self.begin_change(false).await?;
        let table = match self.table(id) {
            Ok(table) if kind == TableKind::View && !table.has_query() => bail!(INCORRECT_QUERY, "{id} is not a view"),
            Err(_) if if_exists => return Ok(()),
            found => found?,
        };
        if is_permanent {
            self.mark_detached(id, true).await?;
        }
        {
            let mut databases = self.databases.write();
            unlist(&mut databases, id);
            list_detached(&mut databases, Detached { table: table.closed(name_is_detached(id)), is_permanent });
        }
        table.retire().await;
        Ok(())
    }

    /// Opens the table from its files, as a start would. If that fails, it stays detached.
    pub async fn attach_table(&self, id: &TableId, if_not_exists: bool) -> Result<()> {
        let _turn = self.begin_change(false).await?;
        self.database(&id.database)?;
        if self.table(id).is_ok() {
            return if if_not_exists { Ok(()) } else { Err(table_exists(id)) };
        }
        if find_detached(&self.databases.read(), id).is_none() {
            bail!(CANNOT_GET_CREATE_TABLE_QUERY, "There is no detached table {id}");
        }
        let wanted = id.clone();
        let stored = self.on_disk(move |store| Ok(store.read_table(wanted))).await?;
        let table = open_table(stored, self.store.clone(), self.node.clone()).await;
        table.storage()?;
        let mut outcome = check_listable(&self.databases.read(), &table);
        if outcome.is_ok() {
            outcome = self.mark_detached(id, false).await;
        }
        if let Err(cause) = outcome {
            table.retire().await;
            return Err(cause);
        }
        let mut databases = self.databases.write();
        databases.entry(id.database.clone()).or_default().detached.remove(&id.table);
        list(&mut databases, table);
        Ok(())
    }

    pub(super) async fn mark_detached(&self, id: &TableId, is_detached: bool) -> Result<()> {
        let id = id.clone();
        self.on_disk(move |store| store.mark_detached(&id, is_detached)).await
    }
}
