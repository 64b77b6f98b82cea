//! Sessions of in-process callers.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::local::Shared;
use crate::op::{Committed, Op, SessionId};
use crate::state::{Done, Request, validate};

/// Owns ephemeral nodes and orders transactions. It keeps itself alive, and outlives changes of leader.
/// No ACL applies to it. Cheap to clone. Dropping the last clone closes it.
#[derive(Clone)]
pub struct Session(Arc<Held>);

struct Held {
    shared: Arc<Shared>,
    id: SessionId,
    ended: CancellationToken,
}

impl Session {
    pub(crate) async fn open(shared: &Arc<Shared>, timeout: Duration) -> Result<Session> {
        let timeout_ms = timeout.as_millis().try_into().unwrap_or(u32::MAX);
        let id = shared.submit(&Request::OpenSession { timeout_ms, password: None, address: None }).await?.zxid();
        let ended = shared.hold_session(id);
        Ok(Session(Arc::new(Held { shared: shared.clone(), id, ended })))
    }

    pub fn id(&self) -> SessionId {
        self.0.id
    }

    /// Runs the ops as one transaction: all of them or none.
    ///
    /// The transaction is queued by this call, after those of earlier calls, and goes ahead even if the future is
    /// dropped. It takes effect at most once, whatever happens to leaders, and the future resolves only after the
    /// local tree shows the outcome.
    pub fn multi(&self, ops: Vec<Op>) -> impl Future<Output = Result<Committed>> + Send + use<> {
        let Held { shared, id, .. } = &*self.0;
        let queued = validate(&ops).map(|()| shared.submit(&Request::Write { session: *id, generation: *id, ops }));
        async move {
            match queued?.await? {
                Done::Committed(committed) => Ok(committed),
                Done::At(_) => Err(Error::OutcomeUnknown),
            }
        }
    }

    /// Whether the local tree shows that the session has ended, or the keeper has stopped.
    /// A node that is cut off learns of an expiry only once it is back.
    pub fn is_expired(&self) -> bool {
        self.0.ended.is_cancelled()
    }

    /// Resolves once [`Session::is_expired`]. Cancel-safe.
    pub async fn expired(&self) {
        self.0.ended.cancelled().await;
    }

    /// Ends the session, after its queued transactions, and deletes its ephemeral nodes.
    pub fn close(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        self.0.close()
    }
}

impl Held {
    fn close(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        self.shared.perform(&Request::CloseSession { session: self.id, generation: None })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.shared.local.lock().held.remove(&self.id);
        if !self.ended.is_cancelled() {
            // Queued by the call. If it is refused, the session times out.
            drop(self.close());
        }
    }
}
