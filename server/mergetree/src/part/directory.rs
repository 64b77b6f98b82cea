//! The life of a wide part's directory.
//!
//! It is `tmp_<token>` except while it is published, and is removed with its last user unless the log still needs it.
//! Since only that unique name is ever removed, a late reader cannot harm a newer part or table of the same name.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use rafthouse_common::durable;
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_types::Result;
use serde::{Deserialize, Serialize};

use crate::PartName;

pub const TEMPORARY_PREFIX: &str = "tmp_";

/// Identifies a directory across renames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Token([u8; 16]);

impl Token {
    pub fn random() -> Self {
        let mut bytes = [0; 16];
        SystemRandom.fill(&mut bytes);
        Self(bytes)
    }

    pub fn path(self, table_dir: &Path) -> PathBuf {
        table_dir.join(format!("{TEMPORARY_PREFIX}{:032x}", u128::from_be_bytes(self.0)))
    }
}

pub struct Directory {
    pub token: Token,
    temporary: PathBuf,
    state: RwLock<State>,
}

struct State {
    path: PathBuf,
    /// How many stages and parts in the log refer to it.
    pins: usize,
}

impl Directory {
    pub fn create(table_dir: &Path) -> Result<Arc<Self>> {
        let token = Token::random();
        fs::create_dir(token.path(table_dir))?;
        Ok(Self::at(table_dir, token, token.path(table_dir), 0))
    }

    /// A directory that the log refers to, wherever it was found. It is pinned once.
    pub fn adopt(table_dir: &Path, token: Token, path: PathBuf) -> Arc<Self> {
        Self::at(table_dir, token, path, 1)
    }

    fn at(table_dir: &Path, token: Token, path: PathBuf, pins: usize) -> Arc<Self> {
        Arc::new(Self { token, temporary: token.path(table_dir), state: RwLock::new(State { path, pins }) })
    }

    /// The table's directory on the disk that it is on.
    pub fn table_dir(&self) -> &Path {
        self.temporary.parent().expect("it is in one")
    }

    pub fn path(&self) -> PathBuf {
        self.state.read().path.clone()
    }

    /// Runs an operation on one of its files, which keeps its path meanwhile. An error names the file.
    pub fn with_file<T>(&self, name: &str, operation: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
        let state = self.state.read();
        operation(state.path.join(name)).map_err(|cause| io::Error::new(cause.kind(), format!("{name}: {cause}")))
    }

    pub fn open(&self, name: &str) -> io::Result<File> {
        self.with_file(name, File::open)
    }

    /// Adds to a file, and creates it if need be. Gives the file, for a sync.
    pub fn append(&self, name: &str, bytes: &[u8]) -> io::Result<File> {
        self.with_file(name, |path| {
            let file = File::options().append(true).create(true).open(path)?;
            durable::write(&file, bytes).map(|()| file)
        })
    }

    pub fn is_published(&self) -> bool {
        self.state.read().path != self.temporary
    }

    /// Gives it a part's name, or takes the name away. The log finds it under either, so a failure loses nothing.
    pub fn rename(&self, name: Option<&PartName>) {
        let target =
            name.map_or_else(|| self.temporary.clone(), |name| self.temporary.with_file_name(name.to_string()));
        let mut state = self.state.write();
        if state.path != target {
            match fs::rename(&state.path, &target) {
                Ok(()) => state.path = target,
                Err(cause) => tracing::warn!(%cause, from = ?state.path, to = ?target, "cannot rename a part"),
            }
        }
    }

    pub fn pin(&self) {
        self.state.write().pins += 1;
    }

    pub fn unpin(&self) {
        let mut state = self.state.write();
        state.pins -= 1;
        if state.pins == 0 {
            drop(state);
            self.rename(None);
        }
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        if self.state.get_mut().pins == 0
            && let Err(cause) = fs::remove_dir_all(&self.temporary)
            && cause.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(%cause, path = ?self.temporary, "cannot remove a part; the next start will");
        }
    }
}
