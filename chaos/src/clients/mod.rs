//! Clients for the cluster's two protocols. Neither retries, so every failure is seen.

pub mod http;
pub mod keeper;

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Why a request has no reply.
#[derive(Debug)]
pub enum Failure {
    /// It certainly changed nothing.
    Refused(String),
    Unknown(String),
}

pub type Answer<T> = Result<T, Failure>;

impl Failure {
    pub fn unexpected(what: impl std::fmt::Debug) -> Failure {
        Failure::Unknown(format!("unexpected answer: {what:?}"))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (Failure::Refused(reason) | Failure::Unknown(reason)) = self;
        f.write_str(reason)
    }
}

impl std::error::Error for Failure {}

/// How long a client waits for one answer under load.
pub const ANSWER_TIME_MAX: Duration = Duration::from_secs(4);
/// How long a cluster without faults gets for anything. It only bounds how long a failure takes to show.
pub const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub async fn within<T>(limit: Duration, request: impl Future<Output = Answer<T>>) -> Answer<T> {
    tokio::time::timeout(limit, request).await.unwrap_or_else(|_| Err(Failure::Unknown("no answer in time".into())))
}

/// Repeats `attempt` until it succeeds. After [`PATIENCE`] it gives the last error.
pub async fn patiently<T>(mut attempt: impl AsyncFnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(POLL_INTERVAL).await,
            result => return result,
        }
    }
}
