//! Raft's log and vote on a [`Store`]. The newest entries stay in memory, so a healthy cluster never reads its disk.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;
use rafthouse_common::codec::Format;
use serde::de::DeserializeOwned;

use super::types::{Entry, EntryRecord, LogId, LogIdRecord, Types, Vote, VoteRecord, entry_size};
use crate::peer::Extent;
use crate::store::damage::damaged;
use crate::store::{Change, Slot, Store};

const FORMAT: Format = Format { name: "the keeper's log", version: 1 };

/// Durable entries are dropped from memory beyond this.
const CACHE_SIZE: usize = 16 << 20;

/// An append to a follower ends with the entry that takes it over this size.
const APPEND_SIZE: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Log {
    store: Arc<dyn Store>,
    memory: Arc<Mutex<Memory>>,
    /// Entries below this index can be read from the store.
    durable_end: Arc<AtomicU64>,
}

struct Memory {
    vote: Option<Vote>,
    committed: Option<LogId>,
    committed_is_written: bool,
    trimmed: Option<LogId>,
    /// The last entry, even if it has been trimmed.
    last: Option<LogId>,
    /// The index after the last entry.
    end: u64,
    /// The entries just below `end`, among them all that are not yet durable.
    cache: VecDeque<Entry>,
    cache_size: usize,
}

impl Memory {
    fn cache_start(&self) -> u64 {
        self.end - self.cache.len() as u64
    }

    fn uncache(&mut self, range: impl RangeBounds<usize>) {
        self.cache_size -= self.cache.drain(range).map(|entry| entry_size(&entry)).sum::<usize>();
    }

    /// The commit position only shortens recovery, so it rides along with other writes and is never waited for.
    fn unwritten_committed(&mut self) -> Option<Change> {
        let was_written = std::mem::replace(&mut self.committed_is_written, true);
        (!was_written).then(|| Change::Put(Slot::Committed, FORMAT.encode(&self.committed.map(LogIdRecord::from))))
    }
}

fn read_slot<T: DeserializeOwned>(store: &dyn Store, slot: Slot) -> io::Result<Option<T>> {
    Ok(store.read(slot)?.map(|bytes| FORMAT.decode(&bytes)).transpose()?)
}

fn decode_entry(bytes: &[u8]) -> io::Result<Entry> {
    FORMAT.decode::<EntryRecord>(bytes)?.try_into()
}

/// Appends an entry and commits it, with no election and no quorum.
pub(crate) fn decree(entry: &Entry) -> [Change; 3] {
    let committed = Change::Put(Slot::Committed, FORMAT.encode(&Some(LogIdRecord::from(entry.log_id))));
    [vote_of(entry.log_id), Change::Append(entry.log_id.index, FORMAT.encode(&EntryRecord::from(entry))), committed]
}

/// Makes an empty log the sequel of a snapshot.
pub(crate) fn start_after(last: LogId) -> [Change; 2] {
    [vote_of(last), Change::Put(Slot::Trimmed, FORMAT.encode(&LogIdRecord::from(last)))]
}

fn vote_of(id: LogId) -> Change {
    Change::Put(Slot::Vote, FORMAT.encode(&VoteRecord::from(Vote::new(id.leader_id.term, id.leader_id.node_id))))
}

impl Log {
    pub fn open(store: Arc<dyn Store>) -> io::Result<Log> {
        let trimmed = read_slot::<LogIdRecord>(&*store, Slot::Trimmed)?.map(LogId::from);
        let last = store.last_entry()?.map(|bytes| decode_entry(&bytes)).transpose()?;
        let last = last.map(|entry| entry.log_id).or(trimmed);
        let end = last.next_index();
        let memory = Memory {
            vote: read_slot::<VoteRecord>(&*store, Slot::Vote)?.map(Vote::from),
            committed: read_slot::<Option<LogIdRecord>>(&*store, Slot::Committed)?.flatten().map(LogId::from),
            committed_is_written: true,
            trimmed,
            last,
            end,
            cache: VecDeque::new(),
            cache_size: 0,
        };
        Ok(Log { store, memory: Arc::new(Mutex::new(memory)), durable_end: Arc::new(end.into()) })
    }

    /// Reads every entry, so that damage shows now and not when a follower needs them.
    pub fn verify(&self, snapshot: Option<LogId>) -> io::Result<()> {
        if let Some(reason) = read_slot::<String>(&*self.store, Slot::Damaged)? {
            return Err(damaged(reason));
        }
        let memory = self.memory.lock();
        if snapshot < memory.trimmed {
            return Err(damaged("the keeper's snapshot is missing, or older than the start of its log"));
        }
        let mut next = memory.trimmed.next_index();
        while next < memory.end {
            let entries = self.store.entries(next..memory.end, CACHE_SIZE)?;
            let last = entries.last().map(|bytes| decode_entry(bytes)).transpose()?.map(|entry| entry.log_id);
            next += entries.len() as u64;
            if last.is_none() || last.next_index() != next {
                return Err(damaged("the keeper's log lacks entries"));
            }
        }
        Ok(())
    }

    /// Makes every later [`Log::verify`] fail.
    pub async fn condemn(&self, reason: &str) -> io::Result<()> {
        self.store.write_durably(vec![Change::Put(Slot::Damaged, FORMAT.encode(reason))]).await
    }

    pub fn last(&self) -> Option<LogId> {
        self.memory.lock().last
    }

    pub fn extent(&self) -> Extent {
        let memory = self.memory.lock();
        Extent { term: memory.vote.map_or(0, |vote| vote.leader_id.term), end: memory.end }
    }

    /// Writes the commit position if no append has taken it along.
    pub fn write_committed(&self) {
        if let Some(change) = self.memory.lock().unwritten_committed() {
            self.store.write(vec![change], None);
        }
    }

    /// The entries that the log has in the range, ending early once they have `size` bytes.
    fn read(&self, range: Range<u64>, size: usize) -> io::Result<Vec<Entry>> {
        let memory = self.memory.lock();
        let (start, end) = (range.start.max(memory.trimmed.next_index()), range.end.min(memory.end));
        let mut entries = Vec::new();
        let on_disk = start..end.min(memory.cache_start());
        if !on_disk.is_empty() {
            let stored = self.store.entries(on_disk.clone(), size)?;
            let is_cut_short = stored.iter().map(Vec::len).sum::<usize>() >= size;
            entries = stored.iter().map(|bytes| decode_entry(bytes)).collect::<io::Result<_>>()?;
            let first = entries.first().map_or(on_disk.end, |entry| entry.log_id.index);
            if !is_cut_short && first + entries.len() as u64 != on_disk.end {
                return Err(io::Error::other(format!("the keeper's log lacks entries in {on_disk:?}")));
            }
            if is_cut_short {
                return Ok(entries);
            }
        }
        let mut taken = 0;
        for index in start.max(memory.cache_start())..end {
            let entry = &memory.cache[(index - memory.cache_start()) as usize];
            entries.push(entry.clone());
            taken += entry_size(entry);
            if taken >= size {
                break;
            }
        }
        Ok(entries)
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(index) => *index,
            Bound::Excluded(index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(index) => index.saturating_add(1),
            Bound::Excluded(index) => *index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start..end, usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, APPEND_SIZE)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.memory.lock().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Log;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let (trimmed, end) = {
            let memory = self.memory.lock();
            (memory.trimmed, memory.end)
        };
        let last = self.read(end.saturating_sub(1)..end, usize::MAX)?.pop();
        Ok(LogState { last_purged_log_id: trimmed, last_log_id: last.map(|entry| entry.log_id).or(trimmed) })
    }

    async fn get_log_reader(&mut self) -> Log {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.store.write_durably(vec![Change::Put(Slot::Vote, FORMAT.encode(&VoteRecord::from(*vote)))]).await?;
        self.memory.lock().vote = Some(*vote);
        Ok(())
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        let mut memory = self.memory.lock();
        (memory.committed, memory.committed_is_written) = (committed, false);
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.memory.lock().committed)
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let mut memory = self.memory.lock();
        let mut changes = Vec::new();
        for entry in entries {
            let index = entry.log_id.index;
            if index != memory.end && !memory.cache.is_empty() {
                return Err(io::Error::other(format!("entry {index} does not follow the log's end, {}", memory.end)));
            }
            changes.push(Change::Append(index, FORMAT.encode(&EntryRecord::from(&entry))));
            (memory.last, memory.end) = (Some(entry.log_id), index + 1);
            memory.cache_size += entry_size(&entry);
            memory.cache.push_back(entry);
        }
        changes.extend(memory.unwritten_committed());
        while memory.cache_size > CACHE_SIZE && memory.cache_start() < self.durable_end.load(Ordering::Acquire) {
            memory.uncache(..1);
        }
        let (durable_end, end) = (self.durable_end.clone(), memory.end);
        let on_durable = move |result: io::Result<()>| {
            if result.is_ok() {
                durable_end.store(end, Ordering::Release);
            }
            flushed.io_completed(result);
        };
        self.store.write(changes, Some(Box::new(on_durable)));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let end = {
            let mut memory = self.memory.lock();
            let end = last.next_index().min(memory.end);
            let kept = end.saturating_sub(memory.cache_start());
            memory.uncache(kept as usize..);
            (memory.last, memory.end) = (last.min(memory.last), end);
            end
        };
        self.store.write_durably(vec![Change::Remove(end..u64::MAX)]).await?;
        self.durable_end.store(end, Ordering::Release);
        Ok(())
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let start = {
            let mut memory = self.memory.lock();
            let dropped = (last.index + 1).min(memory.end).saturating_sub(memory.cache_start());
            memory.uncache(..dropped as usize);
            (memory.last, memory.end) = (memory.last.max(Some(last)), memory.end.max(last.index + 1));
            memory.trimmed.replace(last).next_index().min(last.index)
        };
        // The snapshot that covers these entries is durable, so a crash that brings them back does no harm.
        let trimmed = Change::Put(Slot::Trimmed, FORMAT.encode(&LogIdRecord::from(last)));
        self.store.write(vec![trimmed, Change::Remove(start..last.index + 1)], None);
        Ok(())
    }
}
