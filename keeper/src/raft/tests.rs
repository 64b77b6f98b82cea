use std::fs;
use std::path::Path;
use std::sync::Arc;

use openraft::impls::leader_id_adv::LeaderId;
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, RaftLogReader, StorageError};
use tempfile::TempDir;

use super::log::Log;
use super::machine::StateMachine;
use super::types::{Entry, LogId, Types, Vote};
use crate::local::Shared;
use crate::state::{Batch, Command, Origin, Proposal};
use crate::store::damage::is_damage;
use crate::store::{Change, RocksStore, Slot, Store};

const ORIGIN: Origin = Origin { node: 1, run: 1, token: 0 };

struct Stores;

impl StoreBuilder<Types, Log, StateMachine, TempDir> for Stores {
    async fn build(&self) -> Result<(TempDir, Log, StateMachine), StorageError<Types>> {
        let dir = tempfile::tempdir().unwrap();
        let store = Arc::new(RocksStore::open(dir.path()).unwrap());
        Ok((dir, Log::open(store.clone()).unwrap(), StateMachine::open(Shared::new(ORIGIN), store).await.unwrap()))
    }
}

#[tokio::test]
async fn openrafts_storage_suite_passes() {
    Suite::test_all(Stores).await.unwrap();
}

fn open(dir: &Path) -> Log {
    Log::open(Arc::new(RocksStore::open(dir).unwrap())).unwrap()
}

fn entry(term: u64, index: u64) -> Entry {
    sized_entry(term, index, 600 << 10)
}

fn sized_entry(term: u64, index: u64, size: usize) -> Entry {
    let batch = Batch { origin: ORIGIN, number: index, unanswered_from: 0, requests: vec![index as u8; size].into() };
    let payload = EntryPayload::Normal(Proposal { time_ms: 0, command: Command::Batch(batch) });
    Entry { log_id: LogId::new(LeaderId { term, node_id: 1 }, index), payload }
}

/// The vote and the entries' ids, read as a node reads them at its start.
async fn content(dir: &Path) -> std::io::Result<(Option<Vote>, Vec<LogId>)> {
    let mut log = Log::open(Arc::new(RocksStore::open(dir)?))?;
    log.verify(None)?;
    Ok((log.read_vote().await?, log.try_get_log_entries(..).await?.iter().map(|entry| entry.log_id).collect()))
}

#[tokio::test]
async fn damage_to_any_file_of_the_log_is_reported_or_changes_nothing() {
    let root = tempfile::tempdir().unwrap();
    let (whole, copy) = (root.path().join("whole"), root.path().join("copy"));
    for term in 1..3 {
        let mut log = open(&whole);
        log.save_vote(&Vote::new(term, 1)).await.unwrap();
        // Large entries lie in files of their own.
        let sized = |index| sized_entry(term, index, if index % 2 == 0 { 1 } else { 600 });
        log.blocking_append((term * 5 - 5..term * 5).map(sized)).await.unwrap();
    }
    // A last run that synced no entry and no vote.
    let store: Arc<dyn Store> = Arc::new(RocksStore::open(&whole).unwrap());
    store.write_durably(vec![Change::Put(Slot::Identity, vec![1])]).await.unwrap();
    drop(store);
    let expected = (Some(Vote::new(2, 1)), (0..10).map(|index| entry(index / 5 + 1, index).log_id).collect());

    let mut random = fastrand::Rng::with_seed(1);
    let mut reported = 0;
    for name in fs::read_dir(whole.join("log")).unwrap().map(|file| file.unwrap().file_name()) {
        let bytes = fs::read(whole.join("log").join(&name)).unwrap();
        for round in (0..12).filter(|_| !bytes.is_empty()) {
            let (mut bytes, at) = (bytes.clone(), random.usize(..bytes.len()));
            if round % 2 == 0 {
                bytes.truncate(at)
            } else {
                bytes[at] ^= 1 << random.u8(..8)
            }
            crate::tests::copy(&whole, &copy);
            fs::write(copy.join("log").join(&name), bytes).unwrap();
            match content(&copy).await {
                Ok(found) => assert_eq!(found, expected, "{name:?}, round {round}, at {at}"),
                Err(error) if is_damage(&error) => reported += 1,
                Err(error) => panic!("{name:?}, round {round}, at {at}: {error}"),
            }
            fs::remove_dir_all(&copy).unwrap();
        }
    }
    assert!(reported > 24, "{reported}");
}

#[tokio::test]
async fn a_log_larger_than_its_cache_reads_the_same_before_and_after_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let mut log = open(dir.path());
    for index in 0..40 {
        log.blocking_append([entry(1, index)]).await.unwrap();
    }
    log.truncate_after(Some(entry(1, 37).log_id)).await.unwrap();
    log.purge(entry(1, 2).log_id).await.unwrap();
    log.save_vote(&Vote::new(2, 1)).await.unwrap();
    log.blocking_append([entry(2, 38)]).await.unwrap();

    let expected: Vec<_> = (3..38).map(|index| entry(1, index)).chain([entry(2, 38)]).collect();
    for _ in 0..2 {
        assert!(log.try_get_log_entries(..).await.unwrap() == expected);
        assert_eq!(log.limited_get_log_entries(3, 39).await.unwrap().len(), 2);
        assert_eq!(log.get_log_state().await.unwrap().last_purged_log_id, Some(entry(1, 2).log_id));
        assert_eq!(log.read_vote().await.unwrap(), Some(Vote::new(2, 1)));
        drop(log);
        log = open(dir.path());
    }
}
