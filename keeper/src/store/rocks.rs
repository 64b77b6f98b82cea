//! The real store: the log and single records in RocksDB under `log/`, the snapshot in the file `snapshot`.
//!
//! One thread does all writing. It takes every write that is waiting, and gives them one batch and one sync.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::{fs, io};

use async_trait::async_trait;
use rafthouse_common::durable;
use rafthouse_common::frame::{FrameReader, FrameWriter};
use rocksdb::{
    DB, DBCompressionType, DBRecoveryMode, IteratorMode, LogLevel, Options, ReadOptions, WriteBatch, WriteOptions,
};
use tokio::task::spawn_blocking;

use super::damage::{self, damaged};
use super::witness::Witness;
use super::{Change, Chunks, OnDurable, Slot, Store};

/// Single records sort below the entries, so that entries are always written at the end of the key space.
const SLOT_PREFIX: u8 = 0;
const ENTRY_PREFIX: u8 = 1;

/// A snapshot is synced this often while it is written. One large sync would hold up those of the log.
const SNAPSHOT_SYNC_SIZE: u64 = 16 << 20;

type Write = (Vec<Change>, Option<OnDurable>);

pub struct RocksStore {
    db: Arc<DB>,
    dir: PathBuf,
    snapshot_path: PathBuf,
    peers: Option<Vec<String>>,
    syncs: Arc<AtomicU64>,
    /// Raft bounds what waits here: a few batches for each member. `None` only while the store is dropped.
    writer: Option<(mpsc::Sender<Write>, JoinHandle<()>)>,
}

fn slot_key(slot: Slot) -> [u8; 2] {
    [SLOT_PREFIX, slot as u8]
}

fn entry_key(index: u64) -> [u8; 9] {
    let mut key = [ENTRY_PREFIX; 9];
    key[1..].copy_from_slice(&index.to_be_bytes());
    key
}

fn log_error(error: rocksdb::Error) -> io::Error {
    let message = format!("the keeper's log: {error}");
    let lacks_a_file = error.kind() == rocksdb::ErrorKind::NotFound || message.contains("No such file");
    if error.kind() == rocksdb::ErrorKind::Corruption || lacks_a_file {
        damaged(message)
    } else {
        io::Error::other(message)
    }
}

/// Fails if the log has lost synced writes. It only reads, since opening for writing drops what follows a bad record.
fn check_complete(options: &Options, path: &Path, synced: u64) -> io::Result<()> {
    let found = DB::open_for_read_only(options, path, false).map_err(log_error)?.latest_sequence_number();
    if found < synced {
        return Err(damaged(format!("the keeper's log has lost its last {} synced records", synced - found)));
    }
    Ok(())
}

/// `is_witnessed` says that the log is new or has its [`Witness`].
fn options(is_witnessed: bool) -> Options {
    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_compression_type(DBCompressionType::None);
    // The log ends at its first bad record only where a witness can tell that nothing after it was acknowledged.
    let mode = if is_witnessed { DBRecoveryMode::PointInTime } else { DBRecoveryMode::AbsoluteConsistency };
    options.set_wal_recovery_mode(mode);
    // Syncing a file that is overwritten needs no write of its size. Small files are reused sooner.
    options.set_recycle_log_file_num(4);
    options.set_write_buffer_size(8 << 20);
    options.set_max_write_buffer_number(6);
    // Every table file has single records, and so overlaps all others. Large entries stay out of their compactions.
    options.set_enable_blob_files(true);
    options.set_min_blob_size(512);
    options.set_level_zero_file_num_compaction_trigger(8);
    options.set_max_background_jobs(2);
    options.set_bytes_per_sync(1 << 20);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(2);
    options
}

impl RocksStore {
    pub fn open(dir: &Path) -> io::Result<RocksStore> {
        let is_new = !RocksStore::exists(dir);
        durable::create_dir_all(&dir.join(super::LOG_DIR))?;
        let (synced, peers) = (Witness::read(dir)?, damage::read_peers(dir)?);
        let options = options(is_new || synced.is_some());
        if let Some(synced) = synced {
            check_complete(&options, &dir.join(super::LOG_DIR), synced)?;
        }
        let db = Arc::new(DB::open(&options, dir.join(super::LOG_DIR)).map_err(log_error)?);
        let witness = Witness::create(dir, synced.unwrap_or(0))?;
        let syncs = Arc::<AtomicU64>::default();
        let (sender, receiver) = mpsc::channel();
        let (writer_db, writer_syncs) = (db.clone(), syncs.clone());
        let thread = std::thread::Builder::new().name("keeper-log".into());
        let thread = thread.spawn(move || write_all(&writer_db, &witness, &receiver, &writer_syncs))?;
        let (snapshot_path, writer) = (dir.join("snapshot"), Some((sender, thread)));
        let store = RocksStore { db, dir: dir.into(), snapshot_path, peers, syncs, writer };
        store.restate()?;
        Ok(store)
    }

    /// Opening moves the newest records to a table file, which a manifest that is cut short would forget unnoticed.
    /// With the single records and the last entry written again, such a loss shows as a gap in the log.
    fn restate(&self) -> io::Result<()> {
        let slots = self.db.iterator(IteratorMode::Start);
        let slots = slots.take_while(|record| record.as_ref().map_or(true, |(key, _)| key[0] == SLOT_PREFIX));
        let mut batch = WriteBatch::default();
        for record in slots.chain(self.db.iterator(IteratorMode::End).take(1)) {
            let (key, value) = record.map_err(log_error)?;
            batch.put(key, value);
        }
        self.db.write(batch).map_err(log_error)
    }

    pub(crate) fn exists(dir: &Path) -> bool {
        dir.join(super::LOG_DIR).is_dir()
    }

    fn entry_iterator(&self, range: Range<u64>) -> rocksdb::DBRawIterator<'_> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(entry_key(range.start)..entry_key(range.end));
        options.fill_cache(false);
        self.db.raw_iterator_opt(options)
    }
}

fn write_all(db: &DB, witness: &Witness, writes: &mpsc::Receiver<Write>, syncs: &AtomicU64) {
    let mut outcome = Ok(());
    let mut options = WriteOptions::default();
    let mut waiting = Vec::new();
    while let Ok(first) = writes.recv() {
        let mut batch = WriteBatch::default();
        for (changes, on_durable) in std::iter::once(first).chain(writes.try_iter()) {
            for change in changes {
                match change {
                    Change::Put(slot, value) => batch.put(slot_key(slot), value),
                    Change::Append(index, entry) => batch.put(entry_key(index), entry),
                    Change::Remove(range) => batch.delete_range(entry_key(range.start), entry_key(range.end)),
                }
            }
            waiting.extend(on_durable);
        }
        options.set_sync(!waiting.is_empty());
        syncs.fetch_add(u64::from(!waiting.is_empty()), Ordering::Relaxed);
        outcome = outcome.and_then(|()| db.write_opt(batch, &options));
        if outcome.is_ok() && !waiting.is_empty() {
            witness.note(db.latest_sequence_number());
        }
        waiting.drain(..).for_each(|on_durable| on_durable(outcome.clone().map_err(log_error)));
    }
}

impl Drop for RocksStore {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.writer.take() {
            drop(sender);
            // A panic there has already failed the writes that waited for it.
            let _ = thread.join();
        }
    }
}

#[async_trait]
impl Store for RocksStore {
    fn write(&self, changes: Vec<Change>, on_durable: Option<OnDurable>) {
        if let Some((sender, _)) = &self.writer
            && let Err(mpsc::SendError((_, Some(on_durable)))) = sender.send((changes, on_durable))
        {
            on_durable(Err(io::Error::other("the keeper's log writer has stopped")));
        }
    }

    fn read(&self, slot: Slot) -> io::Result<Option<Vec<u8>>> {
        self.db.get(slot_key(slot)).map_err(log_error)
    }

    fn entries(&self, range: Range<u64>, mut size: usize) -> io::Result<Vec<Vec<u8>>> {
        let mut entries = Vec::new();
        let mut iterator = self.entry_iterator(range);
        iterator.seek_to_first();
        while let Some(entry) = iterator.value().filter(|_| size > 0) {
            size = size.saturating_sub(entry.len());
            entries.push(entry.to_vec());
            iterator.next();
        }
        iterator.status().map_err(log_error)?;
        Ok(entries)
    }

    fn last_entry(&self) -> io::Result<Option<Vec<u8>>> {
        let mut iterator = self.entry_iterator(0..u64::MAX);
        iterator.seek_to_last();
        iterator.status().map_err(log_error)?;
        Ok(iterator.value().map(<[u8]>::to_vec))
    }

    fn remembered_peers(&self) -> Option<Vec<String>> {
        self.peers.clone()
    }

    async fn remember_peers(&self, addresses: Vec<String>) -> io::Result<()> {
        let dir = self.dir.clone();
        spawn_blocking(move || damage::write_peers(&dir, &addresses)).await?
    }

    fn sync_count(&self) -> u64 {
        self.syncs.load(Ordering::Relaxed)
    }

    async fn save_snapshot(&self, mut chunks: Chunks) -> io::Result<u64> {
        let path = self.snapshot_path.clone();
        let temporary = path.with_file_name(format!("snapshot{}", durable::TEMPORARY_SUFFIX));
        let file = tokio::fs::File::create(&temporary).await?;
        let to_sync = Arc::new(file.try_clone().await?.into_std().await);
        let mut writer = FrameWriter::new(Box::new(file));
        let (mut size, mut synced) = (0, 0);
        loop {
            let chunk;
            (chunk, chunks) = spawn_blocking(move || (chunks.next().unwrap_or_default(), chunks)).await?;
            writer.queue_bytes(&chunk)?;
            writer.flush().await?;
            size += chunk.len() as u64;
            if chunk.is_empty() || size - synced >= SNAPSHOT_SYNC_SIZE {
                let file = to_sync.clone();
                spawn_blocking(move || durable::sync_file(&file)).await??;
                synced = size;
            }
            if chunk.is_empty() {
                break;
            }
        }
        spawn_blocking(move || {
            // Frees every znode that has been replaced since the snapshot began.
            drop(chunks);
            fs::rename(temporary, &path)?;
            durable::sync_parent(&path).map(|()| size)
        })
        .await?
    }

    async fn open_snapshot(&self) -> io::Result<Option<FrameReader>> {
        match tokio::fs::File::open(&self.snapshot_path).await {
            Ok(file) => Ok(Some(FrameReader::new(Box::new(file)))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn newest_log(dir: &Path) -> PathBuf {
        let files = fs::read_dir(dir.join("log")).unwrap().map(|file| file.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|it| it == "log")).max().unwrap()
    }

    #[tokio::test]
    async fn a_crash_in_a_reused_file_loses_nothing_and_damage_there_is_reported() {
        let root = tempfile::tempdir().unwrap();
        let live = root.path().join("live");
        let rocks = Arc::new(RocksStore::open(&live).unwrap());
        let store: Arc<dyn Store> = rocks.clone();
        let entries = [vec![1; 100_000], vec![2; 100_000], vec![3; 1000], vec![4; 10]];
        for (index, entry) in (0..).zip(&entries) {
            store.write_durably(vec![Change::Append(index, entry.clone())]).await.unwrap();
            // The second flush reuses the file that the first has freed.
            if index < 2 {
                rocks.db.flush().unwrap();
                rocks.db.wait_for_compact(&Default::default()).unwrap();
            }
        }
        assert!(fs::metadata(newest_log(&live)).unwrap().len() > 100_000);

        let after_crash = |name: &str, is_damaged: bool, has_witness: bool| {
            let dir = root.path().join(name);
            crate::tests::copy(&live, &dir);
            let mut bytes = fs::read(newest_log(&dir)).unwrap();
            bytes[500] ^= u8::from(is_damaged);
            fs::write(newest_log(&dir), bytes).unwrap();
            if !has_witness {
                fs::remove_file(dir.join(super::super::witness::FILE)).unwrap();
            }
            RocksStore::open(&dir)?.entries(0..u64::MAX, usize::MAX)
        };
        assert!(after_crash("whole", false, true).unwrap() == entries);
        assert!(after_crash("damaged", true, true).is_err_and(|error| damage::is_damage(&error)));
        assert!(after_crash("unwitnessed", true, false).is_err_and(|error| damage::is_damage(&error)));
    }
}
