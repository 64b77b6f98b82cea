//! File operations that survive a power cut. Every sync outside RocksDB goes through here, and is counted.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

/// The ending of the file that [`write_atomic`] leaves behind if it is interrupted.
pub const TEMPORARY_SUFFIX: &str = ".tmp";

static SYNCS: AtomicU64 = AtomicU64::new(0);

/// How many syncs this process has made.
pub fn sync_count() -> u64 {
    SYNCS.load(Ordering::Relaxed)
}

/// Writes all of `bytes` at `offset`. They are durable after the next [`sync_file`].
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    cfg_select! {
        simulation => crate::simulation::world().write(bytes, &mut |bytes| file.write_all_at(bytes, offset)),
        _ => file.write_all_at(bytes, offset),
    }
}

/// Like [`write_at`], at the file's own position.
pub fn write(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    cfg_select! {
        simulation => crate::simulation::world().write(bytes, &mut |bytes| file.write_all(bytes)),
        _ => file.write_all(bytes),
    }
}

/// Makes a file's content and length durable. After an error its unsynced content is unknown: a retry proves nothing.
pub fn sync_file(file: &File) -> io::Result<()> {
    SYNCS.fetch_add(1, Ordering::Relaxed);
    cfg_select! {
        simulation => crate::simulation::world().sync_file(file),
        _ => file.sync_data(),
    }
}

/// Makes the creations, renames and removals of a directory's entries durable.
pub fn sync_dir(path: &Path) -> io::Result<()> {
    SYNCS.fetch_add(1, Ordering::Relaxed);
    cfg_select! {
        simulation => crate::simulation::world().sync_dir(path),
        _ => File::open(path)?.sync_all(),
    }
}

/// Syncs the directory that holds `path`.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    sync_dir(path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new(".")))
}

/// Creates a directory and its missing ancestors, durably.
pub fn create_dir_all(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists()).collect();
    fs::create_dir_all(path)?;
    missing.into_iter().try_for_each(sync_parent)
}

/// Replaces a file durably: after a crash it has the old content or the new, whole.
pub fn write_atomic(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut temporary = path.as_os_str().to_owned();
    temporary.push(TEMPORARY_SUFFIX);
    let file = File::create(&temporary)?;
    write(&file, content)?;
    sync_file(&file)?;
    fs::rename(&temporary, path)?;
    sync_parent(path)
}

/// Keeps other processes out of a directory until dropped, or until this process dies.
pub struct DirectoryLock(#[expect(dead_code, reason = "held for its lock")] File);

impl DirectoryLock {
    pub fn acquire(dir: &Path) -> io::Result<Self> {
        let file = File::create(dir.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => {
                Err(io::Error::new(io::ErrorKind::ResourceBusy, "another process is using it"))
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn write_atomic_replaces_the_file_and_leaves_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("a/b");
        create_dir_all(&dir).unwrap();
        write_atomic(&dir.join("f"), b"a longer first content").unwrap();
        write_atomic(&dir.join("f"), b"second").unwrap();
        assert_eq!(fs::read(dir.join("f")).unwrap(), b"second");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    }

    #[test]
    fn a_directory_has_one_user_at_a_time() {
        let dir = tempfile::tempdir().unwrap();
        let lock = DirectoryLock::acquire(dir.path()).unwrap();
        assert_eq!(DirectoryLock::acquire(dir.path()).err().unwrap().kind(), io::ErrorKind::ResourceBusy);
        drop(lock);
        DirectoryLock::acquire(dir.path()).unwrap();
    }
}
