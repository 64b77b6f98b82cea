//! A node's hardware, which outlasts its processes, and the process that runs on it.

use std::cell::{Cell, RefCell};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use rafthouse_common::durable;
use rafthouse_keeper::{Config, Environment, Keeper};
use rafthouse_mergetree::Table;
use rafthouse_replication::{Cluster, ClusterConfig, Replica};
use rafthouse_types::{Code, Result};
use tokio::runtime::{Handle, Id};
use tokio::sync::oneshot;

use crate::disk::Disk;
use crate::keeper_disk::{KeeperDisk, SimulatedStore};
use crate::network::{SimulatedNetwork, Sockets};
use crate::table;
use crate::world::World;

pub type Node = usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Death {
    Kill,
    PowerCut,
    /// A power cut that destroys the disk.
    Wipe,
    /// A kill, after which the table's directory is removed. The keeper's stays.
    LoseTable,
}

impl Death {
    pub fn name(self) -> &'static str {
        match self {
            Death::Kill => "a kill",
            Death::PowerCut => "a power cut",
            Death::Wipe => "a wiped disk",
            Death::LoseTable => "a removed table",
        }
    }

    /// Whether the others hear nothing of it, not even that connections have closed.
    pub fn is_silent(self) -> bool {
        matches!(self, Death::PowerCut | Death::Wipe)
    }
}

/// A process that has opened its table.
#[derive(Clone)]
pub struct Process {
    pub runtime: Handle,
    pub cluster: Arc<Cluster>,
    pub replica: Arc<Replica>,
}

pub struct Machine {
    pub name: String,
    pub disk: RefCell<Disk>,
    pub keeper_disk: RefCell<KeeperDisk>,
    pub sockets: RefCell<Sockets>,
    /// The bytes that the table's disk still takes, if it is nearly full.
    pub room: Cell<Option<usize>>,
    pub fails_syncs: Cell<bool>,
    pub fails_log_syncs: Cell<bool>,
    /// Blocking work waits until then.
    pub stalled_until: Cell<Duration>,
    pub clock_error_ms: Cell<i64>,
    /// Present while the node is down.
    pub restart_at: Cell<Option<Duration>>,
    /// A death that the network has yet to show.
    pub fresh_death: Cell<Option<Death>>,
    runtime: Cell<Option<Id>>,
    process: RefCell<Option<Process>>,
    /// Whether this process has met a disk error, which is its only excuse for stopping.
    has_met_error: Cell<bool>,
}

impl Machine {
    pub fn new(node: Node, dir: &Path) -> Self {
        let name = format!("n{node}");
        Self {
            disk: Disk::new(dir.join(&name)).into(),
            name,
            keeper_disk: RefCell::default(),
            sockets: RefCell::default(),
            room: Cell::default(),
            fails_syncs: Cell::default(),
            fails_log_syncs: Cell::default(),
            stalled_until: Cell::default(),
            clock_error_ms: Cell::default(),
            restart_at: Cell::default(),
            fresh_death: Cell::default(),
            runtime: Cell::default(),
            process: RefCell::default(),
            has_met_error: Cell::default(),
        }
    }

    pub fn is_up(&self) -> bool {
        self.restart_at.get().is_none()
    }

    pub fn runs_on(&self, runtime: Id) -> bool {
        self.is_up() && self.runtime.get() == Some(runtime)
    }

    pub fn process(&self) -> Option<Process> {
        self.process.borrow().clone().filter(|_| self.is_up())
    }

    /// Whether the process has a replica that has not been dropped.
    pub fn is_replica(&self) -> bool {
        self.process().is_some_and(|process| !process.cluster.replicas().is_empty())
    }

    pub fn inject(&self, errno: i32) -> io::Error {
        self.has_met_error.set(true);
        io::Error::from_raw_os_error(errno)
    }

    pub fn die(&self, death: Death, restart_at: Duration, rng: &mut Rng) {
        self.restart_at.set(self.restart_at.get().max(Some(restart_at)));
        self.fresh_death.set(Some(death));
        let (mut disk, mut keeper_disk) = (self.disk.borrow_mut(), self.keeper_disk.borrow_mut());
        match death {
            Death::Kill => disk.abandon(),
            Death::PowerCut => {
                keeper_disk.cut_power(rng);
                if disk.cut_power(rng) {
                    World::get().note("a power cut loses writes", format_args!("{}", self.name));
                }
            }
            Death::Wipe => {
                *keeper_disk = KeeperDisk::default();
                disk.wipe();
            }
            Death::LoseTable => disk.wipe(),
        }
    }

    /// Frees what is left of a process once its tasks are gone, sockets included.
    pub fn bury(&self) {
        if let Some(process) = self.process.take() {
            process.replica.close().now_or_never().expect("no task is left to wait for");
        }
        self.sockets.borrow_mut().close_orphans();
    }

    /// Runs a request inside the node's process. `None` if it has no table open, or dies before it has answered.
    pub async fn ask<T, F>(&self, request: impl FnOnce(Process) -> F) -> Option<T>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let (process, (reply, answer)) = (self.process()?, oneshot::channel());
        let (runtime, request) = (process.runtime.clone(), request(process));
        runtime.spawn(async move {
            let value = request.await;
            if World::get().running_node().is_some() {
                let _ = reply.send(value);
            }
        });
        drop(runtime);
        answer.await.ok()
    }
}

/// The life of one process.
pub async fn run(node: Node) {
    let world = World::get();
    let machine = &world.machines[node];
    machine.runtime.set(Some(Handle::current().id()));
    machine.has_met_error.set(false);
    let reason = serve(&world, node).await.unwrap_or_else(|error| error.message);
    if machine.is_up() {
        assert!(machine.has_met_error.get(), "{} stopped: {reason}", machine.name);
        world.note("a node stops for its disk", format_args!("{}: {reason}", machine.name));
        world.strike(node, Death::Kill, world.millis(100..1_000));
    }
}

/// Does what the server does at its start. Gives the reason why it must stop.
async fn serve(world: &World, node: Node) -> Result<String> {
    let Machine { name, disk, process, .. } = &world.machines[node];
    let (root, address) = (disk.borrow().root(), |name: &str| format!("{name}:9234"));
    let config = Config {
        peer_address: address(name),
        client_address: format!("{name}:9181"),
        peers: world.machines.iter().map(|machine| address(&machine.name)).collect(),
        snapshot_after_bytes: world.snapshot_after_bytes,
        ..Config::new(&root, name)
    };
    let environment = Environment { network: Arc::new(SimulatedNetwork(node)), ..Environment::default() };
    let keeper = Keeper::start_here(config, environment.clone(), SimulatedStore::open(node)).await?;
    let (data_dir, host) = (root.clone(), name.clone());
    let config = ClusterConfig {
        data_dir,
        name: name.clone(),
        shard: 1,
        host,
        http_port: 8123,
        tcp_port: 9000,
        time_zone: None,
    };
    let cluster = Cluster::start(config, keeper.clone(), environment)?;

    let open_table = async {
        let (definition, created) = (table::definition(name), root.join("created"));
        while !created.exists()
            && let Err(error) = cluster.create_replica(&definition, Duration::from_secs(15)).await
        {
            if error.code != Code::KEEPER_EXCEPTION {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let table = Table::open(&root.join(table::NAME), table::schema(world.settings.clone()))?;
        durable::write_atomic(&created, b"")?;
        let replica = cluster.open_replica(definition, table)?;
        process.replace(Some(Process { runtime: Handle::current(), cluster: cluster.clone(), replica }));
        Ok(cluster.failed().await)
    };
    tokio::select! {
        reason = keeper.failed() => Ok(reason),
        reason = open_table => reason,
    }
}
