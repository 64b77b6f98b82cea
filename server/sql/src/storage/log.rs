//! The engines TinyLog, Log and StripeLog, which are one: a MergeTree without keys, read in the order of its inserts.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, stream};
use rafthouse_mergetree::{ScanFilter, ScanTask};
use rafthouse_types::{Column, Result};

use super::merge_tree::MERGE_TREE;
use super::{Blueprint, Change, MergeTree, Read, Storage, Writer};
use crate::parser::{CreateTable, Expr, TableEngine};
use crate::query::ScanExec;
use crate::scope::Scope;
use crate::settings::Settings;

pub const LOGS: [&str; 3] = ["Log", "StripeLog", "TinyLog"];

#[derive(Clone)]
pub struct Log {
    pub engine: &'static str,
    pub tree: Arc<dyn Storage>,
}

/// The definition of the table that keeps a log's rows.
pub fn tree_definition(log: &CreateTable) -> CreateTable {
    let (engine, order_by) = (Some(TableEngine::named(MERGE_TREE)), Some(Expr::call("tuple", Vec::new())));
    CreateTable { engine, order_by, ..log.clone() }
}

#[async_trait]
impl Storage for Log {
    fn engine(&self) -> &'static str {
        self.engine
    }

    fn columns(&self) -> &[Column] {
        self.tree.columns()
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let table = self.tree.local_tree().expect("it is a MergeTree");
        table.ensure_intact()?;
        let tasks = table.scan(&read.columns, &ScanFilter::default(), 1)?;
        let rows = tasks.iter().map(ScanTask::rows).sum();
        Ok(ScanExec::plan(read.scope, read.schema, vec![stream::iter(tasks.into_iter().flatten()).boxed()], rows))
    }

    fn writer(&self, settings: &Settings) -> Result<Box<dyn Writer>> {
        self.tree.writer(settings)
    }

    async fn truncate(&self, scope: &Arc<Scope>) -> Result<()> {
        self.tree.truncate(scope).await
    }

    /// Only comments and a view's query can change.
    fn alter(&self, _: Blueprint, change: Change) -> Result<Option<u64>> {
        let switch = (change.begin_switch)()?;
        switch.store()?;
        switch.list(Arc::new(self.clone()));
        Ok(None)
    }

    fn checked(&self) -> Option<&MergeTree> {
        self.tree.tree()
    }

    fn size(&self) -> Option<(u64, u64)> {
        self.tree.size()
    }

    async fn close(&self) {
        self.tree.close().await;
    }
}
