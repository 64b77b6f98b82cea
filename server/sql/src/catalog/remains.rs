//! What a failed CREATE, a REPLACE or a DROP leaves, on disk and in the keeper. It is removed at once if possible,
//! and otherwise in the background, also after a restart.

use std::sync::Arc;
use std::time::Duration;

use rafthouse_types::{Result, bail};
use tokio::time::sleep;

use super::changes::{KEEPER_TIMEOUT, Turn};
use super::flow::Gate;
use super::place::Place;
use super::{Catalog, Table};
use crate::parser::CreateTable;
use crate::storage::ReplicaAddress;

const REMOVAL_RETRY_DELAY: Duration = Duration::from_secs(5);

/// The tables that have no name: not yet, or no longer.
#[derive(Default)]
pub struct Unlisted {
    pub drafts: Vec<Arc<Table>>,
    /// The drafts that are materialized views and take inserts already.
    pub populating: Vec<(Arc<Table>, Gate)>,
    pub remains: Vec<Remains>,
}

impl Unlisted {
    pub fn tables(&self) -> Vec<Arc<Table>> {
        self.remains.iter().flat_map(|remains| &remains.table).chain(&self.drafts).cloned().collect()
    }
}

#[derive(Clone)]
pub struct Remains {
    place: Place,
    address: Option<ReplicaAddress>,
    /// If it was open in this process.
    table: Option<Arc<Table>>,
}

impl Remains {
    pub fn found(place: Place, create: Option<&CreateTable>) -> Self {
        Self { place, address: create.and_then(ReplicaAddress::of), table: None }
    }

    pub fn of(table: &Arc<Table>, place: Place) -> Self {
        Self { place, address: table.address(), table: Some(table.clone()) }
    }

    pub fn is_in_use(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.is_leased())
    }
}

impl Catalog {
    /// Makes sure that no other table, living or not, is this replica.
    pub(super) async fn free_address(&self, turn: &Turn<'_>, address: &ReplicaAddress) -> Result<()> {
        let drafts = self.unlisted.lock().drafts.clone();
        if let Some(other) =
            self.stored_tables().iter().chain(&drafts).find(|table| table.address().as_ref() == Some(address))
        {
            bail!(REPLICA_ALREADY_EXISTS, "Replica {address} already exists: it is table {}", other.id);
        }
        let all = self.unlisted.lock().remains.clone();
        for old in all.iter().filter(|old| old.address.as_ref() == Some(address)) {
            let doing = format!("Cannot remove what is left of the earlier table {}", old.place.origin);
            self.remove(turn, old).await.map_err(|cause| cause.context(doing))?;
        }
        Ok(())
    }

    pub(super) fn add_remains(&self, remains: Remains) {
        self.unlisted.lock().remains.push(remains);
        self.remains_added.notify_one();
    }

    pub(super) async fn remove_or_defer(&self, turn: &Turn<'_>, remains: Remains) {
        if self.remove(turn, &remains).await.is_err() {
            self.add_remains(remains);
        }
    }

    async fn remove(&self, _: &Turn<'_>, remains: &Remains) -> Result<()> {
        let removal = async {
            if let Some(table) = &remains.table {
                table.retire().await;
            }
            // A journal that is not finished would bring back the record of these remains.
            self.on_disk(|store| store.finish_rewrite()).await?;
            if let Some(ReplicaAddress { path, name }) = &remains.address {
                self.node.cluster.drop_replica(path, name, KEEPER_TIMEOUT).await?;
            }
            let place = remains.place.clone();
            self.on_disk(move |store| store.remove_pending(&place)).await
        };
        let place = &remains.place;
        removal
            .await
            .inspect_err(|cause| tracing::warn!(%place, %cause, "cannot yet remove what is left of a table"))?;
        self.unlisted.lock().remains.retain(|other| other.place != *place);
        Ok(())
    }

    /// Removes remains as they appear. Never returns; may be dropped when the catalog is about to close.
    pub async fn sweep(self: Arc<Self>) {
        loop {
            let places: Vec<_> = self.unlisted.lock().remains.iter().map(|remains| remains.place.clone()).collect();
            if places.is_empty() {
                self.remains_added.notified().await;
                continue;
            }
            // Without a quorum each removal would hold up CREATE and DROP until its timeout.
            if self.node.cluster.keeper().sync().await.is_ok() {
                for place in places {
                    let turn = self.turn.lock().await;
                    let remains = self.unlisted.lock().remains.iter().find(|remains| remains.place == place).cloned();
                    if let Some(remains) = remains.filter(|remains| !remains.is_in_use()) {
                        // It is logged, and stays on the list.
                        let _ = self.remove(&turn, &remains).await;
                    }
                }
            }
            if !self.unlisted.lock().remains.is_empty() {
                sleep(REMOVAL_RETRY_DELAY).await;
            }
        }
    }
}
