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
use crate::store::RocksStore;

const ORIGIN: Origin = Origin { node: 1, run: 1 };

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
    let batch =
        Batch { origin: ORIGIN, number: index, unanswered_from: 0, requests: vec![index as u8; 600 << 10].into() };
    let payload = EntryPayload::Normal(Proposal { time_ms: 0, command: Command::Batch(batch) });
    Entry { log_id: LogId::new(LeaderId { term, node_id: 1 }, index), payload }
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
