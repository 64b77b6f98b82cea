//! Tables that span shards: the engine Distributed, and the table functions `cluster` and `clusterAllReplicas`.
//!
//! The node that has the statement is its *initiator*. It makes a [`call`] to one replica of each shard, which
//! [`failover`] chooses and [`serve`] answers. A query sends the first steps of its plan ([`read`]). An [`insert`]
//! sends each shard the rows that its [`key`] gives it, and commits once all have accepted theirs.

mod block;
mod call;
mod channel;
mod failover;
mod insert;
mod key;
mod read;
mod serve;
mod spool;
mod spread;
mod table;
mod target;

pub use self::read::Reading;
pub use self::serve::serve;
pub use self::spread::Retry;
pub use self::table::{DISTRIBUTED, Distributed, NODE_FUNCTIONS, complete_definition, function_table};
pub use self::target::{expand_cluster, is_cluster_function};
