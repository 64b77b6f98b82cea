//! Runs the ops of one write on the tree, all or none, in time linear in their number.

use std::fmt::Write;
use std::sync::Arc;

use super::path::{is_valid, split};
use super::tree::{BUILT_IN, CONFIG_PATH, Counters, Tree, Znode};
use crate::error::{Code, Error};
use crate::limits::DATA_SIZE_MAX;
use crate::op::{ANY_VERSION, CreateMode, Op, OpResult, Ref, SessionId, Text, Zxid};

/// Refuses what would fail on any tree, so that it never reaches the log.
pub(crate) fn validate(ops: &[Op]) -> Result<(), Error> {
    for (index, op) in ops.iter().enumerate() {
        // The largest number stands in, so that the size holds for every one.
        let number = |Ref(to)| {
            let earlier = ops[..index].get(to)?;
            (matches!(earlier, Op::Next { .. }) || earlier.is_sequential()).then_some(u64::MAX)
        };
        let bad = |path: &[u8]| failed(index, Code::BadArguments, String::from_utf8_lossy(path).into_owned());
        let path = op.path().resolve(number).ok_or_else(|| bad(b""))?;
        if !str::from_utf8(&path).is_ok_and(|path| path == "/" || is_valid(path, op.is_sequential())) {
            return Err(bad(&path));
        }
        if let Some(data) = op.data() {
            let bytes = data.resolve(number).ok_or_else(|| bad(&path))?.len();
            if bytes > DATA_SIZE_MAX {
                return Err(Error::TooLarge { bytes, limit: DATA_SIZE_MAX });
            }
        }
    }
    Ok(())
}

fn failed(index: usize, code: Code, path: String) -> Error {
    Error::Failed { index, code, path }
}

/// One change, with what it takes to undo it.
pub(super) struct Step {
    pub path: String,
    pub change: Change,
}

pub(super) enum Change {
    Created { owner: SessionId, parent: Counters },
    Deleted { subtree: Arc<Znode>, parent: Counters },
    Set { data: Option<Box<[u8]>>, mzxid: Zxid, mtime: i64 },
    Advanced(Counters),
}

pub(super) struct Transaction<'a> {
    pub tree: &'a mut Tree,
    pub time_ms: i64,
    pub session: SessionId,
}

type Applied = Result<(OpResult, Option<Change>), Code>;

const UNCHANGED: Applied = Ok((OpResult::Unchanged, None));

impl Transaction<'_> {
    /// Runs at the tree's zxid. Leaves the changes in `steps`, which must be empty, or undoes them.
    pub fn run(&mut self, ops: Vec<Op>, steps: &mut Vec<Step>) -> Result<Vec<OpResult>, Error> {
        let mut results = Vec::with_capacity(ops.len());
        for op in ops {
            let mut path = String::new();
            match self.apply(op, &results, &mut path) {
                Ok((result, change)) => {
                    results.push(result);
                    steps.extend(change.map(|change| Step { path, change }));
                }
                Err(code) => {
                    steps.drain(..).rev().for_each(|step| self.undo(step).expect("a step can be undone in its turn"));
                    return Err(failed(results.len(), code, path));
                }
            }
        }
        Ok(results)
    }

    /// Leaves the op's resolved path in `at`.
    fn apply(&mut self, op: Op, earlier: &[OpResult], at: &mut String) -> Applied {
        let bytes = |text: Text| text.into_bytes(|Ref(to)| earlier.get(to)?.number()).ok_or(Code::BadArguments);
        let value = |text: Option<Text>| match text.map(bytes).transpose()? {
            Some(data) if data.len() > DATA_SIZE_MAX => Err(Code::BadArguments),
            data => Ok(data.map(Vec::into_boxed_slice)),
        };
        let resolve = |text: Text, at: &mut String| {
            *at = String::from_utf8(bytes(text)?).map_err(|_| Code::BadArguments)?;
            Ok::<(), Code>(())
        };
        match op {
            Op::Create { path, data, mode } => resolve(path, at).and_then(|()| self.create(at, value(data)?, mode)),
            Op::CreateIfAbsent { path, data } => {
                resolve(path, at)?;
                if self.tree.exists(at) {
                    UNCHANGED
                } else {
                    self.create(at, value(Some(data))?, CreateMode::Persistent)
                }
            }
            Op::Set { path, data, version } => resolve(path, at).and_then(|()| self.set(at, value(data)?, version)),
            Op::Delete { path, version } => resolve(path, at).and_then(|()| self.delete(at, version, false)),
            Op::DeleteIfPresent { path } => resolve(path, at).and_then(|()| self.delete_if_present(at, false)),
            Op::DeleteRecursive { path } => resolve(path, at).and_then(|()| self.delete_if_present(at, true)),
            Op::Next { path } => resolve(path, at).and_then(|()| self.next(at)),
            Op::Check { path, version } => {
                resolve(path, at)?;
                expect_version(self.find(at)?.version, version).and(UNCHANGED)
            }
            Op::CheckChildVersion { path, cversion } => {
                resolve(path, at)?;
                if self.find(at)?.counters().cversion == cversion { UNCHANGED } else { Err(Code::BadVersion) }
            }
            Op::CheckAbsent { path } => {
                resolve(path, at)?;
                if self.tree.exists(at) { Err(Code::NodeExists) } else { UNCHANGED }
            }
        }
    }

    fn find(&self, path: &str) -> Result<&Arc<Znode>, Code> {
        self.tree.find(path).ok_or(Code::NoNode)
    }

    fn create(&mut self, path: &mut String, data: Option<Box<[u8]>>, mode: CreateMode) -> Applied {
        if !is_valid(path, mode.is_sequential()) {
            return Err(if path == "/" { Code::NodeExists } else { Code::BadArguments });
        }
        let (zxid, time_ms) = (self.tree.zxid, self.time_ms);
        let (parent_path, name) = split(path).ok_or(Code::BadArguments)?;
        let name_start = path.len() - name.len();
        let parent = self.tree.find_mut(parent_path).ok_or(Code::NoNode)?;
        if parent.owner != 0 {
            return Err(Code::NoChildrenForEphemerals);
        }
        let family = parent.family_mut();
        let before = family.counters;
        let number = mode.is_sequential().then_some(before.next_sequence);
        if let Some(number) = number {
            write!(path, "{number:010}").expect("a string takes any text");
        }
        let owner = if mode.is_ephemeral() { self.session } else { 0 };
        let node = Znode {
            name: path[name_start..].into(),
            data,
            czxid: zxid,
            mzxid: zxid,
            ctime: time_ms,
            mtime: time_ms,
            version: 0,
            owner,
            family: None,
        };
        let stat = node.stat();
        if !family.children.insert(Arc::new(node)) {
            return Err(Code::NodeExists);
        }
        family.counters = Counters { pzxid: zxid, ..advanced(before) };
        Ok((OpResult::Created { path: path.clone(), stat, number }, Some(Change::Created { owner, parent: before })))
    }

    fn set(&mut self, path: &str, data: Option<Box<[u8]>>, version: i32) -> Applied {
        if path == CONFIG_PATH {
            return Err(Code::NoAuth);
        }
        let zxid = self.tree.zxid;
        let node = self.tree.find_mut(path).ok_or(Code::NoNode)?;
        expect_version(node.version, version)?;
        let change =
            Change::Set { data: std::mem::replace(&mut node.data, data), mzxid: node.mzxid, mtime: node.mtime };
        (node.mzxid, node.mtime, node.version) = (zxid, self.time_ms, node.version.wrapping_add(1));
        Ok((OpResult::Set(node.stat()), Some(change)))
    }

    fn delete(&mut self, path: &str, version: i32, recursive: bool) -> Applied {
        if BUILT_IN.contains(&path) {
            return Err(Code::BadArguments);
        }
        let zxid = self.tree.zxid;
        let (parent, name) = self.parent_of(path).ok_or(Code::NoNode)?;
        let node = parent.child(name).ok_or(Code::NoNode)?;
        expect_version(node.version, version)?;
        if node.child_count() > 0 && !recursive {
            return Err(Code::NotEmpty);
        }
        let family = parent.family_mut();
        let subtree = family.children.remove(name).ok_or(Code::NoNode)?;
        let before = family.counters;
        family.counters = Counters { cversion: before.cversion.wrapping_add(1), pzxid: zxid, ..before };
        Ok((OpResult::Deleted, Some(Change::Deleted { subtree, parent: before })))
    }

    fn delete_if_present(&mut self, path: &str, recursive: bool) -> Applied {
        match self.delete(path, ANY_VERSION, recursive) {
            Err(Code::NoNode) => UNCHANGED,
            applied => applied,
        }
    }

    fn next(&mut self, path: &str) -> Applied {
        let family = self.tree.find_mut(path).ok_or(Code::NoNode)?.family_mut();
        let before = family.counters;
        family.counters = advanced(before);
        Ok((OpResult::Next(before.next_sequence), Some(Change::Advanced(before))))
    }

    fn parent_of<'p>(&mut self, path: &'p str) -> Option<(&mut Znode, &'p str)> {
        let (parent, name) = split(path)?;
        Some((self.tree.find_mut(parent)?, name))
    }

    fn undo(&mut self, Step { path, change }: Step) -> Option<()> {
        match change {
            Change::Created { parent: counters, .. } => {
                let (parent, name) = self.parent_of(&path)?;
                parent.family_mut().children.remove(name)?;
                parent.family_mut().counters = counters;
            }
            Change::Deleted { subtree, parent: counters } => {
                let family = self.parent_of(&path)?.0.family_mut();
                family.children.insert(subtree).then_some(())?;
                family.counters = counters;
            }
            Change::Set { data, mzxid, mtime } => {
                let node = self.tree.find_mut(&path)?;
                (node.data, node.mzxid, node.mtime, node.version) = (data, mzxid, mtime, node.version.wrapping_sub(1));
            }
            Change::Advanced(counters) => self.tree.find_mut(&path)?.family_mut().counters = counters,
        }
        Some(())
    }
}

/// The counters after a sequence number has been taken.
fn advanced(counters: Counters) -> Counters {
    Counters { cversion: counters.cversion.wrapping_add(1), next_sequence: counters.next_sequence + 1, ..counters }
}

fn expect_version(actual: i32, expected: i32) -> Result<(), Code> {
    if expected == ANY_VERSION || expected == actual { Ok(()) } else { Err(Code::BadVersion) }
}
