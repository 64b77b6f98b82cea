//! Decodes a client's frames. Whatever is malformed or unsupported is refused here, and never reaches the log.

use std::borrow::Cow;

use super::codes::{error, opcode};
use super::jute::{Malformed, Reader};
use super::reconfig::Reconfig;
use super::watches::Kind;
use super::write::{decode_item, decode_op};
use crate::acl::digest;
use crate::op::{Op, SessionId, Zxid};
use crate::state::built_in::{API_VERSION_PATH, FEATURES_PATH};

pub(super) struct Connect {
    pub last_zxid: Zxid,
    pub timeout_ms: i32,
    /// 0 asks for a new session.
    pub session: SessionId,
    pub password: Vec<u8>,
    /// The reply has the flag only if the request had.
    pub accepts_read_only: Option<bool>,
}

impl Connect {
    pub fn decode(frame: &[u8]) -> Result<Connect, Malformed> {
        let mut body = Reader(frame);
        // ClickHouse's other versions change the framing.
        if body.i32()? != 0 {
            return Err(Malformed);
        }
        Ok(Connect {
            last_zxid: body.i64()?,
            timeout_ms: body.i32()?,
            session: body.i64()?,
            password: body.buffer()?.unwrap_or_default().into(),
            accepts_read_only: body.bool().ok(),
        })
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum ClientRequest<'a> {
    /// Goes through the log. Only a write has ops.
    Logged(Shape, Vec<Op>),
    Local(Query<'a>),
    /// With the digest that the credential gives.
    Authenticate(String),
    Reconfig(Reconfig),
}

/// The two disagree on how a `multiRead` reports a failed item, and neither's clients can read the other's way.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    ZooKeeper,
    ClickHouse,
}

impl ClientRequest<'_> {
    /// What a connection that begins with this speaks, if that shows. ClickHouse first asks for the features.
    pub fn dialect(&self) -> Option<Dialect> {
        match self {
            ClientRequest::Authenticate(_) | ClientRequest::Local(Query::Auth { .. } | Query::Ping) => None,
            ClientRequest::Local(Query::Read(read)) if matches!(&*read.path, FEATURES_PATH | API_VERSION_PATH) => {
                Some(Dialect::ClickHouse)
            }
            _ => Some(Dialect::ZooKeeper),
        }
    }
}

/// What the reply to a logged request looks like.
#[derive(Debug, PartialEq)]
pub(super) enum Shape {
    /// With its opcode.
    Single(i32),
    Multi(Vec<i32>),
    Sync(String),
    Auth,
    Close,
}

type Path<'a> = Cow<'a, str>;

/// A request that this node answers alone.
#[derive(Debug, PartialEq)]
pub(super) enum Query<'a> {
    Ping,
    Read(Read<'a>),
    /// Each with its opcode.
    MultiRead(Vec<(i32, Read<'a>)>),
    Ephemerals {
        prefix: Path<'a>,
    },
    WhoAmI,
    /// The lists are of data, exist, child, persistent and recursive watches.
    SetWatches {
        since: Zxid,
        lists: [Vec<Path<'a>>; 5],
    },
    AddWatch {
        path: Path<'a>,
        kind: Kind,
    },
    FindWatches {
        path: Path<'a>,
        kinds: &'static [Kind],
        remove: bool,
    },
    /// The outcome of an `auth` that adds no identity.
    Auth {
        is_accepted: bool,
    },
    Refuse(i32),
    /// Its first item is invalid.
    RefuseMulti {
        len: usize,
        code: i32,
    },
    Unimplemented,
}

#[derive(Debug, PartialEq)]
pub(super) struct Read<'a> {
    pub view: View,
    pub path: Path<'a>,
    pub watch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum View {
    Stat,
    Data,
    Acl,
    /// Without the digests' hashes.
    MaskedAcl,
    Children,
    ChildrenAndStat,
    FilteredChildren {
        ephemeral: bool,
    },
    DescendantCount,
}

/// The xid and the request. Fails only if the frame is too short for a header.
pub(super) fn decode(frame: &[u8]) -> Result<(i32, ClientRequest<'_>), Malformed> {
    let mut body = Reader(frame);
    let (xid, opcode) = (body.i32()?, body.i32()?);
    Ok((xid, decode_body(opcode, &mut body).unwrap_or(ClientRequest::Local(Query::Refuse(error::MARSHALLING)))))
}

fn decode_body<'a>(opcode: i32, body: &mut Reader<'a>) -> Result<ClientRequest<'a>, Malformed> {
    use opcode::*;
    Ok(match opcode {
        CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL | CREATE_IF_NOT_EXISTS | DELETE | REMOVE_RECURSIVE
        | SET_DATA | SET_ACL | CHECK_NOT_EXISTS => match decode_op(opcode, body, false)? {
            Ok(op) => ClientRequest::Logged(Shape::Single(opcode), vec![op]),
            Err(code) => ClientRequest::Local(Query::Refuse(code as i32)),
        },
        MULTI => decode_multi(body)?,
        SYNC => ClientRequest::Logged(Shape::Sync(body.string()?.into()), Vec::new()),
        CLOSE_SESSION => ClientRequest::Logged(Shape::Close, Vec::new()),
        RECONFIG => ClientRequest::Reconfig(Reconfig::decode(body)?),
        AUTH => match (body.i32()?, body.string()?, body.string()?) {
            (_, scheme, credential) if scheme == "digest" => ClientRequest::Authenticate(digest(&credential)),
            (_, scheme, _) => ClientRequest::Local(Query::Auth { is_accepted: scheme == "ip" }),
        },
        _ => ClientRequest::Local(decode_query(opcode, body)?),
    })
}

fn decode_query<'a>(opcode: i32, body: &mut Reader<'a>) -> Result<Query<'a>, Malformed> {
    use opcode::*;
    Ok(match opcode {
        EXISTS | GET_DATA | GET_CHILDREN | GET_CHILDREN2 | FILTERED_LIST => Query::Read(decode_read(opcode, body)?),
        GET_ACL => Query::Read(Read { view: View::Acl, path: body.string()?, watch: false }),
        GET_ALL_CHILDREN_NUMBER => {
            Query::Read(Read { view: View::DescendantCount, path: body.string()?, watch: false })
        }
        MULTI_READ => {
            let mut reads = Vec::new();
            while let Some(opcode) = next_item(body)? {
                reads.push((opcode, decode_read(opcode, body)?));
            }
            Query::MultiRead(reads)
        }
        PING => Query::Ping,
        WHO_AM_I => Query::WhoAmI,
        GET_EPHEMERALS => Query::Ephemerals { prefix: body.string()? },
        SET_WATCHES | SET_WATCHES2 => {
            let (since, mut lists) = (body.i64()?, <[Vec<Path>; 5]>::default());
            for list in lists.iter_mut().take(if opcode == SET_WATCHES { 3 } else { 5 }) {
                *list = body.list(Reader::string)?;
            }
            Query::SetWatches { since, lists }
        }
        ADD_WATCH => match (body.string()?, body.i32()?) {
            (path, 0) => Query::AddWatch { path, kind: Kind::Persistent },
            (path, 1) => Query::AddWatch { path, kind: Kind::Recursive },
            _ => return Err(Malformed),
        },
        CHECK_WATCHES | REMOVE_WATCHES => {
            let path = body.string()?;
            let kinds: &[Kind] = match body.i32()? {
                1 => &[Kind::Children],
                2 => &[Kind::Data],
                3 => &Kind::ALL,
                4 => &[Kind::Persistent],
                5 => &[Kind::Recursive],
                _ => return Err(Malformed),
            };
            Query::FindWatches { path, kinds, remove: opcode == REMOVE_WATCHES }
        }
        _ => Query::Unimplemented,
    })
}

fn decode_read<'a>(opcode: i32, body: &mut Reader<'a>) -> Result<Read<'a>, Malformed> {
    let (path, watch) = (body.string()?, body.bool()?);
    let view = match opcode {
        opcode::EXISTS => View::Stat,
        opcode::GET_DATA => View::Data,
        opcode::GET_CHILDREN => View::Children,
        opcode::GET_CHILDREN2 => View::ChildrenAndStat,
        opcode::FILTERED_LIST => match body.u8()? {
            0 => View::ChildrenAndStat,
            filter @ (1 | 2) => View::FilteredChildren { ephemeral: filter == 2 },
            _ => return Err(Malformed),
        },
        _ => return Err(Malformed),
    };
    Ok(Read { view, path, watch })
}

/// The opcode of a multi's next item, or `None` at its end.
fn next_item(body: &mut Reader) -> Result<Option<i32>, Malformed> {
    let (opcode, is_end, _) = (body.i32()?, body.bool()?, body.i32()?);
    Ok((!is_end).then_some(opcode))
}

fn decode_multi<'a>(body: &mut Reader) -> Result<ClientRequest<'a>, Malformed> {
    let (mut opcodes, mut ops) = (Vec::new(), Vec::new());
    while let Some(opcode) = next_item(body)? {
        let (opcode, op) = decode_item(opcode, body)?;
        opcodes.push(opcode);
        if !matches!(ops.last(), Some(Op::Fail { .. })) {
            ops.push(op.unwrap_or_else(|code| Op::Fail { path: "/".into(), code }));
        }
    }
    Ok(match ops.first() {
        Some(Op::Fail { code, .. }) => {
            ClientRequest::Local(Query::RefuseMulti { len: opcodes.len(), code: *code as i32 })
        }
        _ => ClientRequest::Logged(Shape::Multi(opcodes), ops),
    })
}
