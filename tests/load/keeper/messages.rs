//! The few requests and replies that the workloads use.

use anyhow::{Context, Result, ensure};
use bytes::BufMut;

const MULTI: i32 = 14;
const ANY_VERSION: i32 = -1;
const ALL_PERMISSIONS: i32 = 31;
const STAT_BYTES: usize = 68;

#[derive(Clone, Copy)]
pub enum Mode {
    Persistent = 0,
    Ephemeral = 1,
    Sequential = 2,
}

pub enum Request<'a> {
    Create(&'a str, &'a [u8], Mode),
    Delete(&'a str),
    Get(&'a str),
    GetAndWatch(&'a str),
    Set(&'a str, &'a [u8]),
    List(&'a str),
    Sync(&'a str),
    Multi(&'a [Request<'a>]),
    CloseSession,
}

impl Request<'_> {
    pub fn opcode(&self) -> i32 {
        match self {
            Request::Create(..) => 1,
            Request::Delete(_) => 2,
            Request::Get(_) | Request::GetAndWatch(_) => 4,
            Request::Set(..) => 5,
            Request::List(_) => 8,
            Request::Sync(_) => 9,
            Request::Multi(_) => MULTI,
            Request::CloseSession => -11,
        }
    }

    pub fn put_body(&self, out: &mut Vec<u8>) {
        match *self {
            Request::Create(path, data, mode) => {
                put_buffer(out, path);
                put_buffer(out, data);
                out.put_i32(1);
                out.put_i32(ALL_PERMISSIONS);
                put_buffer(out, "world");
                put_buffer(out, "anyone");
                out.put_i32(mode as i32);
            }
            Request::Delete(path) => {
                put_buffer(out, path);
                out.put_i32(ANY_VERSION);
            }
            Request::Get(path) | Request::GetAndWatch(path) | Request::List(path) => {
                put_buffer(out, path);
                out.put_u8(matches!(self, Request::GetAndWatch(_)).into());
            }
            Request::Set(path, data) => {
                put_buffer(out, path);
                put_buffer(out, data);
                out.put_i32(ANY_VERSION);
            }
            Request::Sync(path) => put_buffer(out, path),
            Request::Multi(items) => {
                for item in items {
                    put_item_header(out, item.opcode(), false);
                    item.put_body(out);
                }
                put_item_header(out, -1, true);
            }
            Request::CloseSession => {}
        }
    }
}

pub fn put_buffer(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
    out.put_i32(bytes.as_ref().len() as i32);
    out.extend_from_slice(bytes.as_ref());
}

fn put_item_header(out: &mut Vec<u8>, opcode: i32, is_end: bool) {
    out.put_i32(opcode);
    out.put_u8(is_end.into());
    out.put_i32(-1);
}

/// The part of a Stat that the workloads can predict.
pub struct Stat {
    pub version: u64,
    pub children: u64,
}

/// What is left of a reply.
pub struct Reply<'a>(pub &'a [u8]);

impl<'a> Reply<'a> {
    fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        self.0.split_off(..size).context("a reply is cut short")
    }

    pub fn i32(&mut self) -> Result<i32> {
        Ok(i32::from_be_bytes(self.take(4)?.try_into()?))
    }

    pub fn i64(&mut self) -> Result<i64> {
        Ok(i64::from_be_bytes(self.take(8)?.try_into()?))
    }

    pub fn buffer(&mut self) -> Result<&'a [u8]> {
        let size = self.i32()?.try_into()?;
        self.take(size)
    }

    pub fn stat(&mut self) -> Result<Stat> {
        let stat = self.take(STAT_BYTES)?;
        let count_at = |offset| anyhow::Ok(Reply(&stat[offset..]).i32()?.try_into()?);
        Ok(Stat { version: count_at(32)?, children: count_at(56)? })
    }

    /// Moves on to the result of a multi's next item. A failed multi says so only here.
    pub fn item(&mut self) -> Result<&mut Self> {
        let (opcode, _is_end, error) = (self.i32()?, self.take(1)?, self.i32()?);
        ensure!(opcode != -1, "a multi failed; its first item has the code {error}");
        Ok(self)
    }
}
