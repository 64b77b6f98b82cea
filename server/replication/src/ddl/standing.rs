//! Whether this node has run the statements that it missed.
//!
//! A statement does not wait for a node that is down. An insert that such a node took on its return would be lost to a
//! TRUNCATE, a DROP or an EXCHANGE that the cluster had acknowledged before it.

use std::time::Duration;

use rafthouse_types::{Result, bail};
use tokio::time::{Instant, sleep_until};

use crate::cluster::Cluster;
use crate::waiting::deadline;

/// How long a node looks for the keeper before it lets inserts go on without: an unreplicated table needs none.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It has had no session since then, so it cannot tell.
    Unknown(Instant),
    Behind,
    Current,
}

impl Cluster {
    /// Whether this node has run all that was in the queue when its session began.
    pub fn has_caught_up_with_ddl(&self) -> bool {
        *self.ddl_standing.borrow() == Standing::Current
    }

    /// Waits until it has, or until the keeper has been out of reach for a while.
    pub async fn catch_up_with_ddl(&self, timeout: Duration) -> Result<()> {
        let (mut standing, deadline) = (self.ddl_standing.subscribe(), deadline(timeout));
        loop {
            let (until, reason) = match *standing.borrow_and_update() {
                Standing::Current => return Ok(()),
                Standing::Unknown(since) if since.elapsed() >= PATIENCE => return Ok(()),
                Standing::Unknown(since) => (deadline.min(since + PATIENCE), "has not reached the keeper to learn of"),
                Standing::Behind => (deadline, "is still running"),
            };
            if Instant::now() >= deadline {
                bail!(KEEPER_EXCEPTION, "This node {reason} the ON CLUSTER statements that it missed");
            }
            tokio::select! {
                _ = standing.changed() => {}
                () = sleep_until(until) => {}
            }
        }
    }
}
