//! The operations of a transaction and their results.
//!
//! These types are part of the log's and the snapshot's format: add variants at the end only.
//!
//! ```text
//! let mut ops = vec![Op::create_if_absent("/t/numbers/202401", "")];
//! let n = Op::next("/t/numbers/202401").push_to(&mut ops);
//! ops.push(Op::create(text!["/t/parts/202401_", n, "_", n, "_0"], checksum));
//! ops.push(Op::create_sequential("/t/log/log-", text!["get\n202401_", n, "_", n, "_0"]));
//! ```

use std::io::Write;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::acl::Acl;
use crate::error::Code;

/// The position of a write in the one order that all nodes agree on. A transaction's changes share one.
pub type Zxid = i64;

/// Never 0, and never used twice in a cluster.
pub type SessionId = i64;

/// The expected version that matches every version.
pub const ANY_VERSION: i32 = -1;

/// ZooKeeper's metadata of a znode. Times are milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub czxid: Zxid,
    pub mzxid: Zxid,
    pub ctime: i64,
    pub mtime: i64,
    /// Counts changes of the data.
    pub version: i32,
    /// Counts children created and deleted, and [`Op::next`].
    pub cversion: i32,
    pub aversion: i32,
    /// 0 unless the node is ephemeral.
    pub ephemeral_owner: SessionId,
    pub data_length: i32,
    pub num_children: i32,
    pub pzxid: Zxid,
}

/// Stands for the number that an earlier [`Op::next`] or sequential create of the same transaction took.
/// Inside a [`Text`] it becomes that number in plain decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ref(pub usize);

impl Ref {
    /// The number with ten digits, as in the name of a sequential node.
    pub fn padded(self) -> Text {
        Text::Pieces(vec![Piece::PaddedNumber(self)])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Piece {
    Literal(Bytes),
    Number(Ref),
    PaddedNumber(Ref),
}

/// A path or value: literal bytes and references. Made with `into()` from strings, bytes and [`Ref`]s, or with
/// [`text!`](crate::text). No byte in a literal has a special meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Text {
    Literal(Bytes),
    Pieces(Vec<Piece>),
}

/// Joins strings, bytes, [`Ref`]s and other [`Text`]s: `text![&table, "/parts/all_", n, "_", n, "_0"]`.
#[macro_export]
macro_rules! text {
    ($($piece:expr),* $(,)?) => {{
        let mut text = $crate::Text::default();
        $(text.push($piece);)*
        text
    }};
}

impl Default for Text {
    fn default() -> Self {
        Text::Pieces(Vec::new())
    }
}

impl Text {
    pub fn push(&mut self, more: impl Into<Text>) {
        let mut pieces = match std::mem::take(self) {
            Text::Literal(bytes) => vec![Piece::Literal(bytes)],
            Text::Pieces(pieces) => pieces,
        };
        match more.into() {
            Text::Literal(bytes) => pieces.push(Piece::Literal(bytes)),
            Text::Pieces(more) => pieces.extend(more),
        }
        *self = Text::Pieces(pieces);
    }

    /// The bytes, or `None` if `number` does not know one of the references.
    pub(crate) fn resolve(&self, number: impl Fn(Ref) -> Option<u64>) -> Option<Bytes> {
        let pieces = match self {
            Text::Literal(bytes) => return Some(bytes.clone()),
            Text::Pieces(pieces) => pieces,
        };
        let mut out = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Literal(bytes) => out.extend_from_slice(bytes),
                Piece::Number(to) => write!(out, "{}", number(*to)?).ok()?,
                Piece::PaddedNumber(to) => write!(out, "{:010}", number(*to)?).ok()?,
            }
        }
        Some(out.into())
    }

    /// Like [`Text::resolve`], but hands over a literal's buffer.
    pub(crate) fn into_bytes(self, number: impl Fn(Ref) -> Option<u64>) -> Option<Vec<u8>> {
        match self {
            Text::Literal(bytes) => Some(bytes.into()),
            pieces => pieces.resolve(number).map(Vec::from),
        }
    }
}

macro_rules! text_from {
    ($($from:ty => |$value:ident| $text:expr;)*) => {$(
        impl From<$from> for Text {
            fn from($value: $from) -> Text {
                $text
            }
        }
    )*};
}

text_from! {
    Bytes => |bytes| Text::Literal(bytes);
    Vec<u8> => |bytes| Text::Literal(bytes.into());
    &[u8] => |bytes| Text::Literal(Bytes::copy_from_slice(bytes));
    String => |text| Text::Literal(text.into());
    &String => |text| text.as_bytes().into();
    &str => |text| text.as_bytes().into();
    Ref => |to| Text::Pieces(vec![Piece::Number(to)]);
    &Text => |text| text.clone();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CreateMode {
    Persistent,
    Ephemeral,
    Sequential,
    EphemeralSequential,
    /// Deleted some time after it has lost its last child.
    Container,
    /// Deleted once it has no children and its data is this many milliseconds old.
    Ttl(i64),
    TtlSequential(i64),
}

impl CreateMode {
    pub fn is_sequential(self) -> bool {
        matches!(self, CreateMode::Sequential | CreateMode::EphemeralSequential | CreateMode::TtlSequential(_))
    }
}

/// One step of a transaction. Later steps see what earlier ones did. Data of `None` is ZooKeeper's null.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Op {
    /// With `if_absent`, an existing node is a success.
    Create {
        path: Text,
        data: Option<Text>,
        mode: CreateMode,
        acl: Acl,
        if_absent: bool,
    },
    Set {
        path: Text,
        data: Option<Text>,
        version: i32,
    },
    Delete {
        path: Text,
        version: i32,
    },
    Check {
        path: Text,
        version: i32,
    },
    Next {
        path: Text,
    },
    SetAcl {
        path: Text,
        acl: Acl,
        aversion: i32,
    },
    /// Holds also if the node has another version.
    CheckAbsent {
        path: Text,
        version: i32,
    },
    CheckChildVersion {
        path: Text,
        cversion: i32,
    },
    DeleteIfPresent {
        path: Text,
    },
    /// Fails with `NotEmpty` if it would delete more than `limit` nodes.
    DeleteRecursive {
        path: Text,
        limit: u32,
    },
    /// Stands for an invalid item of a client's multi, whose earlier items may yet fail first.
    Fail {
        path: Text,
        code: Code,
    },
}

/// Borrows the path as the op is borrowed.
macro_rules! path_of {
    ($op:expr) => {
        match $op {
            Op::Create { path, .. }
            | Op::Set { path, .. }
            | Op::Delete { path, .. }
            | Op::Check { path, .. }
            | Op::Next { path }
            | Op::SetAcl { path, .. }
            | Op::CheckAbsent { path, .. }
            | Op::CheckChildVersion { path, .. }
            | Op::DeleteIfPresent { path }
            | Op::DeleteRecursive { path, .. }
            | Op::Fail { path, .. } => path,
        }
    };
}

impl Op {
    pub fn create_with_mode(path: impl Into<Text>, data: impl Into<Text>, mode: CreateMode) -> Op {
        Op::Create { path: path.into(), data: Some(data.into()), mode, acl: Acl::default(), if_absent: false }
    }

    pub fn create(path: impl Into<Text>, data: impl Into<Text>) -> Op {
        Op::create_with_mode(path, data, CreateMode::Persistent)
    }

    pub fn create_ephemeral(path: impl Into<Text>, data: impl Into<Text>) -> Op {
        Op::create_with_mode(path, data, CreateMode::Ephemeral)
    }

    /// Appends the parent's next sequence number, with ten digits, to `prefix`.
    pub fn create_sequential(prefix: impl Into<Text>, data: impl Into<Text>) -> Op {
        Op::create_with_mode(prefix, data, CreateMode::Sequential)
    }

    pub fn create_ephemeral_sequential(prefix: impl Into<Text>, data: impl Into<Text>) -> Op {
        Op::create_with_mode(prefix, data, CreateMode::EphemeralSequential)
    }

    /// Creates a persistent node, or leaves an existing one as it is. The parent must exist.
    pub fn create_if_absent(path: impl Into<Text>, data: impl Into<Text>) -> Op {
        let (path, data) = (path.into(), Some(data.into()));
        Op::Create { path, data, mode: CreateMode::Persistent, acl: Acl::default(), if_absent: true }
    }

    /// [`Op::create_if_absent`], with empty data, for every ancestor of `path` and then for `path` itself.
    pub fn create_path(path: &str) -> impl Iterator<Item = Op> {
        let ends = path.match_indices('/').skip(1).map(|(end, _)| end).chain([path.len()]);
        ends.map(|end| Op::create_if_absent(&path[..end], ""))
    }

    /// Replaces the data, whatever its version.
    pub fn set(path: impl Into<Text>, data: impl Into<Text>) -> Op {
        Op::set_if_version(path, data, ANY_VERSION)
    }

    pub fn set_if_version(path: impl Into<Text>, data: impl Into<Text>, version: i32) -> Op {
        Op::Set { path: path.into(), data: Some(data.into()), version }
    }

    /// Deletes a node that exists and has no children, whatever its version.
    pub fn delete(path: impl Into<Text>) -> Op {
        Op::delete_if_version(path, ANY_VERSION)
    }

    pub fn delete_if_version(path: impl Into<Text>, version: i32) -> Op {
        Op::Delete { path: path.into(), version }
    }

    /// Like [`Op::delete`], but a missing node is a success.
    pub fn delete_if_present(path: impl Into<Text>) -> Op {
        Op::DeleteIfPresent { path: path.into() }
    }

    /// Deletes a node with all below it. A missing node is a success.
    pub fn delete_recursive(path: impl Into<Text>) -> Op {
        Op::DeleteRecursive { path: path.into(), limit: u32::MAX }
    }

    /// Fails with `NoNode` or `BadVersion` unless the node's data has this version.
    pub fn check(path: impl Into<Text>, version: i32) -> Op {
        Op::Check { path: path.into(), version }
    }

    pub fn check_exists(path: impl Into<Text>) -> Op {
        Op::check(path, ANY_VERSION)
    }

    /// Fails with `NodeExists` if the node exists.
    pub fn check_absent(path: impl Into<Text>) -> Op {
        Op::CheckAbsent { path: path.into(), version: ANY_VERSION }
    }

    /// Fails with `NoNode` or `BadVersion` unless the node has this [`Stat::cversion`].
    pub fn check_child_version(path: impl Into<Text>, cversion: i32) -> Op {
        Op::CheckChildVersion { path: path.into(), cversion }
    }

    /// Takes the node's next sequence number (the first is 0) and bumps its child version. Fires no watch.
    pub fn next(path: impl Into<Text>) -> Op {
        Op::Next { path: path.into() }
    }

    /// Appends the op, and returns the reference to its result.
    pub fn push_to(self, ops: &mut Vec<Op>) -> Ref {
        ops.push(self);
        Ref(ops.len() - 1)
    }

    pub fn path(&self) -> &Text {
        path_of!(self)
    }

    pub(crate) fn take_path(&mut self) -> Text {
        std::mem::take(path_of!(self))
    }

    pub(crate) fn data(&self) -> Option<&Text> {
        match self {
            Op::Create { data, .. } | Op::Set { data, .. } => data.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn is_sequential(&self) -> bool {
        matches!(self, Op::Create { mode, .. } if mode.is_sequential())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OpResult {
    /// `number` is the suffix of a sequential node.
    Created {
        path: String,
        stat: Stat,
        number: Option<u64>,
    },
    Set(Stat),
    Deleted,
    /// A check held, or a conditional delete had nothing to do.
    Unchanged,
    Next(u64),
    /// A conditional create found a node at this path.
    Present(String),
}

impl OpResult {
    /// What [`Op::next`] or a sequential create took.
    pub fn number(&self) -> Option<u64> {
        match self {
            OpResult::Next(number) => Some(*number),
            OpResult::Created { number, .. } => *number,
            _ => None,
        }
    }

    /// The full path of a created node.
    pub fn path(&self) -> Option<&str> {
        match self {
            OpResult::Created { path, .. } => Some(path),
            _ => None,
        }
    }

    /// The node's Stat just after a create or set.
    pub fn stat(&self) -> Option<Stat> {
        match self {
            OpResult::Created { stat, .. } | OpResult::Set(stat) => Some(*stat),
            _ => None,
        }
    }
}

/// A transaction that took effect. Index it with a [`Ref`] for one op's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    pub zxid: Zxid,
    /// One for each op, in order.
    pub results: Vec<OpResult>,
}

impl std::ops::Index<Ref> for Committed {
    type Output = OpResult;

    fn index(&self, to: Ref) -> &OpResult {
        &self.results[to.0]
    }
}
