//! Both ends of a pipeline of appends: the leader sends without waiting, and the follower answers in order.

use std::io;
use std::pin::pin;

use futures::stream::Fuse;
use futures::{SinkExt, Stream, StreamExt};
use openraft::raft::{AppendEntriesRequest, AppendError, AppendResult, ConflictHint};
use rafthouse_common::peer::Connection;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until};

use super::types::{EntryRecord, LogIdRecord, Raft, Types, VoteRecord};
use crate::timing::ANSWER_TIME_MAX;

/// With the cap on an append's size, this bounds what a slow follower holds in memory.
const UNANSWERED_MAX: usize = 32;

type Append = AppendEntriesRequest<Types>;

#[derive(Serialize, Deserialize)]
struct AppendRecord {
    vote: VoteRecord,
    previous: Option<LogIdRecord>,
    committed: Option<LogIdRecord>,
    entries: Vec<EntryRecord>,
}

impl From<Append> for AppendRecord {
    fn from(append: Append) -> Self {
        AppendRecord {
            vote: append.vote.into(),
            previous: append.prev_log_id.map(Into::into),
            committed: append.leader_commit.map(Into::into),
            entries: append.entries.iter().map(Into::into).collect(),
        }
    }
}

impl TryFrom<AppendRecord> for Append {
    type Error = io::Error;

    fn try_from(record: AppendRecord) -> io::Result<Self> {
        Ok(Append {
            vote: record.vote.into(),
            prev_log_id: record.previous.map(Into::into),
            leader_commit: record.committed.map(Into::into),
            entries: record.entries.into_iter().map(TryInto::try_into).collect::<io::Result<_>>()?,
        })
    }
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Synced(Option<LogIdRecord>),
    Conflict { at: LogIdRecord, hint: Option<Vec<LogIdRecord>> },
    HigherVote(VoteRecord),
}

impl From<AppendResult<Types>> for Answer {
    fn from(result: AppendResult<Types>) -> Self {
        match result {
            Ok(last) => Answer::Synced(last.map(Into::into)),
            Err(AppendError::Conflict { log_id, hint }) => {
                let hint = hint.map(|hint| hint.log_ids.into_iter().map(Into::into).collect());
                Answer::Conflict { at: log_id.into(), hint }
            }
            Err(AppendError::HigherVote(vote)) => Answer::HigherVote(vote.into()),
        }
    }
}

impl From<Answer> for AppendResult<Types> {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Synced(last) => Ok(last.map(Into::into)),
            Answer::Conflict { at, hint } => {
                let hint = hint.map(|ids| ConflictHint::new(ids.into_iter().map(Into::into).collect()));
                Err(AppendError::Conflict { log_id: at.into(), hint })
            }
            Answer::HigherVote(vote) => Err(AppendError::HigherVote(vote.into())),
        }
    }
}

/// The leader's end.
pub(super) struct Pipeline {
    connection: Connection,
    unanswered: usize,
    /// When the next answer is overdue, if one is owed.
    deadline: Instant,
    /// The follower answers nothing after a rejection.
    has_failed: bool,
}

impl Pipeline {
    pub fn new(connection: Connection) -> Pipeline {
        Pipeline { connection, unanswered: 0, deadline: Instant::now(), has_failed: false }
    }

    /// Whether the next answer would belong to the next append.
    pub fn is_reusable(&self) -> bool {
        self.unanswered == 0 && !self.has_failed
    }

    /// The answers to `appends`, up to the first that is not a success.
    pub fn send<S>(&mut self, appends: S) -> impl Stream<Item = io::Result<AppendResult<Types>>>
    where
        S: Stream<Item = Append> + Unpin,
    {
        futures::stream::unfold((self, appends.fuse()), |(pipeline, mut appends)| async move {
            let answer = pipeline.next_answer(&mut appends).await.transpose()?;
            pipeline.has_failed = !matches!(answer, Ok(Ok(_)));
            Some((answer, (pipeline, appends)))
        })
    }

    async fn next_answer<S>(&mut self, appends: &mut Fuse<S>) -> io::Result<Option<AppendResult<Types>>>
    where
        S: Stream<Item = Append> + Unpin,
    {
        let Connection { reader, writer } = &mut self.connection;
        while !self.has_failed && (self.unanswered > 0 || !appends.is_done()) {
            tokio::select! {
                biased;
                append = appends.next(), if !appends.is_done() && self.unanswered < UNANSWERED_MAX => {
                    let Some(append) = append else { continue };
                    writer.queue(&AppendRecord::from(append))?;
                    if self.unanswered == 0 {
                        self.deadline = Instant::now() + ANSWER_TIME_MAX;
                    }
                    self.unanswered += 1;
                }
                flushed = writer.flush(), if writer.queued_size() > 0 => flushed?,
                answer = reader.receive::<Answer>() => {
                    let answer = answer?;
                    self.unanswered = self.unanswered.checked_sub(1).ok_or(io::ErrorKind::InvalidData)?;
                    self.deadline = Instant::now() + ANSWER_TIME_MAX;
                    return Ok(Some(answer.into()));
                }
                () = sleep_until(self.deadline), if self.unanswered > 0 => return Err(io::ErrorKind::TimedOut.into()),
            }
        }
        Ok(None)
    }
}

/// The follower's end. It lasts until the leader hangs up, so that a rejection is never lost to a reset.
pub(crate) async fn serve(raft: &Raft, Connection { mut reader, mut writer }: Connection) -> io::Result<()> {
    let (mut sender, appends) = futures::channel::mpsc::channel(UNANSWERED_MAX);
    let receiving = async {
        loop {
            let append = Append::try_from(reader.receive::<AppendRecord>().await?)?;
            // Raft takes no more after a rejection.
            let _ = sender.feed(append).await;
        }
    };
    let answering = async {
        let mut bursts = pin!(raft.stream_append(appends).ready_chunks(UNANSWERED_MAX));
        while let Some(results) = bursts.next().await {
            for result in results {
                writer.queue(&Answer::from(result.map_err(io::Error::other)?))?;
            }
            writer.flush().await?;
        }
        Ok::<(), io::Error>(())
    };
    futures::future::try_join(receiving, answering).await.map(|((), ())| ())
}
