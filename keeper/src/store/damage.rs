//! What becomes of a keeper's directory once its log or snapshot is found damaged.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rafthouse_common::codec::{DecodeError, Format};
use rafthouse_common::durable;

use super::witness;

const PEERS_FORMAT: Format = Format { name: "the keeper's list of peers", version: 1 };
const PEERS_FILE: &str = "peers";

pub(crate) fn damaged(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

/// As opposed to a full disk, a missing permission, or the format of a newer release.
pub(crate) fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof)
}

/// The other members' peer addresses. They are kept apart from the log, to outlast it. `None` if they are unknown.
pub(super) fn read_peers(dir: &Path) -> io::Result<Option<Vec<String>>> {
    Ok(read_aid(&dir.join(PEERS_FILE), PEERS_FORMAT)?.and_then(|bytes| PEERS_FORMAT.decode(&bytes).ok()))
}

/// Reads a file that is written anew if it is missing or damaged. One of a newer release is refused.
pub(super) fn read_aid(path: &Path, format: Format) -> io::Result<Option<Vec<u8>>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    match bytes.first() {
        Some(&found) if found > format.version => {
            Err(DecodeError::Version { format: format.name, found, supported: format.version }.into())
        }
        _ => Ok(Some(bytes)),
    }
}

pub(super) fn write_peers(dir: &Path, peers: &[String]) -> io::Result<()> {
    durable::write_atomic(&dir.join(PEERS_FILE), &PEERS_FORMAT.encode(peers))
}

/// Moves the log and the snapshot into a new folder, and returns it. Moves nothing if there is no other copy: if the
/// node knows that it was alone, or knows no member and was `told` of no peer.
pub(crate) fn set_aside(dir: &Path, told: Vec<String>) -> io::Result<Option<PathBuf>> {
    let peers = read_peers(dir)?.unwrap_or(told);
    if peers.is_empty() {
        return Ok(None);
    }
    // A node that knows of peers never founds a cluster.
    write_peers(dir, &peers)?;
    let folder = (1..).map(|n| dir.join(format!("damaged-{n}"))).find(|folder| !folder.exists());
    let folder = folder.expect("numbers do not run out");
    durable::create_dir_all(&folder)?;
    // In this order, whatever a crash leaves is found damaged again, or is whole.
    for name in ["snapshot", super::LOG_DIR, witness::FILE].into_iter().filter(|name| dir.join(name).exists()) {
        fs::rename(dir.join(name), folder.join(name))?;
        durable::sync_dir(&folder)?;
        durable::sync_dir(dir)?;
    }
    Ok(Some(folder))
}
