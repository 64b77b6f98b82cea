//! The state as a sequence of chunks, for a snapshot.
//!
//! A chunk is a format version and a list of records. The records are one `Start`, then the sessions, the nodes'
//! progress, the znodes, parents first and children by name, and an `End` in a chunk of its own. New kinds of record go
//! at the end of the enum.

use std::collections::{BTreeMap, btree_map};
use std::sync::Arc;

use bytes::Bytes;
use rafthouse_common::codec::{self, DecodeError, Format};
use serde::{Deserialize, Serialize};

use super::lifetime::{Lifetime, Schedule};
use super::tree::{Counters, Znode};
use super::{Ephemerals, Machine, Progress, SessionRecord, Tree};
use crate::acl::{Acl, AclTable};
use crate::limits::PATH_DEPTH_MAX;
use crate::op::{SessionId, Zxid};
use crate::status::NodeId;

pub(crate) const FORMAT: Format = Format { name: "the keeper's snapshot", version: 1 };

/// A chunk is loaded in one go, between two heartbeats.
const CHUNK_SIZE: usize = 256 << 10;

/// What a record is taken to need beyond its name and data.
const RECORD_SIZE: usize = 48;

#[derive(Serialize, Deserialize)]
enum Record {
    Start {
        zxid: Zxid,
        time_ms: i64,
    },
    Session(SessionId, SessionRecord),
    /// A piece of all nodes' encoded progress, since one remembered outcome can outgrow a frame.
    Progress(Bytes),
    Node(NodeRecord),
    /// Holds for the nodes that follow in its chunk. Those before the first are open to anyone.
    Acl(Acl),
    /// Zeroed bytes read as an empty frame, so that alone does not show that nothing is missing.
    End {
        record_count: u64,
    },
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
    /// Taken when it is encoded into `progress_left`.
    progress: Option<BTreeMap<NodeId, Progress>>,
    progress_left: Bytes,
    root: Arc<Znode>,
    /// The names that lead to the next znode to save. `None` once all are saved.
    next: Option<Vec<Box<str>>>,
    /// `None` once the end is saved.
    record_count: Option<u64>,
}

impl Machine {
    pub fn image(&self) -> Image {
        Image {
            start: Some(Record::Start { zxid: self.tree.zxid, time_ms: self.time_ms }),
            sessions: self.sessions.clone().into_iter(),
            progress: Some(self.progress.clone()),
            progress_left: Bytes::new(),
            root: self.tree.root.clone(),
            next: Some(Vec::new()),
            record_count: Some(0),
        }
    }
}

impl Iterator for Image {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let record_count = self.record_count?;
        let mut chunk = Chunk { records: self.start.take().into_iter().collect(), ..Chunk::default() };
        while chunk.size < CHUNK_SIZE
            && let Some((id, session)) = self.sessions.next()
        {
            let digests = session.identity.iter().flat_map(|identity| &identity.digests);
            chunk.size += RECORD_SIZE + digests.map(String::len).sum::<usize>();
            chunk.records.push(Record::Session(id, session));
        }
        if let Some(progress) = self.progress.take() {
            self.progress_left = codec::encode(&progress).into();
        }
        if chunk.records.is_empty() && !self.progress_left.is_empty() {
            let size = self.progress_left.len().min(CHUNK_SIZE);
            chunk.records.push(Record::Progress(self.progress_left.split_to(size)));
        }
        if chunk.records.is_empty()
            && let Some(from) = self.next.take()
        {
            self.next = collect(&self.root, 0, Some(&from), &mut chunk).err();
        }
        self.record_count = Some(record_count + chunk.records.len() as u64);
        if chunk.records.is_empty() {
            self.record_count = None;
            chunk.records.push(Record::End { record_count });
        }
        Some(FORMAT.encode(&chunk.records))
    }
}

/// Whether the chunk is an image's last.
pub(crate) fn is_end(chunk: &[u8]) -> bool {
    chunk.len() < RECORD_SIZE && matches!(FORMAT.decode::<Vec<Record>>(chunk).as_deref(), Ok([Record::End { .. }]))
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
    time_ms: i64,
    /// The records that no `End` has accounted for.
    record_count: u64,
    node_count: u64,
    data_size: u64,
    acls: AclTable,
    /// The containers and TTL nodes.
    reaped: Vec<String>,
    sessions: BTreeMap<SessionId, SessionRecord>,
    progress: BTreeMap<NodeId, Progress>,
    progress_pieces: Vec<u8>,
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
                Record::Start { zxid, time_ms } => (self.zxid, self.time_ms) = (zxid, time_ms),
                Record::Session(id, session) => drop(self.sessions.insert(id, session)),
                Record::Progress(piece) => self.progress_pieces.extend_from_slice(&piece),
                Record::Node(record) => self.push_node(record, acl.clone())?,
                Record::Acl(next) => acl = next,
                Record::End { record_count } => return self.end(record_count),
            }
            self.record_count += 1;
        }
        Ok(())
    }

    fn end(&mut self, record_count: u64) -> Result<(), DecodeError> {
        if std::mem::take(&mut self.record_count) != record_count {
            return Err(malformed("lost records"));
        }
        self.progress = codec::decode(&self.progress_pieces)?;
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
        if self.record_count > 0 {
            return Err(malformed("lost its end"));
        }
        self.close_down_to(1)?;
        let root = Arc::new(self.open.pop().ok_or_else(|| malformed("no root"))?);
        let Loader { zxid, time_ms, node_count, data_size, acls, reaped, sessions, progress, ephemerals, .. } = self;
        let (mut tree, mut schedule) = (Tree { root, zxid, node_count, data_size }, Schedule::default());
        tree.add_built_in_nodes();
        reaped.iter().for_each(|path| schedule.update(&tree, path, time_ms));
        Ok(Machine { tree, time_ms, sessions, progress, ephemerals, schedule, acls, steps: Vec::new() })
    }
}
