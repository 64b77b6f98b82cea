//! Ties disks to their node. A disk holds a marker with its name and the node's random id, and the data directory a
//! copy of it. An empty mount point is thus told from a new disk, and one disk from another.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use rafthouse_common::durable::{self, DirectoryLock};
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_types::{Result, bail};

use super::Disk;

pub const MARKER: &str = "rafthouse-disk";
const RECORDS: &str = "disks";
/// No disk's name has a dot.
const NODE_ID: &str = "node.id";
const HEADER: &str = "rafthouse disk version 1";

/// `disks` start with the data directory.
pub fn claim(disks: &[Arc<Disk>]) -> Result<Vec<DirectoryLock>> {
    let (records, others) = (disks[0].path.join(RECORDS), &disks[1..]);
    if others.is_empty() && !records.try_exists()? {
        return Ok(Vec::new());
    }
    durable::create_dir_all(&records)?;
    for record in fs::read_dir(&records)? {
        let record = record?;
        let (name, path) = (record.file_name().to_string_lossy().into_owned(), record.path());
        if !name.contains('.') && others.iter().all(|disk| disk.name != name) {
            let advice = format!("If no table uses it any more, remove {}", path.display());
            bail!(UNKNOWN_DISK, "This node has had the disk {name}, which no --disk flag defines. {advice}");
        }
    }
    let id = node_id(&records.join(NODE_ID))?;
    let claims = others.iter().map(|disk| {
        let claimed = claim_one(disk, &disks[0].path, &format!("{HEADER}\nnode {id}\nname {}\n", disk.name));
        claimed.map_err(|cause| cause.context(format_args!("The disk {} in {}", disk.name, disk.path.display())))
    });
    claims.collect()
}

fn node_id(path: &Path) -> Result<String> {
    if !path.try_exists()? {
        durable::write_atomic(path, format!("{:016x}", SystemRandom.next_u64()).as_bytes())?;
    }
    Ok(fs::read_to_string(path)?)
}

fn claim_one(disk: &Disk, data_dir: &Path, marker: &str) -> Result<DirectoryLock> {
    let record = data_dir.join(RECORDS).join(&disk.name);
    match (read_if_present(&disk.path.join(MARKER))?, record.try_exists()?) {
        (Some(found), _) if found == marker => {}
        (Some(_), _) => bail!(UNKNOWN_DISK, "Its file {MARKER} is that of another disk or another node"),
        (None, true) => bail!(
            UNKNOWN_DISK,
            "It is missing or not mounted, since it has no file {MARKER}. If it is lost for good, remove {}",
            record.display()
        ),
        (None, false) => {
            if disk.path.starts_with(data_dir) {
                bail!(BAD_ARGUMENTS, "It is inside the data directory");
            }
            durable::create_dir_all(&disk.path)?;
            for entry in fs::read_dir(&disk.path)? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                if name != "lost+found" && !name.starts_with(MARKER) {
                    bail!(BAD_ARGUMENTS, "A new disk must be empty, and this has {name}");
                }
            }
            durable::write_atomic(&disk.path.join(MARKER), marker.as_bytes())?;
        }
    }
    let lock = DirectoryLock::acquire(&disk.path)?;
    if !record.try_exists()? {
        durable::write_atomic(&record, marker.as_bytes())?;
    }
    Ok(lock)
}

pub fn read_if_present(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
