//! The limits that callers and clients can meet.

use std::ops::RangeInclusive;
use std::time::Duration;

/// The data of one znode. Changing it changes what stored log entries do.
pub const DATA_SIZE_MAX: usize = 1 << 20;

/// The segments of a path, which bound recursion over the tree. Changing it changes what stored log entries do.
pub const PATH_DEPTH_MAX: usize = 256;

/// The entries of an ACL. Changing it changes what stored log entries do.
pub const ACL_ENTRIES_MAX: usize = 256;

/// The id of an ACL's entry, and a client's digest. Changing it changes what stored log entries do.
pub const ACL_ID_SIZE_MAX: usize = 512;

/// What `auth` entries may add to the ACLs of one transaction. Changing it changes what stored log entries do.
pub const ACL_GROWTH_MAX: usize = 4 << 20;

/// The digests that one connection may authenticate with. Changing it changes what stored log entries do.
pub const CLIENT_IDENTITIES_MAX: usize = 32;

/// A TTL in milliseconds, as in ZooKeeper.
pub const TTL_MS: RangeInclusive<i64> = 1..=(1 << 40) - 1;

/// A container stays for this long after its last child, so that a busy lock's is not made anew at every use.
pub const CONTAINER_GRACE: Duration = Duration::from_secs(5);

/// An in-process transaction, encoded.
pub const REQUEST_SIZE_MAX: usize = 16 << 20;

/// The requests of one node that wait for their commit. Past it, in-process requests are refused.
pub const QUEUED_SIZE_MAX: usize = 256 << 20;

/// A client's frame, as ZooKeeper's `jute.maxbuffer`.
pub const CLIENT_FRAME_SIZE_MAX: usize = (1 << 20) - 1;

/// A connection is not read while this many of its requests are unanswered.
pub const CLIENT_REQUESTS_MAX: usize = 1024;

/// A connection is not read while its unanswered requests have this size.
pub const CLIENT_REQUESTS_SIZE_MAX: usize = 4 << 20;

/// A connection is not read while this much waits to be sent to it.
pub const CLIENT_OUTPUT_SIZE_MAX: usize = 1 << 20;

/// Events cannot be held back, so a connection is closed once this much waits to be sent to it.
pub const CLIENT_BACKLOG_SIZE_MAX: usize = 64 << 20;

/// What may wait for a connection without counting towards [`NODE_BACKLOG_SIZE_MAX`], so that any number of clients
/// can fetch the largest znode at once.
pub const CLIENT_BACKLOG_SIZE_FREE: usize = 2 * DATA_SIZE_MAX;

/// Once this much waits to be sent to a node's connections, those with the most are closed.
pub const NODE_BACKLOG_SIZE_MAX: usize = 256 << 20;

/// The reply to a `multiRead`. A child that a filter leaves out counts too.
pub const MULTI_READ_SIZE_MAX: usize = 64 << 20;

/// The watches or ephemeral nodes that one four-letter word looks at.
pub const WORD_PATHS_MAX: usize = 100_000;

/// The memory that one connection's watches may take: about 200,000 watches on short paths.
pub const CLIENT_WATCHES_SIZE_MAX: usize = 32 << 20;

/// The watches that a connection may have whatever the others have.
pub const CLIENT_WATCHES_SIZE_FREE: usize = 64 << 10;

/// The memory that the watches of a node's connections may take.
pub const NODE_WATCHES_SIZE_MAX: usize = 1 << 30;

/// A client gets no new session while the cluster has this many.
pub const SESSIONS_MAX: usize = 100_000;

/// Connections to the client port of one node.
pub const CLIENTS_MAX: usize = 16_384;

/// A client's session timeout is clamped to this, as in ZooKeeper.
pub const CLIENT_SESSION_TIMEOUT: RangeInclusive<Duration> = Duration::from_secs(4)..=Duration::from_secs(40);
