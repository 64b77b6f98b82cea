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

/// Those of `sorted`, the active parts of a table, that share a block with `name`.
pub fn overlapping<'a>(sorted: &'a [PartName], name: &'a PartName) -> impl Iterator<Item = &'a PartName> {
    let start =
        sorted.partition_point(|part| (&part.partition_id, part.max_block) < (&name.partition_id, name.min_block));
    sorted[start..].iter().take_while(|part| part.overlaps(name))
}

impl Replica {
    /// The active peers as they answer, so that a silent one holds up nothing. A lost replica's parts are as good as any.
    pub(super) fn donors(&self) -> Result<impl Stream<Item = Donor> + Unpin + '_> {
        self.donors_among(|_| true)
    }

    /// `is_asked` picks among their names.
    pub(super) fn donors_among<F: Fn(&str) -> bool>(
        &self,
        is_asked: F,
    ) -> Result<impl Stream<Item = Donor> + Unpin + use<F>> {
        let roster = self.roster()?;
        let peers = roster.peers(self.layout.replica()).filter(|peer| is_asked(&peer.name));
        let asked = peers.map(|peer| Peer::new(self, peer).donor());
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
