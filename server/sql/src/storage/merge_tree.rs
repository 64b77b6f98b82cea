//! What the engines of the MergeTree family share: their definition and the gathering of an insert.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use rafthouse_functions::{Context, exact_value};
use rafthouse_mergetree::{self as mergetree, Disks, InsertBuilder, NewPart, Prepared, Rule, Schema};
use rafthouse_replication::{INSERT_SHARED_SIZE_MAX, Optimization, Replica, ReplicaDefinition};
use rafthouse_types::{Column, Result, Value, bail, error};

use super::deduplication::compared_columns;
use super::family::{Family, is_replicated};
use super::indexes::{self, IndexKeys};
use super::keys::Keys;
use super::local::Local;
use super::replicated::{self, Replicated};
use super::revisions::compile_ttl;
use super::{Change, Defined, Storage, address, rules};
use crate::analyzer::analyze_expression;
use crate::catalog::TableId;
use crate::node::{Node, blocking};
use crate::parser::{CreateTable, DefaultKind, Expr, Literal, Optimize, Partition, Setting, TtlEffect};
use crate::process::Process;
use crate::scope::Scope;
use crate::settings::Settings;

pub const MERGE_TREE: &str = "MergeTree";

/// Writes into a CREATE TABLE what it leaves to the engine's defaults.
pub fn complete(id: &TableId, create: &mut CreateTable, node: &Node) -> Result<()> {
    if let Some(engine) = create.engine.as_mut().filter(|engine| is_replicated(&engine.name)) {
        engine.arguments = address::expand_arguments(&engine.arguments, id, node.macros())?;
    }
    if create.order_by.is_none() {
        create.order_by = Some(create.primary_key.clone().unwrap_or_else(|| Expr::call("tuple", Vec::new())));
    }
    let name = "index_granularity";
    if create.settings.iter().all(|setting| setting.name != name) {
        let value = Literal::UInt(mergetree::Settings::default().index_granularity as u64);
        create.settings.push(Setting { name: name.into(), value });
    }
    Ok(())
}

/// A checked definition, ready to open.
pub struct Blueprint {
    engine: &'static str,
    pub(super) schema: Schema,
    keys: Arc<IndexKeys>,
    pub replica: Option<ReplicaDefinition>,
}

impl Blueprint {
    /// `create` has been through [`complete`].
    pub fn new(id: &TableId, create: &CreateTable, columns: Vec<Column>, context: &Context) -> Result<Self> {
        let mut settings = mergetree::Settings::default();
        for setting in &create.settings {
            settings.set(&setting.name, &setting.text())?;
        }
        settings.check()?;
        let stored = create.columns.iter().filter(|column| column.kind() != Some(DefaultKind::Alias));
        let codecs: Vec<_> = stored.map(|column| column.codec.clone()).collect();
        let (keys, family) = (Keys::of(create), Family::of(create).expect("the engine has parts"));
        rules::check_arguments(family, &columns)?;
        let schema = keys.schema(columns, settings, context)?.with_codecs(&codecs)?;
        let skip_indexes = indexes::compile(create, schema.columns(), context)?;
        let schema = schema.with_indexes(skip_indexes)?;
        let rule = rules::compile(family, create, &schema, context)?;
        let schema = schema.with_rule(rule);
        let ttl = compile_ttl(create, &schema, context)?;
        let schema = Defined::new(id, create, context).attach(schema.with_ttl(ttl));
        let replica =
            is_replicated(family.name).then(|| replicated::definition(id, create, family, &schema)).transpose()?;
        let keys = Arc::new(IndexKeys::new(create, &schema)?);
        Ok(Self { engine: family.name, keys, schema, replica })
    }

    /// Refuses a storage policy that this node lacks, or that lacks a place to which the TTL moves parts.
    pub fn check_policy(&self, create: &CreateTable, disks: &Disks) -> Result<()> {
        let policy = disks.policy(&self.schema.settings().storage_policy)?;
        for rule in &create.ttl {
            if let TtlEffect::Move { destination, if_exists: false } = &rule.effect {
                policy.find(destination).map_err(|cause| error!(BAD_TTL_EXPRESSION, "{}", cause.message))?;
            }
        }
        Ok(())
    }

    /// Creates what the table needs in the keeper.
    pub async fn register(&self, node: &Node, timeout: Duration) -> Result<()> {
        match &self.replica {
            Some(replica) => node.cluster.create_replica(replica, timeout).await,
            None => Ok(()),
        }
    }

    /// Makes this the definition of an unreplicated table. Its part log decides that, and the metadata file follows.
    pub fn succeed(self, before: &MergeTree, change: Change) -> Result<Option<u64>> {
        let Self { engine, schema, keys, .. } = self;
        let schema = schema.succeeding(before.table.schema(), &change.descents)?;
        let revising = before.table.revise(schema, change.cancelled)?;
        let switch = (change.begin_switch)()?;
        let list = |table| switch.list(Arc::new(Local { tree: MergeTree { engine, table, keys } }));
        let mutation = revising.commit(change.commands, list)?;
        if let Err(cause) = switch.store() {
            tracing::warn!(%cause, "an ALTER is in the part log, and not in the table's metadata file");
        }
        Ok(mutation)
    }

    /// The storage of a replica that has adopted this definition, as `table`.
    pub fn adopted(self, table: Arc<mergetree::Table>, replica: Arc<Replica>) -> Arc<dyn Storage> {
        let Self { engine, keys, .. } = self;
        Arc::new(Replicated { tree: MergeTree { engine, table, keys }, replica })
    }

    /// Never waits for the keeper.
    pub async fn open(self, dir: PathBuf, node: &Node) -> Result<Arc<dyn Storage>> {
        let Self { engine, schema, keys, replica } = self;
        let disks = node.disks.clone();
        let table = blocking(move || mergetree::Table::open_on(disks, &dir, schema)).await?;
        node.merges.attach_moves(&table);
        let tree = MergeTree { engine, table, keys };
        Ok(match replica {
            Some(definition) => {
                let replica = node.cluster.open_replica(definition, tree.table.clone())?;
                // Activation tries again, and shows why it cannot.
                replica.adopt().await.ok();
                Arc::new(Replicated { tree, replica })
            }
            None => {
                let (decisions, table) = (node.decisions.clone(), tree.table.clone());
                blocking(move || decisions.settle(&table)).await?;
                node.merges.attach(&tree.table);
                Arc::new(Local { tree })
            }
        })
    }
}

pub struct MergeTree {
    pub engine: &'static str,
    pub table: Arc<mergetree::Table>,
    pub keys: Arc<IndexKeys>,
}

impl MergeTree {
    pub fn columns(&self) -> &[Column] {
        self.table.schema().columns()
    }

    pub fn supports_final(&self) -> bool {
        !matches!(self.table.schema().rule(), Rule::Plain)
    }

    /// What an OPTIMIZE asks for.
    pub fn optimization(&self, scope: &Scope, optimize: &Optimize) -> Result<Optimization> {
        let (partition_id, schema) =
            (self.partition_id(optimize.partition.as_ref(), &scope.context)?, self.table.schema());
        let definition = scope.table(&optimize.table)?;
        let materialized = definition.defaults()?.of_kind(DefaultKind::Materialized);
        let materialized: Vec<_> = materialized.map(|(column, _)| column.name.as_str()).collect();
        let compared =
            optimize.deduplicate.as_ref().map(|by| compared_columns(by, schema, &materialized)).transpose()?;
        let deduplicate_by = compared.map(|columns| (schema.revision().number, columns));
        Ok(Optimization { partition_id, is_final: optimize.is_final, deduplicate_by })
    }

    /// The id of the partition that a PARTITION clause names.
    pub fn partition_id(&self, partition: Option<&Partition>, context: &Context) -> Result<Option<String>> {
        let elements = match partition {
            None => return Ok(None),
            Some(Partition::Id(id)) => return Ok(Some(id.clone())),
            Some(Partition::Value(value)) => value.key_elements(),
        };
        let key = self.table.schema().partition_key();
        if elements.len() != key.len() {
            bail!(INVALID_PARTITION_VALUE, "The partition has {} values, and its key {}", elements.len(), key.len());
        }
        let values = elements.iter().zip(key).map(|(element, key)| {
            let constant = analyze_expression(element, &[], context)?.typed;
            if key.data_type.is_nullable() && constant.constant.as_ref().is_some_and(Value::is_null) {
                return Ok(Value::Null);
            }
            let mismatch = || error!(TYPE_MISMATCH, "Cannot convert {element} to the type {}", key.data_type);
            exact_value(&constant, &key.data_type, context)?.ok_or_else(mismatch)
        });
        self.table.schema().partition_id(&values.collect::<Result<Vec<_>>>()?).map(Some)
    }

    pub async fn close(&self) {
        let table = self.table.clone();
        let closing = blocking(move || {
            table.close();
            Ok(())
        });
        closing.await.unwrap_or_else(|cause| tracing::error!(%cause, "cannot close the table"));
    }
}

/// The rows of one insert. A few stay in memory as they are; more go to a builder, which spills.
pub struct Gathered {
    pub table: Arc<mergetree::Table>,
    /// The statement whose end stops the sorting of many rows.
    pub process: Option<Arc<Process>>,
    few: Vec<Prepared>,
    bytes: u64,
    builder: Option<InsertBuilder>,
    partitions: HashSet<String>,
    partitions_max: u64,
    applies_rule: bool,
}

impl Gathered {
    pub fn new(tree: &MergeTree, settings: &Settings) -> Self {
        Self {
            table: tree.table.clone(),
            process: None,
            few: Vec::new(),
            bytes: 0,
            builder: None,
            partitions: HashSet::new(),
            partitions_max: settings.max_partitions_per_insert_block,
            applies_rule: settings.optimize_on_insert,
        }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut prepared = self.table.prepare(batch)?;
        prepared.applies_rule = self.applies_rule;
        self.partitions.extend(prepared.partition_ids().map(String::from));
        if self.partitions_max != 0 && self.partitions.len() as u64 > self.partitions_max {
            bail!(
                TOO_MANY_PARTS,
                "The INSERT touches more than {} partitions (the setting max_partitions_per_insert_block); so many \
                 usually mean that the partition key is too fine",
                self.partitions_max
            );
        }
        self.bytes += prepared.bytes();
        if self.bytes <= INSERT_SHARED_SIZE_MAX as u64 {
            // These rows may share a part with another insert's, which must not fail for them.
            self.table.schema().check_indexable(batch)?;
        }
        self.few.push(prepared);
        if self.bytes > INSERT_SHARED_SIZE_MAX as u64 {
            let builder = self.builder.get_or_insert_with(|| self.table.builder());
            self.few.drain(..).try_for_each(|prepared| builder.push(prepared))?;
        }
        Ok(())
    }

    /// Takes the rows if they are few.
    pub fn take_few(&mut self) -> Option<Vec<Prepared>> {
        self.builder.is_none().then(|| std::mem::take(&mut self.few))
    }

    /// Sorts the rows into one part for each partition. Blocks.
    pub fn into_parts(self) -> Result<Vec<NewPart>> {
        let process = self.process.filter(|_| self.builder.is_some());
        let mut builder = self.builder.unwrap_or_else(|| self.table.builder());
        self.few.into_iter().try_for_each(|prepared| builder.push(prepared))?;
        builder.finish_while(&|| process.as_ref().map_or(Ok(()), |process| process.check()))
    }
}
