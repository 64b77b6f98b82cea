//! ZooKeeper's data model and wire protocol on Raft.
//!
//! A write waits in its node's outbox (`local`), travels to the leader in a batch (`node`), is ordered and synced
//! (`raft`, `store`), and is applied on every node (`state`). Its own node then answers the caller or client (`wire`).

mod acl;
mod config;
mod error;
mod import;
mod keeper;
pub mod limits;
mod local;
mod node;
mod op;
mod order;
mod peer;
mod raft;
mod session;
mod state;
mod status;
pub mod store;
#[cfg(test)]
mod tests;
mod timing;
mod wire;

pub use self::acl::{Acl, AclEntry};
pub use self::config::{Config, Environment};
pub use self::error::{Code, Error, Result};
pub use self::import::{Imported, ZooKeeperFiles, import};
pub use self::keeper::Keeper;
pub use self::local::Watch;
pub use self::node::{Recovery, recover};
pub use self::op::{ANY_VERSION, Committed, CreateMode, Op, OpResult, Piece, Ref, SessionId, Stat, Text, Zxid};
pub use self::order::{Order, Roll, call_roll, send_order};
pub use self::session::Session;
pub use self::state::Tree;
pub use self::state::path::is_valid_path;
pub use self::status::{ClusterId, LogEnd, Member, NodeId, Role, Status};
