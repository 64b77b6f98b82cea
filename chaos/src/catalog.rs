//! The names of systems, workloads and faults, as flags and histories spell them.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum System {
    Rafthouse,
    /// Apache ZooKeeper, as a control for the keeper's checkers
    Zookeeper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// Writes, compare-and-sets and synced reads are linearizable
    Register,
    /// Acknowledged znodes stay, and refused ones never appear
    Set,
    /// Each increment counts once
    Counter,
    /// Sequence numbers are unique and rise
    Ids,
    /// Each item is taken once, in order
    Queue,
    /// A lock has one holder, and stale fencing tokens are refused
    Lock,
    /// A watch's event precedes any read of the change, across reconnects too
    Watch,
    /// A persistent watch gets every event of its connection, in order
    WatchStream,
    /// An ephemeral lives exactly as long as its session
    Ephemeral,
    /// A multi is seen whole or not at all
    Multi,
    /// Acknowledged rows appear once despite retries, and refused rows never
    Inserts,
    /// An insert over many partitions is seen whole or not at all
    AtomicInserts,
    /// select_sequential_consistency misses no acknowledged insert
    SequentialReads,
    /// Replicas end with equal parts and empty queues
    Replicas,
    /// Only the table's leader assigns merges, and no part is merged twice
    Merges,
    /// A mutation changes exactly the earlier rows, once, on every replica
    Mutations,
    /// Columns are added, renamed, retyped and dropped beside inserts, and no value changes
    Alters,
    /// A dropped partition's rows never return, and later ones stay
    Drops,
    /// Materialized views hold exactly their source's inserts
    Views,
    /// An insert over two shards is stored once despite retries
    Distributed,
    /// Every node runs each ON CLUSTER statement once, in one order
    Ddl,
}

impl Workload {
    pub fn uses_tables(self) -> bool {
        use Workload::*;
        !matches!(self, Register | Set | Counter | Ids | Queue | Lock | Watch | WatchStream | Ephemeral | Multi)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// SIGKILL of one node
    Kill,
    /// SIGKILL of all nodes at once
    KillAll,
    /// SIGTERM of one node
    Stop,
    /// SIGSTOP of one node
    Pause,
    /// A random minority and majority cannot reach each other
    Halves,
    /// The leader reaches no other node
    IsolateLeader,
    /// Two nodes reach only the third
    Bridge,
    /// One node can only send, or only receive
    OneWay,
    /// Each link is slow, by a different amount
    Delay,
    /// Wall clocks jump forwards and backwards (needs libfaketime)
    ClockJump,
    /// All of a node's clocks run fast, and another's slow (needs libfaketime)
    ClockDrift,
    /// One node or all lose power, and with it their unsynced writes (needs root)
    PowerCut,
    /// One node's disk has no space left (needs root)
    FullDisk,
    /// One node's keeper log loses its end
    TruncateLog,
    /// A bit flips in one node's keeper log
    FlipLog,
    /// One node's keeper snapshot loses its end
    TruncateSnapshot,
    /// A bit flips in one node's keeper snapshot
    FlipSnapshot,
    /// A file of a part loses its end
    TruncatePart,
    /// A bit flips in a file of a part
    FlipPart,
    /// One node returns with an empty disk
    Wipe,
    /// Two keepers join and vote, and are removed again
    Membership,
    /// Leadership is moved by command
    MoveLeader,
    /// A kill or a pause during a network fault
    Mix,
    /// A power cut during a network fault (needs root)
    MixPowerCut,
    /// A wipe of a node whose parts have been reaching no other
    MixWipe,
}

macro_rules! display_as_flag_value {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
            }
        }
    )*};
}
display_as_flag_value!(System, Workload, Fault);

/// Nodes are numbered from 0 and named from `n1`.
pub fn node_name(node: usize) -> String {
    format!("n{}", node.saturating_add(1))
}

pub fn node_names(nodes: &[usize]) -> String {
    nodes.iter().copied().map(node_name).collect::<Vec<_>>().join(", ")
}
