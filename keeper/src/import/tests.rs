//! What real ZooKeeper cannot be made to write on demand. `tests/tools/test_import.py` covers its own files.

use bytes::BufMut;
use fastrand::Rng;

use super::log::{self, End};
use super::tree::{Change, Node, Transaction, Tree};
use super::{Imported, check_succession, convert};
use crate::acl::{Acl, AclEntry};
use crate::state::path::split;

/// A tree of few paths, so that they are deleted and created again and again, with the log that led to it.
struct History {
    random: Rng,
    tree: Tree,
    log: Vec<Transaction>,
}

fn bare_tree() -> Tree {
    let mut tree = Tree::default();
    tree.insert("/".into(), Node { acl: Some(Acl::default()), ..Node::default() });
    tree
}

impl History {
    fn children(&self, parent: &str) -> Vec<String> {
        let is_child = |path: &&String| *path != "/" && split(path).unwrap().0 == parent;
        let mut children: Vec<_> = self.tree.nodes.keys().filter(is_child).cloned().collect();
        children.sort();
        children
    }

    fn valid_changes(&mut self) -> Vec<Change> {
        let path: String = (0..self.random.usize(1..4)).map(|_| ["/a", "/b"][self.random.usize(..2)]).collect();
        let data = Some(self.random.u64(..).to_be_bytes().into());
        let acl = Acl::new(vec![AclEntry::anyone(self.random.i32(1..32))]);
        let (nodes, session) = (&self.tree.nodes, self.random.i64(0..3));
        match (nodes.get(split(&path).unwrap().0), nodes.get(&path), self.random.u8(..5)) {
            (Some(parent), None, _) if parent.owner == 0 => {
                vec![Change::Create { path, data, acl, owner: session, siblings_created: parent.children_created + 1 }]
            }
            (_, Some(node), 0) => vec![Change::SetData { path, data, version: node.version + 1 }],
            (_, Some(node), 1) => vec![Change::SetAcl { path, acl, aversion: node.aversion + 1 }],
            (_, Some(node), 2) if node.is_ephemeral() => {
                let owned = nodes.iter().filter(|(_, other)| other.owner == node.owner);
                let deletes = owned.map(|(path, _)| Change::Delete { path: path.clone() });
                deletes.chain([Change::CloseSession(node.owner)]).collect()
            }
            (_, Some(_), _) if self.children(&path).is_empty() => vec![Change::Delete { path }],
            _ => Vec::new(),
        }
    }

    fn advance(&mut self) {
        for _ in 0..self.random.usize(..40) {
            let zxid = self.log.len() as i64 + 1;
            let transaction = Transaction { zxid, time: zxid * 7, changes: self.valid_changes(), digest: None };
            self.tree.apply(transaction.clone());
            self.log.push(transaction);
        }
    }

    /// As ZooKeeper does it: a znode and its list of children at one moment, and each child at a later one.
    fn save(&mut self, path: &str, snapshot: &mut Tree) {
        self.advance();
        if let Some(node) = self.tree.nodes.get(path) {
            snapshot.insert(path.into(), node.clone());
            self.children(path).iter().for_each(|child| self.save(child, snapshot));
        }
    }
}

#[test]
fn replay_repairs_a_snapshot_that_mixes_many_moments() {
    for seed in 0..500 {
        let mut history = History { random: Rng::with_seed(seed), tree: bare_tree(), log: Vec::new() };
        history.advance();
        let (begun, mut restored) = (history.log.len(), Tree::default());
        history.save("/", &mut restored);
        history.log.drain(begun..).for_each(|transaction| restored.apply(transaction));
        assert_eq!(restored.nodes, history.tree.nodes, "seed {seed}");
        assert_eq!(restored.close_all_sessions(0), history.tree.close_all_sessions(0), "seed {seed}");
    }
}

/// Three deletes, without the zeros.
fn log_file() -> Vec<u8> {
    let mut file = b"ZKLG\0\0\0\x02\0\0\0\0\0\0\0\0".to_vec();
    for zxid in 1..=3_i64 {
        let record = [&[9; 12][..], &zxid.to_be_bytes(), &[9; 8], b"\0\0\0\x02\0\0\0\x02/B"].concat();
        file.put_u64(adler2::adler32_slice(&record).into());
        file.put_u32(record.len() as u32);
        file.extend(record);
        file.push(b'B');
    }
    file
}

fn read(file: &[u8], zeros: usize) -> Result<(usize, End), String> {
    let mut count = 0;
    let end = log::read(&[file, &vec![0; zeros]].concat(), |_| {
        count += 1;
        Ok(())
    })?;
    Ok((count, end))
}

#[test]
fn a_log_that_ends_early_is_torn_if_zeros_follow_and_cut_if_not() {
    let file = log_file();
    let record_size = (file.len() - 16) / 3;
    for size in 16..=file.len() {
        let (whole, part) = ((size - 16) / record_size, (size - 16) % record_size);
        assert_eq!(read(&file[..size], 0), Ok((whole, End::Cut)), "{size}");
        // A checksum begins with four zeros.
        let end = if part <= 4 { End::Clean } else { End::Torn };
        assert_eq!(read(&file[..size], 9000), Ok((whole, end)), "{size}");
    }
}

#[test]
fn no_flipped_bit_in_a_log_goes_unnoticed() {
    let file = log_file();
    for bit in (0..file.len() * 8).filter(|bit| !(8..16).contains(&(bit / 8))) {
        let mut damaged = file.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(read(&damaged, 9000).is_err(), "byte {}, bit {}", bit / 8, bit % 8);
    }
}

#[test]
fn a_zxid_follows_the_last_or_is_the_first_of_a_later_epoch() {
    for (last, next) in [(0, 1), (0, 0x1_0000_0001), (0x1_0000_0009, 0x1_0000_000a), (0x1_0000_0009, 0x3_0000_0001)] {
        assert_eq!(check_succession(last, next), Ok(()));
    }
    for (last, next) in [(1, 1), (1, 3), (0x1_0000_0009, 0x2_0000_0002), (0x2_0000_0001, 0x1_0000_0001)] {
        assert!(check_succession(last, next).is_err());
    }
}

#[test]
fn a_znode_that_the_keeper_cannot_hold_is_refused_by_name() {
    let open = Node { acl: Some(Acl::default()), ..Node::default() };
    let cases = [
        ("/keeper".to_owned(), open.clone(), "uses itself"),
        ("/a".repeat(257), open.clone(), "more than 256 segments"),
        ("/a".into(), Node { data: Some(vec![0; (1 << 20) + 1].into()), ..open.clone() }, "more than 1048576 bytes"),
        ("/a/b".into(), open, "no parent"),
        ("/a".into(), Node::default(), "an ACL that neither"),
    ];
    for (path, node, problem) in cases {
        let mut tree = bare_tree();
        tree.insert(path.clone(), node);
        let error = convert::to_machine(tree, &mut Imported::default()).err().unwrap().to_string();
        assert!(error.contains(&path) && error.contains(problem), "{error}");
    }
}
