//! A table in the catalog, and the leases that keep DROP from deleting files under a running statement.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use rafthouse_types::{Error, Result, error};
use tokio_util::sync::{CancellationToken, WaitForCancellationFuture};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::defaults::Defaults;
use super::place::Place;
use crate::parser::{ColumnDefinition, CreateTable, TableEngine, TableName};
use crate::storage::{Memory, ReplicaAddress, Storage};

/// The database of a temporary table is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableId {
    pub database: String,
    pub table: String,
}

impl TableId {
    pub fn new(database: impl Into<String>, table: impl Into<String>) -> Self {
        Self { database: database.into(), table: table.into() }
    }

    /// A stored definition names each table with its database.
    fn of_stored(name: &TableName) -> Option<Self> {
        Some(Self::new(name.database.as_ref()?, &name.table))
    }

    pub fn is_temporary(&self) -> bool {
        self.database.is_empty()
    }

    pub fn to_name(&self) -> TableName {
        TableName { database: (!self.is_temporary()).then(|| self.database.clone()), table: self.table.clone() }
    }
}

impl fmt::Display for TableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_name().fmt(f)
    }
}

#[derive(Clone)]
pub struct Opened {
    pub storage: Arc<dyn Storage>,
    pub defaults: Arc<Defaults>,
}

/// A table that could not be read or opened is still listed and can be dropped. Any other use gives the cause.
pub struct Table {
    pub id: TableId,
    /// `None` if the table is not stored, or if its metadata cannot be read.
    pub place: Option<Place>,
    definition: Result<CreateTable>,
    opened: Result<Opened>,
    leases: TaskTracker,
    /// The inserts that have begun since a materialized view of the table last began to be populated.
    inserts: Arc<Mutex<TaskTracker>>,
    retiring: CancellationToken,
    /// Held while the definition is changed, or a mutation is written against it.
    pub altering: Arc<tokio::sync::Mutex<()>>,
}

pub struct Lease {
    pub table: Arc<Table>,
    _token: TaskTrackerToken,
}

impl Table {
    pub(super) fn new(
        id: TableId,
        place: Option<Place>,
        definition: Result<CreateTable>,
        opened: Result<Opened>,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            place,
            definition,
            opened,
            leases: TaskTracker::new(),
            inserts: Arc::default(),
            retiring: CancellationToken::new(),
            altering: Arc::default(),
        })
    }

    /// A table that is not stored, defined by a storage that is already there.
    pub fn over(id: TableId, storage: Arc<dyn Storage>) -> Arc<Self> {
        let columns: Vec<_> = storage.columns().iter().cloned().map(Into::into).collect();
        let defaults = Defaults::analyze(&columns, &Default::default());
        Self::declared(id, storage, columns, defaults)
    }

    /// The same, with columns that may have defaults.
    pub fn declared(
        id: TableId,
        storage: Arc<dyn Storage>,
        columns: Vec<ColumnDefinition>,
        defaults: Result<Defaults>,
    ) -> Arc<Self> {
        let create = CreateTable {
            columns,
            engine: Some(TableEngine::named(storage.engine())),
            ..CreateTable::named(id.to_name())
        };
        Self::new(id, None, Ok(create), defaults.map(|defaults| Opened { storage, defaults: Arc::new(defaults) }))
    }

    /// The same table under another name. The two share their storage and their leases.
    pub(super) fn renamed(&self, id: TableId) -> Arc<Self> {
        let definition = self.definition.clone().map(|create| CreateTable { name: id.to_name(), ..create });
        self.successor(id, definition, self.opened.clone())
    }

    /// The same table under another definition.
    pub(super) fn altered(&self, definition: CreateTable, opened: Opened) -> Arc<Self> {
        self.successor(self.id.clone(), Ok(definition), Ok(opened))
    }

    /// What is kept of it while it is detached. Any use of its storage gives `cause`.
    pub(super) fn closed(&self, cause: Error) -> Arc<Self> {
        self.successor(self.id.clone(), self.definition.clone(), Err(cause))
    }

    fn successor(&self, id: TableId, definition: Result<CreateTable>, opened: Result<Opened>) -> Arc<Self> {
        let (leases, retiring, altering) = (self.leases.clone(), self.retiring.clone(), self.altering.clone());
        let (place, inserts) = (self.place.clone(), self.inserts.clone());
        Arc::new(Self { id, place, definition, opened, leases, inserts, retiring, altering })
    }

    /// The table as it would be with only these rows, which have all its stored columns.
    pub fn holding(&self, rows: Vec<RecordBatch>) -> Result<Arc<Self>> {
        Ok(self.imagined(self.definition()?.clone(), self.usable(&self.opened)?.defaults.clone(), rows))
    }

    /// As [`Self::holding`], under another definition.
    pub fn imagined(&self, definition: CreateTable, defaults: Arc<Defaults>, rows: Vec<RecordBatch>) -> Arc<Self> {
        let storage = Arc::new(Memory::new(defaults.stored_columns(), rows));
        self.altered(definition, Opened { storage, defaults })
    }

    /// Whether the two are one table, under whatever names and definitions.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.altering, &other.altering)
    }

    /// What its metadata file holds.
    pub(super) fn stored(&self) -> Result<(&Place, String)> {
        let sql = self.definition()?.to_string();
        Ok((self.place.as_ref().ok_or_else(|| error!(LOGICAL_ERROR, "Table {} is not stored", self.id))?, sql))
    }

    pub fn is_view(&self) -> bool {
        self.definition.as_ref().is_ok_and(|create| create.view_query().is_some())
    }

    /// Whether it is a view of either kind.
    pub fn has_query(&self) -> bool {
        self.definition.as_ref().is_ok_and(|create| create.query().is_some())
    }

    /// Of a materialized view, the table whose inserts it takes.
    pub fn source_id(&self) -> Option<TableId> {
        TableId::of_stored(self.definition.as_ref().ok()?.materialized()?.source()?)
    }

    /// Of a materialized view, the table after its `TO`.
    pub fn target_id(&self) -> Option<TableId> {
        TableId::of_stored(self.definition.as_ref().ok()?.target()?)
    }

    /// `None` for a table that is not replicated.
    pub fn address(&self) -> Option<ReplicaAddress> {
        self.definition.as_ref().ok().and_then(ReplicaAddress::of)
    }

    pub fn definition(&self) -> Result<&CreateTable> {
        self.usable(&self.definition)
    }

    pub fn storage(&self) -> Result<&Arc<dyn Storage>> {
        Ok(&self.usable(&self.opened)?.storage)
    }

    pub fn defaults(&self) -> Result<&Defaults> {
        Ok(&self.usable(&self.opened)?.defaults)
    }

    fn usable<'a, T>(&self, part: &'a Result<T>) -> Result<&'a T> {
        part.as_ref().map_err(|cause| cause.clone().context(format_args!("Table {} could not be opened", self.id)))
    }

    /// Only the catalog may call this, and only while it lists or drafts the table: otherwise `retire` could miss the lease.
    pub(super) fn lease(self: &Arc<Self>) -> Lease {
        Lease { table: self.clone(), _token: self.leases.token() }
    }

    /// Counts an insert as running. It does not keep the table's files.
    pub(super) fn lease_for_insert(self: &Arc<Self>) -> Lease {
        Lease { table: self.clone(), _token: self.inserts.lock().token() }
    }

    /// Waits for the inserts that are running now, and for no later one.
    pub async fn earlier_inserts_ended(&self) {
        let earlier = {
            let mut inserts = self.inserts.lock();
            let earlier = std::mem::take(&mut *inserts);
            // Whoever waits next also waits for these.
            let inherited = earlier.clone();
            inserts.spawn(async move { inherited.wait().await });
            earlier
        };
        earlier.close();
        earlier.wait().await;
    }

    pub(super) fn is_leased(&self) -> bool {
        !self.leases.is_empty()
    }

    /// Resolves once the table is being dropped or closed.
    pub fn retiring(&self) -> WaitForCancellationFuture<'_> {
        self.retiring.cancelled()
    }

    /// Interrupts the table's statements and stops its engine. On return nothing touches its files any more.
    pub(super) async fn retire(&self) {
        self.retiring.cancel();
        if let Ok(opened) = &self.opened {
            opened.storage.close().await;
        }
        self.leases.close();
        self.leases.wait().await;
    }
}
