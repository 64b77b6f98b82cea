//! The replicated state: the tree, the sessions, and how far each node's requests have been applied.
//!
//! It is pure. It has no clock, socket or file, and the same entries give the same state and effects on every node.

pub(crate) mod built_in;
mod children;
pub(crate) mod image;
mod lifetime;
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

use self::built_in::Server;
pub(crate) use self::lifetime::Lifetime;
use self::lifetime::Schedule;
pub(crate) use self::request::{Batch, Command, Done, Origin, Outcome, Password, Proposal, Request};
pub(crate) use self::transaction::validate;
use self::transaction::{Change, Parent, Step, Transaction};
pub use self::tree::Tree;
pub(crate) use self::tree::{Counters, Znode};
use crate::acl::{Acl, AclTable, Identity};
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

#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect<'a> {
    /// Only those whom a node's ACL lets read it may hear of it. A change of data has no `parent_acl`.
    Changed {
        event: Event,
        path: &'a str,
        acl: &'a Acl,
        parent_acl: Option<&'a Acl>,
    },
    /// The session's previous connection may no longer write: it was resumed elsewhere, or has ended.
    Detached(SessionId),
    Ended(SessionId),
}

/// Hears what applying does, in order. A request's effects come before its outcome.
pub(crate) trait Observer {
    fn effect(&mut self, zxid: Zxid, effect: Effect);

    /// `state` is as the request left it.
    fn outcome(&mut self, state: State, origin: Origin, outcome: Outcome);
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SessionRecord {
    timeout_ms: u32,
    pub generation: Zxid,
    password: Option<Password>,
    /// That of its present connection. An in-process session has none.
    identity: Option<Identity>,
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
    token: u64,
    /// The number of the last batch applied.
    pub applied: u64,
    /// Outcomes that the node may not have seen, in order, each with its batch's number.
    pub remembered: VecDeque<(u64, Outcome)>,
}

type Ephemerals = BTreeMap<SessionId, BTreeSet<String>>;

/// What clients' queries are answered from.
#[derive(Clone, Copy)]
pub(crate) struct State<'a> {
    pub tree: &'a Tree,
    pub ephemerals: &'a Ephemerals,
}

#[derive(Default)]
pub(crate) struct Machine {
    tree: Tree,
    /// The last proposal's. A loaded container's grace starts from it.
    time_ms: i64,
    sessions: BTreeMap<SessionId, SessionRecord>,
    progress: BTreeMap<NodeId, Progress>,
    /// Derived from the tree, and so not saved.
    ephemerals: Ephemerals,
    schedule: Schedule,
    acls: AclTable,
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

    pub fn state(&self) -> State<'_> {
        State { tree: &self.tree, ephemerals: &self.ephemerals }
    }

    /// Some of the containers and TTL nodes that are due, for a [`Command::Reap`].
    pub fn reapable(&self, now_ms: i64) -> Vec<String> {
        self.schedule.due(now_ms)
    }

    pub fn progress(&self, origin: Origin) -> Option<&Progress> {
        self.progress.get(&origin.node).filter(|progress| (progress.run, progress.token) == (origin.run, origin.token))
    }

    /// Whether another process has written under this node's id, in a run that leaves `origin`'s batches no turn.
    pub fn has_displaced(&self, origin: Origin) -> bool {
        self.progress
            .get(&origin.node)
            .is_some_and(|progress| progress.run >= origin.run && progress.token != origin.token)
    }

    /// An error means that the entry is damaged or from a newer release, and that the node must stop.
    pub fn apply(&mut self, proposal: &Proposal, observer: &mut impl Observer) -> Result<(), DecodeError> {
        let time_ms = proposal.time_ms;
        self.time_ms = time_ms;
        match &proposal.command {
            Command::Batch(batch) => self.apply_batch(batch, time_ms, observer)?,
            Command::Expire(sessions) => sessions.iter().for_each(|&id| self.end_session(id, time_ms, observer)),
            Command::Reap(paths) => paths.iter().for_each(|path| self.reap(path, time_ms, observer)),
        }
        Ok(())
    }

    /// Applies a member list, which shows in the configuration nodes.
    pub fn publish(&mut self, servers: &[Server], version: u64, observer: &mut impl Observer) {
        self.tree.zxid += 1;
        let zxid = self.tree.zxid;
        for (path, text) in built_in::configurations(servers, version) {
            let node = self.tree.overwrite(path, text.as_bytes());
            (node.mzxid, node.version) = (zxid, node.version.wrapping_add(1));
            observer
                .effect(zxid, Effect::Changed { event: Event::DataChanged, path, acl: &node.acl, parent_acl: None });
        }
    }

    fn reap(&mut self, path: &str, time_ms: i64, observer: &mut impl Observer) {
        if self.tree.find(path).and_then(|node| node.reapable_from()).is_some_and(|from| from < time_ms) {
            self.write(0, vec![Op::delete(path)], time_ms, observer).expect("a reapable node has no children");
        }
    }

    fn apply_batch(&mut self, batch: &Batch, time_ms: i64, observer: &mut impl Observer) -> Result<(), DecodeError> {
        let Batch { origin, number, unanswered_from, .. } = *batch;
        let progress = self.progress.entry(origin.node).or_default();
        if origin.run > progress.run {
            *progress = Progress { run: origin.run, token: origin.token, ..Progress::default() };
        }
        if (origin.run, origin.token) != (progress.run, progress.token) || number != progress.applied + 1 {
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
            observer.outcome(self.state(), origin, outcome);
        }
        Ok(())
    }

    fn execute(&mut self, request: Request, time_ms: i64, observer: &mut impl Observer) -> Outcome {
        match request {
            Request::Write { session, generation, ops } => {
                self.check_generation(session, generation)?;
                return self.write(session, ops, time_ms, observer).map(Done::Committed);
            }
            Request::OpenSession { timeout_ms, password, address } => {
                self.tree.zxid += 1;
                let (generation, identity) = (self.tree.zxid, password.map(|_| Identity::at(address)));
                self.sessions.insert(generation, SessionRecord { timeout_ms, generation, password, identity });
            }
            Request::ResumeSession { session, timeout_ms, password, address } => {
                let record = self.sessions.get_mut(&session).filter(|record| record.has_password(&password));
                let record = record.ok_or(Error::SessionExpired)?;
                self.tree.zxid += 1;
                (record.timeout_ms, record.generation) = (timeout_ms, self.tree.zxid);
                record.identity = Some(Identity::at(address));
                observer.effect(self.tree.zxid, Effect::Detached(session));
            }
            Request::CloseSession { session, generation } => {
                generation.map(|generation| self.check_generation(session, generation)).transpose()?;
                self.end_session(session, time_ms, observer);
            }
            Request::Sync => {}
            Request::Authenticate { session, generation, digest } => {
                self.check_generation(session, generation)?;
                if let Some(identity) = self.sessions.get_mut(&session).and_then(|record| record.identity.as_mut()) {
                    // Its node has checked the limits.
                    identity.add(&digest);
                }
            }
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
        let caller = self.sessions.get(&session).and_then(|record| record.identity.as_ref());
        let mut transaction =
            Transaction { tree: &mut self.tree, acls: &mut self.acls, time_ms, session, caller, acl_growth: 0 };
        let results = transaction.run(ops, &mut self.steps)?;
        let mut steps = std::mem::take(&mut self.steps);
        steps.drain(..).for_each(|step| self.commit(step, time_ms, observer));
        self.steps = steps;
        Ok(Committed { zxid, results })
    }

    /// Tells of a step that will not be undone, and keeps what is derived from the tree in line with it.
    fn commit(&mut self, Step { path, change }: Step, time_ms: i64, observer: &mut impl Observer) {
        match change {
            Change::Created { size, acl, lifetime, parent } => {
                self.tree.node_count += 1;
                self.tree.data_size += (path.len() + size) as u64;
                self.reschedule(lifetime, &path, time_ms);
                self.reschedule_parent(&parent, &path, time_ms);
                let (event, parent_acl) = (Event::Created, Some(&parent.acl));
                observer.effect(self.tree.zxid, Effect::Changed { event, path: &path, acl: &acl, parent_acl });
                if lifetime.owner() != 0 {
                    self.ephemerals.entry(lifetime.owner()).or_default().insert(path);
                }
            }
            Change::Deleted { subtree, parent } => {
                self.reschedule_parent(&parent, &path, time_ms);
                self.forget(&subtree, &path, &parent.acl, time_ms, observer);
            }
            Change::Set { size, acl, lifetime, data, .. } => {
                self.tree.data_size = self.tree.data_size + size as u64 - data.map_or(0, |data| data.len() as u64);
                self.reschedule(lifetime, &path, time_ms);
                let event = Event::DataChanged;
                observer.effect(self.tree.zxid, Effect::Changed { event, path: &path, acl: &acl, parent_acl: None });
            }
            Change::AclSet(_) | Change::Advanced(_) => {}
        }
    }

    fn reschedule(&mut self, lifetime: Lifetime, path: &str, time_ms: i64) {
        if lifetime.is_reaped() {
            self.schedule.update(&self.tree, path, time_ms);
        }
    }

    fn reschedule_parent(&mut self, parent: &Parent, child: &str, time_ms: i64) {
        if parent.lifetime.is_reaped()
            && let Some((path, _)) = path::split(child)
        {
            self.schedule.update(&self.tree, path, time_ms);
        }
    }

    /// Accounts for a deleted subtree, children first.
    fn forget(&mut self, node: &Znode, path: &str, parent_acl: &Acl, time_ms: i64, observer: &mut impl Observer) {
        for child in node.children() {
            self.forget(child, &format!("{path}/{}", child.name), &node.acl, time_ms, observer);
        }
        self.tree.node_count -= 1;
        self.tree.data_size -= (path.len() + node.data_size()) as u64;
        self.reschedule(node.lifetime, path, time_ms);
        if let Some(paths) = self.ephemerals.get_mut(&node.lifetime.owner()) {
            paths.remove(path);
        }
        let (event, parent_acl) = (Event::Deleted, Some(parent_acl));
        observer.effect(self.tree.zxid, Effect::Changed { event, path, acl: &node.acl, parent_acl });
    }
}
