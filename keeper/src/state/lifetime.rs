//! What ends a znode besides a delete: its session's end, losing its last child, or time.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::tree::{Tree, Znode};
use crate::limits::CONTAINER_GRACE;
use crate::op::SessionId;

/// The paths of one reaping entry, which bounds the time to apply it.
const REAPING_SIZE: usize = 64 << 10;

/// In one word: 0 is persistent, above it is the owning session, the least is a container, and the rest a negated TTL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lifetime(i64);

impl Lifetime {
    pub const PERSISTENT: Lifetime = Lifetime(0);
    pub const CONTAINER: Lifetime = Lifetime(i64::MIN);

    pub fn ephemeral(owner: SessionId) -> Lifetime {
        Lifetime(owner)
    }

    pub fn ttl(ms: i64) -> Lifetime {
        Lifetime(-ms)
    }

    /// 0 unless the node is ephemeral.
    pub fn owner(self) -> SessionId {
        self.0.max(0)
    }

    /// Whether it is a container's or a TTL node's.
    pub fn is_reaped(self) -> bool {
        self.0 < 0
    }
}

impl Znode {
    /// From when the node may be reaped if it stays as it is.
    pub(super) fn reapable_from(&self) -> Option<i64> {
        match self.lifetime {
            lifetime if !lifetime.is_reaped() || self.child_count() > 0 => None,
            Lifetime::CONTAINER => (self.counters().cversion != 0).then_some(i64::MIN),
            Lifetime(negated_ttl) => Some(self.mtime.saturating_sub(negated_ttl)),
        }
    }
}

/// The reapable nodes by time. It only advises the leader: applying a reaping looks at the tree again.
#[derive(Default)]
pub(super) struct Schedule {
    by_path: BTreeMap<String, i64>,
    by_time: BTreeSet<(i64, String)>,
}

impl Schedule {
    /// To be called when a container or TTL node, or its set of children, has changed.
    pub fn update(&mut self, tree: &Tree, path: &str, now_ms: i64) {
        if let Some((path, time)) = self.by_path.remove_entry(path) {
            self.by_time.remove(&(time, path));
        }
        let Some(node) = tree.find(path) else { return };
        let Some(mut time) = node.reapable_from() else { return };
        if node.lifetime == Lifetime::CONTAINER {
            time = now_ms + CONTAINER_GRACE.as_millis() as i64;
        }
        self.by_path.insert(path.into(), time);
        self.by_time.insert((time, path.into()));
    }

    pub fn due(&self, now_ms: i64) -> Vec<String> {
        let mut size = 0;
        let mut has_room = |path: &str| {
            size += path.len();
            size - path.len() < REAPING_SIZE
        };
        let due = self.by_time.iter().take_while(|(time, path)| *time < now_ms && has_room(path));
        due.map(|(_, path)| path.clone()).collect()
    }
}
