//! Makes a new cluster of the files that Apache ZooKeeper has left.
//!
//! ZooKeeper writes a snapshot while the tree changes, so the snapshot mixes many moments. Replaying the log from
//! where it began sets that right. Where ZooKeeper would start with what it finds, this refuses whatever could be
//! missing a write.

mod convert;
mod files;
mod log;
mod snapshot;
#[cfg(test)]
mod tests;
mod tree;

use std::io;
use std::path::{Path, PathBuf};

use self::files::Numbered;
use self::log::End;
use self::snapshot::Snapshot;
use crate::op::Zxid;

pub struct ZooKeeperFiles {
    /// `dataDir`, or the `version-2` in it.
    pub data_dir: PathBuf,
    /// `dataLogDir`, if the log is kept apart.
    pub log_dir: Option<PathBuf>,
    /// Whether to go on although the log is missing or a file of it is cut short.
    pub accept_loss: bool,
}

#[derive(Debug, Default)]
pub struct Imported {
    pub snapshot: PathBuf,
    /// Those replayed after the snapshot.
    pub transactions: u64,
    /// ZooKeeper's last.
    pub zxid: Zxid,
    /// Without the built-in ones.
    pub znodes: u64,
    pub dropped_ephemerals: u64,
    pub warnings: Vec<String>,
}

/// Only reads ZooKeeper's files, and writes to `dir` only once they have all been accepted.
pub async fn import(files: &ZooKeeperFiles, dir: &Path) -> io::Result<Imported> {
    let mut imported = Imported::default();
    let tree = restore(files, &mut imported)?;
    let machine = convert::to_machine(tree, &mut imported)?;
    crate::node::seed(dir, machine).await.map_err(|error| about(dir, error))?;
    Ok(imported)
}

fn about(path: &Path, problem: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {problem}", path.display()))
}

fn restore(files: &ZooKeeperFiles, imported: &mut Imported) -> io::Result<tree::Tree> {
    let log_dir = files.log_dir.as_ref().unwrap_or(&files.data_dir);
    let (snapshots, logs) = (files::list(&files.data_dir, "snapshot")?, files::list(log_dir, "log")?);
    let Some(Snapshot { mut tree, latest }) = newest_valid(&snapshots, imported)? else {
        imported.warnings.insert(0, "it holds no valid snapshot".into());
        return Err(about(&files.data_dir, imported.warnings.join("\n")));
    };
    let losing = |path: &Path, problem: &str, imported: &mut Imported| {
        let error = about(path, format!("{problem}, so writes may be lost"));
        imported.warnings.push(error.to_string());
        if files.accept_loss {
            Ok(())
        } else {
            Err(io::Error::other(format!("{error}. --accept-loss imports the rest")))
        }
    };
    if logs.is_empty() {
        losing(log_dir, "it holds no transaction log (is --log-dir needed?)", imported)?;
    }

    let mut digest = None;
    let first = logs.iter().rposition(|file| file.zxid <= imported.zxid.saturating_add(1)).unwrap_or(0);
    for file in &logs[first..] {
        let end = log::read(&file.read()?, |transaction| {
            if transaction.zxid > imported.zxid || imported.transactions > 0 {
                check_succession(imported.zxid, transaction.zxid)?;
                (imported.zxid, digest) = (transaction.zxid, transaction.digest);
                imported.transactions += 1;
                tree.apply(transaction);
            }
            Ok(())
        });
        match end.map_err(|problem| about(&file.path, problem))? {
            End::Clean => {}
            End::Torn => imported.warnings.push(about(&file.path, "its last record is half written").to_string()),
            End::Cut => losing(&file.path, "the file is cut short", imported)?,
        }
    }

    // A newer snapshot that is damaged still tells how far ZooKeeper had come.
    let reached = snapshots.iter().map(|file| file.zxid).filter(|zxid| !starts_epoch(*zxid)).fold(latest, Zxid::max);
    if imported.zxid < reached {
        let problem = format!("the log ends at zxid {:#x}, and the snapshots have {reached:#x}", imported.zxid);
        return Err(about(log_dir, problem));
    }
    if digest.is_some_and(|digest| digest != tree.digest()) {
        imported.warnings.push("the tree differs from the digest in ZooKeeper's log: compare it before use".into());
    }
    Ok(tree)
}

fn newest_valid(snapshots: &[Numbered], imported: &mut Imported) -> io::Result<Option<Snapshot>> {
    for file in snapshots.iter().rev() {
        match snapshot::read(&file.read()?) {
            Ok(snapshot) => {
                (imported.snapshot, imported.zxid) = (file.path.clone(), file.zxid);
                return Ok(Some(snapshot));
            }
            Err(problem) => imported.warnings.push(about(&file.path, format!("skipped, as {problem}")).to_string()),
        }
    }
    Ok(None)
}

/// A zxid is an epoch and a counter. A new leader takes the counter 0 for itself, and logs nothing under it.
fn starts_epoch(zxid: Zxid) -> bool {
    zxid as u32 == 0
}

fn check_succession(last: Zxid, next: Zxid) -> Result<(), String> {
    if next > last && (next - 1 == last || starts_epoch(next - 1)) {
        return Ok(());
    }
    Err(format!("transactions are missing or out of order: zxid {next:#x} follows {last:#x}"))
}
