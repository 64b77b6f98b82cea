//! What becomes of a keeper's directory once its log or snapshot is found damaged.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rafthouse_common::codec::Format;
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
pub(super) fn read_peers(dir: &Path) -> Option<Vec<String>> {
    PEERS_FORMAT.decode(&fs::read(dir.join(PEERS_FILE)).ok()?).ok()
}

pub(super) fn write_peers(dir: &Path, peers: &[String]) -> io::Result<()> {
    durable::write_atomic(&dir.join(PEERS_FILE), &PEERS_FORMAT.encode(peers))
}

/// Moves the log and the snapshot into a new folder, and returns it. Moves nothing if there is no other copy: if the
/// node knows that it was alone, or knows no member and was `told` of no peer.
pub(crate) fn set_aside(dir: &Path, told: Vec<String>) -> io::Result<Option<PathBuf>> {
    let peers = read_peers(dir).unwrap_or(told);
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
