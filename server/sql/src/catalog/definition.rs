//! Checks a CREATE TABLE, and completes it to the form that is stored.
//!
//! The stored form leaves nothing to a default that a later release or another flag might change: it has the
//! database, every column's type, the engine, and the engine's arguments with their macros expanded.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rafthouse_types::{Result, bail};

use super::defaults::Defaults;
use super::{Opened, TableId};
use crate::node::Node;
use crate::parser::{CreateTable, quote_identifier};
use crate::storage::{self, Blueprint};

pub struct Definition {
    pub id: TableId,
    pub create: CreateTable,
    defaults: Defaults,
    blueprint: Blueprint,
}

impl Definition {
    /// From a user's statement.
    pub fn new(id: TableId, create: CreateTable, node: &Node) -> Result<Self> {
        let mut create = CreateTable { name: id.to_name(), if_not_exists: false, cluster: None, ..create };
        storage::complete(&id, &mut create, node)?;
        Self::restore(id, create, node)
    }

    /// From the stored form.
    pub(super) fn restore(id: TableId, mut create: CreateTable, node: &Node) -> Result<Self> {
        let mut names = HashSet::new();
        if let Some(repeated) = create.columns.iter().find(|column| !names.insert(&column.name)) {
            bail!(ILLEGAL_COLUMN, "Column {} is declared more than once", quote_identifier(&repeated.name));
        }
        let context = node.context(&id.database)?;
        let defaults = Defaults::analyze(&create.columns, &context)?;
        for (declared, column) in create.columns.iter_mut().zip(defaults.columns()) {
            column.check_storable()?;
            declared.data_type = Some(column.data_type.clone());
        }
        let blueprint = Blueprint::new(&id, &create, defaults.columns().to_vec(), &context)?;
        Ok(Self { id, create, defaults, blueprint })
    }

    /// Does the part of a CREATE that lies in the keeper.
    pub(super) async fn register(&self, node: &Node, timeout: Duration) -> Result<()> {
        self.blueprint.register(node, timeout).await
    }

    pub(super) async fn open(self, dir: PathBuf, node: &Arc<Node>) -> Result<Opened> {
        Ok(Opened { storage: self.blueprint.open(dir, node).await?, defaults: self.defaults })
    }
}
