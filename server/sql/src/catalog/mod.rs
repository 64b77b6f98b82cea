//! This node's databases and tables.
//!
//! Look-ups take a brief lock and never wait for a disk or the keeper. Changes are in [`changes`], and the files that
//! make them durable in [`store`].

mod changes;
mod defaults;
mod definition;
mod store;
mod table;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, stream};
use parking_lot::RwLock;
use rafthouse_types::{Error, Result, error};
use tokio::sync::{Mutex, Notify};

use self::changes::Remains;
pub use self::defaults::{Defaults, Filler, columns_named};
pub use self::definition::Definition;
pub use self::store::Store;
use self::store::Stored;
pub use self::table::{Lease, Opened, Table, TableId};
use crate::node::{Node, blocking};
use crate::parser::{self, CreateTable, Statement};

pub const DEFAULT_DATABASE: &str = "default";
pub const SYSTEM_DATABASE: &str = "system";

type Databases = BTreeMap<String, BTreeMap<String, Arc<Table>>>;

pub struct Catalog {
    pub store: Store,
    node: Arc<Node>,
    databases: RwLock<Databases>,
    /// Held for the whole of a change. Lists what is left to remove of tables that no longer exist.
    changes: Mutex<Vec<Remains>>,
    remains_added: Notify,
}

impl Catalog {
    /// Opens every stored table, without waiting for the keeper.
    pub async fn open(data_dir: &Path, node: Arc<Node>, system_tables: Vec<Arc<Table>>) -> Result<Self> {
        let store = Store::new(data_dir);
        let reader = store.clone();
        let contents = blocking(move || reader.load()).await?;
        let built_in = [DEFAULT_DATABASE, SYSTEM_DATABASE].map(String::from);
        let mut databases: Databases =
            contents.databases.into_iter().chain(built_in).map(|name| (name, BTreeMap::new())).collect();
        let opening = stream::iter(contents.tables).map(|stored| open_table(stored, store.clone(), node.clone()));
        let tables: Vec<_> = opening.buffer_unordered(node.cores).collect().await;
        for table in tables.into_iter().chain(system_tables) {
            databases.entry(table.id.database.clone()).or_default().insert(table.id.table.clone(), table);
        }
        let remains =
            contents.pending.into_iter().map(|stored| Remains::new(stored.id, parse(stored.sql).as_ref().ok()));
        let changes = Mutex::new(remains.collect());
        Ok(Self { store, node, databases: RwLock::new(databases), changes, remains_added: Notify::new() })
    }

    pub fn has_database(&self, name: &str) -> bool {
        self.databases.read().contains_key(name)
    }

    pub fn database_names(&self) -> Vec<String> {
        self.databases.read().keys().cloned().collect()
    }

    /// A database's tables, by name.
    pub fn tables_of(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        Ok(self.databases.read().get(database).ok_or_else(|| unknown_database(database))?.values().cloned().collect())
    }

    /// All tables, by database and name.
    pub fn tables(&self) -> Vec<Arc<Table>> {
        self.databases.read().values().flat_map(BTreeMap::values).cloned().collect()
    }

    /// A table for looking at. To touch its files, [`Catalog::lease`] it.
    pub fn table(&self, id: &TableId) -> Result<Arc<Table>> {
        find(&self.databases.read(), id).cloned()
    }

    pub fn lease(&self, id: &TableId) -> Result<Lease> {
        find(&self.databases.read(), id).map(Table::lease)
    }
}

fn find<'a>(databases: &'a Databases, id: &TableId) -> Result<&'a Arc<Table>> {
    let tables = databases.get(&id.database).ok_or_else(|| unknown_database(&id.database))?;
    tables.get(&id.table).ok_or_else(|| error!(UNKNOWN_TABLE, "Table {id} does not exist"))
}

pub fn unknown_database(name: &str) -> Error {
    error!(UNKNOWN_DATABASE, "Database {} does not exist", parser::quote_identifier(name))
}

fn parse(sql: Result<Vec<u8>>) -> Result<CreateTable> {
    let sql = sql?;
    match parser::parse(&sql, sql.len())?.statement {
        Statement::CreateTable(create) => Ok(*create),
        _ => Err(error!(CORRUPTED_DATA, "Its metadata is not a CREATE TABLE statement")),
    }
}

async fn open_table(stored: Stored, store: Store, node: Arc<Node>) -> Arc<Table> {
    let Stored { id, sql } = stored;
    let create = parse(sql);
    let opened = async {
        let dir = store.table_dir(&id);
        let definition = Definition::restore(id.clone(), create.clone()?, &node)?;
        definition.open(dir, &node).await
    };
    let opened = opened.await.inspect_err(|cause| tracing::error!(table = %id, %cause, "cannot open the table"));
    Table::new(id, create, opened)
}
