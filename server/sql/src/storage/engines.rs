//! The table engines by name: from a definition to a [`Storage`].

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rafthouse_functions::Context;
use rafthouse_types::{Column, Result, bail, error};

use super::Storage;
use super::family;
use super::log::{LOGS, Log, tree_definition};
use super::memory::{MEMORY, Memory};
use super::merge::{MERGE, Merge};
use super::merge_tree::{self, MERGE_TREE};
use super::rowless::{Forward, MATERIALIZED_VIEW, NULL, Null, VIEW, View};
use crate::catalog::TableId;
use crate::node::Node;
use crate::parser::{CreateTable, TableEngine};
use crate::shards::{DISTRIBUTED, Distributed, expand_cluster};

const WITHOUT_PARTS: [&str; 4] = [DISTRIBUTED, MEMORY, NULL, VIEW];

pub fn engine_names() -> Vec<&'static str> {
    let family = family::NAMES.into_iter().flat_map(|(_, local, replicated)| [local, replicated]);
    let mut names: Vec<_> = family.chain(WITHOUT_PARTS).chain(LOGS).chain([MATERIALIZED_VIEW, MERGE]).collect();
    names.sort_unstable();
    names
}

/// Whether the engine is of the family that has parts, keys and table settings.
pub fn has_parts(engine: &str) -> bool {
    family::NAMES.iter().any(|&(_, local, replicated)| engine == local || engine == replicated)
}

/// `None` before [`complete`] has chosen one.
pub fn engine_name(create: &CreateTable) -> Option<&str> {
    match &create.engine {
        _ if create.view_query().is_some() => Some(VIEW),
        _ if create.target().is_some() => Some(MATERIALIZED_VIEW),
        engine => engine.as_ref().map(|engine| engine.name.as_str()),
    }
}

/// What the system tables call a table's engine.
pub fn shown_engine(create: &CreateTable) -> Option<&str> {
    if create.materialized().is_some() { Some(MATERIALIZED_VIEW) } else { engine_name(create) }
}

/// Where an engine keeps the rows of an insert, which decides the tables that it can share a commit with.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Nowhere,
    InMemory,
    /// In a part log of this node alone.
    Local,
    Replicated,
    Elsewhere,
}

impl Keeping {
    pub fn is_durable(self) -> bool {
        !matches!(self, Self::Nowhere | Self::InMemory)
    }
}

pub fn keeping(create: &CreateTable) -> Keeping {
    match engine_name(create).unwrap_or_default() {
        NULL => Keeping::Nowhere,
        MEMORY => Keeping::InMemory,
        name if family::is_replicated(name) => Keeping::Replicated,
        name if has_parts(name) || LOGS.contains(&name) => Keeping::Local,
        _ => Keeping::Elsewhere,
    }
}

/// Writes into a definition what it leaves to defaults.
pub fn complete(id: &TableId, create: &mut CreateTable, node: &Node) -> Result<()> {
    if engine_name(create).is_none() {
        create.engine = Some(TableEngine::named(if create.temporary { MEMORY } else { MERGE_TREE }));
    }
    expand_cluster(create, node)?;
    if engine_name(create).is_some_and(has_parts) { merge_tree::complete(id, create, node) } else { Ok(()) }
}

/// A checked definition, ready to open.
pub enum Blueprint {
    MergeTree(Box<merge_tree::Blueprint>),
    Log(&'static str, Box<merge_tree::Blueprint>),
    Fileless(Arc<dyn Storage>),
}

impl Blueprint {
    /// `create` has been through [`complete`], and `columns` are those that it stores.
    pub fn new(origin: &TableId, create: &CreateTable, columns: Vec<Column>, context: &Context) -> Result<Self> {
        if create.view_query().is_some() {
            return Ok(Self::Fileless(Arc::new(View { columns })));
        }
        if let Some(target) = create.target() {
            if !create.indexes.is_empty() {
                bail!(BAD_ARGUMENTS, "A view with TO takes no INDEX: its table has them");
            }
            return Ok(Self::Fileless(Arc::new(Forward { columns, target: target.clone() })));
        }
        let TableEngine { name, arguments } =
            create.engine.as_ref().ok_or_else(|| error!(ENGINE_REQUIRED, "The table has no ENGINE"))?;
        if name == VIEW || name == MATERIALIZED_VIEW || !engine_names().contains(&name.as_str()) {
            bail!(UNKNOWN_STORAGE, "Unknown or unsupported table engine {name}");
        }
        if !has_parts(name) && ![MERGE, DISTRIBUTED].contains(&name.as_str()) && !arguments.is_empty() {
            bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "The engine {name} takes no arguments");
        }
        if has_parts(name) {
            return Ok(Self::MergeTree(Box::new(merge_tree::Blueprint::new(origin, create, columns, context)?)));
        }
        if create.partition_by.is_some() || create.primary_key.is_some() || create.order_by.is_some() {
            bail!(BAD_ARGUMENTS, "The engine {name} takes no PARTITION BY, PRIMARY KEY or ORDER BY");
        }
        if create.sample_by.is_some() || !create.indexes.is_empty() || create.has_ttl() {
            bail!(BAD_ARGUMENTS, "The engine {name} takes no SAMPLE BY, INDEX or TTL");
        }
        if let Some(setting) = create.settings.first() {
            bail!(UNKNOWN_SETTING, "Unknown or unsupported setting {} of the engine {name}", setting.name);
        }
        if let Some(engine) = LOGS.into_iter().find(|engine| engine == name) {
            let tree = merge_tree::Blueprint::new(origin, &tree_definition(create), columns, context)?;
            return Ok(Self::Log(engine, Box::new(tree)));
        }
        Ok(Self::Fileless(match name.as_str() {
            MEMORY => Arc::new(Memory::new(columns, Vec::new())),
            MERGE => Arc::new(Merge::new(arguments, columns)?),
            DISTRIBUTED => Arc::new(Distributed::of_engine(arguments, columns, context)?),
            _ => Arc::new(Null { columns }),
        }))
    }

    /// The storage of a table that has no files, without any rows.
    pub fn into_fileless(self) -> Arc<dyn Storage> {
        let Self::Fileless(storage) = self else { unreachable!("ALTER keeps the engine") };
        storage
    }

    /// Creates what the table needs in the keeper.
    pub async fn register(&self, node: &Node, timeout: Duration) -> Result<()> {
        match self {
            Self::MergeTree(blueprint) => blueprint.register(node, timeout).await,
            Self::Log(..) | Self::Fileless(_) => Ok(()),
        }
    }

    /// Never waits for the keeper.
    pub async fn open(self, dir: PathBuf, node: &Node) -> Result<Arc<dyn Storage>> {
        match self {
            Self::MergeTree(blueprint) => blueprint.open(dir, node).await,
            Self::Log(engine, tree) => Ok(Arc::new(Log { engine, tree: tree.open(dir, node).await? })),
            Self::Fileless(storage) => Ok(storage),
        }
    }
}
