//! Replicated tables, the queue behind ON CLUSTER, and the cluster's topology.
//!
//! An insert is *staged*, that is synced but invisible, on a quorum of replicas. One keeper transaction then
//! *commits* it: it takes block numbers, writes the log entries and records the block id. Each replica *publishes*
//! commits in log order, from its own stage or from a peer, so a read always sees a prefix of the log.
//! `docs/replication.md` gives the rules and why they hold.

mod blocks;
mod checkpoint;
mod cluster;
mod ddl;
mod insert;
mod layout;
mod log;
mod mutations;
mod record;
mod replica;
mod revisions;
mod roster;
pub mod shards;
mod stages;
mod tasks;
mod transport;
mod views;
mod waiting;

pub use cluster::{Cluster, ClusterConfig, Member, ReplicaDefinition};
pub use ddl::{DdlAction, DdlExecutor, DdlObject, DdlQuery, HostStatus};
pub use insert::{INSERT_SHARED_SIZE_MAX, InsertOptions, Inserted, Rows, Share};
pub use layout::check_name;
pub use replica::{
    Addition, Alteration, Awaited, MutationProgress, Optimization, Order, Queued, Replica, ReplicaStatus,
};
pub use roster::Quorum;
pub use views::{CheckedViews, Feed};
