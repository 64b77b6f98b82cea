//! Decodes one write, and refuses it where ZooKeeper does so before it looks at the tree, with the same error.

use bytes::Bytes;

use super::codes::opcode::*;
use super::jute::{Malformed, Reader};
use crate::acl::Acl;
use crate::error::Code;
use crate::limits::TTL_MS;
use crate::op::{CreateMode, Op, Text};
use crate::state::path::is_valid_path;

/// An ACL of `world:anyone` with all permissions. Nearly every create has it.
const OPEN_ACL: &[u8] = b"\0\0\0\x01\0\0\0\x1f\0\0\0\x05world\0\0\0\x06anyone";

/// The op, or the code that refuses it.
type Decoded = Result<Op, Code>;

pub(super) fn decode_op(opcode: i32, body: &mut Reader, in_multi: bool) -> Result<Decoded, Malformed> {
    let path = body.string()?;
    let valid_path = || if is_valid_path(&path) { Ok(Text::from(&*path)) } else { Err(Code::BadArguments) };
    Ok(match opcode {
        SET_DATA => {
            let (data, version) = (decode_data(body)?, body.i32()?);
            valid_path().map(|path| Op::Set { path, data, version })
        }
        SET_ACL => {
            let (acl, aversion) = (decode_acl(body)?, body.i32()?);
            valid_path().and_then(|path| Ok(Op::SetAcl { path, acl: acl?, aversion }))
        }
        DELETE => body.i32().map(|version| child_path(&path).map(|path| Op::Delete { path, version }))?,
        CHECK => body.i32().map(|version| valid_path().map(|path| Op::Check { path, version }))?,
        CHECK_NOT_EXISTS => body.i32().map(|version| valid_path().map(|path| Op::CheckAbsent { path, version }))?,
        REMOVE_RECURSIVE => body.u32().map(|limit| valid_path().map(|path| Op::DeleteRecursive { path, limit }))?,
        CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL | CREATE_IF_NOT_EXISTS => {
            let (data, acl, flags) = (decode_data(body)?, decode_acl(body)?, body.i32()?);
            let ttl_ms = if opcode == CREATE_TTL { body.i64()? } else { -1 };
            // ZooKeeper's multi drops a TTL that the flags have no use for.
            let ttl_ms = if in_multi && !matches!(flags, 5 | 6) { -1 } else { ttl_ms };
            let if_absent = opcode == CREATE_IF_NOT_EXISTS;
            create_mode(flags, ttl_ms)
                .and_then(|mode| Ok(Op::Create { path: child_path(&path)?, data, mode, acl: acl?, if_absent }))
        }
        _ => return Err(Malformed),
    })
}

/// An item of a multi, with the opcode that its result carries.
pub(super) fn decode_item(opcode: i32, body: &mut Reader) -> Result<(i32, Decoded), Malformed> {
    let op = decode_op(opcode, body, true)?;
    let answered_as = match (opcode, &op) {
        (SET_ACL, _) => return Err(Malformed),
        (
            _,
            Ok(Op::Create {
                mode: CreateMode::Container | CreateMode::Ttl(_) | CreateMode::TtlSequential(_),
                if_absent: false,
                ..
            }),
        ) => CREATE2,
        (CREATE_CONTAINER | CREATE_TTL, _) => CREATE,
        _ => opcode,
    };
    Ok((answered_as, op))
}

/// The rest of the rules for paths apply only once the parent has been found.
fn child_path(path: &str) -> Result<Text, Code> {
    if path.contains('/') && !path.contains('\0') { Ok(path.into()) } else { Err(Code::BadArguments) }
}

fn create_mode(flags: i32, ttl_ms: i64) -> Result<CreateMode, Code> {
    Ok(match flags {
        5 if TTL_MS.contains(&ttl_ms) => CreateMode::Ttl(ttl_ms),
        6 if TTL_MS.contains(&ttl_ms) => CreateMode::TtlSequential(ttl_ms),
        _ if ttl_ms >= 0 => return Err(Code::BadArguments),
        0 => CreateMode::Persistent,
        1 => CreateMode::Ephemeral,
        2 => CreateMode::Sequential,
        3 => CreateMode::EphemeralSequential,
        4 => CreateMode::Container,
        _ => return Err(Code::BadArguments),
    })
}

fn decode_data(body: &mut Reader) -> Result<Option<Text>, Malformed> {
    Ok(body.buffer()?.map(|data| Text::Literal(Bytes::copy_from_slice(data))))
}

fn decode_acl(body: &mut Reader) -> Result<Result<Acl, Code>, Malformed> {
    if let Some(rest) = body.0.strip_prefix(OPEN_ACL) {
        body.0 = rest;
        return Ok(Ok(Acl::default()));
    }
    body.list(Reader::acl_entry).map(Acl::requested)
}
