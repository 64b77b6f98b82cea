//! This node's place in the cluster: its keeper session, its registration, and the replicas that it holds.

pub(crate) mod members;
mod retirement;
mod session;
mod tables;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rafthouse_common::peer::Service;
use rafthouse_keeper::{Environment, Keeper, Session};
use rafthouse_types::Result;
use tokio::sync::{Notify, watch};

pub use self::members::Member;
pub use self::tables::ReplicaDefinition;
pub(crate) use self::tables::removal;
use crate::layout::check_name;
use crate::replica::{MergeSlots, Replica};
use crate::tasks::Tasks;
use crate::transport::{self, Links};

const TIME_ZONE: &str = "/rafthouse/time_zone";
const DEFAULT_TIME_ZONE: &str = "UTC";

#[derive(Clone, Debug)]
pub struct ClusterConfig {
    /// Holds this node's position in the DDL queue.
    pub data_dir: PathBuf,
    pub name: String,
    pub shard: u32,
    pub host: String,
    pub http_port: u16,
    pub tcp_port: u16,
    /// The zone of a new cluster. A node whose cluster has another one stops.
    pub time_zone: Option<String>,
}

pub struct Cluster {
    pub(crate) config: ClusterConfig,
    pub(crate) environment: Environment,
    pub(crate) links: Links,
    pub(crate) shard_links: Links,
    pub(crate) merge_slots: MergeSlots,
    pub(crate) tasks: Tasks,
    pub(crate) ddl_caught_up: AtomicBool,
    pub(crate) adoptions: Notify,
    has_been_registered: AtomicBool,
    keeper: Keeper,
    /// Present while this node is registered.
    session: watch::Sender<Option<Session>>,
    failure: watch::Sender<Option<String>>,
    /// By the replica's path.
    replicas: Mutex<HashMap<String, Arc<Replica>>>,
}

impl Cluster {
    /// Returns at once, and joins in the background. All background work runs on the current runtime.
    pub fn start(config: ClusterConfig, keeper: Keeper, environment: Environment) -> Result<Arc<Self>> {
        check_name("node", &config.name)?;
        let connections = keeper.peer_port().serve(Service::Parts);
        let cluster = Arc::new(Self {
            config,
            links: Links::new(environment.network.clone(), Service::Parts),
            shard_links: Links::new(environment.network.clone(), Service::Shards),
            environment,
            merge_slots: MergeSlots::default(),
            tasks: Tasks::default(),
            ddl_caught_up: AtomicBool::new(false),
            adoptions: Notify::new(),
            has_been_registered: AtomicBool::new(false),
            keeper,
            session: watch::Sender::new(None),
            failure: watch::Sender::new(None),
            replicas: Mutex::default(),
        });
        cluster.tasks.spawn(session::keep(cluster.clone()));
        cluster.tasks.spawn(retirement::run(cluster.clone()));
        cluster.tasks.spawn(transport::serve(cluster.clone(), connections));
        Ok(cluster)
    }

    /// The `{replica}` macro.
    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// The `{shard}` macro.
    pub fn shard(&self) -> u32 {
        self.config.shard
    }

    pub fn keeper(&self) -> &Keeper {
        &self.keeper
    }

    /// The IANA name of the cluster's one time zone.
    pub fn time_zone(&self) -> String {
        match self.keeper.tree().get(TIME_ZONE) {
            Some((zone, _)) => String::from_utf8_lossy(zone).into_owned(),
            None => self.config.time_zone.as_deref().unwrap_or(DEFAULT_TIME_ZONE).to_owned(),
        }
    }

    /// The server nodes, by shard and then by name: the cluster `default`.
    pub fn members(&self) -> Vec<Member> {
        members::list(&self.keeper.tree())
    }

    /// Whether this node is registered under a session that has not been seen to end.
    pub fn is_registered(&self) -> bool {
        self.session.borrow().as_ref().is_some_and(|session| !session.is_expired())
    }

    /// Resolves, with the reason, if this node cannot be a member as it is configured. The process should then exit.
    pub async fn failed(&self) -> String {
        let mut failure = self.failure.subscribe();
        let reason = failure.wait_for(Option::is_some).await.expect("the sender is ours");
        reason.clone().unwrap_or_default()
    }

    pub fn replicas(&self) -> Vec<Arc<Replica>> {
        self.replicas.lock().values().cloned().collect()
    }

    /// Resolves once some replica has adopted a revision of its table since the last call. For one caller.
    pub async fn adoption(&self) {
        self.adoptions.notified().await;
    }

    /// Stops all background work and queues the end of the session, so that others need not wait for it to expire.
    /// The future that is returned waits for that end, which needs a quorum.
    pub async fn shutdown(&self) -> impl Future<Output = ()> + use<> {
        futures::future::join_all(self.replicas().iter().map(|replica| replica.close())).await;
        self.tasks.stop().await;
        let closing = self.session.send_replace(None).map(|session| session.close());
        async move {
            if let Some(closing) = closing {
                // If this fails the session expires.
                let _ = closing.await;
            }
        }
    }

    /// From then on, the local tree has all that was committed before this process started.
    pub(crate) fn has_been_registered(&self) -> bool {
        self.has_been_registered.load(Ordering::Acquire)
    }

    /// Waits until this node is registered.
    pub(crate) async fn session(&self) -> Session {
        let mut sessions = self.session.subscribe();
        let live = |session: &Option<Session>| session.as_ref().is_some_and(|session| !session.is_expired());
        let session = sessions.wait_for(live).await.expect("the sender is ours");
        session.clone().expect("a live session is present")
    }

    pub(crate) fn replica(&self, path: &str) -> Option<Arc<Replica>> {
        self.replicas.lock().get(path).cloned()
    }

    pub(crate) fn forget_replica(&self, replica: &Replica) {
        self.replicas.lock().retain(|_, open| !std::ptr::eq(open.as_ref(), replica));
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.environment.clock.now_ms()
    }
}
