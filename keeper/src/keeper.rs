//! The in-process handle of a node.
//!
//! A node runs on one thread, with a second for its log. Every method here may be called from any runtime, and no
//! future gives up by itself while a quorum is missing: callers add their own timeouts.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use rafthouse_common::peer::PeerPort;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::config::{Config, Environment};
use crate::error::Result;
use crate::local::{Shared, Watch};
use crate::node::{Monitor, Node};
use crate::op::SessionId;
use crate::order::Order;
use crate::session::Session;
use crate::state::{Request, Tree};
use crate::status::{Member, Status};
use crate::store::{RocksStore, Store, damage};

/// Cheap to clone. Dropping the last clone stops the node, and blocks until its own thread has ended.
#[derive(Clone)]
pub struct Keeper {
    shared: Arc<Shared>,
    monitor: Arc<Monitor>,
    /// Cancelled once the node has let go of its ports and files.
    finished: CancellationToken,
    _stop: Arc<DropGuard>,
    /// Declared after `_stop`, so that the node has been told to stop before it is waited for.
    _thread: Option<Arc<JoinOnDrop>>,
}

/// RocksDB aborts a process that exits while another thread is still closing a database.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // A panic there has been printed.
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl Keeper {
    /// Starts a node on threads of its own. Returns once its ports are bound and the local tree is restored,
    /// without waiting for a quorum.
    pub async fn start(config: Config, environment: Environment) -> io::Result<Keeper> {
        let (started, starting) = oneshot::channel();
        let finished = CancellationToken::new();
        let finish = finished.clone().drop_guard();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_name("keeper-io").build()?;
        let keeper_finished = finished.clone();
        let thread = std::thread::Builder::new().name("keeper".into()).spawn(move || {
            let _finish = finish;
            // Declared after the guard, so that every task is gone before it fires.
            let runtime = runtime;
            runtime.block_on(async move {
                let keeper = Keeper::start_or_refill(config, environment).await;
                let running = keeper.as_ref().ok().map(|keeper| keeper.finished.clone());
                // If the caller has gone, dropping the handle stops the node.
                let _ = started.send(keeper.map(|keeper| Keeper { finished: keeper_finished, ..keeper }));
                if let Some(running) = running {
                    running.cancelled().await;
                }
            });
        })?;
        let keeper = starting.await.unwrap_or_else(|_| Err(io::Error::other("the keeper panicked while starting")));
        if keeper.is_err() {
            finished.cancelled().await;
        }
        Ok(Keeper { _thread: Some(Arc::new(JoinOnDrop(Some(thread)))), ..keeper? })
    }

    async fn start_or_refill(config: Config, environment: Environment) -> io::Result<Keeper> {
        if config.join.is_none() && !config.peers.is_empty() && config.peers.iter().all(|peer| *peer == config.peers[0])
        {
            return Err(io::Error::other(
                "--peers names one node, so it could not keep a wiped disk from founding a second cluster: \
                 leave it out for a cluster of one, or use --join",
            ));
        }
        let start = async || {
            let store = Arc::new(RocksStore::open(&config.data_dir)?);
            Keeper::start_here(config.clone(), environment.clone(), store).await
        };
        let error = match start().await {
            Err(error) if damage::is_damage(&error) => error,
            started => return started,
        };
        let told = config.peers.iter().chain(&config.join).filter(|address| *address != config.own_address());
        let Some(folder) = damage::set_aside(&config.data_dir, told.cloned().collect())? else {
            let advice = "No other node has a copy, so the files are left in place: restore them from a backup";
            return Err(io::Error::new(error.kind(), format!("{error}. {advice}")));
        };
        tracing::error!("{error}. Its files are now in {}, and it refills from its peers", folder.display());
        start().await
    }

    /// Starts a node on the current runtime and on any store, as a simulation needs. `config.data_dir` is not used.
    pub async fn start_here(config: Config, environment: Environment, store: Arc<dyn Store>) -> io::Result<Keeper> {
        let (node, running) = Node::start(config, environment, store).await?;
        let finished = CancellationToken::new();
        let finish = finished.clone().drop_guard();
        tokio::spawn(async move {
            let _finish = finish;
            running.await;
        });
        Ok(Keeper {
            shared: node.shared.clone(),
            monitor: node.monitor.clone(),
            finished,
            _stop: Arc::new(node.shared.stop.clone().drop_guard()),
            _thread: None,
        })
    }

    /// The peer port, for other services to share.
    pub fn peer_port(&self) -> &PeerPort {
        &self.monitor.peer_port
    }

    /// The address that ZooKeeper clients connect to, with its real port.
    pub fn client_address(&self) -> &str {
        &self.monitor.record.client_address
    }

    pub fn status(&self) -> Status {
        self.monitor.status()
    }

    /// The members as this node knows them, ordered by name. Empty until the cluster is founded or joined.
    pub fn members(&self) -> Vec<Member> {
        self.monitor.members()
    }

    /// Whether a member has this name. After [`Keeper::sync`], a node that is not listed has been removed.
    pub fn lists(&self, name: &str) -> bool {
        self.monitor.lists(name)
    }

    /// Has the leader carry out an order, and gives up after 10 s. An error is the reason, in words for the operator.
    pub async fn order(&self, order: Order) -> Result<(), String> {
        self.monitor.order(order).await
    }

    /// Reads the local tree as it is at one Raft index. It may be stale: see [`Keeper::sync`].
    /// The view costs a lock and no copy, and holds up no write however long it is used.
    pub fn read<T>(&self, read: impl FnOnce(&Tree) -> T) -> T {
        read(&self.tree())
    }

    /// The view that [`Keeper::read`] gives, to keep. It pins the memory of every node changed since.
    pub fn tree(&self) -> Tree {
        self.shared.local.lock().machine.tree().clone()
    }

    /// Resolves once the local tree has all that was committed before this call. Costs a share of one Raft entry.
    pub fn sync(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        self.shared.perform(&Request::Sync)
    }

    /// Watches the data, existence and children of `path`, and if `recursive` all below it. The node need not exist.
    /// Take the watch first and read afterwards, so that no change falls between the two.
    pub fn watch(&self, path: &str, recursive: bool) -> Watch {
        Watch::new(&self.shared, path, recursive)
    }

    /// Opens a session, which expires once the leader has not heard from this node for `timeout`.
    pub async fn open_session(&self, timeout: Duration) -> Result<Session> {
        Session::open(&self.shared, timeout).await
    }

    /// Closes any session, such as this node's previous one. Closing one that has ended is a success.
    pub fn close_session(&self, session: SessionId) -> impl Future<Output = Result<()>> + Send + use<> {
        self.shared.perform(&Request::CloseSession { session, generation: None })
    }

    /// Resolves, with the reason, if the node stops by itself: its storage failed, or it is no member of this cluster.
    /// The process should then exit. Never resolves after a plain [`Keeper::shutdown`].
    pub async fn failed(&self) -> String {
        self.finished.cancelled().await;
        match self.shared.failure.get() {
            Some(reason) => reason.clone(),
            None => std::future::pending().await,
        }
    }

    /// Stops the node, and waits until its ports and files are closed. Waiting requests end as unknown.
    pub async fn shutdown(&self) {
        self.shared.stop.cancel();
        self.finished.cancelled().await;
    }
}
