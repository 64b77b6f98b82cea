//! Workloads: what clients do. They record operations, and know nothing of faults or checkers.

mod actor;
mod alters;
mod counter;
mod ddl;
mod definitions;
mod distributed;
mod drops;
mod ephemeral;
mod ids;
mod lock;
mod merges;
mod multi;
mod mutations;
mod queue;
mod register;
mod replicas;
mod rows;
mod set;
mod table;
mod views;
mod watch;

use anyhow::Result;
use async_trait::async_trait;

pub use self::actor::{Actor, Scene};
use crate::catalog::Workload;
use crate::clients::Answer;

/// One client for each node, and one that moves between them.
pub const CLIENTS: usize = crate::cluster::FOUNDERS + 1;

#[async_trait(?Send)]
pub trait Script {
    /// Runs before the faults, and is repeated until it succeeds.
    async fn set_up(&self, actor: &mut Actor) -> Result<()>;

    /// One round of one client. An error only ends the round.
    async fn act(&self, actor: &mut Actor) -> Answer<()>;

    /// Runs after the faults, once the clients have stopped, and is repeated until it succeeds.
    async fn finish(&self, actor: &mut Actor) -> Result<()>;
}

pub fn script(workload: Workload) -> Box<dyn Script> {
    match workload {
        Workload::Register => Box::new(register::Register),
        Workload::Set => Box::new(set::Set),
        Workload::Counter => Box::new(counter::Counter),
        Workload::Ids => Box::new(ids::Ids),
        Workload::Queue => Box::new(queue::Queue),
        Workload::Lock => Box::new(lock::Lock),
        Workload::Watch => Box::new(watch::Watch),
        Workload::WatchStream => Box::new(watch::WatchStream),
        Workload::Ephemeral => Box::new(ephemeral::Ephemeral),
        Workload::Multi => Box::new(multi::Multi),
        Workload::Inserts => Box::new(rows::INSERTS),
        Workload::AtomicInserts => Box::new(rows::ATOMIC_INSERTS),
        Workload::SequentialReads => Box::new(rows::SEQUENTIAL_READS),
        Workload::Replicas => Box::new(replicas::Replicas),
        Workload::Merges => Box::new(merges::Merges::default()),
        Workload::Mutations => Box::new(mutations::Mutations),
        Workload::Alters => Box::new(alters::Alters),
        Workload::Drops => Box::new(drops::Drops),
        Workload::Views => Box::new(views::Views),
        Workload::Distributed => Box::new(distributed::Distributed),
        Workload::Ddl => Box::new(ddl::Ddl),
    }
}
