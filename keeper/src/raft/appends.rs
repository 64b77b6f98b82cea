//! Both ends of a pipeline of appends: the leader sends without waiting, and the follower answers in order.
//!
//! An append that only tells of a commit is a *notice*, and is answered only if it is rejected.

use std::io;
use std::pin::pin;

use futures::stream::Fuse;
use futures::{SinkExt, Stream, StreamExt};
use openraft::raft::{AppendError, AppendResult, ConflictHint};
use rafthouse_common::peer::Connection;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until};

use super::pace::Pace;
use super::types::{Append, EntryRecord, LogIdRecord, Raft, Types, VoteRecord};
use crate::status::NodeId;
use crate::timing::ANSWER_TIME_MAX;

/// With the cap on an append's size, this bounds what a slow follower holds in memory.
const UNANSWERED_MAX: usize = 32;

type Answered = AppendResult<Types>;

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

impl From<Answered> for Answer {
    fn from(result: Answered) -> Self {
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

impl From<Answer> for Answered {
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

/// One of Raft's streams of appends, in which each follows the last.
struct Source<S, F> {
    appends: Fuse<S>,
    pace: Pace,
    is_spare: F,
    /// The first is always answered, since it may be a heartbeat or a probe.
    is_first: bool,
}

impl Pipeline {
    pub fn new(connection: Connection) -> Pipeline {
        Pipeline { connection, unanswered: 0, deadline: Instant::now(), has_failed: false }
    }

    /// Whether the next answer would belong to the next append.
    pub fn is_reusable(&self) -> bool {
        self.unanswered == 0 && !self.has_failed
    }

    /// The answers to `appends`, up to the first that is not a success. One answer may stand for several.
    pub fn send<S, F>(&mut self, appends: S, to: NodeId, is_spare: F) -> impl Stream<Item = io::Result<Answered>>
    where
        S: Stream<Item = Append> + Unpin,
        F: Fn(NodeId) -> bool,
    {
        let source = Source { appends: appends.fuse(), pace: Pace::new(to, Instant::now()), is_spare, is_first: true };
        futures::stream::unfold((self, source), |(pipeline, mut source)| async move {
            let answer = pipeline.next_answer(&mut source).await.transpose()?;
            pipeline.has_failed = !matches!(answer, Ok(Ok(_)));
            Some((answer, (pipeline, source)))
        })
    }

    async fn next_answer<S, F>(&mut self, source: &mut Source<S, F>) -> io::Result<Option<Answered>>
    where
        S: Stream<Item = Append> + Unpin,
        F: Fn(NodeId) -> bool,
    {
        let Source { appends, pace, is_spare, is_first } = source;
        while !self.has_failed && (self.unanswered > 0 || !appends.is_done() || !pace.is_empty()) {
            let Connection { reader, writer } = &mut self.connection;
            let released = tokio::select! {
                biased;
                append = appends.next(), if !appends.is_done() && self.unanswered < UNANSWERED_MAX => {
                    append.into_iter().for_each(|append| pace.hold(append, &*is_spare));
                    pace.take_urgent()
                }
                flushed = writer.flush(), if writer.queued_size() > 0 => flushed.map(|()| None)?,
                answer = reader.receive::<Answer>() => {
                    let answer = answer?;
                    if let Answer::Synced(_) = answer {
                        self.unanswered = self.unanswered.checked_sub(1).ok_or(io::ErrorKind::InvalidData)?;
                    }
                    self.deadline = Instant::now() + ANSWER_TIME_MAX;
                    return Ok(Some(answer.into()));
                }
                append = pace.take_when_due(), if !pace.is_empty() => append,
                () = sleep_until(self.deadline), if self.unanswered > 0 => return Err(io::ErrorKind::TimedOut.into()),
            };
            if let Some(append) = released {
                let is_notice = !std::mem::take(is_first) && append.entries.is_empty();
                self.queue(append, is_notice)?;
            }
        }
        Ok(None)
    }

    fn queue(&mut self, append: Append, is_notice: bool) -> io::Result<()> {
        if self.unanswered == 0 {
            self.deadline = Instant::now() + ANSWER_TIME_MAX;
        }
        self.unanswered += usize::from(!is_notice);
        self.connection.writer.queue(&(is_notice, AppendRecord::from(append)))
    }
}

/// The follower's end. It lasts until the leader hangs up, so that a rejection is never lost to a reset.
pub(crate) async fn serve(raft: &Raft, Connection { mut reader, mut writer }: Connection) -> io::Result<()> {
    let (mut sender, appends) = futures::channel::mpsc::channel(UNANSWERED_MAX);
    // It has one item for each append that Raft has yet to answer.
    let (kind_sender, kinds) = std::sync::mpsc::channel();
    let receiving = async {
        loop {
            let (is_notice, record) = reader.receive::<(bool, AppendRecord)>().await?;
            // Raft takes no more after a rejection.
            let _ = kind_sender.send(is_notice);
            let _ = sender.feed(Append::try_from(record)?).await;
        }
    };
    let writer = &mut writer;
    let answering = async move {
        let mut bursts = pin!(raft.stream_append(appends).ready_chunks(UNANSWERED_MAX));
        while let Some(results) = bursts.next().await {
            for result in results {
                let (result, is_notice) = (result.map_err(io::Error::other)?, kinds.try_recv() == Ok(true));
                if !is_notice || result.is_err() {
                    writer.queue(&Answer::from(result))?;
                }
            }
            writer.flush().await?;
        }
        Ok::<(), io::Error>(())
    };
    futures::future::try_join(receiving, answering).await.map(|((), ())| ())
}
