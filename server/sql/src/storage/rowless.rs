//! The engines that hold no rows: Null, View, and a MaterializedView with `TO`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_mergetree::Mutation;
use rafthouse_replication::Inserted;
use rafthouse_types::{Column, Error, Result, Value, bail, error};

use super::{Blueprint, Change, Defined, Read, Storage, Writer};
use crate::catalog::TableId;
use crate::parser::{Optimize, TableName};
use crate::query::ScanExec;
use crate::scope::Scope;
use crate::settings::Settings;
use crate::structure::parse_structure;

pub const MATERIALIZED_VIEW: &str = "MaterializedView";
pub const NULL: &str = "Null";
pub const VIEW: &str = "View";

/// Discards what is inserted.
pub struct Null {
    pub columns: Vec<Column>,
}

impl Null {
    /// The table function `null('a UInt8, b String')`.
    pub fn new(arguments: &[Value]) -> Result<Self> {
        match arguments {
            [structure] if let Some(text) = structure.as_str() => Ok(Self { columns: parse_structure(text)? }),
            _ => bail!(BAD_ARGUMENTS, "Table function null takes a structure, such as 'a UInt8, b String'"),
        }
    }
}

#[async_trait]
impl Storage for Null {
    fn engine(&self) -> &'static str {
        NULL
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(ScanExec::plan(read.scope, read.schema, Vec::new(), 0))
    }

    fn writer(&self, _: &Settings) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Discard))
    }

    fn alter(&self, blueprint: Blueprint, change: Change) -> Result<Option<u64>> {
        replace(blueprint, &change)
    }

    fn size(&self) -> Option<(u64, u64)> {
        Some((0, 0))
    }
}

struct Discard;

#[async_trait]
impl Writer for Discard {
    fn push(&mut self, _: &RecordBatch) -> Result<()> {
        Ok(())
    }

    async fn commit(self: Box<Self>, _: &Arc<Scope>, _: Option<u128>) -> Result<Inserted> {
        Ok(Inserted::Stored)
    }
}

/// The analyzer puts a view's query in its place, so it is never read as a storage.
pub struct View {
    pub columns: Vec<Column>,
}

#[async_trait]
impl Storage for View {
    fn engine(&self) -> &'static str {
        VIEW
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn alter(&self, blueprint: Blueprint, change: Change) -> Result<Option<u64>> {
        replace(blueprint, &change)
    }

    async fn read(&self, _: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        bail!(LOGICAL_ERROR, "A view was read as a table")
    }
}

/// ALTER of a table that stores nothing.
pub fn replace(blueprint: Blueprint, change: &Change) -> Result<Option<u64>> {
    let switch = (change.begin_switch)()?;
    switch.store()?;
    switch.list(blueprint.into_fileless());
    Ok(None)
}

/// A materialized view with `TO`. It shows the rows of that table.
pub struct Forward {
    pub columns: Vec<Column>,
    pub target: TableName,
}

impl Forward {
    fn refusal(&self) -> Error {
        error!(INCORRECT_QUERY, "The view's rows are in the table {}. Run the statement on that", self.target)
    }
}

#[async_trait]
impl Storage for Forward {
    fn engine(&self) -> &'static str {
        MATERIALIZED_VIEW
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn virtual_columns(&self) -> Vec<Column> {
        super::indexes::virtual_columns()
    }

    fn members(&self, _: &Scope, _: Option<&TableId>) -> Result<Option<Vec<TableName>>> {
        Ok(Some(vec![self.target.clone()]))
    }

    async fn read(&self, _: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        bail!(LOGICAL_ERROR, "A view was read in place of its target")
    }

    async fn optimize(&self, _: &Arc<Scope>, _: &Optimize) -> Result<()> {
        Err(self.refusal())
    }

    /// It has no rows of its own.
    async fn truncate(&self, _: &Arc<Scope>) -> Result<()> {
        Ok(())
    }

    fn alter(&self, blueprint: Blueprint, change: Change) -> Result<Option<u64>> {
        replace(blueprint, &change)
    }

    fn mutate(&self, _: Mutation, _: &Defined) -> Result<Option<u64>> {
        Err(self.refusal())
    }
}
