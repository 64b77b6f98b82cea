//! The replicated state: the tree, the sessions, and how far each node's requests have been applied.
//!
//! It is pure. It has no clock, socket or file, and the same entries give the same state and effects on every node.

mod children;
pub(crate) mod image;
pub(crate) mod path;
mod request;
#[cfg(test)]
mod tests;
mod transaction;
mod tree;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use rafthouse_common::codec::{self, DecodeError};
use serde::{Deserialize, Serialize};

pub(crate) use self::request::{Batch, Command, Done, Origin, Outcome, Password, Proposal, Request};
pub(crate) use self::transaction::validate;
use self::transaction::{Change, Step, Transaction};
pub use self::tree::Tree;
pub(crate) use self::tree::{CONFIG_PATH, Znode};
use crate::error::Error;
use crate::op::{Committed, Op, SessionId, Zxid};
use crate::status::NodeId;

/// The discriminants are ZooKeeper's event types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Created = 1,
    Deleted = 2,
    DataChanged = 3,
    /// Never an [`Effect`]: it follows from a child's `Created` or `Deleted`.
    ChildrenChanged = 4,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Changed(Event, String),
    /// The session's previous connection may no longer write: it was resumed elsewhere, or has ended.
    Detached(SessionId),
    Ended(SessionId),
}

/// Hears what applying does, in order. A request's effects come before its outcome.
pub(crate) trait Observer {
    fn effect(&mut self, zxid: Zxid, effect: Effect);

    /// `tree` is as the request left it.
    fn outcome(&mut self, tree: &Tree, origin: Origin, outcome: Outcome);
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SessionRecord {
    timeout_ms: u32,
    pub generation: Zxid,
    password: Option<Password>,
}

impl SessionRecord {
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.into())
    }

    /// Takes the same time wherever the passwords differ.
    pub fn has_password(&self, password: &Password) -> bool {
        self.password.is_some_and(|own| u128::from_le_bytes(own) == u128::from_le_bytes(*password))
    }
}

/// How far the requests of a node's latest run have been applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    run: u64,
    /// The number of the last batch applied.
    pub applied: u64,
    /// Outcomes that the node may not have seen, in order, each with its batch's number.
    pub remembered: VecDeque<(u64, Outcome)>,
}

#[derive(Default)]
pub(crate) struct Machine {
    tree: Tree,
    sessions: BTreeMap<SessionId, SessionRecord>,
    progress: BTreeMap<NodeId, Progress>,
    /// Derived from the tree, and so not saved.
    ephemerals: BTreeMap<SessionId, BTreeSet<String>>,
    /// Empty between writes. Kept for its buffer.
    steps: Vec<Step>,
}

impl Machine {
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn sessions(&self) -> &BTreeMap<SessionId, SessionRecord> {
        &self.sessions
    }

    pub fn ephemeral_count(&self) -> usize {
        self.ephemerals.values().map(BTreeSet::len).sum()
    }

    pub fn progress(&self, origin: Origin) -> Option<&Progress> {
        self.progress.get(&origin.node).filter(|progress| progress.run == origin.run)
    }

    /// An error means that the entry is damaged or from a newer release, and that the node must stop.
    pub fn apply(&mut self, proposal: &Proposal, observer: &mut impl Observer) -> Result<(), DecodeError> {
        match &proposal.command {
            Command::Batch(batch) => self.apply_batch(batch, proposal.time_ms, observer),
            Command::Expire(sessions) => {
                sessions.iter().for_each(|&session| self.end_session(session, proposal.time_ms, observer));
                Ok(())
            }
        }
    }

    fn apply_batch(&mut self, batch: &Batch, time_ms: i64, observer: &mut impl Observer) -> Result<(), DecodeError> {
        let Batch { origin, number, unanswered_from, .. } = *batch;
        let progress = self.progress.entry(origin.node).or_default();
        if origin.run > progress.run {
            *progress = Progress { run: origin.run, ..Progress::default() };
        }
        if origin.run != progress.run || number != progress.applied + 1 {
            return Ok(());
        }
        progress.applied = number;
        let answered = progress.remembered.partition_point(|(number, _)| *number < unanswered_from);
        progress.remembered.drain(..answered);

        let mut rest = &batch.requests[..];
        while !rest.is_empty() {
            let ((remember, request), after) = codec::decode_prefix::<(bool, Request)>(rest)?;
            rest = after;
            let outcome = self.execute(request, time_ms, observer);
            if remember {
                self.progress.entry(origin.node).or_default().remembered.push_back((number, outcome.clone()));
            }
            observer.outcome(&self.tree, origin, outcome);
        }
        Ok(())
    }

    fn execute(&mut self, request: Request, time_ms: i64, observer: &mut impl Observer) -> Outcome {
        match request {
            Request::Write { session, generation, ops } => {
                self.check_generation(session, generation)?;
                return self.write(session, ops, time_ms, observer).map(Done::Committed);
            }
            Request::OpenSession { timeout_ms, password } => {
                self.tree.zxid += 1;
                self.sessions
                    .insert(self.tree.zxid, SessionRecord { timeout_ms, generation: self.tree.zxid, password });
            }
            Request::ResumeSession { session, timeout_ms, password } => {
                let record = self.sessions.get_mut(&session).filter(|record| record.has_password(&password));
                let record = record.ok_or(Error::SessionExpired)?;
                self.tree.zxid += 1;
                (record.timeout_ms, record.generation) = (timeout_ms, self.tree.zxid);
                observer.effect(self.tree.zxid, Effect::Detached(session));
            }
            Request::CloseSession { session, generation } => {
                generation.map(|generation| self.check_generation(session, generation)).transpose()?;
                self.end_session(session, time_ms, observer);
            }
            Request::Sync => {}
        }
        Ok(Done::At(self.tree.zxid))
    }

    pub fn check_generation(&self, session: SessionId, generation: Zxid) -> Result<(), Error> {
        let is_current = self.sessions.get(&session).is_some_and(|record| record.generation == generation);
        if is_current { Ok(()) } else { Err(Error::SessionExpired) }
    }

    fn end_session(&mut self, session: SessionId, time_ms: i64, observer: &mut impl Observer) {
        if self.sessions.remove(&session).is_none() {
            return;
        }
        // First, so that its own connection hears nothing of its nodes' end.
        observer.effect(self.tree.zxid, Effect::Detached(session));
        let ops = self.ephemerals.remove(&session).into_iter().flatten().map(Op::delete).collect();
        self.write(session, ops, time_ms, observer).expect("a session's ephemeral nodes exist and have no children");
        observer.effect(self.tree.zxid, Effect::Ended(session));
    }

    fn write(
        &mut self,
        session: SessionId,
        ops: Vec<Op>,
        time_ms: i64,
        observer: &mut impl Observer,
    ) -> Result<Committed, Error> {
        self.tree.zxid += 1;
        let zxid = self.tree.zxid;
        let results = Transaction { tree: &mut self.tree, time_ms, session }.run(ops, &mut self.steps)?;
        let mut steps = std::mem::take(&mut self.steps);
        for Step { path, change } in steps.drain(..) {
            match change {
                Change::Created { owner, .. } => {
                    self.tree.node_count += 1;
                    if owner != 0 {
                        self.ephemerals.entry(owner).or_default().insert(path.clone());
                    }
                    observer.effect(zxid, Effect::Changed(Event::Created, path));
                }
                Change::Deleted { subtree, .. } => self.forget(&subtree, path, observer),
                Change::Set { .. } => observer.effect(zxid, Effect::Changed(Event::DataChanged, path)),
                Change::Advanced(_) => {}
            }
        }
        self.steps = steps;
        Ok(Committed { zxid, results })
    }

    /// Accounts for a deleted subtree, children first.
    fn forget(&mut self, node: &Znode, path: String, observer: &mut impl Observer) {
        for child in node.children() {
            self.forget(child, format!("{path}/{}", child.name), observer);
        }
        self.tree.node_count -= 1;
        if let Some(paths) = self.ephemerals.get_mut(&node.owner) {
            paths.remove(&path);
        }
        observer.effect(self.tree.zxid, Effect::Changed(Event::Deleted, path));
    }
}
