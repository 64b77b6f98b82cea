//! What all tables of this process share.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use rafthouse_common::clock::{Clock, SystemClock};
use rafthouse_functions::Context;
use rafthouse_mergetree::{Cancelled, Decisions, Disks, MergePool};
use rafthouse_replication::Cluster;
use rafthouse_types::{Error, Result, TimeZone, error};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// The ClickHouse release whose behaviour we follow. Clients choose features by it.
pub const CLICKHOUSE_VERSION: &str = "25.8.1.1";

/// The one user, who has no password.
pub const USER: &str = "default";

/// How long a statement about a cluster waits for the keeper's quorum.
pub const KEEPER_TIMEOUT: Duration = Duration::from_secs(10);

/// Where the commits over several tables are decided, inside the data directory.
const DECISIONS_DIR: &str = "commits";

pub struct Node {
    pub cluster: Arc<Cluster>,
    pub disks: Arc<Disks>,
    /// Merges the parts of unreplicated tables, and moves those of all.
    pub merges: MergePool,
    /// Commits to several unreplicated tables at once.
    pub decisions: Arc<Decisions>,
    pub cores: usize,
    pub stopping: CancellationToken,
    pub shard_bytes_received: AtomicU64,
    macros: BTreeMap<String, String>,
    started: Instant,
}

impl Node {
    pub fn new(cluster: Arc<Cluster>, disks: Arc<Disks>, mut macros: BTreeMap<String, String>) -> Result<Self> {
        macros.extend([("replica".into(), cluster.name().into()), ("shard".into(), cluster.shard().to_string())]);
        let cores = available_parallelism().map_or(1, NonZero::get);
        Ok(Self {
            cluster,
            merges: MergePool::start(cores.div_ceil(2).max(2))?,
            decisions: Arc::new(Decisions::open(disks.all[0].path.join(DECISIONS_DIR))?),
            disks,
            cores,
            stopping: CancellationToken::new(),
            shard_bytes_received: AtomicU64::new(0),
            macros,
            started: Instant::now(),
        })
    }

    pub fn check_running(&self) -> Result<()> {
        if self.stopping.is_cancelled() { Err(shutting_down()) } else { Ok(()) }
    }

    /// The macros that are the same for all tables, with their values.
    pub fn macros(&self) -> BTreeMap<String, String> {
        self.macros.clone()
    }

    pub fn expand_macros(&self, template: &str) -> Result<String> {
        crate::storage::expand_macros(template, &self.macros)
    }

    /// What functions see of a statement that starts now.
    pub fn context(&self, database: &str) -> Result<Context> {
        let now_ms = SystemClock.now_ms();
        Ok(Context {
            plain_type_names: false,
            time_zone: TimeZone::parse(&self.cluster.time_zone())?,
            now: (now_ms / 1000) as u32,
            nanosecond: (now_ms % 1000) as u32 * 1_000_000,
            uptime_seconds: self.started.elapsed().as_secs() as u32,
            user: "default".into(),
            query_id: String::new(),
            database: database.into(),
            host_name: self.cluster.name().into(),
            macros: self.macros(),
            version: CLICKHOUSE_VERSION.into(),
        })
    }
}

pub fn shutting_down() -> Error {
    error!(ABORTED, "The server is shutting down")
}

/// Lets blocking work wait for the keeper or for other nodes.
pub fn until_cancelled<T>(cancelled: Cancelled, work: impl Future<Output = Result<T>>) -> Result<T> {
    let given_up = async {
        while !cancelled() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    Handle::current().block_on(async {
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = given_up => Err(error!(ABORTED, "The statement was cancelled")),
        }
    })
}

/// Runs file operations and long computations off the async threads. `work` ends even if the future is dropped.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| error!(LOGICAL_ERROR, "A task failed: {cause}"))?
}
