//! Raft's calls to other members.

use std::io;
use std::sync::atomic::Ordering;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::v2::RaftNetworkV2;
use openraft::network::{RPCOption, RaftNetworkFactory};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse, VoteRequest,
    VoteResponse,
};
use rafthouse_common::peer::Connection;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::appends::Pipeline;
use super::machine::{Snapshot, SnapshotData, encode_meta};
use super::pace::is_spare;
use super::types::{MemberRecord, Types, Vote, VoteRecord};
use crate::peer::{Call, Dialer};
use crate::state::image;
use crate::status::NodeId;
use crate::timing::{ANSWER_TIME_MAX, INSTALL_TIME_MAX, TRANSFER_IDLE_MAX};

type Called<T> = Result<T, RPCError<Types>>;

fn unreachable(error: io::Error) -> RPCError<Types> {
    Unreachable::new(&error).into()
}

impl RaftNetworkFactory<Types> for Dialer {
    type Network = Remote;

    async fn new_client(&mut self, id: NodeId, record: &MemberRecord) -> Remote {
        Remote { dialer: self.clone(), id, address: record.peer_address.clone(), pipeline: None }
    }
}

/// Raft keeps one for a member's entries and one for its heartbeats, so that neither waits for the other.
pub(crate) struct Remote {
    dialer: Dialer,
    id: NodeId,
    address: String,
    pipeline: Option<Pipeline>,
}

impl Remote {
    async fn open(&self, call: Call) -> io::Result<Connection> {
        self.dialer.call(&self.address, self.id, call).await
    }

    async fn ask<T: DeserializeOwned>(&self, call: Call) -> Called<T> {
        let answer = async { timeout(ANSWER_TIME_MAX, self.open(call).await?.reader.receive()).await? };
        answer.await.map_err(unreachable)
    }

    async fn send_snapshot(&self, vote: Vote, snapshot: Snapshot) -> io::Result<Vote> {
        let SnapshotData::Frames(mut frames) = snapshot.snapshot else {
            return Err(io::Error::other("only a stored snapshot can be sent"));
        };
        let Connection { mut reader, mut writer } = self.open(Call::Snapshot(vote.into())).await?;
        writer.queue_bytes(&encode_meta(&snapshot.meta))?;
        let mut has_ended = false;
        loop {
            // The tree in memory is whole, so a damaged file is simply saved anew.
            let save_anew = |_: &io::Error| self.dialer.wants_snapshot.store(true, Ordering::Relaxed);
            let chunk = match frames.receive_bytes().await {
                Ok(chunk) if chunk.is_empty() && !has_ended => Err(io::Error::other("the snapshot has lost its end")),
                received => received,
            };
            let chunk = chunk.inspect_err(save_anew)?;
            has_ended = image::is_end(&chunk);
            writer.queue_bytes(&chunk)?;
            timeout(TRANSFER_IDLE_MAX, writer.flush()).await??;
            if chunk.is_empty() {
                break;
            }
        }
        // A receiver that loses power closes nothing, so only its silence tells.
        let installed = async {
            loop {
                if let Some(vote) = timeout(TRANSFER_IDLE_MAX, reader.receive::<Option<VoteRecord>>()).await?? {
                    return Ok(vote.into());
                }
            }
        };
        timeout(INSTALL_TIME_MAX, installed).await?
    }
}

impl RaftNetworkV2<Types> for Remote {
    type SnapshotData = SnapshotData;

    async fn append_entries(
        &mut self,
        append: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Called<AppendResult<Types>> {
        let mut answers = self.stream_append(futures::stream::iter([append]), option).await?;
        answers.next().await.unwrap_or_else(|| Err(unreachable(io::ErrorKind::UnexpectedEof.into())))
    }

    fn stream_append<'s, S>(
        &'s mut self,
        appends: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Called<BoxStream<'s, Called<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        Box::pin(async move {
            let pipeline = match self.pipeline.take().filter(Pipeline::is_reusable) {
                Some(pipeline) => pipeline,
                None => Pipeline::new(self.open(Call::Appends).await.map_err(unreachable)?),
            };
            let (id, metrics) = (self.id, self.dialer.metrics.get());
            let is_spare = move |origin| metrics.is_some_and(|it| is_spare(&it.borrow_watched(), id, origin));
            Ok(self.pipeline.insert(pipeline).send(appends, id, is_spare).map_err(unreachable).boxed())
        })
    }

    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Called<VoteResponse<Types>> {
        self.ask(Call::Vote(request)).await
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Called<VoteResponse<Types>> {
        self.ask(Call::PreVote(request)).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Called<TransferLeaderResponse<Types>> {
        self.ask(Call::Transfer(request)).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            vote = self.send_snapshot(vote, snapshot) => {
                vote.map(SnapshotResponse::new).map_err(|error| Unreachable::new(&error).into())
            }
        }
    }
}
