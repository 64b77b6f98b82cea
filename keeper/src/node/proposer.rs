//! Puts commands into this node's log, and notices when one does not get there.

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use openraft::impls::ProgressResponder;

use super::Node;
use crate::state::{Command, Proposal};

pub(super) struct Proposer<'a> {
    node: &'a Node,
    /// Each tells whether its command was committed.
    open: FuturesUnordered<BoxFuture<'static, bool>>,
}

impl<'a> Proposer<'a> {
    pub fn new(node: &'a Node) -> Self {
        Proposer { node, open: FuturesUnordered::new() }
    }

    /// Returns once the command is queued, behind those of earlier calls.
    pub async fn propose(&mut self, command: Command) {
        let proposal = Proposal { time_ms: self.node.environment.clock.now_ms(), command };
        let (responder, result) = ProgressResponder::complete_only();
        // A Raft that has stopped drops the responder, which counts as a refusal.
        let _ = self.node.raft.client_write_ff(proposal, Some(responder)).await;
        self.open.push(result.map(|result| matches!(result, Ok(Ok(_)))).boxed());
    }

    /// Resolves when a command has been refused or discarded. Cancel-safe.
    pub async fn refused(&mut self) {
        while let Some(is_committed) = self.open.next().await {
            if !is_committed {
                return;
            }
        }
        std::future::pending().await
    }
}
