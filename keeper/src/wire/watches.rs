//! The watches of this node's clients. They belong to a connection, not to its session.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::ClientId;
use crate::limits::{CLIENT_WATCHES_SIZE_FREE, CLIENT_WATCHES_SIZE_MAX, NODE_WATCHES_SIZE_MAX};
use crate::state::{Event, path};

/// What a watch is taken to need beyond its path.
const WATCH_SIZE: usize = 144;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// Also the watch on a node that does not exist yet.
    Data,
    Children,
    /// Outlasts its events, which are those of both kinds above.
    Persistent,
    /// Outlasts its events, which are those of a data watch on every node of the subtree.
    Recursive,
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Data, Kind::Children, Kind::Persistent, Kind::Recursive];
}

#[derive(Default)]
struct Owned {
    paths: [HashSet<Arc<str>>; Kind::ALL.len()],
    size: usize,
}

/// The arrays are indexed by [`Kind`].
#[derive(Default)]
pub(super) struct Watches {
    by_path: [HashMap<Arc<str>, BTreeSet<ClientId>>; Kind::ALL.len()],
    by_client: HashMap<ClientId, Owned>,
    size: usize,
}

impl Watches {
    pub fn len(&self) -> usize {
        self.by_client.values().flat_map(|owned| &owned.paths).map(HashSet::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.by_path.iter().all(HashMap::is_empty)
    }

    pub fn client_count(&self) -> usize {
        self.by_client.values().filter(|owned| owned.size > 0).count()
    }

    /// A path counts once for each kind of watch on it.
    pub fn path_count(&self) -> usize {
        self.by_path.iter().map(HashMap::len).sum()
    }

    pub fn paths_of(&self, client: ClientId) -> impl Iterator<Item = &str> {
        self.by_client.get(&client).into_iter().flat_map(|owned| &owned.paths).flatten().map(|path| &**path)
    }

    pub fn contains(&self, client: ClientId, kind: Kind, path: &str) -> bool {
        self.by_client.get(&client).is_some_and(|owned| owned.paths[kind as usize].contains(path))
    }

    /// Returns false if the client or the node is at its limit.
    pub fn add(&mut self, client: ClientId, kind: Kind, path: &str) -> bool {
        let owned = self.by_client.entry(client).or_default();
        if owned.paths[kind as usize].contains(path) {
            return true;
        }
        let size = WATCH_SIZE + path.len();
        let limit =
            if self.size + size > NODE_WATCHES_SIZE_MAX { CLIENT_WATCHES_SIZE_FREE } else { CLIENT_WATCHES_SIZE_MAX };
        if owned.size + size > limit {
            return false;
        }
        let path = Arc::<str>::from(path);
        owned.size += size;
        self.size += size;
        owned.paths[kind as usize].insert(path.clone());
        self.by_path[kind as usize].entry(path).or_default().insert(client);
        true
    }

    pub fn remove(&mut self, client: ClientId, kind: Kind, path: &str) {
        if let Some(owned) = self.by_client.get_mut(&client)
            && owned.paths[kind as usize].remove(path)
        {
            owned.size -= WATCH_SIZE + path.len();
            self.size -= WATCH_SIZE + path.len();
        }
        let table = &mut self.by_path[kind as usize];
        if table.get_mut(path).is_some_and(|clients| clients.remove(&client) && clients.is_empty()) {
            table.remove(path);
        }
    }

    pub fn remove_all(&mut self, client: ClientId) {
        let Some(Owned { paths, size }) = self.by_client.remove(&client) else { return };
        self.size -= size;
        for (kind, paths) in Kind::ALL.into_iter().zip(paths) {
            paths.iter().for_each(|path| self.remove(client, kind, path));
        }
    }

    /// Returns who is to hear of the event, and ends their one-shot watches.
    pub fn fire(&mut self, event: Event, path: &str) -> BTreeSet<ClientId> {
        let one_shot: &[Kind] = match event {
            Event::Created | Event::DataChanged => &[Kind::Data],
            Event::ChildrenChanged => &[Kind::Children],
            Event::Deleted => &[Kind::Data, Kind::Children],
        };
        let mut clients = BTreeSet::new();
        for &kind in one_shot {
            let mut ended = self.by_path[kind as usize].remove(path).unwrap_or_default();
            ended.iter().for_each(|client| self.remove(*client, kind, path));
            clients.append(&mut ended);
        }
        clients.extend(self.by_path[Kind::Persistent as usize].get(path).into_iter().flatten());
        let recursive = &self.by_path[Kind::Recursive as usize];
        if event != Event::ChildrenChanged && !recursive.is_empty() {
            clients.extend(path::ancestors(path).filter_map(|path| recursive.get(path)).flatten());
        }
        clients
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_node_takes_only_a_connections_first_watches() {
        let (long, taken) = ("/".repeat(CLIENT_WATCHES_SIZE_FREE), NODE_WATCHES_SIZE_MAX - 100_000);
        let mut watches = Watches { size: taken, ..Watches::default() };
        assert!(watches.add(1, Kind::Data, &long) && !watches.add(2, Kind::Data, &long));
        assert!((2..1000).all(|client| watches.add(client, Kind::Data, "/a")) && !watches.add(1, Kind::Data, "/a"));
        watches.fire(Event::Deleted, "/a");
        watches.remove_all(1);
        assert_eq!(watches.size, taken);
    }
}
