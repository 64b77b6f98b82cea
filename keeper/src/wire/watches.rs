//! The one-shot watches of this node's clients. They belong to a connection, not to its session.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::ClientId;
use crate::limits::CLIENT_WATCHES_SIZE_MAX;

/// What a watch is taken to need beyond its path.
const WATCH_SIZE: usize = 144;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// Also the watch on a node that does not exist yet.
    Data,
    Children,
}

#[derive(Default)]
struct Owned {
    paths: [HashSet<Arc<str>>; 2],
    size: usize,
}

/// The arrays are indexed by [`Kind`].
#[derive(Default)]
pub(super) struct Watches {
    by_path: [HashMap<Arc<str>, BTreeSet<ClientId>>; 2],
    by_client: HashMap<ClientId, Owned>,
}

impl Watches {
    pub fn len(&self) -> usize {
        self.by_client.values().flat_map(|owned| &owned.paths).map(HashSet::len).sum()
    }

    pub fn contains(&self, client: ClientId, kind: Kind, path: &str) -> bool {
        self.by_client.get(&client).is_some_and(|owned| owned.paths[kind as usize].contains(path))
    }

    /// Returns false if the client is at its limit.
    pub fn add(&mut self, client: ClientId, kind: Kind, path: &str) -> bool {
        let owned = self.by_client.entry(client).or_default();
        if owned.paths[kind as usize].contains(path) {
            return true;
        }
        if owned.size + WATCH_SIZE + path.len() > CLIENT_WATCHES_SIZE_MAX {
            return false;
        }
        let path = Arc::<str>::from(path);
        owned.size += WATCH_SIZE + path.len();
        owned.paths[kind as usize].insert(path.clone());
        self.by_path[kind as usize].entry(path).or_default().insert(client);
        true
    }

    pub fn remove(&mut self, client: ClientId, kind: Kind, path: &str) {
        if let Some(owned) = self.by_client.get_mut(&client)
            && owned.paths[kind as usize].remove(path)
        {
            owned.size -= WATCH_SIZE + path.len();
        }
        let table = &mut self.by_path[kind as usize];
        if table.get_mut(path).is_some_and(|clients| clients.remove(&client) && clients.is_empty()) {
            table.remove(path);
        }
    }

    pub fn remove_all(&mut self, client: ClientId) {
        let Some(Owned { paths, .. }) = self.by_client.remove(&client) else { return };
        for (kind, paths) in [Kind::Data, Kind::Children].into_iter().zip(paths) {
            paths.iter().for_each(|path| self.remove(client, kind, path));
        }
    }

    /// Ends the watches on a path, and returns who had one.
    pub fn take(&mut self, kind: Kind, path: &str) -> BTreeSet<ClientId> {
        let clients = self.by_path[kind as usize].remove(path).unwrap_or_default();
        clients.iter().for_each(|client| self.remove(*client, kind, path));
        clients
    }
}
