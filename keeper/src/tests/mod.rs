//! Whole nodes in one process, each on its own threads and its own RocksDB.

mod cluster;
mod damage;
mod members;
mod network;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

pub(crate) use self::damage::copy;
use self::network::{Plug, Switch};
use crate::{Config, Environment, Keeper, Role, Session};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

async fn patiently<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("waited in vain")
}

async fn until(what: &str, holds: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

struct Cluster {
    nodes: Vec<Option<Keeper>>,
    configs: Vec<Config>,
    switch: Arc<Switch>,
    _dir: TempDir,
}

impl Cluster {
    /// No node is started yet.
    fn plan(size: usize) -> Cluster {
        let dir = tempfile::tempdir().unwrap();
        let config = |n: usize| Config {
            peer_address: format!("peer:{n}"),
            client_address: format!("client:{n}"),
            peers: (0..size).filter(|_| size > 1).map(|n| format!("peer:{n}")).collect(),
            snapshot_after_bytes: 64 << 10,
            ..Config::new(dir.path().join(n.to_string()), format!("n{n}"))
        };
        Cluster { nodes: vec![None; size], configs: (0..size).map(config).collect(), switch: Arc::default(), _dir: dir }
    }

    async fn of(size: usize) -> Cluster {
        let mut cluster = Cluster::plan(size);
        cluster.start_all().await;
        cluster
    }

    async fn start(&mut self, n: usize) {
        self.nodes[n] = Some(self.launch(n).await.unwrap());
    }

    /// Why the node does not start.
    async fn refusal(&self, n: usize) -> String {
        self.launch(n).await.err().expect("it started").to_string()
    }

    async fn launch(&self, n: usize) -> std::io::Result<Keeper> {
        let network = Arc::new(Plug(self.switch.clone(), self.configs[n].peer_address.clone()));
        let environment = Environment { network, ..Environment::default() };
        Keeper::start(self.configs[n].clone(), environment).await
    }

    async fn start_all(&mut self) {
        for n in 0..self.nodes.len() {
            if self.nodes[n].is_none() {
                self.start(n).await;
            }
        }
        until("a quorum", || self.nodes.iter().flatten().all(|node| node.status().has_quorum)).await;
    }

    async fn stop(&mut self, n: usize) {
        patiently(self.nodes[n].take().unwrap().shutdown()).await;
    }

    async fn wipe(&mut self, n: usize) {
        self.stop(n).await;
        std::fs::remove_dir_all(&self.configs[n].data_dir).unwrap();
    }

    fn node(&self, n: usize) -> &Keeper {
        self.nodes[n].as_ref().unwrap()
    }

    /// The leader of three nodes, then its followers.
    async fn roles(&self) -> [usize; 3] {
        let leads = |node: &Option<Keeper>| node.as_ref().is_some_and(|node| node.status().role == Role::Leader);
        until("one leader", || self.nodes.iter().filter(|node| leads(node)).count() == 1).await;
        let leader = self.nodes.iter().position(leads).unwrap();
        [leader, (leader + 1) % 3, (leader + 2) % 3]
    }

    async fn session(&self, n: usize) -> Session {
        patiently(self.node(n).open_session(PATIENCE)).await.unwrap()
    }

    /// The data at `path`, once the node has caught up.
    async fn get(&self, n: usize, path: &str) -> Option<Vec<u8>> {
        patiently(self.node(n).sync()).await.unwrap();
        self.node(n).read(|tree| tree.get(path).map(|(data, _)| data.into()))
    }
}
