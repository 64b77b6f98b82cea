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
use crate::store::{Change, Slot, Store};

const FORMAT: Format = Format { name: "the keeper's identity", version: 1 };

pub(super) type Founders = BTreeMap<NodeId, MemberRecord>;

#[derive(Serialize, Deserialize)]
struct Record {
    origin: Origin,
    cluster: Option<ClusterId>,
    /// Only on the node that founded the cluster, which may crash before Raft has them.
    founders: Founders,
}

impl Record {
    async fn save(&self, store: &Arc<dyn Store>) -> io::Result<()> {
        store.write_durably(vec![Change::Put(Slot::Identity, FORMAT.encode(self))]).await
    }
}

pub(super) struct Identity {
    pub origin: Origin,
    /// Set once it is durable.
    pub cluster: Arc<OnceLock<ClusterId>>,
    record: Mutex<Record>,
    store: Arc<dyn Store>,
}

impl Identity {
    /// Counts this start.
    pub async fn open(store: Arc<dyn Store>, random: &dyn Random) -> io::Result<Identity> {
        let mut record = match store.read(Slot::Identity)? {
            Some(bytes) => FORMAT.decode(&bytes)?,
            None if store.open_snapshot().await?.is_some() => {
                let message = "the keeper has a snapshot but has lost its log: restore the log, or empty the directory";
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
            None => Record { origin: Origin { node: random.next_u64(), run: 0 }, cluster: None, founders: [].into() },
        };
        record.origin.run += 1;
        record.save(&store).await?;
        let cluster = Arc::new(record.cluster.map_or_else(OnceLock::new, OnceLock::from));
        Ok(Identity { origin: record.origin, cluster, record: Mutex::new(record), store })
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

    pub async fn founders(&self) -> Founders {
        self.record.lock().await.founders.clone()
    }
}
