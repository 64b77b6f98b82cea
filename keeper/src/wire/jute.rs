//! ZooKeeper's encoding: big-endian numbers, and a count before each string, buffer and list, where -1 is null.

use std::borrow::Cow;

use bytes::BufMut;

use crate::acl::AclEntry;
use crate::op::Stat;

/// The bytes end before the record does, or hold what cannot be there.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*bytes)
    }

    pub fn u8(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn bool(&mut self) -> Result<bool, Malformed> {
        self.u8().map(|byte| byte != 0)
    }

    pub fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32, Malformed> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64, Malformed> {
        self.array().map(i64::from_be_bytes)
    }

    fn count(&mut self) -> Result<Option<usize>, Malformed> {
        match self.i32()? {
            -1 => Ok(None),
            count => count.try_into().map(Some).map_err(|_| Malformed),
        }
    }

    pub fn buffer(&mut self) -> Result<Option<&'a [u8]>, Malformed> {
        self.count()?.map(|size| self.0.split_off(..size).ok_or(Malformed)).transpose()
    }

    /// Null is empty. Bad UTF-8 becomes U+FFFD, as in ZooKeeper, and no path may hold that.
    pub fn string(&mut self) -> Result<Cow<'a, str>, Malformed> {
        Ok(String::from_utf8_lossy(self.buffer()?.unwrap_or_default()))
    }

    /// Null is empty.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, Malformed>) -> Result<Vec<T>, Malformed> {
        (0..self.count()?.unwrap_or(0)).map(|_| item(self)).collect()
    }

    pub fn acl_entry(&mut self) -> Result<AclEntry, Malformed> {
        Ok(AclEntry { permissions: self.i32()?, scheme: self.string()?.into(), id: self.string()?.into() })
    }
}

/// Appends what `fill` writes, preceded by its size.
pub(super) fn put_frame(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.put_i32(0);
    fill(out);
    let size = (out.len() - start - 4) as i32;
    out[start..start + 4].copy_from_slice(&size.to_be_bytes());
}

pub(super) fn put_buffer(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    out.put_i32(bytes.map_or(-1, |bytes| bytes.len() as i32));
    out.extend_from_slice(bytes.unwrap_or_default());
}

pub(super) fn put_string(out: &mut Vec<u8>, text: &str) {
    put_buffer(out, Some(text.as_bytes()));
}

pub(super) fn put_list<T>(out: &mut Vec<u8>, items: impl Iterator<Item = T>, put: impl Fn(&mut Vec<u8>, T)) {
    let start = out.len();
    out.put_i32(0);
    let count = items.map(|item| put(out, item)).count() as i32;
    out[start..start + 4].copy_from_slice(&count.to_be_bytes());
}

pub(super) fn put_stat(out: &mut Vec<u8>, stat: &Stat) {
    out.put_i64(stat.czxid);
    out.put_i64(stat.mzxid);
    out.put_i64(stat.ctime);
    out.put_i64(stat.mtime);
    out.put_i32(stat.version);
    out.put_i32(stat.cversion);
    out.put_i32(stat.aversion);
    out.put_i64(stat.ephemeral_owner);
    out.put_i32(stat.data_length);
    out.put_i32(stat.num_children);
    out.put_i64(stat.pzxid);
}
