//! Real nodes on loopback, with the means to harm them. It touches only its own processes, files and mounts.

mod clock;
mod disk;
mod health;
mod launch;
mod network;
mod ports;
mod process;
mod sockets;

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::try_join_all;

pub use self::clock::{Clock, find_libfaketime};
pub use self::disk::{Disk, make_mounts_private};
pub use self::network::{Link, Links};
use self::network::{Network, Proxy};
use self::ports::PortBlock;
pub use self::ports::Ports;
use self::process::Process;
use crate::catalog::{System, node_name};
use crate::clients::PATIENCE;

/// The nodes that clients use.
pub const FOUNDERS: usize = 3;
/// With those that join for a while.
pub const NODES_MAX: usize = 5;

pub struct Options {
    pub system: System,
    /// The rafthouse binary, or ZooKeeper's jar.
    pub program: PathBuf,
    /// An absolute path without links, for the nodes' data and logs.
    pub folder: PathBuf,
    pub has_own_disks: bool,
    pub has_movable_clocks: bool,
}

struct Running {
    process: Process,
    /// They close with the process, so that peers find a dead node's port closed.
    proxies: Vec<Proxy>,
}

pub struct Cluster {
    running: RefCell<[Option<Running>; NODES_MAX]>,
    disks: Vec<Arc<Disk>>,
    pub network: Arc<Network>,
    block: PortBlock,
    options: Options,
}

impl Cluster {
    /// Starts no node.
    pub fn new(options: Options) -> Result<Cluster> {
        let (running, network, block) = (RefCell::default(), Arc::default(), PortBlock::reserve()?);
        let mut cluster = Cluster { running, disks: Vec::new(), network, block, options };
        for node in 0..FOUNDERS {
            fs::create_dir(cluster.home(node))?;
            if cluster.options.has_own_disks {
                cluster.disks.push(Arc::new(Disk::create(&cluster.home(node))?));
            }
        }
        Ok(cluster)
    }

    pub fn ports(&self, node: usize) -> Ports {
        self.block.of(node)
    }

    fn home(&self, node: usize) -> PathBuf {
        self.options.folder.join(node_name(node))
    }

    pub fn data_dir(&self, node: usize) -> PathBuf {
        self.home(node).join("data")
    }

    /// Beside the node's disk, where no fault reaches it.
    fn file(&self, node: usize, extension: &str) -> PathBuf {
        self.home(node).with_extension(extension)
    }

    /// Works on the node's own disk without stalling the clients.
    pub async fn on_disk<T: Send + 'static>(&self, node: usize, work: fn(&Disk) -> Result<T>) -> Result<T> {
        let disk = self.disks.get(node).context("the node has no disk of its own")?.clone();
        tokio::task::spawn_blocking(move || work(&disk)).await?
    }

    /// Starts those of `nodes` that are not running.
    pub async fn start(&self, nodes: &[usize]) -> Result<()> {
        for &node in nodes {
            if !self.signal(node, 0) {
                self.kill(&[node]).await?;
                self.start_with(node, self.options.has_movable_clocks.then_some(Clock::Offset(0))).await?;
            }
        }
        Ok(())
    }

    pub async fn start_with(&self, node: usize, clock: Option<Clock>) -> Result<()> {
        let mut command = self.command(node)?;
        if let Some(clock) = clock {
            clock.impose(&mut command, &self.file(node, "clock"))?;
        }
        let proxies =
            try_join_all(self.peer_ports(node).into_iter().map(|port| self.network.proxy(node, port))).await?;
        let process = Process::start(command, &self.file(node, "log"), clock.is_some())?;
        self.network.set_process(node, Some(process.pid()));
        self.running.borrow_mut()[node] = Some(Running { process, proxies });
        Ok(())
    }

    pub fn move_clock(&self, node: usize, seconds: i64) -> Result<()> {
        Clock::Offset(seconds).write(&self.file(node, "clock"))
    }

    /// Tells whether the node was running.
    pub fn signal(&self, node: usize, signal: libc::c_int) -> bool {
        self.running.borrow_mut()[node].as_mut().is_some_and(|it| it.process.signal(signal))
    }

    pub async fn kill(&self, nodes: &[usize]) -> Result<bool> {
        self.end(nodes, libc::SIGKILL).await
    }

    /// Signals all before waiting for any, so that none has time to react. Tells whether all were running.
    pub async fn end(&self, nodes: &[usize], signal: libc::c_int) -> Result<bool> {
        if let Some(exit) = nodes.iter().filter(|node| **node < FOUNDERS).find_map(|node| self.exit_of(*node)) {
            anyhow::bail!(exit);
        }
        self.end_any(nodes, signal).await
    }

    async fn end_any(&self, nodes: &[usize], signal: libc::c_int) -> Result<bool> {
        let signalled = nodes.iter().filter(|node| self.signal(**node, signal)).count();
        for &node in nodes {
            let Some(Running { mut process, proxies }) = self.running.borrow_mut()[node].take() else { continue };
            let exit = tokio::time::timeout(PATIENCE, process.wait()).await;
            exit.with_context(|| format!("{} does not stop on signal {signal}", node_name(node)))??;
            self.network.set_process(node, None);
            for proxy in proxies {
                proxy.abort();
                let _cancelled = proxy.await;
            }
        }
        Ok(signalled == nodes.len())
    }

    /// Describes the exit of a node that nobody stopped.
    pub fn exit_of(&self, node: usize) -> Option<String> {
        let status = self.running.borrow_mut()[node].as_mut()?.process.exit_status()?;
        let log = self.log(node);
        let last_words = log.lines().last().unwrap_or_default();
        Some(format!("{} stopped by itself ({status}): {last_words}", node_name(node)))
    }

    /// The first panic in each node's log.
    pub fn panics(&self) -> Vec<String> {
        let panic_of = |node| {
            let log = self.log(node);
            let lines: Vec<_> = log.lines().skip_while(|line| !line.contains("panicked at")).take(2).collect();
            (!lines.is_empty()).then(|| format!("{} panicked: {}", node_name(node), lines.join(" ")))
        };
        (0..NODES_MAX).filter_map(panic_of).collect()
    }

    fn log(&self, node: usize) -> String {
        String::from_utf8_lossy(&fs::read(self.file(node, "log")).unwrap_or_default()).into()
    }

    /// Kills the nodes and unmounts their disks. Gives the paths that hold their data.
    pub async fn shut_down(self) -> Result<Vec<PathBuf>> {
        let nodes: Vec<_> = (0..NODES_MAX).collect();
        self.end_any(&nodes, libc::SIGKILL).await?;
        let paths = nodes.iter().flat_map(|node| [self.home(*node), self.file(*node, "img")]);
        Ok(paths.filter(|path| path.exists()).collect())
    }
}
