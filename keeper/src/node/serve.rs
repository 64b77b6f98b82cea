//! Answers other keepers.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rafthouse_common::peer::Connection;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::survey::SUPERSEDED;
use super::{Node, link};
use crate::order::Roll;
use crate::peer::{Admission, Call, Caller, Card, Hello};
use crate::raft::appends;
use crate::raft::machine::{Snapshot, SnapshotData, load, read_meta};
use crate::raft::types::VoteRecord;
use crate::status::NodeId;
use crate::timing::{ANSWER_TIME_MAX, TRANSFER_IDLE_MAX};
use futures::future::join_all;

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
                node.applicants.lock().insert(applicant.id, *applicant);
            }
            connection.writer.send(&own).await
        }
        Hello::CallRoll => connection.writer.send(&call_roll(&node).await).await,
        Hello::Order(order) => connection.writer.send(&node.monitor.order(order).await).await,
        Hello::Member { caller, to, call } => {
            let admission = admit(&node, &caller, to, &call).await?;
            connection.writer.send(&admission).await?;
            admission.map_err(io::Error::other)?;
            answer(&node, call, connection).await
        }
    }
}

async fn call_roll(node: &Node) -> Roll {
    let (status, cluster) = (node.monitor.status(), node.identity.cluster.get().copied());
    let call = |member: crate::Member| async move {
        let is_member = |card: &Card| card.id == member.id && card.cluster == cluster;
        let card = node.dialer.ask(&member.peer_address, &Hello::Inquire).await.ok().filter(is_member);
        (member, card.map(|card| card.log_end))
    };
    let leader = status.leader.filter(|_| status.has_quorum);
    Roll { leader, members: join_all(status.members.into_iter().map(call)).await }
}

async fn admit(node: &Node, caller: &Caller, to: NodeId, call: &Call) -> io::Result<Admission> {
    if to != node.monitor.id {
        node.is_missed.store(true, Ordering::Relaxed);
        return Ok(Err("is another node than the member that had this address".into()));
    }
    // A caller that knows this node's id has it in its member list.
    let own = node.identity.settle(caller.cluster, [].into()).await;
    let own = own.inspect_err(|error| node.shared.fail(error.to_string()))?;
    if own != caller.cluster {
        if caller.replaced.contains(&own) {
            node.shared.fail(SUPERSEDED.into());
        }
        return Ok(Err("belongs to another cluster".into()));
    }
    // Only a leader of a later term could have shortened the log.
    let both = node.found.lock().zip(caller.acknowledged);
    if both.is_some_and(|(found, acknowledged)| found.term <= acknowledged.term && found.end < acknowledged.end) {
        node.condemn("the keeper's log lacks entries that it had acknowledged").await?;
        return Ok(Err("has lost entries".into()));
    }
    if matches!(call, Call::Appends | Call::Snapshot(_)) {
        *node.found.lock() = None;
    }
    Ok(Ok(()))
}

async fn answer(node: &Node, call: Call, mut connection: Connection) -> io::Result<()> {
    let (raft, Connection { reader, writer }) = (&node.raft, &mut connection);
    match call {
        Call::Appends => appends::serve(raft, connection).await,
        Call::Order(order) => tokio::select! {
            verdict = node.monitor.obey(order) => writer.send(&verdict).await,
            // The caller has given up.
            _ = reader.receive_bytes() => Ok(()),
        },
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
            let mut installed = pin!(raft.install_full_snapshot(vote.into(), snapshot));
            loop {
                match timeout(ANSWER_TIME_MAX, &mut installed).await {
                    Ok(done) => {
                        return writer.send(&Some(VoteRecord::from(done.map_err(io::Error::other)?.vote))).await;
                    }
                    Err(_) => writer.send(&None::<VoteRecord>).await?,
                }
            }
        }
    }
}
