//! Waiting for the keeper, which by itself never gives up.

use std::time::Duration;

use rafthouse_types::{Error, Result, error};

/// The pause before background work that failed is tried again.
pub const RETRY_DELAY: Duration = Duration::from_millis(200);

pub fn keeper_error(error: rafthouse_keeper::Error) -> Error {
    error!(KEEPER_EXCEPTION, "Keeper request failed: {error}")
}

/// Bounds work that needs nothing but the keeper.
pub async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| {
        Err(error!(KEEPER_EXCEPTION, "The keeper had no quorum for {timeout:?}: a majority of its voters must be up"))
    })
}

/// Whether a transaction failed because the tree had changed since it was read, so that reading again will help.
pub fn lost_race(error: &rafthouse_keeper::Error) -> bool {
    use rafthouse_keeper::{Code, Error};
    matches!(error, Error::SessionExpired | Error::Failed { code: Code::BadVersion, .. })
}

/// When a timeout that starts now ends. Users may ask for more than a clock can hold.
pub fn deadline(timeout: Duration) -> tokio::time::Instant {
    const A_YEAR: Duration = Duration::from_secs(365 * 86_400);
    tokio::time::Instant::now() + timeout.min(A_YEAR)
}
