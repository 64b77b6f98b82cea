//! A statement's life: it is listed while it runs, may be killed or time out, and is logged when it ends.

mod list;
mod result;

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use rafthouse_types::{Error, Result, error};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

pub use self::list::{Logged, Processes, Running, Tally};
pub use self::result::{ResultLimits, watch_result, weigh_result};
use crate::progress::Progress;
use crate::request::Client;

/// How much of a statement or a comment is kept, as in ClickHouse.
const TEXT_BYTES_MAX: usize = 100_000;

#[derive(Debug)]
pub struct Process {
    pub query_id: String,
    pub client: Client,
    pub started_at: SystemTime,
    pub progress: Arc<Progress>,
    started: Instant,
    description: OnceLock<Description>,
    begun: AtomicBool,
    killed: CancellationToken,
    ended: CancellationToken,
}

/// What is known of a statement once it is parsed.
#[derive(Debug, Default)]
pub struct Description {
    /// Without an insert's data.
    pub query: String,
    /// Such as `Select`. Empty if the statement did not parse.
    pub kind: String,
    pub database: String,
    pub log_comment: String,
    pub is_left_out_of_log: bool,
    /// Zero is no limit.
    pub max_execution_time: Duration,
}

static NOT_YET_PARSED: Description = Description {
    query: String::new(),
    kind: String::new(),
    database: String::new(),
    log_comment: String::new(),
    is_left_out_of_log: false,
    max_execution_time: Duration::ZERO,
};

impl Process {
    pub fn new(query_id: String, client: Client, progress: Arc<Progress>) -> Self {
        Self {
            query_id,
            client,
            started_at: SystemTime::now(),
            progress,
            started: Instant::now(),
            description: OnceLock::new(),
            begun: AtomicBool::new(false),
            killed: CancellationToken::new(),
            ended: CancellationToken::new(),
        }
    }

    /// Only the first call counts.
    pub fn describe(&self, description: Description) {
        let _ = self.description.set(description);
    }

    pub fn description(&self) -> &Description {
        self.description.get().unwrap_or(&NOT_YET_PARSED)
    }

    /// Notes that the statement was found valid, and now reads or writes.
    pub fn begin(&self) {
        self.begun.store(true, Ordering::Relaxed);
    }

    pub fn has_begun(&self) -> bool {
        self.begun.load(Ordering::Relaxed)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// A statement that is already committing ends as it would have.
    pub fn kill(&self) {
        self.killed.cancel();
    }

    pub fn is_killed(&self) -> bool {
        self.killed.is_cancelled()
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Abandons `work` when the statement is killed or its time is up.
    pub async fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.description().max_execution_time;
        let deadline =
            async { if limit.is_zero() { pending().await } else { sleep_until(self.started + limit).await } };
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.killed.cancelled() => Err(cancelled()),
            () = deadline => Err(timed_out(limit)),
        }
    }

    /// For work that blocks, and so cannot be abandoned: why it should stop, if it should.
    pub fn check(&self) -> Result<()> {
        let limit = self.description().max_execution_time;
        if self.is_killed() || self.has_ended() {
            return Err(cancelled());
        }
        if limit.is_zero() || self.elapsed() < limit { Ok(()) } else { Err(timed_out(limit)) }
    }
}

fn timed_out(limit: Duration) -> Error {
    error!(TIMEOUT_EXCEEDED, "Timeout exceeded: max_execution_time is {limit:?}")
}

pub fn cancelled() -> Error {
    error!(QUERY_WAS_CANCELLED, "Query was cancelled")
}

/// The start of a client's bytes, as the system tables show them.
pub fn kept_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(TEXT_BYTES_MAX)]).into_owned()
}

/// Turns a panic into an error of the one statement that met it.
pub async fn without_panic<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(bug()))
}

pub fn bug() -> Error {
    error!(LOGICAL_ERROR, "The query met a bug in rafthouse; the server's log has the details")
}
