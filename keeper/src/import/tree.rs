//! ZooKeeper's tree as its files describe it, and the replay of transactions on it.
//!
//! A transaction may already be in the snapshot, and so may later ones. Replay comes out right all the same, because
//! a transaction holds results, not increments: a create starts its znode afresh, a parent's counters only grow, and
//! a znode that is missing is one that a later transaction deletes.

use foldhash::{HashMap, HashSet};

use crate::acl::Acl;
use crate::op::Zxid;
use crate::state::path::split;

/// Two kinds of owner that are no session. A TTL's milliseconds are the low 40 bits.
pub(super) const CONTAINER: i64 = i64::MIN;
pub(super) const TTL_MARK: i64 = -1 << 56;
const TTL_BITS: i64 = (1 << 40) - 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Node {
    pub data: Option<Box<[u8]>>,
    /// `None` if it is newer than the snapshot's table of ACLs. The log then has it.
    pub acl: Option<Acl>,
    pub czxid: Zxid,
    pub mzxid: Zxid,
    pub pzxid: Zxid,
    pub ctime: i64,
    pub mtime: i64,
    pub version: i32,
    /// What ZooKeeper stores as cversion. Its clients are shown creates plus deletes.
    pub children_created: i32,
    pub aversion: i32,
    pub owner: i64,
}

impl Node {
    pub fn ttl_ms(&self) -> Option<i64> {
        (self.owner & !TTL_BITS == TTL_MARK).then_some(self.owner & TTL_BITS)
    }

    pub fn is_ephemeral(&self) -> bool {
        !matches!(self.owner, 0 | CONTAINER) && self.ttl_ms().is_none()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Transaction {
    pub zxid: Zxid,
    pub time: i64,
    pub changes: Vec<Change>,
    /// What [`Tree::digest`] is after it.
    pub digest: Option<i64>,
}

#[derive(Clone, Debug)]
pub(super) enum Change {
    Create { path: String, data: Option<Box<[u8]>>, acl: Acl, owner: i64, siblings_created: i32 },
    Delete { path: String },
    SetData { path: String, data: Option<Box<[u8]>>, version: i32 },
    SetAcl { path: String, acl: Acl, aversion: i32 },
    CloseSession(i64),
}

#[derive(Default)]
pub(super) struct Tree {
    pub nodes: HashMap<String, Node>,
    ephemerals: HashMap<i64, HashSet<String>>,
}

impl Tree {
    pub fn insert(&mut self, path: String, node: Node) {
        self.remove(&path);
        if node.is_ephemeral() {
            self.ephemerals.entry(node.owner).or_default().insert(path.clone());
        }
        self.nodes.insert(path, node);
    }

    fn remove(&mut self, path: &str) {
        if let Some(paths) = self.nodes.remove(path).and_then(|node| self.ephemerals.get_mut(&node.owner)) {
            paths.remove(path);
        }
    }

    fn parent(&mut self, path: &str) -> Option<&mut Node> {
        self.nodes.get_mut(split(path)?.0)
    }

    pub fn delete(&mut self, path: &str, zxid: Zxid) {
        self.remove(path);
        if let Some(parent) = self.parent(path) {
            parent.pzxid = parent.pzxid.max(zxid);
        }
    }

    pub fn apply(&mut self, Transaction { zxid, time, changes, .. }: Transaction) {
        for change in changes {
            match change {
                Change::Create { path, data, acl, owner, siblings_created } => {
                    if let Some(parent) = self.parent(&path).filter(|it| it.children_created < siblings_created) {
                        (parent.children_created, parent.pzxid) = (siblings_created, zxid);
                    }
                    let (czxid, mzxid, pzxid, ctime, mtime, acl) = (zxid, zxid, zxid, time, time, Some(acl));
                    self.insert(path, Node { data, acl, czxid, mzxid, pzxid, ctime, mtime, owner, ..Node::default() });
                }
                Change::Delete { path } => self.delete(&path, zxid),
                Change::SetData { path, data, version } => {
                    if let Some(node) = self.nodes.get_mut(&path) {
                        (node.data, node.version, node.mzxid, node.mtime) = (data, version, zxid, time);
                    }
                }
                Change::SetAcl { path, acl, aversion } => {
                    if let Some(node) = self.nodes.get_mut(&path) {
                        (node.acl, node.aversion) = (Some(acl), aversion);
                    }
                }
                Change::CloseSession(session) => {
                    self.ephemerals.remove(&session).into_iter().flatten().for_each(|path| self.delete(&path, zxid));
                }
            }
        }
    }

    /// Deletes all ephemeral znodes, and counts them.
    pub fn close_all_sessions(&mut self, zxid: Zxid) -> u64 {
        let paths: Vec<_> = std::mem::take(&mut self.ephemerals).into_values().flatten().collect();
        paths.iter().for_each(|path| self.delete(path, zxid));
        paths.len() as u64
    }

    /// The sum of the znodes' checksums, which ZooKeeper logs with each transaction since 3.6. It leaves out ACLs.
    pub fn digest(&self) -> i64 {
        let checksum = |(path, node): (&String, &Node)| {
            let mut crc = crc32fast::Hasher::new();
            crc.update(path.trim_end_matches('/').as_bytes());
            crc.update(node.data.as_deref().unwrap_or_default());
            let Node { czxid, mzxid, pzxid, ctime, mtime, version, children_created, aversion, owner, .. } = *node;
            crc.update([czxid, mzxid, pzxid, ctime, mtime].map(i64::to_be_bytes).as_flattened());
            crc.update([version, children_created, aversion].map(i32::to_be_bytes).as_flattened());
            crc.update(&owner.to_be_bytes());
            i64::from(crc.finalize())
        };
        self.nodes.iter().filter(|(path, _)| !path.starts_with("/zookeeper/")).map(checksum).sum()
    }
}
