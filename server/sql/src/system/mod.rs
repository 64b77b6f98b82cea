//! The tables of the database `system`, under ClickHouse's column names and types. A column that we could not fill
//! truthfully is left out.

mod cluster;
mod disks;
mod features;
mod indexes;
mod information;
pub mod mutations;
mod parts;
pub mod processes;
mod storage;
mod tables;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use rafthouse_types::{Column, DataType, Result};

use crate::catalog::{SYSTEM_DATABASE, Table, TableId};
use crate::listing::{ListedColumn, Listing};
use crate::parser::Expr;
use crate::query::ScanExec;
use crate::scope::Scope;
use crate::storage::{Numbers, Read, Storage};

pub fn tables() -> Vec<Arc<Table>> {
    let listed = [
        cluster::clusters(),
        cluster::macros(),
        cluster::zookeeper(),
        indexes::table(),
        disks::disks(),
        disks::storage_policies(),
        mutations::table(),
        processes::processes(),
        processes::query_log(),
        tables::columns(),
        tables::databases(),
        tables::tables(),
        storage::replicas(),
        system_table("numbers", Arc::new(Numbers::ALL)),
        system_table("numbers_mt", Arc::new(Numbers::ALL)),
    ];
    listed.into_iter().chain(parts::all()).chain(features::all()).chain(information::all()).collect()
}

fn parsed_type(name: &str) -> DataType {
    name.parse().expect("a system table's types are valid")
}

type Lister<R> = Box<dyn for<'a> Fn(&'a Read<'a>) -> BoxFuture<'a, Result<Vec<R>>> + Send + Sync>;

/// A table whose rows, of type `R`, are listed anew for each query.
struct SystemTable<R> {
    engine: &'static str,
    listed: Vec<ListedColumn<R>>,
    columns: Vec<Column>,
    keys: Vec<Vec<Expr>>,
    list: Lister<R>,
}

impl<R: Send + 'static> SystemTable<R> {
    fn new(engine: &'static str, list: fn(&Scope) -> Vec<R>, listed: Vec<ListedColumn<R>>) -> Self {
        Self::with_lister(engine, Box::new(move |read| async move { Ok(list(read.scope)) }.boxed()), listed)
    }

    fn with_lister(engine: &'static str, list: Lister<R>, listed: Vec<ListedColumn<R>>) -> Self {
        let columns = listed.iter().map(|listed| listed.column.clone()).collect();
        Self { engine, listed, columns, keys: Vec::new(), list }
    }

    fn named(self, name: &str) -> Arc<Table> {
        system_table(name, Arc::new(self))
    }
}

fn system_table(name: &str, storage: Arc<dyn Storage>) -> Arc<Table> {
    Table::over(TableId::new(SYSTEM_DATABASE, name), storage)
}

#[async_trait]
impl<R: Send + 'static> Storage for SystemTable<R> {
    fn engine(&self) -> &'static str {
        self.engine
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn keys(&self) -> Vec<Vec<Expr>> {
        self.keys.clone()
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let rows = (self.list)(&read).await?;
        let listing = Listing::of(&rows, read.columns.iter().map(|&index| &self.listed[index]))?;
        Ok(ScanExec::plan(read.scope, read.schema, vec![stream::iter([Ok(listing.batch)]).boxed()], rows.len() as u64))
    }
}
