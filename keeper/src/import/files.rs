//! Finds ZooKeeper's files. Each is named for the zxid at which it begins, such as `log.1a`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::about;
use crate::op::Zxid;

pub(super) struct Numbered {
    pub zxid: Zxid,
    pub path: PathBuf,
    compression: Option<&'static str>,
}

impl Numbered {
    pub fn read(&self) -> io::Result<Vec<u8>> {
        match self.compression {
            Some(advice) => Err(about(&self.path, advice)),
            None => fs::read(&self.path).map_err(|error| about(&self.path, error)),
        }
    }
}

/// Oldest first.
pub(super) fn list(dir: &Path, kind: &str) -> io::Result<Vec<Numbered>> {
    let inner = dir.join("version-2");
    let dir = if inner.is_dir() { &inner } else { dir };
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let paths = entries.map_err(|error| about(dir, error))?.into_iter().map(|entry| entry.path());
    let mut files: Vec<_> = paths.filter_map(|path| recognize(path, kind)).collect();
    files.sort_by_key(|file| (file.zxid, file.compression.is_none()));
    Ok(files)
}

fn recognize(path: PathBuf, kind: &str) -> Option<Numbered> {
    let rest = path.file_name()?.to_str()?.strip_prefix(kind)?.strip_prefix('.')?;
    let (number, compression) = match rest.split_once('.') {
        None => (rest, None),
        Some((number, "gz")) => (number, Some("it is compressed with gzip: gunzip it in a copy of the directory")),
        Some((number, "snappy")) => {
            (number, Some("it is compressed with snappy: have ZooKeeper save one without snapshot.compression.method"))
        }
        Some(_) => return None,
    };
    let zxid = Zxid::from_str_radix(number, 16).ok().filter(|zxid| *zxid >= 0)?;
    Some(Numbered { zxid, path, compression })
}
