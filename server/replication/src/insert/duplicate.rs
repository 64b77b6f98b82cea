//! A duplicate's acknowledgement promises as much as the first one's, so it too waits for a quorum of copies.

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, TryFutureExt};
use rafthouse_types::Result;
use tokio::time::sleep;

use crate::replica::Replica;
use crate::roster::Quorum;
use crate::transport::Peer;
use crate::waiting::RETRY_DELAY;

impl Replica {
    /// Waits until every commit below `log_end` is synced on a quorum.
    pub(super) async fn confirm_copies(&self, quorum: Quorum, log_end: u64) -> Result<()> {
        let (own_name, mut holders) = (self.layout.replica(), Vec::new());
        loop {
            let roster = self.roster()?;
            let mut answers = FuturesUnordered::new();
            answers.push(self.confirm(log_end).map_ok(|()| own_name).boxed());
            for peer in roster.peers(own_name) {
                answers.push(Peer::new(self, peer).confirm(log_end).map_ok(|()| peer.name.as_str()).boxed());
            }
            while let Some(answer) = answers.next().await {
                holders.extend(answer.map(String::from));
                let held = roster.copies_held(quorum, |name| holders.iter().any(|holder| holder == name));
                if held >= roster.copies_required(quorum) {
                    return Ok(());
                }
            }
            holders.clear();
            sleep(RETRY_DELAY).await;
        }
    }

    /// Waits until every commit below `log_end` is synced here.
    pub(crate) async fn confirm(&self, log_end: u64) -> Result<()> {
        self.until(|state| state.has_applied(log_end)).await;
        self.on_disk(|storage| storage.sync()).await
    }
}
