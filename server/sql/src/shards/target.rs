//! What the arguments of `Distributed(...)` and of `cluster(...)` say.

use std::fmt;

use rafthouse_functions::Context;
use rafthouse_replication::shards::{DEFAULT_CLUSTER, Topology};
use rafthouse_types::{Result, bail, error};

use crate::analyzer::analyze_expression;
use crate::catalog::TableId;
use crate::node::Node;
use crate::parser::{self, CreateTable, Expr, Relation, RelationSource, Select, Statement, unsupported};

const ONE_OF_EACH_SHARD: &str = "cluster";
const ALL_REPLICAS: &str = "clusterAllReplicas";

#[derive(Clone)]
pub struct Target {
    pub cluster: String,
    /// Whether each node is a shard of its own.
    pub is_apart: bool,
    /// What each shard reads. A table is named with its database.
    pub source: RelationSource,
    pub key: Option<Expr>,
}

pub fn is_cluster_function(name: &str) -> bool {
    [ONE_OF_EACH_SHARD, ALL_REPLICAS].contains(&name)
}

/// Expands the macros in the name of a Distributed table's cluster.
pub fn expand_cluster(create: &mut CreateTable, node: &Node) -> Result<()> {
    let engine = create.engine.as_mut().filter(|engine| engine.name == super::DISTRIBUTED);
    if let Some(cluster) = engine.and_then(|engine| engine.arguments.first_mut()) {
        *cluster = Expr::string(node.expand_macros(&text(cluster, &Context::default())?)?);
    }
    Ok(())
}

impl Target {
    pub fn of_engine(arguments: &[Expr], context: &Context) -> Result<Self> {
        let (cluster, database, table, key) = match arguments {
            [cluster, database, table] => (cluster, database, table, None),
            [cluster, database, table, key] => (cluster, database, table, Some(key.clone())),
            [_, _, _, _, _] => {
                return Err(unsupported("A storage policy of a Distributed table, which keeps no rows,"));
            }
            _ => bail!(
                NUMBER_OF_ARGUMENTS_DOESNT_MATCH,
                "The engine Distributed takes a cluster, a database, a table, and optionally a sharding key"
            ),
        };
        let source = named(text(database, context)?, text(table, context)?, context);
        Ok(Self { cluster: text(cluster, context)?, is_apart: false, source, key })
    }

    /// After the cluster comes `database, table`, `database.table` or a table function, and then a sharding key.
    pub fn of_function(name: &str, arguments: &[Expr], context: &Context) -> Result<Self> {
        let cluster = arguments.first().map_or(Ok(DEFAULT_CLUSTER.into()), |cluster| text(cluster, context))?;
        let (source, rest) = match arguments.get(1..).unwrap_or_default() {
            [] => (named("system".into(), "one".into(), context), &[][..]),
            [Expr::Identifier(parts), rest @ ..] if let [database, table] = &parts[..] => {
                (named(database.clone(), table.clone(), context), rest)
            }
            [Expr::Function(call), rest @ ..] if rafthouse_functions::canonical_name(&call.name).is_none() => {
                match (call.name.as_str(), &call.arguments[..]) {
                    ("view", [Expr::Subquery(select)]) => (RelationSource::Subquery(select.clone()), rest),
                    _ => {
                        (RelationSource::Function { name: call.name.clone(), arguments: call.arguments.clone() }, rest)
                    }
                }
            }
            [first, rest @ ..] => {
                let first = text(first, context)?;
                match (first.split_once('.'), rest) {
                    (Some((database, table)), _) => (named(database.into(), table.into(), context), rest),
                    (None, []) => (named(String::new(), first, context), rest),
                    (None, [table, rest @ ..]) => (named(first, text(table, context)?, context), rest),
                }
            }
        };
        if rest.len() > 1 {
            bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "{name} takes a cluster, a table, and optionally a sharding key");
        }
        Ok(Self { cluster, is_apart: name == ALL_REPLICAS, source, key: rest.first().cloned() })
    }

    pub fn table(&self) -> Option<TableId> {
        let RelationSource::Table(name) = &self.source else { return None };
        Some(TableId::new(name.database.as_ref()?, &name.table))
    }

    pub fn relation(&self) -> Relation {
        Relation { source: self.source.clone(), alias: None, columns: Vec::new(), is_final: false, sample: None }
    }

    pub fn topology(&self, node: &Node) -> Result<Topology> {
        let topology = node.cluster.topology(&self.cluster)?;
        if topology.members().next().is_none() {
            bail!(ALL_CONNECTION_TRIES_FAILED, "This node knows no node of the cluster '{}'", self.cluster);
        }
        Ok(if self.is_apart { topology.apart() } else { topology })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = if self.is_apart { ALL_REPLICAS } else { ONE_OF_EACH_SHARD };
        write!(f, "{function}({}, {})", Expr::string(&*self.cluster), self.relation())
    }
}

/// An empty `database` is the current one.
fn named(database: String, table: String, context: &Context) -> RelationSource {
    let database = if database.is_empty() { context.database.clone() } else { database };
    RelationSource::Table(TableId::new(database, table).to_name())
}

/// A bare word, or a constant such as `currentDatabase()`.
fn text(argument: &Expr, context: &Context) -> Result<String> {
    if let Some(word) = argument.as_name() {
        return Ok(word.into());
    }
    let constant = analyze_expression(argument, &[], context)?.typed.constant;
    let text = constant.as_ref().and_then(|value| value.as_str());
    text.map(Into::into).ok_or_else(|| error!(BAD_ARGUMENTS, "Expected a name or a string, not {argument}"))
}

/// `SELECT * FROM relation`, and the relation.
pub fn parse_relation(text: &str) -> Result<(Box<Select>, Relation)> {
    let sql = format!("SELECT * FROM {text}");
    if let Statement::Select(select) = parser::parse(sql.as_bytes(), sql.len())?.statement
        && let Select::Simple(simple) = &*select
        && let Some(relation) = simple.from.clone()
    {
        return Ok((select, relation));
    }
    bail!(SYNTAX_ERROR, "{text} is no table")
}
