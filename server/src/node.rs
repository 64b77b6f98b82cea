//! Starts a node's parts in order, and stops them in the reverse order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rafthouse_common::durable::{self, DirectoryLock};
use rafthouse_keeper::{Config, Environment, Keeper, Order};
use rafthouse_replication::{Cluster, ClusterConfig};
use rafthouse_sql::{DiskFlags, Disks, Engine};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cli::{LOOPBACK, NodeFlags, TableFlags};
use crate::identity::{self, Identity, Wanted};
use crate::{http, process, tcp};

/// How long a client may pause in the middle of its data. ClickHouse allows 30 s, which a pipeline may exceed.
pub const SILENCE_MAX: Duration = Duration::from_secs(300);

/// How long running requests may take to finish once a stop is asked for.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a stopping leader waits for its successor.
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(2);

/// Closing the session spares the other nodes its timeout, but needs a quorum that may be gone.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Node {
    pub keeper: Keeper,
    /// Absent on a node that runs only its keeper.
    pub tables: Option<Tables>,
}

#[derive(Clone)]
pub struct Tables {
    pub cluster: Arc<Cluster>,
    pub engine: Arc<Engine>,
}

pub async fn run(mut flags: NodeFlags, mut table_flags: Option<TableFlags>) -> Result<()> {
    let stop_requested = process::stop_requested()?;
    let (_lock, identity) = claim_data_dir(&flags, table_flags.as_ref())
        .with_context(|| format!("cannot use the data directory {}", flags.data_dir.display()))?;
    let listener = listen(&mut flags.http_port).await?;
    let mut native_listener = None;
    if let Some(table_flags) = &mut table_flags {
        native_listener = Some(listen(&mut table_flags.tcp_port).await?);
    }
    let http_address = listener.local_addr()?;

    let node = Arc::new(Node::start(flags, table_flags, &identity).await?);
    let (name, keeper, peer) = (&identity.name, node.keeper.client_address(), node.keeper.peer_port().address());
    tracing::info!("{name} listens on http://{http_address}, for ZooKeeper clients on {keeper}, for peers on {peer}");
    let draining = CancellationToken::new();
    let serving = TaskTracker::new();
    serving.spawn(http::serve(listener, node.clone(), draining.clone()));
    if let Some((listener, tables)) = native_listener.zip(node.tables.clone()) {
        tracing::info!("{name} listens for native clients on {}", listener.local_addr()?);
        serving.spawn(tcp::serve(listener, tables, draining.clone()));
    }
    serving.close();

    let outcome = tokio::select! {
        () = stop_requested => Ok(()),
        reason = node.failed() => Err(anyhow!(reason)),
    };
    // With no voter to take over, the node stops all the same.
    let _ = timeout(HAND_OVER_TIMEOUT, node.keeper.order(Order::Yield)).await;
    draining.cancel();
    let _ = timeout(DRAIN_TIMEOUT, serving.wait()).await;
    node.stop().await;
    outcome
}

/// A `port` of 0 becomes the one that the system chose.
async fn listen(port: &mut u16) -> Result<TcpListener> {
    let address = format!("{LOOPBACK}:{port}");
    let listener = TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
    *port = listener.local_addr()?.port();
    Ok(listener)
}

fn claim_data_dir(flags: &NodeFlags, tables: Option<&TableFlags>) -> Result<(DirectoryLock, Identity)> {
    identity::check_is_ours(&flags.data_dir)?;
    durable::create_dir_all(&flags.data_dir)?;
    let lock = DirectoryLock::acquire(&flags.data_dir)?;
    let wanted = Wanted {
        name: flags.name.clone(),
        shard: tables.and_then(|tables| tables.shard),
        is_server: tables.is_some(),
        peer_port: flags.peer_port,
    };
    Ok((lock, Identity::resolve(&flags.data_dir, wanted)?))
}

impl Node {
    async fn start(flags: NodeFlags, tables: Option<TableFlags>, identity: &Identity) -> Result<Self> {
        let environment = Environment::default();
        let config = Config {
            peer_address: format!("{LOOPBACK}:{}", flags.peer_port),
            client_address: format!("{LOOPBACK}:{}", flags.keeper_port),
            advertised_address: flags.advertise,
            peers: flags.peers,
            join: flags.join,
            voters: flags.voters,
            read_only_mode: flags.keeper_read_only_mode,
            allows_reconfig: flags.keeper_reconfig,
            clients_max: process::keeper_clients_max(),
            is_keeper_only: tables.is_none(),
            ..Config::new(flags.data_dir.join(identity::KEEPER_DIR), &identity.name)
        };
        let keeper = Keeper::start(config, environment.clone()).await.context("cannot start the keeper")?;
        // Only now, so that a start that fails on a port in use fixes no name.
        identity.store(&flags.data_dir)?;
        let Some((tables, shard)) = tables.zip(identity.shard) else { return Ok(Self { keeper, tables: None }) };
        let disks = DiskFlags { disks: tables.disk, volumes: tables.volume, policies: tables.storage_policy };
        let disks = Disks::open(&flags.data_dir, &disks).context("cannot use the disks")?;
        let TableFlags { tcp_port, query_memory_mib, time_zone, macros, .. } = tables;
        let (data_dir, name, host) = (flags.data_dir.clone(), identity.name.clone(), LOOPBACK.into());
        let config = ClusterConfig { data_dir, name, shard, host, http_port: flags.http_port, tcp_port, time_zone };
        let cluster = Cluster::start(config, keeper.clone(), environment)?;
        let query_memory = query_memory_mib.map(|mebibytes| (mebibytes as usize) << 20);
        let engine = Engine::open(disks, cluster.clone(), query_memory, macros.into_iter().collect()).await;
        let engine = engine.context("cannot open the tables")?;
        Ok(Self { keeper, tables: Some(Tables { cluster, engine }) })
    }

    /// What keeps the node from taking writes, if anything does.
    pub fn unready(&self) -> Option<String> {
        let status = self.keeper.status();
        if !status.has_quorum {
            return Some(status.waiting_for.unwrap_or_else(|| "the keeper has no quorum".into()));
        }
        let cluster = &self.tables.as_ref()?.cluster;
        if !cluster.is_registered() {
            return Some("the node is not yet registered in the cluster".into());
        }
        // Until then a name may stand for a table that the cluster has truncated, replaced or dropped.
        (!cluster.has_caught_up_with_ddl())
            .then(|| "the node is running the ON CLUSTER statements that it missed".into())
    }

    async fn failed(&self) -> String {
        let Some(Tables { cluster, .. }) = &self.tables else { return self.keeper.failed().await };
        tokio::select! {
            reason = self.keeper.failed() => reason,
            reason = cluster.failed() => reason,
        }
    }

    async fn stop(&self) {
        if let Some(Tables { cluster, engine }) = &self.tables {
            engine.shutdown().await;
            let _ = timeout(FAREWELL_TIMEOUT, cluster.shutdown().await).await;
        }
        self.keeper.shutdown().await;
    }
}
