//! A node's name and shard. Its tables are registered under them, so they are fixed at its first start.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use rafthouse_common::codec::Format;
use rafthouse_common::durable;
use serde::{Deserialize, Serialize};

const FORMAT: Format = Format { name: "the node's identity", version: 1 };
const FILE: &str = "identity";
/// The keeper's folder in a data directory.
pub const KEEPER_DIR: &str = "keeper";
/// What a directory may hold before its first start has succeeded.
const BEFORE_IDENTITY: [&str; 4] = ["lock", KEEPER_DIR, "identity.tmp", "lost+found"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    /// Absent until the node first runs as a server.
    pub shard: Option<u32>,
}

/// What the command line says.
pub struct Wanted {
    pub name: Option<String>,
    pub shard: Option<u32>,
    pub is_server: bool,
    pub peer_port: u16,
}

/// A node clears out what it takes for its own leftovers, so it must not move in among someone's files.
pub fn check_is_ours(data_dir: &Path) -> Result<()> {
    if !data_dir.try_exists()? || data_dir.join(FILE).try_exists()? {
        return Ok(());
    }
    for entry in fs::read_dir(data_dir)? {
        let name = entry?.file_name();
        let is_ours = BEFORE_IDENTITY.iter().any(|ours| name == *ours);
        ensure!(is_ours, "it holds {name:?} and is not a node's directory: choose a new or empty one with --data-dir");
    }
    Ok(())
}

impl Identity {
    pub fn resolve(data_dir: &Path, wanted: Wanted) -> Result<Self> {
        Self::reconcile(Self::load(data_dir)?.as_ref(), wanted)
    }

    pub fn store(&self, data_dir: &Path) -> Result<()> {
        if Self::load(data_dir)?.as_ref() != Some(self) {
            durable::write_atomic(&data_dir.join(FILE), &FORMAT.encode(self))?;
        }
        Ok(())
    }

    fn load(data_dir: &Path) -> Result<Option<Self>> {
        let path = data_dir.join(FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => Ok(Some(FORMAT.decode(&read?).with_context(|| format!("cannot read {}", path.display()))?)),
        }
    }

    fn reconcile(stored: Option<&Self>, wanted: Wanted) -> Result<Self> {
        let (name, shard) = (stored.map(|it| it.name.clone()), stored.and_then(|it| it.shard));
        if let (Some(name), Some(wanted)) = (&name, &wanted.name) {
            ensure!(name == wanted, "it belongs to the node {name}, and --name cannot make it {wanted}");
        }
        if let (Some(shard), Some(wanted)) = (shard, wanted.shard) {
            ensure!(shard == wanted, "it belongs to shard {shard}, and --shard cannot move it to {wanted}");
        }
        ensure!(wanted.is_server || shard.is_none(), "it belongs to a server, whose tables `keeper` would not serve");
        Ok(Self {
            name: name.or(wanted.name).unwrap_or_else(|| format!("node-{}", wanted.peer_port)),
            shard: shard.or(wanted.shard).or(wanted.is_server.then_some(1)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_and_shard_are_remembered_and_cannot_change() {
        let dir = tempfile::tempdir().unwrap();
        let start = |name: Option<&str>, shard, is_server| {
            let wanted = Wanted { name: name.map(String::from), shard, is_server, peer_port: 7 };
            let identity = Identity::resolve(dir.path(), wanted).map_err(|error| error.to_string())?;
            identity.store(dir.path()).unwrap();
            Ok::<_, String>((identity.name, identity.shard))
        };
        assert_eq!(start(None, None, false), Ok(("node-7".into(), None)));
        assert_eq!(start(Some("node-7"), Some(2), true), Ok(("node-7".into(), Some(2))));
        assert_eq!(start(None, None, true), Ok(("node-7".into(), Some(2))));
        assert!(start(Some("other"), None, true).unwrap_err().contains("--name"));
        assert!(start(None, Some(1), true).unwrap_err().contains("--shard"));
        assert!(start(None, None, false).unwrap_err().contains("server"));
        assert_eq!(fs::read(dir.path().join(FILE)).unwrap(), b"\x01\x06node-7\x01\x02");
    }
}
