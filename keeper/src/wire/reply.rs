//! Encodes what a client is sent.

use bytes::BufMut;

use super::jute::{put_buffer, put_frame, put_stat, put_string};
use super::request::{Connect, Shape, View, error, opcode};
use crate::error::Code;
use crate::op::{OpResult, SessionId, Zxid};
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

/// A session of 0 says that the one asked for has expired.
pub(super) fn connected(request: &Connect, timeout_ms: u32, session: SessionId, password: &Password) -> Vec<u8> {
    let mut out = Vec::new();
    put_frame(&mut out, |out| {
        out.put_i32(0);
        out.put_u32(timeout_ms);
        out.put_i64(session);
        put_buffer(out, Some(password));
        out.extend(request.has_read_only_flag.then_some(0));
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

pub(super) fn read(out: &mut Vec<u8>, header: Header, view: View, node: &Znode) {
    header.put(out, 0, |out| {
        match view {
            View::Stat => {}
            View::Data => put_buffer(out, node.data.as_deref()),
            View::Acl { permissions } => {
                out.put_i32(1);
                out.put_i32(permissions);
                put_string(out, "world");
                put_string(out, "anyone");
            }
            View::Children | View::ChildrenAndStat => {
                out.put_i32(node.child_count() as i32);
                node.children().for_each(|child| put_string(out, &child.name));
            }
        }
        if view != View::Children {
            put_stat(out, &node.stat());
        }
    });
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
        Shape::Close => {}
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
        for code in codes.take(len) {
            put_item_header(out, NO_OPCODE, false, code);
            out.put_i32(code);
        }
        put_item_header(out, NO_OPCODE, true, -1);
    });
}

fn put_item_header(out: &mut Vec<u8>, opcode: i32, is_end: bool, code: i32) {
    out.put_i32(opcode);
    out.put_u8(is_end.into());
    out.put_i32(code);
}

fn put_result(out: &mut Vec<u8>, opcode: i32, result: &OpResult) {
    if let Some(path) = result.path() {
        put_string(out, path);
    }
    if let Some(stat) = result.stat().filter(|_| opcode != opcode::CREATE) {
        put_stat(out, &stat);
    }
}
