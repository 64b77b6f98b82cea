//! Encodes what a client is sent.

use std::sync::Arc;

use bytes::BufMut;

use super::clients::Arrival;
use super::codes::{error, opcode};
use super::jute::{put_buffer, put_frame, put_list, put_stat, put_string};
use super::request::{Connect, Dialect, Shape, View};
use crate::acl::{AclEntry, Identity, user};
use crate::error::Code;
use crate::limits::MULTI_READ_SIZE_MAX;
use crate::op::{OpResult, Zxid};
use crate::state::{Event, Password, Znode};

const EVENT_XID: i32 = -1;
const STATE_CONNECTED: i32 = 3;

/// The type of a multi's item that failed, and of its end.
const NO_OPCODE: i32 = -1;

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub xid: i32,
    pub zxid: Zxid,
}

impl Header {
    fn put(self, out: &mut Vec<u8>, code: i32, body: impl FnOnce(&mut Vec<u8>)) {
        put_frame(out, |out| {
            out.put_i32(self.xid);
            out.put_i64(self.zxid);
            out.put_i32(code);
            body(out);
        });
    }
}

/// Without an arrival it says that the session has expired.
pub(super) fn connected(request: &Connect, arrival: Option<&Arrival>, password: &Password) -> Vec<u8> {
    let (timeout_ms, session) = arrival.map_or((0, 0), |arrival| (arrival.timeout_ms, arrival.session));
    let is_read_only = arrival.is_some_and(|arrival| arrival.generation.is_none());
    let mut out = Vec::new();
    put_frame(&mut out, |out| {
        out.put_i32(0);
        out.put_u32(timeout_ms);
        out.put_i64(session);
        put_buffer(out, Some(password));
        out.extend(request.accepts_read_only.map(|_| u8::from(is_read_only)));
    });
    out
}

/// A reply without a body. Code 0 is a success.
pub(super) fn bare(out: &mut Vec<u8>, header: Header, code: i32) {
    header.put(out, code, |_| {});
}

pub(super) fn event(out: &mut Vec<u8>, zxid: Zxid, event: Event, path: &str) {
    Header { xid: EVENT_XID, zxid }.put(out, 0, |out| {
        out.put_i32(event as i32);
        out.put_i32(STATE_CONNECTED);
        put_string(out, path);
    });
}

pub(super) fn watch_added(out: &mut Vec<u8>, header: Header) {
    header.put(out, 0, |out| out.put_i32(0));
}

pub(super) fn strings<'a>(out: &mut Vec<u8>, header: Header, strings: impl Iterator<Item = &'a String>) {
    header.put(out, 0, |out| put_list(out, strings, |out, text| put_string(out, text)));
}

pub(super) fn identity(out: &mut Vec<u8>, header: Header, identity: &Identity) {
    let address = identity.address.map(|address| address.to_string());
    let users = identity.digests.iter().map(|digest| ["digest", user(digest)]);
    let entries = address.iter().map(|address| ["ip", address]).chain(users);
    header.put(out, 0, |out| put_list(out, entries, |out, entry| entry.iter().for_each(|text| put_string(out, text))));
}

pub(super) fn read(out: &mut Vec<u8>, header: Header, view: View, node: &Znode) {
    header.put(out, 0, |out| put_view(out, view, node));
}

/// An item of a `multiRead`: its opcode, and what it found or its error.
pub(super) type ReadItem = (i32, Result<(View, Arc<Znode>), i32>);

pub(super) fn multi_read(out: &mut Vec<u8>, header: Header, dialect: Dialect, items: &[ReadItem]) {
    let start = out.len();
    header.put(out, 0, |out| {
        for (opcode, found) in items {
            match found {
                _ if out.len() - start > MULTI_READ_SIZE_MAX => break,
                Ok((view, node)) => {
                    put_item_header(out, *opcode, false, 0);
                    put_view(out, *view, node);
                }
                Err(code) if dialect == Dialect::ClickHouse => put_item_header(out, *opcode, false, *code),
                Err(code) => put_failed_item(out, *code),
            }
        }
        put_item_header(out, NO_OPCODE, true, -1);
    });
    if out.len() - start > MULTI_READ_SIZE_MAX {
        out.truncate(start);
        bare(out, header, Code::BadArguments as i32);
    }
}

fn put_view(out: &mut Vec<u8>, view: View, node: &Znode) {
    let put_name = |out: &mut Vec<u8>, child: &Arc<Znode>| put_string(out, &child.name);
    match view {
        View::Stat => {}
        View::Data => put_buffer(out, node.data.as_deref()),
        View::Acl | View::MaskedAcl => put_list(out, node.acl.entries().into_iter(), |out, entry| {
            let AclEntry { permissions, scheme, id } = entry;
            let id = if view == View::MaskedAcl && scheme == "digest" { format!("{}:x", user(&id)) } else { id };
            out.put_i32(permissions);
            put_string(out, &scheme);
            put_string(out, &id);
        }),
        View::ChildrenAndStat => put_list(out, node.children(), put_name),
        View::FilteredChildren { ephemeral } => {
            put_list(out, node.children().filter(|child| (child.lifetime.owner() != 0) == ephemeral), put_name);
        }
        View::Children => return put_list(out, node.children(), put_name),
        View::DescendantCount => return out.put_i32(node.descendant_count() as i32),
    }
    put_stat(out, &node.stat());
}

pub(super) fn succeeded(out: &mut Vec<u8>, header: Header, shape: &Shape, results: &[OpResult]) {
    header.put(out, 0, |out| match shape {
        Shape::Single(opcode) => results.iter().for_each(|result| put_result(out, *opcode, result)),
        Shape::Multi(opcodes) => {
            for (opcode, result) in opcodes.iter().zip(results) {
                put_item_header(out, *opcode, false, 0);
                put_result(out, *opcode, result);
            }
            put_item_header(out, NO_OPCODE, true, -1);
        }
        Shape::Sync(path) => put_string(out, path),
        Shape::Auth | Shape::Close => {}
    });
}

pub(super) fn failed(out: &mut Vec<u8>, header: Header, shape: &Shape, index: usize, code: Code) {
    match shape {
        Shape::Multi(opcodes) => failed_multi(out, header, opcodes.len(), index, code as i32),
        _ => bare(out, header, code as i32),
    }
}

/// The reply itself is a success. Its items say which op failed.
pub(super) fn failed_multi(out: &mut Vec<u8>, header: Header, len: usize, index: usize, code: i32) {
    header.put(out, 0, |out| {
        let codes = std::iter::repeat_n(0, index).chain([code]).chain(std::iter::repeat(error::RUNTIME_INCONSISTENCY));
        codes.take(len).for_each(|code| put_failed_item(out, code));
        put_item_header(out, NO_OPCODE, true, -1);
    });
}

fn put_failed_item(out: &mut Vec<u8>, code: i32) {
    put_item_header(out, NO_OPCODE, false, code);
    out.put_i32(code);
}

fn put_item_header(out: &mut Vec<u8>, opcode: i32, is_end: bool, code: i32) {
    out.put_i32(opcode);
    out.put_u8(is_end.into());
    out.put_i32(code);
}

fn put_result(out: &mut Vec<u8>, opcode: i32, result: &OpResult) {
    if let OpResult::Created { path, .. } | OpResult::Present(path) = result {
        put_string(out, path);
    }
    if let Some(stat) = result.stat().filter(|_| !matches!(opcode, opcode::CREATE | opcode::CREATE_IF_NOT_EXISTS)) {
        put_stat(out, &stat);
    }
}
