//! The state as a sequence of chunks, for a snapshot.
//!
//! A chunk is a format version and a list of records. The records are one `Start`, then the sessions, the nodes'
//! progress, and the znodes, parents first and children by name. New kinds of record go at the end of the enum.

use std::collections::{BTreeMap, btree_map};
use std::sync::Arc;

use bytes::Bytes;
use rafthouse_common::codec::{DecodeError, Format};
use serde::{Deserialize, Serialize};

use super::lifetime::{Lifetime, Schedule};
use super::tree::{Counters, Znode};
use super::{Ephemerals, Machine, Progress, SessionRecord, Tree};
use crate::acl::{Acl, AclTable};
use crate::limits::PATH_DEPTH_MAX;
use crate::op::{SessionId, Zxid};
use crate::status::NodeId;

const FORMAT: Format = Format { name: "the keeper's snapshot", version: 1 };

/// A chunk is loaded in one go, between two heartbeats.
const CHUNK_SIZE: usize = 256 << 10;

/// What a record is taken to need beyond its name and data.
const RECORD_SIZE: usize = 48;

#[derive(Serialize, Deserialize)]
enum Record {
    Start {
        zxid: Zxid,
    },
    Session(SessionId, SessionRecord),
    Progress(NodeId, Progress),
    Node(NodeRecord),
    /// Holds for the nodes that follow in its chunk. Those before the first are open to anyone.
    Acl(Acl),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NodeRecord {
    /// 0 for the root.
    pub depth: usize,
    pub name: Box<str>,
    pub data: Option<Bytes>,
    pub czxid: Zxid,
    pub mzxid: Zxid,
    pub ctime: i64,
    pub mtime: i64,
    pub version: i32,
    pub aversion: i32,
    pub lifetime: Lifetime,
    pub counters: Counters,
}

/// The state at one moment. Taking it copies the sessions and no znode, so writes go on while it is saved.
pub(crate) struct Image {
    start: Option<Record>,
    sessions: btree_map::IntoIter<SessionId, SessionRecord>,
    progress: btree_map::IntoIter<NodeId, Progress>,
    root: Arc<Znode>,
    /// The names that lead to the next znode to save. `None` once all are saved.
    next: Option<Vec<Box<str>>>,
}

impl Machine {
    pub fn image(&self) -> Image {
        Image {
            start: Some(Record::Start { zxid: self.tree.zxid }),
            sessions: self.sessions.clone().into_iter(),
            progress: self.progress.clone().into_iter(),
            root: self.tree.root.clone(),
            next: Some(Vec::new()),
        }
    }
}

impl Iterator for Image {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut records: Vec<Record> = self.start.take().into_iter().collect();
        let sessions = self.sessions.by_ref().take(CHUNK_SIZE / RECORD_SIZE);
        records.extend(sessions.map(|(id, session)| Record::Session(id, session)));
        if records.is_empty() {
            records.extend(self.progress.next().map(|(node, progress)| Record::Progress(node, progress)));
        }
        if records.is_empty() {
            let from = self.next.take()?;
            let mut chunk = Chunk::default();
            self.next = collect(&self.root, 0, Some(&from), &mut chunk).err();
            records = chunk.records;
        }
        Some(FORMAT.encode(&records))
    }
}

#[derive(Default)]
struct Chunk {
    records: Vec<Record>,
    size: usize,
    acl: Acl,
}

impl Chunk {
    fn push(&mut self, node: &Znode, depth: usize) {
        if node.acl != self.acl {
            self.acl = node.acl.clone();
            self.size += node.acl.size();
            self.records.push(Record::Acl(node.acl.clone()));
        }
        self.size += RECORD_SIZE + node.name.len() + node.data_size();
        let Znode { czxid, mzxid, ctime, mtime, version, aversion, lifetime, .. } = *node;
        let (name, data, counters) = (node.name.clone(), node.data.clone().map(Bytes::from), node.counters());
        let record =
            NodeRecord { depth, name, data, czxid, mzxid, ctime, mtime, version, aversion, lifetime, counters };
        self.records.push(Record::Node(record));
    }
}

/// Adds the subtree to the chunk, from the descendant that `from` leads to if given. Once the chunk is full, fails
/// with the names that lead to the first node left out.
fn collect(node: &Znode, depth: usize, from: Option<&[Box<str>]>, chunk: &mut Chunk) -> Result<(), Vec<Box<str>>> {
    let resume = from.and_then(<[_]>::split_first);
    if resume.is_none() {
        if chunk.size >= CHUNK_SIZE {
            return Err(Vec::new());
        }
        chunk.push(node, depth);
    }
    let mut below = resume.map(|(_, below)| below);
    for child in node.children_from(resume.map_or("", |(name, _)| name)) {
        collect(child, depth + 1, below.take(), chunk).map_err(|mut names| {
            names.insert(0, child.name.clone());
            names
        })?;
    }
    Ok(())
}

/// Rebuilds the state from an [`Image`]'s chunks, or builds one node by node.
#[derive(Default)]
pub(crate) struct Loader {
    pub zxid: Zxid,
    node_count: u64,
    data_size: u64,
    acls: AclTable,
    /// The containers and TTL nodes.
    reaped: Vec<String>,
    sessions: BTreeMap<SessionId, SessionRecord>,
    progress: BTreeMap<NodeId, Progress>,
    ephemerals: Ephemerals,
    /// The last node read and its ancestors. Each joins its parent once its own children are complete.
    open: Vec<Znode>,
}

fn malformed(what: &str) -> DecodeError {
    DecodeError::Malformed(format!("{} has {what}", FORMAT.name))
}

impl Loader {
    pub fn push(&mut self, chunk: &[u8]) -> Result<(), DecodeError> {
        let mut acl = Acl::default();
        for record in FORMAT.decode::<Vec<Record>>(chunk)? {
            match record {
                Record::Start { zxid } => self.zxid = zxid,
                Record::Session(id, session) => drop(self.sessions.insert(id, session)),
                Record::Progress(node, progress) => drop(self.progress.insert(node, progress)),
                Record::Node(record) => self.push_node(record, acl.clone())?,
                Record::Acl(next) => acl = next,
            }
        }
        Ok(())
    }

    /// Nodes come depth first, the root first.
    pub fn push_node(&mut self, record: NodeRecord, acl: Acl) -> Result<(), DecodeError> {
        let NodeRecord { depth, name, data, czxid, mzxid, ctime, mtime, version, aversion, lifetime, counters } =
            record;
        if depth > self.open.len().min(PATH_DEPTH_MAX) || (depth == 0 && !self.open.is_empty()) {
            return Err(malformed("a node without a parent"));
        }
        self.close_down_to(depth)?;
        let data = data.map(|data| Vec::from(data).into_boxed_slice());
        let acl = self.acls.intern(acl);
        let mut node = Znode { name, data, czxid, mzxid, ctime, mtime, version, aversion, acl, lifetime, family: None };
        if node.counters() != counters {
            node.family_mut().counters = counters;
        }
        self.data_size += node.data_size() as u64;
        self.open.push(node);
        self.node_count += 1;
        self.data_size += self.open[1..].iter().map(|node| 1 + node.name.len() as u64).sum::<u64>();
        if lifetime != Lifetime::PERSISTENT {
            let path = self.open.iter().map(|node| &*node.name).collect::<Vec<_>>().join("/");
            match lifetime.owner() {
                0 => self.reaped.push(path),
                owner => drop(self.ephemerals.entry(owner).or_default().insert(path)),
            }
        }
        Ok(())
    }

    /// Leaves `depth` nodes open, and never closes the root.
    fn close_down_to(&mut self, depth: usize) -> Result<(), DecodeError> {
        while self.open.len() > depth.max(1) {
            let (node, parent) = self.open.pop().zip(self.open.last_mut()).expect("two nodes are open");
            if !parent.family_mut().children.insert(Arc::new(node)) {
                return Err(malformed("two nodes of one name"));
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Machine, DecodeError> {
        self.close_down_to(1)?;
        let root = Arc::new(self.open.pop().ok_or_else(|| malformed("no root"))?);
        let Loader { zxid, node_count, data_size, acls, reaped, sessions, progress, ephemerals, .. } = self;
        let (mut tree, mut schedule) = (Tree { root, zxid, node_count, data_size }, Schedule::default());
        tree.add_built_in_nodes();
        reaped.iter().for_each(|path| schedule.update(&tree, path, 0));
        Ok(Machine { tree, sessions, progress, ephemerals, schedule, acls, steps: Vec::new() })
    }
}
