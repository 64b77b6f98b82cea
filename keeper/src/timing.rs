//! The intervals and timeouts between nodes.

use std::time::Duration;

/// The pace of heartbeats, of reports to the leader, and of a node's own duties.
pub(crate) const TICK: Duration = Duration::from_millis(100);

/// A follower campaigns once its leader has been silent for the longest of these plus a random one: 1.4 to 1.8 s.
/// That outlasts the stalls of a busy machine. A dead process is noticed much sooner, by its closed port.
pub(crate) const ELECTION_TIMEOUT_MIN: Duration = Duration::from_millis(500);
pub(crate) const ELECTION_TIMEOUT_MAX: Duration = Duration::from_millis(900);

/// How long an answer from a quorum counts.
pub(crate) const QUORUM_AGE_MAX: Duration = Duration::from_secs(1);

/// Clients are dropped after this long without a quorum. It is under two thirds of the shortest session timeout, so a
/// client that pings in time learns that it is cut off before the others can see its session expire.
pub(crate) const SERVING_AGE_MAX: Duration = Duration::from_secs(2);

/// A connection to a peer that owes an answer for this long is replaced.
pub(crate) const ANSWER_TIME_MAX: Duration = Duration::from_secs(3);

/// The longest pause between two chunks of a snapshot.
pub(crate) const TRANSFER_IDLE_MAX: Duration = Duration::from_secs(30);

/// The time that a node gets to save a snapshot that it has received.
pub(crate) const INSTALL_TIME_MAX: Duration = Duration::from_secs(600);

/// A voter that has been silent for this long gives its vote to a learner. It outlasts a restart.
pub(crate) const VOTER_SILENCE_MAX: Duration = Duration::from_secs(10);

/// How long a leader waits to see its successor lead.
pub(crate) const HAND_OVER_TIME_MAX: Duration = Duration::from_secs(2);

/// How long a node tries to have an operator's order carried out.
pub(crate) const ORDER_TIME_MAX: Duration = Duration::from_secs(10);

/// How long all of `--peers` must have been empty before they found a cluster. A cluster that still lists one of their
/// addresses calls it at least every 250 ms.
pub(crate) const FOUNDING_DELAY: Duration = Duration::from_millis(500);

/// How often a working member asks those of `--peers` that are no members whose they are.
pub(crate) const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
