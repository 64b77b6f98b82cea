//! The keeper's store, in memory. As in the real one, a single writer takes all that waits and syncs it together.

use std::collections::BTreeMap;
use std::io::{self, Cursor};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use fastrand::Rng;
use rafthouse_common::frame::{FrameReader, FrameWriter};
use rafthouse_keeper::store::{Change, Chunks, OnDurable, Slot, Store};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::machine::Node;
use crate::world::World;

pub const BEFORE_LOG_SYNC: &str = "about to sync the keeper's log";
pub const AFTER_LOG_SYNC: &str = "synced the keeper's log";

#[derive(Clone, Default)]
struct Content {
    slots: BTreeMap<u8, Vec<u8>>,
    entries: BTreeMap<u64, Vec<u8>>,
}

impl Content {
    fn apply(&mut self, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            match change {
                Change::Put(slot, value) => _ = self.slots.insert(slot as u8, value),
                Change::Append(index, entry) => _ = self.entries.insert(index, entry),
                Change::Remove(range) => self.entries.retain(|index, _| !range.contains(index)),
            }
        }
    }
}

#[derive(Default)]
pub struct KeeperDisk {
    written: Content,
    synced: Content,
    /// The writes that lead from `synced` to `written`.
    unsynced: Vec<Vec<Change>>,
    snapshot: Option<Vec<u8>>,
    peers: Option<Vec<String>>,
}

impl KeeperDisk {
    fn sync(&mut self) {
        self.synced.apply(self.unsynced.drain(..).flatten());
    }

    pub fn cut_power(&mut self, rng: &mut Rng) {
        self.unsynced.truncate(if rng.bool() { 0 } else { rng.usize(..=self.unsynced.len()) });
        self.sync();
        self.written = self.synced.clone();
    }
}

type Write = (Vec<Change>, Option<OnDurable>);

pub struct SimulatedStore {
    node: Node,
    writes: mpsc::UnboundedSender<Write>,
    syncs: Arc<AtomicU64>,
    peers_at_start: Option<Vec<String>>,
}

impl SimulatedStore {
    pub fn open(node: Node) -> Arc<Self> {
        let ((writes, waiting), syncs) = (mpsc::unbounded_channel(), Arc::<AtomicU64>::default());
        // RocksDB makes what it recovers durable.
        on_disk(node, KeeperDisk::sync).ok();
        tokio::spawn(write_all(node, waiting, syncs.clone()));
        let peers_at_start = on_disk(node, |disk| disk.peers.clone()).ok().flatten();
        Arc::new(Self { node, writes, syncs, peers_at_start })
    }
}

fn on_disk<T>(node: Node, work: impl FnOnce(&mut KeeperDisk) -> T) -> io::Result<T> {
    let machine = &World::get().machines[node];
    let dead = || io::Error::other("the process is dead");
    machine.is_up().then(|| work(&mut machine.keeper_disk.borrow_mut())).ok_or_else(dead)
}

async fn pause() {
    let delay = World::get().usual_delay();
    sleep(delay).await;
}

async fn write_all(node: Node, mut writes: mpsc::UnboundedReceiver<Write>, syncs: Arc<AtomicU64>) {
    let (mut batch, mut is_sound) = (Vec::new(), true);
    while writes.recv_many(&mut batch, usize::MAX).await > 0 {
        let (changes, waiting): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
        let changes = changes.concat();
        let write = |disk: &mut KeeperDisk| {
            disk.written.apply(changes.clone());
            disk.unsynced.push(changes);
        };
        is_sound = is_sound && on_disk(node, write).is_ok();
        if is_sound && waiting.iter().any(Option::is_some) {
            pause().await;
            syncs.fetch_add(1, Ordering::Relaxed);
            is_sound = sync(node).is_ok();
        }
        for on_durable in waiting.into_iter().flatten() {
            on_durable(if is_sound { Ok(()) } else { Err(io::Error::other("the keeper's log has failed")) });
        }
    }
}

fn sync(node: Node) -> io::Result<()> {
    let world = World::get();
    world.pass(node, BEFORE_LOG_SYNC);
    if world.machines[node].fails_log_syncs.get() {
        return Err(world.machines[node].inject(libc::EIO));
    }
    on_disk(node, KeeperDisk::sync)?;
    world.pass(node, AFTER_LOG_SYNC);
    Ok(())
}

#[async_trait]
impl Store for SimulatedStore {
    fn write(&self, changes: Vec<Change>, on_durable: Option<OnDurable>) {
        // The writer ends only with the process.
        let _ = self.writes.send((changes, on_durable));
    }

    fn read(&self, slot: Slot) -> io::Result<Option<Vec<u8>>> {
        on_disk(self.node, |disk| disk.written.slots.get(&(slot as u8)).cloned())
    }

    fn entries(&self, range: Range<u64>, mut size: usize) -> io::Result<Vec<Vec<u8>>> {
        let fits = |entry: &&Vec<u8>| {
            let has_room = size > 0;
            size = size.saturating_sub(entry.len());
            has_room
        };
        on_disk(self.node, |disk| {
            disk.written.entries.range(range).map(|(_, it)| it).take_while(fits).cloned().collect()
        })
    }

    fn last_entry(&self) -> io::Result<Option<Vec<u8>>> {
        on_disk(self.node, |disk| disk.written.entries.values().next_back().cloned())
    }

    fn sync_count(&self) -> u64 {
        self.syncs.load(Ordering::Relaxed)
    }

    async fn save_snapshot(&self, chunks: Chunks) -> io::Result<u64> {
        let (into, mut from) = tokio::io::duplex(usize::MAX);
        let (mut writer, mut file) = (FrameWriter::new(Box::new(into)), Vec::new());
        chunks.chain([Vec::new()]).try_for_each(|chunk| writer.queue_bytes(&chunk))?;
        writer.flush().await?;
        drop(writer);
        let size = from.read_to_end(&mut file).await?;
        pause().await;
        on_disk(self.node, |disk| disk.snapshot = Some(file))?;
        pause().await;
        Ok(size as u64)
    }

    fn remembered_peers(&self) -> Option<Vec<String>> {
        self.peers_at_start.clone()
    }

    async fn remember_peers(&self, addresses: Vec<String>) -> io::Result<()> {
        pause().await;
        on_disk(self.node, |disk| disk.peers = Some(addresses))
    }

    async fn open_snapshot(&self) -> io::Result<Option<FrameReader>> {
        on_disk(self.node, |disk| disk.snapshot.clone().map(|file| FrameReader::new(Box::new(Cursor::new(file)))))
    }
}
