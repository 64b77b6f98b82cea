//! What a node keeps on disk, as plain bytes: the log, a few single records, and one snapshot.
//!
//! The trait is the seam for a simulated disk.

pub(crate) mod damage;
mod rocks;
mod witness;

use std::io;
use std::ops::Range;

use async_trait::async_trait;
use rafthouse_common::frame::FrameReader;
use tokio::sync::oneshot;

pub use self::rocks::RocksStore;

/// Where a [`RocksStore`] keeps the log, inside its directory.
pub(crate) const LOG_DIR: &str = "log";

/// A single record. The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Slot {
    Identity = 1,
    Vote = 2,
    Committed = 3,
    Trimmed = 4,
    /// Present once a leader has shown that the log has lost entries.
    Damaged = 5,
}

#[derive(Clone, Debug)]
pub enum Change {
    Put(Slot, Vec<u8>),
    Append(u64, Vec<u8>),
    Remove(Range<u64>),
}

/// Called, on any thread, once a write is durable or has failed.
pub type OnDurable = Box<dyn FnOnce(io::Result<()>) + Send>;

/// The chunks of a snapshot. None is empty. Making one takes time, so a real store does it on a thread of its own.
pub type Chunks = Box<dyn Iterator<Item = Vec<u8>> + Send>;

#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Queues changes without blocking. They reach the disk together, and after those of earlier calls.
    /// They are synced only if there is an `on_durable`, and readable at the latest once it has been called.
    /// After one failure every later write fails too.
    fn write(&self, changes: Vec<Change>, on_durable: Option<OnDurable>);

    fn read(&self, slot: Slot) -> io::Result<Option<Vec<u8>>>;

    /// The entries in the range, in order, ending early once they have `size` bytes.
    fn entries(&self, range: Range<u64>, size: usize) -> io::Result<Vec<Vec<u8>>>;

    fn last_entry(&self) -> io::Result<Option<Vec<u8>>>;

    /// How often the log has been synced since the store was opened.
    fn sync_count(&self) -> u64;

    /// Replaces the snapshot, atomically and durably, and returns its size. Calls do not overlap.
    async fn save_snapshot(&self, chunks: Chunks) -> io::Result<u64>;

    /// The snapshot's chunks as frames, then an empty frame. A reader outlasts the snapshot's replacement.
    async fn open_snapshot(&self) -> io::Result<Option<FrameReader>>;

    /// What was last given to [`Store::remember_peers`] before this start, even if the log has been lost since.
    fn remembered_peers(&self) -> Option<Vec<String>>;

    async fn remember_peers(&self, addresses: Vec<String>) -> io::Result<()>;
}

impl dyn Store {
    pub(crate) async fn write_durably(&self, changes: Vec<Change>) -> io::Result<()> {
        let (done, durable) = oneshot::channel();
        self.write(changes, Some(Box::new(|result| drop(done.send(result)))));
        durable.await.unwrap_or_else(|_| Err(io::Error::other("the keeper's log writer has stopped")))
    }
}
