//! The table that stands for a table on each shard, and keeps no rows itself.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_functions::Context;
use rafthouse_replication::shards::Shard;
use rafthouse_replication::shards::fragment::Input;
use rafthouse_replication::shards::message::{Message, Task};
use rafthouse_types::{Column, DataType, Result, bail};

use super::call::{self, Call};
use super::channel::out_of_turn;
use super::key::ShardingKey;
use super::target::Target;
use crate::catalog::{Defaults, Table, TableId, parse_definition};
use crate::node::KEEPER_TIMEOUT;
use crate::parser::{ColumnDefinition, CreateTable, Expr, quote_identifier};
use crate::scope::Scope;
use crate::storage::{self, Blueprint, Change, Read, Storage};

pub const DISTRIBUTED: &str = "Distributed";

/// The functions that tell of the node that has a row. Each call is a virtual column, named by its text.
pub const NODE_FUNCTIONS: [&str; 5] = ["hostName", "displayName", "version", "uptime", "getMacro"];

const SHARD_NUMBER: &str = "_shard_num";

#[derive(Clone)]
pub struct Distributed {
    pub(super) target: Arc<Target>,
    pub(super) key: Option<Arc<ShardingKey>>,
    columns: Arc<[Column]>,
    /// Each with what a shard gives for it.
    virtuals: Arc<[(Column, Input)]>,
}

impl Distributed {
    pub fn of_engine(arguments: &[Expr], columns: Vec<Column>, context: &Context) -> Result<Self> {
        Self::new(Target::of_engine(arguments, context)?, columns, context)
    }

    fn new(target: Target, columns: Vec<Column>, context: &Context) -> Result<Self> {
        let key = target.key.as_ref().map(|key| ShardingKey::new(key, &columns, context)).transpose()?;
        let text = || DataType::LowCardinality(Box::new(DataType::String));
        let mut virtuals = vec![("_part".into(), text()), ("_partition_id".into(), text())];
        virtuals.extend([("_sample_factor".into(), DataType::Float64), ("uptime()".into(), DataType::UInt32)]);
        let macros = context.macros.keys().map(|name| Expr::call("getMacro", vec![Expr::string(&**name)]).to_string());
        let calls = ["hostName()", "displayName()", "version()"].map(String::from).into_iter().chain(macros);
        virtuals.extend(calls.map(|call| (call, DataType::String)));
        let virtuals = virtuals.into_iter().map(|(text, own)| (Column::new(&text, own), Input::Expression(text)));
        let virtuals = virtuals.chain([(Column::new(SHARD_NUMBER, DataType::UInt32), Input::ShardNumber)]).collect();
        Ok(Self { target: Arc::new(target), key: key.map(Arc::new), columns: columns.into(), virtuals })
    }

    /// A column, stored or virtual, and what a shard gives for it.
    pub fn input(&self, position: usize) -> (&Column, Input) {
        match self.columns.get(position) {
            Some(column) => (column, Input::Expression(quote_identifier(&column.name))),
            None => {
                let (column, input) = &self.virtuals[position - self.columns.len()];
                (column, input.clone())
            }
        }
    }
}

#[async_trait]
impl Storage for Distributed {
    fn engine(&self) -> &'static str {
        DISTRIBUTED
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn virtual_columns(&self) -> Vec<Column> {
        self.virtuals.iter().map(|(column, _)| column.clone()).collect()
    }

    /// The shard's number, and the columns of the sharding key.
    fn keys(&self) -> Vec<Vec<Expr>> {
        let is_hidden = self.columns.iter().any(|column| column.name == SHARD_NUMBER);
        let inputs = self.key.iter().flat_map(|key| &key.inputs).map(|column| Expr::column(&column.name));
        vec![Vec::from_iter((!is_hidden).then(|| Expr::column(SHARD_NUMBER))), inputs.collect()]
    }

    fn supports_sample(&self) -> bool {
        true
    }

    /// Like [`Storage::supports_sample`], that is for the shards' tables to say.
    fn supports_final(&self) -> bool {
        true
    }

    async fn read(&self, _: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        bail!(LOGICAL_ERROR, "A Distributed table was read without a plan for its shards")
    }

    fn alter(&self, blueprint: Blueprint, change: Change) -> Result<Option<u64>> {
        storage::replace(blueprint, &change)
    }

    fn distributed(&self) -> Option<&Distributed> {
        Some(self)
    }
}

/// Works out what the arguments of a new Distributed table leave to the statement, and the columns if it has none.
pub async fn complete_definition(scope: &Arc<Scope>, id: &TableId, create: &mut CreateTable) -> Result<()> {
    let Some(engine) = create.engine.as_mut().filter(|engine| engine.name == DISTRIBUTED) else { return Ok(()) };
    let mut target = Target::of_engine(&engine.arguments, &scope.context)?;
    let table = target.table().expect("the engine names a table");
    engine.arguments.splice(..3, [&target.cluster, &table.database, &table.table].map(|name| Expr::string(&**name)));
    let node = &scope.engine.node;
    target.cluster = node.expand_macros(&target.cluster)?;
    let topology = scope.interruptible(node.cluster.await_topology(&target.cluster, KEEPER_TIMEOUT)).await?;
    if table == *id && topology.members().any(|member| member.name == node.cluster.name()) {
        bail!(INFINITE_LOOP, "The Distributed table {id} would read itself");
    }
    if create.columns.is_empty() && create.source.is_none() {
        create.columns = scope.interruptible(describe(scope, &target)).await?;
    }
    Ok(())
}

/// What `cluster(...)` or `clusterAllReplicas(...)` stands for.
pub async fn function_table(scope: &Arc<Scope>, name: &str, arguments: &[Expr]) -> Result<Arc<Table>> {
    let (mut target, node) = (Target::of_function(name, arguments, &scope.context)?, &scope.engine.node);
    target.cluster = node.expand_macros(&target.cluster)?;
    node.cluster.await_topology(&target.cluster, KEEPER_TIMEOUT).await?;
    let declared = describe(scope, &target).await?;
    let defaults = Defaults::analyze(&declared, scope.table_context())?;
    let storage = Distributed::new(target, defaults.stored_columns(), scope.table_context())?;
    Ok(Table::declared(TableId::new("", name), Arc::new(storage), declared, Ok(defaults)))
}

/// The columns, as any node of the cluster has them.
async fn describe(scope: &Scope, target: &Target) -> Result<Vec<ColumnDefinition>> {
    let replicas = target.topology(&scope.engine.node)?.members().cloned().collect();
    let request = call::request(scope, target, Task::Describe { relation: target.relation().to_string() })?;
    let mut failover = call::failover(scope, &Shard { number: 1, weight: 1, replicas }, true);
    while let Some(attempt) = failover.attempt() {
        let exchange = async {
            let mut call = Call::open(scope, attempt, failover.shard, &request).await?;
            let (Message::Described(sql), Message::Done { .. }) = (call.answer().await?, call.answer().await?) else {
                return Err(out_of_turn());
            };
            call.finish();
            Ok(sql)
        };
        match exchange.await {
            Ok(sql) => return Ok(parse_definition(&sql)?.columns),
            Err(cause) => failover.note(cause)?,
        }
    }
    Err(failover.failure().context(format_args!("Cannot learn the columns of {target}")))
}
