//! A node's name and shard. Its tables are registered under them, so they are fixed at its first start.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use rafthouse_common::codec::Format;
use rafthouse_common::durable;
use serde::{Deserialize, Serialize};

const FORMAT: Format = Format { name: "the node's identity", version: 1 };
const FILE: &str = "identity";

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

impl Identity {
    pub fn establish(data_dir: &Path, wanted: Wanted) -> Result<Self> {
        let path = data_dir.join(FILE);
        let stored = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(FORMAT.decode(&read?).with_context(|| format!("cannot read {}", path.display()))?),
        };
        let identity = Self::reconcile(stored.as_ref(), wanted)?;
        if stored.as_ref() != Some(&identity) {
            durable::write_atomic(&path, &FORMAT.encode(&identity))?;
        }
        Ok(identity)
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
            Identity::establish(dir.path(), wanted).map(|it| (it.name, it.shard)).map_err(|error| error.to_string())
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
