//! Reads a file of the transaction log: a header, the records, and the zeros that ZooKeeper lays down ahead of them.
//!
//! A record is an Adler-32 in 8 bytes, a length, the transaction, and the byte `B`.

use super::snapshot::{read_acl, strip_header};
use super::tree::{CONTAINER, Change, TTL_MARK, Transaction};
use crate::wire::codes::opcode::{
    CHECK, CLOSE_SESSION, CREATE, CREATE_CONTAINER, CREATE_TTL, CREATE2, DELETE, MULTI, RECONFIG, SET_ACL, SET_DATA,
};
use crate::wire::jute::{Malformed, Reader};

const FILE_HEADER_SIZE: usize = 16;
const RECORD_HEADER_SIZE: usize = 12;
const DIGEST_VERSION: i32 = 2;

// The kinds of transaction that are no client's opcode.
const DELETE_CONTAINER: i32 = 20;
const CREATE_SESSION: i32 = -10;
const ERROR: i32 = -1;

#[derive(Debug, PartialEq)]
pub(super) enum End {
    Clean,
    /// ZooKeeper stopped while it wrote the last record, and so never counted it as stored.
    Torn,
    /// The file ends before its zeros do, and what came after is unknown.
    Cut,
}

pub(super) fn read(file: &[u8], mut take: impl FnMut(Transaction) -> Result<(), String>) -> Result<End, String> {
    if file.len() < FILE_HEADER_SIZE {
        return Ok(End::Cut);
    }
    let mut rest = strip_header(file, b"ZKLG").ok_or("it is not a transaction log in ZooKeeper's format 2")?;
    loop {
        let at = file.len() - rest.len();
        let damaged = || format!("the record at byte {at} is damaged");
        let Some((checksum, record, after)) = split_record(rest) else { return end(rest).ok_or_else(damaged) };
        if checksum != adler2::adler32_slice(record) {
            return Err(damaged());
        }
        take(parse(record).map_err(|Malformed| format!("the record at byte {at} is of an unknown kind or layout"))?)?;
        rest = after;
    }
}

fn split_record(bytes: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let mut reader = Reader(bytes);
    let (checksum, record) = (reader.i64().ok()?.try_into().ok()?, reader.buffer().ok()??);
    Some((checksum, record, reader.0.strip_prefix(b"B").filter(|_| !record.is_empty())?))
}

/// Judges what follows the last whole record. `None` if neither a crash nor a short copy explains it.
fn end(rest: &[u8]) -> Option<End> {
    let written = written_size(rest);
    let Some(header) = rest.get(..RECORD_HEADER_SIZE) else { return Some(End::Cut) };
    if written == 0 {
        return Some(End::Clean);
    }
    let marker_at = RECORD_HEADER_SIZE + usize::try_from(Reader(&header[8..]).i32().ok()?).ok()?;
    // A damaged length would make every later record, or the record's own end, look like its unfinished body.
    let body = &rest[RECORD_HEADER_SIZE.min(written)..written];
    let is_whole =
        body.strip_suffix(b"B").is_some_and(|record| header[4..8] == adler2::adler32_slice(record).to_be_bytes());
    if written > marker_at
        || is_whole
        || (1..written).any(|at| rest[at - 1] == b'B' && split_record(&rest[at..]).is_some())
    {
        return None;
    }
    Some(if marker_at < rest.len() { End::Torn } else { End::Cut })
}

/// The size without the zeros at the end, of which there are usually 64 MiB.
fn written_size(bytes: &[u8]) -> usize {
    const ZEROS: [u8; 4096] = [0; 4096];
    let size = bytes.len() - bytes.rchunks(ZEROS.len()).take_while(|chunk| *chunk == ZEROS).count() * ZEROS.len();
    bytes[..size].iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)
}

fn parse(record: &[u8]) -> Result<Transaction, Malformed> {
    let reader = &mut Reader(record);
    let (session, _xid, zxid, time, kind) = (reader.i64()?, reader.i32()?, reader.i64()?, reader.i64()?, reader.i32()?);
    let changes = match kind {
        MULTI => {
            let items = reader.list(|it| Ok((it.i32()?, it.buffer()?.unwrap_or_default())))?;
            let has_failed = items.iter().any(|(kind, _)| *kind == ERROR);
            let changes = items.into_iter().filter(|_| !has_failed);
            let changes = changes.filter_map(|(kind, body)| change(kind, session, &mut Reader(body)).transpose());
            changes.collect::<Result<_, _>>()?
        }
        CLOSE_SESSION => {
            // Since 3.6 it lists the ephemerals, unless that is turned off.
            let mut listing = Reader(reader.0);
            let paths = listing.list(Reader::string).ok().filter(|paths| paths.iter().all(|it| it.starts_with('/')));
            if paths.is_some() {
                *reader = listing;
            }
            let deletes = paths.into_iter().flatten().map(|path| Change::Delete { path: path.into_owned() });
            deletes.chain([Change::CloseSession(session)]).collect()
        }
        _ => change(kind, session, reader)?.into_iter().collect(),
    };
    let digest = (reader.i32() == Ok(DIGEST_VERSION)).then(|| reader.i64()).transpose()?;
    Ok(Transaction { zxid, time, changes, digest })
}

fn change(kind: i32, session: i64, reader: &mut Reader) -> Result<Option<Change>, Malformed> {
    Ok(Some(match kind {
        CREATE | CREATE2 | CREATE_CONTAINER | CREATE_TTL => {
            let (path, data, acl) = (reader.string()?.into_owned(), reader.buffer()?.map(Box::from), read_acl(reader)?);
            let is_ephemeral = matches!(kind, CREATE | CREATE2) && reader.bool()?;
            let siblings_created = reader.i32()?;
            let owner = match kind {
                CREATE_CONTAINER => CONTAINER,
                CREATE_TTL => TTL_MARK | reader.i64()?,
                _ if is_ephemeral => session,
                _ => 0,
            };
            Change::Create { path, data, acl, owner, siblings_created }
        }
        DELETE | DELETE_CONTAINER => Change::Delete { path: reader.string()?.into_owned() },
        SET_DATA | RECONFIG => Change::SetData {
            path: reader.string()?.into_owned(),
            data: reader.buffer()?.map(Box::from),
            version: reader.i32()?,
        },
        SET_ACL => {
            Change::SetAcl { path: reader.string()?.into_owned(), acl: read_acl(reader)?, aversion: reader.i32()? }
        }
        CHECK => return reader.string().and_then(|_path| reader.i32()).map(|_version| None),
        CREATE_SESSION | ERROR => return reader.i32().map(|_timeout_or_code| None),
        _ => return Err(Malformed),
    }))
}
