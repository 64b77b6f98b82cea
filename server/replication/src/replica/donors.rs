//! Peers that have parts which this replica lacks.

use futures::stream::FuturesUnordered;
use futures::{Stream, StreamExt};
use rafthouse_mergetree::{NewPart, PartName};
use rafthouse_types::{Result, error};

use super::Replica;
use crate::transport::{Donor, Peer};

/// The one of `sorted`, the active parts of a table, that covers `name`.
pub fn cover_in<'a>(sorted: &'a [PartName], name: &PartName) -> Option<&'a PartName> {
    let after =
        sorted.partition_point(|part| (&part.partition_id, part.min_block) <= (&name.partition_id, name.min_block));
    sorted[..after].last().filter(|part| part.covers(name))
}

impl Replica {
    /// The active peers as they answer, so that a silent one holds up nothing. A lost replica's parts are as good as any.
    pub(super) fn donors(&self) -> Result<impl Stream<Item = Donor> + Unpin + '_> {
        let roster = self.roster()?;
        let asked = roster.peers(self.layout.replica()).map(|peer| Peer::new(self, peer).donor());
        Ok(asked.collect::<FuturesUnordered<_>>().filter_map(|answer| {
            std::future::ready(answer.inspect_err(|error| tracing::debug!(%error, "a peer lists no parts")).ok())
        }))
    }

    /// Copies a part from the first of `donors` that can supply it.
    pub(super) async fn fetch(&self, donors: &mut [Donor], name: &PartName) -> Result<NewPart> {
        let mut outcome = Err(nobody_has(name));
        for donor in donors.iter_mut().filter(|donor| donor.parts.binary_search(name).is_ok()) {
            outcome = donor.fetch(self, name).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

pub fn nobody_has(name: &PartName) -> rafthouse_types::Error {
    error!(NO_REPLICA_HAS_PART, "No replica that is up has the part {name}")
}
