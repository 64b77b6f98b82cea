//! Turns ZooKeeper's tree into the keeper's, and refuses what the keeper cannot hold.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use bytes::Bytes;
use foldhash::HashMap;

use super::Imported;
use super::tree::{CONTAINER, Node, Tree};
use crate::limits::{DATA_SIZE_MAX, PATH_DEPTH_MAX};
use crate::state::built_in::{self, CONFIG_PATH, QUOTA_PATH};
use crate::state::image::{Loader, NodeRecord};
use crate::state::path::{is_valid_path, split};
use crate::state::{Counters, Lifetime, Machine};

pub(super) fn to_machine(mut tree: Tree, imported: &mut Imported) -> io::Result<Machine> {
    // The sessions end in one more transaction, so that a client that comes back sees that the parents have changed.
    let zxid = imported.zxid.checked_add(1).ok_or_else(|| io::Error::other("the zxids are used up"))?;
    imported.dropped_ephemerals = tree.close_all_sessions(zxid);
    let child_counts = count_children(&tree)?;
    // It names ZooKeeper's servers. The keeper makes its own.
    tree.nodes.retain(|path, _| !Path::new(path).starts_with(CONFIG_PATH));
    imported.warnings.extend(warnings(&tree, &child_counts));
    imported.znodes = tree.nodes.keys().filter(|path| !built_in::is_undeletable(path)).count() as u64;

    let mut nodes: Vec<_> = tree.nodes.into_iter().collect();
    // With the slash as the least byte, a subtree comes before its root's next sibling.
    let slash_first = |byte| if byte == b'/' { 0 } else { byte };
    nodes.sort_unstable_by(|(a, _), (b, _)| a.bytes().map(slash_first).cmp(b.bytes().map(slash_first)));
    let mut loader = Loader::default();
    loader.zxid = zxid;
    for (path, mut node) in nodes {
        let acl = node.acl.take().ok_or_else(|| refusal(&path, "has an ACL that neither snapshot nor log holds"))?;
        let children = child_counts.get(&path).copied().unwrap_or(0);
        loader.push_node(record(&path, node, children), acl)?;
    }
    Ok(loader.finish()?)
}

fn refusal(path: &str, problem: &str) -> io::Error {
    io::Error::other(format!("the znode {path:?} {problem}"))
}

fn count_children(tree: &Tree) -> io::Result<HashMap<String, i32>> {
    let mut counts = HashMap::<&str, i32>::default();
    for (path, node) in &tree.nodes {
        check(path, node).map_err(|problem| refusal(path, &format!("{problem}: remove it in ZooKeeper first")))?;
        if let Some((parent, _)) = split(path).filter(|_| path != "/") {
            if !tree.nodes.contains_key(parent) {
                return Err(refusal(path, "has no parent, so the log and the snapshot do not belong together"));
            }
            *counts.entry(parent).or_default() += 1;
        }
    }
    Ok(counts.into_iter().map(|(path, count)| (path.into(), count)).collect())
}

fn check(path: &str, node: &Node) -> Result<(), String> {
    if !is_valid_path(path) {
        return Err(format!("has an invalid path, or one of more than {PATH_DEPTH_MAX} segments"));
    }
    if built_in::is_reserved(path) {
        return Err("has a path that the keeper uses itself".into());
    }
    if node.data.as_ref().is_some_and(|data| data.len() > DATA_SIZE_MAX) {
        return Err(format!("holds more than {DATA_SIZE_MAX} bytes"));
    }
    Ok(())
}

fn warnings(tree: &Tree, child_counts: &HashMap<String, i32>) -> Vec<String> {
    let mut examples = BTreeMap::<String, &String>::new();
    for (path, node) in &tree.nodes {
        let entries = node.acl.iter().flat_map(|acl| acl.entries());
        for entry in entries.filter(|entry| entry.is_well_formed().is_none()) {
            examples.entry(entry.scheme).and_modify(|least| *least = path.min(least)).or_insert(path);
        }
    }
    let schemes = examples.iter().map(|(scheme, path)| {
        format!("ACL entries of the scheme {scheme:?}, such as that of {path:?}, are kept and admit no client")
    });
    let quotas = child_counts.contains_key(QUOTA_PATH).then(|| format!("the quotas in {QUOTA_PATH} are not enforced"));
    schemes.chain(quotas).collect()
}

fn record(path: &str, node: Node, children: i32) -> NodeRecord {
    let lifetime = match (node.owner, node.ttl_ms()) {
        (CONTAINER, _) => Lifetime::CONTAINER,
        (_, Some(ms)) => Lifetime::ttl(ms),
        _ => Lifetime::PERSISTENT,
    };
    let Node { data, czxid, mzxid, pzxid, ctime, mtime, version, children_created, aversion, .. } = node;
    let cversion = children_created.wrapping_mul(2).wrapping_sub(children);
    NodeRecord {
        depth: path.trim_end_matches('/').matches('/').count(),
        name: split(path).map_or("", |(_, name)| name).into(),
        data: data.map(Bytes::from),
        czxid,
        mzxid,
        ctime,
        mtime,
        version,
        aversion,
        lifetime,
        counters: Counters { cversion, pzxid, next_sequence: u64::from(children_created as u32) },
    }
}
