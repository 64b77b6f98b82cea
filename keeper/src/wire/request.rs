//! Decodes a client's frames. Whatever is malformed, invalid or unsupported is refused here, and never reaches the log.

use bytes::Bytes;

use super::jute::{Malformed, Reader};
use crate::error::Code;
use crate::op::{CreateMode, Op, SessionId, Text, Zxid};
use crate::state::validate;

pub(super) mod opcode {
    pub const CREATE: i32 = 1;
    pub const DELETE: i32 = 2;
    pub const EXISTS: i32 = 3;
    pub const GET_DATA: i32 = 4;
    pub const SET_DATA: i32 = 5;
    pub const GET_ACL: i32 = 6;
    pub const GET_CHILDREN: i32 = 8;
    pub const SYNC: i32 = 9;
    pub const PING: i32 = 11;
    pub const GET_CHILDREN2: i32 = 12;
    pub const CHECK: i32 = 13;
    pub const MULTI: i32 = 14;
    pub const CREATE2: i32 = 15;
    pub const CHECK_WATCHES: i32 = 17;
    pub const REMOVE_WATCHES: i32 = 18;
    pub const CREATE_CONTAINER: i32 = 19;
    pub const CREATE_TTL: i32 = 21;
    pub const AUTH: i32 = 100;
    pub const SET_WATCHES: i32 = 101;
    pub const CLOSE_SESSION: i32 = -11;
}

/// The error codes that are not an op's [`Code`].
pub(super) mod error {
    pub const RUNTIME_INCONSISTENCY: i32 = -2;
    pub const MARSHALLING: i32 = -5;
    pub const UNIMPLEMENTED: i32 = -6;
    pub const INVALID_ACL: i32 = -114;
    pub const AUTH_FAILED: i32 = -115;
    pub const NO_WATCHER: i32 = -121;
    pub const QUOTA_EXCEEDED: i32 = -125;
}

pub(super) const ALL_PERMISSIONS: i32 = 31;

pub(super) struct Connect {
    pub last_zxid: Zxid,
    pub timeout_ms: i32,
    /// 0 asks for a new session.
    pub session: SessionId,
    pub password: Vec<u8>,
    /// The reply has the flag only if the request had.
    pub has_read_only_flag: bool,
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
            has_read_only_flag: body.bool().is_ok(),
        })
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum ClientRequest {
    /// Goes through the log. Only a write has ops.
    Logged(Shape, Vec<Op>),
    Local(Query),
}

/// What the reply to a logged request looks like.
#[derive(Debug, PartialEq)]
pub(super) enum Shape {
    /// With its opcode.
    Single(i32),
    Multi(Vec<i32>),
    Sync(String),
    Close,
}

/// A request that this node answers alone.
#[derive(Debug, PartialEq)]
pub(super) enum Query {
    Ping,
    Read { view: View, path: String, watch: bool },
    SetWatches { since: Zxid, data: Vec<String>, exist: Vec<String>, children: Vec<String> },
    FindWatches { path: String, kind: i32, remove: bool },
    Refuse(i32),
    RefuseMulti { len: usize, index: usize, code: i32 },
    RefuseAndClose(i32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum View {
    Stat,
    Data,
    Acl { permissions: i32 },
    Children,
    ChildrenAndStat,
}

/// The xid and the request. Fails only if the frame is too short for a header.
pub(super) fn decode(frame: &[u8]) -> Result<(i32, ClientRequest), Malformed> {
    let mut body = Reader(frame);
    let (xid, opcode) = (body.i32()?, body.i32()?);
    Ok((xid, decode_body(opcode, &mut body).unwrap_or(ClientRequest::Local(Query::Refuse(error::MARSHALLING)))))
}

fn decode_body(opcode: i32, body: &mut Reader) -> Result<ClientRequest, Malformed> {
    use opcode::*;
    let mut read = |view| Ok(Query::Read { view, path: body.string()?, watch: body.bool()? });
    Ok(ClientRequest::Local(match opcode {
        EXISTS => read(View::Stat)?,
        GET_DATA => read(View::Data)?,
        GET_CHILDREN => read(View::Children)?,
        GET_CHILDREN2 => read(View::ChildrenAndStat)?,
        GET_ACL => {
            let path = body.string()?;
            let permissions = if path == crate::state::CONFIG_PATH { 1 } else { ALL_PERMISSIONS };
            Query::Read { view: View::Acl { permissions }, path, watch: false }
        }
        CREATE | CREATE2 | DELETE | SET_DATA => match decode_op(opcode, body)? {
            Ok(op) => return Ok(ClientRequest::Logged(Shape::Single(opcode), vec![op])),
            Err(code) => Query::Refuse(code),
        },
        MULTI => return decode_multi(body),
        SYNC => return Ok(ClientRequest::Logged(Shape::Sync(body.string()?), Vec::new())),
        CLOSE_SESSION => return Ok(ClientRequest::Logged(Shape::Close, Vec::new())),
        PING => Query::Ping,
        SET_WATCHES => Query::SetWatches {
            since: body.i64()?,
            data: body.list(Reader::string)?,
            exist: body.list(Reader::string)?,
            children: body.list(Reader::string)?,
        },
        CHECK_WATCHES | REMOVE_WATCHES => {
            Query::FindWatches { path: body.string()?, kind: body.i32()?, remove: opcode == REMOVE_WATCHES }
        }
        // No identity would be checked, so none is accepted.
        AUTH => Query::RefuseAndClose(error::AUTH_FAILED),
        _ => Query::Refuse(error::UNIMPLEMENTED),
    }))
}

fn decode_multi(body: &mut Reader) -> Result<ClientRequest, Malformed> {
    let (mut opcodes, mut ops, mut refusal) = (Vec::new(), Vec::new(), None);
    while let (opcode, false, _) = (body.i32()?, body.bool()?, body.i32()?) {
        match decode_op(opcode, body)? {
            Ok(op) => ops.push(op),
            Err(code) => refusal = refusal.or(Some((opcodes.len(), code))),
        }
        opcodes.push(opcode);
    }
    Ok(match refusal {
        Some((index, code)) => ClientRequest::Local(Query::RefuseMulti { len: opcodes.len(), index, code }),
        None => ClientRequest::Logged(Shape::Multi(opcodes), ops),
    })
}

/// The op, or the code that refuses it.
fn decode_op(opcode: i32, body: &mut Reader) -> Result<Result<Op, i32>, Malformed> {
    use opcode::*;
    let path = Text::from(body.string()?);
    let data = |body: &mut Reader| Ok(body.buffer()?.map(|data| Text::Literal(Bytes::copy_from_slice(data))));
    let op = match opcode {
        DELETE => Ok(Op::Delete { path, version: body.i32()? }),
        CHECK => Ok(Op::Check { path, version: body.i32()? }),
        SET_DATA => Ok(Op::Set { path, data: data(body)?, version: body.i32()? }),
        CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL => {
            let (data, acl, flags) = (data(body)?, body.list(grants_all_to_anyone)?, body.i32()?);
            if opcode == CREATE_TTL {
                body.i64()?;
            }
            // ACLs are not enforced, so only the one that restricts nothing is accepted.
            let is_open = !acl.is_empty() && !acl.contains(&false);
            match flags {
                _ if matches!(opcode, CREATE_CONTAINER | CREATE_TTL) => Err(error::UNIMPLEMENTED),
                _ if !is_open => Err(error::INVALID_ACL),
                0 => Ok(CreateMode::Persistent),
                1 => Ok(CreateMode::Ephemeral),
                2 => Ok(CreateMode::Sequential),
                3 => Ok(CreateMode::EphemeralSequential),
                4..=6 => Err(error::UNIMPLEMENTED),
                _ => Err(Code::BadArguments as i32),
            }
            .map(|mode| Op::Create { path, data, mode })
        }
        _ => return Err(Malformed),
    };
    Ok(op.and_then(|op| validate(std::slice::from_ref(&op)).map(|()| op).map_err(|_| Code::BadArguments as i32)))
}

fn grants_all_to_anyone(entry: &mut Reader) -> Result<bool, Malformed> {
    Ok(matches!((entry.i32()?, entry.buffer()?, entry.buffer()?), (ALL_PERMISSIONS, Some(b"world"), Some(b"anyone"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_frames_never_panic_and_never_yield_an_invalid_op() {
        let multi = b"\0\0\0\x01\0\0\0\x0e\0\0\0\x01\0\xff\xff\xff\xff\0\0\0\x02/a\0\0\0\x01x\
            \0\0\0\x01\0\0\0\x1f\0\0\0\x05world\0\0\0\x06anyone\0\0\0\0\xff\xff\xff\xff\x01\xff\xff\xff\xff";
        let expected = ClientRequest::Logged(Shape::Multi(vec![opcode::CREATE]), vec![Op::create("/a", "x")]);
        assert_eq!(decode(multi), Ok((1, expected)));
        for end in 8..multi.len() {
            assert_eq!(decode(&multi[..end]), Ok((1, ClientRequest::Local(Query::Refuse(error::MARSHALLING)))));
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut frame = *multi;
            (0..3).for_each(|_| frame[random.usize(..multi.len())] = random.u8(..));
            if let (_, ClientRequest::Logged(_, ops)) = decode(&frame).unwrap() {
                assert_eq!(validate(&ops), Ok(()));
            }
        }
    }
}
