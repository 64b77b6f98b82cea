//! A table's disk: real files that are never really synced, and a record of what the syncs have promised.
//!
//! The files here are only ever appended to or cut back to a synced length, so a length says what is durable.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use fastrand::Rng;

type Inode = u64;
type Entries = BTreeMap<OsString, Inode>;

pub struct Disk {
    home: PathBuf,
    /// Each process finds the files under a new root, so that what a dead one still does misses them.
    lives: u32,
    synced: Promises,
}

#[derive(Default)]
struct Promises {
    lengths: HashMap<Inode, u64>,
    entries: HashMap<Inode, Entries>,
    /// For reading what has been removed since.
    readable: HashMap<Inode, File>,
    /// Keeps the numbers of synced files from being used again.
    held: HashMap<Inode, File>,
}

impl Promises {
    fn open(&mut self, path: &Path) -> io::Result<Inode> {
        let file = File::open(path)?;
        let inode = file.metadata()?.ino();
        self.readable.entry(inode).or_insert(file);
        Ok(inode)
    }

    fn list(&mut self, dir: &Path) -> io::Result<Entries> {
        let mut entries = Entries::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let inode = std::os::unix::fs::DirEntryExt::ino(&entry);
            let inode = if self.readable.contains_key(&inode) { inode } else { self.open(&entry.path())? };
            entries.insert(entry.file_name(), inode);
        }
        Ok(entries)
    }

    /// The present entries of a directory and of all below it.
    fn walk(&mut self, dir: &Path, present: &mut HashMap<Inode, Entries>) -> io::Result<Inode> {
        let (inode, entries) = (self.open(dir)?, self.list(dir)?);
        for path in entries.keys().map(|name| dir.join(name)).filter(|path| path.is_dir()) {
            self.walk(&path, present)?;
        }
        present.insert(inode, entries);
        Ok(inode)
    }

    /// Writes to `path` what a power cut leaves of a file or directory. Gives whether anything was lost.
    fn salvage(&self, inode: Inode, path: &Path, present: &HashMap<Inode, Entries>, rng: &mut Rng) -> io::Result<bool> {
        let (file, none) = (&self.readable[&inode], Entries::new());
        if file.metadata()?.is_dir() {
            let synced = self.entries.get(&inode).unwrap_or(&none);
            let entries = present.get(&inode).filter(|_| rng.u8(..3) == 0).unwrap_or(synced);
            fs::create_dir(path)?;
            let mut is_lossy = present.get(&inode) != Some(entries);
            for (name, inode) in entries {
                is_lossy |= self.salvage(*inode, &path.join(name), present, rng)?;
            }
            return Ok(is_lossy);
        }
        let mut whole = vec![0; file.metadata()?.len() as usize];
        file.read_exact_at(&mut whole, 0)?;
        let (synced, mut left) = (whole.len().min(*self.lengths.get(&inode).unwrap_or(&0) as usize), whole.clone());
        match rng.u8(..4) {
            0 => left.truncate(rng.usize(synced..=whole.len())),
            1 => {
                let hole = rng.usize(synced..=whole.len());
                left[hole..rng.usize(hole..=whole.len())].fill(0);
            }
            _ => left.truncate(synced),
        }
        fs::write(path, &left)?;
        Ok(left != whole)
    }
}

impl Disk {
    pub fn new(home: PathBuf) -> Self {
        let disk = Self { home, lives: 0, synced: Promises::default() };
        fs::create_dir_all(disk.root()).unwrap();
        disk
    }

    pub fn root(&self) -> PathBuf {
        self.home.join(self.lives.to_string())
    }

    pub fn sync_file(&mut self, file: &File) -> io::Result<()> {
        let metadata = file.metadata()?;
        if self.synced.lengths.insert(metadata.ino(), metadata.len()).is_none() {
            self.synced.held.insert(metadata.ino(), file.try_clone()?);
        }
        Ok(())
    }

    pub fn sync_dir(&mut self, path: &Path) -> io::Result<()> {
        let (inode, entries) = (self.synced.open(path)?, self.synced.list(path)?);
        self.synced.entries.insert(inode, entries);
        Ok(())
    }

    /// The process ends. What it has not synced stays, and is still at risk.
    pub fn abandon(&mut self) {
        let old = self.root();
        self.lives += 1;
        fs::rename(old, self.root()).unwrap();
    }

    /// Gives whether anything was lost.
    pub fn cut_power(&mut self, rng: &mut Rng) -> bool {
        let (old, mut promises, mut present) = (self.root(), std::mem::take(&mut self.synced), HashMap::new());
        let root = promises.walk(&old, &mut present).unwrap();
        self.lives += 1;
        let is_lossy = promises.salvage(root, &self.root(), &present, rng).unwrap();
        fs::remove_dir_all(old).unwrap();
        self.sync_all(&self.root()).unwrap();
        is_lossy
    }

    pub fn wipe(&mut self) {
        fs::remove_dir_all(self.root()).unwrap();
        (self.lives, self.synced) = (self.lives + 1, Promises::default());
        fs::create_dir(self.root()).unwrap();
    }

    fn sync_all(&mut self, path: &Path) -> io::Result<()> {
        if !path.is_dir() {
            return self.sync_file(&File::open(path)?);
        }
        self.sync_dir(path)?;
        fs::read_dir(path)?.try_for_each(|entry| self.sync_all(&entry?.path()))
    }
}

#[test]
fn a_power_cut_keeps_what_was_synced_and_may_lose_the_rest_even_after_a_kill() {
    let mut outcomes = std::collections::BTreeSet::new();
    for seed in 0..100 {
        let dir = tempfile::tempdir().unwrap();
        let mut disk = Disk::new(dir.path().into());
        fs::write(disk.root().join("old"), "synced").unwrap();
        let file = File::options().write(true).open(disk.root().join("old")).unwrap();
        disk.sync_file(&file).unwrap();
        disk.sync_dir(&disk.root()).unwrap();
        file.write_all_at(b"!", 6).unwrap();
        fs::rename(disk.root().join("old"), disk.root().join("new")).unwrap();
        disk.abandon();
        disk.cut_power(&mut Rng::with_seed(seed));
        let entry = fs::read_dir(disk.root()).unwrap().next().unwrap().unwrap();
        outcomes.insert(format!("{} {}", entry.file_name().display(), fs::read_to_string(entry.path()).unwrap()));
    }
    let expected = ["new", "old"].map(|name| ["", "\0", "!"].map(|end| format!("{name} synced{end}")));
    assert_eq!(Vec::from_iter(outcomes), expected.concat());
}
