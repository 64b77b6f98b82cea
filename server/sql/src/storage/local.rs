//! A table of the MergeTree family that lives on this node alone.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_mergetree::{Mutation, Table};
use rafthouse_replication::{Inserted, Optimization};
use rafthouse_types::{Column, Result};

use super::merge_tree::{Gathered, MergeTree};
use super::{Blueprint, Change, Defined, Read, Storage, Writer};
use crate::parser::Optimize;
use crate::process::Process;
use crate::scope::Scope;
use crate::settings::Settings;

pub struct Local {
    pub tree: MergeTree,
}

#[async_trait]
impl Storage for Local {
    fn engine(&self) -> &'static str {
        self.tree.engine
    }

    fn columns(&self) -> &[Column] {
        self.tree.columns()
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        self.tree.table.ensure_intact()?;
        self.tree.read(read)
    }

    fn writer(&self, settings: &Settings) -> Result<Box<dyn Writer>> {
        Ok(Box::new(LocalWriter { table: self.tree.table.clone(), rows: Gathered::new(&self.tree, settings) }))
    }

    async fn optimize(&self, scope: &Arc<Scope>, optimize: &Optimize) -> Result<()> {
        let Optimization { partition_id, is_final, deduplicate_by } = self.tree.optimization(scope, optimize)?;
        let (table, compared) = (self.tree.table.clone(), deduplicate_by.map(|(_, columns)| columns));
        scope.blocking(move || table.optimize_with(partition_id.as_deref(), is_final, compared)).await
    }

    async fn truncate(&self, scope: &Arc<Scope>) -> Result<()> {
        let table = self.tree.table.clone();
        scope.blocking(move || table.truncate()).await
    }

    fn alter(&self, blueprint: Blueprint, change: Change) -> Result<Option<u64>> {
        let Blueprint::MergeTree(blueprint) = blueprint else { unreachable!("ALTER keeps the engine") };
        blueprint.succeed(&self.tree, change)
    }

    fn mutate(&self, mutation: Mutation, _: &Defined) -> Result<Option<u64>> {
        self.tree.table.mutate(mutation).map(Some)
    }

    fn unreplicated(&self) -> Option<&MergeTree> {
        Some(&self.tree)
    }

    async fn close(&self) {
        self.tree.close().await;
    }
}

struct LocalWriter {
    table: Arc<Table>,
    rows: Gathered,
}

#[async_trait]
impl Writer for LocalWriter {
    fn work_for(&mut self, process: &Arc<Process>) {
        self.rows.process = Some(process.clone());
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows.push(batch)
    }

    fn into_gathered(self: Box<Self>) -> Option<Gathered> {
        Some(self.rows)
    }

    async fn commit(self: Box<Self>, scope: &Arc<Scope>, _: Option<u128>) -> Result<Inserted> {
        scope.blocking(move || self.table.commit(self.rows.into_parts()?)).await?;
        Ok(Inserted::Stored)
    }
}
