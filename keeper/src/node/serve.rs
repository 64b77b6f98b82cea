//! Answers other keepers.

use std::io;
use std::sync::Arc;

use rafthouse_common::peer::Connection;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{Node, link};
use crate::peer::{Admission, Call, Hello};
use crate::raft::appends;
use crate::raft::machine::{Snapshot, SnapshotData, load, read_meta};
use crate::raft::types::VoteRecord;
use crate::status::{ClusterId, NodeId};
use crate::timing::{ANSWER_TIME_MAX, TRANSFER_IDLE_MAX};

pub(super) async fn accept(node: Arc<Node>, mut incoming: mpsc::Receiver<Connection>) -> io::Result<()> {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(ended) = connections.join_next() => {
                if let Err(error) = ended? {
                    tracing::debug!(%error, "a peer's connection has ended");
                }
            }
            connection = incoming.recv() => match connection {
                Some(connection) => drop(connections.spawn(serve(node.clone(), connection))),
                None => return Ok(()),
            },
        }
    }
}

async fn serve(node: Arc<Node>, mut connection: Connection) -> io::Result<()> {
    match timeout(ANSWER_TIME_MAX, connection.reader.receive()).await?? {
        Hello::Inquire => connection.writer.send(&node.card()).await,
        Hello::Apply(applicant) => {
            let own = node.card();
            if applicant.cluster.is_none() || applicant.cluster == own.cluster {
                *node.applicant.lock() = Some(applicant);
            }
            connection.writer.send(&own).await
        }
        Hello::Member { cluster, to, call } => {
            let admission = admit(&node, cluster, to).await?;
            connection.writer.send(&admission).await?;
            admission.map_err(io::Error::other)?;
            answer(&node, call, connection).await
        }
    }
}

async fn admit(node: &Node, cluster: ClusterId, to: NodeId) -> io::Result<Admission> {
    if to != node.monitor.id {
        return Ok(Err("is another node than the member that had this address".into()));
    }
    // A caller that knows this node's id has it in its member list.
    let own = node.identity.settle(cluster, [].into()).await?;
    Ok(if own == cluster { Ok(()) } else { Err("belongs to another cluster".into()) })
}

async fn answer(node: &Node, call: Call, mut connection: Connection) -> io::Result<()> {
    let (raft, Connection { reader, writer }) = (&node.raft, &mut connection);
    match call {
        Call::Appends => appends::serve(raft, connection).await,
        Call::Link => link::serve(node, connection).await,
        Call::Vote(request) => writer.send(&raft.vote(request).await.map_err(io::Error::other)?).await,
        Call::PreVote(request) => writer.send(&raft.pre_vote(request).await.map_err(io::Error::other)?).await,
        Call::Transfer(request) => {
            writer.send(&raft.handle_transfer_leader(request).await.map_err(io::Error::other)?).await
        }
        Call::Snapshot(vote) => {
            // Loaded before Raft hears of it, so that a broken transfer costs only a retry.
            let meta = timeout(TRANSFER_IDLE_MAX, read_meta(reader)).await??;
            let snapshot = Snapshot { meta, snapshot: SnapshotData::Loaded(Box::new(load(reader).await?.0)) };
            let response = raft.install_full_snapshot(vote.into(), snapshot).await.map_err(io::Error::other)?;
            writer.send(&VoteRecord::from(response.vote)).await
        }
    }
}
