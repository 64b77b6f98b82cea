//! This node's copy of the state, and everyone here who waits on it: callers, clients and watches.
//!
//! Every node applies every entry, so the node that took a request learns its outcome by applying it. The leader sends
//! no replies, and an outcome is never known before the local tree shows it. One lock covers it all, which is what
//! orders a client's events, reads and replies with the writes.

mod outbox;
mod watches;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rafthouse_common::codec::DecodeError;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

pub(crate) use self::outbox::{Outbox, Waiter};
pub use self::watches::Watch;
use self::watches::Watches;
use crate::error::{Error, Result};
use crate::limits::{QUEUED_SIZE_MAX, REQUEST_SIZE_MAX};
use crate::op::{SessionId, Zxid};
use crate::state::built_in::Server;
use crate::state::{Effect, Machine, Observer, Origin, Outcome, Proposal, Request, State};
use crate::wire::Clients;

/// What a node's thread shares with its handles. It holds no port or file.
pub(crate) struct Shared {
    pub local: Mutex<Local>,
    /// Signalled when the outbox has a batch to send.
    pub sendable: Notify,
    pub stop: CancellationToken,
    /// Why the node stopped by itself.
    pub failure: OnceLock<String>,
    pub entries_applied: AtomicU64,
}

pub(crate) struct Local {
    pub machine: Machine,
    pub outbox: Outbox,
    pub clients: Clients,
    pub watches: Watches,
    /// The in-process sessions that this node keeps alive, each with the signal of its end.
    pub held: BTreeMap<SessionId, CancellationToken>,
    pub requests_applied: u64,
}

impl Shared {
    pub fn new(origin: Origin) -> Arc<Shared> {
        let local = Local {
            machine: Machine::default(),
            outbox: Outbox::new(origin),
            clients: Clients::default(),
            watches: Watches::default(),
            held: BTreeMap::new(),
            requests_applied: 0,
        };
        let (sendable, stop, failure, entries_applied) = Default::default();
        Arc::new(Shared { local: Mutex::new(local), sendable, stop, failure, entries_applied })
    }

    /// Queues the request now. The future only waits for its outcome.
    pub fn submit(&self, request: &Request) -> impl Future<Output = Outcome> + Send + use<> {
        let queued = self.queue(request);
        async move { queued?.await.unwrap_or(Err(Error::OutcomeUnknown)) }
    }

    /// As [`Shared::submit`], for a request that gives no result.
    pub fn perform(&self, request: &Request) -> impl Future<Output = Result<()>> + Send + use<> {
        let outcome = self.submit(request);
        async move { outcome.await.map(drop) }
    }

    fn queue(&self, request: &Request) -> Result<oneshot::Receiver<Outcome>> {
        let mut bytes = Vec::new();
        request.encode(true, &mut bytes);
        if bytes.len() > REQUEST_SIZE_MAX {
            return Err(Error::TooLarge { bytes: bytes.len(), limit: REQUEST_SIZE_MAX });
        }
        let (caller, outcome) = oneshot::channel();
        let mut local = self.local.lock();
        if self.stop.is_cancelled() {
            return Err(Error::OutcomeUnknown);
        }
        if local.outbox.size() + bytes.len() > QUEUED_SIZE_MAX {
            return Err(Error::Overloaded);
        }
        local.outbox.push(Waiter::Caller(caller), |out| out.extend_from_slice(&bytes));
        self.signal_if_sendable(&local);
        Ok(outcome)
    }

    pub fn signal_if_sendable(&self, local: &Local) {
        if local.outbox.can_seal() {
            self.sendable.notify_one();
        }
    }

    /// Keeps a session alive until it is removed from `held`. Returns the signal of its end.
    pub fn hold_session(&self, session: SessionId) -> CancellationToken {
        let ended = self.stop.child_token();
        let mut local = self.local.lock();
        if local.machine.sessions().contains_key(&session) {
            local.held.insert(session, ended.clone());
        } else {
            ended.cancel();
        }
        ended
    }

    pub fn apply(&self, proposal: &Proposal) -> Result<(), DecodeError> {
        self.change(|machine, audience| machine.apply(proposal, audience))
    }

    /// Applies the member list of the entry at `index`.
    pub fn publish(&self, servers: &[Server], index: u64) {
        self.change(|machine, audience| machine.publish(servers, index, audience));
    }

    fn change<T>(&self, change: impl FnOnce(&mut Machine, &mut Audience) -> T) -> T {
        let local = &mut *self.local.lock();
        let Local { machine, outbox, clients, watches, held, requests_applied } = local;
        let result = change(machine, &mut Audience { outbox, clients, watches, held, requests_applied });
        self.signal_if_sendable(local);
        result
    }

    /// Jumps to a snapshot's state, and returns the old one.
    pub fn replace(&self, machine: Machine) -> Machine {
        let local = &mut *self.local.lock();
        if let Some(progress) = machine.progress(local.outbox.origin()) {
            local.outbox.catch_up(progress);
        }
        // They have missed events and replies. A client that reconnects sets its watches anew.
        local.clients.close_all();
        local.watches.fire_all();
        local.held.extract_if(.., |id, _| !machine.sessions().contains_key(id)).for_each(|(_, ended)| ended.cancel());
        self.signal_if_sendable(local);
        std::mem::replace(&mut local.machine, machine)
    }

    /// Stops the node for good. The first reason is kept.
    pub fn fail(&self, reason: String) {
        if !self.stop.is_cancelled() {
            tracing::error!(reason, "the keeper stops");
            self.failure.get_or_init(|| reason);
            self.stop.cancel();
        }
    }

    /// Ends every wait, once the node has stopped.
    pub fn abandon_requests(&self) {
        let mut local = self.local.lock();
        local.outbox = Outbox::new(local.outbox.origin());
    }
}

struct Audience<'a> {
    outbox: &'a mut Outbox,
    clients: &'a mut Clients,
    watches: &'a Watches,
    held: &'a mut BTreeMap<SessionId, CancellationToken>,
    requests_applied: &'a mut u64,
}

impl Observer for Audience<'_> {
    fn effect(&mut self, zxid: Zxid, effect: Effect) {
        match effect {
            Effect::Changed { event, path, acl, parent_acl } => {
                self.watches.changed(event, path);
                self.clients.changed(zxid, event, path, acl, parent_acl);
            }
            Effect::Detached(session) => self.clients.detach(session),
            Effect::Ended(session) => self.held.remove(&session).into_iter().for_each(|ended| ended.cancel()),
        }
    }

    fn outcome(&mut self, state: State, origin: Origin, outcome: Outcome) {
        *self.requests_applied += 1;
        if origin != self.outbox.origin() {
            return;
        }
        match self.outbox.answer() {
            Some(Waiter::Client(client)) => self.clients.answer(client, state, outcome),
            // A caller may have stopped waiting.
            Some(Waiter::Caller(caller)) => drop(caller.send(outcome)),
            // The node is stopping.
            None => {}
        }
    }
}
