//! The znodes. The tree is copy-on-write, so a view for a reader or a snapshot is one reference count.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::children::{Children, Iter};
use super::lifetime::Lifetime;
use crate::acl::Acl;
use crate::op::{Stat, Zxid};

/// 96 bytes. With its reference counts, a short name and its slot in a page, a node takes about 150 beyond its data.
#[derive(Clone, Default)]
pub(crate) struct Znode {
    pub name: Box<str>,
    pub data: Option<Box<[u8]>>,
    pub czxid: Zxid,
    pub mzxid: Zxid,
    pub ctime: i64,
    pub mtime: i64,
    pub version: i32,
    pub aversion: i32,
    pub acl: Acl,
    pub lifetime: Lifetime,
    /// Most nodes never have a child, and do not pay for the counters.
    pub family: Option<Box<Family>>,
}

const _: () = assert!(size_of::<Znode>() <= 96);

#[derive(Clone)]
pub(crate) struct Family {
    pub counters: Counters,
    pub children: Children,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counters {
    pub cversion: i32,
    pub pzxid: Zxid,
    /// Children ever created, plus numbers taken by `Op::Next`.
    pub next_sequence: u64,
}

impl Znode {
    pub fn counters(&self) -> Counters {
        let untouched = Counters { cversion: 0, pzxid: self.czxid, next_sequence: 0 };
        self.family.as_ref().map_or(untouched, |family| family.counters)
    }

    pub fn family_mut(&mut self) -> &mut Family {
        let counters = self.counters();
        self.family.get_or_insert_with(|| Box::new(Family { counters, children: Children::default() }))
    }

    pub fn children(&self) -> Iter<'_> {
        self.family.as_ref().map(|family| family.children.iter()).unwrap_or_default()
    }

    pub fn children_from(&self, least: &str) -> Iter<'_> {
        self.family.as_ref().map(|family| family.children.iter_from(least)).unwrap_or_default()
    }

    pub fn child(&self, name: &str) -> Option<&Arc<Znode>> {
        self.family.as_ref()?.children.get(name)
    }

    pub fn child_count(&self) -> usize {
        self.family.as_ref().map_or(0, |family| family.children.len())
    }

    /// Visits all of them.
    pub fn descendant_count(&self) -> usize {
        self.children().map(|child| 1 + child.descendant_count()).sum()
    }

    pub fn data_size(&self) -> usize {
        self.data.as_ref().map_or(0, |data| data.len())
    }

    pub fn stat(&self) -> Stat {
        let counters = self.counters();
        Stat {
            czxid: self.czxid,
            mzxid: self.mzxid,
            ctime: self.ctime,
            mtime: self.mtime,
            version: self.version,
            cversion: counters.cversion,
            aversion: self.aversion,
            ephemeral_owner: self.lifetime.owner(),
            data_length: self.data_size() as i32,
            num_children: self.child_count() as i32,
            pzxid: counters.pzxid,
        }
    }

    fn data_and_stat(&self) -> (&[u8], Stat) {
        (self.data.as_deref().unwrap_or_default(), self.stat())
    }
}

/// All znodes at one Raft index. A path that is not valid is simply missing.
#[derive(Clone)]
pub struct Tree {
    pub(super) root: Arc<Znode>,
    pub(super) zxid: Zxid,
    pub(super) node_count: u64,
    pub(super) data_size: u64,
}

impl Default for Tree {
    fn default() -> Self {
        let root = Arc::new(Znode { data: Some(Box::default()), ..Znode::default() });
        let mut tree = Tree { root, zxid: 0, node_count: 1, data_size: 0 };
        tree.add_built_in_nodes();
        tree
    }
}

/// `None` unless the path is absolute.
fn segments(path: &str) -> Option<impl Iterator<Item = &str>> {
    let rest = path.strip_prefix('/')?;
    Some(rest.split('/').skip(usize::from(rest.is_empty())))
}

impl Tree {
    /// The zxid of the last write, successful or not.
    pub fn zxid(&self) -> Zxid {
        self.zxid
    }

    pub fn node_count(&self) -> u64 {
        self.node_count
    }

    /// The bytes of all paths and data.
    pub fn data_size(&self) -> u64 {
        self.data_size
    }

    pub fn exists(&self, path: &str) -> bool {
        self.find(path).is_some()
    }

    /// Null data reads as empty.
    pub fn get(&self, path: &str) -> Option<(&[u8], Stat)> {
        self.find(path).map(|node| node.data_and_stat())
    }

    pub fn stat(&self, path: &str) -> Option<Stat> {
        self.find(path).map(|node| node.stat())
    }

    /// The children's names in byte order. A missing node has none.
    pub fn children<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.find(path).map(|node| node.children()).unwrap_or_default().map(|child| &*child.name)
    }

    /// Name, data and Stat of the children in byte order, from the first whose name is `least` or greater.
    /// Finding that one takes logarithmic time. A missing node has none.
    pub fn children_from<'a>(
        &'a self,
        path: &str,
        least: &str,
    ) -> impl Iterator<Item = (&'a str, &'a [u8], Stat)> + use<'a> {
        self.find(path).map(|node| node.children_from(least)).unwrap_or_default().map(|child| {
            let (data, stat) = child.data_and_stat();
            (&*child.name, data, stat)
        })
    }

    /// The number that the next sequential child, or `Op::next`, will take.
    pub fn next_sequence(&self, path: &str) -> Option<u64> {
        self.find(path).map(|node| node.counters().next_sequence)
    }

    pub(crate) fn find(&self, path: &str) -> Option<&Arc<Znode>> {
        segments(path)?.try_fold(&self.root, |node, name| node.child(name))
    }

    /// Unshares every node on the way.
    pub(super) fn find_mut(&mut self, path: &str) -> Option<&mut Znode> {
        segments(path)?
            .try_fold(Arc::make_mut(&mut self.root), |node, name| node.family.as_mut()?.children.get_mut(name))
    }
}
