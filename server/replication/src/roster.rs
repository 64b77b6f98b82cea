//! A table's replicas as the keeper lists them, and how many of them an insert needs.

use std::collections::BTreeSet;

use rafthouse_keeper::{Op, Tree, Zxid};
use rafthouse_types::{Result, error};

use crate::layout::Layout;
use crate::record::{Record, RecordWriter, number_at, sequence_number};

const HOST_VERSION: u32 = 1;

/// The version of a replica's `host` node. It moves whenever the replica may have lost what it had staged.
pub type Epoch = i32;

/// The content of `host`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub node: String,
    pub peer_address: String,
    pub database: String,
    pub table: String,
}

impl Host {
    pub fn to_text(&self) -> String {
        let (host, port) = self.peer_address.rsplit_once(':').unwrap_or_default();
        RecordWriter::new(HOST_VERSION)
            .field("host", host)
            .field("port", port)
            .field("database", &self.database)
            .field("table", &self.table)
            .field("node", &self.node)
            .finish()
    }

    fn parse(data: &[u8]) -> Result<Self> {
        let record = Record::parse(data, HOST_VERSION)?;
        Ok(Self {
            node: record.field("node")?,
            peer_address: format!("{}:{}", record.field::<String>("host")?, record.field::<u16>("port")?),
            database: record.field("database")?,
            table: record.field("table")?,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Registration {
    pub name: String,
    pub host: Host,
    pub epoch: Epoch,
    /// The zxid that created `is_active`, while that exists.
    pub activation: Option<Zxid>,
    pub is_lost: bool,
    pub log_pointer: u64,
}

impl Registration {
    pub fn read(tree: &Tree, layout: &Layout, name: &str) -> Result<Self> {
        let missing = |node| error!(NO_SUCH_REPLICA, "The keeper has no valid {}", layout.of(name, node));
        let get = |node| tree.get(&layout.of(name, node)).ok_or_else(|| missing(node));
        let (host, stat) = get("host")?;
        let pointer = number_at(tree, &layout.of(name, "log_pointer"));
        Ok(Self {
            name: name.to_owned(),
            host: Host::parse(host)?,
            epoch: stat.version,
            activation: tree.stat(&layout.of(name, "is_active")).map(|stat| stat.czxid),
            is_lost: get("is_lost")?.0 == b"1",
            log_pointer: pointer.ok_or_else(|| missing("log_pointer"))?,
        })
    }
}

/// How many copies must be synced before an insert commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quorum {
    /// A majority of the nodes that hold a replica which is not lost, and two if there are two nodes to ask.
    Default,
    /// A majority of the replicas.
    Majority,
    /// This many replicas.
    Exactly(usize),
}

#[derive(Clone, Debug)]
pub struct Roster {
    /// The child version of `replicas`.
    pub version: i32,
    pub replicas: Vec<Registration>,
}

impl Roster {
    pub fn read(tree: &Tree, layout: &Layout) -> Result<Self> {
        let path = layout.table("replicas");
        let stat = tree.stat(&path).ok_or_else(|| error!(TABLE_IS_READ_ONLY, "The keeper has no {path}"))?;
        let replicas = tree.children(&path).map(|name| Registration::read(tree, layout, name));
        Ok(Self { version: stat.cversion, replicas: replicas.collect::<Result<_>>()? })
    }

    pub fn active(&self) -> impl Iterator<Item = &Registration> {
        self.replicas.iter().filter(|replica| replica.activation.is_some())
    }

    /// Those that follow the log.
    pub fn working(&self) -> impl Iterator<Item = &Registration> {
        self.active().filter(|replica| !replica.is_lost)
    }

    /// The active replicas other than the one named.
    pub fn peers<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Registration> {
        self.active().filter(move |replica| replica.name != name)
    }

    pub fn copies_required(&self, quorum: Quorum) -> usize {
        match quorum {
            Quorum::Default => {
                let majority = count_nodes(self.replicas.iter().filter(|replica| !replica.is_lost)) / 2 + 1;
                majority.max(count_nodes(self.replicas.iter()).min(2))
            }
            Quorum::Majority => self.replicas.len() / 2 + 1,
            Quorum::Exactly(copies) => copies,
        }
    }

    /// How many copies the named replicas amount to. By default, two on one node are one.
    pub fn copies_held(&self, quorum: Quorum, holds: impl Fn(&str) -> bool) -> usize {
        let holders = self.replicas.iter().filter(|replica| holds(&replica.name));
        if quorum == Quorum::Default { count_nodes(holders) } else { holders.count() }
    }
}

fn count_nodes<'a>(replicas: impl Iterator<Item = &'a Registration>) -> usize {
    replicas.map(|replica| &replica.host.node).collect::<BTreeSet<_>>().len()
}

/// The candidates for leader, as their node's path and their replica's name. The first leads.
pub fn candidates(tree: &Tree, layout: &Layout) -> Vec<(String, String)> {
    let parent = layout.table("leader_election");
    let mut names: Vec<_> = tree.children(&parent).filter_map(|name| Some((sequence_number(name)?, name))).collect();
    names.sort_unstable();
    let paths = names.into_iter().map(|(_, name)| format!("{parent}/{name}"));
    paths.filter_map(|path| tree.get(&path).map(|(name, _)| (path, String::from_utf8_lossy(name).into()))).collect()
}

/// Puts this replica at the end of the election's line.
pub fn nomination(layout: &Layout) -> Op {
    Op::create_ephemeral_sequential(layout.table("leader_election/leader_election-"), layout.replica())
}

/// Takes a replica out of the election.
pub fn withdrawal(tree: &Tree, layout: &Layout, replica: &str) -> Vec<Op> {
    let own = candidates(tree, layout).into_iter().filter(|(_, name)| name == replica);
    own.map(|(path, _)| Op::delete_if_present(path)).collect()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// One replica for each letter, which names its node. A capital is lost.
    pub fn roster(nodes: &str) -> Roster {
        let replicas = nodes.chars().enumerate().map(|(index, node)| Registration {
            name: format!("r{index}"),
            host: Host {
                node: node.to_ascii_lowercase().into(),
                peer_address: "127.0.0.1:9234".into(),
                database: "default".into(),
                table: "t".into(),
            },
            epoch: 1,
            activation: Some(10 + index as Zxid),
            is_lost: node.is_uppercase(),
            log_pointer: 0,
        });
        Roster { version: 0, replicas: replicas.collect() }
    }

    #[test]
    fn the_default_quorum_is_a_majority_of_nodes_and_never_one_of_several() {
        for (nodes, copies) in [("a", 1), ("aa", 1), ("ab", 2), ("aB", 2), ("abc", 2), ("aBC", 2), ("abcd", 3)] {
            assert_eq!(roster(nodes).copies_required(Quorum::Default), copies, "{nodes}");
        }
        assert_eq!(roster("abcDE").copies_required(Quorum::Default), 2);
        assert_eq!(roster("abcDE").copies_required(Quorum::Majority), 3);
    }

    #[test]
    fn two_replicas_on_one_node_are_one_copy_by_default() {
        let on_first_node = |name: &str| name != "r2";
        assert_eq!(roster("aab").copies_held(Quorum::Default, on_first_node), 1);
        assert_eq!(roster("aab").copies_held(Quorum::Exactly(2), on_first_node), 2);
    }

    #[test]
    fn a_stored_host_keeps_its_meaning() {
        let text = "format version: 1\nhost: 127.0.0.1\nport: 9234\ndatabase: default\ntable: t\nnode: a\n";
        let host = roster("a").replicas.remove(0).host;
        assert_eq!(host.to_text(), text);
        assert_eq!(Host::parse(text.as_bytes()).unwrap(), host);
    }
}
