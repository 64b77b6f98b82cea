//! Who a disk is. The id is drawn when the disk is first used, so a wiped node can never pass for its old self.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};

use rafthouse_common::codec::Format;
use rafthouse_common::random::Random;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::raft::types::MemberRecord;
use crate::state::Origin;
use crate::status::{ClusterId, NodeId};
use crate::store::damage::damaged;
use crate::store::{Change, Slot, Store};

const FORMAT: Format = Format { name: "the keeper's identity", version: 1 };

pub(super) type Founders = BTreeMap<NodeId, MemberRecord>;

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub origin: Origin,
    pub cluster: Option<ClusterId>,
    /// Only on the node that founded the cluster, which may crash before Raft has them.
    pub founders: Founders,
    /// These two are as in a [`Card`](crate::peer::Card).
    pub replaced: Vec<ClusterId>,
    pub listed_at: Option<u64>,
    /// The peer address of the last run.
    pub address: Option<String>,
}

impl Record {
    pub fn new(random: &dyn Random) -> Record {
        let origin = Origin { node: random.next_u64(), run: 0, token: 0 };
        Record { origin, cluster: None, founders: [].into(), replaced: Vec::new(), listed_at: None, address: None }
    }

    pub fn read(store: &dyn Store) -> io::Result<Option<Record>> {
        Ok(store.read(Slot::Identity)?.map(|bytes| FORMAT.decode(&bytes)).transpose()?)
    }

    pub fn to_change(&self) -> Change {
        Change::Put(Slot::Identity, FORMAT.encode(self))
    }

    async fn save(&self, store: &Arc<dyn Store>) -> io::Result<()> {
        store.write_durably(vec![self.to_change()]).await
    }
}

pub(super) struct Identity {
    pub origin: Origin,
    /// These two are set once they are durable.
    pub cluster: Arc<OnceLock<ClusterId>>,
    pub listed_at: OnceLock<u64>,
    pub replaced: Vec<ClusterId>,
    record: Mutex<Record>,
    store: Arc<dyn Store>,
}

impl Identity {
    /// Counts this start.
    pub async fn open(store: Arc<dyn Store>, random: &dyn Random) -> io::Result<Identity> {
        let mut record = match Record::read(&*store)? {
            Some(record) => record,
            None if store.open_snapshot().await?.is_some() => {
                return Err(damaged("the keeper has a snapshot but has lost its log"));
            }
            None => Record::new(random),
        };
        record.origin.run += 1;
        record.origin.token = random.next_u64();
        record.save(&store).await?;
        let cluster = Arc::new(record.cluster.map_or_else(OnceLock::new, OnceLock::from));
        let listed_at = record.listed_at.map_or_else(OnceLock::new, OnceLock::from);
        let (origin, replaced) = (record.origin, record.replaced.clone());
        Ok(Identity { origin, cluster, listed_at, replaced, record: Mutex::new(record), store })
    }

    /// Notes that the committed list at `index` has this node. Only the first call counts.
    pub async fn note_listed(&self, index: u64) -> io::Result<()> {
        let mut record = self.record.lock().await;
        if record.listed_at.is_none() {
            record.listed_at = Some(index);
            record.save(&self.store).await?;
            self.listed_at.get_or_init(|| index);
        }
        Ok(())
    }

    /// Binds the disk to `cluster` for good, unless it has a cluster already. Returns the one that it has.
    pub async fn settle(&self, cluster: ClusterId, founders: Founders) -> io::Result<ClusterId> {
        let mut record = self.record.lock().await;
        if let Some(settled) = self.cluster.get() {
            return Ok(*settled);
        }
        (record.cluster, record.founders) = (Some(cluster), founders);
        record.save(&self.store).await?;
        Ok(*self.cluster.get_or_init(|| cluster))
    }

    pub async fn last_address(&self) -> Option<String> {
        self.record.lock().await.address.clone()
    }

    pub async fn note_address(&self, address: &str) -> io::Result<()> {
        let mut record = self.record.lock().await;
        if record.address.as_deref() != Some(address) {
            record.address = Some(address.into());
            record.save(&self.store).await?;
        }
        Ok(())
    }

    pub async fn founders(&self) -> Founders {
        self.record.lock().await.founders.clone()
    }
}
