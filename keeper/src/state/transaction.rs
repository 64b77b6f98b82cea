//! Runs the ops of one write on the tree, all or none, in time linear in their number.

use std::fmt::Write;
use std::sync::Arc;

use super::built_in::{CONFIG_PATH, is_reserved, is_undeletable};
use super::lifetime::Lifetime;
use super::path::{is_valid, split};
use super::tree::{Counters, Tree, Znode};
use crate::acl::{Acl, AclTable, Identity, permission};
use crate::error::{Code, Error};
use crate::limits::{ACL_GROWTH_MAX, DATA_SIZE_MAX, TTL_MS};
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

/// The ACLs are those of the moment, and decide who hears of the change.
pub(super) enum Change {
    Created { size: usize, acl: Acl, lifetime: Lifetime, parent: Parent },
    Deleted { subtree: Arc<Znode>, parent: Parent },
    Set { size: usize, acl: Acl, lifetime: Lifetime, data: Option<Box<[u8]>>, mzxid: Zxid, mtime: i64 },
    AclSet(Acl),
    Advanced(Counters),
}

/// As it was before the change.
pub(super) struct Parent {
    counters: Counters,
    pub acl: Acl,
    pub lifetime: Lifetime,
}

impl Parent {
    fn of(node: &Znode) -> Parent {
        Parent { counters: node.counters(), acl: node.acl.clone(), lifetime: node.lifetime }
    }
}

pub(super) struct Transaction<'a> {
    pub tree: &'a mut Tree,
    pub acls: &'a mut AclTable,
    pub time_ms: i64,
    pub session: SessionId,
    /// `None` passes every ACL.
    pub caller: Option<&'a Identity>,
    /// The bytes that resolving `auth` entries has added so far.
    pub acl_growth: usize,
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
    fn apply(&mut self, mut op: Op, earlier: &[OpResult], at: &mut String) -> Applied {
        let bytes = |text: Text| text.into_bytes(|Ref(to)| earlier.get(to)?.number()).ok_or(Code::BadArguments);
        let value = |text: Option<Text>| match text.map(bytes).transpose()? {
            Some(data) if data.len() > DATA_SIZE_MAX => Err(Code::BadArguments),
            data => Ok(data.map(Vec::into_boxed_slice)),
        };
        *at = String::from_utf8(bytes(op.take_path())?).map_err(|_| Code::BadArguments)?;
        match op {
            Op::Create { data, mode, acl, if_absent, .. } => match self.create(at, value(data)?, mode, acl) {
                Err(Code::NodeExists) if if_absent => Ok((OpResult::Present(std::mem::take(at)), None)),
                applied => applied,
            },
            Op::Set { data, version, .. } => self.set(at, value(data)?, version),
            Op::SetAcl { acl, aversion, .. } => self.set_acl(at, acl, aversion),
            Op::Delete { version, .. } => self.delete(at, version, 1),
            Op::DeleteIfPresent { .. } => self.delete_if_present(at, 1),
            Op::DeleteRecursive { limit, .. } => self.delete_if_present(at, limit),
            Op::Next { .. } => self.next(at),
            Op::Check { version, .. } => expect_version(self.read(at)?.version, version).and(UNCHANGED),
            Op::CheckChildVersion { cversion, .. } if self.read(at)?.counters().cversion == cversion => UNCHANGED,
            Op::CheckChildVersion { .. } => Err(Code::BadVersion),
            Op::CheckAbsent { version, .. } => {
                match self.read(at).and_then(|node| expect_version(node.version, version)) {
                    Ok(()) => Err(Code::NodeExists),
                    Err(Code::NoNode | Code::BadVersion) => UNCHANGED,
                    Err(code) => Err(code),
                }
            }
            Op::Fail { code, .. } => Err(code),
        }
    }

    fn read(&self, path: &str) -> Result<&Znode, Code> {
        let node = self.tree.find(path).ok_or(Code::NoNode)?;
        node.acl.check(self.caller, permission::READ).map(|()| &**node)
    }

    /// A node that is about to change.
    fn open(&mut self, path: &str, permission: i32) -> Result<&mut Znode, Code> {
        if is_reserved(path) {
            return Err(Code::BadArguments);
        }
        let node = self.tree.find_mut(path).ok_or(Code::NoNode)?;
        node.acl.check(self.caller, permission).map(|()| node)
    }

    fn lifetime(&self, mode: CreateMode) -> Result<Lifetime, Code> {
        Ok(match mode {
            CreateMode::Persistent | CreateMode::Sequential => Lifetime::PERSISTENT,
            CreateMode::Ephemeral | CreateMode::EphemeralSequential => Lifetime::ephemeral(self.session),
            CreateMode::Container => Lifetime::CONTAINER,
            CreateMode::Ttl(ms) | CreateMode::TtlSequential(ms) if TTL_MS.contains(&ms) => Lifetime::ttl(ms),
            CreateMode::Ttl(_) | CreateMode::TtlSequential(_) => return Err(Code::BadArguments),
        })
    }

    fn resolve(&mut self, acl: Acl) -> Result<Acl, Code> {
        let (asked_size, acl) = (acl.size(), acl.resolve(self.caller)?);
        self.acl_growth += acl.size().saturating_sub(asked_size);
        if self.acl_growth > ACL_GROWTH_MAX { Err(Code::InvalidAcl) } else { Ok(self.acls.intern(acl)) }
    }

    /// As in ZooKeeper, the parent is looked at before the path is checked.
    fn create(&mut self, path: &mut String, data: Option<Box<[u8]>>, mode: CreateMode, acl: Acl) -> Applied {
        let (zxid, time_ms, lifetime) = (self.tree.zxid, self.time_ms, self.lifetime(mode)?);
        let acl = self.resolve(acl)?;
        let (parent_path, name) =
            split(path).ok_or(if path.starts_with('/') { Code::BadArguments } else { Code::NoNode })?;
        let name_start = path.len() - name.len();
        let parent = self.open(parent_path, permission::CREATE)?;
        if !is_valid(path, mode.is_sequential()) {
            return Err(if path == "/" { Code::NodeExists } else { Code::BadArguments });
        }
        if parent.lifetime.owner() != 0 {
            return Err(Code::NoChildrenForEphemerals);
        }
        let before = Parent::of(parent);
        let number = mode.is_sequential().then_some(before.counters.next_sequence);
        if let Some(number) = number {
            write!(path, "{number:010}").expect("a string takes any text");
        }
        let node = Znode {
            name: path[name_start..].into(),
            data,
            czxid: zxid,
            mzxid: zxid,
            ctime: time_ms,
            mtime: time_ms,
            acl: acl.clone(),
            lifetime,
            ..Znode::default()
        };
        let (stat, size, family) = (node.stat(), node.data_size(), parent.family_mut());
        if !family.children.insert(Arc::new(node)) {
            return Err(Code::NodeExists);
        }
        family.counters = Counters { pzxid: zxid, ..advanced(before.counters) };
        let change = Change::Created { size, acl, lifetime, parent: before };
        Ok((OpResult::Created { path: path.clone(), stat, number }, Some(change)))
    }

    fn set(&mut self, path: &str, data: Option<Box<[u8]>>, version: i32) -> Applied {
        // Its ACL would not stop an in-process caller.
        if path == CONFIG_PATH {
            return Err(Code::NoAuth);
        }
        let (zxid, time_ms) = (self.tree.zxid, self.time_ms);
        let node = self.open(path, permission::WRITE)?;
        expect_version(node.version, version)?;
        let data = std::mem::replace(&mut node.data, data);
        let Znode { lifetime, mzxid, mtime, .. } = *node;
        let change = Change::Set { size: node.data_size(), acl: node.acl.clone(), lifetime, data, mzxid, mtime };
        (node.mzxid, node.mtime, node.version) = (zxid, time_ms, node.version.wrapping_add(1));
        Ok((OpResult::Set(node.stat()), Some(change)))
    }

    fn set_acl(&mut self, path: &str, acl: Acl, aversion: i32) -> Applied {
        let acl = self.resolve(acl)?;
        let node = self.open(path, permission::ADMIN)?;
        expect_version(node.aversion, aversion)?;
        node.aversion = node.aversion.wrapping_add(1);
        Ok((OpResult::Set(node.stat()), Some(Change::AclSet(std::mem::replace(&mut node.acl, acl)))))
    }

    /// Deletes up to `limit` nodes, this one included.
    fn delete(&mut self, path: &str, version: i32, limit: u32) -> Applied {
        if is_undeletable(path) {
            return Err(Code::BadArguments);
        }
        let (zxid, caller) = (self.tree.zxid, self.caller);
        let (parent_path, name) = split(path).ok_or(Code::NoNode)?;
        let parent = self.open(parent_path, permission::DELETE)?;
        let node = parent.child(name).ok_or(Code::NoNode)?;
        expect_version(node.version, version)?;
        check_subtree(node, caller, &mut (limit as usize).saturating_sub(1))?;
        let (before, family) = (Parent::of(parent), parent.family_mut());
        let subtree = family.children.remove(name).ok_or(Code::NoNode)?;
        family.counters =
            Counters { cversion: before.counters.cversion.wrapping_add(1), pzxid: zxid, ..before.counters };
        Ok((OpResult::Deleted, Some(Change::Deleted { subtree, parent: before })))
    }

    fn delete_if_present(&mut self, path: &str, limit: u32) -> Applied {
        match self.delete(path, ANY_VERSION, limit) {
            Err(Code::NoNode) => UNCHANGED,
            applied => applied,
        }
    }

    fn next(&mut self, path: &str) -> Applied {
        let node = self.open(path, permission::CREATE)?;
        let before = node.counters();
        node.family_mut().counters = advanced(before);
        Ok((OpResult::Next(before.next_sequence), Some(Change::Advanced(before))))
    }

    fn parent_of<'p>(&mut self, path: &'p str) -> Option<(&mut Znode, &'p str)> {
        let (parent, name) = split(path)?;
        Some((self.tree.find_mut(parent)?, name))
    }

    fn undo(&mut self, Step { path, change }: Step) -> Option<()> {
        match change {
            Change::Created { parent: Parent { counters, .. }, .. } => {
                let (parent, name) = self.parent_of(&path)?;
                parent.family_mut().children.remove(name)?;
                parent.family_mut().counters = counters;
            }
            Change::Deleted { subtree, parent: Parent { counters, .. } } => {
                let family = self.parent_of(&path)?.0.family_mut();
                family.children.insert(subtree).then_some(())?;
                family.counters = counters;
            }
            Change::Set { data, mzxid, mtime, .. } => {
                let node = self.tree.find_mut(&path)?;
                (node.data, node.mzxid, node.mtime, node.version) = (data, mzxid, mtime, node.version.wrapping_sub(1));
            }
            Change::AclSet(acl) => {
                let node = self.tree.find_mut(&path)?;
                (node.acl, node.aversion) = (acl, node.aversion.wrapping_sub(1));
            }
            Change::Advanced(counters) => self.tree.find_mut(&path)?.family_mut().counters = counters,
        }
        Some(())
    }
}

/// Fails unless the caller may delete all below the node, and there is `room` for that many.
fn check_subtree(node: &Znode, caller: Option<&Identity>, room: &mut usize) -> Result<(), Code> {
    if node.child_count() == 0 {
        return Ok(());
    }
    *room = room.checked_sub(node.child_count()).ok_or(Code::NotEmpty)?;
    node.acl.check(caller, permission::DELETE)?;
    node.children().try_for_each(|child| check_subtree(child, caller, room))
}

/// The counters after a sequence number has been taken.
fn advanced(counters: Counters) -> Counters {
    Counters { cversion: counters.cversion.wrapping_add(1), next_sequence: counters.next_sequence + 1, ..counters }
}

fn expect_version(actual: i32, expected: i32) -> Result<(), Code> {
    if expected == ANY_VERSION || expected == actual { Ok(()) } else { Err(Code::BadVersion) }
}
