//! Checks a CREATE TABLE or a CREATE VIEW, and completes it to the form that is stored.
//!
//! The stored form leaves nothing to a default that a later release or another flag might change: it has the
//! database, every column's type, the engine, and the engine's arguments with their macros expanded.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rafthouse_functions::check_aggregate_type;
use rafthouse_types::{Column, DataType, Result, bail};

use super::defaults::Defaults;
use super::table::Opened;
use super::{Table, TableId};
use crate::node::Node;
use crate::parser::{ColumnDefinition, CreateMode, CreateTable, DefaultKind, quote_identifier};
use crate::storage::{self, Blueprint, ReplicaAddress};

pub struct Definition {
    pub id: TableId,
    /// The name under which the table was first created. Its directory and its replica go by that.
    pub(super) origin: TableId,
    pub create: CreateTable,
    defaults: Defaults,
    blueprint: Blueprint,
}

impl Definition {
    /// From a user's statement, which has its columns and, unless it is a view's, no source.
    pub fn new(id: TableId, create: CreateTable, node: &Node) -> Result<Self> {
        let mut create = CreateTable { name: id.to_name(), mode: CreateMode::Create, cluster: None, ..create };
        create.materialized_mut().into_iter().for_each(|view| view.populate = false);
        if create.has_engine() {
            create.columns = create.columns.into_iter().flat_map(flatten).collect();
            for data_type in create.columns.iter_mut().filter_map(|column| column.data_type.as_mut()) {
                *data_type = check_aggregate_type(data_type)?;
            }
        }
        storage::complete(&id, &mut create, node)?;
        Self::restore(id, create, node)
    }

    /// From the stored form.
    pub fn restore(origin: TableId, mut create: CreateTable, node: &Node) -> Result<Self> {
        let mut names = HashSet::new();
        if let Some(repeated) = create.columns.iter().find(|column| !names.insert(&column.name)) {
            bail!(ILLEGAL_COLUMN, "Column {} is declared more than once", quote_identifier(&repeated.name));
        }
        let context = node.context(&origin.database)?;
        let defaults = Defaults::analyze(&create.columns, &context)?;
        for (declared, column) in create.columns.iter_mut().zip(defaults.columns()) {
            declared.data_type = Some(column.data_type.clone());
            if declared.codec.is_some() && declared.kind() == Some(DefaultKind::Alias) {
                bail!(BAD_ARGUMENTS, "The ALIAS column {} is not stored, so it takes no codec", column.name);
            }
            declared.codec = declared.codec.as_ref().map(|codec| codec.resolve(&column.data_type)).transpose()?;
        }
        let stored = defaults.stored_columns();
        if stored.is_empty() {
            bail!(EMPTY_LIST_OF_COLUMNS_PASSED, "A table needs a column that is not an ALIAS");
        }
        if create.has_engine() {
            stored.iter().try_for_each(Column::check_storable)?;
        }
        let blueprint = Blueprint::new(&origin, &create, stored, &context)?;
        if let Blueprint::MergeTree(blueprint) = &blueprint {
            blueprint.check_policy(&create, &node.disks)?;
        }
        Ok(Self { id: origin.clone(), origin, create, defaults, blueprint })
    }

    /// The same table, as if it had been created and then renamed.
    pub fn renamed(self, id: TableId) -> Self {
        Self { create: CreateTable { name: id.to_name(), ..self.create }, id, ..self }
    }

    /// The same from the DDL queue, where it may be older than an ALTER that the table's other replicas have made.
    pub fn of_queue(mut self) -> Self {
        if let Blueprint::MergeTree(blueprint) = &mut self.blueprint {
            blueprint.replica.iter_mut().for_each(|replica| replica.may_be_outdated = true);
        }
        self
    }

    pub(super) fn address(&self) -> Option<ReplicaAddress> {
        ReplicaAddress::of(&self.create)
    }

    /// Does the part of a CREATE that lies in the keeper.
    pub(super) async fn register(&self, node: &Node, timeout: Duration) -> Result<()> {
        self.blueprint.register(node, timeout).await
    }

    pub(super) async fn open(self, dir: PathBuf, node: &Arc<Node>) -> Result<Opened> {
        Ok(Opened { storage: self.blueprint.open(dir, node).await?, defaults: Arc::new(self.defaults) })
    }

    pub fn into_parts(self) -> (CreateTable, Arc<Defaults>, Blueprint) {
        (self.create, Arc::new(self.defaults), self.blueprint)
    }

    /// A table that is in no catalog.
    pub fn into_temporary(self) -> Result<Arc<Table>> {
        let Blueprint::Fileless(storage) = self.blueprint else {
            bail!(NOT_IMPLEMENTED, "A temporary table of an engine other than Memory and Null is not supported");
        };
        Ok(Table::new(self.id, None, Ok(self.create), Ok(Opened { storage, defaults: Arc::new(self.defaults) })))
    }
}

/// The position of the column that has a name, or else those of the elements of the Nested that has it.
pub fn columns_under(columns: &[ColumnDefinition], name: &str) -> Vec<usize> {
    if let Some(position) = columns.iter().position(|column| column.name == name) {
        return vec![position];
    }
    let is_element = |column: &ColumnDefinition| {
        matches!(column.data_type, Some(DataType::Array(_)))
            && column.name.split_once('.').is_some_and(|it| it.0 == name)
    };
    (0..columns.len()).filter(|&position| is_element(&columns[position])).collect()
}

/// `n Nested(a T, b U)` is the columns `n.a Array(T)` and `n.b Array(U)`.
pub fn flatten(column: ColumnDefinition) -> Vec<ColumnDefinition> {
    let (Some(DataType::Nested(elements)), None) = (&column.data_type, &column.default) else { return vec![column] };
    let flat = elements.iter().map(|element| ColumnDefinition {
        name: format!("{}.{}", column.name, element.name.as_deref().unwrap_or_default()),
        data_type: Some(DataType::array(element.data_type.clone())),
        default: None,
        comment: column.comment.clone(),
        codec: column.codec.clone(),
        ttl: column.ttl.clone(),
    });
    flat.collect()
}
