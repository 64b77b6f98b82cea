//! Reads a snapshot: a header, the sessions, a table of ACLs, and the znodes up to one named `/`.
//!
//! Then comes a seal, which is the Adler-32 of all before it and the string `/`. Newer releases append sections that
//! begin with the zxid at which the snapshot ended, each with a seal of its own.

use foldhash::HashMap;

use super::tree::{Node, Tree};
use crate::acl::Acl;
use crate::op::Zxid;
use crate::wire::jute::{Malformed, Reader};

const SEAL_SIZE: usize = 13;
/// In place of a key of the ACL table.
const OPEN_TO_ANYONE: i64 = -1;

pub(super) struct Snapshot {
    pub tree: Tree,
    /// The latest transaction that is known to have reached it.
    pub latest: Zxid,
}

pub(super) fn read(bytes: &[u8]) -> Result<Snapshot, &'static str> {
    let (sealed, seal) = bytes.split_last_chunk::<SEAL_SIZE>().ok_or("it is cut short")?;
    let checksum = seal.strip_suffix(b"\0\0\0\x01/").ok_or("it is cut short")?;
    if checksum != u64::from(adler2::adler32_slice(sealed)).to_be_bytes() {
        return Err("its checksum is wrong");
    }
    let body = strip_header(bytes, b"ZKSN").ok_or("it is not a snapshot in ZooKeeper's format 2")?;
    parse(&mut Reader(body)).map_err(|Malformed| "it is malformed")
}

/// The header of both kinds of file is a magic word, the format's version and an unused number.
pub(super) fn strip_header<'a>(bytes: &'a [u8], magic: &[u8; 4]) -> Option<&'a [u8]> {
    bytes.strip_prefix(magic)?.strip_prefix(&2_i32.to_be_bytes())?.get(8..)
}

pub(super) fn read_acl(reader: &mut Reader) -> Result<Acl, Malformed> {
    reader.list(Reader::acl_entry).map(Acl::new)
}

fn parse(reader: &mut Reader) -> Result<Snapshot, Malformed> {
    let _sessions = reader.list(|it| Ok((it.i64()?, it.i32()?)))?;
    let acls = reader.list(|it| Ok((it.i64()?, read_acl(it)?)))?;
    let acls: HashMap<_, _> = acls.into_iter().chain([(OPEN_TO_ANYONE, Acl::default())]).collect();
    let (mut tree, mut latest) = (Tree::default(), 0);
    loop {
        let path = reader.string()?.into_owned();
        if path == "/" {
            break;
        }
        let node = Node {
            data: reader.buffer()?.map(Box::from),
            acl: acls.get(&reader.i64()?).cloned(),
            czxid: reader.i64()?,
            mzxid: reader.i64()?,
            ctime: reader.i64()?,
            mtime: reader.i64()?,
            version: reader.i32()?,
            children_created: reader.i32()?,
            aversion: reader.i32()?,
            owner: reader.i64()?,
            pzxid: reader.i64()?,
        };
        latest = latest.max(node.mzxid).max(node.pzxid);
        tree.insert(if path.is_empty() { "/".into() } else { path }, node);
    }
    let mut appended = Reader(reader.0.get(SEAL_SIZE..).ok_or(Malformed)?);
    Ok(Snapshot { tree, latest: latest.max(appended.i64().unwrap_or(0)) })
}
