//! This node's databases, tables and views.
//!
//! Look-ups take a brief lock and never wait for a disk or the keeper. Changes run one at a time ([`changes`],
//! [`renames`]), and their futures must be run to the end. The files that make them durable are in [`store`].

mod alterations;
mod backups;
mod changes;
mod defaults;
mod definition;
mod detachment;
mod filler;
mod flow;
mod place;
mod remains;
mod renames;
mod store;
mod table;
mod views;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, stream};
use parking_lot::{Mutex, RwLock};
use rafthouse_types::{Error, Result, bail, error};
use tokio::sync::Notify;

pub use self::alterations::Switch;
pub use self::changes::Draft;
pub use self::defaults::{Defaults, columns_named};
pub use self::definition::{Definition, columns_under, flatten};
pub use self::detachment::Detached;
use self::detachment::list_detached;
pub use self::filler::Filler;
pub use self::flow::Stop;
use self::remains::{Remains, Unlisted};
pub use self::renames::Move;
use self::store::{Store, Stored};
pub use self::table::{Lease, Table, TableId};
use crate::node::{Node, blocking};
use crate::parser::{self, CreateDatabase, CreateTable, Statement};

pub const DEFAULT_DATABASE: &str = "default";
pub const SYSTEM_DATABASE: &str = "system";
/// SQL's standard catalog, which ClickHouse offers in both cases.
pub const INFORMATION_SCHEMAS: [&str; 2] = ["INFORMATION_SCHEMA", "information_schema"];

#[derive(Clone, Default)]
struct Database {
    comment: Option<String>,
    tables: BTreeMap<String, Arc<Table>>,
    detached: BTreeMap<String, Detached>,
    /// The names of its materialized views, by their source.
    materialized: BTreeMap<TableId, BTreeSet<String>>,
}

type Databases = BTreeMap<String, Database>;

pub struct Catalog {
    pub store: Store,
    node: Arc<Node>,
    databases: RwLock<Databases>,
    /// Held for the whole of a change.
    turn: tokio::sync::Mutex<()>,
    unlisted: Mutex<Unlisted>,
    remains_added: Notify,
    change_begun: Notify,
    applied: Mutex<Option<u64>>,
}

impl Catalog {
    /// Opens every stored table, without waiting for the keeper.
    pub async fn open(data_dir: &Path, node: Arc<Node>, system_tables: Vec<Arc<Table>>) -> Result<Self> {
        let store = Store::new(data_dir).with_disks(node.disks.all[1..].iter().map(|disk| &*disk.path));
        let reader = store.clone();
        let contents = blocking(move || reader.load()).await?;
        let mut databases = Databases::from([(DEFAULT_DATABASE.into(), Database::default())]);
        for (name, sql) in contents.databases {
            let Statement::CreateDatabase(create) = parser::parse(sql.as_bytes(), sql.len())?.statement else {
                bail!(CORRUPTED_DATA, "The metadata of database {name} is not a CREATE DATABASE statement");
            };
            databases.entry(name).or_default().comment = create.comment;
        }
        let (detached, attached): (Vec<_>, Vec<_>) =
            contents.tables.into_iter().partition(|stored| contents.detached.contains(&stored.id));
        detached.into_iter().for_each(|stored| list_detached(&mut databases, Detached::found(stored)));
        let opening = stream::iter(attached).map(|stored| open_table(stored, store.clone(), node.clone()));
        let tables: Vec<Arc<Table>> = opening.buffer_unordered(node.cores).collect().await;
        // One that is not open may yet need them.
        if contents.detached.is_empty() && tables.iter().all(|table| table.storage().is_ok()) {
            let own = node.clone();
            blocking(move || own.decisions.forget_all()).await?;
        }
        tables.into_iter().chain(system_tables).for_each(|table| list(&mut databases, table));
        let remains = contents.pending.into_iter().map(|(place, sql)| Remains::found(place, parse(sql).as_ref().ok()));
        Ok(Self {
            store,
            node,
            databases: databases.into(),
            turn: Default::default(),
            unlisted: Unlisted { remains: remains.collect(), ..Unlisted::default() }.into(),
            remains_added: Notify::new(),
            change_begun: Notify::new(),
            applied: contents.applied.into(),
        })
    }

    pub fn has_database(&self, name: &str) -> bool {
        self.databases.read().contains_key(name)
    }

    /// All databases, by name.
    pub fn databases(&self) -> Vec<CreateDatabase> {
        self.databases.read().iter().map(|(name, database)| database.definition(name)).collect()
    }

    pub fn database(&self, name: &str) -> Result<CreateDatabase> {
        Ok(self.databases.read().get(name).ok_or_else(|| unknown_database(name))?.definition(name))
    }

    /// A database's tables, by name.
    pub fn tables_of(&self, name: &str) -> Result<Vec<Arc<Table>>> {
        let databases = self.databases.read();
        let listed = databases.get(name).ok_or_else(|| unknown_database(name))?.tables.values();
        Ok(listed.map(|table| self.current(table)).collect())
    }

    /// All tables, by database and name.
    pub fn tables(&self) -> Vec<Arc<Table>> {
        self.databases
            .read()
            .values()
            .flat_map(|database| database.tables.values())
            .map(|it| self.current(it))
            .collect()
    }

    /// A table for looking at. To touch its files, [`Catalog::lease`] it.
    pub fn table(&self, id: &TableId) -> Result<Arc<Table>> {
        find(&self.databases.read(), id).map(|table| self.current(table))
    }

    pub fn lease(&self, id: &TableId) -> Result<Lease> {
        find(&self.databases.read(), id).map(|table| self.current(table).lease())
    }

    /// Whether this entry of the cluster's DDL queue was the last to rename or replace something here. Run again after
    /// a crash, an EXCHANGE would undo itself.
    pub fn has_applied(&self, queued: u64) -> bool {
        *self.applied.lock() == Some(queued)
    }
}

impl Database {
    fn definition(&self, name: &str) -> CreateDatabase {
        CreateDatabase { name: name.into(), if_not_exists: false, cluster: None, comment: self.comment.clone() }
    }
}

/// Whether the database's tables are the server's own, which no statement changes.
pub fn is_built_in(database: &str) -> bool {
    database == SYSTEM_DATABASE || INFORMATION_SCHEMAS.contains(&database)
}

/// ClickHouse's name for the kind of a database. Clients use EXCHANGE TABLES only in an `Atomic` one.
pub fn database_engine(database: &str) -> &'static str {
    if is_built_in(database) { "Memory" } else { "Atomic" }
}

fn find<'a>(databases: &'a Databases, id: &TableId) -> Result<&'a Arc<Table>> {
    let database = databases.get(&id.database).ok_or_else(|| unknown_database(&id.database))?;
    database.tables.get(&id.table).ok_or_else(|| error!(UNKNOWN_TABLE, "Table {id} does not exist"))
}

fn list(databases: &mut Databases, table: Arc<Table>) {
    unlist(databases, &table.id);
    let database = databases.entry(table.id.database.clone()).or_default();
    if let Some(source) = table.source_id() {
        database.materialized.entry(source).or_default().insert(table.id.table.clone());
    }
    database.tables.insert(table.id.table.clone(), table);
}

fn unlist(databases: &mut Databases, id: &TableId) -> Option<Arc<Table>> {
    let database = databases.get_mut(&id.database)?;
    let table = database.tables.remove(&id.table)?;
    if let Some(Entry::Occupied(mut views)) = table.source_id().map(|source| database.materialized.entry(source)) {
        views.get_mut().remove(&id.table);
        if views.get().is_empty() {
            views.remove();
        }
    }
    Some(table)
}

pub fn unknown_database(name: &str) -> Error {
    error!(UNKNOWN_DATABASE, "Database {} does not exist", parser::quote_identifier(name))
}

fn parse(sql: Result<String>) -> Result<CreateTable> {
    parse_definition(&sql?)
}

pub fn parse_definition(sql: &str) -> Result<CreateTable> {
    match parser::parse(sql.as_bytes(), sql.len())?.statement {
        Statement::CreateTable(create) => Ok(*create),
        _ => Err(error!(CORRUPTED_DATA, "Its metadata is not a CREATE TABLE statement")),
    }
}

async fn open_table(stored: Stored, store: Store, node: Arc<Node>) -> Arc<Table> {
    let Stored { id, place, sql } = stored;
    let mut create = parse(sql);
    let opened = async {
        let listed = create.clone()?;
        let place = place.as_ref().expect("a file that can be read gives a place");
        let open = async |create| {
            Definition::restore(place.origin.clone(), create, &node)?.open(store.table_dir(place), &node).await
        };
        let opened = open(listed.clone()).await?;
        let revision = opened.storage.tree().map(|tree| tree.table.schema().revision());
        let Some(revision) = revision.filter(|revision| revision.number > 0) else { return Ok(opened) };
        // The part log decides an ALTER, and a crash may have come before the file was written.
        let latest = CreateTable { name: listed.name.clone(), ..parse_definition(&revision.definition)? };
        if latest.to_string() == listed.to_string() {
            return Ok(opened);
        }
        opened.storage.close().await;
        create = Ok(latest.clone());
        open(latest).await
    };
    let opened = opened.await.inspect_err(|cause| tracing::error!(table = %id, %cause, "cannot open the table"));
    Table::new(id, place, create, opened)
}
