//! Replaces a part with a peer's copy: one that is damaged here, or that another replica has made differently.
//!
//! Replicas can differ in what they make of the same sources, say where a part lacks a column with `DEFAULT now()`. The
//! result that was registered first wins.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::StreamExt;
use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{PartName, Selection};
use rafthouse_types::Result;
use tokio::time::sleep;

use super::donors::nobody_has;
use super::queue::Cancellation;
use super::{Activation, Replica};
use crate::checkpoint::{parse_checksum, part_text};
use crate::roster::Roster;

const INTERVAL: Duration = Duration::from_millis(200);
/// How often a part is tried whose first copy is on a replica that is down.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

impl Replica {
    /// `is_trusted` picks among the names of the replicas.
    pub(super) async fn mend(&self, name: &PartName, is_trusted: impl Fn(&str) -> bool) -> Result<()> {
        let mut donors = self.donors_among(is_trusted)?;
        while let Some(donor) = donors.next().await {
            if let Ok(copy) = self.fetch(&mut [donor], name).await {
                tracing::info!(replica = self.layout.own_path(), part = %name, "replacing a part with a peer's copy");
                let name = name.clone();
                return self.on_disk(|storage| storage.substitute(name, copy).and_then(|()| storage.sync())).await;
            }
        }
        Err(nobody_has(name))
    }

    /// Reads every part, and replaces those that are damaged. One that no peer can supply stays as it is.
    pub(super) async fn mend_damaged_parts(&self) -> Result<()> {
        let cancellation = Cancellation::default();
        let cancelled = cancellation.0.clone();
        let check = self.on_disk(move |storage| storage.check(&Selection::All, &|| cancelled.load(Ordering::Relaxed)));
        for (name, _) in check.await?.into_iter().filter(|(_, fault)| fault.is_some()) {
            if let Err(error) = self.mend(&name, |_| true).await {
                tracing::warn!(%error, replica = self.layout.own_path(), "a damaged part stays");
            }
        }
        Ok(())
    }

    pub(super) async fn keep_results_alike(self: Arc<Self>, activation: Arc<Activation>) {
        let (registered, mut compared) = (self.keeper().watch(&self.layout.own("parts"), false), HashSet::new());
        loop {
            let outcome = self.compare_results(&activation, &mut compared).await;
            sleep(INTERVAL).await;
            match outcome {
                Ok(()) => registered.changed().await,
                Err(error) => {
                    tracing::debug!(%error, "a part that differs from its first copy stays for now");
                    sleep(RETRY_INTERVAL).await;
                }
            }
        }
    }

    /// A part is compared once, since all earlier registrations are in the tree that shows its own.
    async fn compare_results(&self, activation: &Activation, compared: &mut HashSet<PartName>) -> Result<()> {
        let names = Vec::from_iter(self.storage().snapshot().iter().map(|part| part.name().clone()));
        compared.retain(|name| names.binary_search(name).is_ok());
        let (tree, mut outcome) = (self.tree(), Ok(()));
        let roster = Roster::read(&tree, &self.layout)?;
        for name in names.into_iter().filter(|name| name.level > 0 || name.mutation > 0) {
            let path = self.layout.own(&format!("parts/{name}"));
            if compared.contains(&name) || !tree.exists(&path) {
                continue;
            }
            let copies = self.registrations(&tree, &roster, &name)?;
            let is_right = |replica: &str| copies.iter().any(|(name, sum)| *name == replica && *sum == copies[0].1);
            if !is_right(self.layout.replica()) {
                if let Err(error) = self.mend(&name, is_right).await {
                    outcome = Err(error);
                    continue;
                }
                activation.commit([Op::set(path, part_text(copies[0].1, None))]).await?;
            }
            compared.insert(name);
        }
        outcome
    }

    /// The replicas that list a part, with its checksum there, from the first on.
    fn registrations<'a>(&self, tree: &Tree, roster: &'a Roster, name: &PartName) -> Result<Vec<(&'a str, u128)>> {
        let trusted = roster.replicas.iter().filter(|it| !it.is_lost || it.name == self.layout.replica());
        let header = |replica: &'a str| Some((replica, tree.get(&self.layout.of(replica, &format!("parts/{name}")))?));
        let mut headers: Vec<_> = trusted.filter_map(|replica| header(&replica.name)).collect();
        headers.sort_by_key(|(_, (_, stat))| stat.czxid);
        headers.into_iter().map(|(replica, (data, _))| Ok((replica, parse_checksum(data)?))).collect()
    }
}
