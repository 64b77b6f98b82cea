//! CREATE and DROP, one at a time. Their futures must be run to the end.
//!
//! One rename decides each change to a table (see [`super::store`]). What a failed CREATE or a DROP leaves, on disk
//! and in the keeper, is removed at once if possible and otherwise in the background, also after a restart.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rafthouse_types::{Code, Result, bail, error};
use tokio::sync::MutexGuard;
use tokio::time::{sleep, timeout};

use super::{Catalog, DEFAULT_DATABASE, Definition, SYSTEM_DATABASE, Store, Table, TableId, unknown_database};
use crate::node::blocking;
use crate::parser::{CreateDatabase, CreateTable, quote_identifier};
use crate::storage::ReplicaAddress;

/// How long a change waits for each step in the keeper: several elections.
const KEEPER_TIMEOUT: Duration = Duration::from_secs(15);

const REMOVAL_RETRY_DELAY: Duration = Duration::from_secs(5);

/// What may be left of a table that does not exist.
pub struct Remains {
    id: TableId,
    replica: Option<ReplicaAddress>,
}

impl Remains {
    pub fn new(id: TableId, create: Option<&CreateTable>) -> Self {
        Self { id, replica: create.and_then(ReplicaAddress::of) }
    }

    fn of(table: &Table) -> Self {
        Self::new(table.id.clone(), table.definition().ok())
    }

    fn same_replica(&self, other: &Self) -> bool {
        self.replica.is_some() && self.replica == other.replica
    }
}

type Changes<'a> = MutexGuard<'a, Vec<Remains>>;

impl Catalog {
    pub async fn create_database(&self, name: &str, if_not_exists: bool) -> Result<()> {
        let _changes = self.begin_change(false).await?;
        if self.has_database(name) {
            let taken = error!(DATABASE_ALREADY_EXISTS, "Database {} already exists", quote_identifier(name));
            return if if_not_exists { Ok(()) } else { Err(taken) };
        }
        let create = CreateDatabase { name: name.into(), if_not_exists: false, cluster: None };
        self.on_disk(move |store| store.create_database(&create.name, &create.to_string())).await?;
        self.databases.write().insert(name.into(), BTreeMap::new());
        Ok(())
    }

    /// Drops the tables one by one, so a crash may leave the database with some of them, each whole.
    pub async fn drop_database(&self, name: &str, if_exists: bool) -> Result<()> {
        if [DEFAULT_DATABASE, SYSTEM_DATABASE].contains(&name) {
            bail!(DATABASE_ACCESS_DENIED, "Database {name} cannot be dropped");
        }
        let replicated = self.tables_of(name).is_ok_and(|tables| tables.iter().any(|table| is_replicated(table)));
        let mut changes = self.begin_change(replicated).await?;
        if if_exists && !self.has_database(name) {
            return Ok(());
        }
        for table in self.tables_of(name)? {
            self.remove_table(&mut changes, &table).await?;
        }
        let database = name.to_owned();
        self.on_disk(move |store| store.drop_database(&database)).await?;
        self.databases.write().remove(name);
        Ok(())
    }

    /// Whether a CREATE of this table has anything to do.
    pub fn is_wanted(&self, id: &TableId, if_not_exists: bool) -> Result<bool> {
        check_writable(id)?;
        match self.databases.read().get(&id.database).map(|tables| tables.contains_key(&id.table)) {
            None => Err(unknown_database(&id.database)),
            Some(true) if !if_not_exists => bail!(TABLE_ALREADY_EXISTS, "Table {id} already exists"),
            Some(exists) => Ok(!exists),
        }
    }

    pub async fn create_table(&self, definition: Definition, if_not_exists: bool) -> Result<()> {
        let id = definition.id.clone();
        let mut remains = Remains::new(id.clone(), Some(&definition.create));
        let mut changes = self.begin_change(remains.replica.is_some()).await?;
        if !self.is_wanted(&id, if_not_exists)? {
            return Ok(());
        }
        self.make_room(&mut changes, &remains).await?;
        let (pending, sql) = (id.clone(), definition.create.to_string());
        self.on_disk(move |store| store.begin_create(&pending, &sql)).await?;
        let outcome = match definition.register(&self.node, KEEPER_TIMEOUT).await {
            Ok(()) => self.install(definition).await,
            Err(cause) => {
                // Any other error is a refusal, which changed nothing in the keeper.
                remains.replica.take_if(|_| cause.code != Code::KEEPER_EXCEPTION);
                Err(cause)
            }
        };
        if outcome.is_err() {
            self.remove_or_defer(&mut changes, remains).await;
        }
        outcome
    }

    /// Makes sure that no other table, living or not, has the new one's name or replica.
    async fn make_room(&self, changes: &mut Changes<'_>, new: &Remains) -> Result<()> {
        if let Some(replica) = &new.replica
            && let Some(other) = self.tables().iter().find(|table| Remains::of(table).same_replica(new))
        {
            bail!(REPLICA_ALREADY_EXISTS, "Replica {replica} already exists: it is table {}", other.id);
        }
        while let Some(index) = changes.iter().position(|old| old.id == new.id || old.same_replica(new)) {
            let doing = format!("Cannot remove what is left of the earlier table {}", changes[index].id);
            self.remove(&changes[index]).await.map_err(|cause| cause.context(doing))?;
            changes.swap_remove(index);
        }
        Ok(())
    }

    async fn install(&self, definition: Definition) -> Result<()> {
        let (id, create) = (definition.id.clone(), definition.create.clone());
        let opened = definition.open(self.store.table_dir(&id), &self.node).await?;
        let table = Table::new(id.clone(), Ok(create), Ok(opened));
        if let Err(cause) = self.on_disk(move |store| store.finish_create(&id)).await {
            table.retire().await;
            return Err(cause);
        }
        self.databases.write().entry(table.id.database.clone()).or_default().insert(table.id.table.clone(), table);
        Ok(())
    }

    pub async fn drop_table(&self, id: &TableId, if_exists: bool) -> Result<()> {
        check_writable(id)?;
        let mut changes = self.begin_change(self.table(id).is_ok_and(|table| is_replicated(&table))).await?;
        match self.table(id) {
            Ok(table) => self.remove_table(&mut changes, &table).await,
            Err(_) if if_exists => Ok(()),
            Err(missing) => Err(missing),
        }
    }

    async fn remove_table(&self, changes: &mut Changes<'_>, table: &Table) -> Result<()> {
        let id = table.id.clone();
        self.on_disk(move |store| store.begin_drop(&id)).await?;
        if let Some(tables) = self.databases.write().get_mut(&table.id.database) {
            tables.remove(&table.id.table);
        }
        table.retire().await;
        self.remove_or_defer(changes, Remains::of(table)).await;
        Ok(())
    }

    async fn remove_or_defer(&self, changes: &mut Changes<'_>, remains: Remains) {
        if let Err(cause) = self.remove(&remains).await {
            tracing::warn!(table = %remains.id, %cause, "cannot yet remove what is left of the table");
            changes.push(remains);
            self.remains_added.notify_one();
        }
    }

    async fn remove(&self, remains: &Remains) -> Result<()> {
        if let Some(replica) = &remains.replica {
            self.node.cluster.drop_replica(&replica.path, &replica.name, KEEPER_TIMEOUT).await?;
        }
        let id = remains.id.clone();
        self.on_disk(move |store| store.remove_pending(&id)).await
    }

    /// Removes remains as they appear. Never returns; may be dropped when the catalog is about to close.
    pub async fn sweep(self: Arc<Self>) {
        loop {
            let ids: Vec<_> = self.changes.lock().await.iter().map(|remains| remains.id.clone()).collect();
            if ids.is_empty() {
                self.remains_added.notified().await;
                continue;
            }
            // Without a quorum each removal would hold up CREATE and DROP until its timeout.
            if self.node.cluster.keeper().sync().await.is_err() {
                sleep(REMOVAL_RETRY_DELAY).await;
                continue;
            }
            for id in ids {
                let mut changes = self.changes.lock().await;
                if let Some(index) = changes.iter().position(|remains| remains.id == id) {
                    let remains = changes.swap_remove(index);
                    self.remove_or_defer(&mut changes, remains).await;
                }
            }
            sleep(REMOVAL_RETRY_DELAY).await;
        }
    }

    /// Stops all tables, once the change under way has ended.
    pub async fn close(&self) {
        let _changes = self.changes.lock().await;
        let tables = self.tables();
        join_all(tables.iter().map(|table| table.retire())).await;
    }

    /// Waits for the keeper before taking its turn, so that an outage fails the change before it has any effect, and
    /// holds up no other.
    async fn begin_change(&self, needs_keeper: bool) -> Result<Changes<'_>> {
        if needs_keeper && !matches!(timeout(KEEPER_TIMEOUT, self.node.cluster.keeper().sync()).await, Ok(Ok(()))) {
            bail!(KEEPER_EXCEPTION, "No quorum of the keeper is in reach; nothing was changed");
        }
        let changes = self.changes.lock().await;
        self.node.check_running()?;
        Ok(changes)
    }

    async fn on_disk(&self, work: impl FnOnce(Store) -> Result<()> + Send + 'static) -> Result<()> {
        let store = self.store.clone();
        blocking(move || work(store)).await
    }
}

fn is_replicated(table: &Table) -> bool {
    Remains::of(table).replica.is_some()
}

fn check_writable(id: &TableId) -> Result<()> {
    if id.database == SYSTEM_DATABASE {
        bail!(DATABASE_ACCESS_DENIED, "Tables of the database system cannot be created or dropped");
    }
    Ok(())
}
