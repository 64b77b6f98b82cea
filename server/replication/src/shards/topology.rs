//! Clusters by name. `default` is all the members, by their `--shard`. The others are under `/rafthouse/clusters`.

use std::collections::HashSet;
use std::time::Duration;

use rafthouse_keeper::{Op, Tree};
use rafthouse_types::{Error, Result, bail, error};

use crate::cluster::{Cluster, Member, members};
use crate::layout::check_name;
use crate::record::{Record, RecordWriter};
use crate::waiting::{keeper_error, within};

pub const DEFAULT_CLUSTER: &str = "default";

const CLUSTERS: &str = "/rafthouse/clusters";
const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Topology {
    pub name: String,
    pub shards: Vec<Shard>,
}

#[derive(Clone, Debug)]
pub struct Shard {
    pub number: u32,
    /// Its share of inserted rows.
    pub weight: u32,
    /// Empty if all have been removed.
    pub replicas: Vec<Member>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Keep,
    Replace,
}

impl Topology {
    pub(crate) fn read(tree: &Tree, name: &str) -> Result<Self> {
        let members = members::list(tree);
        if name == DEFAULT_CLUSTER {
            let shard = |nodes: &[Member]| Shard { number: nodes[0].shard, weight: 1, replicas: nodes.to_vec() };
            let shards = members.chunk_by(|one, next| one.shard == next.shard).map(shard).collect();
            return Ok(Self { name: name.into(), shards });
        }
        let (data, _) = path(name).ok().and_then(|path| tree.get(&path)).ok_or_else(|| unknown(name))?;
        let record = Record::parse(data, VERSION)?;
        let shard = |number| {
            let nodes: String = record.field(&format!("shard {number} nodes"))?;
            let replicas = nodes.split('/').filter_map(|node| members.iter().find(|member| member.name == node));
            let weight = record.field(&format!("shard {number} weight"))?;
            Ok(Shard { number, weight, replicas: replicas.cloned().collect() })
        };
        Ok(Self { name: name.into(), shards: (1..=record.field("shards")?).map(shard).collect::<Result<_>>()? })
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.shards.iter().flat_map(|shard| &shard.replicas)
    }

    /// The same nodes, each as a shard of its own.
    pub fn apart(self) -> Self {
        let shard = |(member, number): (&Member, u32)| Shard { number, weight: 1, replicas: vec![member.clone()] };
        Self { shards: self.members().zip(1..).map(shard).collect(), name: self.name }
    }
}

impl Cluster {
    /// By this node's copy of the tree.
    pub fn topology(&self, name: &str) -> Result<Topology> {
        Topology::read(&self.keeper().tree(), name)
    }

    /// Also finds a cluster that another node has defined just now.
    pub async fn await_topology(&self, name: &str, timeout: Duration) -> Result<Topology> {
        if self.topology(name).is_err() {
            within(timeout, async { self.keeper().sync().await.map_err(keeper_error) }).await?;
        }
        self.topology(name)
    }

    /// `default`, and then the others by name. A znode that is no cluster's record is no cluster.
    pub fn topologies(&self) -> Vec<Topology> {
        let tree = self.keeper().tree();
        let names = [DEFAULT_CLUSTER].into_iter().chain(tree.children(CLUSTERS));
        names.filter_map(|name| Topology::read(&tree, name).ok()).collect()
    }

    /// Each of `shards` is the names of its nodes, and its weight.
    pub async fn create_topology(
        &self,
        name: &str,
        shards: &[(Vec<String>, u32)],
        if_exists: IfExists,
        timeout: Duration,
    ) -> Result<()> {
        let (path, text) = (changeable_path(name)?, to_text(shards)?);
        let creation = |tree: &Tree| {
            let members = members::list(tree);
            let mut nodes = shards.iter().flat_map(|(nodes, _)| nodes);
            if let Some(node) = nodes.find(|node| members.iter().all(|member| member.name != **node)) {
                bail!(BAD_ARGUMENTS, "No server is named '{node}'; `rafthouse members` lists their names");
            }
            Ok(match (tree.exists(&path), if_exists) {
                (false, _) => vec![Op::create_if_absent(CLUSTERS, ""), Op::create(&path, text.clone())],
                (true, IfExists::Fail) => bail!(BAD_ARGUMENTS, "Cluster '{name}' already exists"),
                (true, IfExists::Keep) => Vec::new(),
                (true, IfExists::Replace) => vec![Op::set(&path, text.clone())],
            })
        };
        within(timeout, self.transact(creation)).await
    }

    pub async fn drop_topology(&self, name: &str, if_exists: bool, timeout: Duration) -> Result<()> {
        let path = changeable_path(name)?;
        let removal = |tree: &Tree| match tree.exists(&path) {
            true => Ok(vec![Op::delete(&path)]),
            false if if_exists => Ok(Vec::new()),
            false => Err(unknown(name)),
        };
        within(timeout, self.transact(removal)).await
    }
}

fn to_text(shards: &[(Vec<String>, u32)]) -> Result<String> {
    let mut seen = HashSet::new();
    if let Some(node) = shards.iter().flat_map(|(nodes, _)| nodes).find(|node| !seen.insert(*node)) {
        bail!(BAD_ARGUMENTS, "The node '{node}' is in the cluster twice, so its rows would be read twice");
    }
    if shards.iter().all(|(_, weight)| *weight == 0) {
        bail!(BAD_ARGUMENTS, "At least one shard needs a weight above 0");
    }
    let mut record = RecordWriter::new(VERSION).field("shards", shards.len());
    for ((nodes, weight), number) in shards.iter().zip(1..) {
        // No node's name has a slash.
        record = record.field(&format!("shard {number} nodes"), nodes.join("/"));
        record = record.field(&format!("shard {number} weight"), weight);
    }
    Ok(record.finish())
}

fn path(name: &str) -> Result<String> {
    check_name("cluster", name).map(|()| format!("{CLUSTERS}/{name}"))
}

fn changeable_path(name: &str) -> Result<String> {
    if name == DEFAULT_CLUSTER {
        bail!(BAD_ARGUMENTS, "The cluster '{DEFAULT_CLUSTER}' is always all the servers, by their --shard");
    }
    if name.contains('{') {
        bail!(BAD_ARGUMENTS, "A cluster's name cannot have a {{, which starts a macro");
    }
    path(name)
}

fn unknown(name: &str) -> Error {
    error!(CLUSTER_DOESNT_EXIST, "Requested cluster '{name}' not found")
}
