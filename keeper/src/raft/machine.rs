//! Connects the state to Raft: applies entries, and saves, loads and installs snapshots.
//!
//! A snapshot is a sequence of frames: its position and membership, the state's chunks, and an empty frame. The same
//! frames lie on disk and travel to a lagging node.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use rafthouse_common::frame::FrameReader;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::types::{LogId, MemberRecord, Membership, SnapshotMeta, SnapshotRecord, Types, entry_size};
use crate::local::Shared;
use crate::state::Machine;
use crate::state::built_in::Server;
use crate::state::image::{FORMAT, Image, Loader};
use crate::store::Store;
use crate::timing::TRANSFER_IDLE_MAX;

pub(crate) type Snapshot = SnapshotOf<Types, SnapshotData>;

pub(crate) enum SnapshotData {
    /// Positioned at the first chunk.
    Frames(FrameReader),
    Loaded(Box<Machine>),
}

pub(crate) fn encode_meta(meta: &SnapshotMeta) -> Vec<u8> {
    FORMAT.encode(&SnapshotRecord::from(meta))
}

pub(crate) async fn read_meta(frames: &mut FrameReader) -> io::Result<SnapshotMeta> {
    FORMAT.decode::<SnapshotRecord>(&frames.receive_bytes().await?)?.try_into()
}

/// Reads the chunks that follow a snapshot's first frame, and returns the state and their size.
pub(crate) async fn load(frames: &mut FrameReader) -> io::Result<(Machine, u64)> {
    let (mut loader, mut size) = (Loader::default(), 0);
    loop {
        let chunk = timeout(TRANSFER_IDLE_MAX, frames.receive_bytes()).await??;
        if chunk.is_empty() {
            return Ok((loader.finish()?, size));
        }
        loader.push(&chunk)?;
        size += chunk.len() as u64;
        // Heartbeats share this thread.
        tokio::task::yield_now().await;
    }
}

fn servers(membership: &Membership) -> Vec<Server<'_>> {
    let mut servers = Vec::new();
    for (&id, MemberRecord { peer_address, client_address, .. }) in membership.nodes() {
        let is_voter = membership.voter_ids().any(|voter| voter == id);
        servers.push(Server { id, peer_address, client_address, is_voter });
    }
    servers
}

fn unreadable(error: io::Error) -> io::Error {
    let cause = if error.kind() == io::ErrorKind::UnexpectedEof { "it is cut short".into() } else { error.to_string() };
    io::Error::new(error.kind(), format!("cannot read the keeper's snapshot: {cause}"))
}

/// The stored snapshot, and how far the log has grown beyond it.
pub(crate) struct Snapshots {
    store: Arc<dyn Store>,
    /// Where the stored snapshot ends. Held while saving, so that an older one never replaces a newer.
    saved: Mutex<Option<LogId>>,
    size: AtomicU64,
    /// The size of the entries applied since the last snapshot was begun.
    growth: AtomicU64,
}

impl Snapshots {
    /// Waiting for as much log as the last snapshot's size keeps saving to a fixed share of all writing.
    pub fn is_due(&self, after_bytes: u64) -> bool {
        self.growth.load(Ordering::Relaxed) >= after_bytes.max(self.size.load(Ordering::Relaxed))
    }

    async fn open(&self) -> io::Result<Option<(SnapshotMeta, FrameReader)>> {
        let Some(mut frames) = self.store.open_snapshot().await.map_err(unreadable)? else { return Ok(None) };
        Ok(Some((read_meta(&mut frames).await.map_err(unreadable)?, frames)))
    }

    async fn current(&self) -> io::Result<Option<Snapshot>> {
        // A file that has been renamed and not yet synced is not a snapshot that the log may be trimmed by.
        let _saved = self.saved.lock().await;
        Ok(self.open().await?.map(|(meta, frames)| Snapshot { meta, snapshot: SnapshotData::Frames(frames) }))
    }

    async fn save(&self, meta: &SnapshotMeta, image: Image) -> io::Result<()> {
        let mut saved = self.saved.lock().await;
        if meta.last_log_id >= *saved {
            let size = self.store.save_snapshot(Box::new(std::iter::once(encode_meta(meta)).chain(image))).await?;
            tracing::debug!(index = meta.last_log_id.map(|id| id.index), size, "saved a snapshot");
            self.size.store(size, Ordering::Relaxed);
            *saved = meta.last_log_id;
        }
        Ok(())
    }
}

pub(crate) struct StateMachine {
    shared: Arc<Shared>,
    snapshots: Arc<Snapshots>,
    applied: SnapshotMeta,
}

impl StateMachine {
    /// Restores the stored snapshot into `shared`.
    pub async fn open(shared: Arc<Shared>, store: Arc<dyn Store>) -> io::Result<StateMachine> {
        let (saved, size, growth) = Default::default();
        let mut snapshots = Snapshots { store, saved, size, growth };
        let mut applied = SnapshotMeta::default();
        if let Some((meta, mut frames)) = snapshots.open().await? {
            let (machine, size) = load(&mut frames).await.map_err(unreadable)?;
            shared.replace(machine);
            (snapshots.saved, snapshots.size, applied) = (meta.last_log_id.into(), size.into(), meta);
        }
        Ok(StateMachine { shared, snapshots: Arc::new(snapshots), applied })
    }

    pub fn position(&self) -> Option<LogId> {
        self.applied.last_log_id
    }

    pub fn snapshots(&self) -> Arc<Snapshots> {
        self.snapshots.clone()
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = Builder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.snapshots.growth.fetch_add(entry_size(&entry) as u64, Ordering::Relaxed);
            self.shared.entries_applied.fetch_add(1, Ordering::Relaxed);
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(proposal) => self.shared.apply(&proposal)?,
                EntryPayload::Membership(membership) => {
                    self.shared.publish(&servers(&membership), entry.log_id.index);
                    self.applied.last_membership = StoredMembership::new(Some(entry.log_id), membership);
                }
            }
            self.applied.last_log_id = Some(entry.log_id);
            if let Some(responder) = responder {
                responder.send(());
            }
            // A long backlog must not keep heartbeats waiting.
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        self.snapshots.growth.store(0, Ordering::Relaxed);
        let image = Some(self.shared.local.lock().machine.image());
        Builder { snapshots: self.snapshots.clone(), meta: self.applied.clone(), image }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, data: SnapshotData) -> io::Result<()> {
        let machine = match data {
            SnapshotData::Frames(mut frames) => load(&mut frames).await?.0,
            SnapshotData::Loaded(machine) => *machine,
        };
        self.snapshots.save(meta, machine.image()).await?;
        self.snapshots.growth.store(0, Ordering::Relaxed);
        self.applied = meta.clone();
        // Returned, so that it is freed outside the lock.
        drop(self.shared.replace(machine));
        tracing::info!(index = meta.last_log_id.map(|id| id.index), "caught up by the leader's snapshot");
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        self.snapshots.current().await
    }
}

pub(crate) struct Builder {
    snapshots: Arc<Snapshots>,
    meta: SnapshotMeta,
    image: Option<Image>,
}

impl RaftSnapshotBuilder<Types> for Builder {
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        if let Some(image) = self.image.take() {
            self.snapshots.save(&self.meta, image).await?;
        }
        self.snapshots.current().await?.ok_or_else(|| io::Error::other("the keeper's snapshot has disappeared"))
    }
}
