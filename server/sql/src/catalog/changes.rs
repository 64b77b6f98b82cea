//! CREATE, REPLACE and DROP.
//!
//! A new table is first a [`Draft`]: it is open, but has no name yet, and a crash removes it. One step on disk then
//! gives it the name (see [`super::store`]).

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rafthouse_types::{Code, Result, bail, error};
use tokio::sync::MutexGuard;
use tokio::time::timeout;

use super::detachment::{find_detached, name_is_detached};
use super::flow::Gate;
use super::place::{Place, check_name};
use super::remains::Remains;
use super::store::{Rewrite, Store};
use super::views::check_listable;
use super::{
    Catalog, DEFAULT_DATABASE, Database, Definition, Detached, Lease, Table, TableId, is_built_in, list,
    unknown_database, unlist,
};
use crate::node::blocking;
use crate::parser::{CreateDatabase, CreateMode, TableKind, quote_identifier};

/// How long a change waits for each step in the keeper: several elections.
pub(super) const KEEPER_TIMEOUT: Duration = Duration::from_secs(15);

/// The right to change the catalog.
pub(super) type Turn<'a> = MutexGuard<'a, ()>;

/// A table that is being created. Dropped unpublished, it is removed in the background.
pub struct Draft {
    catalog: Arc<Catalog>,
    table: Arc<Table>,
    place: Place,
    is_published: bool,
}

impl Draft {
    pub fn lease(&self) -> Lease {
        self.table.lease()
    }

    /// Lets the inserts that begin from now on know of this materialized view. Its gate is shut.
    pub fn take_inserts(&self) -> Gate {
        let gate = Gate::default();
        self.catalog.unlisted.lock().populating.push((self.table.clone(), gate.clone()));
        gate
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.catalog.unlisted.lock().populating.retain(|(view, _)| !view.is(&self.table));
        if !self.is_published {
            self.catalog.add_remains(Remains::of(&self.table, self.place.clone()));
        }
        self.catalog.unlisted.lock().drafts.retain(|draft| !Arc::ptr_eq(draft, &self.table));
    }
}

impl Catalog {
    pub async fn create_database(&self, create: CreateDatabase) -> Result<()> {
        let CreateDatabase { name, if_not_exists, comment, .. } = create;
        check_name(&name)?;
        let _turn = self.begin_change(false).await?;
        if self.has_database(&name) {
            return if if_not_exists { Ok(()) } else { Err(database_exists(&name)) };
        }
        let database = Database { comment, ..Database::default() };
        let stored = database.definition(&name);
        self.on_disk(move |store| store.create_database(&stored.name, &stored.to_string())).await?;
        self.databases.write().insert(name, database);
        Ok(())
    }

    /// Drops the tables one by one, so a crash may leave the database with some of them, each whole.
    pub async fn drop_database(&self, name: &str, if_exists: bool) -> Result<()> {
        if name == DEFAULT_DATABASE || is_built_in(name) {
            bail!(DATABASE_ACCESS_DENIED, "Database {name} cannot be dropped");
        }
        let replicated = self.stored_tables().iter().any(|it| it.id.database == name && it.address().is_some());
        let turn = self.begin_change(replicated).await?;
        if if_exists && !self.has_database(name) {
            return Ok(());
        }
        for table in self.tables_of(name)? {
            self.remove_table(&turn, &table).await?;
        }
        for Detached { table, .. } in self.detached_tables().iter().filter(|it| it.table.id.database == name) {
            self.mark_detached(&table.id, false).await?;
            self.remove_table(&turn, table).await?;
            self.databases.write().entry(name.into()).or_default().detached.remove(&table.id.table);
        }
        let database = name.to_owned();
        self.on_disk(move |store| store.drop_database(&database)).await?;
        self.databases.write().remove(name);
        Ok(())
    }

    /// Whether a CREATE of this table has anything to do.
    pub fn is_wanted(&self, id: &TableId, mode: CreateMode) -> Result<bool> {
        check_writable(id)?;
        check_name(&id.table)?;
        if find_detached(&self.databases.read(), id).is_some() {
            return if mode == CreateMode::IfNotExists { Ok(false) } else { Err(name_is_detached(id)) };
        }
        match (self.table(id), mode) {
            (Ok(_), CreateMode::Create) => Err(table_exists(id)),
            (Ok(_), mode) => Ok(mode.replaces()),
            (Err(_), _) if !self.has_database(&id.database) => Err(unknown_database(&id.database)),
            (Err(missing), CreateMode::Replace) => Err(missing),
            (Err(_), _) => Ok(true),
        }
    }

    /// `queued` is the statement's number in the cluster's DDL queue, if it comes from there.
    pub async fn create_table(self: Arc<Self>, new: Definition, mode: CreateMode, queued: Option<u64>) -> Result<()> {
        let turn = self.begin_change(new.address().is_some()).await?;
        if !self.is_wanted(&new.id, mode)? {
            return Ok(());
        }
        let draft = self.draft(&turn, new).await?;
        self.publish(&turn, draft, mode, queued).await
    }

    /// The first half of a CREATE whose table gets rows before anyone sees it. Other changes go on meanwhile.
    pub async fn begin_create(self: Arc<Self>, new: Definition) -> Result<Draft> {
        let turn = self.begin_change(new.address().is_some()).await?;
        self.draft(&turn, new).await
    }

    pub async fn finish_create(self: Arc<Self>, draft: Draft, mode: CreateMode) -> Result<()> {
        let turn = self.begin_change(false).await?;
        if self.is_wanted(&draft.table.id, mode)? { self.publish(&turn, draft, mode, None).await } else { Ok(()) }
    }

    async fn draft(self: &Arc<Self>, turn: &Turn<'_>, new: Definition) -> Result<Draft> {
        if let Some(address) = new.address() {
            self.free_address(turn, &address).await?;
        }
        let (id, origin, create) = (new.id.clone(), new.origin.clone(), new.create.clone());
        let namesake = |table: &Arc<Table>| table.place.as_ref().filter(|place| place.origin == origin).cloned();
        let (taken, sql) = (self.stored_tables().iter().filter_map(namesake).collect::<Vec<_>>(), create.to_string());
        let place = self.on_disk(move |store| store.begin_create(origin, &taken, &sql)).await?;
        let (opened, may_be_registered) = match new.register(&self.node, KEEPER_TIMEOUT).await {
            Ok(()) => (new.open(self.store.table_dir(&place), &self.node).await, true),
            // Any other error is a refusal, which changed nothing in the keeper.
            Err(cause) => (Err(cause.clone()), cause.code == Code::KEEPER_EXCEPTION),
        };
        if let Err(cause) = opened {
            self.remove_or_defer(turn, Remains::found(place, may_be_registered.then_some(&create))).await;
            return Err(cause);
        }
        let table = Table::new(id, Some(place.clone()), Ok(create), opened);
        self.unlisted.lock().drafts.push(table.clone());
        Ok(Draft { catalog: self.clone(), table, place, is_published: false })
    }

    /// Gives the draft its name, in place of any table that has it. That one's statements run to their end.
    async fn publish(&self, turn: &Turn<'_>, mut draft: Draft, mode: CreateMode, queued: Option<u64>) -> Result<()> {
        let (table, place) = (draft.table.clone(), draft.place.clone());
        let id = table.id.clone();
        check_listable(&self.databases.read(), &table)?;
        let mut replaced = None;
        if mode.replaces() {
            let mut rewrite = Rewrite::default();
            if let Ok(old) = self.table(&id) {
                let (old_place, sql) = old.stored()?;
                rewrite.pending(old_place, Some(&sql));
                replaced = Some(Remains::of(&old, old_place.clone()));
            }
            rewrite.table(&id, Some((&place, &table.stored()?.1)));
            rewrite.pending(&place, None);
            self.rewrite(turn, rewrite, queued).await?;
        } else {
            self.on_disk(move |store| store.finish_create(&place, &id)).await?;
        }
        list(&mut self.databases.write(), table);
        draft.is_published = true;
        match replaced {
            Some(remains) if remains.is_in_use() => self.add_remains(remains),
            Some(remains) => self.remove_or_defer(turn, remains).await,
            None => {}
        }
        Ok(())
    }

    pub async fn drop_table(&self, id: &TableId, kind: TableKind, if_exists: bool) -> Result<()> {
        check_writable(id)?;
        let turn = self.begin_change(self.table(id).is_ok_and(|table| table.address().is_some())).await?;
        match self.table(id) {
            Ok(table) if kind == TableKind::View && !table.has_query() => bail!(INCORRECT_QUERY, "{id} is not a view"),
            Ok(table) => self.remove_table(&turn, &table).await,
            Err(_) if if_exists => Ok(()),
            Err(missing) => Err(missing),
        }
    }

    async fn remove_table(&self, turn: &Turn<'_>, table: &Arc<Table>) -> Result<()> {
        let dropped = table.clone();
        self.on_disk(move |store| store.begin_drop(&dropped.id, dropped.place.as_ref())).await?;
        unlist(&mut self.databases.write(), &table.id);
        if let Some(place) = &table.place {
            self.remove_or_defer(turn, Remains::of(table, place.clone())).await;
        }
        Ok(())
    }

    /// Stops all tables, once the change under way has ended.
    pub async fn close(&self) {
        let _turn = self.turn.lock().await;
        let mut tables = self.tables();
        tables.extend(self.unlisted.lock().tables());
        join_all(tables.iter().map(|table| table.retire())).await;
    }

    /// Waits for the keeper before taking its turn, so that an outage fails the change before it has any effect, and
    /// holds up no other.
    pub(super) async fn begin_change(&self, needs_keeper: bool) -> Result<Turn<'_>> {
        if needs_keeper && !matches!(timeout(KEEPER_TIMEOUT, self.node.cluster.keeper().sync()).await, Ok(Ok(()))) {
            bail!(KEEPER_EXCEPTION, "No quorum of the keeper is in reach; nothing was changed");
        }
        let turn = self.turn.lock().await;
        self.change_begun.notify_one();
        self.node.check_running()?;
        self.on_disk(|store| store.finish_rewrite()).await?;
        Ok(turn)
    }

    /// Changes several files, all or none.
    pub(super) async fn rewrite(&self, _: &Turn<'_>, mut rewrite: Rewrite, queued: Option<u64>) -> Result<()> {
        queued.into_iter().for_each(|number| rewrite.applied(number));
        self.on_disk(move |store| store.begin_rewrite(&rewrite)).await?;
        if queued.is_some() {
            *self.applied.lock() = queued;
        }
        if let Err(cause) = self.on_disk(|store| store.finish_rewrite()).await {
            tracing::warn!(%cause, "a change to the catalog is in its journal, and not yet in its files");
        }
        Ok(())
    }

    pub(super) async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        blocking(move || work(store)).await
    }
}

pub(super) fn table_exists(id: &TableId) -> rafthouse_types::Error {
    error!(TABLE_ALREADY_EXISTS, "Table {id} already exists")
}

pub(super) fn database_exists(name: &str) -> rafthouse_types::Error {
    error!(DATABASE_ALREADY_EXISTS, "Database {} already exists", quote_identifier(name))
}

pub(super) fn check_writable(id: &TableId) -> Result<()> {
    if is_built_in(&id.database) {
        bail!(DATABASE_ACCESS_DENIED, "Tables of the database {} cannot be created or dropped", id.database);
    }
    Ok(())
}
